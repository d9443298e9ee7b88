#!/usr/bin/env python3
"""Time `tare fit` on several single-threaded processes, and report each one's peak memory.

Usage: scale.py TARE LOG [--rows N] [--processes 1 2 4] [--model mf|pu] [--device cpu]

LOG is generated if it does not exist, in the shape of the Netflix Prize data. A sweep's time is the
difference between a long run and a run of one sweep, each the fastest of --rounds. Memory is the
peak resident set, which includes the factors, the ids and MPI itself.
"""

import argparse
import filecmp
import itertools
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

MEASURE = "--measure-memory"


def write_log(path: Path, rows: int) -> None:
    draws = random.Random(1)

    def skewed(count: int, spread: float) -> list[int]:
        totals = itertools.accumulate(draws.lognormvariate(0, spread) for _ in range(count))
        return draws.choices(range(count), cum_weights=list(totals), k=rows)

    with path.open("w") as file:
        file.write("user,item,rating\n")
        for user, item in zip(skewed(rows // 208, 1.2), skewed(17_770, 1.8), strict=True):
            file.write(f"{user},{item},{1 + user % 2 + item % 3 + draws.getrandbits(1)}\n")


def measure_memory(command: list[str]) -> int:
    """Stand between the launcher and one process, and print that process's peak in MiB."""
    status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    os.write(1, b"%d\n" % (resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024))
    return status


def fit(args: argparse.Namespace, count: int, sweeps: int, model: Path) -> tuple[float, list[int]]:
    launcher = ["mpirun", "--oversubscribe", "-n", count] if count > 1 else []
    words = [*launcher, sys.executable, "-S", __file__, MEASURE, args.tare, "fit", args.model]
    words += [args.log, "--rank", args.rank, "--solver", "cg", "--iterations", sweeps, "-o", model]
    words += ["--threads", 1, "--device", args.device, "--quiet"]
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - start, [int(peak) for peak in done.stdout.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tare", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--model", choices=["mf", "pu"], default="mf")
    parser.add_argument("--rank", type=int, default=64)
    parser.add_argument("--iterations", type=int, default=15)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    if not args.log.exists():
        write_log(args.log, args.rows)

    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        models = {count: Path(folder, f"{count}.tare") for count in args.processes}
        # The counts take turns, so that a slow spell of the machine falls on all of them.
        for count, sweeps in itertools.product(args.processes * args.rounds, (1, args.iterations)):
            runs[count, sweeps].append(fit(args, count, sweeps, models[count]))

        print("processes  command (s)  sweep (s)  same file  peak of each (MiB)")
        for count, model in models.items():
            whole, peaks = min(runs[count, args.iterations])
            sweep = (whole - min(runs[count, 1])[0]) / (args.iterations - 1)
            same = filecmp.cmp(model, models[args.processes[0]], shallow=False)
            print(f"{count:9}{whole:13.2f}{sweep:11.3f}{'yes' if same else 'no':>11} ", *peaks)


if __name__ == "__main__":
    if sys.argv[1:2] == [MEASURE]:
        sys.exit(measure_memory(sys.argv[2:]))
    main()
