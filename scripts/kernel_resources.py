#!/usr/bin/env python3
"""Lists the registers, stack and shared memory that the compiler gave each GPU kernel.

It needs no GPU, only cuobjdump from the CUDA toolkit. Spills go to the stack, so a kernel without
one has none; `nvcc -Xptxas -v` tells spills from a stack's other uses. Shared memory is the static
part only.
"""

import argparse
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

FUNCTION = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)")


class Kernel(NamedTuple):
    name: str
    registers: int
    stack: int
    shared: int


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def short_name(signature: str) -> str:
    plain = re.sub(
        r"^void |tare::kernels::|\(anonymous namespace\)::|\([\w:]+\)(?=\d)", "", signature
    )
    return plain.split("(")[0].replace(" >", ">")


def kernels_by_file(cuobjdump: str, binary: Path) -> dict[str, list[Kernel]]:
    files: dict[str, list[Kernel]] = defaultdict(list)
    for section in output_of(cuobjdump, "--dump-resource-usage", binary).split("Fatbin ")[1:]:
        if found := FUNCTION.findall(section):
            architecture, source = re.findall(
                r"(?:arch|identifier) = (?:.*kernels/)?(\S+)", section
            )
            names = output_of("c++filt", text="\n".join(name for name, *_ in found)).splitlines()
            for name, (_, *sizes) in zip(names, found, strict=True):
                files[f"{source} {architecture}"].append(Kernel(short_name(name), *map(int, sizes)))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a library or program that holds the kernels")
    binary = parser.parse_args().binary
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    cuobjdump = shutil.which("cuobjdump") or shutil.which(toolkit / "bin/cuobjdump")
    if cuobjdump is None:
        raise SystemExit("cuobjdump is missing; PyPI has it as nvidia-cuda-cuobjdump")
    try:
        files = kernels_by_file(cuobjdump, binary)
    except subprocess.CalledProcessError:
        raise SystemExit(f"{binary} holds no GPU kernels") from None

    print("registers  stack  shared")
    for source, kernels in sorted(files.items()):
        print(source)
        for kernel in sorted(kernels):
            print(f"{kernel.registers:9} {kernel.stack:6} {kernel.shared:7}  {kernel.name[:120]}")
    every = [kernel for kernels in files.values() for kernel in kernels]
    print(f"{len(every)} kernels, of which {sum(each.stack > 0 for each in every)} have a stack")


if __name__ == "__main__":
    main()
