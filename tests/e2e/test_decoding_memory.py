"""Memory keeps its bound, however large Avro and Protobuf schemas and records are once decoded."""

import base64
import json

import pytest

from support.broker import GET_SCHEMA
from support.compression import zstd
from support.random_protobuf import delimited

MIB = 1 << 20
FIELDS = " ".join(f"int32 field_{n} = {n};" for n in range(1, 5))
ITEMS = f"repeated Item items = 2; message Item {{ {FIELDS} }}"
ITEM_TEXT = '{"field_1":0,"field_2":0,"field_3":0,"field_4":0}'
EMPTY_ITEMS = b"\x12\x00" * 1_000_000
BLOB = "Blob items = 2; message Blob { string text = 1; bytes data = 2; }"


@pytest.fixture
def run(pubhouse, broker, release_binary, tmp_path):
    """Moves what has been published, and checks the most memory that it took."""
    def run(budget: int, fields: str = "", **settings: object) -> None:
        if fields:
            (tmp_path / "m.proto").write_text(f'syntax = "proto3"; message M {{ {fields} }}')
            settings.update(payloadFormat="protobuf", schemaFile="m.proto")
        pubhouse.binary = release_binary
        process = pubhouse.start(maxBufferedBytes=f"{budget}MiB", **settings)
        broker.wait_acked()
        assert process.memory("VmHWM") < (budget + 48) * MIB
    return run


def sized(tag: bytes, value: bytes) -> bytes:
    return tag + delimited([value])


def wide_protobuf(revision: int) -> str:
    fields = "".join(f"optional int32 r{revision}_{n}={n};" for n in range(2, 9500))
    return f'syntax = "proto3"; message M {{ uint64 id = 1; {fields} }}'


def wide_avro(revision: int) -> str:
    fields = [{"name": f"r{revision}_{n}", "type": ["null", "int"]} for n in range(6800)]
    wide = {"type": "record", "name": "Wide", "fields": fields}
    return json.dumps({"type": "record", "name": "M", "fields": [
        {"name": "id", "type": "long"}, {"name": "wide", "type": ["null", wide]}]},
        separators=(",", ":"))


@pytest.mark.parametrize("kind", ["protobuf", "avro"])
def test_twenty_large_revisions_alternate(run, broker, clickhouse, kind):
    clickhouse.create_table("id UInt64")
    broker.permissions.add(GET_SCHEMA)
    revisions = [broker.schemas.add_avro(wide_avro(n)) if kind == "avro"
                 else broker.schemas.add_protobuf(wide_protobuf(n)) for n in range(20)]
    for n in range(2000):
        broker.publish(b"\x02\x00" if kind == "avro" else b"\x08\x01",
                       revisions[n % 20].attributes())
    run(32, payloadFormat=kind, unknownFields="ignore")
    assert (clickhouse.count(), len(broker.calls_of("GetSchema"))) == (2000, 20)


def test_a_million_empty_submessages_are_stored_as_text(run, broker, clickhouse):
    clickhouse.create_table("items String")
    broker.publish_all([EMPTY_ITEMS] * 2)
    run(128, ITEMS)
    assert clickhouse.rows("SELECT length(items) FROM events") == [
        (1_000_000 * (len(ITEM_TEXT) + 1) + 1,)] * 2


def test_such_rows_wait_for_the_backlog_behind_them(run, broker, clickhouse):
    clickhouse.create_table("items String")
    filler = sized(b"\x1a", b"x" * MIB)
    broker.publish_all([EMPTY_ITEMS] * 3 + [filler] * 150 + [EMPTY_ITEMS] + [filler] * 50)
    run(128, ITEMS, unknownFields="ignore")
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (204, 0)


@pytest.mark.parametrize("column, settings", [
    ("items String", {}), ("items FixedString(9)", {}), ("items UUID", {}), ("items JSON", {}),
    ("id UInt8", {"routes": [{"when": {"/items": "x"}, "table": "events"}]}),
    ("text String, _raw_message String", {"recordsAt": "/items"})])
def test_text_that_escapes_make_six_times_as_long(run, broker, clickhouse, column, settings):
    clickhouse.create_table(column)
    broker.publish(zstd(sized(b"\x12", sized(b"\x0a", b"\x01" * (12 * MIB)))))
    run(32, BLOB, payloadCompression="zstd", **settings)
    assert clickhouse.count("dead_letters") == 1


def test_such_text_is_stored_where_nothing_needs_its_json(run, broker, clickhouse):
    clickhouse.create_table("text String")
    broker.publish(zstd(sized(b"\x12", sized(b"\x0a", b"\x01" * (12 * MIB)))))
    run(32, BLOB, payloadCompression="zstd", recordsAt="/items")
    assert clickhouse.rows("SELECT length(text) FROM events") == [(12 * MIB,)]


def test_long_strings_in_a_rendered_value_are_whole(run, broker, clickhouse):
    clickhouse.create_table("items String")
    text, data = 'a€"\n' * 50_000, bytes(range(256)) * 700 + b"x"
    broker.publish(sized(b"\x12", sized(b"\x0a", text.encode()) + sized(b"\x12", data)))
    run(32, BLOB)
    (stored,), = clickhouse.rows("SELECT items FROM events")
    assert json.loads(stored) == {"text": text, "data": base64.b64encode(data).decode()}


def test_the_working_memory_of_fields_out_of_order(run, broker, clickhouse):
    clickhouse.create_table("id UInt8")
    entries = b"\x1a\x00" * 1_900_000
    broker.publish(EMPTY_ITEMS + sized(b"\x22", entries + b"\x10\x01\x08\x01" * 950_000))
    run(128, f"uint32 id = 1; {ITEMS} N n = 4;"
        "message N { int32 a = 1; int32 b = 2; map<int32, int32> c = 3; }")
    assert "too large once decoded" in "".join(clickhouse.dead_letters().values())


def test_a_small_record_may_take_more_working_memory(run, broker, clickhouse):
    clickhouse.create_table("c Map(Int32, Int32)")
    broker.publish(b"\x1a\x00" * 1_900_000)
    run(128, "map<int32, int32> c = 3;")
    assert clickhouse.rows("SELECT length(c) FROM events") == [(1,)]


def test_a_run_of_json_values_that_unpacks_to_the_limit(run, broker, clickhouse):
    clickhouse.create_table("id UInt8")
    value = b'{"id":1,"items":[%s{}],"note":"%s"}' % (b"{}," * 30_000, b"x" * (14 * MIB))
    broker.publish_all([zstd(value + b" " * MIB)] * 3)
    run(32, f"uint32 id = 1; string note = 3; {ITEMS}", payloadEncoding="json", splitMessages=True,
        payloadCompression="zstd", unknownFields="ignore")
    assert clickhouse.count() == 3


@pytest.mark.parametrize("encoding", ["binary", "json"])
def test_avro_nulls_and_defaults(run, broker, clickhouse, tmp_path, encoding):
    clickhouse.create_table("items String")
    fields = [{"name": "long_name_" * 4, "type": ["null", "int"], "default": None},
              {"name": "n", "type": "int", "default": 0}]
    item = {"type": "record", "name": "Item", "fields": fields}
    (tmp_path / "m.avsc").write_text(json.dumps({"type": "record", "name": "M", "fields": [
        {"name": "items", "type": {"type": "array", "items": item}}]}))
    count = 1 << 20
    payloads = {"binary": b"\x80\x80\x80\x01" + bytes(2 * count + 1),
                "json": b'{"items":[%s]}' % b",".join([b"{}"] * count)}
    broker.publish_all([payloads[encoding]])
    run(128, payloadFormat="avro", schemaFile="m.avsc", payloadEncoding=encoding)
    assert clickhouse.count() == 1
