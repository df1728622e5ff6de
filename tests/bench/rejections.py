"""What it costs when a CONSTRAINT of the table rejects some of the rows."""

import time

from support.pubhouse import Pubhouse
from support.subscription import Message

from . import programs, workload
from .report import Report, seconds, whole
from .rig import Rig, medians

BACKLOG = 50_000
TIME_LIMIT = 15  # seconds; the time of a longer run is estimated from what it has done by then
CASES = {"None": 0, "1 in 100": 100, "1 in 2": 2}


def run(rig: Rig, runner: Pubhouse, events: list[Message], one_in: int,
        phase: float) -> tuple[float, int]:
    """Returns the seconds until the last ack, and the parts that the INSERTs made.

    Windows close on the clock, so the time depends on the `phase` of a second at which it starts.
    """
    allowed = f"id % {one_in} != 0" if one_in else "id >= 0"
    rig.new_table(f"{workload.EVENT_COLUMNS}, CONSTRAINT allowed CHECK {allowed}")
    rig.clickhouse.execute("TRUNCATE TABLE dead_letters")
    with rig.running(runner, windowSeconds=1) as process:
        time.sleep((phase - time.time()) % 1)
        start = time.monotonic()
        rig.offer(events)
        finished = rig.await_acks(process, len(events), TIME_LIMIT)
        share = max(len(rig.broker.acked), 1) / len(events)
        elapsed = time.monotonic() - start
    if finished:
        check_rows(rig, len(events), len(events) // one_in if one_in else 0)
    parts = rig.clickhouse.value("SELECT max(max_block_number) FROM system.parts"
                                 " WHERE database = currentDatabase() AND table = 'events'")
    return elapsed / share, round(parts / share)


def duration(elapsed: float) -> str:
    return seconds(elapsed) if elapsed < TIME_LIMIT else f"{elapsed:.0f} s, estimated"


def check_rows(rig: Rig, count: int, rejected: int) -> None:
    found = rig.clickhouse.rows("""
        SELECT count(), uniqExact(id), sum(is_dead) FROM (
            SELECT id, 0 AS is_dead FROM events UNION ALL
            SELECT JSONExtractUInt(raw_message, 'id'), 1 FROM dead_letters)""")[0]
    assert found == (count, count, rejected), f"(rows, ids, dead letters) = {found}"


def rejections(rig: Rig) -> Report:
    """What if ClickHouse rejects some rows?

    A CONSTRAINT rejects some of 50,000 events, which become dead letters. The time is until the
    last ack, with `windowSeconds: 1`. Each INSERT that is stored makes a part, which the server
    must merge later.
    """
    events, runners = rig.events(BACKLOG), (rig.pubhouse, rig.runner(programs.reference()))
    report, times = Report(["Rows rejected", "Time", "Ratio", "Parts made"]), []
    for name, one_in in CASES.items():
        rounds = [[run(rig, runner, events, one_in, n / rig.rounds) for runner in runners]
                  for n in range(rig.rounds)]
        (elapsed, parts), (former_time, former_parts) = map(medians, zip(*rounds))
        times.append(elapsed)
        report.add(name, duration(elapsed), f"{elapsed / times[0]:.1f}", whole(parts))
        report.compare(f"{name}: time", elapsed, former_time, duration)
        report.compare(f"{name}: parts", parts, former_parts, whole)
    return report
