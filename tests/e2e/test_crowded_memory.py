"""A large message gets its room, within the bound of memory, however many others wait."""

import json
from collections.abc import Iterable

import pytest

from support.broker import GET_SCHEMA, Broker
from support.compression import zstd
from support.proxy import rows_for, server_error
from support.pubhouse import Process
from support.random_protobuf import delimited
from support.schemas import Revision
from support.waiting import wait_until

MIB = 1 << 20
BOUND = (128 + 48) * MIB
FIELDS = " ".join(f"int32 field_{n} = {n};" for n in range(1, 5))
PROTO = f'syntax = "proto3"; message M {{ repeated I items = 2; message I {{ {FIELDS} }} }}'
EMPTY_ITEMS = b"\x12\x00" * 1_000_000  # 50 MB once decoded, and as much again as text in a row
LINE = b'{"id":1,"note":"%s"}\n' % (b"x" * (MIB - 20))
SMALL = b'{"id":1,"note":"%s"}' % (b"x" * 50_000)


@pytest.fixture(autouse=True)
def settings(pubhouse, broker, release_binary):
    broker.permissions.add(GET_SCHEMA)
    pubhouse.binary = release_binary
    pubhouse.settings.update(unknownFields="ignore", missingField="typeDefault")


def filler(size: int) -> bytes:
    """A field that the schema lacks."""
    return b"\x1a" + delimited([b"x" * size])


def skippable_frame(size: int) -> bytes:
    """Of zstd."""
    return b"\x50\x2a\x4d\x18" + size.to_bytes(4, "little") + bytes(size)


def publish_to_wait(broker: Broker, revision: Revision, payloads: Iterable[bytes],
                    encoding: str = "BINARY", ordering_key: str = "") -> None:
    """They wait until the revision's `deleted` is cleared."""
    revision.deleted = False
    for payload in payloads:
        broker.publish(payload, revision.attributes(encoding), ordering_key=ordering_key)
    revision.deleted = True


@pytest.fixture
def check_stored(broker, clickhouse):
    def check(process: Process, rows: int, most_nacks: int = 0) -> None:
        broker.wait_acked()
        assert (clickhouse.count(), clickhouse.count("dead_letters")) == (rows, 0)
        assert process.memory("VmHWM") < BOUND
        assert max(message.nacks + message.expiries for message in broker.messages) <= most_nacks
    return check


@pytest.mark.parametrize("waiting, column, large, encoding, rows", [
    (110, "id UInt8", EMPTY_ITEMS, "BINARY", 1),
    (60, "items String", b'{} {} {"items":[%s{}]} {}' % (b"{}," * 1_000_000), "JSON", 4),
], ids=["payload", "row among others"])
def test_it_waits_with_those_that_lack_a_schema(pubhouse, broker, clickhouse, check_stored, waiting,
                                                column, large, encoding, rows):
    clickhouse.create_table(column)
    known, late = (broker.schemas.add_protobuf(PROTO) for _ in range(2))
    publish_to_wait(broker, late, [filler(MIB)] * waiting)
    process = pubhouse.start(payloadFormat="protobuf", splitMessages=True)
    process.wait_received(waiting)
    broker.publish(large, known.attributes(encoding))
    process.wait_received(waiting + 1)
    small = broker.publish(filler(1), known.attributes())
    wait_until(lambda: small.acked, "the ack of a small message")
    late.deleted = False
    check_stored(process, waiting + rows + 1)


def test_the_branches_of_avro_unions_count(pubhouse, broker, clickhouse, check_stored):
    clickhouse.create_table("items Array(Int64)")
    schema = json.dumps({"type": "record", "name": "M", "fields": [
        {"name": "items", "type": {"type": "array", "items": ["int", "string"]}},
        {"name": "pad", "type": "bytes"}]})
    known, late = (broker.schemas.add_avro(schema) for _ in range(2))
    publish_to_wait(broker, late, [b"\x00\x80\x80\x80\x01" + bytes(MIB)] * 90)
    process = pubhouse.start(payloadFormat="avro")
    process.wait_received(90)
    broker.publish(b"\x80\x80\x80\x04" + bytes(8 * MIB + 2), known.attributes())  # 4 Mi zeros
    process.wait_received(91)
    late.deleted = False
    check_stored(process, 91)


def test_the_holes_that_small_messages_leave_are_returned(pubhouse, broker, clickhouse,
                                                          check_stored):
    clickhouse.create_table("id UInt8")
    known, late, last = (broker.schemas.add_protobuf(PROTO) for _ in range(3))
    for _ in range(115):
        publish_to_wait(broker, late, [filler(50_000)] * 20)
        publish_to_wait(broker, last, [filler(30_000)])
    process = pubhouse.start(payloadFormat="protobuf")
    process.wait_received(115 * 21)
    late.deleted = False
    broker.wait_acked(115 * 20)
    large = broker.publish(EMPTY_ITEMS, known.attributes())
    wait_until(lambda: large.acked, "the ack of the large message", timeout=300)
    last.deleted = False
    check_stored(process, 115 * 21 + 1)


@pytest.mark.parametrize("payload, count", [(LINE, 115), (SMALL, 2300)], ids=["large", "small"])
def test_stored_messages_of_a_key_that_is_held_up_leave_room(pubhouse, broker, clickhouse, payload,
                                                             count):
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table("CONSTRAINT picky CHECK raw_message != 'unwanted'")
    broker.ordered, broker.one_batch_per_key = True, False
    broker.publish_all([b"unwanted"] + [payload] * count, ordering_key="a")
    process = pubhouse.start(splitMessages=True)
    wait_until(lambda: clickhouse.count() == count)
    broker.publish(zstd(LINE * 63))
    broker.wait_acked(1)
    assert clickhouse.count() == count + 63
    assert process.memory("VmHWM") < BOUND


@pytest.mark.slow
def test_it_waits_for_the_room_of_dead_letters_that_are_refused(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table("CONSTRAINT picky CHECK raw_message LIKE '{%'")
    broker.publish_all([SMALL[1:]] * 2300)
    process = pubhouse.start(splitMessages=True)
    process.wait_received(2300)
    process.wait_event("no destination")
    large = broker.publish(zstd(LINE * 63))
    process.wait_received(len(broker.messages))
    small = broker.publish({"id": 2})
    wait_until(lambda: small.acked, "the ack of a small message")
    clickhouse.execute("ALTER TABLE dead_letters DROP CONSTRAINT picky")
    wait_until(lambda: large.acked, "the ack of the large message", timeout=300)
    assert clickhouse.count() == 64
    assert process.memory("VmHWM") < BOUND


@pytest.mark.parametrize("delivery, others", [
    ("plain", "large"), ("ordered", "large"), ("ordered exactly once", "large"),
    ("ordered", "small")])
def test_messages_that_leave_each_other_no_room(pubhouse, broker, clickhouse, check_stored,
                                                delivery, others):
    clickhouse.create_table("id UInt8")
    broker.ordered, broker.exactly_once = "ordered" in delivery, "once" in delivery
    broker.one_batch_per_key = False
    late = broker.schemas.add_protobuf('syntax = "proto3"; message M { uint32 id = 1; }')
    large, small = zstd(LINE * 63) + skippable_frame(9 * MIB), zstd(b"{}") + skippable_frame(50_000)
    payloads = [large] * 12 if others == "large" else [large] + [small] * 2100
    publish_to_wait(broker, late, payloads, "JSON", ordering_key="a" * broker.ordered)
    process = pubhouse.start(payloadFormat="protobuf", payloadCompression="zstd",
                             splitMessages=True)
    process.wait_received(len(payloads))
    late.deleted = False
    check_stored(process, 12 * 63 if others == "large" else 63 + 2100, most_nacks=1)
    if others == "large":  # separate requests could overtake each other
        calls = broker.calls_of("ModifyAckDeadline")
        assert sum(call.request.ack_deadline_seconds == 0 for call in calls) == 1


def test_small_messages_that_wait_leave_holes_that_count(pubhouse, broker, proxy, clickhouse):
    """Each tenth is for a table that is down, and later ones are too large for the gaps."""
    for table in ("events", "down"):
        clickhouse.create_table("id UInt64, note String", table)
    broker.record_calls = False
    process = pubhouse.start(windowSeconds=None, routes=[{"when": {"/id": 0}, "table": "down"}])
    proxy.inject(server_error(252), when=rows_for("down"))
    for size, count in (20, 120_000), (1500, 40_000), (5000, 12_000), (20_000, 3000):
        broker.publish_all(b'{"id":%d,"note":"%s"}' % (n % 10, b"x" * (size - n * 7 % (size // 8)))
                           for n in range(count))
        process.wait_received(len(broker.messages))
    broker.publish_all([b'{"id":1,"note":"%s"}' % (b"x" * 4 * MIB)] * 20)
    wait_until(lambda: broker.messages[-10].deliveries)
    proxy.heal()
    process.wait_received(len(broker.messages))
    assert process.memory("VmHWM") < BOUND
    assert process.stop() == 0
    assert clickhouse.count() + clickhouse.count("down") == len(broker.messages)


def test_holes_do_not_count_in_a_process_that_is_calm(pubhouse, broker, proxy, clickhouse):
    """It would have to go on measuring them, which costs more than all else that it does."""
    for table in ("events", "down"):
        clickhouse.create_table("id UInt64, note String", table)
    broker.record_calls = False
    process = pubhouse.start(routes=[{"when": {"/id": 0}, "table": "down"}])
    proxy.inject(server_error(252), when=rows_for("down"))
    gate = proxy.hold()
    broker.publish_all([b'{"id":0}', *[b'{"id":1,"note":"%s"}' % (b"x" * 800)] * 15] * 3000)
    process.wait_received(16 * 3000)
    gate.open()
    process.wait_until(lambda: len(broker.acked) == 15 * 3000, "the acks")
    busy = process.memory()
    process.wait_until(lambda: process.memory() < busy - 8 * MIB, "the heap to be trimmed")
    broker.publish(b'{"id":0}')
    process.wait_received(len(broker.messages))
    assert process.metrics()["bytes-held"] < 2 * MIB


@pytest.mark.parametrize("waiting, large", [
    (8000, ["events"]), (8000, ["down", "events"]), (9000, ["events"] * 5)])
def test_large_messages_pass_a_table_that_is_down(pubhouse, broker, proxy, clickhouse, waiting,
                                                  large):
    """Its messages do not fill the budget, but leave too little for a row beside its payload."""
    def message(table: str, size: int) -> bytes:
        return b'{"id":%d,"note":"%s"}' % (table == "events", b"x" * size)

    for table in ("events", "down"):
        clickhouse.create_table("id UInt64, note String", table)
    process = pubhouse.start(maxBufferedBytes="32MiB", maxRetries=1,
                             routes=[{"when": {"/id": 0}, "table": "down"}])
    proxy.inject(server_error(252), when=rows_for("down"))
    broker.publish_all([message("down", 600)] * waiting)
    process.wait_received(waiting)
    for table in large:
        broker.publish(message(table, 7_000_000 if "down" in large else 9_900_000))
    broker.publish_all([message("events", 10)] * 2000)
    good = large.count("events") + 2000
    process.wait_until(lambda: len(broker.acked) == good, "the acks for the table that works")
    assert clickhouse.count() == good
    assert len(proxy.inserts()) < 100
    proxy.heal()
    broker.wait_acked()
    assert process.memory("VmHWM") < (32 + 48) * MIB
    assert clickhouse.count("down") == len(broker.messages) - good
    assert all(each.deliveries == 1 for each in broker.messages)
