"""Reading a log from the page cache, against pandas and pyarrow.

The peers have less to do. They are told the types, and leave the ids as integers without numbering
them.
"""

from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from contest import Contest, Peer, Result, Track, steady_state, write_csv
from draws import Random

ROWS = 10_000_000
TYPES = {"user": "int32", "item": "int32", "rating": "float32", "time": "int64"}


def write_log(path: Path) -> None:
    draws = Random(1).stream(np.arange(ROWS))
    stars = np.array([f"{half / 2:g}" for half in range(1, 11)])
    columns = (
        1 + draws.below(0, 480_189),
        1 + draws.below(1, 17_770),
        stars[draws.below(2, 10)],
        940_000_000 + draws.below(3, 200_000_000),
    )
    write_csv(path, dict(zip(TYPES, columns, strict=True)))


def log_file(track: Track) -> Path:
    return track.input("log.csv", write_log)


def tare_read(track: Track) -> Result:
    work = partial(import_module("tare").read_log, log_file(track), threads=track.threads)
    return steady_state(work).result(f"{len(work()):,} rows, ids numbered")


def pandas_read(track: Track) -> Result:
    read = import_module("pandas").read_csv
    work = partial(read, log_file(track), dtype=TYPES, na_filter=False, memory_map=True)
    return steady_state(work).result(f"{len(work()):,} rows")


def pyarrow_read(track: Track) -> Result:
    import_module("pyarrow").set_cpu_count(track.threads)
    csv = import_module("pyarrow.csv")
    options = csv.ConvertOptions(column_types=TYPES, null_values=[])
    work = partial(csv.read_csv, log_file(track), convert_options=options)
    return steady_state(work).result(f"{len(work()):,} rows")


CONTESTS = (
    Contest(
        "reading",
        "Reading a log of 10M rows",
        tare_read,
        (Peer("pandas", "pandas", pandas_read, 3), Peer("pyarrow", "pyarrow", pyarrow_read)),
        prepare=log_file,
    ),
)
