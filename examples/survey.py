"""A tutorial: correct a biased survey, and put an honest interval on what it says.

    python survey.py apipop.csv

The file has California's schools and their test scores. It is `apipop` of R's survey package.
"""

import sys

import numpy as np
import pandas as pd
import tare

# For each school: its type, the shares of pupils with free meals and learning English, its score.
schools = pd.read_csv(sys.argv[1], usecols=["stype", "meals", "ell", "api00"])
census = schools.drop(columns="api00")

# Play a survey that schools with richer pupils are likelier to answer. Here the truth is known.
chance = 0.3 * np.exp(-schools["meals"] / 60) * np.where(schools["stype"] == "H", 0.5, 1)
sample = schools[np.random.default_rng(1).random(len(schools)) < chance]
truth = schools["api00"].mean()
print(f"The mean score is {truth:.0f}, but {sample['api00'].mean():.0f} in {len(sample)} answers.")

# Weigh the answers so that they resemble the census, in the columns that both have. The weights
# are in the order of the rows. In a notebook, `weighed.plot()` shows by itself.
weighed = tare.weigh(sample, census)
print(weighed.balance)
print(f"Weighted, it is {np.average(sample['api00'], weights=weighed.weights):.0f}.")
print(f"The price: the answers now count as {weighed.effective_size:.0f}.")
weighed.plot().save("balance.svg")

# `estimate` weighs in the same way, and its interval allows for that. For a complex design, name
# the columns in `cluster`, `strata` and `base_weights`.
estimates = tare.estimate(sample, census, outcomes=["api00"], by="stype", target_kind="population")
print(estimates.table[["group", "mean", "lower", "upper"]])

# Often only a few figures of the population are published. They are enough to rake to.
margins = {"stype": {"E": 4421, "M": 1018, "H": 755}, "meals": {"mean": 48.04}}
raked = tare.estimate(sample, margins=margins, outcomes=["api00"])
print(raked.table[["mean", "lower", "upper"]])
