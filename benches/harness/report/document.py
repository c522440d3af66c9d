"""A finished report, and its files."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from harness.options import Options
from harness.report import machine
from harness.steps import say


@dataclass(frozen=True)
class Report:
    sections: Sequence[str]
    """Paragraphs and tables of Markdown."""
    rows: Sequence[object]
    """Dataclasses, for the JSON."""
    versions: dict[str, str]
    passed: bool
    summary: dict[str, object] = field(default_factory=dict)
    chart: str | None = None


def publish(report: Report, options: Options) -> None:
    """Prints the Markdown, and writes it to the output folder with the JSON and any chart."""
    hardware = machine.describe()
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    setting = f"Threads: {options.threads}. Repeats: {options.repeats}. Scale of generated data: {options.scale:g}."
    markdown = "\n\n".join([*report.sections, f"{hardware}. {setting}\n{versions}."]) + "\n"
    settings = {name: getattr(options, name) for name in ("set", "threads", "repeats", "scale", "limit")}
    record = settings | {"machine": hardware, "versions": report.versions, "passed": report.passed}
    record |= report.summary | {"rows": report.rows}
    files = {"md": markdown, "json": json.dumps(record, default=asdict, ensure_ascii=False, indent=1) + "\n"}
    if report.chart:
        files["svg"] = report.chart
    print(markdown, end="", flush=True)
    for suffix, text in files.items():
        file = options.out / f"{options.set}.{suffix}"
        file.write_text(text, encoding="utf-8")
        say(f"wrote {file}")
