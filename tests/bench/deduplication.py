"""What `deduplicateMessages` costs on a large table whose key is of no help to a lookup."""

from . import workload
from .report import micros, table, target, thousands
from .rig import EVENTS_ENGINE, MILLION, Cost, Rig

OLD_ROWS = 20 * MILLION
BACKLOG = 300_000
ROUNDS = 5  # rates vary more than CPU times do
COLUMNS = (f"{workload.EVENT_COLUMNS}, _message_id String, _publish_time DateTime64(6),"
           " PROJECTION pubhouse_ids (SELECT _publish_time, _message_id ORDER BY _publish_time)")
BATCHES = {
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
        FROM numbers({OLD_ROWS})""", min_insert_block_size_rows=OLD_ROWS // 4,
                           min_insert_block_size_bytes=0)
    rig.clickhouse.execute("OPTIMIZE TABLE history FINAL")


def run(rig: Rig, batch: str, deduplicate: bool) -> Cost:
    backlog = rig.events[:BACKLOG]
    with rig.running(deduplicateMessages=deduplicate, **BATCHES[batch]) as process:
        cost = rig.drain(process, backlog)
    assert rig.clickhouse.count() == OLD_ROWS + BACKLOG
    return cost


def run_new(rig: Rig, batch: str, deduplicate: bool) -> Cost:
    rig.new_table(COLUMNS)
    rig.clickhouse.execute("ALTER TABLE events ATTACH PARTITION tuple() FROM history")
    return run(rig, batch, deduplicate)


def deduplication(rig: Rig) -> str:
    """`deduplicateMessages`, with 20 million rows in the table"""
    fill_history(rig)
    new = {batch: [(run_new(rig, batch, False), run_new(rig, batch, True)) for _ in range(ROUNDS)]
           for batch in BATCHES}
    rig.clickhouse.execute("OPTIMIZE TABLE events FINAL")  # buries the backlog among the old rows
    rows = []
    for batch in BATCHES:
        off, on = map(Cost.median, zip(*new[batch]))
        again = Cost.median(run(rig, batch, True) for _ in range(ROUNDS))
        for label, cost in (("Off", off), ("On", on), ("On, all redelivered", again)):
            share = cost.rate / off.rate
            verdict = f" ({target('70%', share >= 0.7)})" if cost is on else ""
            rows.append([batch, label, thousands(cost.rate), f"{share:.0%}{verdict}",
                         micros(cost.cpu), micros(cost.server_cpu)])
    rig.clickhouse.execute("DROP TABLE history, events SYNC")
    return table(["Batches", "Setting", "Messages a second", "Of that without (target)",
                  "CPU a message", "ClickHouse's CPU"], rows)
