"""The generator of kernels/runtime/random.hpp, which gives a peer the very input of tare-bench."""

from collections.abc import Callable

import numpy as np
from contest import Array

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def mix(x: Array) -> Array:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))


def words(values: Array | int) -> Array:
    return np.atleast_1d(np.asarray(values, dtype=np.uint64))


class Random:
    """Seeds and counters may be arrays."""

    def __init__(self, seed: Array | int) -> None:
        self.key = mix(words(seed) + GOLDEN_RATIO)

    def stream(self, number: Array) -> "Random":
        return Random(self.bits(~words(number)))

    def bits(self, counter: Array | int) -> Array:
        return mix(self.key + words(counter) * GOLDEN_RATIO)

    def uniform(self, counter: Array | int) -> Array:
        return ((self.bits(counter) >> np.uint64(12)) + 0.5) * 2.0**-52

    def below(self, counter: Array | int, bound: int) -> Array:
        return (self.uniform(counter) * bound).astype(np.int64)

    def normal(self, counter: Array) -> Array:
        angles = 2 * np.pi * self.uniform(~words(counter))
        return np.asarray(np.sqrt(-2 * np.log(self.uniform(counter))) * np.cos(angles))


def drawn(count: int, draw: Callable[[Array], Array], dtype: type = np.float64) -> Array:
    """`draw` of the counters below `count`, in pieces that keep out of a peer's peak memory."""
    piece = 1 << 16
    values: Array = np.empty(count, dtype)
    for first in range(0, count, piece):
        values[first : first + piece] = draw(np.arange(first, min(first + piece, count)))
    return values
