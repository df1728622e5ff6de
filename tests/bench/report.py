"""Results as Markdown, and their place in the manual."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Sequence

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(head), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)


@dataclass
class Report:
    """What a part found: a table for the manual, and figures beside the reference's."""

    head: Sequence[str]
    rows: list[Sequence[object]] = field(default_factory=list)
    changes: list[Sequence[str]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append(cells)

    def compare(self, what: str, now: float, reference: float,
                unit: Callable[[float], str]) -> None:
        self.changes.append([what, unit(now), unit(reference), f"{now / reference:.2f}"])

    def __str__(self) -> str:
        changes = table(["", "Now", "The reference", "Ratio"], self.changes)
        return table(self.head, self.rows) + (f"\n{changes}" if self.changes else "")

    def record(self, machine: str, heading: str) -> None:
        """Replaces the page's first table under `heading`, and its line on the machine."""
        before, found, after = PAGE.read_text(encoding="utf-8").partition(heading)
        assert found, f"{PAGE} has no heading {heading}"
        before = re.sub(r"(?m)^Measured on .*$", lambda _: machine, before)
        after = re.sub(r"(?m)(^\|.*\n)+", lambda _: table(self.head, self.rows), after, count=1)
        PAGE.write_text(before + heading + after, encoding="utf-8")


def micros(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1}f} µs"


def seconds(value: float) -> str:
    return f"{value:.2f} s"


def mebibytes(value: float) -> str:
    return f"{value:.0f} MiB"


def whole(value: float) -> str:
    return f"{value:,.0f}"


def thousands(value: float) -> str:
    return whole(round(value, -3))


def percent(value: float) -> str:
    return f"{value:.0%}"
