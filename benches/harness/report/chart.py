"""One dot for each run, on a logarithmic axis of time, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from harness.measure import Measurement

WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW = 860, 130, 30, 50, 55, 26
# Told apart under the common kinds of colour blindness.
COLOURS = {
    "Draupnir": "#d55e00",
    "Ascent serial": "#56b4e9",
    "Ascent parallel": "#0072b2",
    "FlowLog": "#009e73",
    "crepe": "#cc79a7",
    "DuckDB": "#e69f00",
    "Soufflé": "#444444",
}

Rows = Mapping[str, Mapping[str, Measurement]]
"""The runs by workload, and then by engine."""


class Axis:
    """Whole powers of ten that enclose some times."""

    def __init__(self, times: Sequence[float]) -> None:
        self.low = math.floor(math.log10(min(times, default=1)))
        self.high = math.floor(math.log10(max(times, default=1))) + 1

    def x(self, seconds: float) -> float:
        return LEFT + (math.log10(seconds) - self.low) / (self.high - self.low) * (WIDTH - LEFT - RIGHT)


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="#ddd"/>'


def dot(x: float, y: float, engine: str, filled: bool = True) -> str:
    colour, radius = COLOURS[engine], 6 if engine == "Draupnir" else 4
    paint = f'fill="{colour if filled else "none"}" stroke="{colour}" stroke-width="1.5"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>'


def legend(engines: Sequence[str]) -> Iterator[str]:
    x = LEFT
    for engine in engines:
        yield dot(x, 22, engine) + text(x + 11, 22, engine, "start")
        x += 36 + 7 * len(engine)


def grid(axis: Axis, bottom: float) -> Iterator[str]:
    for power in range(axis.low, axis.high + 1):
        x = axis.x(10**power)
        yield line(x, TOP - 10, x, bottom) + text(x, bottom + 12, f"{10**power:g}", "middle")
    caption = "Seconds for the whole process. Left is faster. A hollow dot was stopped at the limit."
    yield text((LEFT + WIDTH - RIGHT) / 2, bottom + 36, caption, "middle")


def dots(rows: Rows, engines: Sequence[str], axis: Axis) -> Iterator[str]:
    for place, (workload, runs) in enumerate(rows.items()):
        y = TOP + ROW * (place + 0.5)
        yield line(LEFT, y, WIDTH - RIGHT, y) + text(LEFT - 12, y, workload, "end")
        for engine, run in runs.items():
            # Runs that reach the limit share one time, so they are fanned out to stay visible.
            offset = 0 if run.ok else 3 * (engines.index(engine) - (len(engines) - 1) / 2)
            if run.status != "failed":
                yield dot(axis.x(run.seconds), y + offset, engine, filled=run.ok)


def draw(rows: Rows, engines: Sequence[str]) -> str:
    axis = Axis([run.seconds for runs in rows.values() for run in runs.values() if run.status != "failed"])
    bottom = TOP + ROW * len(rows)
    size = f'width="{WIDTH}" height="{bottom + BOTTOM}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
        "<title>The time of each engine on each workload</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *legend(engines),
        *grid(axis, bottom),
        *dots(rows, engines, axis),
        "</svg>\n",
    ]
    return "\n".join(parts)
