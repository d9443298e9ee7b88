"""Quality against time on the Gowalla check-ins, as LightGCN's authors split them.

Tare gets no setting but the rank. implicit runs once with its own defaults, and once with Tare's
default weights and penalty, converted. It has no equivalent of the item power.
"""

import math
from functools import partial
from importlib import import_module

import numpy as np
from contest import Array, Contest, Peer, Result, Stopwatch, Track
from logs import Log, stored

LISTED = 20
PARTS = {"train": ("train", "valid"), "test": ("test",)}


def check_ins(track: Track, part: str) -> Log:
    """A line of the files is a user, and then their items."""

    def read() -> Log:
        texts = (track.public_file(f"gowalla/{name}.txt").read_text() for name in PARTS[part])
        lines = (line.split() for text in texts for line in text.splitlines())
        pairs = np.array([(line[0], item) for line in lines for item in line[1:]], dtype=np.int32)
        return Log(pairs[:, 0], pairs[:, 1], np.ones(len(pairs), np.int8))

    return stored(track, f"gowalla-{part}", read)


def prepare(track: Track) -> None:
    for part in PARTS:
        check_ins(track, part)


def quality(track: Track, lists: Array) -> str:
    """`lists` has a row of items for each user."""
    test = check_ins(track, "test")
    found = (lists[test.users] == test.items[:, None]).any(axis=1)
    wanted = np.bincount(test.users)
    recalls = np.bincount(test.users, found)[wanted > 0] / wanted[wanted > 0]
    return f"recall at {LISTED} {recalls.mean():.3f}"


def tare_fit(track: Track, rank: int) -> Result:
    log, fit = check_ins(track, "train"), track.job("fit")
    with Stopwatch() as watch:
        model = fit("pu", (log.users, log.items), rank=rank)
    lists = model.recommend_many(range(log.users.max() + 1), LISTED)["item"]
    return watch.result(quality(track, np.reshape(lists, (-1, LISTED))))


def implicit_fit(track: Track, rank: int, converted: bool) -> Result:
    matrix = check_ins(track, "train").matrix().tocsr()
    users, items = matrix.shape
    settings = {}
    if converted:
        confidence = math.sqrt(users * items / matrix.nnz)
        noise = math.sqrt(matrix.nnz / users) + math.sqrt(matrix.nnz / items)
        settings = {"alpha": confidence, "regularization": 0.4 * noise * confidence}
    create = import_module("implicit.als").AlternatingLeastSquares
    import_module("threadpoolctl").threadpool_limits(1, "blas")  # It runs its own threads.
    model = create(rank, num_threads=track.threads, use_gpu=False, random_state=1, **settings)
    with Stopwatch() as watch:
        model.fit(matrix, show_progress=False)
    return watch.result(quality(track, model.recommend(np.arange(users), matrix, LISTED)[0]))


def contest(rank: int) -> Contest:
    run = partial(implicit_fit, rank=rank)
    return Contest(
        f"gowalla-{rank}",
        f"Gowalla, rank {rank}",
        partial(tare_fit, rank=rank),
        (
            Peer("implicit", "implicit", partial(run, converted=False)),
            Peer("implicit with Tare's settings", "implicit", partial(run, converted=True)),
        ),
        prepare=prepare,
        on_request=rank > 64,
    )


CONTESTS = (contest(64), contest(256))
