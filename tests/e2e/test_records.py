"""Messages of many records: each succeeds or fails alone, and none is lost or repeated."""

import gzip
import json
import zlib
from typing import Any

import pytest

from support.compression import CODECS
from support.proxy import cut, rows_for
from support.subscription import numbered
from support.waiting import stays, wait_until

POSITIVE = "id UInt64, qty Int32 DEFAULT 1, CONSTRAINT positive CHECK qty > 0"


@pytest.fixture(autouse=True)
def splitting(pubhouse):
    pubhouse.settings.update(splitMessages=True)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_every_codec_and_shape_in_one_subscription(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, _record_index UInt32, _raw_message String")
    shapes = [b'{"id":%d}\r\n{"id":%d}\r\n', b'[{"id":%d}, {"id":%d}]',
              b'{"batch": [{"id":%d}, {"id":%d}]}']
    payloads = [(pack, shape) for pack in (bytes, *CODECS.values()) for shape in shapes]
    broker.publish_all(pack(shape % (2 * n, 2 * n + 1)) for n, (pack, shape) in enumerate(payloads))
    broker.publish_all([b"[]", b"", b"null", gzip.compress(b" null\n")])
    process = pubhouse.start(recordsAt=["/batch", ""], emptyMessage="drop")
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (n, n % 2, '{"id":%d}' % n) for n in range(2 * len(payloads))]
    assert (clickhouse.count("dead_letters"), process.metrics()["records-dropped"]) == (0, 3)


def test_bad_and_rejected_records_fail_alone_in_one_dead_letter(pubhouse, broker, clickhouse):
    clickhouse.create_table(POSITIVE)
    records: list[Any] = numbered(12)
    records[3], records[7], records[8]["qty"], records[9] = {"id": -3}, 7, 0, {"id": "x"}
    payload = gzip.compress(lines(records))
    broker.publish_all([payload, lines(numbered(12, 15))])
    pubhouse.start(deadLetterTopic=broker.topic)
    broker.wait_acked()
    assert clickhouse.ids() == [n for n in range(15) if n not in (3, 7, 8, 9)]

    dead_letter, = broker.published
    attributes = dead_letter.attributes
    assert (dead_letter.data, attributes["failedCount"], attributes["failedRecords"]) == (
        payload, "4", "3,7-9")
    (raw, error, trace), = clickhouse.rows(
        "SELECT hex(raw_message), error_message, stack_trace FROM dead_letters")
    assert bytes.fromhex(raw) == payload
    assert error.startswith("4 of 12 records") and "cannot take -3" in error
    assert "at failed records 3,7-9 of 12" in trace
    reasons = dict(line.split(": ", 1) for line in trace.split("\n") if "at record " in line)
    assert "not a JSON object" in reasons["at record 7"] and "positive" in reasons["at record 8"]


def test_a_long_list_of_failed_records_is_cut_at_a_comma(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.publish(lines({"id": n if n % 2 else -1} for n in range(10_000)))
    pubhouse.start(deadLetterTopic=broker.topic)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(1, 10_000, 2))
    dead_letter, = broker.published
    *listed, rest = dead_letter.attributes["failedRecords"].split(",")
    assert (dead_letter.attributes["failedCount"], rest) == ("5000", "...")
    assert listed == [str(2 * n) for n in range(len(listed))]
    assert clickhouse.value("SELECT stack_trace FROM dead_letters").count("\nat record ") == 20


def test_nothing_of_a_broken_payload_is_stored(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    good = lines(numbered(5000))
    causes = {good + b'{"id": ': "ends too early", gzip.compress(good)[:-9]: "cannot unpack gzip",
              zlib.compress(good + b"]"): "invalid JSON", b" \r\n": "is empty"}
    broker.publish_all(causes)
    pubhouse.start(deadLetterTopic=broker.topic)
    broker.wait_acked()
    errors = clickhouse.dead_letters()
    assert clickhouse.count() == 0 and errors.keys() == causes.keys()
    assert all(cause in errors[payload] for payload, cause in causes.items())
    assert not any("failedRecords" in dead_letter.attributes for dead_letter in broker.published)


@pytest.mark.parametrize("table", ["events", "dead_letters"])
def test_a_message_is_acknowledged_only_when_all_is_settled(
        pubhouse, broker, proxy, clickhouse, table):
    clickhouse.create_table("id UInt64")
    gate = proxy.hold(when=rows_for(table), times=1)
    message = broker.publish(lines([*numbered(4), {"id": -1}]))
    pubhouse.start(batchRowCount=2, insertConcurrency=2)
    wait_until(lambda: gate.arrived and clickhouse.count() == (2 if table == "events" else 4))
    stays(lambda: not message.acked and clickhouse.count("dead_letters") == 0, 1.2)
    gate.open()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([0, 1, 2, 3], 1)


def test_a_kill_between_two_inserts_neither_loses_nor_repeats(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(
        "id UInt64, _message_id String, _publish_time DateTime64(6), _record_index UInt32")
    pubhouse.settings.update(deduplicateMessages=True, insertConcurrency=1)
    proxy.inject(lambda request, forward: forward(request), times=1)
    gate = proxy.hold(then=cut)
    broker.publish(gzip.compress(lines(numbered(100))))
    first = pubhouse.start(batchRowCount=40)
    wait_until(lambda: gate.arrived and clickhouse.count() == 40)
    first.kill()
    proxy.heal()
    broker.redeliver_abandoned()
    second = pubhouse.start(batchRowCount=25)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(100))
    assert second.metrics()["duplicates-skipped"] == 40


def test_lines_of_plain_text(pubhouse, broker, clickhouse):
    clickhouse.create_table("_record_index UInt32, _raw_message String, host String")
    broker.publish(gzip.compress(b"one\r\n\r\n {two\nthr\xffee"), {"host": "a"})
    pubhouse.start(payloadFormat="raw", payloadCompression="gzip",
                   columns={"host": "attribute:host"})
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY _record_index") == [
        (0, "one", "a"), (1, " {two", "a"), (2, "thr\udcffee", "a")]
