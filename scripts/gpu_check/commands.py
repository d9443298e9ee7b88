"""Runs commands against a deadline, and keeps what they print in one log."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Ran:
    output: str
    status: int | None  # None if the time ran out.


class Commands:
    """Any number of threads may run commands at once."""

    def __init__(self, log: Path) -> None:
        self.deadline = 0.0  # On the clock of time.monotonic().
        self.interrupted = False
        self._log = log
        self._lock = threading.Lock()
        log.write_text("")

    def out_of_time(self) -> bool:
        return self.interrupted or time.monotonic() >= self.deadline

    def run(self, command: Sequence[object], variables: Mapping[str, str] | None = None) -> Ran:
        if self.out_of_time():
            return Ran("", None)
        words = [str(word) for word in command]
        start = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            try:
                process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env={**os.environ, **(variables or {})},
                    process_group=0,
                )
            except OSError as error:
                return Ran(str(error), 127)
            status = self._wait(process)
            output.seek(0)
            ran = Ran(output.read(), status)
        ending = "stopped" if status is None else f"status {status}"
        with self._lock, self._log.open("a") as log:
            log.write(f"$ {shlex.join(words)[:300]}\n{ran.output}")
            log.write(f"[{ending} after {time.monotonic() - start:.1f} s]\n\n")
        return ran

    def _wait(self, process: "subprocess.Popen[bytes]") -> int | None:
        while not self.out_of_time():
            try:
                return process.wait(0.1)
            except subprocess.TimeoutExpired:
                continue
        # Asked first, so that Ninja can end its compilers, which have process groups of their own.
        for how in (signal.SIGTERM, signal.SIGKILL):
            try:
                os.killpg(process.pid, how)
                process.wait(2)
            except (subprocess.TimeoutExpired, ProcessLookupError):
                continue
        return None
