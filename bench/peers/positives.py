"""Positive-only ALS and top-k against implicit: the same calls, with one import changed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from contest import Array, Contest, Peer, Result, Stopwatch, Track, steady_state
from draws import Random, drawn
from logs import Log, draw_counts, stored

ALPHA = 10.0
REGULARIZATION = 20.0
SWEEPS = 6

CATALOGUE = 100_000
SERVED_RANK = 64


def counts(track: Track) -> Log:
    return stored(track, "counts", lambda: draw_counts(100_000, 20_000, 10_000_000))


def prepare(track: Track) -> None:
    counts(track)


def objective(matrix: Any, users: Array, items: Array) -> float:
    """implicit's objective, in double."""
    x, y = users.astype(np.float64), items.astype(np.float64)
    total = np.sum((x.T @ x) * (y.T @ y)) + REGULARIZATION * (np.sum(x * x) + np.sum(y * y))
    for user in range(len(x)):
        row = slice(matrix.indptr[user], matrix.indptr[user + 1])
        scores = y[matrix.indices[row]] @ x[user]
        total += np.sum(ALPHA * matrix.data[row] * (scores - 1) ** 2 - scores**2)
    return float(total)


def als_model(track: Track, module: str, rank: int, **settings: object) -> Any:
    """implicit's fastest settings: native code, three CG steps, single precision and no loss."""
    create = import_module(module).AlternatingLeastSquares
    import_module("threadpoolctl").threadpool_limits(1, "blas")  # Both run their own threads.
    return create(
        factors=rank,
        regularization=REGULARIZATION,
        alpha=ALPHA,
        num_threads=track.threads,
        use_gpu=track.device == "cuda",
        random_state=1,
        **settings,
    )


def fit_als(track: Track, module: str, rank: int) -> Result:
    matrix = counts(track).matrix().tocsr()
    model = als_model(track, module, rank, iterations=SWEEPS)
    with Stopwatch() as watch:
        model.fit(matrix, show_progress=False)
        model = model.to_cpu() if track.device == "cuda" else model
    reached = objective(matrix, model.user_factors, model.item_factors)
    return watch.result(f"objective {reached:.4g}")


def served_factors(rows: int, seed: int) -> Array:
    """As bench/topk.cpp draws them."""
    draws = drawn(rows * SERVED_RANK, lambda i: Random(seed).uniform(i) - 0.5, np.float32)
    return draws.reshape(rows, SERVED_RANK)


def top_quality(users: Array, items: Array, best: Array) -> str:
    """Checks the last user's list, as tare-bench checks a sample."""
    scores = items.astype(np.float64) @ users[-1]
    exact = np.allclose(scores[best[-1]], np.sort(scores)[:-11:-1], rtol=0, atol=1e-5)
    return "exact" if exact else "wrong"


def recommend(track: Track, module: str, rows: int) -> Result:
    model = als_model(track, module, SERVED_RANK)
    users, items = served_factors(rows, 1), served_factors(CATALOGUE, 2)
    model.user_factors, model.item_factors = users, items
    work = partial(model.recommend, np.arange(rows), None, 10, filter_already_liked_items=False)
    return steady_state(work).result(top_quality(users, items, work()[0]))


def contest(name: str, title: str, run: Callable[..., Result], aim: float) -> Contest:
    peer = Peer("implicit", "implicit", partial(run, module="implicit.als"), aim)
    return Contest(name, title, partial(run, module="tare.implicit"), (peer,))


def als_contest(rank: int) -> Contest:
    title = f"PU ALS, 10M entries, rank {rank}, {SWEEPS} sweeps"
    return replace(contest(f"pu-{rank}", title, partial(fit_als, rank=rank), 4), prepare=prepare)


def top_contest(case: str, rows: int, whom: str, aim: float) -> Contest:
    title = f"Top 10 of {CATALOGUE:,} items for {whom}"
    return contest(f"topk-{case}", title, partial(recommend, rows=rows), aim)


CONTESTS = (
    als_contest(64),
    als_contest(128),
    top_contest("all-users", 2_000, "2,000 users", 4.5),
    top_contest("one-user", 1, "one user", 1),
)
