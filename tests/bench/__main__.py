"""Measures pubhouse and its peers side by side, and prints the tables of docs/performance.md.

Unless a part says otherwise, a process with the default settings and without TLS starts on an
empty subscription, and is then given 400,000 events. CPU is its user and system time from then
until the last ack, and ClickHouse's CPU is that of its queries. Messages a second are taken over
the first nine tenths, since the last batch may wait for its window. Runs that are compared take
turns. A part fails if a row is lost, repeated or different from the other programs' row; the other
parts still run.

Under a table it prints the same figures for the reference: the earlier commit that programs.py
names, or the program in PUBHOUSE_REFERENCE_BINARY. Judge a change by those ratios. On a shared
machine even two copies of one build can differ by 5%, so compare a build with itself before you
trust a small ratio. To see where the time goes, run `perf record -g -p PID` on a build with -g.
"""

import argparse
import gc
import inspect
import os
import platform
import re
import sys
import textwrap
import time
import traceback
from pathlib import Path

from support.workspace import workspace

from .binary import binary
from .converters import convert, formats
from .deduplication import deduplication
from .loading import load
from .neighbours import pipelines
from .nested import nested
from .network import network
from .pipelines import backlog, following, idle, looks, messages, steady, tables
from .rejections import rejections
from .rig import Rig
from .server import server

# A part's docstring is its heading, and then its method.
PARTS = {part.__name__: part for part in (
    backlog, server, network, looks, steady, idle, messages, binary, nested, tables, following,
    pipelines, rejections, deduplication, load, convert, formats)}
ONLY_PRINTED = ("looks", "tables", "rejections", "convert", "formats")  # the page has the others


def describe_part(name: str) -> tuple[str, str]:
    """Its heading and its method."""
    heading, _, method = (inspect.getdoc(PARTS[name]) or "").partition("\n\n")
    return heading, method


def list_parts() -> str:
    return "parts:\n" + "\n\n".join(
        f"  {name}: {heading}\n{textwrap.indent(method, '    ')}"
        for name in PARTS for heading, method in [describe_part(name)])


def describe_machine(rig: Rig) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"Measured on {len(os.sched_getaffinity(0))} cores of "
            f"{model[1] if model else platform.machine()}, "
            f"{platform.freedesktop_os_release()['PRETTY_NAME']}, "
            f"ClickHouse {rig.clickhouse.value('SELECT version()')}.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter, epilog=list_parts())
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true",
                      help=f"write the tables into that page, except {', '.join(ONLY_PRINTED)}")
    mode.add_argument("--quick", action="store_true",
                      help="one round with a fifth of the messages, for rough figures")
    parser.add_argument("--rounds", type=int, default=3, metavar="N",
                        help="how many runs most figures are the median of; default: 3")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def run_part(name: str, options: argparse.Namespace) -> None:
    """Each part has servers of its own, so that it inherits neither merges nor a failure."""
    heading, start = f"### {describe_part(name)[0]}\n", time.monotonic()
    print(heading, flush=True)
    with workspace(options.binary) as (pubhouse, clickhouse, cleanup):
        clickhouse.log_queries()
        rig = Rig(pubhouse, clickhouse, cleanup, options.quick,
                  1 if options.quick else options.rounds)
        machine = describe_machine(rig)
        report = PARTS[name](rig)
    print(f"{report}\n{machine} It took {time.monotonic() - start:.0f} s.\n", flush=True)
    if options.record and name not in ONLY_PRINTED:
        report.record(machine, heading)


def main() -> None:
    options, failed = parse_arguments(), []
    gc.disable()  # a pass over a backlog's messages would stall the broker
    for name in options.parts or PARTS:
        try:
            run_part(name, options)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"These parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
