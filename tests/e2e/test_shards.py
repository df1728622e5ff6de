"""Distributed tables whose shards are servers of their own."""

import contextlib
import signal

import pytest

from support.findings import findings, statements
from support.proxy import Proxy
from support.subscription import numbered

SHARD_IS_DOWN = "Connection refused|connection tries failed"


def test_a_shard_that_is_down_delays_rows_and_repeats_none(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64", "id")
    process = pubhouse.start(batchRowCount=100, logLevel="debug")
    cluster.shards[1].kill()
    process.signal(signal.SIGHUP)
    process.wait_event("cannot read the shards")
    broker.publish_all(numbered(100))
    process.wait_event(SHARD_IS_DOWN, level="warn")
    cluster.shards[1].start()
    broker.wait_acked()
    assert cluster.front.ids() == list(range(100))
    assert not process.events("carry a token")


def test_it_starts_while_a_shard_is_down(pubhouse, cluster):
    cluster.create_distributed_table("id UInt64", "id")
    cluster.shards[1].kill()
    process = pubhouse.start(schemaRefreshSeconds=1)
    assert process.events("did not all answer.*no token", level="warn")
    cluster.shards[1].start()
    process.wait_event("carry a token from now on")


def test_shards_with_a_view_into_another_distributed_table(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64", "id")
    cluster.create_distributed_table("id UInt64", "intDiv(id, 2)", "pairs")
    for shard in cluster.shards:
        shard.execute("CREATE MATERIALIZED VIEW pairing TO pairs AS SELECT id FROM events_local")
    pubhouse.start(batchRowCount=100, clickHouseSettings={"prefer_localhost_replica": 0})
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert cluster.front.ids("pairs") == list(range(100))


def test_an_unknown_error_from_a_shard_is_an_outage(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64", "id")
    process = pubhouse.start(batchRowCount=4, maxRetries=0)
    cluster.shards[1].create_table("id UInt64", "events_local", engine="Merge(default, '^$')")
    broker.publish_all(numbered(4))
    process.wait_until(lambda: process.events("stalled") or broker.acked, "a stall")
    cluster.shards[1].create_table("id UInt64", "events_local")
    broker.wait_acked()
    assert (set(cluster.front.ids()), cluster.front.dead_letters()) == ({0, 1, 2, 3}, {})


def test_shards_with_narrower_columns_are_refused(pubhouse, cluster):
    cluster.create_distributed_table(
        "id UInt64, n UInt8, s String, t Tuple(a UInt8, n String), gone String", "id")
    cluster.shards[1].create_table(
        "t Tuple(a UInt8, n String), id UInt32, n Nullable(Int64), s LowCardinality(String)",
        "events_local", deduplicating=True)
    narrower, missing = findings(pubhouse.run("check"), "error", "on a shard")
    assert "id is UInt64, but UInt32" in narrower and "gone is String, but missing" in missing


WIDER = [
    ("UInt32", "Int64"), ("UInt32", "Float64"), ("UInt8", "Decimal(5, 2)"), ("Bool", "UInt8"),
    ("Decimal(9, 2)", "Decimal(18, 4)"), ("DateTime", "DateTime64(3, 'Asia/Tokyo')"),
    ("Date", "Date32"), ("Enum8('a' = 1)", "Enum16('a' = 1, 'b' = 2)"), ("UUID", "String"),
    ("Array(UInt8)", "Array(Nullable(UInt16))"), ("Map(String, Int8)", "Map(String, Int16)"),
    ("Tuple(a Int8, b String)", "Tuple(b String, a Int16)"), ("IPv4", "IPv6"),
    ("UInt64", "SimpleAggregateFunction(sum, UInt64)"), ("FixedString(2)", "String")]
NARROWER = [
    ("Int8", "UInt64"), ("UInt64", "Int64"), ("Int64", "Float64"), ("UInt8", "Decimal(4, 2)"),
    ("Float64", "Float32"), ("Decimal(9, 2)", "Decimal(9, 1)"), ("Decimal(9, 2)", "Decimal(9, 3)"),
    ("DateTime64(6)", "DateTime64(3)"), ("DateTime", "Date"), ("Date32", "Date"), ("UInt8", "Bool"),
    ("Enum8('a' = 1)", "Enum8('b' = 1)"), ("Nullable(String)", "String"), ("String", "UInt8"),
    ("Array(UInt16)", "Array(UInt8)"), ("Tuple(a Int8, b Int8)", "Tuple(a Int8, c Int8)"),
    ("String", "FixedString(2)")]


@pytest.mark.parametrize("holds, pairs", [(True, WIDER), (False, NARROWER)],
                         ids=["wider", "narrower"])
def test_which_types_a_shard_may_have(pubhouse, clickhouse, holds, pairs):
    here, there = (", ".join(f"c{n} {pair[side]}" for n, pair in enumerate(pairs))
                   for side in (0, 1))
    clickhouse.create_distributed_table(here, "1")
    clickhouse.execute(f"CREATE OR REPLACE TABLE shard_2.events ({there}) ENGINE = Log")
    refused = findings(pubhouse.run("check"), "error", "on a shard")
    assert len(refused) == (0 if holds else len(pairs)), refused


def test_the_statements_for_shards_can_be_pasted(pubhouse, cluster):
    cluster.create_distributed_table("id UInt64", "id", deduplicating=False)
    warning, = findings(pubhouse.run("check"), "warning", "on each shard")
    error, = findings(pubhouse.run("check", deduplicateMessages=True), "error")
    on_shards, here = error.split("then here:")
    for shard in cluster.shards:
        for statement in statements(warning) + statements(on_shards):
            shard.execute(statement)
    for statement in statements(here):
        cluster.front.execute(statement)
    assert not findings(pubhouse.run("check"), "warning", "on each shard")
    assert pubhouse.run("check", deduplicateMessages=True).status == 0


def test_the_alter_for_an_unknown_field_points_to_the_shards(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64", "id")
    process = pubhouse.start(batchRowCount=1)
    broker.publish({"id": 1, "extra": 5})
    alter = process.wait_event("unknown field")["fix"]
    assert "the shards' table first" in alter
    cluster.front.execute(alter)


@pytest.mark.heavy
def test_a_batch_keeps_its_token_when_a_shard_dies_just_after_a_new_column(pubhouse, broker,
                                                                           cluster):
    """The dead shard counts as it was last seen, without the column, so nothing is sent."""
    cluster.create_distributed_table("id UInt64", "id")

    def alter_commit_and_die(request, forward):
        for server, table in [*((shard, "events_local") for shard in cluster.shards),
                              (cluster.front, "events")]:
            server.execute(f"ALTER TABLE {table} ADD COLUMN more Nullable(String)")
        forward(request)
        cluster.shards[0].kill()

    with contextlib.closing(Proxy(cluster.front.port)) as proxy:
        proxy.inject(alter_commit_and_die, times=1)
        process = pubhouse.start(clickHouseUrl=proxy.url, batchRowCount=100,
                                 schemaRefreshSeconds=1)
        broker.publish_all(numbered(100))
        process.wait_event("write failed.*a shard is down, and counts as it was last seen")
        cluster.start()
        broker.wait_acked()
    assert cluster.front.ids() == list(range(100))
