"""Starts the program that the package holds. It is a module apart, so that nothing is imported."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "tare", "bin", "tare")
    os.execv(program, [program, *sys.argv[1:]])
