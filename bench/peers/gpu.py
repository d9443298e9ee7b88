"""Kernels on a GPU against PyTorch, KeOps and implicit, with the input already on the device.

Tare is run as its programs, so that `make gpu-check` needs no Python package.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from contest import Array, Contest, Peer, Result, Stopwatch, Track, steady_state
from draws import Random, drawn
from positives import (
    ALPHA,
    CATALOGUE,
    REGULARIZATION,
    SWEEPS,
    counts,
    fit_als,
    served_factors,
    top_quality,
)

BIN_COUNTS = (2243, 2243, 3000, 4096, 2243, 2243)  # As in bench/matching.cpp.
CHUNK_ROWS = 8192

# Takes the points over sigma, and the vector.
Product = Callable[[Any, Any], Any]


def on_device(track: Track, values: Array) -> Any:
    return import_module("torch").from_numpy(values).to(track.device)


def timed(track: Track, work: Callable[[], object]) -> Stopwatch:
    def work_and_wait() -> None:
        work()
        if track.device == "cuda":
            import_module("torch").cuda.synchronize()

    return steady_state(work_and_wait)


def normals(count: int, seed: int) -> Array:
    return drawn(count, Random(seed).normal)


def tare_kernel(track: Track, case: str, quality: str = "error under 1e-5") -> Result:
    return track.bench(case).result(quality)


def counts_file(track: Track) -> Path:
    return track.input("counts.csv", lambda path: counts(track).write(path))


def tare_als(track: Track, rank: int) -> Result:
    """With the conversion of docs/migrating.md. The time includes reading the file."""
    flags = f"--rank {rank} --iterations {SWEEPS} --solver cg --alpha 1 --confidence linear"
    flags += f" --confidence-scale {ALPHA} --l2 {REGULARIZATION} --l2-exponent 0"
    run = track.tare("fit", "pu", counts_file(track), "-o", "model.tare", *flags.split())
    return run.result(f"objective {run.report['objective']:.4g}")


def relative_error(found: Any, expected: Array) -> str:
    return f"error {np.max(np.abs(found.cpu().numpy() / expected - 1)):.0e}"


def torch_pass(track: Track, power: int) -> Result:
    torch = import_module("torch")
    rows = track.sized(100_000_000, 10_000_000)

    def draw_bins(seed: int, count: int) -> Array:
        return drawn(rows, lambda i: count * Random(seed).uniform(i) ** power, np.int32)

    with ThreadPoolExecutor(track.threads) as pool:
        bins = list(pool.map(draw_bins, range(len(BIN_COUNTS)), BIN_COUNTS))
    duals = np.split(0.2 * normals(sum(BIN_COUNTS), 7), np.cumsum(BIN_COUNTS)[:-1])
    columns = [
        (on_device(track, column), on_device(track, table.astype(np.float32)))
        for column, table in zip(bins, duals, strict=True)
    ]

    def work() -> list[Any]:
        weights = torch.relu_(sum((table[column] for column, table in columns), 1))
        return [torch.bincount(column, weights, len(table)) for column, table in columns]

    watch = timed(track, work)
    scores = sum(table[column] for column, table in zip(bins, duals, strict=True))
    return watch.result(relative_error(work()[0], np.bincount(bins[0], np.maximum(1 + scores, 0))))


def torch_product(x: Any, vector: Any) -> Any:
    """In chunks of rows, since the whole matrix would not fit."""
    torch = import_module("torch")
    offsets = -0.5 * (x * x).sum(1)
    chunks = zip(x.split(CHUNK_ROWS), offsets.split(CHUNK_ROWS), strict=True)
    return torch.cat(
        [torch.addmm(offsets, part, x.T).add_(own[:, None]).exp_() @ vector for part, own in chunks]
    )


def keops_product(x: Any, vector: Any) -> Any:
    """From inner products, which is its faster formula."""
    lazy = import_module("pykeops.torch").LazyTensor
    offsets = -0.5 * (x * x).sum(1, keepdim=True)
    exponents = (lazy(x, axis=0) | lazy(x, axis=1)) + lazy(offsets, axis=0) + lazy(offsets, axis=1)
    return (exponents.exp() @ vector[:, None])[:, 0]


def peer_gaussian(track: Track, columns: int, product: Product) -> Result:
    """On the points of bench/gaussian.cpp."""
    rows = track.sized(131_072, 16_384)
    points = normals(rows * columns, 1).reshape(rows, columns) / np.sqrt(columns / 2)
    values = 3 + normals(rows, 2)
    work = partial(product, *(on_device(track, a.astype(np.float32)) for a in (points, values)))
    watch = timed(track, work)
    expected = [np.exp(-0.5 * ((points - point) ** 2).sum(1)) @ values for point in points[:16]]
    return watch.result(relative_error(work()[:16], np.array(expected)))


def torch_top(track: Track) -> Result:
    users, items = served_factors(track.sized(20_000, 2_000), 1), served_factors(CATALOGUE, 2)
    left, right = on_device(track, users), on_device(track, items)

    def work() -> Any:
        return (left @ right.T).topk(10).indices

    return timed(track, work).result(top_quality(users, items, work().cpu().numpy()))


def pass_contest(spread: str, power: int) -> Contest:
    return Contest(
        f"gpu-pass-{spread}",
        f"GPU: a matching pass over {spread} bins",
        partial(tare_kernel, case=f"matching/pass/{spread}"),
        (Peer("PyTorch", "torch", partial(torch_pass, power=power)),),
        gpu=True,
    )


def gaussian_contest(columns: int) -> Contest:
    run = partial(peer_gaussian, columns=columns)
    return Contest(
        f"gpu-gaussian-{columns}",
        f"GPU: a Gaussian product in {columns} dimensions",
        partial(tare_kernel, case=f"gaussian/d{columns}"),
        (
            Peer("PyTorch", "torch", partial(run, product=torch_product)),
            Peer("KeOps", "pykeops", partial(run, product=keops_product)),
        ),
        gpu=True,
    )


def als_contest(rank: int) -> Contest:
    return Contest(
        f"gpu-pu-{rank}",
        f"GPU: PU ALS, 10M entries, rank {rank}, {SWEEPS} sweeps",
        partial(tare_als, rank=rank),
        (Peer("implicit", "implicit", partial(fit_als, module="implicit.als", rank=rank), 1.2),),
        prepare=counts_file,
        gpu=True,
    )


CONTESTS = (
    pass_contest("uniform", 1),
    pass_contest("skewed", 4),
    *(gaussian_contest(columns) for columns in (16, 32, 128)),
    Contest(
        "gpu-topk",
        f"GPU: top 10 of {CATALOGUE:,} items for every user",
        partial(tare_kernel, case="topk/all-users", quality="exact"),
        (Peer("PyTorch", "torch", torch_top),),
        gpu=True,
    ),
    als_contest(64),
    als_contest(128),
)
