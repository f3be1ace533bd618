import pandas
import sqlalchemy

engine = sqlalchemy.create_engine("postgresql+psycopg2://")
pandas.DataFrame({"old": ["gone"]}).to_sql("orders_new", engine)
frame = pandas.DataFrame({"n": [1, 2], "price": [1.5, None], "placed": pandas.to_datetime(["2024-01-02 03:04", None])})
frame.to_sql("orders_new", engine, if_exists="replace", index=False)
frame.to_sql("orders_new", engine, if_exists="append", index=False)
print(pandas.read_sql_table("orders_new", engine).sort_values("n").to_csv(index=False))
