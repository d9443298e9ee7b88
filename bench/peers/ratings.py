"""Rating factorization against cmfrec and LIBMF, and a factorization machine against myFM."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from contest import Array, Contest, Peer, Result, Stopwatch, Track
from logs import Log, draw_ratings, stored

# Each tool has the solver, penalty and step size that were fastest to an RMSE of 0.80 in a small
# search on this log, and the fewest sweeps that get there.
RANK = 32
TRAINING_ROWS = 5_000_000

FM_RANK = 8
FM_SWEEPS = 200
FM_BURN_IN = 20
FM_USERS = 943
FM_ITEMS = 1682


def rmse(predictions: Array, truth: Array) -> str:
    return f"RMSE {np.sqrt(np.mean((np.clip(predictions, 1, 5) - truth) ** 2)):.3f}"


def stars(track: Track) -> tuple[Log, Log]:
    log = stored(track, "stars", lambda: draw_ratings(50_000, 10_000, TRAINING_ROWS + 250_000))
    return log[:TRAINING_ROWS], log[TRAINING_ROWS:]


def prepare_stars(track: Track) -> None:
    stars(track)


def tare_mf(track: Track) -> Result:
    (train, test), fit = stars(track), track.job("fit")
    matrix = train.matrix()
    with Stopwatch() as watch:
        model = fit(
            "mf", matrix, rank=RANK, solver="sgd", rate=0.08, l2=3.5, iterations=5, keep_seen=False
        )
    return watch.result(rmse(model.predict(test.users, test.items), test.values))


def cmfrec_mf(track: Track) -> Result:
    train, test = stars(track)
    matrix = train.matrix()
    model = import_module("cmfrec").CMF(
        k=RANK,
        lambda_=np.array([0.02, 0.02, 0.045, 0.045, 1, 1]),  # Biases, factors, and side features.
        scale_lam=True,
        niter=7,
        use_float=True,
        finalize_chol=False,
        precompute_for_predictions=False,
        nthreads=track.threads,
    )
    with Stopwatch() as watch:
        model.fit(matrix)
    return watch.result(rmse(model.predict(test.users, test.items), test.values))


def libmf_mf(track: Track) -> Result:
    train, test = stars(track)
    rows = np.stack((train.users, train.items, train.values), axis=1, dtype=np.float32)
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": 0.03, "lambda_q2": 0.03}
    model = import_module("libmf.mf").MF(
        k=RANK,
        nr_iters=7,
        eta=0.13,
        nr_threads=track.threads,
        nr_bins=max(20, 2 * track.threads + 1),
        copy_data=False,
        quiet=True,
        **penalties,
    )
    with Stopwatch() as watch:
        model.fit(rows)
    scores = np.sum(model.p_factors()[test.users] * model.q_factors()[test.items], axis=1)
    # It marks a user or item that it has not seen with NaN.
    return watch.result(rmse(np.nan_to_num(scores, nan=train.values.mean()), test.values))


def movielens(track: Track, name: str) -> tuple[Any, Array]:
    """Rows with one feature for the user and one for the item, and their ratings."""
    log = np.loadtxt(track.public_file(f"ml-100k/{name}"), dtype=np.int64)
    features = (log[:, :2] + [-1, FM_USERS - 1]).ravel()
    entries = (np.ones(len(features)), features, np.arange(0, len(features) + 1, 2))
    rows = import_module("scipy.sparse").csr_matrix(entries, shape=(len(log), FM_USERS + FM_ITEMS))
    return rows, log[:, 2].astype(np.float64)


def tare_fm(track: Track) -> Result:
    train, (rows, truth) = movielens(track, "u1.base"), movielens(track, "u1.test")
    fit = partial(track.job("fit"), solver="mcmc", burn_in=FM_BURN_IN, max_samples=FM_SWEEPS)
    with Stopwatch() as watch:
        model = fit("fm", *train, rank=FM_RANK, iterations=FM_SWEEPS)
    return watch.result(rmse(model.predict(rows), truth))


def myfm_fm(track: Track) -> Result:
    """Like Tare here, it keeps every sample after the burn-in."""
    train, (rows, truth) = movielens(track, "u1.base"), movielens(track, "u1.test")
    model = import_module("myfm").MyFMRegressor(rank=FM_RANK, random_seed=1)
    with Stopwatch() as watch:
        model.fit(*train, n_iter=FM_SWEEPS, n_kept_samples=FM_SWEEPS - FM_BURN_IN)
    return watch.result(rmse(model.predict(rows), truth))


CONTESTS = (
    Contest(
        "mf",
        f"5M ratings at rank {RANK}, to the same test error",
        tare_mf,
        (Peer("cmfrec", "cmfrec", cmfrec_mf, 1), Peer("LIBMF", "libmf", libmf_mf, 1.6)),
        prepare=prepare_stars,
    ),
    Contest(
        "fm",
        "FM by MCMC on MovieLens 100K, one thread",
        tare_fm,
        (Peer("myFM", "myfm", myfm_fm, 4),),
        threads=1,
    ),
)
