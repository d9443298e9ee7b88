#!/usr/bin/env python3
"""Runs scripts/gpu_check on stand-ins for the programs, which pass, fail, crash, hang or refuse."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A test's name says what it does. The output is GoogleTest's, under --gtest_fail_fast.
TESTS = r"""
if [[ $1 == --gtest_list_tests ]]; then echo Suite.; printf '  %s/cuda\n' $CASES; exit; fi
for name in $(tr : ' ' <<<"${3#*=}"); do
  echo "[ RUN      ] $name"
  case $name in
    *Fails*) printf 'the reason\n[  FAILED  ] %s, where GetParam() = cuda (1 ms)\n' $name; exit 1 ;;
    *Crashes*) kill -SEGV $$ ;;
    *Overruns*) echo "========= Invalid __global__ read of size 4 bytes"; status=99 ;;
    *Hangs*) sleep 60 ;;
  esac
  echo "[       OK ] $name (1 ms)"
done
exit ${status:-0}
"""
BENCH = r"""
[[ $4 != *"$WRONG"* ]] || { echo "wrong answer"; exit 1; }
[[ $4 != *host/* || $OMP_WAIT_POLICY == passive ]] || { echo "threads spin"; exit 1; }
echo '{"benchmarks": [{"real_time": '$MS', "exp2": 2.2e12, "pairs": 9e12, "entries": 6e9,
  "words": 1e9, "percent_of_copy": 50, "peak_bytes": 1, "serial_ms": 1, "p99_ms": 1}]}' >"${3#*=}"
"""
SANITIZER = r"""
[[ -z $REFUSE ]] || { echo "========= Error: Device not supported."; exit 99; }
while [[ $1 == --* ]]; do shift; done
exec "$@"
"""


class GpuCheck(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "build.ninja").touch()
        (self.folder / "CMakeCache.txt").touch()
        self.write("tare", """echo '{"description": "'$CARD'"}'; exit $NO_GPU""")
        self.write("test-kernels", TESTS)
        self.write("tare-bench", BENCH)
        self.write("compute-sanitizer", SANITIZER)

    def write(self, name: str, body: str) -> None:
        (self.folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (self.folder / name).chmod(0o755)

    def check(self, *arguments: str, **variables: str) -> int:
        usual = {"CASES": "Passes", "CARD": "H100", "MS": "0.5", "WRONG": "none"}
        usual["OMP_WAIT_POLICY"] = "active"
        path = {"PATH": f"{self.folder}:{os.environ['PATH']}"}
        folders = (f"--build={self.folder}", f"--output={self.folder}")
        command = [sys.executable, f"{ROOT}/scripts/gpu_check/check.py", *folders, *arguments]
        environment = {**os.environ, **usual, **path, **variables}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(done.stderr, "")
        self.report = (self.folder / "report.md").read_text()
        return done.returncode

    def assert_step(self, name: str, verdict: str, summary: str = "") -> None:
        self.assertRegex(self.report, rf"\| {name} \| {verdict} \| \d+ \| {re.escape(summary)}")

    def test_all_passes(self) -> None:
        cases = " ".join(f"Passes{number}" for number in range(30))
        self.assertEqual(self.check("tests", "memcheck", "benchmarks", CASES=cases), 0)
        self.assert_step("tests", "passed", "30 passed, 0 failed")
        self.assert_step("memcheck", "passed", "30 passed, 0 failed")
        self.assertIn("| matching/pass/uniform | ms | 0.5 | 0.8 | 0.45 | aim met |", self.report)
        self.assertIn(
            "| sgd/netflix/64 | entries | 6e+09 | 2.6e+09 | 6e+09 | goal met", self.report
        )

    def test_tests_after_a_failure_or_a_crash_still_run(self) -> None:
        self.assertEqual(self.check("tests", CASES="Fails Passes Crashes PassesToo"), 1)
        self.assert_step("tests", "FAILED", "2 passed, 2 failed, 0 skipped |")
        self.assertIn("the reason", self.report)
        self.assertIn("Suite.Crashes/cuda ended with the status -11", self.report)

    def test_a_hang_is_cut_short_and_leaves_time_for_later_steps(self) -> None:
        self.assertEqual(self.check("tests", "examples", "--seconds=5", CASES="Passes Hangs"), 77)
        self.assert_step("tests", "cut short", "1 passed, 0 failed, 0 skipped, 1 not run")
        self.assertIn("Suite.Hangs/cuda was running", self.report)
        self.assert_step("examples", "unavailable", "the build made no example-*")

    def test_a_finding_fails_a_test_that_passes(self) -> None:
        self.assertEqual(self.check("memcheck", CASES="Overruns Passes"), 1)
        self.assert_step("memcheck", "FAILED", "1 passed, 1 failed")
        self.assertIn("Invalid __global__ read", self.report)

    def test_a_sanitizer_that_refuses_is_unavailable(self) -> None:
        self.assertEqual(self.check("racecheck", REFUSE="1"), 77)
        self.assert_step("racecheck", "unavailable", "compute-sanitizer refuses")

    def test_a_miss_fails_only_on_the_card_of_the_aims(self) -> None:
        self.assertEqual(self.check("benchmarks", MS="0.85"), 1)
        self.assert_step("benchmarks", "MISSED AN AIM")
        self.assertEqual(self.report.count("| MISSED |"), 1)
        self.assertEqual(self.check("benchmarks", MS="0.85", CARD="T4"), 0)

    def test_a_wrong_answer_fails(self) -> None:
        self.assertEqual(self.check("benchmarks", WRONG="gaussian/d16"), 1)
        self.assert_step("benchmarks", "FAILED")
        self.assertIn("wrong answer", self.report)

    def test_nothing_runs_without_a_gpu(self) -> None:
        self.assertEqual(self.check("tests", NO_GPU="1"), 1)
        self.assert_step("device", "FAILED")
        self.assert_step("tests", "not run")

    def test_stale_programs_are_not_checked_after_a_failed_build(self) -> None:
        rules = "rule run\n command = $do\nbuild a: run\n do = false\n"
        (self.folder / "build.ninja").write_text(
            rules + "build b: run\n do = sleep 0.1; touch tare\n"
        )
        self.assertEqual(self.check("tests"), 1)
        self.assert_step("build", "FAILED")
        self.assert_step("tests", "unavailable", "the build made no test-*")


if __name__ == "__main__":
    unittest.main()
