"""Replicates of a raking against R's survey, and default weights against balance."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from contest import Array, Contest, Peer, Result, Stopwatch, Track, write_csv

HERE = Path(__file__).resolve().parent
SURVEY = ("Rscript", HERE / "survey.R")
BALANCE = Path(sys.prefix) / "balance/bin/python"

SAMPLED_ROWS = 100_000
DISTRICTS = 2000
LEVELS = {"sex": 2, "age": 6, "school": 5, "region": 10}
BIASED_ROWS = 10_000


def printed(track: Track, *command: object) -> list[float]:
    words = [str(word) for word in command]
    text = subprocess.check_output(words, cwd=track.folder, text=True)
    return [float(word) for word in text.splitlines()[-1].split()]


def frames(track: Track, *names: str) -> list[Any]:
    return [import_module("pandas").read_csv(track.folder / name) for name in names]


def write_survey(track: Track) -> None:
    """The columns go together, and with the district."""
    random = np.random.default_rng(1)
    district = random.integers(DISTRICTS, size=SAMPLED_ROWS)
    trait = 0.3 * random.normal(size=DISTRICTS)[district] + random.normal(size=SAMPLED_ROWS)
    columns: dict[str, Array] = {"district": district, "y": trait.round(4)}
    columns["pw"] = random.integers(50, 151, SAMPLED_ROWS)
    lines = ["column,level,share"]
    for name, count in LEVELS.items():
        ranks = (trait + 2 * random.normal(size=SAMPLED_ROWS)).argsort().argsort()
        columns[name] = np.array([f"l{k}" for k in range(count)])[ranks * count // SAMPLED_ROWS]
        shares = (0.5 + (np.arange(count) + 0.5) / count) / count
        lines += [f"{name},l{k},{100 * SAMPLED_ROWS * share}" for k, share in enumerate(shares)]
    write_csv(track.folder / "survey.csv", columns)
    (track.folder / "margins.csv").write_text("\n".join(lines) + "\n")


def tare_replicates(track: Track) -> Result:
    (sample, margins), estimate = frames(track, "survey.csv", "margins.csv"), track.job("estimate")
    design = {"base_weights": "pw", "cluster": "district", "replicates": "bootstrap"}
    with Stopwatch() as watch:
        figure = estimate(sample, margins=margins, outcomes=["y"], **design).table.iloc[0]
    return watch.result(f"mean {figure['mean']:.4f}, standard error {figure.standard_error:.5f}")


def survey_replicates(track: Track) -> Result:
    seconds, peak, mean, error = printed(track, *SURVEY, "replicates", "survey.csv", "margins.csv")
    return Result(seconds, int(peak), f"mean {mean:.4f}, standard error {error:.5f}")


def survey_reads_the_replicates(track: Track) -> str:
    flags = "--margins margins.csv --outcome y --base-weights pw --cluster district"
    flags += " --replicates bootstrap --replicate-count 20 -o replicates.csv --scales scales.csv"
    ours = track.tare("estimate", "survey.csv", *flags.split()).report["estimates"][0]
    (error,) = printed(track, *SURVEY, "read", "survey.csv", "replicates.csv", "scales.csv")
    if abs(error / ours["standard_error"] - 1) > 1e-3:
        raise RuntimeError(f"survey finds a standard error of {error} for {ours}")
    return "svrepdesign reads Tare's replicates, and finds the same standard error."


def people() -> dict[str, Array]:
    random = np.random.default_rng(1)
    count = 20 * BIASED_ROWS
    age = random.integers(18, 90, count)
    income = np.exp(random.normal(size=count) + age / 60).round(2)
    region = random.integers(8, size=count)
    y = age / 20 + np.log(income) + region % 3 + random.normal(size=count)
    return {"age": age, "income": income, "region": np.array(list("abcdefgh"))[region], "y": y}


def biased_rows(population: dict[str, Array]) -> Array:
    odds = np.exp(population["age"] / 40) * population["income"] ** 0.4
    odds *= np.where(np.isin(population["region"], ["c", "f"]), 2, 1)
    return np.random.default_rng(2).choice(len(odds), BIASED_ROWS, p=odds / odds.sum())


def write_samples(track: Track) -> None:
    population = people()
    rows = biased_rows(population)
    write_csv(track.folder / "biased.csv", {name: c[rows] for name, c in population.items()})
    del population["y"]
    write_csv(track.folder / "census.csv", {n: c[: 2 * BIASED_ROWS] for n, c in population.items()})


def bias_removed(mean: float, size: float) -> str:
    population = people()
    truth, plain = population["y"].mean(), population["y"][biased_rows(population)].mean()
    return f"{(plain - mean) / (plain - truth):.1%} of the bias removed, effective size {size:,.0f}"


def tare_default(track: Track) -> Result:
    (source, target), weigh = frames(track, "biased.csv", "census.csv"), track.job("weigh")
    with Stopwatch() as watch:
        weighed = weigh(source, target)
    mean = float(np.average(source["y"], weights=weighed.weights))
    return watch.result(bias_removed(mean, weighed.effective_size))


def balance_default(track: Track) -> Result:
    script = HERE / "balance_adjust.py"
    seconds, peak, mean, size = printed(track, BALANCE, script, "biased.csv", "census.csv")
    return Result(seconds, int(peak), bias_removed(mean, size))


SURVEY_VERSION = ("Rscript", "-e", "cat(format(packageVersion('survey')))")
BALANCE_VERSION = (str(BALANCE), "-c", "import balance; print(balance.__version__)")

CONTESTS = (
    Contest(
        "replicates",
        f"Raking with 200 bootstrap replicates, {SAMPLED_ROWS:,} rows",
        tare_replicates,
        (Peer("R survey", SURVEY_VERSION, survey_replicates, 30),),
        prepare=write_survey,
        check=survey_reads_the_replicates,
        threads=1,
    ),
    Contest(
        "default-weights",
        f"Default weights, {BIASED_ROWS:,} rows to {2 * BIASED_ROWS:,}",
        tare_default,
        (Peer("balance", BALANCE_VERSION, balance_default),),
        prepare=write_samples,
    ),
)
