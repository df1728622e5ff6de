"""Measures pubhouse and its peers side by side, and prints the tables of docs/performance.md.

It fails if a row is lost or repeated. A missed target is only reported.
"""

import argparse
import gc
import os
import platform
import re
import subprocess
from pathlib import Path

from support.broker import Broker
from support.workspace import workspace

from .converters import convert
from .deduplication import deduplication
from .pipelines import flatness, idle, latency, million, pipeline
from .report import record
from .rig import Rig

PARTS = {part.__name__: part
         for part in (pipeline, convert, million, idle, latency, flatness, deduplication)}


def describe_machine(rig: Rig) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    return (f"Measured on {len(os.sched_getaffinity(0))} cores of "
            f"{model[1] if model else platform.machine()}, "
            f"{platform.freedesktop_os_release()['PRETTY_NAME']}, "
            f"ClickHouse {rig.clickhouse.value('SELECT version()')}, Node {node}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {name:15}{part.__doc__}" for name, part in PARTS.items()))
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--record", action="store_true", help="write the tables into that page")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")

    gc.disable()  # a pass over a million messages would stall the broker
    with workspace(options.binary) as (pubhouse, clickhouse, cleanup):
        broker = Broker()
        cleanup.callback(broker.stop)
        rig = Rig(pubhouse, clickhouse, broker)
        machine = describe_machine(rig)
        print(machine, end="\n\n")
        for name in options.parts or PARTS:
            heading = f"### {PARTS[name].__doc__}\n"
            print(heading, flush=True)
            results = PARTS[name](rig)
            print(results, flush=True)
            if options.record:
                record(machine, heading, results)


main()
