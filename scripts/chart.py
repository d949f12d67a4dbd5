#!/usr/bin/env python3
"""Draws the ratios in the tables of docs/performance.md as docs/performance.svg.

scripts/chart.py [PAGE [PICTURE]]

Each cell of a `Ratio` column becomes a bar, under the heading that its table follows. A `Target`
column adds a mark. An empty first cell repeats the one above.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import groupby
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"

ROW, MARGIN, PLOT_WIDTH, LETTER_WIDTH, NUMBER_WIDTH = 18, 16, 520, 6.9, 46
# The axis ends here. A longer bar is cut, ends in a point, and still has its number.
WIDEST_RATIO = 8

# The picture has a background of its own, since a page's theme need not be the system's.
STYLE = """
svg { --page: #fff; --ink: #1f2328; --rule: #d8dee4; --win: #0969da; --loss: #d1480f; }
@media (prefers-color-scheme: dark) {
  svg { --page: #0d1117; --ink: #e6edf3; --rule: #30363d; --win: #4493f8; --loss: #f0883e; }
}
text { font: 12px sans-serif; fill: #1f2328; fill: var(--ink); }
.heading { font-weight: bold; }
.page { fill: #fff; fill: var(--page); }
.win { fill: #0969da; fill: var(--win); }
.loss { fill: #d1480f; fill: var(--loss); }
.rule { stroke: #d8dee4; stroke: var(--rule); }
.even, .target { stroke: #1f2328; stroke: var(--ink); }
.target { stroke-width: 2; }
"""


@dataclass(frozen=True)
class Bar:
    section: str
    label: str
    ratio: float
    target: float | None


def tables(page: str) -> Iterator[tuple[str, list[list[str]]]]:
    """Each table's rows, with the heading that it follows."""
    section = ""
    prose = re.sub(r"^```.*?^```", "", page, flags=re.MULTILINE | re.DOTALL)
    for is_table, lines in groupby(prose.splitlines(), lambda line: line.startswith("|")):
        if is_table:
            rows = [line.strip()[1:-1].replace("`", "").split("|") for line in lines]
            yield section, [[cell.strip() for cell in row] for row in rows]
        else:
            headings = [line.lstrip("# ") for line in lines if line.startswith("#")]
            section = headings[-1].replace("`", "") if headings else section


def factor(cell: str) -> float | None:
    """The number in a cell such as `1.15×`, if it holds one."""
    found = re.search(r"(\d[\d,]*(?:\.\d+)?)×", cell)
    return float(found[1].replace(",", "")) if found else None


def bars(section: str, table: list[list[str]]) -> Iterator[Bar]:
    headings, above = table[0], table[0]
    for row in table[2:]:
        if len(row) != len(headings):
            raise ValueError(f"the row {row} has {len(row)} cells, and its table {len(headings)}")
        # A row with no name of its own is another measurement of the work and the peer above.
        named = row if row[0] else [cell or old for cell, old in zip(row, above, strict=True)]
        above, cells = named, dict(zip(headings, named, strict=True))
        label = named[0]
        if cells.get("Cores"):
            label += f", {cells['Cores']} cores"
        if cells.get("Peer"):
            label += f" · {cells['Peer']}"
        for column, heading in enumerate(headings):
            ratio = factor(row[column]) if heading == "Ratio" else None
            if ratio is not None:
                # The column before names a variant, as in "warpsafe, deterministic".
                _, comma, variant = headings[column - 1].partition(",")
                yield Bar(section, label + comma + variant, ratio, factor(cells.get("Target", "")))


def text(x: float, y: float, words: str, anchor: str = "start", kind: str = "plain") -> str:
    place = f'x="{x:.0f}" y="{y + 13:.0f}" text-anchor="{anchor}"'
    return f'<text {place} class="{kind}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, kind: str) -> str:
    return f'<path d="M{x:.1f} {top:.0f}V{bottom:.0f}" class="{kind}"/>'


@dataclass(frozen=True)
class Axis:
    """Ratios on a logarithmic scale, with 1 in the middle."""

    left: float

    def x(self, ratio: float) -> float:
        shown = min(max(ratio, 1 / WIDEST_RATIO), WIDEST_RATIO)
        return self.left + PLOT_WIDTH / 2 * (1 + math.log(shown, WIDEST_RATIO))

    def rules(self, y: float, rows: int) -> Iterator[str]:
        powers = WIDEST_RATIO.bit_length() - 1
        for power in range(-powers, powers + 1):
            x, name = self.x(2.0**power), f"{2**power}×" if power >= 0 else f"1/{2**-power}"
            yield text(x, y, name, "middle")
            yield upright(x, y + ROW, y + ROW * (rows + 1), "rule" if power else "even")

    def bar(self, bar: Bar, y: float) -> Iterator[str]:
        start, end, wins = self.x(1), self.x(bar.ratio), bar.ratio >= 1
        outwards = 1 if wins else -1
        is_cut = not 1 / WIDEST_RATIO <= bar.ratio <= WIDEST_RATIO
        tip = end + 6 * outwards * is_cut
        outline = f"M{start:.1f} {y + 3}H{end:.1f}L{tip:.1f} {y + 9}L{end:.1f} {y + 15}H{start:.1f}"
        yield text(self.left - NUMBER_WIDTH, y, bar.label, "end")
        yield f'<path d="{outline}Z" class="{"win" if wins else "loss"}"/>'
        if bar.target is not None:
            mark = self.x(bar.target)
            yield upright(mark, y + 1, y + ROW - 1, "target")
            tip = max(tip, mark) if wins else min(tip, mark)
        number = f"{bar.ratio:.2f}×" if bar.ratio < 10 else f"{bar.ratio:.0f}×"
        yield text(tip + 5 * outwards, y, number, "start" if wins else "end")


def draw(sections: list[list[Bar]]) -> str:
    longest = max(len(bar.label) for section in sections for bar in section)
    axis = Axis(MARGIN + longest * LETTER_WIDTH + NUMBER_WIDTH)
    title = "Our speed over the peer's: faster to the right, slower to the left."
    parts = [text(MARGIN, MARGIN, f"{title} An upright mark is the row's target.")]
    y = MARGIN + 2 * ROW
    for section in sections:
        parts.append(text(MARGIN, y, section[0].section, kind="heading"))
        parts.extend(axis.rules(y, len(section)))
        for bar in section:
            y += ROW
            parts.extend(axis.bar(bar, y))
        y += 2 * ROW
    width = round(axis.left + PLOT_WIDTH + NUMBER_WIDTH + MARGIN)
    size = f'width="{width}" height="{y}"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {y}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        f'<rect {size} class="page"/>',
    ]
    return "\n".join([*head, *parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws the ratios in a page's tables.")
    parser.add_argument("page", nargs="?", type=Path, default=PAGE)
    parser.add_argument("picture", nargs="?", type=Path, help="by default the page's name, as .svg")
    arguments = parser.parse_args()
    page: Path = arguments.page
    try:
        sections = [list(bars(*table)) for table in tables(page.read_text(encoding="utf-8"))]
        if not any(sections):
            raise ValueError("no table has a `Ratio` column with a cell such as `1.15×`")
        picture = draw([section for section in sections if section])
        (arguments.picture or page.with_suffix(".svg")).write_text(picture, encoding="utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {page}: {error}")


if __name__ == "__main__":
    main()
