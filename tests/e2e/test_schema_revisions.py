"""Each Avro or Protobuf message is read by the schema revision that its attributes name."""

import json

import pytest

from support.broker import GET_SCHEMA
from support.waiting import stays, wait_until


def record_of(**fields):
    return json.dumps({"type": "record", "name": "Event", "fields": [
        {"name": name, "type": kind} for name, kind in fields.items()]})


FIRST = record_of(id="long", email="string")
SECOND = record_of(id="long", phone="string", email="string")
PROTO = 'syntax = "proto3"; message Event { uint64 id = 1; string %s = 2; }'


@pytest.fixture(autouse=True)
def table(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, email Nullable(String), phone Nullable(String)")
    broker.permissions.add(GET_SCHEMA)
    pubhouse.settings["payloadFormat"] = "avro"


def stored(clickhouse):
    return clickhouse.rows("SELECT * FROM events ORDER BY id")


def test_each_avro_revision_is_fetched_once(pubhouse, broker, clickhouse):
    first, second = broker.schemas.add_avro(FIRST), broker.schemas.add_avro(SECOND)
    pubhouse.start(batchRowCount=3)
    for _ in range(2):
        broker.publish(b"\x02\x02a", first.attributes())
        broker.publish(b"\x04\x02p\x02b", second.attributes())
        broker.publish({"id": 3, "email": "c"}, first.attributes("JSON"))
        broker.wait_acked()
    assert stored(clickhouse) == sorted([(1, "a", None), (2, "b", "p"), (3, "c", None)] * 2)
    assert len(broker.calls_of("GetSchema")) == 2


def test_protobuf_revisions(pubhouse, broker, clickhouse):
    for number, name in enumerate(["email", "phone"]):
        revision = broker.schemas.add_protobuf(PROTO % name)
        broker.publish(b"\x08%c\x12\x01x" % number, revision.attributes())
    pubhouse.start(payloadFormat="protobuf", batchRowCount=2)
    broker.wait_acked()
    assert stored(clickhouse) == [(0, "x", None), (1, None, "x")]


def test_a_denied_fetch_is_an_outage_for_that_revision(pubhouse, broker, clickhouse):
    first, second = broker.schemas.add_avro(FIRST), broker.schemas.add_avro(SECOND)
    process = pubhouse.start(batchRowCount=1)
    broker.publish(b"\x02\x02a", first.attributes())
    broker.wait_acked()
    broker.permissions.remove(GET_SCHEMA)
    waiting = broker.publish(b"\x04\x02p\x02b", second.attributes())
    process.wait_event("cannot fetch a schema.*roles/pubsub.viewer")
    broker.publish(b"\x06\x02c", first.attributes())
    broker.wait_acked(2)
    stays(lambda: not waiting.acked and not waiting.nacks, 0.3)
    broker.permissions.add(GET_SCHEMA)
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 2, 3], 0)


def test_messages_that_no_schema_can_read_are_dead_letters(pubhouse, broker, clickhouse):
    first, gone = broker.schemas.add_avro(FIRST), broker.schemas.add_avro(SECOND)
    misnamed = {**gone.attributes(), "googclient_schemaname": "events"}
    gone.deleted = True
    cases = {
        b"\x02\x02a": ({}, "names no schema"),
        b"\x02\x02b": (misnamed, "schema cannot be used"),
        b"\x02\x02c": (gone.attributes(), "revision has been deleted"),
        b"\x02\x02d": (broker.schemas.add_avro(record_of(id="lung")).attributes(), "lung"),
        b"\x02\x02p\x02e": (first.attributes(), "bytes are left over"),
        b"\0\0\0\0\x07\x02\x02f": (first.attributes(), "Confluent"),
    }
    for payload, (attributes, _) in cases.items():
        broker.publish(payload, attributes)
    pubhouse.start(deadLetterTopic=broker.topic)
    broker.wait_acked()
    errors = clickhouse.dead_letters()
    assert clickhouse.count() == 0
    for payload, (_, cause) in cases.items():
        assert cause in errors[payload]
    kept, = (each.attributes for each in broker.published if each.data == b"\x02\x02b")
    assert (kept["schemaName"], kept["schemaRevision"], kept["schemaEncoding"]) == (
        "events", gone.id, "BINARY")


def test_a_schema_file_takes_the_place_of_every_revision(pubhouse, broker, clickhouse, tmp_path):
    (tmp_path / "event.avsc").write_text(FIRST)
    broker.publish(b"\x02\x02a")
    broker.publish(b"\x04\x02b", broker.schemas.add_avro(SECOND).attributes())
    pubhouse.start(schemaFile="event.avsc", batchRowCount=2)
    broker.wait_acked()
    assert stored(clickhouse) == [(1, "a", None), (2, "b", None)]
    assert not broker.calls_of("GetSchema")


def test_a_broken_schema_file_ends_start_up(pubhouse, tmp_path):
    (tmp_path / "event.avsc").write_text(record_of(id="lung"))
    process = pubhouse.run("run", schemaFile="event.avsc")
    assert process.status != 0 and process.events("schemaFile: event.avsc.*lung", level="error")


def test_a_schema_that_payload_format_json_ignores_is_pointed_out(pubhouse, broker, clickhouse):
    revision = broker.schemas.add_avro(FIRST)
    broker.publish(b"\x02\x02a", revision.attributes())
    broker.publish({"id": 2}, revision.attributes("JSON"))
    process = pubhouse.start(payloadFormat="json")
    broker.wait_acked()
    assert clickhouse.ids() == [2]
    assert "set payloadFormat to avro" in clickhouse.dead_letters()[b"\x02\x02a"]
    assert len(process.events("read as plain JSON.*payloadFormat", level="warn")) == 1


def test_convert_fetches_the_revision_that_the_attributes_name(pubhouse, broker):
    attributes = [f"--attribute={name}={value}"
                  for name, value in broker.schemas.add_avro(FIRST).attributes().items()]
    arguments = "convert", "--whole", "--structure", "email String", *attributes
    assert pubhouse.run(*arguments, stdin=b"\x02\x02a").stdout == b"\x01a"
    broker.permissions.remove(GET_SCHEMA)
    denied = pubhouse.run(*arguments, stdin=b"\x02\x02a")
    assert denied.status == 1 and "cannot fetch the schema" in denied.stderr


@pytest.mark.xdist_group("emulator")
def test_revisions_on_googles_emulator(pubhouse, emulator, clickhouse):
    emulator.use_avro_schema(FIRST)
    emulator.publish_all([b"\x02\x02a"])
    deleted = emulator.commit_revision(record_of(id="long", email="string", phone="string"))
    emulator.publish_all([b"\x04\x02b\x02p"])
    emulator.commit_revision(record_of(id="long", phone="string", email="string", more="int"))
    emulator.publish_all([b"\x06\x02q\x02c\x00"])
    emulator.delete_revision(deleted)
    pubhouse.start()
    wait_until(lambda: clickhouse.count() == 2 and clickhouse.count("dead_letters"))
    assert stored(clickhouse) == [(1, "a", None), (3, "c", "q")]
    assert "has been deleted" in clickhouse.dead_letters()[b"\x04\x02b\x02p"]


@pytest.mark.heavy
def test_infer_reads_a_sample_with_more_revisions_than_are_kept(pubhouse, broker):
    for _ in range(1030):
        broker.publish(b"\x02\x02a", broker.schemas.add_avro(FIRST).attributes())
    result = pubhouse.run("infer", "--sample", "1030")
    assert result.status == 0, result.stderr
    assert "email" in result.output
