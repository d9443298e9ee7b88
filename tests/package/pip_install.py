"""Tries what `pip install` gave, in an environment with nothing but the package's dependencies."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import tare

arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
program = Path(sys.prefix, "bin", "tare")
assert Path(tare.__file__).is_relative_to(sys.prefix)

# Each user has had all the items of their parity but one.
rows = [(u, i) for u in range(40) for i in range(u % 2, 10, 2) if i != u % 10]
columns = {"user": [u for u, _ in rows], "item": [i for _, i in rows]}
parquet.write_table(arrow.table(columns), "log.parquet")

flags = ["--rank", "2", "-o", "model.tare"]
subprocess.run([program, "fit", "pu", "log.parquet", *flags], check=True)
assert subprocess.run([program, "fit", "pu", "no.parquet", *flags], check=False).returncode == 2
for model in (tare.load("model.tare"), tare.fit("pu", "log.parquet", rank=2)):
    assert str(model.recommend(13, 1)[0][0]) == "3"
