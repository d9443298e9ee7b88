"""What the steps of a run share."""

import os
from dataclasses import dataclass
from pathlib import Path

from commands import Commands
from report import Report

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))


class Lacking(Exception):
    """A step cannot run here. That is reported, and is no failure."""


@dataclass
class CheckRun:
    build: Path
    commands: Commands
    report: Report
    fresh_after: float = 0  # After a failed build, an older program may be stale.

    def programs(self, pattern: str) -> list[Path]:
        found = (path for path in sorted(self.build.glob(pattern)) if os.access(path, os.X_OK))
        fresh = [path for path in found if path.stat().st_mtime >= self.fresh_after]
        if not fresh:
            raise Lacking(f"the build made no {pattern}")
        return fresh

    def program(self, name: str) -> Path:
        return self.programs(name)[0]
