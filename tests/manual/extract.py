#!/usr/bin/env python3
"""extract.py OUTPUT PAGE...: turns the pages' blocks of C++ into tests of the fixture `Manual`."""

import re
import sys
from pathlib import Path

BLOCK = re.compile(r"^```cpp\n(.*?)^```", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


def main() -> None:
    includes = ['#include "manual/manual.hpp"']
    tests = []
    for page in map(Path, sys.argv[2:]):
        text = page.read_text()
        for number, block in enumerate(BLOCK.finditer(text), 1):
            needs = "TARE_HAS_MPI" if "tare/mpi.hpp" in block[1] else "1"
            includes += [f"#if {needs}\n{line}\n#endif" for line in INCLUDE.findall(block[1])]
            name = page.stem.title().replace("-", "") + str(number)
            line = text.count("\n", 0, block.start(1)) + 1
            code = f'#line {line} "{page}"\n{INCLUDE.sub("", block[1])}'
            tests.append(f"#if {needs}\nTEST_F(Manual, {name}) {{ run([&] {{\n{code}}}); }}\n#endif")
    if not tests:
        sys.exit("the pages have no C++")
    Path(sys.argv[1]).write_text("\n".join([*includes, *tests, ""]))


if __name__ == "__main__":
    main()
