"""With payloadFormat unset, each message's attributes say how it is read."""

import gzip
import json

import pytest
from grpc import StatusCode

from support.broker import GET_SCHEMA, VIEWER
from support.waiting import stays, wait_until

EVENT = {"type": "record", "name": "Event", "fields": [
    {"name": "id", "type": "long"}, {"name": "user_name", "type": ["null", "string"]}]}
BATCH = {"type": "record", "name": "Batch", "fields": [
    {"name": "events", "type": ["null", {"type": "array", "items": EVENT}]}]}
PROTO = 'syntax = "proto3"; message Event { uint64 id = 1; string user_name = 2; }'
PLAIN_WARNING = "names a schema, but is read as plain JSON"


def wrapped(number):
    return {"id": number, "user_name": {"string": "a"}}


def binary(number):
    return b"%c\x02\x02a" % (2 * number)


@pytest.fixture(autouse=True)
def avro(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, user_name Nullable(String)")
    broker.permissions.add(GET_SCHEMA)
    pubhouse.settings["batchRowCount"] = 1
    return broker.schemas.add_avro(json.dumps(EVENT))


def names(clickhouse):
    return dict(clickhouse.rows("SELECT id, user_name FROM events"))


def options(revision, encoding):
    return [f"--attribute={name}={value}" for name, value in revision.attributes(encoding).items()]


def test_plain_and_schema_messages_share_a_topic(pubhouse, broker, clickhouse, avro):
    proto = broker.schemas.add_protobuf(PROTO, "other")
    broker.publish(binary(1), avro.attributes())
    broker.publish(wrapped(2), avro.attributes("JSON"))
    broker.publish(b"\x08\x03\x12\x01a", proto.attributes())
    broker.publish({"id": 4, "user_name": "a"})
    broker.publish(gzip.compress(json.dumps(wrapped(5)).encode()), avro.attributes("JSON"))
    broker.publish(gzip.compress(binary(6)), {**avro.attributes(), "content-encoding": "gzip"})
    process = pubhouse.start()
    broker.wait_acked()
    assert names(clickhouse) == dict.fromkeys(range(1, 7), "a")
    assert len(broker.calls_of("GetSchema")) == 2 and not process.events(level="warn")


def test_a_binary_record_that_begins_as_zlib_does_is_not_unpacked(pubhouse, broker, clickhouse):
    schema = json.dumps(EVENT).replace('["null", "string"]', '"int"')
    broker.publish(b"\x78\x01", broker.schemas.add_avro(schema).attributes())
    pubhouse.start()
    broker.wait_acked()
    assert names(clickhouse) == {60: "-1"}


def test_records_are_split_out_of_each_kind(pubhouse, broker, clickhouse):
    batch = broker.schemas.add_avro(json.dumps(BATCH))
    broker.publish(b"\x02\x04" + binary(1) + binary(2) + b"\0", batch.attributes())
    broker.publish({"events": {"array": [wrapped(3), wrapped(4)]}}, batch.attributes("JSON"))
    broker.publish({"events": [{"id": 5, "user_name": "a"}]})
    pubhouse.start(splitMessages=True, recordsAt="/events")
    broker.wait_acked()
    assert names(clickhouse) == dict.fromkeys(range(1, 6), "a")


@pytest.mark.parametrize("case", ["protobuf", "deleted", "unimplemented"])
def test_json_without_an_avro_schema_stays_plain(pubhouse, broker, clickhouse, avro, case):
    revision = broker.schemas.add_protobuf(PROTO) if case == "protobuf" else avro
    avro.deleted = case == "deleted"
    if case == "unimplemented":
        broker.fail("GetSchema", StatusCode.UNIMPLEMENTED)
    for number in range(2):
        broker.publish({"id": number, "userName": "a"}, revision.attributes("JSON"))
    process = pubhouse.start()
    broker.wait_acked()
    assert names(clickhouse) == {0: None, 1: None}
    assert len(process.events(PLAIN_WARNING, level="warn")) == 1


def test_without_the_role_json_goes_on_and_binary_waits(pubhouse, broker, clickhouse, avro):
    broker.permissions.remove(GET_SCHEMA)
    broker.publish(wrapped(1), avro.attributes("JSON"))
    waiting = broker.publish(binary(2), avro.attributes())
    process = pubhouse.start()
    broker.wait_acked(1)
    process.wait_event("cannot fetch a schema.*roles/pubsub.viewer")
    broker.publish(wrapped(3), avro.attributes("JSON"))
    broker.wait_acked(2)
    stays(lambda: not waiting.acked and not waiting.nacks, 0.3)
    assert len(process.events(PLAIN_WARNING + ".*roles/pubsub.viewer")) == 1
    broker.permissions.add(GET_SCHEMA)
    broker.wait_acked()
    broker.publish(wrapped(4), avro.attributes("JSON"))
    broker.wait_acked()
    assert names(clickhouse) == {1: '{"string":"a"}', 2: "a", 3: '{"string":"a"}', 4: "a"}


def test_a_denial_is_remembered_until_a_reload(pubhouse, broker, clickhouse, avro):
    broker.permissions.remove(GET_SCHEMA)
    process = pubhouse.start()
    for number in range(3):
        broker.publish(wrapped(number), avro.attributes("JSON"))
        broker.wait_acked()
    assert len(broker.calls_of("GetSchema")) == 1 and not process.events("cannot fetch")
    broker.permissions.add(GET_SCHEMA)
    assert pubhouse.reload(process) == 0
    broker.publish(wrapped(3), avro.attributes("JSON"))
    broker.wait_acked()
    assert names(clickhouse)[3] == "a"


def test_json_waits_out_an_outage_of_the_schema_service(pubhouse, broker, clickhouse, avro):
    broker.fail("GetSchema", StatusCode.UNAVAILABLE, times=1)
    broker.publish(wrapped(1), avro.attributes("JSON"))
    pubhouse.start()
    broker.wait_acked()
    assert names(clickhouse) == {1: "a"}


def test_dead_letters_are_replayed_by_their_schema(pubhouse, broker, clickhouse, avro):
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN user_name Nullable(UInt8)")
    broker.publish(gzip.compress(binary(1)), {**avro.attributes(), "Content-Encoding": "GZIP"})
    broker.publish(wrapped(2), avro.attributes("JSON"))
    process = pubhouse.start()
    broker.wait_acked()
    process.stop()
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN user_name Nullable(String)")
    assert pubhouse.run("replay").status == 0
    assert names(clickhouse) == {1: "a", 2: "a"}


def test_convert_goes_by_the_attributes(pubhouse, broker, avro):
    def convert(encoding, payload, *more):
        return pubhouse.run("convert", "--structure=user_name String", *options(avro, encoding),
                            *more, stdin=payload)
    line = json.dumps(wrapped(1)).encode()
    assert convert("BINARY", binary(1), "--whole").stdout == b"\x01a"
    assert convert("JSON", line).stdout == b"\x01a"
    assert "add --whole" in convert("BINARY", binary(1)).stderr
    broker.permissions.remove(GET_SCHEMA)
    plain = convert("JSON", line)
    assert plain.stdout == b'\x0e{"string":"a"}' and PLAIN_WARNING in plain.stderr
    denied = convert("BINARY", binary(1), "--whole")
    assert denied.status == 1 and "roles/pubsub.viewer" in denied.stderr
    broker.fail("GetSchema")
    assert "set payloadFormat: json" in convert("JSON", line).stderr


def test_infer_and_check_read_a_mixed_sample(pubhouse, broker, avro):
    broker.publish(binary(1), avro.attributes())
    broker.publish(wrapped(2), avro.attributes("JSON"))
    broker.publish({"id": 3, "user_name": "b", "extra": True})
    inferred = pubhouse.run("infer", "--sample=3").output
    assert "3 records" in inferred and "payloadFormat" not in inferred
    assert "Nullable(String)" in inferred and "extra" in inferred
    checked = pubhouse.run("check", "--sample=3")
    assert checked.status == 0 and "plain JSON" not in checked.output


@pytest.mark.parametrize("kind, encoding, may_fetch, status, finding", [
    ("avro", "JSON", True, 0, "these fields of the schema"),
    ("protobuf", "BINARY", True, 0, "these fields of the schema"),
    ("protobuf", "JSON", True, 0, "set payloadFormat: protobuf"),
    ("avro", "JSON", False, 0, "read as plain JSON"),
    ("avro", "BINARY", False, 1, "roles/pubsub.viewer"),
])
def test_check_says_how_the_topic_is_read(pubhouse, broker, avro, kind, encoding, may_fetch, status,
                                          finding):
    revision = avro if kind == "avro" else broker.schemas.add_protobuf(PROTO)
    broker.set_topic_schema(revision, encoding)
    broker.permissions |= VIEWER
    if not may_fetch:
        broker.permissions.remove(GET_SCHEMA)
    checked = pubhouse.run("check")
    assert checked.status == status and finding in checked.output


@pytest.mark.xdist_group("emulator")
@pytest.mark.parametrize("encoding, payload", [
    ("BINARY", binary(1)), ("JSON", json.dumps(wrapped(1)).encode())], ids=["binary", "json"])
def test_on_googles_emulator(pubhouse, emulator, clickhouse, encoding, payload):
    emulator.use_avro_schema(json.dumps(EVENT), encoding)
    emulator.publish_all([payload])
    pubhouse.start()
    wait_until(clickhouse.count)
    assert names(clickhouse) == {1: "a"}
