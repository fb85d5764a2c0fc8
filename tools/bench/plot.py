"""A run as SVG: a row for each target, and in it a dot for each case's ratio."""

import math
from html import escape

from results import Run
from targets import HOLDS, Standing, standings

WIDTH, LEFT, RIGHT, TOP, ROW, BOTTOM = 920, 270, 790, 46, 50, 66
INK, FAINT, MEETS, SHORT = "#1f2328", "#6e7781", "#0969da", "#cf222e"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style and " "}{style}>{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top:.0f}V{bottom:.0f}" {style}/>'


def dot(x: float, y: float, is_short: bool) -> str:
    colour = SHORT if is_short else MEETS
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}" fill-opacity=".7"/>'


def bound(x: float, y: float, half: int, is_of_mean: bool) -> str:
    dashes = ' stroke-dasharray="3 2"' * is_of_mean
    return upright(x, y - half, y + half, f'stroke="{INK}" stroke-width="2"{dashes}')


def diamond(x: float, y: float) -> str:
    return f'<path d="M{x:.1f} {y - 7:.0f}l7 7-7 7-7-7z" fill="#fff" stroke="{INK}"/>'


class Axis:
    """Logarithmic, so that a loss looks as large as the same win."""

    def __init__(self, ratios: list[float]) -> None:
        self.low, self.high = min(ratios) / 1.03, max(ratios) * 1.03

    def __call__(self, ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(ratio / self.low) / math.log(self.high / self.low)

    def ticks(self) -> list[float]:
        """Tenths, as far as their labels have room."""
        ticks = [1.0]
        for tenths in (range(9, 0, -1), range(11, int(10 * self.high) + 1)):
            for tick in (each / 10 for each in tenths if each / 10 >= self.low):
                if all(abs(self(tick) - self(other)) > 28 for other in ticks):
                    ticks.append(tick)
        return sorted(ticks)


def row(standing: Standing, axis: Axis, y: float) -> list[str]:
    target, count = standing.target, len(standing.ratios)
    colour = MEETS if standing.verdict == HOLDS else SHORT
    shapes = [
        f'<path d="M12 {y + ROW / 2:.0f}H{WIDTH - 12}" stroke="#d0d7de"/>',
        text(12, y - 2, target.title, 'font-weight="bold"'),
        text(12, y + 14, f"against {target.against}", f'fill="{FAINT}"'),
        text(RIGHT + 16, y + 5, standing.verdict, f'fill="{colour}" font-weight="bold"'),
        bound(axis(target.least), y, 21, False),
    ]
    for index, ratio in enumerate(standing.ratios.values()):
        offset = ((index + 0.5) / count - 0.5) * 34
        shapes.append(dot(axis(ratio), y + offset, ratio < target.least))
    if target.mean and count:
        shapes += [bound(axis(target.mean), y, 21, True), diamond(axis(standing.mean), y)]
    return shapes


def legend(y: float) -> list[str]:
    entries = [
        (dot(18, y, False), 18, "a case"),
        (dot(104, y, True), 104, "a case under its target"),
        (bound(290, y, 8, False), 290, "target for each case"),
        (diamond(460, y), 460, "geometric mean"),
        (bound(604, y, 8, True), 604, "target for the mean"),
    ]
    return [mark + text(x + 12, y + 4, words) for mark, x, words in entries]


def draw(run: Run) -> str:
    rows = standings(run)
    marked = [(each.target.least, each.target.mean or 1, *each.ratios.values()) for each in rows]
    axis, bottom = Axis([1, *(ratio for each in marked for ratio in each)]), TOP + ROW * len(rows)
    title = f"tirx's speed as a ratio to the fastest peer, on one {run.setup['gpu']}"
    shapes = [
        f'<rect width="{WIDTH}" height="{bottom + BOTTOM}" fill="#fff"/>',
        f'<path d="M{LEFT} {TOP}H{axis(1):.1f}V{bottom}H{LEFT}z" fill="#f6f8fa"/>',
        text(12, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    for tick in axis.ticks():
        stroke = FAINT if tick == 1 else "#e4e8ec"
        shapes.append(upright(axis(tick), TOP, bottom, f'stroke="{stroke}"'))
        shapes.append(text(axis(tick), bottom + 18, f"{tick:.1f}", 'text-anchor="middle"'))
    for index, standing in enumerate(rows):
        shapes += row(standing, axis, TOP + ROW * (index + 0.5))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + BOTTOM}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    return "\n".join([opening, *shapes, *legend(bottom + 46), "</svg>"]) + "\n"
