"""A materialized view gets every row, and a row that it throws on takes no others with it."""

import pytest

from support.proxy import lose_reply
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


@pytest.mark.parametrize("engine", ["Null", "MergeTree ORDER BY id"])
def test_a_row_that_a_view_throws_on_in_a_backlog(pubhouse, broker, clickhouse, engine):
    clickhouse.create_table("id UInt64", engine=engine)
    create_view(clickhouse, "SELECT id FROM events WHERE NOT throwIf(id = 7500)")
    broker.publish_all(numbered(10_000))
    pubhouse.start(windowSeconds=None, insertConcurrency=1)
    broker.wait_acked()
    assert clickhouse.count("dead_letters") == 1
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM copies") == [(9999, 9999)]


@pytest.mark.heavy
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


def test_a_view_that_fails_on_every_row_makes_no_dead_letters(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_table("id UInt64", "joined")
    clickhouse.execute("INSERT INTO joined SELECT number FROM numbers(5000)")
    create_view(clickhouse, "SELECT id FROM events LEFT JOIN joined USING id")
    broker.publish_all(numbered(10))
    process = pubhouse.start(batchRowCount=10, maxRetries=0,
                             clickHouseSettings={"max_rows_in_join": 1000})
    process.wait_until(lambda: process.events("stalled") or broker.acked, "a stall")
    assert not broker.acked
    clickhouse.execute("TRUNCATE joined")
    broker.wait_acked()
    assert clickhouse.ids() == clickhouse.ids("copies") == list(range(10))


def test_rows_that_repeat_in_a_view_are_warned_of(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(f"id UInt64, {IDENTITY}", deduplicating=True)
    create_view(clickhouse, "SELECT id FROM events")
    clickhouse.execute("ALTER TABLE copies RESET SETTING non_replicated_deduplication_window")
    pubhouse.settings["deduplicateMessages"] = True
    assert "a view's table does not deduplicate" in pubhouse.run("check").output
    proxy.inject(lose_reply, times=1)
    broker.publish({"id": 1})
    process = pubhouse.start()
    broker.wait_acked()
    assert clickhouse.ids() == [1] and process.events("views.*may repeat", level="warn")


@pytest.mark.parametrize("select, key, settings, has_token", [
    ("SELECT id FROM events ARRAY JOIN [1] AS n", "id", {}, True),
    ("SELECT id FROM events", "id", {"insertDistributedSync": False}, False),
    ("SELECT id FROM events JOIN other USING id", "id", {}, False),
    ("SELECT id FROM events WHERE id IN (SELECT id FROM other)", "id", {}, False),
    ("SELECT id FROM events", "cityHash64(at)", {}, False),
], ids=["array join", "in the background", "join", "subquery", "CURRENT_TIMESTAMP"])
def test_a_token_needs_the_same_rows_on_each_shard_at_every_try(
        pubhouse, broker, proxy, clickhouse, select, key, settings, has_token):
    for table in "events", "other":
        clickhouse.create_table("id UInt64", table, deduplicating=True)
    clock = "" if key == "id" else ", at DateTime DEFAULT CURRENT_TIMESTAMP"
    clickhouse.create_distributed_table("id UInt64" + clock, key, "spread")
    clickhouse.execute(f"CREATE MATERIALIZED VIEW spreading TO spread AS {select}")
    broker.publish({"id": 1})
    process = pubhouse.start(**settings)
    broker.wait_acked()
    assert bool(proxy.inserts()[0].token) == has_token == (not process.events("no token"))


def test_a_buffer_behind_a_view_is_warned_of(pubhouse, clickhouse):
    for table in "events", "lasting":
        clickhouse.create_table("id UInt64", table)
    clickhouse.create_table("id UInt64", "buffered",
                            engine="Buffer(currentDatabase(), lasting, 1, 9, 9, 9, 9, 999, 999)")
    clickhouse.execute("CREATE MATERIALIZED VIEW buffering TO buffered AS SELECT id FROM events")
    assert pubhouse.start().events("Buffer table buffered", level="warn")
