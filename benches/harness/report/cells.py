"""Figures as a table shows them."""

from harness.measure import Measurement
from harness.ratio import Ratio


def seconds(value: float) -> str:
    return f"{value:.{3 if value < 1 else 2 if value < 10 else 1}f}"


def mebibytes(size: int | None) -> str:
    return "" if size is None else f"{size / (1 << 20):.{1 if size < 10 << 20 else 0}f}"


def time(run: Measurement) -> str:
    return {"ok": seconds(run.seconds), "timeout": f"> {run.seconds:g}", "failed": "failed"}[run.status]


def cost(run: Measurement | None) -> str:
    """Seconds and peak MiB, or a blank where there was no run."""
    if run is None:
        return ""
    return f"{time(run)} / {mebibytes(run.peak_bytes)}" if run.ok else time(run)


def ratio(value: Ratio | None) -> str:
    return str(value) if value else ""
