"""balance_adjust.py SOURCE TARGET: prints the seconds, peak bytes, mean of y and effective size.

balance needs an older NumPy than the other peers, so it runs in an environment of its own.
"""

import sys
from importlib import import_module

from contest import Stopwatch

balance, pandas = import_module("balance"), import_module("pandas")
source, target = (pandas.read_csv(path).reset_index(names="id") for path in sys.argv[1:])
with Stopwatch() as watch:
    sample = balance.Sample.from_frame(source, outcome_columns=["y"])
    adjusted = sample.set_target(balance.Sample.from_frame(target)).adjust()
weights = adjusted.df["weight"].to_numpy()
size = weights.sum() ** 2 / (weights**2).sum()
print(watch.seconds, watch.peak_bytes, weights @ source["y"].to_numpy() / weights.sum(), size)
