#!/usr/bin/env python3
"""Runs the commands of the README and the tutorial, and checks the output that they show.

Usage: run_pages.py TARE. An indented block is either commands, or output of the command before it.
"""

import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ["README.md", "docs/tutorial.md"]
PROGRAMS = ("tare ", "build/release/tare ")
SKIPPED = 77
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def put_inputs(data: Path, folder: Path) -> None:
    shutil.copy(data / "ml-100k/u.data", folder)
    shutil.copy(data / "ml-latest-small/ratings.csv", folder)
    header = "age,school,black,hispanic,married,nodegree,re74,re75,re78"
    for source, name in [("cps_controls", "survey"), ("nswre74_treated", "trained")]:
        lines = (data / f"lalonde/{source}.txt").read_text().splitlines()
        rows = [",".join(line.replace(",", " ").split()[1:10]) for line in lines]
        (folder / f"{name}.csv").write_text("\n".join([header, *rows]) + "\n")


def same_line(shown: str, printed: str) -> bool:
    """The same words, and the same numbers to 2%, since vector widths round differently."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    pairs = zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=0.02) for a, b in pairs)


def run_page(tare: Path, page: str, folder: str) -> None:
    text = re.sub(r"```.*?```", "", (ROOT / page).read_text(), flags=re.DOTALL)
    output = None
    for line in re.findall(r"^    (.*)$", text, flags=re.MULTILINE):
        if line.startswith(PROGRAMS):
            print(line, flush=True)
            arguments = [str(tare), *shlex.split(line, comments=True)[1:], "--device", "cpu"]
            output = subprocess.check_output(arguments, cwd=folder, text=True)
        elif output is not None and not any(same_line(line, o) for o in output.splitlines()):
            sys.exit(f"{page} shows\n{line}\nbut the program printed\n{output}")
    if output is None:
        sys.exit(f"{page} has no commands")


def main() -> None:
    if not os.environ.get("TARE_DATA_DIR"):
        print("skipped: TARE_DATA_DIR is not set")
        sys.exit(SKIPPED)
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            put_inputs(Path(os.environ["TARE_DATA_DIR"]), Path(folder))
            run_page(Path(sys.argv[1]).resolve(), page, folder)


if __name__ == "__main__":
    main()
