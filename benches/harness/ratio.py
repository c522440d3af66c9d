"""Ratios of times, of which either may be only a limit that was reached."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from harness.measure import Measurement


@dataclass(frozen=True)
class Ratio:
    value: float
    bound: Literal["", ">", "<"] = ""

    def __str__(self) -> str:
        return f"{self.bound} {self.value:.{2 if self.value < 10 else 1}f}".strip()


def time_ratio(above: Measurement, below: Measurement) -> Ratio | None:
    """None if the two runs say nothing about it."""
    value = above.seconds / below.seconds
    match above.status, below.status:
        case "ok", "ok":
            return Ratio(value)
        case "timeout", "ok":
            return Ratio(value, ">")
        case "ok", "timeout":
            return Ratio(value, "<")
    return None


def mean_ratio(ratios: Iterable[Ratio]) -> Ratio | None:
    """The geometric mean. None if there are no ratios, or if they are bounded from both sides."""
    ratios = list(ratios)
    bounds = {ratio.bound for ratio in ratios if ratio.bound}
    if not ratios or len(bounds) > 1:
        return None
    return Ratio(geometric_mean(ratio.value for ratio in ratios), bounds.pop() if bounds else "")
