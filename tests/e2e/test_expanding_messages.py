"""Whatever a payload expands to, memory keeps its bound, and leases and probes are served."""

import gzip
import re

import pytest

from support.compression import zstd
from support.network import fetch
from support.patterns import find
from support.waiting import wait_until

MIB = 1 << 20
BOUND = (32 + 48) * MIB


@pytest.fixture
def process(pubhouse, clickhouse, release_binary):
    clickhouse.create_table("id UInt64, pad FixedString(130)")
    pubhouse.binary = release_binary
    return pubhouse.start(maxBufferedBytes="32MiB", splitMessages=True, missingField="typeDefault",
                          ackDeadlineSeconds=10, metricsListen="127.0.0.1:0")


def get(process, path):
    port = int(process.wait_event(msg="serving metrics")["address"].rpartition(":")[2])
    return fetch(port, "GET", path)


def is_healthy(process):
    return get(process, "/healthz").status == 200


def wait_acked_while_probing(process, broker):
    def is_done():
        assert is_healthy(process)
        return broker.unacked_count == 0
    wait_until(is_done, "every ack")
    assert not any(message.expiries or message.nacks for message in broker.messages)
    assert process.memory("VmHWM") < BOUND


def test_a_bomb_is_refused_without_being_unpacked(process, broker, clickhouse):
    bomb = zstd(b" " * (64 * MIB)) * 16
    broker.publish_all([bomb, {"id": 1}])
    wait_acked_while_probing(process, broker)
    assert clickhouse.ids() == [1]
    assert "more than the limit of 16777216 bytes" in clickhouse.dead_letters()[bomb]


def test_rows_of_ten_times_the_payload(process, broker, clickhouse):
    broker.publish(b"".join(b'{"id":%d}\n' % n for n in range(700_000)))
    wait_acked_while_probing(process, broker)
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(700_000, 700_000)]


@pytest.mark.slow
def test_a_message_that_waits_for_room_keeps_its_lease(proxy, process, broker, clickhouse):
    gate = proxy.hold()
    message = broker.publish(zstd(b"".join(b'{"id":%d}\n' % n for n in range(700_000))))
    wait_until(lambda: gate.arrived)
    before = message.extensions
    wait_until(lambda: is_healthy(process) and message.extensions > before, "a longer lease")
    gate.open()
    wait_acked_while_probing(process, broker)
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(700_000, 700_000)]


def test_millions_of_failed_records(process, broker, clickhouse):
    payload = gzip.compress(b"1\n" * (2 * MIB) + b'{"id":1}' + b'1{"id":2}' * 100_000, 1)
    broker.publish(payload)
    wait_acked_while_probing(process, broker)
    assert (clickhouse.count(), list(clickhouse.dead_letters())) == (100_001, [payload])


def test_a_stream_of_payloads_that_unpack_to_the_limit(process, broker, clickhouse):
    record = b'{"id":1,"note":"%s"}\n' % (b"x" * (MIB - 100))
    broker.publish_all([zstd(record * 16)] * 8)
    wait_acked_while_probing(process, broker)
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (128, 0)


def test_probes_are_served_while_records_read_a_large_envelope(pubhouse, broker, clickhouse,
                                                               release_binary):
    clickhouse.create_table("numbers Array(UInt64), id UUID")
    pubhouse.binary = release_binary
    process = pubhouse.start(splitMessages=True, recordsAt="/batch", maxBufferedBytes="32MiB",
                             columns={"numbers": "message:/numbers"}, metricsListen="127.0.0.1:0")
    broker.publish({"numbers": [1] * 160_000, "batch": [{"id": 1}] * 1000})
    failures_seen = set()

    def is_done():
        page = get(process, "/metrics").body.decode()
        failures_seen.add(int(find(r"^\w*rows_parse_failed\w* (\d+)", page, re.M)[1]))
        return broker.unacked_count == 0
    wait_until(is_done, "the ack")
    assert failures_seen & set(range(1, 1000))


def test_lookups_of_many_small_records(pubhouse, broker, clickhouse, release_binary):
    clickhouse.create_table(
        "id UInt8, _message_id String, _publish_time DateTime64(3), _record_index UInt32")
    pubhouse.binary = release_binary
    process = pubhouse.start(maxBufferedBytes="32MiB", splitMessages=True, deduplicateMessages=True,
                             metricsListen="127.0.0.1:0")
    broker.publish_all([gzip.compress(b'{"id":1}\n' * 1000)] * 600)
    wait_acked_while_probing(process, broker)
    broker.seek()
    wait_acked_while_probing(process, broker)
    assert clickhouse.count() == 600_000
