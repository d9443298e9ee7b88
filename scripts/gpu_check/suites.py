"""The steps that run tests: as they are, under compute-sanitizer, and the examples."""

import re
import shutil
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from check_run import CORES, CheckRun, Lacking
from report import Step, Verdict

# A test's name ends in its device. The others use whichever device there is, or none.
ON_THE_GPU = "*/cuda*"
OTHERS = "-*/cuda*:*/cpu*"
VARIABLES = {"TARE_REQUIRE_GPU": "1", "OMP_WAIT_POLICY": "passive"}
WORKERS = min(CORES, 8)  # Processes take turns on the GPU, so more would only wait.
BATCH = 12  # Tests in a process. Each process costs a start of CUDA.
QUOTED_FAILURES = 20

ENDING = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] \S+.* \(\d+ ms\)$", re.MULTILINE)
FINDING = re.compile(r"^========= (Invalid|Error|Race|Fatal|Uninitialized|Barrier)", re.MULTILINE)
REFUSAL = re.compile(r"^========= .*(?:not supported|Unable to|Failed to).*", re.MULTILINE)
FOUND_ERRORS = 99


def tests_of(run: CheckRun, program: Path, pattern: str) -> list[str] | None:
    listing = run.commands.run([program, "--gtest_list_tests", f"--gtest_filter={pattern}"])
    names, suite = [], ""
    for indent, word in re.findall(r"^( *)(\S+)", listing.output, re.MULTILINE):
        if indent:
            names.append(suite + word)
        else:
            suite = word
    return names if listing.status == 0 else None


@dataclass
class Campaign:
    """Runs tests in batches, and keeps the step's verdict true at every moment."""

    run: CheckRun
    step: Step
    launcher: Sequence[str] = ()
    variables: dict[str, str] = field(default_factory=VARIABLES.copy)
    total: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    failures: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def fail(self, title: str, output: str) -> None:
        with self.lock:
            self.failures += 1
            if self.failures <= QUOTED_FAILURES:
                self.step.quote(title, output)
            else:
                self.step.details += [title, ""]

    def count(self, ending: str) -> None:
        with self.lock:
            self.counts[ending] += 1

    def conclude(self) -> None:
        with self.lock:
            left = self.total - self.counts.total()
            summary = "{OK} passed, {FAILED} failed, {SKIPPED} skipped".format_map(self.counts)
            summary += f", {left} not run to their end" if left else ""
            unsettled = Verdict.CUT_SHORT if left or not self.total else Verdict.PASSED
            self.step.conclude(Verdict.FAILED if self.failures else unsettled, summary)
        self.run.report.save()

    def run_until_failure(self, program: Path, names: list[str]) -> list[str]:
        """Returns the tests that are left. An error can spoil CUDA for the rest of a process."""
        flags = ("--gtest_fail_fast", "--gtest_color=no", f"--gtest_filter={':'.join(names)}")
        ran = self.run.commands.run([*self.launcher, program, *flags], self.variables)
        left = list(names)
        for section in ran.output.split("[ RUN      ] ")[1:]:
            name = section.split()[0]
            if name not in left:
                continue
            left.remove(name)
            ending, found = ENDING.search(section), FINDING.search(section)
            if ending and ending[1] != "FAILED" and not found:
                self.count(ending[1])
            elif ending or found or ran.status is not None:
                self.count("FAILED")
                how = "failed" if ending or found else f"ended with the status {ran.status}"
                self.fail(
                    f"{name} {how}:", section[: ending.end() if ending and not found else None]
                )
                return left
            else:
                with self.lock:
                    self.step.details += [f"{name} was running when the time ran out.", ""]
        if ran.status or (left and ran.status == 0):
            self.fail(f"{program.name} ended with the status {ran.status}:", ran.output)
        return []

    def run_batch(self, program: Path, names: list[str]) -> None:
        while names and not self.run.commands.out_of_time():
            names = self.run_until_failure(program, names)
            self.conclude()

    def run_all(self, programs: list[Path], pattern: str) -> None:
        batches = []
        for program in programs:
            names = tests_of(self.run, program, pattern)
            if names is None and not self.run.commands.out_of_time():
                self.fail(f"{program.name} cannot list its tests.", "See the log.")
            # Neighbours are alike, so slow ones are spread over the batches.
            count = -(-len(names or []) // BATCH)
            batches += [(program, (names or [])[first::count]) for first in range(count)]
        self.total = sum(len(names) for _, names in batches)
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(lambda batch: self.run_batch(*batch), batches))
        self.conclude()


def kernels_first(run: CheckRun) -> list[Path]:
    return sorted(run.programs("test-*"), key=lambda path: path.name != "test-kernels")


def gpu_tests(run: CheckRun, step: Step) -> None:
    Campaign(run, step).run_all(kernels_first(run), ON_THE_GPU)


def other_tests(run: CheckRun, step: Step) -> None:
    Campaign(run, step).run_all(kernels_first(run), OTHERS)


def sanitize(run: CheckRun, step: Step, tool: str, programs: list[Path]) -> None:
    if shutil.which("compute-sanitizer") is None:
        raise Lacking("compute-sanitizer is not installed")
    # Some tests ask for too much memory on purpose, so a call that returns an error is no finding.
    launcher = ["compute-sanitizer", f"--tool={tool}", f"--error-exitcode={FOUND_ERRORS}"]
    launcher += ["--report-api-errors=no", "--print-limit=10"]
    # This command has passed without the sanitizer.
    trial = run.commands.run([*launcher, run.program("tare"), "devices", "--device=cuda"])
    refusal = REFUSAL.search(trial.output)
    if refusal or (trial.status and not FINDING.search(trial.output)):
        step.quote("It printed:", trial.output)
        reason = refusal[0].strip("= ") if refusal else f"status {trial.status}"
        raise Lacking(f"compute-sanitizer refuses to run here: {reason}")
    variables = VARIABLES | {"TARE_SMALL_TESTS": "1"}
    Campaign(run, step, launcher, variables).run_all(programs, ON_THE_GPU)


def memcheck(run: CheckRun, step: Step) -> None:
    # The program's tests and the faults' run the same kernels again, many times over.
    repeats = ("test-cli", "test-faults")
    sanitize(run, step, "memcheck", [p for p in kernels_first(run) if p.name not in repeats])


def racecheck(run: CheckRun, step: Step) -> None:
    sanitize(run, step, "racecheck", run.programs("test-kernels"))


def examples(run: CheckRun, step: Step) -> None:
    run.programs("example-*")
    command = ["ctest", "--test-dir", run.build / "examples", "--output-on-failure"]
    ran = run.commands.run([*command, "--no-tests=error", "--parallel", WORKERS], VARIABLES)
    endings = re.findall(r"Test +#\d+: Examples\.(\S+) [. *]*(\w+)", ran.output)
    step.details += [f"- {name}: {ending.lower()}" for name, ending in endings] + [""]
    counts = Counter(ending for _, ending in endings)
    failed = len(endings) - counts["Passed"] - counts["Skipped"]
    summary = f"{counts['Passed']} passed, {failed} failed, {counts['Skipped']} skipped"
    if failed or ran.status:
        step.quote("CTest printed:", ran.output)
        step.conclude(Verdict.FAILED, summary)
    else:
        step.conclude(Verdict.CUT_SHORT if ran.status is None else Verdict.PASSED, summary)
