"""The part that measures all that ClickHouse spends on a steady stream."""

import time
from functools import partial

from support.pubhouse import Pubhouse
from support.waiting import wait_until

from . import programs
from .pipelines import BACKLOG
from .report import Report, mebibytes, micros
from .rig import MIB, MILLION, Rig, cpu_seconds, medians, payloads, take_turns

RATE = 20_000
AT_ONCE = 200  # messages that are published together
VIEW = ("CREATE MATERIALIZED VIEW totals ENGINE = SummingMergeTree ORDER BY (day, country, event)"
        " AS SELECT day, country, event, count() AS events, sum(price) AS revenue FROM events"
        " GROUP BY day, country, event")


def await_merges(rig: Rig) -> None:
    def state() -> list[tuple[int, ...]]:
        return rig.clickhouse.rows(
            "SELECT (SELECT count() FROM system.merges), count() FROM system.parts"
            " WHERE active AND database = currentDatabase()")

    def is_calm() -> bool:
        before = state()
        time.sleep(0.5)
        return before[0][0] == 0 and state() == before

    wait_until(is_calm, "the merges to end")


def stream(rig: Rig, runner: Pubhouse, has_view: bool) -> list[float]:
    """The microseconds a row of the server and of the process, INSERTs a second, and peak MiB."""
    events = payloads("events", rig.scaled(BACKLOG))
    rig.clickhouse.execute("DROP VIEW IF EXISTS totals SYNC")
    rig.new_table()
    if has_view:
        rig.clickhouse.execute(VIEW)
    earlier = len(rig.clickhouse.logged_inserts("1"))
    with rig.running(runner) as process:
        start, server, own = time.time(), cpu_seconds(rig.clickhouse), cpu_seconds(process)
        for at in range(0, len(events), AT_ONCE):
            time.sleep(max(0, start + at / RATE - time.time()))
            rig.broker.publish_all(events[at:at + AT_ONCE])
        assert rig.await_acks(process, len(events)), process.stderr
        await_merges(rig)
        server, own = cpu_seconds(rig.clickhouse) - server, cpu_seconds(process) - own
        peak = process.memory("VmHWM")
    rig.check_rows(len(events))
    if has_view:
        assert rig.clickhouse.value("SELECT sum(events) FROM totals") == len(events)
    inserts = len(rig.clickhouse.logged_inserts("1")) - earlier
    return [server * MILLION / len(events), own * MILLION / len(events),
            inserts * RATE / len(events), peak / MIB]


def server(rig: Rig) -> Report:
    """What do 20,000 messages a second cost ClickHouse?

    Events are published at that rate for 20 seconds. The server's CPU is that of its whole
    process until its merges have ended. The view sums the events by day, country and kind.
    """
    report = Report(["Table", "INSERTs a second", "ClickHouse's CPU a row, with merges",
                     "pubhouse's CPU", "Its peak memory"])
    runners = rig.pubhouse, rig.runner(programs.reference())
    for name, has_view in ("Plain", False), ("With a view", True):
        runs = [partial(stream, rig, runner, has_view) for runner in runners]
        (cpu, own, inserts, peak), (former, *_) = map(medians, take_turns(runs, rig.rounds))
        report.add(name, f"{inserts:.1f}", micros(cpu), micros(own), mebibytes(peak))
        report.compare(f"{name}: ClickHouse's CPU", cpu, former, micros)
    return report
