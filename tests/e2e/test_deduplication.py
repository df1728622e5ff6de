"""deduplicateMessages: one row for each message, on a table that does not deduplicate."""

import re

import pytest

from support.network import Reply
from support.proxy import answer, cut, lose_reply, rows_for, server_error
from support.subscription import numbered
from support.waiting import stays, wait_until

IDENTITY = "_message_id String, _publish_time DateTime64(6)"


@pytest.fixture(autouse=True)
def deduplicating(pubhouse, clickhouse):
    clickhouse.create_table(f"id UInt64, {IDENTITY}")
    pubhouse.settings.update(deduplicateMessages=True, batchRowCount=100)


def is_lookup(request):
    return not request.is_insert and "_message_id" in request.sql


def store_then_seek(broker):
    broker.wait_acked()
    broker.seek()
    broker.wait_acked()


@pytest.mark.parametrize("deduplicate, copies", [(True, 1), (False, 2)])
def test_a_crash_between_insert_and_ack(pubhouse, broker, clickhouse, deduplicate, copies):
    pubhouse.settings["deduplicateMessages"] = deduplicate
    broker.fail("Acknowledge")
    broker.publish_all(numbered(200))
    first = pubhouse.start()
    wait_until(lambda: clickhouse.count() == 200)
    first.kill()
    broker.redeliver_abandoned()
    broker.heal()
    broker.publish_all(numbered(200, 250))
    pubhouse.start(batchRowCount=70)
    broker.wait_acked()
    assert clickhouse.ids() == sorted([*range(200)] * copies + [*range(200, 250)])


def test_a_lost_ack_is_counted_and_not_inserted(pubhouse, broker, proxy, clickhouse):
    broker.lose_acks = True
    broker.publish_all(numbered(100))
    process = pubhouse.start()
    wait_until(lambda: sum(len(call.request.ack_ids)
                           for call in broker.calls_of("Acknowledge")) == 100)
    broker.restart(grace=1)  # lets that call end
    broker.lose_acks = False
    broker.redeliver()
    broker.wait_acked()
    assert (clickhouse.ids(), len(proxy.inserts())) == (list(range(100)), 1)
    assert process.metrics()["duplicates-skipped"] == 100


@pytest.mark.parametrize("time_type", [
    "DateTime", "DateTime('Asia/Kolkata')", "DateTime64(0)", "DateTime64(3, 'America/New_York')",
    "DateTime64(6)", "DateTime64(9)", "Nullable(DateTime64(3))"])
def test_a_seek_with_any_precision_of_publish_time(pubhouse, broker, clickhouse, time_type):
    clickhouse.create_table(f"id UInt64, _message_id String, _publish_time {time_type}")
    offsets = [0, 1, 499_999_999, 999_999_999, 10**9, 86_400 * 10**9 + 123_456_789, -10**16]
    for number, offset in enumerate(offsets):
        broker.publish({"id": number}, publish_time_ns=1_768_469_400 * 10**9 + offset)
    pubhouse.start(batchRowCount=len(offsets))
    store_then_seek(broker)
    assert clickhouse.ids() == list(range(len(offsets)))


def test_a_table_may_have_the_name_under_which_the_ids_are_sent(pubhouse, broker, clickhouse):
    clickhouse.create_table(f"id UInt64, {IDENTITY}", "pubhouse_keys")
    broker.publish_all(numbered(100))
    pubhouse.start(clickHouseTable="pubhouse_keys")
    store_then_seek(broker)
    assert clickhouse.ids("pubhouse_keys") == list(range(100))


def test_a_publish_time_may_be_of_low_cardinality(pubhouse, broker, clickhouse):
    clickhouse.execute("CREATE OR REPLACE TABLE events (id UInt64, _message_id String,"
                       " _publish_time LowCardinality(DateTime)) ENGINE = MergeTree ORDER BY id",
                       allow_suspicious_low_cardinality_types=1)
    broker.publish_all(numbered(3))
    pubhouse.start(batchRowCount=3)
    store_then_seek(broker)
    assert clickhouse.ids() == [0, 1, 2]


def test_ids_that_a_column_would_round_are_refused(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, _message_id Float64, _publish_time DateTime")
    process = pubhouse.run("run")
    assert process.status == 1 and process.events("_message_id.*Float64", level="error")


def test_a_seek_over_many_scattered_messages(pubhouse, broker, clickhouse):
    for hour in range(2000):
        broker.publish_all(numbered(hour * 10, hour * 10 + 10),
                           publish_time_ns=(1_768_469_400 + hour * 3600) * 10**9)
    pubhouse.start(batchRowCount=20_000)
    store_then_seek(broker)
    assert clickhouse.ids() == list(range(20_000))


def test_equal_payloads_at_one_time_are_distinct_messages(pubhouse, broker, clickhouse):
    pubhouse.start(batchRowCount=1)
    for _ in range(3):
        broker.publish({"id": 7}, publish_time_ns=1_768_469_400 * 10**9)
        broker.wait_acked()
    assert clickhouse.ids() == [7, 7, 7]


@pytest.mark.parametrize("count", [2, 1], ids=["one batch", "two batches"])
def test_the_same_id_twice(pubhouse, broker, proxy, clickhouse, count):
    gate = proxy.hold()
    process = pubhouse.start(windowSeconds=None, batchRowCount=count)
    first = broker.publish({"id": 1})
    process.wait_received(1)
    second = broker.deliver_twice(first)
    other = broker.publish({"id": 2})
    process.wait_received(3)
    gate.open()
    wait_until(lambda: first.acked and second.acked and other.acked)
    assert clickhouse.ids() == [1, 2]


@pytest.mark.parametrize("fault", [lose_reply, cut])
def test_an_insert_with_an_unknown_outcome(pubhouse, broker, proxy, clickhouse, fault):
    proxy.inject(fault, times=1)
    broker.publish_all(numbered(100))
    pubhouse.start(insertTimeoutSeconds=3)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(100))


@pytest.fixture
def slow_inserts(clickhouse):
    """Each INSERT takes 2.5 s. Returns a function that waits until one is running."""
    clickhouse.create_table(f"id UInt64, {IDENTITY}, pause UInt8 MATERIALIZED sleepEachRow(0.025)")

    def wait_for_one():
        wait_until(lambda: clickhouse.value(
            "SELECT count() FROM system.processes WHERE query_kind = 'Insert' AND elapsed > 0.3"))
    return wait_for_one


def test_a_cut_connection_whose_insert_is_still_running(pubhouse, broker, proxy, clickhouse,
                                                        slow_inserts):
    broker.publish_all(numbered(100))
    pubhouse.start(insertTimeoutSeconds=8)
    slow_inserts()
    proxy.cut_connections()
    broker.wait_acked()
    wait_until(lambda: proxy.inserts()[0].reply)
    assert clickhouse.ids() == list(range(100))


@pytest.mark.slow
def test_a_dead_instance_whose_insert_is_still_running(pubhouse, broker, clickhouse, slow_inserts):
    pubhouse.settings.update(insertTimeoutSeconds=8, ackDeadlineSeconds=10)
    broker.publish_all(numbered(100))
    first = pubhouse.start()
    slow_inserts()
    first.kill()
    pubhouse.start()
    broker.wait_acked(timeout=120)
    assert clickhouse.ids() == list(range(100))


def test_a_stop_does_not_hand_back_what_may_yet_be_stored(pubhouse, broker, proxy):
    gate = proxy.hold()
    messages = broker.publish_all(numbered(100))
    process = pubhouse.start(shutdownSeconds=1)
    wait_until(lambda: gate.arrived)
    assert process.stop() == 0
    assert broker.leased == messages


@pytest.mark.slow
def test_leases_outlast_the_insert(pubhouse, broker, proxy):
    gate = proxy.hold()
    messages = broker.publish_all(numbered(100))
    pubhouse.start(ackDeadlineSeconds=10, insertTimeoutSeconds=300)
    insert, = wait_until(lambda: gate.arrived)
    # An ordinary renewal, which would be due by now, must not shorten them again.
    stays(lambda: min(message.deadline for message in messages) > insert.time + 300, 11)
    assert 0 < float(insert.params["max_execution_time"]) <= 300


def test_no_insert_starts_until_the_leases_are_extended(pubhouse, broker, proxy, clickhouse):
    process = pubhouse.start()
    broker.fail("ModifyAckDeadline")
    broker.publish_all(numbered(100))
    process.wait_received(100)
    stays(lambda: not proxy.inserts(), 1.5)
    broker.heal()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(100))


def broken_off(request, forward):
    return Reply(200, b"\r\n__exception__\r\nCode: 241. DB::Exception: memory limit exceeded\n")


@pytest.mark.parametrize("fault", [cut, answer(503), answer(200), server_error(497), broken_off],
                         ids=["cut", "503", "empty 200", "no grant", "broken off"])
def test_a_failed_lookup_is_an_outage(pubhouse, broker, proxy, clickhouse, fault):
    broker.publish_all(numbered(100))
    pubhouse.start()
    broker.wait_acked()
    proxy.inject(fault, is_lookup, times=2)
    broker.seek()
    broker.publish_all(numbered(100, 110))
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == (list(range(110)), {})


def test_a_rejected_row_among_stored_ones(pubhouse, broker, clickhouse):
    clickhouse.create_table(f"id UInt64, {IDENTITY}, CONSTRAINT not_13 CHECK id != 13")
    clickhouse.create_dead_letter_table(IDENTITY)
    broker.publish_all([*numbered(20), "bad"])
    pubhouse.start()
    store_then_seek(broker)
    assert clickhouse.ids() == [number for number in range(20) if number != 13]
    assert clickhouse.count("dead_letters") == 2


def test_dead_letters_survive_a_lost_reply(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_dead_letter_table(IDENTITY)
    proxy.inject(lose_reply, rows_for("dead_letters"), times=1)
    broker.publish("bad")
    pubhouse.start(insertTimeoutSeconds=3)
    store_then_seek(broker)
    assert clickhouse.count("dead_letters") == 1


def test_dead_letters_may_repeat_in_a_table_without_the_columns(pubhouse, broker, clickhouse):
    broker.publish("bad")
    pubhouse.start()
    store_then_seek(broker)
    assert clickhouse.count("dead_letters") == 2


def test_two_instances_and_a_seek(pubhouse, broker, clickhouse):
    broker.response_messages = 30
    for _ in range(2):
        pubhouse.start()
    broker.publish_all(numbered(2000))
    store_then_seek(broker)
    assert clickhouse.ids() == list(range(2000))


@pytest.mark.parametrize("columns", ["id UInt64", "id UInt64, _message_id String"])
def test_the_advice_for_a_table_without_the_columns_works(pubhouse, broker, clickhouse, columns):
    table = pubhouse.settings["clickHouseTable"] = "my events"
    clickhouse.create_table(columns, table)
    refused = pubhouse.run("run")
    assert refused.status == 1
    statements = re.findall(r"ALTER TABLE[^;\"]+", refused.stderr)
    assert any("PROJECTION" in statement for statement in statements)
    for statement in statements:
        clickhouse.execute(statement)
    broker.publish_all(numbered(100))
    pubhouse.start()
    store_then_seek(broker)
    assert clickhouse.ids(table) == list(range(100))


@pytest.mark.parametrize("readable, starts", [("_message_id, _publish_time", True), ("id", False)])
def test_it_needs_select_on_the_two_columns(pubhouse, clickhouse, readable, starts):
    clickhouse.add_user("writer", grants=[f"INSERT ON {clickhouse.database}.*",
                                          f"SELECT({readable}) ON {clickhouse.database}.events"])
    process = pubhouse.spawn("run", clickHouseUsername="writer")
    wait_until(lambda: not process.running or process.events(msg="started"))
    assert process.running == starts
    assert bool(process.events("SELECT", level="error")) != starts


@pytest.mark.parametrize("readable", ["SELECT", "SELECT(_message_id, _publish_time)"])
def test_the_dead_letter_of_another_subscription_does_not_count(pubhouse, broker, clickhouse,
                                                                readable):
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.add_user("writer", grants=[f"INSERT ON {clickhouse.database}.*",
                                          f"{readable} ON {clickhouse.database}.events",
                                          f"{readable} ON {clickhouse.database}.dead_letters"])
    broker.publish("bad")
    pubhouse.start(clickHouseUsername="writer")
    broker.wait_acked()
    clickhouse.execute("ALTER TABLE dead_letters UPDATE stack_trace = stack_trace || '-2' WHERE 1",
                       mutations_sync=1)
    broker.seek()
    broker.wait_acked()
    assert clickhouse.rows("SELECT count(), uniqExact(stack_trace) FROM dead_letters") == [(2, 2)]
