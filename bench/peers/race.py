#!/usr/bin/env python3
"""Races Tare against its peers, and writes race.md, race.json and race.svg.

All entrants of a contest get the same input and threads, and each runs in a fresh process. On the
CPU, Tare is called through its Python package, and every entrant is timed on its call alone. Results
are kept in the output folder, so contests can be run a few at a time and the files still cover all.
`make race` installs the peers and the package, and runs this.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import embeddings
import gowalla
import gpu
import log_reading
import positives
import ratings
import surveys
import weights
from contest import Contest, Run, Track, Unavailable
from standings import Entry, Standing, duration, write_all

T = TypeVar("T")
BRIEF_SECONDS = 8  # By default, no round starts later in a contest than this.

FAMILIES = (positives, gowalla, ratings, embeddings, weights, surveys, log_reading, gpu)
CONTESTS: dict[str, Contest] = {each.name: each for family in FAMILIES for each in family.CONTESTS}


def log_to(path: Path) -> None:
    """The peers print as they please."""
    with path.open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())


def in_fresh_process(work: Callable[[Track], T], track: Track) -> T:
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(track.threads)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, log_to, (track.folder / "log.txt",)) as pool:
        return pool.submit(work, track).result()


def describe(track: Track) -> str:
    if track.device == "cuda":
        try:
            devices = track.tare("devices").report["devices"]
        except RuntimeError as error:
            raise Unavailable("there is no GPU") from error
        return next(str(each["description"]) for each in devices if each["name"] != "cpu")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{models[0] if models else 'a CPU'}, {track.threads} threads"


def attempt(entry: Entry, run: Run, track: Track) -> None:
    """Keeps the entry's fastest result."""
    try:
        result = in_fresh_process(run, track)
    except Unavailable:
        raise
    except Exception as error:  # noqa: BLE001 - a broken peer must not end the race.
        entry.result, entry.note = None, f"failed: {' '.join(str(error).split())[:200]}"
    else:
        if entry.result is None or result.seconds < entry.result.seconds:
            entry.result = result
    print(f"  {entry.name}: {duration(result.seconds) if entry.result else entry.note}", flush=True)


def hold(contest: Contest, track: Track, rounds: int | None) -> Standing:
    machine = describe(track)
    track = replace(track, threads=contest.threads or track.threads)
    field = [(Entry("Tare"), contest.tare)]
    for peer in contest.peers:
        if version := peer.version():
            entry = Entry(f"{peer.name} {version}", peer.aim)
        else:
            entry = Entry(peer.name, peer.aim, note="not installed")
            print(f"  {entry.name}: {entry.note}", flush=True)
        field.append((entry, peer.run))
    if all(entry.note for entry, _ in field[1:]):
        raise Unavailable("no peer is installed")
    if contest.prepare:
        in_fresh_process(contest.prepare, track)
    # The entrants take turns, so that a slow spell of the machine falls on all of them.
    start = time.monotonic()
    for _ in range(rounds or 3):
        for entry, run in field:
            if not entry.note:
                attempt(entry, run, track)
        if not rounds and time.monotonic() - start > BRIEF_SECONDS:
            break
    standing = Standing(contest.title, machine, [entry for entry, _ in field])
    if contest.check and all(entry.result for entry in standing.entries):
        standing.note = in_fresh_process(contest.check, track)
    return standing


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("contests", nargs="*", metavar="CONTEST", help=f"by default most of {', '.join(CONTESTS)}")
    add(
        "--programs",
        type=Path,
        default="build/release",
        help="holds tare and tare-bench",
    )
    add("--output", type=Path, default="build/race", help="the folder for inputs and results")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, help="runs of each entrant, else 3 if brief; the fastest counts")
    add("--only-gpu", action="store_true", help="leave out the CPU's contests")
    add("--without-gpu", action="store_true", help="try the GPU's contests out on the CPU")
    arguments = parser.parse_args()
    for name in set(arguments.contests) - set(CONTESTS):
        parser.error(f"there is no contest {name}; see --help")
    for name in ("tare", "tare-bench"):
        if not (arguments.programs / name).is_file():
            parser.error(f"{arguments.programs} holds no {name}")
    if arguments.threads < 1 or (arguments.rounds is not None and arguments.rounds < 1):
        parser.error("--threads and --rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    output = arguments.output.resolve()
    for folder in ("work", "contests"):
        (output / folder).mkdir(parents=True, exist_ok=True)
    data = Path(os.environ["TARE_DATA_DIR"]).resolve() if os.getenv("TARE_DATA_DIR") else None
    track = Track(arguments.programs.resolve(), output / "work", data, arguments.threads)
    paths = {name: output / f"contests/{name}.json" for name in CONTESTS}

    tare_failed = False
    for name in arguments.contests or [key for key, c in CONTESTS.items() if not c.on_request]:
        contest = CONTESTS[name]
        if arguments.only_gpu and not contest.gpu:
            continue
        print(contest.title, flush=True)
        device = "cuda" if contest.gpu and not arguments.without_gpu else "cpu"
        try:
            standing = hold(contest, replace(track, device=device), arguments.rounds)
            tare_failed |= standing.entries[0].result is None
        except Unavailable as reason:
            standing = Standing(contest.title, "", note=f"Not run: {reason}.")
            print(f"  {standing.note}")
        standing.save(paths[name])
        # After each contest, so that a race that is cut short leaves its results.
        write_all(
            {key: Standing.load(path) for key, path in paths.items() if path.exists()}, output
        )

    print(f"Wrote race.md, race.json and race.svg in {arguments.output}")
    return int(tare_failed)


if __name__ == "__main__":
    sys.exit(main())
