"""Times pandas, and pyarrow if it is installed, beside Tare's reader on a log of 10M rows.

With --readers, prints instead the time and peak memory of each of Tare's readers at 1M and 10M rows.
"""

import argparse
import importlib
import importlib.util
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

ROWS = 10_000_000
RUNS = 5


def write_log(path: Path) -> None:
    """Writes what the read_log case of bench/reading.cpp does, with other draws."""
    random = np.random.default_rng(1)
    ratings = np.array([f"{half / 2:g}" for half in range(1, 11)], dtype=object)
    columns = {
        "user": 1 + random.integers(0, 480_189, ROWS),
        "item": 1 + random.integers(0, 17_770, ROWS),
        "rating": random.choice(ratings, ROWS),
        "time": 940_000_000 + random.integers(0, 200_000_000, ROWS),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def peer_seconds(read_csv: Callable[[Path], Sized], path: Path) -> float:
    """The median after a first run, as for Tare. A peer has less to do: it does not number ids."""
    seconds = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        rows = len(read_csv(path))
        seconds.append(time.perf_counter() - start)
        assert rows == ROWS
    return float(np.median(seconds[1:]))


def tare_cases(bench: str, pattern: str, scale: float = 1) -> dict[str, dict[str, Any]]:
    flags = [
        f"--scale={scale}",
        f"--benchmark_filter={pattern}",
        "--benchmark_format=json",
    ]
    output = subprocess.run(
        [bench, "--device=cpu", *flags], check=True, capture_output=True
    )
    return {
        case["name"].split("/")[0]: case
        for case in json.loads(output.stdout)["benchmarks"]
    }


def compare_with_peers(bench: str) -> None:
    peers = {f"pandas {pd.__version__}": pd.read_csv}
    if importlib.util.find_spec("pyarrow"):
        version = importlib.import_module("pyarrow").__version__
        peers[f"pyarrow {version}"] = importlib.import_module("pyarrow.csv").read_csv
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path)
        theirs = {
            name: peer_seconds(read_csv, path) for name, read_csv in peers.items()
        }
    ours = tare_cases(bench, "^read_log/")["read_log"]["real_time"] / 1000
    for name, seconds in theirs.items():
        print(
            f"{name}: {seconds:.2f} s; Tare: {ours:.2f} s; {seconds / ours:.1f} times"
        )


def list_readers(bench: str, pattern: str) -> None:
    sizes = [tare_cases(bench, pattern, scale) for scale in (0.1, 1)]
    print("| Case | 1M rows | Peak | 10M rows | Peak |\n|---|---|---|---|---|")
    for name in sizes[0]:
        cells = [
            f"{cases[name]['real_time'] / 1000:.3f} s | {cases[name]['peak_bytes'] / 1e6:.0f} MB"
            for cases in sizes
        ]
        print(f"| `{name}` | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", nargs="?", default="build/release/tare-bench")
    parser.add_argument("--readers", nargs="?", const="^read_", metavar="PATTERN")
    arguments = parser.parse_args()
    if arguments.readers:
        list_readers(arguments.bench, arguments.readers)
    else:
        compare_with_peers(arguments.bench)


if __name__ == "__main__":
    main()
