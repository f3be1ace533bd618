import java.sql.*;

public class Reflect {
    static void print(ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            for (String column : columns) {
                System.out.print(rows.getString(column) + "|");
            }
            System.out.println();
        }
    }

    public static void main(String[] args) throws SQLException {
        var env = System.getenv();
        String url = "jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/" + env.get("PGDATABASE");
        try (Connection conn = DriverManager.getConnection(url, env.get("PGUSER"), "")) {
            DatabaseMetaData meta = conn.getMetaData();
            print(meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE");
            print(meta.getColumns(null, "public", "lines", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE", "COLUMN_DEF");
            print(meta.getPrimaryKeys(null, "public", "lines"), "COLUMN_NAME", "PK_NAME");
            print(meta.getImportedKeys(null, "public", "lines"), "PKTABLE_NAME", "FKCOLUMN_NAME", "DELETE_RULE");
            print(meta.getIndexInfo(null, "public", "lines", false, true), "INDEX_NAME", "COLUMN_NAME", "NON_UNIQUE");
        }
    }
}
