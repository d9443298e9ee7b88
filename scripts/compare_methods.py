#!/usr/bin/env python3
"""Rebuild the tables of docs/choosing.md, where every weighting method has its defaults.

TARE_DATA_DIR holds the public data sets, laid out as docs/testing.md describes. Needs NumPy.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from make_splits import Row, read_rows, write_csv
from numpy.typing import NDArray

Array = NDArray[np.float64]

METHODS = [
    *("auto", "soft", "hard", "slack", "ks", "probabilistic", "rake", "rake --means"),
    *("logistic", "kmm", "kliep", "lsif", "ulsif", "rulsif", "kde", "discrepancy"),
]
RATIOS = ["logistic", "kliep", "lsif", "ulsif", "rulsif", "kde"]
UNWEIGHTED = "soft --lambda 0"


@dataclass
class Shift:
    """Two samples whose last column is an outcome, which no method sees."""

    name: str
    header: Row
    source: list[Row]
    target: list[Row]


def adult(data: Path) -> Shift:
    """Keeps training rows with a chance that falls with age and schooling, and for men."""

    def load(name: str) -> list[Row]:
        rows = read_rows(data / "adult" / name, ", ")
        return [[*row[:-1], str(int(row[-1].startswith(">")))] for row in rows]

    def kept(number: int, row: Row) -> bool:
        score = (
            1.2 + (int(row[0]) - 38) / 20 + (int(row[4]) - 10) / 4 + (row[9] == "Male")
        )
        return crc32(str(number).encode()) / 2**32 < 1 / (1 + math.exp(score))

    header = "age,work,fnlwgt,education,years,marriage,job,family,race,sex,gain,loss,hours,country"
    source = [
        row for number, row in enumerate(load("adult-train.csv")) if kept(number, row)
    ]
    return Shift(
        "adult", [*header.split(","), "income"], source, load("adult-test.csv")
    )


def wine(data: Path) -> Shift:
    header, *white = read_rows(data / "wine-quality/winequality-white.csv", ";")
    _, *red = read_rows(data / "wine-quality/winequality-red.csv", ";")
    return Shift("wine-quality", [name.strip('"') for name in header], white, red)


def design(shift: Shift) -> tuple[Array, Array]:
    """The source's rows and then the target's: standardised or one-hot, and their outcomes."""
    *columns, outcomes = np.array(shift.source + shift.target).T
    parts = [np.ones((len(outcomes), 1))]
    for column in columns:
        try:
            numbers = column.astype(float)
            parts.append(((numbers - numbers.mean()) / numbers.std())[:, None])
        except ValueError:
            parts.append(column[:, None] == np.unique(column))
    return np.hstack(parts), outcomes.astype(float)


def target_error(features: Array, outcomes: Array, weights: Array) -> float:
    """The RMSE on the target of a ridge regression on the weighted source."""
    rows = len(weights)
    weighted = features[:rows].T * weights
    penalty = np.diag([0.0] + [1.0] * (features.shape[1] - 1))
    slopes = np.linalg.solve(
        weighted @ features[:rows] + penalty, weighted @ outcomes[:rows]
    )
    return math.sqrt(np.mean((features[rows:] @ slopes - outcomes[rows:]) ** 2))


def weigh(
    program: str, shift: Shift, method: str, folder: Path
) -> tuple[Array, Any] | None:
    """The weights and the report, or nothing if the method is infeasible."""
    write_csv(folder / "source.csv", ",".join(shift.header), shift.source)
    write_csv(folder / "target.csv", ",".join(shift.header), shift.target)
    command = [
        program,
        "weigh",
        "source.csv",
        "target.csv",
        "-o",
        "weights.csv",
        "--json",
    ]
    command += ["--columns", ",".join(shift.header[:-1]), "--method", *method.split()]
    run = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if run.returncode not in (0, 3):
        sys.exit(run.stderr.decode())
    if not run.stdout:
        return None
    return np.loadtxt(folder / "weights.csv", skiprows=1), json.loads(run.stdout)


def compare(program: str, shift: Shift, methods: list[str], folder: Path) -> None:
    features, outcomes = design(shift)
    rows = len(shift.source)
    print(f"\n{shift.name}: {rows} rows to {len(shift.target)}", end="; ")
    print(f"the target's mean {shift.header[-1]} is {outcomes[rows:].mean():.3f}\n")
    print("| Method | Effective size | Mean distance | Outcome's mean | Target RMSE |")
    print("|---|--:|--:|--:|--:|")
    for method in [UNWEIGHTED, *methods]:
        name = "unweighted" if method == UNWEIGHTED else f"`{method}`"
        result = weigh(program, shift, method, folder)
        if result is None:
            print(f"| {name} | infeasible | | | |")
            continue
        weights, report = result
        distance = np.mean([column["after"] for column in report["balance"]])
        print(
            f"| {name}{'' if report['status'] == 'converged' else ' (not converged)'} "
            f"| {report['effective_size']:,.0f} | {distance:.3f} "
            f"| {np.average(outcomes[:rows], weights=weights):.3f} "
            f"| {target_error(features, outcomes, weights):.4f} |",
            flush=True,
        )


@dataclass
class Population:
    """Rows whose last column is an outcome, and their relative chances under each selection."""

    name: str
    header: Row
    rows: list[Row]
    chances: dict[str, Array]
    sample_size: int
    draws: int  # Under each selection, for a matching. A density ratio takes a fifth as many.


def standardised(rows: list[Row], column: int) -> Array:
    values = np.array([float(row[column]) for row in rows])
    return np.asarray((values - values.mean()) / values.std())


def schools(data: Path) -> Population:
    header = ["stype", "meals", "ell", "api99", "api00"]
    with (data / "api/apipop.csv").open(newline="") as file:
        rows = [[row[name] for name in header] for row in csv.DictReader(file)]
    chances = {
        "rising": 1 / (1 + np.exp(-1.5 * standardised(rows, 3))),
        "U-shaped": 0.1 + (standardised(rows, 1) + 0.5) ** 2,
        "by category": np.array(
            [{"E": 1, "M": 3, "H": 8}[row[0]] for row in rows], float
        ),
    }
    return Population("apipop", header, rows, chances, 1000, 100)


def adults(data: Path) -> Population:
    shift = adult(data)
    rows = shift.target
    married = np.array([row[5] == "Married-civ-spouse" for row in rows])
    male = np.array([row[9] == "Male" for row in rows])
    chances = {
        "rising": 1 / (1 + np.exp(1 - 1.5 * standardised(rows, 4))),
        "U-shaped": 0.1 + np.minimum((standardised(rows, 0) - 0.5) ** 2, 3),
        "by category": np.where(married, 3.0, 1.0) * np.where(male, 2, 1),
    }
    return Population("adult", shift.header, rows, chances, 3000, 20)


def bias_removed(program: str, of: Population, method: str, folder: Path) -> None:
    """One row of the table: seeded biased samples, each weighed to the whole population."""
    everyone, outcomes = design(Shift(of.name, of.header, [], of.rows))
    draws = of.draws // 5 if method in RATIOS else of.draws
    cells, sizes, errors = [], [], []
    for relative in of.chances.values():
        chances = np.minimum(relative * of.sample_size / relative.sum(), 1)
        bias = np.average(outcomes, weights=chances) - outcomes.mean()
        left = []
        for seed in range(draws):
            kept = np.flatnonzero(
                np.random.default_rng(seed).random(len(chances)) < chances
            )
            shift = Shift(of.name, of.header, [of.rows[i] for i in kept], of.rows)
            weights, report = weigh(program, shift, method, folder) or sys.exit(
                "infeasible"
            )
            left.append(
                (np.average(outcomes[kept], weights=weights) - outcomes.mean()) / bias
            )
            true = 1 / chances[kept]
            sizes.append(report["effective_size"] * (true**2).sum() / true.sum() ** 2)
            both = (
                np.vstack([everyone[kept], everyone]),
                np.append(outcomes[kept], outcomes),
            )
            errors.append(
                target_error(*both, weights) / target_error(*both, np.ones(len(kept)))
            )
        margin = np.std(left, ddof=1) / math.sqrt(draws)
        cells.append(f"{100 * (1 - np.mean(left)):.1f} ± {100 * margin:.1f}")
    print(
        f"| {of.name} | `{method}` | {' | '.join(cells)} "
        f"| {np.mean(sizes):.2f} | {100 * (np.mean(errors) - 1):+.1f}% |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="build/release/tare")
    parser.add_argument("--bias", action="store_true", help="simulate biased samples")
    parser.add_argument(
        "--methods", type=lambda names: names.split(","), help="as in auto,kliep"
    )
    arguments = parser.parse_args()
    if "TARE_DATA_DIR" not in os.environ:
        parser.error("TARE_DATA_DIR is not set")
    data = Path(os.environ["TARE_DATA_DIR"])
    program = str(Path(arguments.program).resolve())
    with tempfile.TemporaryDirectory() as folder:
        if not arguments.bias:
            for shift in (adult(data), wine(data)):
                compare(program, shift, arguments.methods or METHODS, Path(folder))
            return
        print(
            "| Set | Method | Rising | U-shaped | By category | Effective size | RMSE |"
        )
        print("|---|---|--:|--:|--:|--:|--:|")
        for population in (schools(data), adults(data)):
            for method in arguments.methods or ["auto", "soft", *RATIOS]:
                if population.name == "adult" or method not in RATIOS:
                    bias_removed(program, population, method, Path(folder))


if __name__ == "__main__":
    main()
