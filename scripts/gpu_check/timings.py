"""The steps that time: the benchmarks against their aims, the other benchmarks, and the race."""

import json
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from check_run import ROOT, CheckRun, Lacking
from report import Step, Verdict

Figures = dict[str, Any]


@dataclass(frozen=True)
class Aim:
    case: str
    figure: str
    bound: str
    aim: float
    goal: float

    def judge(self, measured: float) -> str:
        sign = {"most": 1, "least": -1}[self.bound]
        if sign * measured <= sign * self.goal:
            return "goal met"
        return "aim met" if sign * measured <= sign * self.aim else "MISSED"


def read_aims() -> list[Aim]:
    lines = (line.partition("#")[0].split() for line in (ROOT / "bench/aims.txt").open())
    rows = (words for words in lines if words)
    return [
        Aim(case, what, bound, float(aim), float(goal)) for case, what, bound, aim, goal in rows
    ]


def measure(run: CheckRun, case: str, errors: Step) -> Figures | None:
    """In a process of its own, which a crash cannot outlast. None if the time ran out."""
    with tempfile.NamedTemporaryFile() as file:
        flags = ["--device=cuda", "--benchmark_min_time=0.2", f"--benchmark_out={file.name}"]
        program = run.program("tare-bench")
        flags.append(f"--benchmark_filter=^{case}/real_time$")
        # These count each thread's processor time, and a thread that spins seems to work.
        variables = {"OMP_WAIT_POLICY": "passive"} if case.startswith("host/") else {}
        ran = run.commands.run([program, *flags], variables)
        if ran.status is None:
            return None
        if ran.status != 0:
            errors.quote(f"{case} ended with the status {ran.status}:", ran.output)
            return {}
        figures: Figures = json.load(file)["benchmarks"][0]
    with run.report.path.with_name("benchmarks.jsonl").open("a") as kept:
        print(json.dumps(figures), file=kept)
    return figures | {"ms": figures["real_time"]}


def against_aims(run: CheckRun, step: Step) -> None:
    aims = read_aims()
    binding = re.search(r"\bH[12]00\b", run.report.facts["Device"]) is not None
    rows = ["| Case | Figure | Measured | Aim | Goal | Verdict |", "|---|---|--:|--:|--:|---|"]
    cases: dict[str, Figures | None] = {}
    counts: Counter[str] = Counter()
    errors = Step("")
    for aim in aims:
        if aim.case not in cases:
            cases[aim.case] = measure(run, aim.case, errors)
        figures = cases[aim.case]
        value = (figures or {}).get(aim.figure)
        absent = "not run" if figures is None else "FAILED"
        verdict = absent if value is None else aim.judge(value)
        counts[verdict] += 1
        cells = (aim.case, aim.figure, "" if value is None else f"{value:.4g}")
        rows.append(f"| {' | '.join(cells)} | {aim.aim:g} | {aim.goal:g} | {verdict} |")

        met = counts["aim met"] + counts["goal met"]
        left = len(aims) - met - counts["MISSED"] - counts["FAILED"]
        summary = (
            f"{met} aims met ({counts['goal met']} at their goal), {counts['MISSED']} missed, "
        )
        summary += f"{counts['FAILED']} failed, {left} not run"
        summary += "" if binding else ". The aims are an H100's, so a miss is no failure here"
        step.details = [*rows, "", *errors.details]
        if counts["FAILED"]:
            step.conclude(Verdict.FAILED, summary)
        elif counts["MISSED"] and binding:
            step.conclude(Verdict.MISSED, summary)
        else:
            step.conclude(Verdict.CUT_SHORT if left else Verdict.PASSED, summary)
        run.report.save()


def other_benchmarks(run: CheckRun, step: Step) -> None:
    listing = run.commands.run(
        [run.program("tare-bench"), "--device=cpu", "--benchmark_list_tests"]
    )
    with_aims = {aim.case for aim in read_aims()}
    # The readers never use the GPU.
    names = re.findall(r"^(?!read_)(\S+)/real_time$", listing.output, re.MULTILINE)
    cases = [name for name in names if name not in with_aims]
    if listing.status:
        step.conclude(Verdict.FAILED, "tare-bench cannot list its cases")
    rows = ["| Case | ms |", "|---|--:|"]
    errors = Step("")
    failed = 0
    for done, case in enumerate(cases, 1):
        figures = measure(run, case, errors)
        if figures is None:
            break
        failed += not figures
        rows.append(f"| {case} | {format(figures['ms'], '.4g') if figures else 'FAILED'} |")
        step.details = [*rows, "", *errors.details]
        unsettled = Verdict.PASSED if done == len(cases) else Verdict.CUT_SHORT
        summary = f"{done - failed} right, {failed} failed, {len(cases) - done} not run"
        step.conclude(Verdict.FAILED if failed else unsettled, summary)
        run.report.save()


def race(run: CheckRun, step: Step) -> None:
    """With the peers that `make race` installed, or else with those that this Python has."""
    run.program("tare-bench")
    installed = ROOT / "build/race/venv/bin/python"
    python = installed if installed.exists() else Path(sys.executable)
    if run.commands.run([python, "-c", "import numpy"]).status:
        raise Lacking(f"{python} has no NumPy, and so no peer")
    with tempfile.TemporaryDirectory() as folder:
        flags = ("--only-gpu", "--rounds=1", f"--programs={run.build}", f"--output={folder}")
        ran = run.commands.run([python, ROOT / "bench/peers/race.py", *flags])
        table = Path(folder, "race.md")
        step.details = table.read_text().splitlines() if table.exists() else []
    held = sum(line.startswith("| GPU: ") for line in step.details)
    missing = set(re.findall(r"^  (\S+): not installed$", ran.output, re.MULTILINE))
    broken = set(re.findall(r"^  (\S+).*?: failed: ", ran.output, re.MULTILINE)) - {"Tare"}
    summary = f"{held} contests held"
    summary += f"; skipped, as not installed: {', '.join(sorted(missing))}" if missing else ""
    summary += f"; peers that failed: {', '.join(sorted(broken))}" if broken else ""
    if ran.status or "  Tare: failed" in ran.output:
        step.quote("", ran.output)
        step.conclude(Verdict.FAILED, summary)
    elif ran.status is None:
        step.conclude(Verdict.CUT_SHORT, summary)
    else:
        step.conclude(Verdict.PASSED if held else Verdict.UNAVAILABLE, summary)
