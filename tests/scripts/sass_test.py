#!/usr/bin/env python3
"""Counts the loops of short listings whose answers can be read off by hand."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts/kernel_resources"))

from registers import HotLoop
from sass import NO_SCOREBOARD, Flow, parse


def flow_of(*lines: str | tuple[str, int, int]) -> Flow:
    """A line is an instruction, alone or with the scoreboard that it sets and those it awaits."""
    text = ""
    for place, line in enumerate(lines):
        words, sets, awaits = (line, NO_SCOREBOARD, 0) if isinstance(line, str) else line
        text += f"  /*{16 * place:04x}*/   {words} ;  /* 0x{0:016x} */\n"
        text += f"       /* 0x{sets << 46 | awaits << 52:016x} */\n"
    return Flow(parse(text))


def use(board: int) -> tuple[str, int, int]:
    return ("FADD R0, R0, R1", NO_SCOREBOARD, 1 << board)


def load(board: int) -> tuple[str, int, int]:
    return ("LDG.E R1, desc[UR4][R2.64]", board, 0)


def waits_of(*body: str | tuple[str, int, int]) -> int:
    return flow_of("NOP", *body, "@P0 BRA 0x10", "EXIT").turn(1).waits()


class Loops(unittest.TestCase):
    def test_a_real_instruction(self) -> None:
        (each,) = parse(
            "/*0010*/  S2R R110, SR_TID.X ;  /* 0x00000000006e7919 */\n  /* 0x000e220000002100 */"
        )
        self.assertEqual((each.address, each.opcode, each.sets, each.awaits), (16, "S2R", 0, 0))

    def test_loads_in_flight_together_are_one_wait(self) -> None:
        self.assertEqual(waits_of(load(0), load(1), use(0), use(1)), 1)
        self.assertEqual(waits_of(load(0), use(0), load(1), use(1)), 2)
        self.assertEqual(waits_of(use(0), load(0), load(1), use(1)), 1)
        self.assertEqual(waits_of(("LDS R1, [R2]", 0, 0), use(0)), 0)
        copy = ("LDGSTS.E [R1], desc[UR4][R2.64]", ("LDGDEPBAR", 0, 0), "DEPBAR.LE SB0, 0x0")
        self.assertEqual(waits_of(*copy, *copy), 2)

    def test_a_turn_takes_the_longer_branch_unless_it_is_rare(self) -> None:
        longer = ("NOP", "REDG.E.ADD [R2], R1", "BRA 0x60")
        flow = flow_of("NOP", "@P1 BRA 0x50", *longer, "NOP", "@P0 BRA 0x10", "EXIT")
        self.assertEqual(len(flow.turn(1).body), 5)
        self.assertEqual(len(flow.turn(1, ["REDG"]).body), 3)

    def test_a_split_warp_makes_no_loop(self) -> None:
        flow = flow_of("NOP", "BRA.DIV UR4, 0x40", "NOP", "EXIT", "NOP", "BRA 0x20")
        self.assertEqual(flow.loops, {})

    def test_a_row_finds_its_loop_and_holds_it_to_the_budget(self) -> None:
        inner = (load(0), use(0), "SHFL.BFLY R1", "@P2 BRA 0x20")
        flow = flow_of("NOP", "@P1 BRA 0x60", *inner, "SHFL.BFLY R1", "@P0 BRA 0x10", "EXIT")
        row = HotLoop("kernel", "-", "1xSHFL", "-", "4", "1")
        turn, outer = row.find(flow), row._replace(depth="1").find(flow)
        assert turn and outer
        self.assertEqual((len(turn.body), turn.loads(), len(outer.body)), (4, 1, 3))
        self.assertTrue(row.allows(turn))
        self.assertFalse(row._replace(instructions="3").allows(turn))
        self.assertFalse(row._replace(waits="0").allows(turn))
        self.assertIsNone(row._replace(holds="2xSHFL").find(flow))


if __name__ == "__main__":
    unittest.main()
