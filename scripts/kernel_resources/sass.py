"""Finds the loops in a kernel's machine code, and counts what one turn of each costs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

# cuobjdump gives each instruction two lines. The second holds the upper half of its encoding.
INSTRUCTION = re.compile(
    r"/\*([0-9a-f]{4,})\*/ +(@\S+ +)?([\w.]+) *([^;\n]*);.*\n\s*/\* 0x([0-9a-f]{16}) \*/"
)
LOADS = {"LDG", "LD", "LDL", "LDGSTS"}
# These answer from global memory too, so that a wait for one is a wait for memory.
ROUND_TRIPS = LOADS | {"ATOMG", "ATOM", "LDGDEPBAR"}
NO_SCOREBOARD = 7


@dataclass(frozen=True)
class Instruction:
    address: int
    conditional: bool
    opcode: str  # With its modifiers, as in LDG.E.128.
    operands: str
    sets: int  # The scoreboard that its result releases.
    awaits: int  # A bit for each scoreboard that must be released first.

    @property
    def family(self) -> str:
        return self.opcode.partition(".")[0]

    def is_a(self, opcode: str) -> bool:
        return f"{self.opcode}.".startswith(f"{opcode}.")


def parse(text: str) -> list[Instruction]:
    return [
        Instruction(int(at, 16), bool(guard), opcode, operands, bits >> 46 & 7, bits >> 52 & 63)
        for at, guard, opcode, operands, upper in INSTRUCTION.findall(text)
        for bits in [int(upper, 16)]
    ]


@dataclass(frozen=True)
class Turn:
    """The instructions of one turn of a loop, in the order in which they run."""

    body: list[Instruction]

    def mix(self) -> Counter[str]:
        return Counter(each.family for each in self.body)

    def count(self, opcode: str) -> int:
        return sum(each.is_a(opcode) for each in self.body)

    def loads(self) -> int:
        return sum(each.family in LOADS for each in self.body)

    def waits(self) -> int:
        """Trips to global memory that follow one another in a turn. Loads in flight together make
        one. It is the time of a turn, if such a trip took 1 and all else no time."""
        now, before = 0, 0
        due: list[list[int]] = [[] for _ in range(6)]
        for _ in range(3):  # Later turns see the loads that an earlier one made ahead.
            before = now
            for each in self.body:
                for board in range(6):
                    allowed = 0 if each.awaits >> board & 1 else len(due[board])
                    if each.family == "DEPBAR" and each.operands.startswith(f"SB{board},"):
                        allowed = int(each.operands.split(",")[1], 16)
                    while len(due[board]) > allowed:
                        now = max(now, due[board].pop(0))
                if each.family in ROUND_TRIPS and each.sets != NO_SCOREBOARD:
                    due[each.sets].append(now + 1)
        return now - before


def successors(code: list[Instruction]) -> list[list[int]]:
    """Leaves out the rare paths: subroutines, and the copies of a collective for a split warp."""
    places = {each.address: place for place, each in enumerate(code)}
    edges = []
    for place, each in enumerate(code):
        jumps = each.family == "BRA" and not each.opcode.startswith("BRA.DIV")
        ends = jumps or each.family in ("EXIT", "RET")
        # A branch can also take its condition as an operand.
        falls = not ends or each.conditional or (jumps and "P" in each.operands)
        edges.append([place + 1] if falls and place + 1 < len(code) else [])
        if jumps:
            edges[-1].append(places[int(each.operands.split()[-1], 16)])
    return edges


class Flow:
    """A kernel's flow graph. Its nodes are places in `code`."""

    def __init__(self, code: list[Instruction]) -> None:
        self.code = code
        self.after = successors(code)
        self.before: list[list[int]] = [[] for _ in code]
        for place, targets in enumerate(self.after):
            for target in targets:
                self.before[target].append(place)

        # A loop is a cycle. Without its first instruction, the cycles of its inner loops remain.
        self.loops: dict[int, set[int]] = {}
        left = reach(0, self.after, set(range(len(code))))
        for head in sorted(left):
            if any(source >= head and source in left for source in self.before[head]):
                cycle = reach(head, self.after, left) & reach(head, self.before, left)
                if cycle:
                    self.loops[head] = cycle
            left.remove(head)

    def depth(self, head: int) -> int:
        return sum(head in loop for loop in self.loops.values())

    def turn(self, head: int, rare: Sequence[str] = ()) -> Turn:
        """The longest way round a loop, among those that best avoid inner loops and `rare`."""
        loop = self.loops[head]
        inner = {at: each for at, each in self.loops.items() if each < loop}
        avoided = set().union(*inner.values())
        avoided |= {place for place in loop if any(map(self.code[place].is_a, rare))}
        sources = {
            place: [s for s in self.before[place] if s in loop and s not in inner.get(place, ())]
            for place in loop
        }
        ends, sources[head] = sources[head], []

        scores, came_from = {head: (0, 0)}, {}
        for place in TopologicalSorter(sources).static_order():
            if reached := [source for source in sources[place] if source in scores]:
                came_from[place] = max(reached, key=scores.__getitem__)
                clear, length = scores[came_from[place]]
                scores[place] = (clear - (place in avoided), length + 1)
        way = [max(ends, key=lambda end: scores.get(end, (-len(loop), 0)))]
        while way[-1] in came_from:
            way.append(came_from[way[-1]])
        return Turn([self.code[place] for place in reversed(way)])


def reach(start: int, edges: list[list[int]], within: set[int]) -> set[int]:
    found: set[int] = set()
    waiting = [start]
    while waiting:
        fresh = [to for to in edges[waiting.pop()] if to in within and to not in found]
        found.update(fresh)
        waiting += fresh
    return found
