"""Prints results as Markdown, ready for docs/performance.md."""

from typing import Iterable, Sequence


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(head), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
    print(flush=True)


def micros(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1}f} µs"


def mebibytes(value: float) -> str:
    return f"{value:.0f} MiB"


def thousands(value: float) -> str:
    return f"{round(value, -3):,.0f}"


def target(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else 'missed'}"
