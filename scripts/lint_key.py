#!/usr/bin/env python3
"""lint_key.py COMMANDS_FOLDER FILE: prints a hash of all that clang-tidy's result depends on."""

import hashlib
import json
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def key(folder: Path, file: Path) -> str:
    entries = json.loads((folder / "compile_commands.json").read_text())
    entry = next((entry for entry in entries if Path(entry["file"]) == file), None)
    if entry is None:
        return uuid.uuid4().hex  # Its headers are not known, so it is always checked.
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    words.remove("-c")
    rule = subprocess.check_output([*words, "-M"], cwd=entry["directory"], text=True)
    settings = [ROOT / ".clang-tidy", *ROOT.glob("tests/*/.clang-tidy"), ROOT / "scripts/lint"]
    read = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    digest = hashlib.sha256(subprocess.check_output(["clang-tidy-22", "--version"]))
    for content in [entry["command"].encode(), *(path.read_bytes() for path in settings + read)]:
        digest.update(content.replace(bytes(ROOT), b""))
    return digest.hexdigest()


if __name__ == "__main__":
    print(key(Path(sys.argv[1]), Path(sys.argv[2]).resolve()))
