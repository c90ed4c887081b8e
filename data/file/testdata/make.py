"""Writes the binary fixtures of this folder with NumPy, pandas, PyArrow and DuckDB: python make.py"""

import bz2
import datetime
import decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

x = np.array([[1, -2, 3], [4, 5, -6]])
for name, dtype in dict(f8="<f8", f4="<f4", f2="<f2", big=">f8", i1="i1", i2=">i2", i8="<i8").items():
    np.save(name, x.astype(dtype))
np.save("fortran", np.asfortranarray(x.astype(float)))
np.save("u1", np.array([[0, 255]], "u1"))
np.save("bool", x > 0)
np.save("labels", np.array(["groß", "no"]))
np.save("classes", np.array([7, 12345678901234567]))
np.save("nan", np.array([[1, 2], [3, np.nan]]))
np.save("cube", np.zeros((1, 2, 2)))
np.save("objects", np.array([None]))
np.savez("archive", x=x)
with open("table.csv.bz2", "wb") as f:
    f.write(bz2.compress(b"a,b,y\n1.5,2,u\n-3,4.25,v\n5,6,u\n"))

frame = pd.DataFrame(dict(a=[1.5, -3, 5], b=[2, 4.25, 6], y=pd.Categorical(["u", "v", "u"])), index=[30, 10, 7])
frame.to_parquet("pandas.parquet")


def write(name, columns, **options):
    pq.write_table(pa.table(columns), name + ".parquet", store_schema=False, write_statistics=False, **options)


vectors = [[i, i + 0.5, -i] for i in range(50)]
write("embedding", dict(y=[i % 2 for i in range(50)], v=pa.array(vectors, pa.list_(pa.float32()))),
      row_group_size=30, compression="zstd", data_page_version="2.0")
write("types", dict(
    u=pa.array([4000000000, 1], pa.uint32()), i=pa.array([-7, 8], pa.int8()), h=np.array([0.5, -2], "f2"),
    d=[decimal.Decimal("-12.34"), decimal.Decimal("0.05")], flag=[True, False],
    day=[datetime.date(2020, 1, 1)] * 2, y=pa.array([0.1, 2], pa.float32())), compression="gzip")
write("nulls", dict(a=[1, None, 3], v=[None, [1, 2], [3, 6]], y=["u", "v", "u"]), compression="none")
write("ragged", dict(v=[[1, 2], [3]], y=[0, 1]))
write("lz4", dict(a=[i % 3 for i in range(40)], y=[i % 2 for i in range(40)]), compression="lz4", use_dictionary=False)
write("nested", dict(
    m=pa.array([[("k", 1), ("l", 2)], []], pa.map_(pa.string(), pa.int64())), s=[dict(p=1.5, q="x"), dict(p=2.5, q="z")],
    v=[[1, 2], [3, 4]], raw=pa.array([b"\xff\x01", None], pa.binary(2)), y=[0, 1]))
write("times", dict(
    day=[datetime.date(1969, 12, 31)], clock=[datetime.time(9, 5, 0, 250000)],
    utc=[pd.Timestamp("2024-03-01 09:00:00+01:00")], y=[1]))
write("int96", dict(when=[datetime.datetime(2024, 3, 1, 9)], a=[1], y=[1]), use_deprecated_int96_timestamps=True)
pd.DataFrame(dict(a=[1, 5], y=[0, 1]), index=pd.RangeIndex(7, 11, 2, name="n")).to_parquet("range.parquet")
duckdb.sql("""copy (select (case i % 2 when 0 then 2000000000 - i else i - 2000000000 end)::int as a, i % 2 as y from range(300) t(i))
    to 'deltas.parquet' (parquet_version v2)""")
