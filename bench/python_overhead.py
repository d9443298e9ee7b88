#!/usr/bin/env python3
"""Time what Python adds to a fit from a data frame, and to one user's recommendations."""

import argparse
import time
import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd
import tare


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    random = np.random.default_rng(0)
    rows = options.rows
    frame = pd.DataFrame(
        {
            "user": (rows // 140 * random.random(rows) ** 2).astype(np.int64),
            "item": (rows // 1000 * random.random(rows) ** 3).astype(np.int64),
            "rating": random.integers(1, 6, rows).astype(float),
        }
    )
    # A fit of a log that is read already is the C++ call, and the rest is the reading.
    log = tare.read_log(frame)
    reading = min(seconds(lambda: tare.read_log(frame)) for _ in range(options.repeats))
    fitting = min(seconds(lambda: tare.fit("mf", log)) for _ in range(options.repeats))
    print(
        f"fit: {fitting:.3f} s, and {reading:.3f} s more from a frame: {1 + reading / fitting:.3f}x"
    )

    # With so few items the whole call bounds what Python adds.
    model = tare.fit("pu", (np.arange(20), np.arange(20)), rank=2)
    calls = 10_000
    best = min(timeit.repeat(lambda: model.recommend(7), number=calls, repeat=options.repeats))
    print(f"recommend 10 of 20 items: {best / calls * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main()
