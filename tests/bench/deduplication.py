"""What `deduplicateMessages` costs on a large table whose key is of no help to a lookup."""

from functools import partial

from support.pubhouse import Pubhouse
from support.subscription import Message

from . import programs, workload
from .report import Report, micros, percent, thousands
from .rig import EVENTS_ENGINE, MILLION, Cost, Rig

OLD_ROWS = 20 * MILLION
BACKLOG = 200_000
COLUMNS = (f"{workload.EVENT_COLUMNS}, _message_id String, _publish_time DateTime64(6),"
           " PROJECTION pubhouse_ids (SELECT _publish_time, _message_id ORDER BY _publish_time)")
BATCHES: dict[str, dict[str, object]] = {
    "The defaults": {},
    "10,000 rows": {"batchRowCount": 10_000, "windowSeconds": 1},
    "1,000 rows": {"batchRowCount": 1000, "windowSeconds": 1},
}


def fill_history(rig: Rig) -> None:
    """Yesterday's rows, in one part. Columns that no lookup reads are left at their defaults."""
    rig.clickhouse.create_table(COLUMNS, "history", engine=EVENTS_ENGINE)
    rig.clickhouse.execute(f"""
        INSERT INTO history (id, user_id, _message_id, _publish_time)
        SELECT {MILLION} + number, cityHash64(number) % 10000000,
               toString(20000000000000000 + number),
               addMicroseconds(toDateTime64(now() - INTERVAL 1 DAY, 6), number * 4000)
        FROM numbers({rig.scaled(OLD_ROWS)})""", min_insert_block_size_rows=OLD_ROWS // 4,
                           min_insert_block_size_bytes=0)
    rig.clickhouse.execute("OPTIMIZE TABLE history FINAL")


def run(rig: Rig, runner: Pubhouse, events: list[Message], batch: str, deduplicate: bool) -> Cost:
    rig.new_table(COLUMNS)
    rig.clickhouse.execute("ALTER TABLE events ATTACH PARTITION tuple() FROM history")
    with rig.running(runner, deduplicateMessages=deduplicate, **BATCHES[batch]) as process:
        return rig.drain(process, events)


def deduplication(rig: Rig) -> Report:
    """What does `deduplicateMessages` cost?

    200,000 events go into a table with 20 million rows that are a day older. It has the
    projection that the manual recommends, and a key that does not help a lookup. The setting
    also extends every lease before its INSERT, which here is work for the same cores, and for a
    broker that is already the slowest part.
    """
    fill_history(rig)
    events = rig.events(BACKLOG)
    runners = {"now": rig.pubhouse, "reference": rig.runner(programs.reference())}
    report = Report(["Batches", "Messages a second", "Of the rate without", "CPU a message",
                     "ClickHouse's CPU", "ClickHouse's CPU without"])
    for batch, settings in BATCHES.items():
        names = list(runners) if settings else ["now"]
        costs = rig.medians({(name, on): partial(run, rig, runners[name], events, batch, on)
                             for name in names for on in (False, True)})
        share = {name: costs[name, True].rate / costs[name, False].rate for name in names}
        cost = costs["now", True]
        report.add(batch, thousands(cost.rate), percent(share["now"]), micros(cost.cpu),
                   micros(cost.server_cpu), micros(costs["now", False].server_cpu))
        if "reference" in share:
            report.compare(f"{batch}: of the rate without", share["now"], share["reference"],
                           percent)
    return report
