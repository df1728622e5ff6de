"""A materialized view gets every row, and a row that it throws on takes few others with it."""

import pytest

from support.subscription import numbered
from support.waiting import wait_until

IDENTITY = "_message_id String, _publish_time DateTime64(6)"


def create_view(clickhouse, select):
    clickhouse.create_table("id UInt64", "copies", deduplicating=True)
    clickhouse.execute(f"CREATE MATERIALIZED VIEW copying TO copies AS {select}")


@pytest.mark.parametrize("fault", ["KILL QUERY", "kill -9"])
def test_deduplicate_messages_does_not_starve_a_view(pubhouse, broker, clickhouse, fault):
    clickhouse.create_table(f"id UInt64, {IDENTITY}", deduplicating=True)
    create_view(clickhouse, "SELECT id FROM events WHERE NOT sleepEachRow(0.025)")
    broker.publish_all(numbered(100))
    pubhouse.start(batchRowCount=100, deduplicateMessages=True)
    wait_until(lambda: clickhouse.value(
        "SELECT count() FROM system.processes WHERE query_kind = 'Insert' AND elapsed > 0.3"))
    if fault == "KILL QUERY":
        clickhouse.execute("KILL QUERY WHERE query_kind = 'Insert'")
    else:
        clickhouse.kill()
        clickhouse.start()
    broker.wait_acked()
    assert clickhouse.ids() == clickhouse.ids("copies") == list(range(100))


@pytest.mark.parametrize("engine, taken", [("Null", 1), ("MergeTree ORDER BY id", 1000)])
def test_a_row_that_a_view_throws_on_in_a_backlog(pubhouse, broker, clickhouse, engine, taken):
    clickhouse.create_table("id UInt64", engine=engine)
    create_view(clickhouse, "SELECT id FROM events WHERE NOT throwIf(id = 7500)")
    broker.publish_all(numbered(10_000))
    pubhouse.start(windowSeconds=None, insertConcurrency=1)
    broker.wait_acked()
    assert clickhouse.count("dead_letters") == taken
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM copies") == [(10_000 - taken,) * 2]


@pytest.mark.parametrize("deduplicate, most", [(False, 3100), (True, 1999)])
def test_a_row_that_a_shard_rejects_makes_few_copies(pubhouse, broker, cluster, deduplicate, most):
    cluster.create_distributed_table(f"id UInt64, {IDENTITY}", "id")
    for shard in cluster.shards:
        shard.execute("ALTER TABLE events_local ADD CONSTRAINT lucky CHECK id != 1313")
    broker.publish_all(numbered(2000))
    pubhouse.start(batchRowCount=2000, windowSeconds=None, deduplicateMessages=deduplicate)
    broker.wait_acked()
    (rows, distinct), = cluster.front.rows("SELECT count(), uniqExact(id) FROM events")
    assert distinct == 1999 and rows <= most
    assert list(cluster.front.dead_letters()) == [b'{"id": 1313}']
