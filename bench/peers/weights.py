"""Raking against a NumPy loop, and density ratios against ADAPT and densratio."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
from contest import Array, Contest, Peer, Result, Stopwatch, Track, steady_state
from draws import Random, drawn

# The case matching/rake of tare-bench.
RAKED_ROWS = 10_000_000
RAKED_COLUMNS = 6
LEVELS = 100
TOLERANCE = 1e-6

# The target is the source's Gaussian, shifted.
COLUMNS = 5
SHIFT = 0.3  # In each column.
SIGMA = 3.0  # About the median distance between rows.
SEARCHED_SIGMAS = [SIGMA * 2.0**power for power in range(-2, 3)]  # For the peers.

Estimator = Callable[[Array, Array], Array]


def raking_problem() -> tuple[list[Array], Array]:
    """The columns, and the share that each level is to have in each."""
    draws = [partial(Random(seed).below, bound=LEVELS) for seed in range(RAKED_COLUMNS)]
    shares = 1 + 2 * np.arange(LEVELS) / LEVELS
    return [drawn(RAKED_ROWS, draw, np.intp) for draw in draws], shares / shares.sum()


def effective_size(weights: Array) -> str:
    return f"effective size {weights.sum(dtype=float) ** 2 / (weights**2).sum(dtype=float):,.0f}"


def tare_solver(track: Track) -> Result:
    """From ready codes, as the loop has them. Python has no call for that step alone."""
    run = track.bench("matching/rake")
    return run.result(f"effective size {run.report['effective_size']:,.0f}")


def tare_weigh(track: Track) -> Result:
    """Unlike the loop, it also finds the levels, checks them and measures the balance."""
    columns, shares = raking_problem()
    table = {f"c{number}": column for number, column in enumerate(columns)}
    margins = {name: dict(enumerate(shares)) for name in table}
    work = partial(track.job("weigh"), table, margins=margins, method="rake", tolerance=TOLERANCE)
    return steady_state(work).result(effective_size(work().weights))


def rake(columns: list[Array], totals: Array) -> Array:
    """Stops as soon as every column in turn is within the tolerance."""
    weights = np.ones(RAKED_ROWS)
    turn = matched = 0
    while matched < len(columns):
        bins = columns[turn % len(columns)]
        sums = np.bincount(bins, weights, LEVELS)
        if np.abs(sums - totals).max() <= TOLERANCE * RAKED_ROWS / LEVELS:
            matched += 1
        else:
            weights *= (totals / sums)[bins]
            matched = 1
        turn += 1
    return weights


def numpy_rake(_: Track) -> Result:
    columns, shares = raking_problem()
    work = partial(rake, columns, RAKED_ROWS * shares)
    return steady_state(work).result(effective_size(work()))


def samples(rows: int) -> tuple[Array, Array]:
    random = np.random.default_rng(1)
    return random.normal(size=(rows, COLUMNS)), random.normal(SHIFT, size=(rows, COLUMNS))


def error(weights: Array, source: Array) -> str:
    """The mean squared distance of the weights, at mean 1, from the true ratio."""
    truth = np.exp(SHIFT * source.sum(axis=1) - COLUMNS * SHIFT**2 / 2)
    return f"error {np.mean((weights.ravel() / weights.mean() - truth) ** 2):.3f}"


def tare_ratio(track: Track, rows: int, method: str) -> Result:
    source, target = samples(rows)
    settings = {"method": method, "standardize": False, "sigma": SIGMA if method == "kmm" else None}
    work = partial(track.job("weigh"), source, target, **settings)
    return steady_state(work).result(error(work().weights, source))


def peer_ratio(_: Track, rows: int, make: Callable[[], Estimator]) -> Result:
    source, target = samples(rows)
    estimate = make()
    np.random.seed(1)
    with Stopwatch() as watch:
        weights = estimate(source, target)
    return watch.result(error(np.asarray(weights), source))


def gamma(sigma: float) -> float:
    return 1 / (2 * sigma**2)


def adapt_kmm() -> Estimator:
    """It solves batches of 1,000 rows, which is far faster than the whole problem of Tare."""
    method = import_module("adapt.instance_based").KMM(gamma=gamma(SIGMA), verbose=0)
    return lambda source, target: method.fit_weights(source, target)


def adapt_kliep() -> Estimator:
    gammas = [gamma(sigma) for sigma in SEARCHED_SIGMAS]
    method = import_module("adapt.instance_based").KLIEP(gamma=gammas, verbose=0)
    return lambda source, target: method.fit_weights(source, target)


def densratio_ulsif() -> Estimator:
    """It searches its own nine penalties."""
    fit = partial(import_module("densratio").uLSIF, sigma=SEARCHED_SIGMAS, verbose=False)
    return lambda source, target: fit(target, source).compute_density_ratio(source)


def ratio_contest(
    method: str, title: str, rows: int, peer: str, make: Callable[[], Estimator]
) -> Contest:
    return Contest(
        f"{method}-{rows}",
        f"{title}, {rows:,} rows",
        partial(tare_ratio, rows=rows, method=method),
        (Peer(peer, peer.lower(), partial(peer_ratio, rows=rows, make=make), 15),),
    )


CONTESTS = (
    Contest(
        "raking",
        "Raking, 10M rows, 6 x 100 levels",
        tare_solver,
        (Peer("NumPy", "numpy", numpy_rake, 8),),
    ),
    Contest(
        "raking-table",
        "The same by tare.weigh, with levels and balance",
        tare_weigh,
        (Peer("NumPy", "numpy", numpy_rake),),
    ),
    replace(ratio_contest("kmm", "KMM", 2000, "ADAPT", adapt_kmm), on_request=True),
    ratio_contest("kmm", "KMM", 6000, "ADAPT", adapt_kmm),
    ratio_contest("kliep", "Tuned KLIEP", 2000, "ADAPT", adapt_kliep),
    ratio_contest("ulsif", "Tuned uLSIF", 2000, "densratio", densratio_ulsif),
)
