"""Whether runs that should give one answer did."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.measure import Measurement


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str


def compare(runs: Mapping[str, Measurement]) -> Verdict:
    """Holds every answer to the first. A run with no answer has no say."""
    answers = [(name, run.answer) for name, run in runs.items() if run.ok]
    if len(answers) < 2:
        return Verdict(True, "unchecked")
    first, expected = answers[0]
    if others := [name for name, answer in answers if answer != expected]:
        return Verdict(False, f"**{', '.join(others)} ≠ {first}**")
    return Verdict(True, "agree")


def compare_own(runs: Mapping[str, Measurement]) -> Verdict:
    """As `compare`, for runs of Draupnir, none of which may fail."""
    if any(run.status == "failed" for run in runs.values()):
        return Verdict(False, "**failed**")
    return compare(runs)
