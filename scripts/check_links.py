#!/usr/bin/env python3
"""Checks that the links of the given Markdown pages lead to files and headings that exist."""

import re
import sys
from pathlib import Path


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page}: the link to {link} leads nowhere")
    return broken


if __name__ == "__main__":
    problems = [line for name in sys.argv[1:] for line in broken_links(Path(name))]
    sys.exit("\n".join(problems) or None)
