"""What `pubhouse load` costs beside `pubhouse run`."""

import gzip
import os
import time
from functools import partial
from typing import Callable

from . import workload
from .report import Report, micros, thousands
from .rig import MILLION, Rig, cpu_seconds, medians, payloads, take_turns

LINES = 400_000


def load_file(rig: Rig, name: str, count: int) -> tuple[float, float]:
    """Microseconds of CPU a line, start-up included, and lines a second."""
    rig.new_table(workload.EVENT_COLUMNS)
    since = time.monotonic()
    process = rig.pubhouse.spawn("load", name)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds, cpu = time.monotonic() - since, cpu_seconds(process)
    assert process.wait() == 0, process.stderr
    rig.check_rows(count)
    return cpu * MILLION / count, count / seconds


def load(rig: Rig) -> Report:
    """What does `load` cost?

    With TLS. `load` stores the events from a file, and its CPU includes its start-up. The gzip
    file is of level 6.
    """
    rig.use_tls()
    events = rig.events(LINES)
    text = b"\n".join(payloads("events", len(events)))
    (rig.pubhouse.folder / "events").write_bytes(text)
    (rig.pubhouse.folder / "events.gz").write_bytes(gzip.compress(text, 6))

    def run() -> tuple[float, float]:
        cost = rig.move(rig.pubhouse, events)
        return cost.cpu, cost.rate

    runs: dict[str, Callable[[], tuple[float, float]]] = {
        "`run`, from a subscription": run,
        "`load` of a gzip file": partial(load_file, rig, "events.gz", len(events)),
        "`load` of a plain file": partial(load_file, rig, "events", len(events)),
    }
    report = Report(["", "CPU a message", "Messages a second"])
    for name, results in zip(runs, take_turns(list(runs.values()), rig.rounds)):
        cpu, rate = medians(results)
        report.add(name, micros(cpu), thousands(rate))
    return report
