"""Synthetic logs, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from contest import Array, Track, write_csv


@dataclass(frozen=True)
class Log:
    users: Array
    items: Array
    values: Array

    def __getitem__(self, rows: slice) -> "Log":
        return Log(self.users[rows], self.items[rows], self.values[rows])

    def matrix(self) -> Any:
        entries = (self.values.astype(np.float32), (self.users, self.items))
        return import_module("scipy.sparse").coo_matrix(entries)

    def write(self, path: Path) -> None:
        write_csv(path, {"user": self.users, "item": self.items, "value": self.values})


def stored(track: Track, name: str, make: Callable[[], Log]) -> Log:
    path = track.input(f"{name}.npz", lambda draft: np.savez(draft, **vars(make())))
    return Log(**np.load(path))


def draw_cells(users: int, items: int, entries: int) -> tuple[Array, Array]:
    """Distinct pairs in no order, of long-tailed users and items in 50 groups of taste."""
    random = np.random.default_rng(1)

    def draw(count: int, spread: float, size: int) -> Array:
        weights = np.minimum(random.lognormal(0, spread, count), 100)
        return random.choice(count, size, p=weights / weights.sum())

    def without_gaps(ids: Array) -> Array:
        return np.asarray(np.cumsum(np.bincount(ids) > 0, dtype=np.int32)[ids] - 1)

    drawn = entries * 3 // 2  # Repeats are dropped.
    rows = draw(users, 1.0, drawn)
    groups = np.where(random.random(drawn) < 0.5, rows % 50, random.integers(0, 50, drawn))
    cells = np.sort(rows * items + draw(items // 50, 1.5, drawn) * 50 + groups)
    cells = random.permutation(cells[np.diff(cells, prepend=-1) > 0])[:entries]
    return without_gaps(cells // items), without_gaps(cells % items)


def draw_counts(users: int, items: int, entries: int) -> Log:
    """Counts from 1 to 5, in order of user."""
    rows, columns = draw_cells(users, items, entries)
    order = np.lexsort((columns, rows))
    counts = np.random.default_rng(2).integers(1, 6, len(rows), dtype=np.int8)
    return Log(rows[order], columns[order], counts)


def draw_ratings(users: int, items: int, entries: int) -> Log:
    """Stars from 1 to 5: biases, 16 factors of falling strength, and noise of deviation 0.7."""
    rows, columns = draw_cells(users, items, entries)
    random = np.random.default_rng(2)
    stars = 3.5 + random.normal(0, 0.4, users)[rows] + random.normal(0, 0.4, items)[columns]
    stars += random.normal(0, 0.7, len(rows))
    for factor in range(16):
        taste = random.normal(size=users)[rows] * random.normal(size=items)[columns]
        stars += 0.35 / np.sqrt(1 + factor) * taste
    return Log(rows, columns, np.clip(np.round(stars), 1, 5).astype(np.int8))
