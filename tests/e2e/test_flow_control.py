"""What Pub/Sub has sent finds room, and messages that wait leave the rest of it to others."""

import gzip
import json
import time

import pytest

from support.broker import GET_SCHEMA
from support.proxy import rows_for, server_error
from support.subscription import numbered
from support.waiting import stays, wait_until

MIB = 1 << 20
BUDGET = 32 * MIB
DEADLINE = 10  # seconds


@pytest.fixture(autouse=True)
def small_budget(pubhouse, release_binary):
    pubhouse.binary = release_binary
    pubhouse.settings.update(maxBufferedBytes=BUDGET, ackDeadlineSeconds=DEADLINE)


def hold_inserts_past_the_deadline(pubhouse, broker, proxy, **settings):
    """Returns the process, once it has stored the backlog."""
    gate = proxy.hold()
    process = pubhouse.start(**settings)
    wait_until(lambda: gate.arrived)
    stays(lambda: process.running, DEADLINE + 2)
    gate.open()
    broker.wait_acked()
    assert process.memory("VmHWM") < BUDGET + 48 * MIB
    return process


def assert_each_is_one_row(broker, clickhouse):
    count = len(broker.messages)
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(count, count)]


def packed(count, size):
    return [gzip.compress(json.dumps(each).encode()) for each in numbered(count, text="x" * size)]


# Backlogs that take more of the budget than of the flow-control windows: payloads and attributes.
BACKLOGS = {
    "rows": lambda: (numbered(20_000, text="x" * 1000), None),
    "large rows": lambda: (numbered(400, text="x" * 100_000), None),
    "unpacked payloads": lambda: (packed(12_000, 5000), None),
    "bookkeeping": lambda: (numbered(15_000), {str(n): "" for n in range(100)}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BACKLOGS)
def test_no_lease_runs_out_behind_a_slow_server(pubhouse, broker, proxy, clickhouse, name):
    clickhouse.create_table("id UInt64, text Nullable(String), _raw_message String")
    broker.publish_all(*BACKLOGS[name]())
    hold_inserts_past_the_deadline(pubhouse, broker, proxy)
    assert {message.deliveries for message in broker.messages} == {1}
    assert_each_is_one_row(broker, clickhouse)


@pytest.mark.slow
def test_what_could_not_be_read_in_time_is_stored_once(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.ignore_flow_control = True
    broker.publish_all(numbered(60, padding="x" * 1_000_000))
    process = hold_inserts_past_the_deadline(pubhouse, broker, proxy)
    assert_each_is_one_row(broker, clickhouse)
    assert process.events("waited too long")


def assert_others_flow(broker, process, waiting, publish_other):
    """Once the `waiting` messages, which have been published, take most of the budget."""
    process.wait_received(len(waiting))
    assert process.metrics()["bytes-held"] > 0.8 * BUDGET
    others = [publish_other(number) for number in range(100)]
    wait_until(lambda: all(message.acked for message in others), "the other messages' acks")
    assert {(message.deliveries, message.acked) for message in waiting} == {(1, False)}
    assert process.memory("VmHWM") < BUDGET + 48 * MIB


@pytest.mark.parametrize("streams, columns, count", [
    (4, "id UInt64", 2600), (1, "id UInt64", 2600), (4, "id UInt64, text String", 1320)])
def test_a_table_that_is_down_leaves_the_rest_of_the_budget_to_others(
        pubhouse, broker, proxy, clickhouse, streams, columns, count):
    clickhouse.create_table("id UInt64")
    clickhouse.create_table(columns, "down")
    proxy.inject(server_error(242, "Table is in readonly mode"), when=rows_for("down"))
    waiting = broker.publish_all(numbered(count, to="down", text="x" * 10_000))
    process = pubhouse.start(routes=[{"when": {"/to": "down"}, "table": "down"}],
                             pullStreams=streams, windowSeconds=1, maxRetries=0)
    assert_others_flow(broker, process, waiting, lambda number: broker.publish({"id": number}))
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.ids("down")) == (list(range(100)), list(range(count)))


def test_so_do_dead_letters_that_wait(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(clickHouseDeadLetterTable=None, deadLetterTopic=broker.topic,
                             windowSeconds=1)
    broker.fail("Publish")
    waiting = broker.publish_all(["x" * 10_000] * 2500)
    assert_others_flow(broker, process, waiting, lambda number: broker.publish({"id": number}))


def test_so_do_messages_that_wait_for_a_schema(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.permissions.add(GET_SCHEMA)
    known, unknown = (broker.schemas.add_avro(json.dumps({
        "type": "record", "name": name, "fields": [{"name": "id", "type": "long"}]}))
        for name in "AB")
    process = pubhouse.start(payloadFormat="avro", windowSeconds=1)
    broker.publish({"id": 0}, known.attributes("JSON"))
    broker.wait_acked()
    broker.fail("GetSchema")
    waiting = broker.publish_all(['{"id":1}' + " " * 10_000] * 2600, unknown.attributes("JSON"))
    assert_others_flow(broker, process, waiting,
                       lambda number: broker.publish({"id": number}, known.attributes("JSON")))


def test_a_stream_that_is_replaced_waits_for_a_response_that_is_late(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    pubhouse.start(clickHouseDeadLetterTable=None, deadLetterTopic=broker.topic, pullStreams=1,
                   ackDeadlineSeconds=600, windowSeconds=1)
    broker.fail("Publish")
    stream, = broker.streams
    next_response = broker._next_response

    def hold_the_good_one(own):
        response = next_response(own)
        if response and b'{"id"' in response and own is stream:
            wait_until(lambda: stream.ending, "the stream to be closed")
            time.sleep(1)
        return response

    broker._next_response = hold_the_good_one
    broker.publish_all(["x" * MIB] * 11)  # most of the window
    broker.wait_leased(11)
    broker.publish({"id": 1})
    broker.wait_acked(1, timeout=20)
