#!/usr/bin/env python3
"""Tests scripts/check_layout.py on small trees."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
import check_layout

HEADERS = ["include/tare/a.hpp", "kernels/vector/a.hpp", "kernels/als/a.hpp", "src/data/a.hpp"]


def faults(files: dict[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (dict.fromkeys(HEADERS, "") | files).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        return list(check_layout.faults(Path(folder)))


class Layout(unittest.TestCase):
    def test_allows_only_includes_of_earlier_layers(self) -> None:
        for source, header, allowed in [
            ("src/io/b.cpp", "data/a.hpp", True),
            ("src/core/b.cpp", "als/a.hpp", True),
            ("src/core/b.cpp", "data/a.hpp", False),
            ("src/cli/b.cpp", "tare/a.hpp", True),
            ("src/cli/b.cpp", "data/a.hpp", False),
            ("kernels/fm/b.cu", "vector/a.hpp", True),
            ("kernels/fm/b.cu", "als/a.hpp", False),
            ("kernels/runtime/b.cpp", "vector/a.hpp", False),
            ("include/tare/b.hpp", "vector/a.hpp", False),
        ]:
            expected = [] if allowed else [f"{source} may not include {header}"]
            self.assertEqual(faults({source: f'#include "{header}"'}), expected)

    def test_finds_a_cycle_between_subfolders(self) -> None:
        files = {
            "src/models/x/a.hpp": '#include "models/y/a.hpp"',
            "src/models/y/a.hpp": '#include "models/x/a.hpp"',
        }
        self.assertIn("include each other", faults(files)[0])

    def test_finds_a_flag_in_a_library_message(self) -> None:
        message = 'refuse("give --max-weight");'
        self.assertEqual(faults({"src/cli/b.cpp": message}), [])
        self.assertEqual(
            faults({"src/io/b.cpp": message}), ["src/io/b.cpp names the flag --max-weight"]
        )


if __name__ == "__main__":
    unittest.main()
