"""What the pipelines of one process cost each other."""

import contextlib
import gzip
import itertools
import statistics
import time
from dataclasses import astuple
from functools import partial
from typing import Any, Iterator

from support.broker import Broker
from support.pubhouse import Process
from support.subscription import Message

from . import workload
from .pipelines import BACKLOG, CALM_SECONDS, STEADY_RATE, Steady, publish_steadily
from .report import Report, mebibytes, micros, percent, seconds
from .rig import MIB, MILLION, Cost, Rig, cpu_seconds, medians, payloads, take_turns

PIPELINES = 50
IDLE_SECONDS = 60  # one round of reading the schemas, for which each connects anew
FLOOD_MESSAGES, FLOOD_LINES = 4000, 10_000
FLOODS = {"every field": workload.EVENT_COLUMNS, "one field": "id UInt64"}


def settings_of(broker: Broker, table: str, **more: Any) -> dict[str, Any]:
    return {"inputSubscription": broker.subscription, "clickHouseTable": table, **more}


class Crowd:
    """The pipelines beside the rig's own, each with a subscription and a table."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        names = [f"quiet_{number}" for number in range(1, PIPELINES)]
        self._brokers = {name: rig.broker.add_subscription(name) for name in names}
        for name in names:
            rig.new_table(name=name)

    @contextlib.contextmanager
    def running(self) -> Iterator[Process]:
        """Each of them has stored a row, and so holds all that a pipeline in use does."""
        rig, brokers = self._rig, self._brokers.values()
        others = {name: settings_of(broker, name, windowSeconds=1)
                  for name, broker in self._brokers.items()}
        rig.new_table()
        with rig.running(rig.pubhouse, pipelines={"events": {}, **others}) as process:
            for broker in brokers:
                broker.publish_all(payloads("events", 1))
            process.wait_until(lambda: not any(broker.unacked_count for broker in brokers))
            yield process


def measure_idle(rig: Rig, crowd: Crowd, report: Report) -> None:
    wait = rig.scaled(IDLE_SECONDS)
    with crowd.running() as process:
        time.sleep(CALM_SECONDS)
        before = cpu_seconds(process)
        time.sleep(wait)
        share, memory = (cpu_seconds(process) - before) / wait, process.memory() / MIB
    report.add(f"{PIPELINES} idle: share of a core", "", f"{share:.2%}", "")
    report.add(f"{PIPELINES} idle: memory", "", mebibytes(memory), "")


def move_in_crowd(rig: Rig, crowd: Crowd, events: list[Message]) -> Cost:
    with crowd.running() as process:
        return rig.drain(process, events)


def measure_busy(rig: Rig, crowd: Crowd, report: Report) -> None:
    events = rig.events(BACKLOG)
    runs = [partial(rig.move, rig.pubhouse, events), partial(move_in_crowd, rig, crowd, events)]
    alone, beside = (statistics.median(cost.cpu for cost in costs)
                     for costs in take_turns(runs, 3 * rig.rounds))
    report.add(f"One busy of {PIPELINES}: CPU a message", micros(alone), micros(beside),
               f"{beside / alone - 1:+.0%}")


def publish_beside(rig: Rig, flood: Broker, messages: list[Message], columns: str) -> Steady:
    """The flood goes to a Null table, so that pubhouse is the limit and not the server."""
    rig.clickhouse.execute("DROP VIEW IF EXISTS flood_view")
    rig.clickhouse.execute("DROP TABLE IF EXISTS flood")
    rig.clickhouse.create_table(columns, "flood", engine="Null")
    rig.clickhouse.create_empty_view("flood")
    flood.messages = messages
    flood.seek()
    result = publish_steadily(rig, rig.pubhouse, pipelines={"events": {}, "flood": settings_of(
        flood, "flood", splitMessages=True, unknownFields="ignore")})
    assert not messages or 0 < len(flood.acked) < len(messages), "the flood did not last"
    assert rig.clickhouse.count("dead_letters") == 0
    return result


def measure_floods(rig: Rig, report: Report) -> None:
    """A few events over and over pack so well that the broker has little to do."""
    flood = rig.broker.add_subscription("flood")
    lines = itertools.islice(itertools.cycle(payloads("events", 20)), FLOOD_LINES)
    messages = flood.publish_all([gzip.compress(b"\n".join(lines))] * FLOOD_MESSAGES)
    runs = [partial(publish_beside, rig, flood, [], workload.EVENT_COLUMNS),
            *(partial(publish_beside, rig, flood, messages, each) for each in FLOODS.values())]
    calm, *flooded = (Steady(*medians(map(astuple, results)))
                      for results in take_turns(runs, max(rig.rounds // 3, 1)))
    for name, run in zip(FLOODS, flooded):
        report.add(f"p99 beside a flood that stores {name}, at "
                   f"{percent(run.cpu * STEADY_RATE / MILLION)} of a core", seconds(calm.p99),
                   seconds(run.p99), f"{(run.p99 - calm.p99) * 1000:+.0f} ms")


def pipelines(rig: Rig) -> Report:
    """What do the pipelines of one process cost each other?

    All use TLS with the system's roots. Each of the 50 has a subscription and a table, and has
    stored a row. The idle minute includes one reading of the schemas. The busy one has the
    backlog, and takes three times the rounds. For the delay, one pipeline gets events as in
    `steady`, while another has a backlog of gzip messages of 10,000 lines each, for a Null
    table. The aims are under 1% of a core and 100 MiB when idle, at most 10% more CPU for the
    busy one, and under 200 ms more delay.
    """
    rig.use_tls()
    rig.use_system_roots("clickHouseCaFile", "pubsubCaFile")
    crowd, report = Crowd(rig), Report(["", "Alone", "With the others", "Difference"])
    measure_idle(rig, crowd, report)
    measure_busy(rig, crowd, report)
    measure_floods(rig, report)
    return report
