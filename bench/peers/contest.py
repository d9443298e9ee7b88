"""What every contest is made of: the conditions, the entrants, and the ways to measure them."""

import importlib.metadata
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

Array = NDArray[Any]

# A child's peak memory starts from its parent's, so programs are started by a parent this small.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {1024 * usage.ru_maxrss}")
sys.exit(status != 0)
"""


class Unavailable(Exception):
    """A contest lacks its data or its device. That is reported, and is no failure."""


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int  # Of the whole process, in host memory.
    quality: str


@dataclass(frozen=True)
class Finished:
    """A run of one of Tare's programs."""

    report: Any
    seconds: float
    peak_bytes: int

    def result(self, quality: str) -> Result:
        return Result(self.seconds, self.peak_bytes, quality)


@dataclass(frozen=True)
class Track:
    """The conditions that all entrants of a contest share."""

    programs: Path  # Holds tare and tare-bench.
    folder: Path  # For inputs, which later runs use again, and for outputs.
    data: Path | None  # The public data sets.
    threads: int
    device: str = "cpu"

    def sized(self, for_gpu: int, for_cpu: int) -> int:
        """As tare-bench sizes its cases."""
        return for_gpu if self.device == "cuda" else for_cpu

    def public_file(self, name: str) -> Path:
        if self.data is None or not (self.data / name).exists():
            raise Unavailable(f"TARE_DATA_DIR does not hold {name}")
        return self.data / name

    def input(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file in the folder, which `write` makes if it is not there yet."""
        path = self.folder / name
        if not path.exists():
            draft = path.with_name("draft-" + name)
            write(draft)
            draft.rename(path)
        return path

    def job(self, name: str) -> Callable[..., Any]:
        """A function of Tare's Python package, under these conditions."""
        function = getattr(importlib.import_module("tare"), name)
        return partial(function, device=self.device, threads=self.threads, progress=False)

    def tare(self, *arguments: object) -> Finished:
        """The time is that of the whole program, with the files that it reads and writes."""
        return self._launch("tare", *arguments, "--json", "--quiet")

    def bench(self, case: str) -> Finished:
        """The time is that of the case's work, for which the program has no command."""
        flags = (f"--benchmark_filter=^{case}/real_time", "--benchmark_format=json")
        run = self._launch("tare-bench", *flags, "--no-ceilings")
        report = run.report["benchmarks"][0]
        return Finished(report, report["real_time"] / 1000, run.peak_bytes)

    def _launch(self, program: str, *arguments: object) -> Finished:
        common = (f"--device={self.device}", f"--threads={self.threads}")
        command = (sys.executable, "-S", "-c", LAUNCHER, self.programs / program)
        words = [str(word) for word in (*command, *arguments, *common)]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed: {done.stderr.strip()} {done.stdout.strip()}")
        report, seconds, peak = done.stdout.rsplit(maxsplit=2)
        return Finished(json.loads(report), float(seconds), int(peak))


class Stopwatch:
    """Times an entrant's call alone, and notes the peak memory before the answer is scored."""

    def __enter__(self) -> Self:
        self.start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self.start
        kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        self.peak_bytes = 1024 * int(kibibytes[0])

    def result(self, quality: str) -> Result:
        return Result(self.seconds, self.peak_bytes, quality)


def steady_state(work: Callable[[], object]) -> Stopwatch:
    """The mean time of `work` after a warm-up, over at least half a second, as in tare-bench."""
    work()
    runs = 0
    with Stopwatch() as watch:
        while time.perf_counter() - watch.start < 0.5:
            work()
            runs += 1
    watch.seconds /= runs
    return watch


Run = Callable[[Track], Result]


@dataclass(frozen=True)
class Peer:
    name: str
    package: str | tuple[str, ...]  # On PyPI, or else a command that prints its version.
    run: Run
    aim: float | None = None  # How many times faster Tare means to be, at the least.

    def version(self) -> str | None:
        """None if it is not installed."""
        try:
            if isinstance(self.package, str):
                return importlib.metadata.version(self.package)
            return subprocess.check_output(self.package, text=True).strip()
        except (importlib.metadata.PackageNotFoundError, OSError, subprocess.CalledProcessError):
            return None


@dataclass(frozen=True)
class Contest:
    name: str
    title: str
    tare: Run
    peers: tuple[Peer, ...]
    prepare: Callable[[Track], object] | None = None  # Makes the inputs, in a process of its own.
    check: Callable[[Track], str] | None = None  # Raises unless the tools agree; says on what.
    threads: int | None = None  # For a peer that cannot use more.
    gpu: bool = False
    on_request: bool = False  # It is held only if it is named, to keep the whole race short.


def write_csv(path: Path, columns: dict[str, Array]) -> None:
    rows = len(next(iter(columns.values())))
    line = ",".join(["{}"] * len(columns)) + "\n"
    with path.open("w") as file:
        print(*columns, sep=",", file=file)
        for first in range(0, rows, 100_000):
            pieces = [column[first : first + 100_000].tolist() for column in columns.values()]
            file.writelines(map(line.format, *pieces))
