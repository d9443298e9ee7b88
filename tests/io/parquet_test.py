#!/usr/bin/env python3
"""parquet_test.py TARE: the program takes what pyarrow, pandas and Polars write as it takes CSV,
and they read what it writes."""

import decimal
import os
import subprocess
import sys
import tempfile
import unittest
import uuid
from pathlib import Path
from typing import Any

try:
    import numpy as np
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    print(f"skipped without {error.name}: the files of other programs")
    sys.exit(77)

TARE = Path(sys.argv.pop(1)).resolve()
ROWS = 1500


def tare(command: str, status: int = 0, given: bytes = b"") -> str:
    done = subprocess.run(
        [TARE, *command.split(), "--device", "cpu"], input=given, capture_output=True, check=False
    )
    assert done.returncode == status, f"{command}: {done.returncode}, {done.stderr!r}"
    return done.stderr.decode()


def make_log() -> Any:
    """Sorted by day, so that a folder with a part for each day has the same order."""
    random = np.random.default_rng(1)
    seconds = 1_600_000_000 + 60 * np.arange(ROWS)
    return pd.DataFrame(
        {
            "user": random.integers(40, size=ROWS) + 2**60,
            "item": [f"an item with a long name, {n}" for n in random.integers(50, size=ROWS)],
            "rating": random.integers(2, 11, size=ROWS) / 2,
            "time": pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Asia/Tokyo"),
        }
    )


def fitted(name: str, given: bytes = b"") -> bytes:
    tare(f"fit mf {name} --rank 2 --iterations 1 --l2 1 -o model.tare", given=given)
    return Path("model.tare").read_bytes()


def held_out(name: str) -> Any:
    """The times of the rows after a fixed time, which needs the zone read rightly."""
    tare(f"split {name} a.csv b.csv --after 2020-09-14T00:00:00Z")
    return pd.to_datetime(pd.read_csv("b.csv")["time"], utc=True).tolist()


class Files(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)
        self.log = make_log()
        self.log.to_csv("log.csv", index=False)

    def assert_logs_alike(self) -> None:
        model, late = fitted("log.csv"), held_out("log.csv")
        self.assertEqual(len(late), (self.log["time"] >= "2020-09-14T00:00:00Z").sum())
        for path in Path().glob("in-*"):
            with self.subTest(path.name):
                self.assertTrue(fitted(path.name) == model)
                self.assertEqual(held_out(path.name), late)

    def test_logs(self) -> None:
        log, table = self.log, pa.Table.from_pandas(self.log)
        log.set_axis(np.arange(ROWS)[::-1] ** 2).to_parquet("in-pandas", row_group_size=700)
        log.set_index(["user", "item"]).to_parquet("in-indexed", compression="gzip")
        log.astype({"item": "category", "rating": "float16"}).to_feather("in-feather")
        log.astype({"item": "category"}).to_parquet("in-categories", row_group_size=400)
        polars = pl.from_arrow(table)
        polars.write_parquet("in-polars")
        polars.with_columns(pl.col("item").cast(pl.Categorical)).write_ipc("in-polars-ipc")
        polars.write_ipc_stream("in-stream", compression="zstd")
        ratings = pa.array([decimal.Decimal(str(x)) for x in log["rating"]], pa.decimal128(10, 2))
        pq.write_table(table.set_column(2, "rating", ratings), "in-spark", flavor="spark")
        self.assert_logs_alike()
        self.assertTrue(fitted("-", Path("in-polars").read_bytes()) == fitted("log.csv"))

    def test_folders(self) -> None:
        days = self.log.assign(day=self.log["time"].dt.strftime("%F %H:00"))
        days.to_parquet("in-pandas", partition_cols=["day"])
        pl.from_pandas(days).write_parquet("in-polars", partition_by="day")
        Path("in-parts").mkdir()
        Path("in-parts/_SUCCESS").touch()
        self.log[:0].to_parquet("in-parts/part-0.parquet")
        self.log[:900].astype({"rating": "float32"}).to_parquet("in-parts/part-1.parquet")
        self.log[900:].iloc[:, ::-1].to_parquet("in-parts/part-2.parquet")
        self.assert_logs_alike()
        tare("split in-pandas a.parquet b.parquet --after 2020-09-14T00:00:00Z")
        parts = [pd.read_parquet(name)["day"] for name in ("a.parquet", "b.parquet")]
        self.assertEqual(pd.concat(parts).tolist(), days["day"].tolist())

    def test_a_split_keeps_every_type(self) -> None:
        whole = pl.from_pandas(self.log).with_columns(
            tags=pl.concat_list("item", "item"), kind=pl.col("item").cast(pl.Categorical)
        )
        whole.write_parquet("log.parquet", row_group_size=400)
        whole.write_ipc("log.arrow")
        for name in ("log.parquet", "log.arrow"):
            with self.subTest(name):
                tare(f"split {name} a.parquet b.arrow --after 2020-09-14T00:00:00Z")
                both = pl.concat([pl.read_parquet("a.parquet"), pl.read_ipc("b.arrow")])
                self.assertEqual(both.schema, whole.schema)
                self.assertTrue(both.equals(whole))
        self.assertIn("'tags' holds lists", tare("split log.parquet a.csv b.csv --latest 1", 2))

    def test_outputs(self) -> None:
        fitted("log.csv")
        commands = ["predict model.tare log.csv", "recommend model.tare --all -k 3"]
        for command in [*commands, "similar model.tare --all -k 2"]:
            with self.subTest(command):
                for kind in ("csv", "parquet", "feather"):
                    tare(f"{command} -o out.{kind}")
                expected = pd.read_csv("out.csv")
                for found in (
                    pd.read_parquet("out.parquet"),
                    pl.read_ipc("out.feather").to_pandas(),
                ):
                    pd.testing.assert_frame_equal(found, expected, check_dtype=False)

    def test_tables(self) -> None:
        random = np.random.default_rng(2)
        for name, share in (("sample", 0.3), ("census", 0.5)):
            people = pd.DataFrame(
                {
                    "age": pd.array(random.integers(18, 80, size=300), "Int16"),
                    "owner": random.random(300) < share,
                    "region": pd.Categorical(random.choice(["north", "south"], 300)),
                }
            ).sample(frac=1, random_state=0)
            people.iloc[::9, 0] = None
            people.to_csv(f"{name}.csv")
            people.to_parquet(f"{name}.parquet")
        tare("weigh sample.csv census.csv -o weights.csv")
        expected = pd.read_csv("weights.csv")["weight"].astype("float32")
        for target in ("census.parquet", "census.csv"):
            tare(f"weigh sample.parquet {target} -o weights.parquet")
            pd.testing.assert_series_equal(pd.read_parquet("weights.parquet")["weight"], expected)

    def test_uuids_are_spelled_as_usual(self) -> None:
        users = [uuid.UUID(int=n * 2**100 + 255) for n in (1, 2)]
        ids = pa.array([user.bytes for user in users], pa.uuid())
        table = pa.table({"user": ids, "item": [1, 2], "time": [1, 2]})
        pq.write_table(table, "log.parquet", store_schema=False)
        tare("split log.parquet a.csv b.csv --after 2")
        self.assertEqual(pd.read_csv("b.csv")["user"].tolist(), [str(users[1])])

    def test_a_gap_is_named(self) -> None:
        self.log.loc[1234, "rating"] = None
        self.log.to_parquet("log.parquet", row_group_size=500)
        said = tare("fit mf log.parquet -o model.tare", 2)
        self.assertIn("log.parquet, row 1235, column 'rating': the value is missing", said)


unittest.main()
