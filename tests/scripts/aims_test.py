#!/usr/bin/env python3
"""aims_test.py TARE_BENCH: every row of bench/aims.txt is sound, and names a case."""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts/gpu_check"))

from timings import read_aims

cases = subprocess.check_output([sys.argv[1], "--benchmark_list_tests"], text=True).split()
aims = read_aims()
assert aims
for aim in aims:
    assert f"{aim.case}/real_time" in cases, f"there is no case {aim.case}"
    assert aim.judge(aim.aim) == "aim met" or aim.aim == aim.goal, f"{aim} has too easy a goal"
