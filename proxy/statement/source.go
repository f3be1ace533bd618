package statement

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"copyfan/internal/pgerr"
)

// CopyFromSource is COPY table FROM 'location'. It is not a CopyFrom, so that
// nothing can pass it on to a database, which would read a file of its own.
type CopyFromSource struct {
	Copy     FilteredCopy
	Location string
}

// Forbidden is a statement that no user may run, here or upstream.
type Forbidden struct{ Err *pgerr.Error }

func (CopyFromSource) statement() {}
func (Forbidden) statement()      {}

// The functions of RDS's extensions, as a Call names them.
const (
	ImportFromS3         = "aws_s3.table_import_from_s3"
	CreateS3URI          = "aws_commons.create_s3_uri"
	CreateAWSCredentials = "aws_commons.create_aws_credentials"
)

func isRDSFunction(name Name) bool {
	return slices.Contains([]string{ImportFromS3, CreateS3URI, CreateAWSCredentials}, name.String())
}

// convertCreateExtension has nothing to do for the extensions whose functions are built in.
func convertCreateExtension(n *pg.CreateExtensionStmt) Statement {
	if n.Extname == "aws_s3" || n.Extname == "aws_commons" {
		return Nothing{Tag: "CREATE EXTENSION"}
	}
	create := CreateExtension{Name: n.Extname, Nothing: skipped("CREATE EXTENSION", n.Extname)}
	for _, o := range options(n.Options) {
		if o.Name == "schema" {
			create.Schema = o.Value
		}
	}
	return create
}

func convertServerSideCopy(n *pg.CopyStmt) Statement {
	forbid := func(what string) Statement {
		return Forbidden{pgerr.New(pgerr.InsufficientPrivilege, "permission denied to COPY %s", what).
			WithHint(`Anyone can COPY to stdout or from stdin. psql's \copy command also works for anyone.`)}
	}
	switch {
	case n.IsProgram:
		return forbid("to or from an external program")
	case !n.IsFrom:
		return forbid("to a file")
	}
	st, err := filteredCopy(n)
	if err != nil {
		return Forbidden{pgerr.From(err)}
	}
	return CopyFromSource{st, n.Filename}
}

// ParseImport reads the first three arguments of aws_s3.table_import_from_s3, which are pieces of a COPY.
func ParseImport(table, columns, options string) (CopyFrom, error) {
	if strings.TrimSpace(columns) != "" {
		columns = "(" + columns + "\n)"
	}
	statements, err := Parse("COPY " + table + "\n" + columns + " FROM STDIN " + options)
	if err != nil {
		return CopyFrom{}, pgerr.From(err) // without its position, which is not in the client's text
	}
	if len(statements) == 1 {
		if st, ok := statements[0].(CopyFrom); ok {
			return st, nil
		}
	}
	return CopyFrom{}, pgerr.New(pgerr.InvalidParameterValue, "the arguments must be a table, its columns and the options of a COPY, such as '(format csv)'")
}
