#!/usr/bin/env python3
"""Writes docs/reference from the public headers and their field tables.

write.py pages BUILD    writes the pages
write.py check BUILD    fails if they are out of date
write.py structs FILE   lists the options structs for print_options.cpp
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted((ROOT / "include/tare").glob("*.hpp"))
NOTE = "`make reference` writes this page."
# The headers are formatted, so a declaration starts in the first column. It is a type, to its
# closing brace; or anything else, to its semicolon or its body.
DECLARATION = re.compile(
    r"^((?:///.*\n)*)((?:template .*\n(?:  requires.*\n)?)?"
    r"(?:(?:struct|class|enum class) (\w+)[^;{]*\{(?:[^\n]*\}|.*?\n(?:(?:[ }].*)?\n)*?\});"
    r"|(?!namespace|static_assert)[a-zA-Z][^;{(=]*?(\w+|operator\S+) ?(?:\([^;]*?\)|=[^;]*)"
    r"(?=;| \{)))",
    re.MULTILINE,
)


def structs() -> str:
    return "".join(
        f'print<tare::{name}>("{name}", "tare/{header.name}");\n'
        for header in HEADERS
        for name in re.findall(r"^struct (\w+Options)\b.*\{", header.read_text(), re.MULTILINE)
    )


def one_line(text: str) -> str:
    return " ".join(text.split()).replace("( ", "(")


def members(code: str) -> list[str]:
    """The public members of a type, or the values of an enum."""
    body = re.sub(r"(?s)\n (private|protected):.*", "", re.sub(r" *//.*", "", code).partition("{")[2])
    if code.startswith("enum"):
        return re.findall(r"\w+", body)
    found = re.findall(r"(?m)^  (?!using|template|friend|[ }]).*?[ &*](\w+)(\(| =|;)", body)
    return list(dict.fromkeys(name + "()" * (mark == "(") for name, mark in found))


def declarations(header: Path) -> Iterator[str]:
    text = re.sub(r"(?s)namespace detail \{.*?// namespace detail", "", header.read_text())
    about, _, body = text.partition("namespace TARE_API tare {")
    entries = [m for m in DECLARATION.finditer(body) if m[4] not in ("fields", "names_of")]
    if not entries:
        return
    yield f"\n## [tare/{header.name}](../../include/tare/{header.name})\n\n"
    if opening := "".join(re.findall(r"^// ?(.*\n)", about, re.MULTILINE)):
        yield opening + "\n"
    for entry in entries:
        code = entry[2].partition("{")[0] if entry[3] else entry[2]
        line = f"- `{one_line(code)}`"
        if entry[1]:
            line += "<br>" + one_line(entry[1].replace("///", ""))
        if entry[3] and (names := members(entry[2])):
            line += "<br>Has " + ", ".join(f"`{name}`" for name in names) + "."
        yield line + "\n"


def pages(build: Path) -> dict[str, str]:
    return {
        "library.md": f"# The library\n\n{NOTE} All is in the namespace `tare`, and `tare/tare.hpp` "
        "includes all but `tare/mpi.hpp`.\nThe headers describe each member, and "
        "[Options](options.md) each setting.\n"
        + "".join(part for header in HEADERS for part in declarations(header)),
        "options.md": f"# Options\n\n{NOTE} In the program, the field `max_weight` is the flag "
        "`--max-weight`, and\n`tare COMMAND --help` lists those that a command takes. A struct may "
        "also hold arrays and models.\n"
        + subprocess.check_output([build / "print-options"], text=True),
    }


def main() -> None:
    task, path = sys.argv[1], Path(sys.argv[2]).resolve()
    if task == "structs":
        path.write_text(structs())
        return
    for name, text in pages(path).items():
        page = ROOT / "docs/reference" / name
        if task == "pages":
            page.write_text(text)
        elif page.read_text() != text:
            sys.exit(f"docs/reference/{name} is out of date: run `make reference`")


if __name__ == "__main__":
    main()
