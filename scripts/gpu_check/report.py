"""The report of a run, which is written again whenever there is news."""

import os
import platform
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    MISSED = "MISSED AN AIM"
    CUT_SHORT = "cut short"
    UNAVAILABLE = "unavailable"
    NOT_RUN = "not run"


@dataclass
class Step:
    name: str
    verdict: Verdict = Verdict.NOT_RUN
    summary: str = ""
    seconds: float = 0
    details: list[str] = field(default_factory=list)  # Lines of Markdown.

    def conclude(self, verdict: Verdict, summary: str) -> None:
        self.verdict, self.summary = verdict, summary

    def quote(self, title: str, output: str) -> None:
        """Keeps both ends of a long output. The log has all of it."""
        lines = [line[:300] for line in output.strip().splitlines()]
        if len(lines) > 40:
            lines = [*lines[:25], "...", *lines[-15:]]
        self.details += [title, "", "```", *lines, "```", ""]


def answer_of(command: str, pattern: str = r".+") -> str:
    try:
        done = subprocess.run(
            command.split(), capture_output=True, text=True, timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return "unknown"
    return "; ".join(re.findall(pattern, done.stdout)) or "unknown"


def describe_machine() -> dict[str, str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30
    gpus = "nvidia-smi --query-gpu=name,memory.total,compute_cap --format=csv,noheader"
    return {
        "Date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        "Commit": answer_of("git describe --always --dirty --abbrev=12"),
        "System": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}",
        "Processor": f"{models[0] if models else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, {memory} GiB",
        "GPUs": answer_of(gpus),
        "Driver": answer_of("nvidia-smi --query-gpu=driver_version --format=csv,noheader --id=0"),
        "nvcc": answer_of("nvcc --version", r"V(\d\S+)"),
        "compute-sanitizer": answer_of("compute-sanitizer --version", r"Version (\S+)"),
        "CMake": answer_of("cmake --version", r"version (\S+)"),
        "Python": platform.python_version(),
    }


class Report:
    def __init__(self, path: Path, steps: list[Step]) -> None:
        self.path = path
        self.steps = steps
        self.facts = describe_machine()
        self._lock = threading.Lock()

    def status(self) -> int:
        verdicts = {step.verdict for step in self.steps}
        if verdicts & {Verdict.FAILED, Verdict.MISSED}:
            return 1
        return 0 if verdicts == {Verdict.PASSED} else 77

    def overview(self) -> list[str]:
        headline = {
            0: "Every step passed.",
            1: "Something failed or missed its aim.",
            77: "Nothing failed, but not every step ran to its end.",
        }[self.status()]
        rows = [f"| {s.name} | {s.verdict} | {s.seconds:.0f} | {s.summary} |" for s in self.steps]
        return [headline, "", "| Step | Verdict | Seconds | Summary |", "|---|---|--:|---|", *rows]

    def save(self) -> None:
        with self._lock:
            lines = ["# Tare's GPU check", "", *self.overview(), "", "## Machine and build", ""]
            lines += [f"- {name}: {value}" for name, value in self.facts.items()]
            for step in self.steps:
                if step.details:
                    lines += ["", f"## {step.name}", "", *step.details]
            draft = self.path.with_suffix(".tmp")
            draft.write_text("\n".join(lines).strip() + "\n")
            draft.replace(self.path)
