#!/usr/bin/env python3
"""Lists each GPU kernel's registers, stack and shared memory, and checks the hot loops' budgets.

It needs no GPU. Spills go to the stack, so a kernel without one has none; `nvcc -Xptxas -v` tells
spills from a stack's other uses. Shared memory is the static part only. The loops and their budgets
are in kernels/hot_loops.txt. An object file is checked for the kernels that it holds, and anything
else must hold them all. The status is 1 if a loop is over its budget or is not found.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from sass import Flow, Turn, parse

ROOT = Path(__file__).resolve().parents[2]
ARCHITECTURE = "sm_90"  # Of the budgets.
FUNCTION = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)")


class Kernel(NamedTuple):
    source: str
    architecture: str
    name: str
    symbol: str
    registers: int
    stack: int
    shared: int

    def is_named(self, pattern: str) -> bool:
        return fnmatchcase(self.name.replace(" ", ""), pattern.replace(" ", ""))


class HotLoop(NamedTuple):
    """A row of the table."""

    kernel: str
    depth: str
    holds: str
    rare: str
    instructions: str
    waits: str

    def find(self, flow: Flow) -> Turn | None:
        """If several loops fit, the deepest, and then the longest."""
        count, opcode = self.holds.split("x", 1)
        heads = (head for head in flow.loops if self.depth in ("-", str(flow.depth(head))))
        turns = {head: flow.turn(head, self.rare.split(",")) for head in heads}
        fitting = [head for head, turn in turns.items() if turn.count(opcode) == int(count)]
        fitting.sort(key=lambda head: (flow.depth(head), len(turns[head].body)))
        return turns[fitting[-1]] if fitting else None

    def allows(self, turn: Turn) -> bool:
        patient = self.waits == "-" or turn.waits() <= int(self.waits)
        return patient and len(turn.body) <= int(self.instructions)


def output_of(*command: str | Path, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr.strip())
    return done.stdout


def short_name(signature: str) -> str:
    plain = re.sub(r"^void |tare::kernels::|\(anonymous namespace\)::", "", signature)
    plain = re.sub(r"\([\w:]+\)(?=\d)", "", plain)  # The casts of enumerators.
    return plain.split("(")[0].replace(" >", ">")


def kernels_of(binary: Path) -> list[Kernel]:
    kernels = []
    for section in output_of("cuobjdump", "--dump-resource-usage", binary).split("Fatbin ")[1:]:
        if found := FUNCTION.findall(section):
            fields = dict(re.findall(r"(arch|identifier) = (?:.*kernels/)?(\S+)", section))
            place = (fields.get("identifier", binary.name), fields["arch"])
            names = output_of("c++filt", text="\n".join(name for name, *_ in found)).splitlines()
            for name, (symbol, *sizes) in zip(names, found, strict=True):
                kernels.append(Kernel(*place, short_name(name), symbol, *map(int, sizes)))
    return sorted(kernels)


def flows_of(binary: Path, kernels: list[Kernel]) -> dict[str, Flow]:
    if not kernels:
        return {}
    symbols = ",".join(kernel.symbol for kernel in kernels)
    text = output_of("cuobjdump", "-sass", "-arch", ARCHITECTURE, "-fun", symbols, binary)
    return {part.split()[0]: Flow(parse(part)) for part in text.split("Function : ")[1:]}


def print_resources(kernels: list[Kernel]) -> None:
    print("registers  stack  shared")
    for place, members in groupby(kernels, lambda kernel: kernel[:2]):
        print(*place)
        for kernel in members:
            print(f"{kernel.registers:9} {kernel.stack:6} {kernel.shared:7}  {kernel.name[:120]}")
    print(f"{len(kernels)} kernels, of which {sum(k.stack > 0 for k in kernels)} have a stack\n")


def print_loops(kernel: Kernel, flow: Flow, rare: str) -> None:
    print(f"{kernel.name}\n  start  depth  instructions  loads  waits")
    for head in flow.loops:
        turn = flow.turn(head, rare.split(","))
        mix = " ".join(f"{count}x{opcode}" for opcode, count in turn.mix().most_common())
        costs = f"{len(turn.body):13} {turn.loads():6} {turn.waits():6}"
        print(f"   {turn.body[0].address:04x} {flow.depth(head):6} {costs}  {mix}")


def check_budgets(binary: Path, kernels: list[Kernel], table: Path) -> bool:
    lines = (line.partition("#")[0].split() for line in table.read_text().splitlines())
    rows = [HotLoop(*words) for words in lines if words]
    pairs = [(row, kernel) for row in rows for kernel in kernels if kernel.is_named(row.kernel)]
    flows = flows_of(binary, [kernel for _, kernel in pairs])
    faults = []
    if binary.suffix != ".o":
        absent = (row for row in rows if not any(row is each for each, _ in pairs))
        faults += [f"there is no kernel {row.kernel}" for row in absent]
    print("registers  instructions  budget  loads  waits  budget  hot loop")
    for row, kernel in pairs:
        turn = row.find(flows[kernel.symbol])
        if turn is None:
            print_loops(kernel, flows[kernel.symbol], row.rare)
            faults.append(f"{kernel.name} has no loop that fits its row")
            continue
        costs = f"{len(turn.body):13} {row.instructions:>7} {turn.loads():6} {turn.waits():6}"
        print(f"{kernel.registers:9} {costs} {row.waits:>7}  {kernel.name}, {row.holds}")
        if not row.allows(turn):
            faults.append(f"{kernel.name} is over its budget")
    for fault in faults:
        print(f"FAILED: {fault}")
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("binary", type=Path, help="an object file, library or program that holds kernels")
    add("--table", type=Path, default=ROOT / "kernels/hot_loops.txt", help="the budgets")
    add("--loops", metavar="KERNEL", help="only list every loop of the kernels of this name")
    add("--rare", default="-", metavar="OPCODES", help="for --loops, as in the table")
    arguments = parser.parse_args()
    pinned = map(str, ROOT.glob("build/disassembler/lib/*/site-packages/nvidia/*/bin"))
    toolkit = f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    os.environ["PATH"] = ":".join([*pinned, os.environ["PATH"], toolkit])
    if not (shutil.which("cuobjdump") and shutil.which("nvdisasm")):
        raise SystemExit("cuobjdump or nvdisasm is missing; run scripts/install-packages --sass")

    every = kernels_of(arguments.binary)
    kernels = [kernel for kernel in every if kernel.architecture.startswith(ARCHITECTURE)]
    if arguments.loops:
        named = [kernel for kernel in kernels if kernel.is_named(arguments.loops)]
        flows = flows_of(arguments.binary, named)
        for kernel in named:
            print_loops(kernel, flows[kernel.symbol], arguments.rare)
        if not named:
            raise SystemExit(f"there is no kernel {arguments.loops} for {ARCHITECTURE}")
        return 0
    print_resources(every)
    if not kernels:
        print(f"skipped without machine code for {ARCHITECTURE}: the hot loops' budgets")
        return 0
    return 0 if check_budgets(arguments.binary, kernels, arguments.table) else 1


if __name__ == "__main__":
    sys.exit(main())
