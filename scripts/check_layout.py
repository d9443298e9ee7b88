#!/usr/bin/env python3
"""Fail if an include goes against the layers of the architecture, or the library names a flag."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each may include those before it. The kernel families lie between the two lists, side by side.
SHARED_KERNELS = ["runtime", "device", "vector", "dense", "sparse", "points", "text"]
LIBRARY = ["core", "parallel", "data", "io", "optim", "weighting", "training", "models"]
LIBRARY += ["serving", "verdict", "jobs"]
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
FLAG = re.compile(r'^[^/\n]*"(?:[^"\n]*[ (])?(--[a-z][a-z-]+)', re.MULTILINE)


def find(root: Path, source: Path, name: str) -> Path | None:
    """The included file, as the compiler finds it."""
    folders = ["include", "src/cli", "src", "kernels", "kernels/runtime/cuda"]
    places = [source.parent / name, *(Path(folder, name) for folder in folders)]
    return next((place for place in places if (root / place).is_file()), None)


def layer(path: Path) -> int | None:
    top, folder = path.parts[:2]
    if top == "include":
        return 0
    if top == "kernels":
        return 1 + (SHARED_KERNELS.index(folder) if folder in SHARED_KERNELS else 100)
    return 200 + LIBRARY.index(folder) if folder in LIBRARY else None


def may_include(source: Path, header: Path) -> bool:
    if source.parts[:2] == header.parts[:2] or header.parts[0] == "include":
        return True
    above, below = layer(source), layer(header)
    return above is not None and below is not None and below < above


def faults(root: Path) -> Iterator[str]:
    uses: dict[Path, set[Path]] = defaultdict(set)
    files = [file for top in ("include", "kernels", "src") for file in (root / top).rglob("*")]
    for file in sorted(f for f in files if f.suffix in (".hpp", ".cpp", ".cuh", ".cu")):
        source, text = file.relative_to(root), file.read_text()
        if source.parts[:2] != ("src", "cli"):
            if layer(source) is None:
                yield f"{source} is in no layer"
            yield from (f"{source} names the flag {flag}" for flag in FLAG.findall(text))
        for name in INCLUDE.findall(text):
            header = find(root, source, name)
            if header is None or not may_include(source, header):
                yield f"{source} may not include {name}"
            elif header.parent != source.parent:
                uses[source.parent].add(header.parent)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "these folders include each other: " + ", ".join(map(str, error.args[1][1:]))


if __name__ == "__main__":
    sys.exit("\n".join(faults(ROOT)) or None)
