#!/usr/bin/env python3
"""Run `tare fit` on several single-threaded processes, and report time, memory and bytes moved.

Usage: scale.py TARE LOG [--rows N --users U --items I] [--processes 1 2 4 8] [--model mf|pu]

LOG is generated if it does not exist, with skewed users and items. A sweep's time and bytes are the
difference between a long run and a run of one sweep, each the fastest of --rounds. Bytes are those
that a process receives, and the formula is that of docs/scale.md. Memory is the peak resident set,
which includes the ids and MPI itself. Both are the most of any process.
"""

import argparse
import itertools
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

MEASURE = "--measure-memory"


class Run(NamedTuple):
    seconds: float
    peak: int
    received: int
    report: dict[str, Any]


def write_log(path: Path, rows: int, users: int, items: int) -> None:
    draws = random.Random(1)

    def skewed(count: int, spread: float) -> list[int]:
        totals = itertools.accumulate(draws.lognormvariate(0, spread) for _ in range(count))
        return draws.choices(range(count), cum_weights=list(totals), k=rows)

    with path.open("w") as file:
        file.write("user,item,rating\n")
        for user, item in zip(skewed(users, 1.2), skewed(items, 1.8), strict=True):
            file.write(f"{user},{item},{1 + user % 2 + item % 3 + draws.getrandbits(1)}\n")


def measure_memory(command: list[str]) -> int:
    """Stand between the launcher and one process, and print its peak and its report on one line."""
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    os.write(1, json.dumps([peak, json.loads(done.stdout or "{}")]).encode() + b"\n")
    return done.returncode


def fit(args: argparse.Namespace, count: int, sweeps: int, model: Path) -> Run:
    launcher = ["mpirun", "--oversubscribe", "-n", count] if count > 1 else []
    words = [*launcher, sys.executable, "-S", __file__, MEASURE, args.tare, "fit", args.model]
    words += [args.log, "--rank", args.rank, "--solver", "cg", "--iterations", sweeps, "-o", model]
    words += ["--threads", 1, "--device", args.device, "--quiet", "--json"]
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE)
    seconds = time.perf_counter() - start
    peaks, reports = zip(*map(json.loads, done.stdout.splitlines()), strict=True)
    report = max(reports, key=len)
    return Run(seconds, max(peaks), max(report.get("bytes_received", [0])), report)


def formula(args: argparse.Namespace, count: int, report: dict[str, Any]) -> float:
    stride = -(-args.rank // 16) * 16
    floats = report["options"]["cg_steps"] * (stride + 2) + (args.model == "mf")
    return float(8 * report["items"] * floats * (count - 1) / count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tare", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--items", type=int, default=4_000)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--model", choices=["mf", "pu"], default="mf")
    parser.add_argument("--rank", type=int, default=64)
    parser.add_argument("--iterations", type=int, default=15)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    if not args.log.exists():
        write_log(args.log, args.rows, args.users, args.items)

    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        # The counts take turns, so that a slow spell of the machine falls on all of them.
        for count, sweeps in itertools.product(args.processes * args.rounds, (1, args.iterations)):
            runs[count, sweeps].append(fit(args, count, sweeps, Path(folder, "model.tare")))

    print("processes  command (s)  sweep (s)  peak (MB)  once (MB)  sweep (MB)  formula  objective")
    for count in args.processes:
        short, long = min(runs[count, 1]), min(runs[count, args.iterations])
        seconds = (long.seconds - short.seconds) / (args.iterations - 1)
        moved = (long.received - short.received) / (args.iterations - 1)
        print(
            f"{count:9}{long.seconds:13.2f}{seconds:11.3f}{long.peak / 1e6:11.0f}"
            f"{(short.received - moved) / 1e6:11.1f}{moved / 1e6:12.3f}"
            f"{formula(args, count, long.report) / 1e6:9.3f}  {long.report['objective']:.8g}"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == [MEASURE]:
        sys.exit(measure_memory(sys.argv[2:]))
    main()
