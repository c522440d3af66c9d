"""Markdown tables that also line up in a terminal."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The first `labels` columns are aligned left, and the others right."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * (width - 1) + ("-" if at < labels else ":") for at, width in enumerate(widths)])

    def padded(line: Sequence[str]) -> Iterable[str]:
        return (cell.ljust(widths[at]) if at < labels else cell.rjust(widths[at]) for at, cell in enumerate(line))

    return "\n".join(f"| {' | '.join(padded(line))} |" for line in lines)
