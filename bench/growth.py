#!/usr/bin/env python3
"""Show how each command's CPU time and peak memory grow with its input.

Usage: growth.py TARE [PATTERN...] [--axes rows columns ...] [--no-caps] [--folder DIR]

Each case runs on one thread, on generated files, at its usual size and then with ten times the
rows, columns, levels, users or items. A PATTERN such as 'weigh*' picks cases. The run that took
most memory is repeated with room for half of its data, first by --memory-limit and then as under
`ulimit -v`: it must write all of its files, or stop with a message and leave none. A run that
fails, and a cost that grows over twice as fast as its job, is marked `!`, and the exit status is 1.
"""

import argparse
import bisect
import fnmatch
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

AXES = ["rows", "columns", "levels", "users", "items"]
GROWTH = 10
MIB = 1 << 20
SHORTEST_TIME = 0.02  # Below this, a time is mostly the start of the program.


@dataclass(frozen=True)
class Shape:
    rows: int = 0
    columns: int = 0
    levels: int = 0
    users: int = 0
    items: int = 0


LOG = Shape(rows=50_000, users=2_000, items=1_000)
SIDES = Shape(rows=20_000, columns=10, levels=10, users=1_000, items=500)
TABLE = Shape(rows=5_000, columns=10, levels=10)
SMALL = Shape(rows=1_000, columns=10, levels=10)
WIDE = Shape(rows=20, columns=2_000, levels=2)
LEVELS = Shape(rows=50_000, columns=2, levels=500)
SPARSE = Shape(rows=10_000, columns=10_000)
TEXT = Shape(rows=5_000, levels=2_000)


def log_lines(shape: Shape, rows: int, start: int) -> Iterator[str]:
    draws = random.Random(start)
    yield "user,item,rating,time\n"
    for row in range(start, start + rows):
        user, item = int(shape.users * draws.random()), int(shape.items * draws.random() ** 2)
        yield f"u{user},i{item},{1 + user % 2 + item % 3 + draws.getrandbits(1)},{10**9 + 60 * row}\n"


def table_lines(shape: Shape, rows: int, *, tilt: float = 1, key: str = "") -> Iterator[str]:
    """Numbers and categories in turn. `key` adds ids; an untilted table without has outcomes."""
    draw = random.Random(int(100 * tilt)).random
    names = [f"c{column}" for column in range(shape.columns)]
    outcomes = tilt == 1 and not key
    yield ",".join(["id"] * bool(key) + names + ["y", "arm", "psu", "layer"] * outcomes) + "\n"
    for row in range(rows):
        cells = [
            f"v{int(shape.levels * draw() ** tilt)}" if column % 2 else f"{draw() ** tilt:.3f}"
            for column in range(shape.columns)
        ]
        if outcomes:
            psu = row % (4 * shape.levels)
            cells += [f"{float(cells[0]) + draw():.3f}", f"{row % 2}", f"{psu}", f"{psu // 4}"]
        yield ",".join([f"{key}{row}"] * bool(key) + cells) + "\n"


def margin_lines(shape: Shape) -> Iterator[str]:
    yield "column,level,share\n"
    for column in range(shape.columns):
        if column % 2 == 0:
            yield f"c{column},mean,0.5\n"
        for level in range(shape.levels * (column % 2)):
            yield f"c{column},v{level},{1 / shape.levels}\n"


def sparse_lines(shape: Shape) -> Iterator[str]:
    draws = random.Random(1)
    for _ in range(shape.rows):
        columns = sorted(draws.sample(range(1, shape.columns), 10))
        yield f"{columns[0] % 2} " + " ".join(f"{column}:1" for column in columns) + "\n"


def text_lines(shape: Shape) -> Iterator[str]:
    draw = random.Random(1).random
    for _ in range(shape.rows):
        yield " ".join(f"w{int(shape.levels * draw() ** 2)}" for _ in range(20)) + "\n"


def edge_lines(shape: Shape) -> Iterator[str]:
    draws = random.Random(1)
    for edge in range(5 * shape.users):
        yield f"u{edge // 5},u{(edge // 5 + draws.randrange(1, shape.users)) % shape.users}\n"


# The files that a command names in braces: how to generate each, or the command that writes it.
FILES: dict[str, str | Callable[[Shape], Iterator[str]]] = {
    "log": lambda s: log_lines(s, s.rows, 0),
    "recent": lambda s: log_lines(s, s.rows // 10, s.rows),
    "source": lambda s: table_lines(s, s.rows),
    "target": lambda s: table_lines(s, s.rows, tilt=1.1),
    "nodes": lambda s: table_lines(s, s.rows, key="n"),
    "users": lambda s: table_lines(s, s.users, key="u"),
    "margins": margin_lines,
    "sparse": sparse_lines,
    "text": text_lines,
    "edges": edge_lines,
    "mf": "fit mf {log} --iterations 1 -o {out}",
    "pu": "fit pu {log} --iterations 1 --rank 32 -o {out}",
    "fm": "fit fm {log} --user-features {users} --iterations 5 -o {out}",
    "weighting": "weigh {source} {target} --save {out} -o /dev/null",
    "vectors": "embed {text} --iterations 1 --size 32 --min-count 1 -o {out}",
}


@dataclass(frozen=True)
class Case:
    name: str
    shape: Shape
    command: str
    axes: list[str] = field(default_factory=list)  # By default, all that the shape has.
    squared: str = ""  # An axis whose square is the job: it takes all pairs of rows, or of columns.


WEIGH = "weigh {source} {target} -o {out}"
RAKE = "weigh {source} --margins {margins} -o {out}"
ESTIMATE = "estimate {source} {target} --outcome y"
EFFECT = "estimate {source} --outcome y --treatment arm --leave-out psu,layer"
GRAPH = "graph {nodes} -o {out}"
FIT = " --iterations 3 -o {out}"
CASES = [
    Case("demo", LOG, "demo {log} {recent} --repeats 1 --rank 8 --iterations 3"),
    Case("split", LOG, "split {log} {out} {out}.test --latest 5"),
    Case(
        "split-wide",
        WIDE,
        "split {source} {out} {out}.test --fraction .5 --log-columns 2,4",
        ["columns"],
    ),
    Case("weigh", TABLE, WEIGH),
    Case("weigh-wide", WIDE, WEIGH + " --save {out}.tare --plot {out}.svg", ["columns"]),
    Case("weigh-hundreds", replace(WIDE, columns=100), WEIGH, ["columns"]),
    Case("weigh-levels", LEVELS, WEIGH, ["levels"]),
    Case("weigh-margins", TABLE, RAKE),
    Case("weigh-margins-wide", WIDE, RAKE, ["columns"]),
    Case("weigh-margins-levels", LEVELS, RAKE, ["levels"]),
    Case("weigh-load-wide", WIDE, "weigh {source} --load {weighting} -o {out}", ["columns"]),
    Case("weigh-log", LOG, "weigh {log} {recent} --lambda 100 -o {out}"),
    Case("weigh-logistic", SMALL, WEIGH + " --method logistic"),
    Case("weigh-logistic-wide", WIDE, WEIGH + " --method logistic", ["columns"]),
    Case("weigh-ulsif", SMALL, WEIGH + " --method ulsif"),
    Case("weigh-kmm", replace(SMALL, rows=300), WEIGH + " --method kmm", squared="rows"),
    Case("estimate", TABLE, ESTIMATE + " --by c1 --cluster psu --strata layer", squared="columns"),
    Case("estimate-wide", WIDE, ESTIMATE, ["columns"]),
    Case("estimate-levels", LEVELS, ESTIMATE + " --cluster psu --strata layer", ["levels"]),
    Case(
        "estimate-replicates",
        SMALL,
        ESTIMATE + " --replicates bootstrap --replicate-count 20",
        squared="columns",
    ),
    Case("estimate-effect", TABLE, EFFECT, squared="columns"),
    Case(
        "validate",
        SMALL,
        "validate {source} {target} --label y --strengths 100 --folds 2",
        squared="columns",
    ),
    Case(
        "validate-log",
        SIDES,
        "validate {log} {recent} --repeats 1 --rank 8 --iterations 2",
        ["rows", "users", "items"],
    ),
    Case("fit-mf", LOG, "fit mf {log}" + FIT),
    Case("fit-mf-adapt", LOG, "fit mf {log} --adapt next --rank 8" + FIT),
    Case("fit-mf-graph", LOG, "fit mf {log} --user-graph {edges}" + FIT, ["users"]),
    Case("fit-svdpp", LOG, "fit svdpp {log}" + FIT),
    Case("fit-pu", LOG, "fit pu {log} --rank 32" + FIT),
    Case("fit-pu-linear", SPARSE, "fit pu-linear {sparse} -o {out}"),
    Case("fit-imc", SIDES, "fit imc {log} --user-features {users} --rank 8 --l2 10" + FIT),
    Case(
        "fit-imc-wide",
        replace(WIDE, rows=500, users=20, items=50),
        "fit imc {log} --user-features {users} --rank 8 --l2 10" + FIT,
        ["columns"],
    ),
    Case("fit-fm", SIDES, "fit fm {log} --user-features {users}" + FIT),
    Case(
        "fit-fm-wide",
        replace(WIDE, rows=500, users=20, items=50),
        "fit fm {log} --user-features {users}" + FIT,
        ["columns"],
    ),
    Case("fit-fm-sparse", SPARSE, "fit fm {sparse}" + FIT),
    Case("update", LOG, "update {mf} {recent} -o {out}"),
    Case("predict", LOG, "predict {mf} {log} -o {out}"),
    Case("predict-fm", SIDES, "predict {fm} {log} --user-features {users} -o {out}"),
    Case("evaluate", LOG, "evaluate {mf} {log}"),
    Case("evaluate-ranking", LOG, "evaluate {pu} {recent} --per-user {out}"),
    Case("recommend", LOG, "recommend {pu} --user u1"),
    Case("recommend-all", LOG, "recommend {pu} --all -o {out}"),
    Case("recommend-all-text", LOG, "recommend {pu} --all", ["users"]),
    Case("recommend-all-json", LOG, "recommend {pu} --all --json", ["users"]),
    Case("recommend-new", LOG, "recommend {pu} --new-users {recent} --all -o {out}"),
    Case("explain", LOG, "explain {pu} --user u1 --item i1"),
    Case("similar", LOG, "similar {pu} i1"),
    Case("similar-all", LOG, "similar {pu} --all -o {out}", squared="items"),
    Case("similar-all-text", LOG, "similar {pu} --all", ["items"], squared="items"),
    Case("similar-words", TEXT, "similar {vectors} w1", ["levels"]),
    Case("embed", TEXT, "embed {text} --size 32 --iterations 1 --sample 0 -o {out}"),
    Case("embed-pmi", TEXT, "embed {text} --method pmi --size 8 --iterations 2 -o {out}"),
    Case("export", LOG, "export {mf} -o {out}.folder"),
    Case("export-fm", SIDES, "export {fm} -o {out}.folder"),
    Case("graph", SMALL, GRAPH, squared="rows"),
    Case("graph-wide", WIDE, GRAPH, ["columns"]),
]


@dataclass
class Run:
    seconds: float
    peak: int  # Resident bytes, and at least this script's, which a child inherits.
    status: int  # Negative for a signal.
    message: str
    files: list[str]  # What it left in its output folder.


@dataclass
class Idle:
    """What the program needs just to start."""

    space: int
    peak: int


@dataclass
class Bench:
    tare: Path
    folder: Path
    patience: int

    def file(self, name: str, shape: Shape) -> Path:
        path = self.folder / "-".join([name, *(str(getattr(shape, axis)) for axis in AXES)])
        recipe = FILES[name]
        if path.exists():
            return path
        if isinstance(recipe, str):
            made = self.run(recipe, shape, out=path)
            if made.status != 0:
                print(f"{recipe}: status {made.status}: {made.message}", file=sys.stderr)
        else:
            with path.open("w") as file:
                file.writelines(recipe(shape))
        return path

    def run(self, command: str, shape: Shape, out: Path | None = None, space: int = 0) -> Run:
        paths = {name: self.file(name, shape) for name in FILES if f"{{{name}}}" in command}

        def set_limits() -> None:
            resource.setrlimit(resource.RLIMIT_CPU, (self.patience, self.patience))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if space:
                resource.setrlimit(resource.RLIMIT_AS, (space, space))

        with (
            tempfile.TemporaryDirectory(dir=self.folder) as outputs,
            tempfile.TemporaryFile("w+", errors="replace") as errors,
        ):
            paths["out"] = out or Path(outputs, "out")
            words = [word.format(**paths) for word in command.split()]
            child = subprocess.Popen(
                [self.tare, *words, "--device", "cpu", "--threads", "1", "--quiet"],
                stdout=subprocess.DEVNULL,
                stderr=errors,
                preexec_fn=set_limits,  # noqa: PLW1509
            )
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            message = "".join(line for line in errors if not line.startswith("warning"))
            files = sorted(path.name for path in Path(outputs).rglob("*"))
        seconds = usage.ru_utime + usage.ru_stime
        return Run(seconds, 1024 * usage.ru_maxrss, child.returncode, message.strip()[:200], files)

    def idle(self) -> Idle:
        def starts(space: int) -> bool:
            return self.run("devices", LOG, space=space).status == 0

        sizes = range(MIB, 4096 * MIB, MIB)
        return Idle(sizes[bisect.bisect(sizes, False, key=starts)], self.run("devices", LOG).peak)


def growth_text(case: Case, axis: str, usual: Run, grown: Run) -> str:
    if grown.status != 0:
        return f"{axis} ! status {grown.status} after {grown.seconds:.0f} s: {grown.message}"
    time = grown.seconds / max(usual.seconds, SHORTEST_TIME)
    memory = grown.peak / usual.peak
    job = GROWTH**2 if axis == case.squared else GROWTH
    mark = " !" if time > 2 * job or memory > 2 * GROWTH else ""
    return f"{axis} {time:.1f}/{memory:.1f}{mark}"


def capped_text(run: Run, free: Run) -> str:
    if run.files != (free.files if run.status == 0 else []):
        return f"! status {run.status}, and it left {run.files}"
    if run.status == 0:
        return f"runs in {run.peak // MIB} MiB"
    explained = run.status in (1, 2) and re.search(r"memory|[KMG]iB|no room", run.message)
    return "refuses" if explained else f"! status {run.status}: {run.message}"


def measure(bench: Bench, case: Case, axes: list[str], idle: Idle | None) -> str:
    usual = bench.run(case.command, case.shape)
    if usual.status != 0:
        return f"! status {usual.status} after {usual.seconds:.0f} s: {usual.message}"
    parts = [f"{usual.seconds:5.2f} s {usual.peak // MIB:4} MiB"]
    largest, most = case.shape, usual
    for axis in case.axes or AXES:
        if axis not in axes or getattr(case.shape, axis) == 0:
            continue
        shape = replace(case.shape, **{axis: GROWTH * getattr(case.shape, axis)})
        grown = bench.run(case.command, shape)
        parts.append(growth_text(case, axis, usual, grown))
        if grown.status == 0 and grown.peak > most.peak:
            largest, most = shape, grown
    if idle:
        room = max((most.peak - idle.peak) // 2, MIB)
        limited = bench.run(f"{case.command} --memory-limit {room}", largest)
        confined = bench.run(case.command, largest, space=idle.space + room)
        outcomes = "; ".join(capped_text(run, most) for run in (limited, confined))
        parts.append(f"| {room // MIB} MiB: {outcomes}")
    return "  ".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tare", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--axes", nargs="*", choices=AXES, default=AXES)
    parser.add_argument("--no-caps", action="store_true")
    parser.add_argument("--folder", type=Path, help="keeps the generated files for the next run")
    parser.add_argument("--patience", type=int, default=30, help="CPU seconds for one run")
    args = parser.parse_args()
    cases = [c for c in CASES if any(fnmatch.fnmatch(c.name, name) for name in args.patterns)]
    if not cases:
        parser.error("the cases are " + ", ".join(case.name for case in CASES))

    print("The usual cost, then by how much time/memory grow, then the two caps")
    faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.tare.resolve(), args.folder or Path(scratch), args.patience)
        bench.folder.mkdir(exist_ok=True)
        idle = None if args.no_caps else bench.idle()
        for case in cases:
            line = measure(bench, case, args.axes, idle)
            faults += "!" in line
            print(f"{case.name:21}{line}", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
