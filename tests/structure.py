"""Checks the structure that docs/architecture.md describes, and prints each departure from it.

- A part uses only the parts before it, and includes no private header of another.
- A module is a .c file with its header. No modules or folders include each other in a circle.
- Only what include/ declares begins with ph_.
- Only a command turns the loop.
- cli stays small, and reaches the clients through the service.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterator

# Each part may use those before it.
PARTS = ("base values sql json records convert config infer ports clickhouse pubsub pipeline "
         "monitor service cli").split()
PUBLIC = Path("include/pubhouse")
PRIVATE = Path("src")
PUBLIC_NAME = re.compile(r"\b(?:ph|PH)_\w+")
# The command line holds arguments and printing. It reaches these parts through the service.
CLIENTS = ("clickhouse", "pubsub")
MOST_LINES_OF_CLI = 2400

Includes = dict[Path, list[Path]]


def within_tree(file: Path) -> Path:
    return file.relative_to(PRIVATE if file.is_relative_to(PRIVATE) else PUBLIC)


def part_of(file: Path) -> str:
    return within_tree(file).with_suffix("").parts[0]


def module_of(file: Path) -> str:
    """A source file and its header, private or public, are one module."""
    name = within_tree(file).with_suffix("")
    return str(name if name.parent.name else name / name)


def folder_of(file: Path) -> str:
    return str(file.parent)


def read_includes(root: Path) -> Includes:
    def find(name: str, file: Path) -> Path:
        places = (file.parent / name, PUBLIC.parent / name, PRIVATE / name)
        return next((root / place).resolve().relative_to(root)
                    for place in places if (root / place).exists())

    files = sorted(file.relative_to(root)
                   for tree in (PUBLIC, PRIVATE) for file in (root / tree).rglob("*.[ch]"))
    return {file: [find(name, file)
                   for name in re.findall(r'^#include "(.+)"', (root / file).read_text(), re.M)]
            for file in files}


def wrong_includes(includes: Includes) -> Iterator[str]:
    for file, headers in includes.items():
        for header in headers:
            part = part_of(header)
            if PARTS.index(part) > PARTS.index(part_of(file)):
                yield f"{file}: includes {header}, which is of a later part"
            elif header.is_relative_to(PRIVATE) and not file.is_relative_to(PRIVATE / part):
                yield f"{file}: includes {header}, which is private"
            elif part_of(file) == "cli" and part in CLIENTS:
                yield f"{file}: includes {header}, which is for the service to use"


def circles(includes: Includes, group_of: Callable[[Path], str]) -> Iterator[str]:
    uses: dict[str, set[str]] = defaultdict(set)
    for file, headers in includes.items():
        uses[group_of(file)] |= {group_of(header) for header in headers} - {group_of(file)}
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield f"a circle of includes: {' -> '.join(circle)}"
            uses[circle[0]].remove(circle[1])


def wrong_names(root: Path) -> Iterator[str]:
    public = {"PH_VERSION"}  # from the build
    for header in (root / PUBLIC).rglob("*.h"):
        public.update(PUBLIC_NAME.findall(header.read_text()))
    for file in sorted((root / PRIVATE).rglob("*.[ch]")):
        if names := sorted(set(PUBLIC_NAME.findall(file.read_text())) - public):
            yield f"{file.relative_to(root)}: not public, but prefixed: {' '.join(names)}"


def wrong_work(root: Path) -> Iterator[str]:
    for file in sorted((root / PRIVATE).rglob("*.c")):
        if file.parent.name not in ("base", "cli") and "ph_loop_turn(" in file.read_text():
            yield f"{file.relative_to(root)}: turns the loop, which only a command may do"
    lines = sum(file.read_text().count("\n") for file in (root / PRIVATE / "cli").glob("*.[ch]"))
    if lines > MOST_LINES_OF_CLI:
        yield f"{PRIVATE}/cli has {lines} lines; move all but arguments and printing to the service"


def departures(root: Path) -> list[str]:
    includes = read_includes(root)
    private = {file: [header for header in headers if header.is_relative_to(PRIVATE)]
               for file, headers in includes.items()}
    return [*wrong_includes(includes), *circles(includes, module_of),
            *circles(private, folder_of), *wrong_names(root), *wrong_work(root)]


if __name__ == "__main__":
    sys.exit("\n".join(departures(Path(__file__).resolve().parents[1])) or 0)
