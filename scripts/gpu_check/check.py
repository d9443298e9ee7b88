#!/usr/bin/env python3
"""Builds Tare and checks all that needs a real GPU, the most important first, within a time budget.

It keeps report.md up to date as it goes, beside log.txt and benchmarks.jsonl. The status is 0 if
every step passed, 1 if one failed or missed an aim, and 77 if one was unavailable or cut short.
"""

import argparse
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import suites
import timings
from check_run import CORES, ROOT, CheckRun, Lacking
from commands import Commands
from report import Report, Step, Verdict, answer_of

DEPENDENCIES = ROOT / "dependencies"

# With the most of the remaining time that each may take, so that a hang leaves some for the rest.
STEPS: dict[str, tuple[Callable[[CheckRun, Step], None], float]] = {
    "tests": (suites.gpu_tests, 0.4),
    "examples": (suites.examples, 0.15),
    "benchmarks": (timings.against_aims, 0.65),
    "memcheck": (suites.memcheck, 0.35),
    "racecheck": (suites.racecheck, 0.25),
    "race": (timings.race, 0.55),
    "other-tests": (suites.other_tests, 0.5),
    "other-benchmarks": (timings.other_benchmarks, 1),
}


def build(run: CheckRun, step: Step) -> None:
    """A folder that is configured already is built as it is."""
    start = time.time()
    command: list[object] = ["cmake", "--preset", "release", "-B", run.build, "-DTARE_GPU=cuda"]
    command += ["-DTARE_UNITY_BUILD=ON", "-DTARE_WARNINGS_AS_ERRORS=OFF", "-DTARE_ARROW=off"]
    if DEPENDENCIES.is_dir():
        command += [f"-DCMAKE_PREFIX_PATH={DEPENDENCIES}", "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"]
    ran = None if (run.build / "build.ninja").exists() else run.commands.run(command)
    if ran is None or ran.status == 0:
        ran = run.commands.run(["ninja", "-C", run.build, "-k0", f"-j{CORES}"])
        cache = (run.build / "CMakeCache.txt").read_text()
        options = re.findall(r"^(TARE_GPU|CMAKE_CUDA_ARCHITECTURES):\w+=(.*)", cache, re.MULTILINE)
        run.report.facts["Options"] = ", ".join(f"{name}={value}" for name, value in options)
        for compiler in re.findall(r"^CMAKE_CXX_COMPILER:\w+=(.*)", cache, re.MULTILINE):
            run.report.facts["Compiler"] = answer_of(f"{compiler} --version", r"^.+")
    if ran.status == 0:
        step.conclude(Verdict.PASSED, "")
    elif ran.status is not None:
        run.fresh_after = start
        step.quote("It printed:", re.sub(r"(?m)^(\[\d+/\d+\]|--) .*\n", "", ran.output))
        step.conclude(Verdict.FAILED, "Only what it made is checked below")


def open_device(run: CheckRun, step: Step) -> None:
    program = run.program("tare")
    run.report.facts["Tare"] = run.commands.run([program, "--version"]).output.strip()
    ran = run.commands.run([program, "devices", "--device=cuda", "--json"])
    if ran.status == 0:
        run.report.facts["Device"] = "; ".join(re.findall(r'"description": *"(.*?)"', ran.output))
        step.conclude(Verdict.PASSED, run.report.facts["Device"])
    elif ran.status is not None:
        step.quote("It printed:", ran.output)
        step.conclude(Verdict.FAILED, "Tare cannot use a GPU")


def take(run: CheckRun, step: Step, work: Callable[[CheckRun, Step], None], until: float) -> None:
    run.commands.deadline = until
    if run.commands.out_of_time():
        return
    start = time.monotonic()
    step.verdict = Verdict.CUT_SHORT  # Until it says otherwise.
    run.report.save()
    try:
        work(run, step)
    except Lacking as reason:
        step.conclude(Verdict.UNAVAILABLE, str(reason))
    step.seconds = time.monotonic() - start
    run.report.save()
    print(f"{step.name}: {step.verdict} ({step.seconds:.0f} s). {step.summary}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"by default all of {', '.join(STEPS)}")
    add("--output", type=Path, default=ROOT / "build/gpu-check", help="the folder for the report")
    add("--seconds", type=float, default=540, help="the budget, with the build (default 540)")
    add("--build", type=Path, default=ROOT / "build/release", help="the build folder")
    arguments = parser.parse_args()
    for name in set(arguments.steps) - set(STEPS):
        parser.error(f"there is no step {name}; see --help")
    if not arguments.seconds > 0:
        parser.error("--seconds must be more than 0")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    end = time.monotonic() + arguments.seconds
    output, folder = arguments.output.resolve(), arguments.build.resolve()
    output.mkdir(parents=True, exist_ok=True)
    (output / "benchmarks.jsonl").unlink(missing_ok=True)
    os.chdir(ROOT)
    os.environ["PATH"] += f":{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"

    building, opening = Step("build"), Step("device")
    steps = [Step(name) for name in dict.fromkeys(arguments.steps or STEPS)]
    report = Report(output / "report.md", [building, opening, *steps])
    report.facts["Budget"] = f"{arguments.seconds:g} s"
    run = CheckRun(folder, Commands(output / "log.txt"), report)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(run.commands, "interrupted", True))

    take(run, building, build, end)
    take(run, opening, open_device, end)
    for index, step in enumerate(steps if opening.verdict == Verdict.PASSED else []):
        work, share = STEPS[step.name]
        # A step that has few after it may take more.
        later = sum(STEPS[each.name][1] for each in steps[index + 1 :])
        share = max(share, share / (share + later))
        take(run, step, work, end - (1 - share) * (end - time.monotonic()))
    report.save()
    print("", *report.overview(), "", f"The report is {report.path}", sep="\n")
    return report.status()


if __name__ == "__main__":
    sys.exit(main())
