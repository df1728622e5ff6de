"""Results as Markdown, and their place in the manual."""

import re
from pathlib import Path
from typing import Iterable, Sequence

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(head), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)


def record(machine: str, heading: str, results: str) -> None:
    """Replaces the page's first table under `heading`, and its line on the machine."""
    before, found, after = PAGE.read_text(encoding="utf-8").partition(heading)
    assert found, f"{PAGE} has no heading {heading}"
    before = re.sub(r"(?m)^Measured on .*$", lambda _: machine, before)
    after = re.sub(r"(?m)(^\|.*\n)+", lambda _: results, after, count=1)
    PAGE.write_text(before + heading + after, encoding="utf-8")


def micros(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1}f} µs"


def mebibytes(value: float) -> str:
    return f"{value:.0f} MiB"


def thousands(value: float) -> str:
    return f"{round(value, -3):,.0f}"


def target(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else 'missed'}"
