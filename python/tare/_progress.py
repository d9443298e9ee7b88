"""The progress bar."""

import sys
import time


def is_watched() -> bool:
    """Whether standard error is a terminal, or a notebook's cell."""
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return True
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # There is none, or it is closed.
        return False


class Bar:
    """One line on standard error, which shows after `delay` seconds and is wiped at the end."""

    def __init__(self, delay: float) -> None:
        self._next_draw = time.monotonic() + delay
        self._width = 0

    def __call__(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if now < self._next_draw:
            return
        self._next_draw = now + 0.1
        if total > 0:
            filled = "#" * (30 * min(done, total) // total)
            self._draw(f"{task} [{filled:<30}] {done}/{total}")
        else:
            self._draw(f"{task} {done}")

    def close(self) -> None:
        if self._width > 0:
            self._draw("", end="\r")

    def _draw(self, line: str, end: str = "") -> None:
        print("\r" + line.ljust(self._width), end=end, file=sys.stderr, flush=True)
        self._width = len(line)
