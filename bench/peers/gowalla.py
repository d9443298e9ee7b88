"""Quality against time on the Gowalla check-ins, as LightGCN's authors split them.

Tare gets no flag but the rank. implicit runs once with its own defaults, and once with Tare's
default weights and penalty, converted. It has no equivalent of the item power.
"""

import math
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from contest import Contest, Peer, Result, Stopwatch, Track, write_csv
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


def log_file(track: Track, part: str) -> Path:
    def write(path: Path) -> None:
        log = check_ins(track, part)
        write_csv(path, {"user": log.users, "item": log.items})

    return track.input(f"gowalla-{part}.csv", write)


def prepare(track: Track) -> None:
    for part in PARTS:
        log_file(track, part)


def quality(recall: float) -> str:
    return f"recall at {LISTED} {recall:.3f}"


def tare_fit(track: Track, rank: int) -> Result:
    run = track.tare("fit", "pu", log_file(track, "train"), f"--rank={rank}", "-o", "model.tare")
    scores = track.tare("evaluate", "model.tare", log_file(track, "test"), "-k", LISTED).report
    return run.result(quality(scores["recall"]))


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

    test = check_ins(track, "test")
    lists, _ = model.recommend(np.arange(users), matrix, LISTED)
    found = (lists[test.users] == test.items[:, None]).any(axis=1)
    wanted = np.bincount(test.users)
    recalls = np.bincount(test.users, found)[wanted > 0] / wanted[wanted > 0]
    return watch.result(quality(float(recalls.mean())))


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
    )


CONTESTS = (contest(64), contest(256))
