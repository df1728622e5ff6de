"""Where a bad message goes, what goes with it, and when it is acked."""

import json
import re
import time
from datetime import datetime

import pytest
from grpc import StatusCode

from support.proxy import cut, lose_reply, rows_for
from support.subscription import numbered
from support.waiting import stays, wait_until

BAD = b'{"id": 1, "quantity": 256}'


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64, quantity UInt8 DEFAULT 1")


@pytest.fixture
def both(pubhouse, broker):
    pubhouse.settings["deadLetterTopic"] = broker.topic


@pytest.fixture
def topic_only(pubhouse, both):
    del pubhouse.settings["clickHouseDeadLetterTable"]


def test_the_table_gets_the_payload_the_reason_and_a_trace(pubhouse, broker, clickhouse):
    pubhouse.start()
    before = int(time.time())
    message = broker.publish(BAD)
    broker.wait_acked()
    (raw, error, trace, failed_at), = clickhouse.rows(
        "SELECT raw_message, error_message, stack_trace, toUInt32(failed_at) FROM dead_letters")
    assert raw.encode() == BAD
    assert all(part in error for part in ("quantity", "UInt8", "256")) and "\n" not in error
    assert all(line.startswith("at ") for line in trace.splitlines())
    assert "quantity" in trace.splitlines()[0]
    for fact in str(BAD.index(b"256")), "events", message.id, broker.subscription:
        assert fact in trace
    assert before <= failed_at <= time.time()


def test_every_destination_gets_exact_bytes_and_good_neighbours_are_stored(pubhouse, broker,
                                                                           clickhouse, both):
    bad = [b"", b"\x00\xff\xfe\n\t\\'", b"[1]", b'{"id": 1} x', b'{"id": NaN}', b'{"ID": 1}',
           b'{"id": 1, "text": "\xc3"}', b'{"id": "a\\nb"}', b'{"id":' + b"[" * 600, BAD]
    for number, payload in enumerate(bad):
        broker.publish_all([{"id": number}, payload], {"origin": "test"})
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(len(bad)))
    assert sorted(message.data for message in broker.published) == sorted(bad)
    assert clickhouse.count("dead_letters") == len(bad)
    assert clickhouse.dead_letters() == {
        message.data: message.attributes["errorMessage"] for message in broker.published}


def test_the_topic_gets_the_attributes(pubhouse, broker, topic_only):
    pubhouse.start()
    before = time.time()
    message = broker.publish(BAD, {"origin": "shop", "errorMessage": "an earlier one",
                                   "googclient_schemaencoding": "JSON"}, ordering_key="k")
    broker.wait_acked()
    letter, = broker.published
    attributes = letter.attributes
    assert "quantity" in attributes["errorMessage"]
    assert (attributes["sourceMessageId"], attributes["origin"]) == (message.id, "shop")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", attributes["failedAt"])
    failed_at = datetime.strptime(attributes["failedAt"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
    assert before - 0.001 <= failed_at <= time.time()


def test_metadata_columns_are_filled_and_others_left_alone(pubhouse, broker, clickhouse):
    clickhouse.create_dead_letter_table(
        "_message_id String, _publish_time DateTime64(3), _ordering_key String,"
        " _attributes Map(String, String), _raw_message String, note String DEFAULT 'new'")
    pubhouse.start()
    message = broker.publish(BAD, {"a": "b"}, ordering_key="k", publish_time_ns=1768469400123456789)
    broker.wait_acked()
    assert clickhouse.rows("SELECT COLUMNS('^_'), note FROM dead_letters") == [
        (message.id, "2026-01-15 09:30:00.123", "k", {"a": "b"}, BAD.decode(), "new")]


@pytest.mark.parametrize("window, count", [(3600, None), (None, 1000), (3600, 1000)])
def test_a_dead_letter_does_not_wait_for_the_batch(pubhouse, broker, both, window, count):
    pubhouse.start(windowSeconds=window, batchRowCount=count)
    _, bad = broker.publish_all([{"id": 1}, BAD])
    wait_until(lambda: bad.acked)
    assert [letter.data for letter in broker.published] == [BAD]


@pytest.mark.parametrize("down", ["table", "topic"])
def test_the_ack_waits_for_both_destinations(pubhouse, broker, proxy, clickhouse, both, down):
    pubhouse.start()
    if down == "table":
        proxy.inject(cut, rows_for("dead_letters"))
    else:
        broker.fail("Publish")
    good, bad = broker.publish_all([{"id": 1}, BAD])
    wait_until(lambda: good.acked and (broker.published or clickhouse.dead_letters()))
    stays(lambda: not bad.acked, 1)
    proxy.heal()
    broker.heal()
    broker.wait_acked()
    assert (len(broker.published), clickhouse.count("dead_letters")) == (1, 1)


@pytest.mark.parametrize("code", [StatusCode.NOT_FOUND, StatusCode.PERMISSION_DENIED,
                                  StatusCode.RESOURCE_EXHAUSTED], ids=lambda code: code.name)
def test_a_topic_that_fails_after_start_up_is_waited_for(pubhouse, broker, topic_only, code):
    pubhouse.start()
    broker.fail("Publish", code, times=2)
    broker.publish(BAD)
    broker.wait_acked()
    assert [letter.data for letter in broker.published] == [BAD]


def test_a_lost_reply_does_not_repeat_a_dead_letter(pubhouse, broker, proxy, clickhouse):
    clickhouse.execute(
        "ALTER TABLE dead_letters MODIFY SETTING non_replicated_deduplication_window = 100")
    proxy.inject(lose_reply, rows_for("dead_letters"), times=1)
    pubhouse.start()
    broker.publish(BAD)
    broker.wait_acked()
    assert (len(proxy.inserts("dead_letters")), clickhouse.count("dead_letters")) == (2, 1)


def test_a_flood_is_published_within_the_limits(pubhouse, broker, topic_only):
    broker.publish_all(numbered(2500, quantity=-1))
    broker.publish_all(numbered(2500, 2512, quantity=-1, padding="x" * 1_000_000))
    pubhouse.start()
    broker.wait_acked()
    assert sorted(json.loads(letter.data)["id"] for letter in broker.published) == list(range(2512))


def test_room_is_made_among_100_attributes(pubhouse, broker, topic_only):
    original = {f"key-{number}": "v" * 1024 for number in range(100)}
    pubhouse.start()
    broker.publish(BAD, original)
    broker.wait_acked()
    attributes = broker.published[0].attributes
    assert attributes.keys() - original.keys() == {"errorMessage", "failedAt", "sourceMessageId"}
    assert len(attributes.items() & original.items()) == 97


def test_a_message_near_10_mb_reaches_the_topic(pubhouse, broker, topic_only):
    payload = b"x" * 9_990_000
    pubhouse.start()
    broker.publish(payload, {f"key-{number}": "v" * 1000 for number in range(9)})
    broker.wait_acked()
    assert [letter.data == payload for letter in broker.published] == [True]


@pytest.mark.parametrize("shift", range(3))
def test_a_long_error_is_cut_between_characters(pubhouse, broker, clickhouse, topic_only, shift):
    clickhouse.create_table(
        f"id UInt64, x UInt8 MATERIALIZED throwIf(id = 1, '{'a' * shift}{'語' * 600}')")
    pubhouse.start(batchRowCount=1, maxRetries=0)
    broker.publish({"id": 1})
    broker.wait_acked()
    assert "語語語" in broker.published[0].attributes["errorMessage"]


def test_one_too_large_for_the_topic_is_acked_once_the_table_has_it(pubhouse, broker, clickhouse,
                                                                    both):
    process = pubhouse.start()
    message = broker.publish(b"x" * 10_500_000)
    broker.wait_acked()
    assert clickhouse.column("SELECT length(raw_message) FROM dead_letters") == [10_500_000]
    assert process.events(message.id, level="error")


def test_one_that_no_destination_takes_is_held_and_holds_up_nothing(pubhouse, broker, topic_only):
    process = pubhouse.start()
    huge = broker.publish(b"x" * 10_500_000)
    process.wait_event(huge.id, level="error")
    broker.publish_all([BAD, {"id": 1}])
    broker.wait_acked(2)
    assert broker.leased == [huge]
    assert (huge.deliveries, huge.nacks) == (1, 0)


def test_one_that_the_table_rejects_is_held_and_holds_up_nothing(pubhouse, broker, clickhouse):
    clickhouse.create_dead_letter_table("CONSTRAINT picky CHECK raw_message != 'unwanted'")
    process = pubhouse.start()
    _, unwanted, _ = broker.publish_all(["first", "unwanted", "last"])
    broker.wait_acked(2)
    process.wait_event("picky", level="error")
    assert sorted(clickhouse.dead_letters()) == [b"first", b"last"]
    assert broker.leased == [unwanted]
