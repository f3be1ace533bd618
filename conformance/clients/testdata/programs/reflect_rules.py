import sqlalchemy

inspector = sqlalchemy.inspect(sqlalchemy.create_engine("postgresql+psycopg2://"))
print(sorted(inspector.get_table_names()), inspector.get_view_names())
for ask in "columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints":
    print(getattr(inspector, "get_" + ask)("lines"))
