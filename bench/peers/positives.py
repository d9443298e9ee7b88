"""Positive-only ALS and top-k against implicit, and a check of docs/migrating.md's conversion."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from contest import (
    Array,
    Contest,
    Finished,
    Peer,
    Result,
    Stopwatch,
    Track,
    steady_state,
)
from draws import Random, drawn
from logs import Log, draw_counts, stored

ALPHA = 10.0
REGULARIZATION = 20.0
CONVERTED = (
    f"--alpha 1 --confidence linear --confidence-scale {ALPHA} "
    f"--l2 {REGULARIZATION} --l2-exponent 0"
).split()
SWEEPS = 6

CATALOGUE = 100_000
SERVED_RANK = 64


def counts(track: Track) -> Log:
    return stored(track, "counts", lambda: draw_counts(100_000, 20_000, 10_000_000))


def counts_file(track: Track) -> Path:
    return track.input("counts.csv", lambda path: counts(track).write(path))


def objective(matrix: Any, users: Array, items: Array) -> float:
    """implicit's objective, in double."""
    x, y = users.astype(np.float64), items.astype(np.float64)
    total = np.sum((x.T @ x) * (y.T @ y)) + REGULARIZATION * (np.sum(x * x) + np.sum(y * y))
    for user in range(len(x)):
        row = slice(matrix.indptr[user], matrix.indptr[user + 1])
        scores = y[matrix.indices[row]] @ x[user]
        total += np.sum(ALPHA * matrix.data[row] * (scores - 1) ** 2 - scores**2)
    return float(total)


def implicit_model(track: Track, rank: int, sweeps: int) -> Any:
    """Its fastest settings: native code, three CG steps, single precision and no loss."""
    create = import_module("implicit.als").AlternatingLeastSquares
    import_module("threadpoolctl").threadpool_limits(1, "blas")  # It runs its own threads.
    return create(
        factors=rank,
        regularization=REGULARIZATION,
        alpha=ALPHA,
        iterations=sweeps,
        num_threads=track.threads,
        use_gpu=track.device == "cuda",
        random_state=1,
    )


def fit_pu(track: Track, log: Path, rank: int, sweeps: int, solver: str) -> Finished:
    flags = (f"--rank={rank}", f"--iterations={sweeps}", f"--solver={solver}", *CONVERTED)
    return track.tare("fit", "pu", log, "-o", "model.tare", *flags)


def tare_als(track: Track, rank: int) -> Result:
    run = fit_pu(track, counts_file(track), rank, SWEEPS, "cg")
    return run.result(f"objective {run.report['objective']:.4g}")


def implicit_als(track: Track, rank: int) -> Result:
    matrix = counts(track).matrix().tocsr()
    model = implicit_model(track, rank, SWEEPS)
    with Stopwatch() as watch:
        model.fit(matrix, show_progress=False)
        model = model.to_cpu() if track.device == "cuda" else model
    reached = objective(matrix, model.user_factors, model.item_factors)
    return watch.result(f"objective {reached:.4g}")


def check_conversion(track: Track) -> str:
    """From the same item factors, both tools must solve for the same user factors."""
    log = draw_counts(500, 400, 20_000)
    path, matrix = track.input("few-counts.csv", log.write), log.matrix().tocsr()

    def exported(side: str) -> Array:
        track.tare("export", "model.tare", "-o", "exported")
        ids = np.loadtxt(track.folder / f"exported/{side}_ids.txt", dtype=np.int64)
        return np.asarray(np.load(track.folder / f"exported/{side}_factors.npy")[np.argsort(ids)])

    fit_pu(track, path, 16, 3, "als")
    peer = implicit_model(track, 16, 0)
    peer.item_factors = exported("item")
    expected = peer.recalculate_user(np.arange(matrix.shape[0]), matrix)
    reported = fit_pu(track, path, 16, 4, "als").report["objective"]
    users = exported("user")
    factor_gap = np.abs(users - expected).max() / np.abs(expected).max()
    objective_gap = abs(reported / objective(matrix, users, exported("item")) - 1)
    gaps = f"implicit's factors differ by {factor_gap:.0e} and its objective by {objective_gap:.0e}"
    if not max(factor_gap, objective_gap) < 1e-3:
        raise RuntimeError(f"the conversion is wrong: {gaps}")
    return f"From the same start, {gaps}."


def served_factors(rows: int, seed: int) -> Array:
    """As bench/topk.cpp draws them."""
    draws = drawn(rows * SERVED_RANK, lambda i: Random(seed).uniform(i) - 0.5, np.float32)
    return draws.reshape(rows, SERVED_RANK)


def top_quality(users: Array, items: Array, best: Array) -> str:
    """Checks the last user's list, as tare-bench checks a sample."""
    scores = items.astype(np.float64) @ users[-1]
    exact = np.allclose(scores[best[-1]], np.sort(scores)[:-11:-1], rtol=0, atol=1e-5)
    return "exact" if exact else "wrong"


def tare_top(track: Track, case: str) -> Result:
    return track.bench(case).result("exact")


def implicit_top(track: Track, rows: int) -> Result:
    topk = import_module("implicit.cpu.topk").topk
    users, items = served_factors(rows, 1), served_factors(CATALOGUE, 2)
    work = partial(topk, items, users, 10, num_threads=track.threads)
    return steady_state(work).result(top_quality(users, items, work()[0]))


def als_contest(rank: int, gpu: bool = False) -> Contest:
    return Contest(
        f"{'gpu-' if gpu else ''}pu-{rank}",
        f"{'GPU: ' if gpu else ''}PU ALS, 10M entries, rank {rank}, {SWEEPS} sweeps",
        partial(tare_als, rank=rank),
        (Peer("implicit", "implicit", partial(implicit_als, rank=rank), 1.2),),
        prepare=counts_file,
        check=check_conversion if rank == 64 and not gpu else None,
        gpu=gpu,
    )


def top_contest(case: str, rows: int, whom: str) -> Contest:
    return Contest(
        f"topk-{case}",
        f"Top 10 of {CATALOGUE:,} items for {whom}",
        partial(tare_top, case=f"topk/{case}"),
        (Peer("implicit", "implicit", partial(implicit_top, rows=rows), 1),),
    )


CONTESTS = (
    als_contest(64),
    als_contest(128),
    top_contest("all-users", 2_000, "2,000 users"),
    top_contest("one-user", 1, "one user"),
)
