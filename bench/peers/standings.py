"""The results of the race, as JSON, as Markdown tables and as an SVG chart."""

import json
import math
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path

from contest import Result


@dataclass
class Entry:
    name: str
    aim: float | None = None
    result: Result | None = None
    note: str = ""  # Why there is no result.


@dataclass
class Standing:
    """One contest. Tare's entry comes first."""

    title: str
    machine: str
    entries: list[Entry] = field(default_factory=list)
    note: str = ""  # What a check found, or why the contest did not run.

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def load(path: Path) -> "Standing":
        saved = json.loads(path.read_text())
        entries = [
            Entry(**entry | {"result": entry["result"] and Result(**entry["result"])})
            for entry in saved["entries"]
        ]
        return Standing(**saved | {"entries": entries})

    def speedup(self, peer: Entry) -> float | None:
        ours = self.entries[0].result
        if ours is None or peer.result is None or peer is self.entries[0]:
            return None
        return peer.result.seconds / ours.seconds


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def times(speedup: float) -> str:
    return (
        f"{speedup:.2f}" if speedup < 2 else f"{speedup:.1f}" if speedup < 20 else f"{speedup:.0f}"
    )


def table_rows(standing: Standing) -> list[str]:
    rows = []
    for entry in standing.entries:
        cells = [standing.title if entry is standing.entries[0] else "", entry.name]
        if entry.result is None:
            cells += ["", "", entry.note]
        else:
            memory = f"{entry.result.peak_bytes / 1e6:,.0f} MB"
            cells += [duration(entry.result.seconds), memory, entry.result.quality]
        speedup = standing.speedup(entry)
        mark = "**" if speedup and entry.aim and speedup < entry.aim else ""
        cells += [f"{mark}{times(speedup)}{mark}" if speedup else "", f"{entry.aim or ''}"]
        rows.append(f"| {' | '.join(cells)} |")
    return rows


def markdown(standings: list[Standing]) -> str:
    lines = []
    for machine in dict.fromkeys(standing.machine for standing in standings if standing.entries):
        lines += [f"On {machine}. A bold figure misses its aim.", ""]
        lines += ["| Work | Tool | Time | Peak memory | Quality | Tare's lead | Aim |"]
        lines += ["|---|---|--:|--:|---|--:|--:|"]
        lines += [row for each in standings if each.machine == machine for row in table_rows(each)]
        lines += [""]
    lines += [f"- {standing.title}. {standing.note}" for standing in standings if standing.note]
    return "\n".join(lines).strip() + "\n"


def chart(standings: list[Standing]) -> str:
    """A bar for each peer, on a logarithmic axis that has equal speed at 1."""
    bars = [
        (standing.title, entry, speedup)
        for standing in standings
        for entry in standing.entries
        if (speedup := standing.speedup(entry))
    ]
    width, left, right, top, step = 880, 450, 830, 62, 26
    bottom = top + step * len(bars)
    low = min([0.5, *(0.6 * speedup for *_, speedup in bars if speedup < 1)])
    high = max([10, *(speedup for *_, speedup in bars)])

    def x_of(speedup: float) -> float:
        return round(left + (right - left) * math.log(speedup / low) / math.log(high / low), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'

    def upright(x: float, start: float, end: float, colour: str, thickness: int = 1) -> str:
        return f'<path d="M{x} {start}V{end}" stroke="{colour}" stroke-width="{thickness}"/>'

    grey = 'fill="#59636e"'
    machines = "; ".join(dict.fromkeys(each.machine for each in standings if each.entries))
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(16, 26, "How many times faster Tare is", 'font-size="17" font-weight="bold"'),
        text(16, 46, f"{machines}. A black mark is the aim; an orange bar misses it.", grey),
    ]
    ticks = [digit * 10.0**power for power in range(-2, 5) for digit in (1, 2, 5)]
    for tick in (tick for tick in ticks if low <= tick <= high):
        parts.append(upright(x_of(tick), top, bottom, "#59636e" if tick == 1 else "#e1e4e8"))
        parts.append(text(x_of(tick), bottom + 18, f"{tick:g}", f'text-anchor="middle" {grey}'))
    for row, (title, entry, speedup) in enumerate(bars):
        y = top + step * row
        start, end = sorted((x_of(1), x_of(speedup)))
        colour = "#e08a2e" if speedup < (entry.aim or 0) else "#3b7dd8"
        parts.append(text(16, y + 17, title))
        parts.append(text(left - 8, y + 17, entry.name, f'text-anchor="end" {grey}'))
        parts.append(f'<path d="M{start} {y + 13}H{end}" stroke="{colour}" stroke-width="16"/>')
        if entry.aim:
            parts.append(upright(x_of(entry.aim), y + 2, y + 24, "black", 2))
        label = max(end, x_of(entry.aim or 1)) + 6
        parts.append(text(label, y + 17, times(speedup), 'font-weight="bold"'))
    size = f'width="{width}" height="{bottom + 30}" viewBox="0 0 {width} {bottom + 30}"'
    font = 'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *parts, "</svg>\n"]
    )


def write_all(standings: dict[str, Standing], folder: Path) -> None:
    merged = {name: asdict(standing) for name, standing in standings.items()}
    (folder / "race.json").write_text(json.dumps(merged, indent=2) + "\n")
    (folder / "race.md").write_text(markdown(list(standings.values())))
    (folder / "race.svg").write_text(chart(list(standings.values())))
