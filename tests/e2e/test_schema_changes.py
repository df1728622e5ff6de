"""The table is altered while pubhouse runs."""

import signal
import time

import pytest

from support.proxy import lose_reply
from support.subscription import numbered


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64, value UInt32, kind Enum8('a' = 1) DEFAULT 'a'")


@pytest.mark.parametrize("refresh", [0, 1])
@pytest.mark.parametrize("change", [
    "ADD COLUMN extra UInt8 FIRST",
    "DROP COLUMN kind",
    "MODIFY COLUMN kind Enum8('z' = 0, 'a' = 1) DEFAULT 'a'",
    "MODIFY COLUMN value Float32",
    "MODIFY COLUMN value UInt64",
    "MODIFY COLUMN value UInt32 MATERIALIZED 7",
], ids=["add", "drop", "enum", "float", "wider", "materialized"])
def test_an_alter_under_load_changes_no_value(pubhouse, broker, clickhouse, refresh, change):
    pubhouse.start(batchRowCount=70, schemaRefreshSeconds=refresh)
    for first in range(0, 1000, 50):
        broker.publish_all(numbered(first, first + 50, value=7, kind="a"))
        if first == 500:
            clickhouse.execute(f"ALTER TABLE events {change}")
        time.sleep(0.02)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, value FROM events ORDER BY id") == [
        (number, 7) for number in range(1000)]


@pytest.mark.parametrize("refresh", [0, 1])
def test_a_rename_under_load_changes_no_value(pubhouse, broker, proxy, clickhouse, refresh):
    """The server itself loses the values of an INSERT or a merge that runs during a RENAME, so here
    the INSERTs that meet it are still on their way."""
    clickhouse.execute(
        "ALTER TABLE events MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1")
    process = pubhouse.start(batchRowCount=70, schemaRefreshSeconds=refresh)
    broker.publish_all(numbered(490, value=7, amount=7))
    broker.wait_acked()
    gate = proxy.hold()
    broker.publish_all(numbered(490, 1000, value=7, amount=7))
    process.wait_until(lambda: len(gate.arrived) == 2)
    clickhouse.execute("ALTER TABLE events RENAME COLUMN value TO amount")
    gate.open()
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, amount FROM events ORDER BY id") == [
        (number, 7) for number in range(1000)]
    assert process.events("rename", level="warn", column="amount")


@pytest.mark.parametrize("trigger", ["timer", "HUP"])
def test_an_added_column_is_filled_for_held_messages_too(pubhouse, broker, clickhouse, trigger):
    process = pubhouse.start(windowSeconds=None, batchRowCount=3,
                             schemaRefreshSeconds=int(trigger == "timer"))
    broker.publish({"id": 1, "value": 0, "extra": 5})
    process.wait_received(1)
    clickhouse.execute("ALTER TABLE events ADD COLUMN extra UInt8")
    if trigger == "HUP":
        process.signal(signal.SIGHUP)
    process.wait_event("extra.*restart|restart.*extra", level="warn")
    broker.publish_all([{"id": 2, "value": 0, "extra": 6}, {"id": 3, "value": 0}])
    broker.wait_acked()
    assert clickhouse.column("SELECT extra FROM events ORDER BY id") == [5, 6, 0]


def test_a_renamed_column_is_not_filled_with_zeros(pubhouse, broker, clickhouse):
    pubhouse.start(schemaRefreshSeconds=0)
    clickhouse.execute("ALTER TABLE events RENAME COLUMN value TO amount")
    broker.publish_all([{"id": 1, "value": 7}, {"id": 2, "amount": 8}])
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, amount FROM events") == [(2, 8)]
    error, = clickhouse.dead_letters().values()
    assert "amount" in error


@pytest.mark.parametrize("change, fields", [
    ("MODIFY COLUMN kind Enum8('a' = 1, 'b' = 2)", {"value": 1, "kind": "b"}),
    ("MODIFY COLUMN value Int64", {"value": -1}),
    ("MODIFY COLUMN value DEFAULT 3", {}),
    ("DROP COLUMN value", {}),
], ids=["enum", "wider", "default", "drop"])
def test_no_dead_letter_rests_on_an_old_schema(pubhouse, broker, clickhouse, change, fields):
    process = pubhouse.start(schemaRefreshSeconds=0)
    clickhouse.execute(f"ALTER TABLE events {change}")
    time.sleep(2.1)  # a schema may be two seconds old
    broker.publish({"id": 1, **fields})
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == ([1], {})
    assert process.events(change.split()[2]), "the change is logged"


def test_a_flood_of_bad_messages_does_not_flood_the_server(pubhouse, broker, proxy):
    pubhouse.start()
    before, started = len(proxy.requests), time.monotonic()
    for _ in range(100):
        broker.publish({"id": "bad"})
        time.sleep(0.01)
    broker.wait_acked()
    reads = sum(not request.is_insert for request in proxy.requests[before:])
    assert reads <= 4 * (time.monotonic() - started + 1)


def test_a_held_message_that_no_longer_fits_is_dead_lettered(pubhouse, broker, clickhouse):
    process = pubhouse.start(windowSeconds=None, batchRowCount=1000, schemaRefreshSeconds=0)
    broker.publish_all([{"id": 1, "value": 255}, {"id": 2, "value": 256}])
    process.wait_received(2)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN value UInt8")
    assert process.stop() == 0
    assert broker.unacked_count == 0
    assert clickhouse.rows("SELECT id, value FROM events") == [(1, 255)]
    assert list(clickhouse.dead_letters()) == [b'{"id": 2, "value": 256}']


@pytest.mark.parametrize("change, new_token", [("MODIFY COLUMN value Float32", True),
                                               ("ADD COLUMN extra UInt8", False)])
def test_a_batch_that_may_be_stored_changes_only_if_it_must(pubhouse, broker, proxy, clickhouse,
                                                            change, new_token):
    def alter_and_lose_reply(request, forward):
        lose_reply(request, forward)
        clickhouse.execute(f"ALTER TABLE events {change}")
        process.signal(signal.SIGHUP)

    proxy.inject(alter_and_lose_reply, times=1)
    process = pubhouse.start(batchRowCount=1)
    broker.publish({"id": 1, "value": 7})
    broker.wait_acked()
    assert set(clickhouse.column("SELECT value FROM events")) == {7}
    assert (proxy.inserts()[0].token != proxy.inserts()[-1].token) == new_token
    assert bool(process.events("rows.*repeat", level="warn")) == new_token


def test_a_column_that_cannot_be_filled_is_waited_out(pubhouse, broker, clickhouse):
    process = pubhouse.start(schemaRefreshSeconds=1)
    clickhouse.execute("ALTER TABLE events DROP COLUMN value,"
                       " ADD COLUMN total AggregateFunction(sum, UInt8)")
    broker.publish({"id": 1, "value": 7})
    process.wait_event("total")
    clickhouse.execute("ALTER TABLE events DROP COLUMN total")
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == ([1], {})


def test_the_dead_letter_table_may_be_altered_too(pubhouse, broker, clickhouse):
    pubhouse.start(schemaRefreshSeconds=0)
    clickhouse.execute("ALTER TABLE dead_letters MODIFY COLUMN failed_at DateTime('Asia/Tokyo'),"
                       " MODIFY COLUMN error_message LowCardinality(String)")
    broker.publish("bad")
    broker.wait_acked()
    assert list(clickhouse.dead_letters()) == [b"bad"]
