"""check sets the columns beside the fields of an Avro or Protobuf schema."""

import json
import re

import pytest

from support.broker import GET_SCHEMA, VIEWER
from support.findings import findings
from support.replays import counts


def record(name, **fields):
    return {"type": "record", "name": name,
            "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


EVENT = json.dumps(record(
    "Event", id="long", userName=["null", "string"], place=record("Place", city="string"),
    items={"type": "array", "items": record("Item", price="double")}))
PROTO = 'syntax = "proto3"; message Event { int64 id = 1; repeated string tags = 2; }'


def fields(process):
    """Each column's field and its type."""
    grid = process.output.partition("FIELD'S TYPE\n")[2].partition("\n\n")[0]
    rows = (re.split("  +", line.strip()) for line in grid.splitlines())
    return {column: (field, kind) for column, _, field, kind in rows}


@pytest.fixture
def avro(pubhouse, broker):
    broker.permissions |= VIEWER
    broker.set_topic_schema(broker.schemas.add_avro(EVENT))
    pubhouse.settings["payloadFormat"] = "avro"


def test_each_column_is_shown_with_its_field(pubhouse, clickhouse, avro):
    clickhouse.create_table(
        "id Int64, user_name Nullable(String), town String, `place.city` String,"
        " items Nested(price Float64), other UInt8 DEFAULT 1, _message_id String")
    process = pubhouse.run("check", fieldNames="loose", columns={"town": "/place/city"})
    assert (process.status, findings(process, "warning", 'column "')) == (0, [])
    assert fields(process) == {
        "id": ("id", "long"), "user_name": ("user_name", "string, optional"),
        "town": ("/place/city", "string"), "place.city": ("place.city", "string"),
        "items.price": ("items.price", "double, repeated"), "other": ("other", "not in the schema")}


@pytest.mark.parametrize("columns, settings, kind, words", [
    ("id UUID", {}, "error", "can never take"),
    ("place UInt8", {}, "error", "can never take"),
    ("id UUID DEFAULT generateUUIDv4()", {"columns": {"id": {"onError": "missing"}}}, "warning",
     "can never take"),
    ("`items.price` Array(UUID)", {}, "warning", "can never take"),
    ("price UUID", {"recordsAt": "/items", "splitMessages": True}, "error", "can never take"),
    ("absent UInt8", {}, "warning", "schema lacks"),
    ("id Int64", {"recordsAt": "/absent"}, "error", "recordsAt"),
    ("id Int64", {"payloadFormat": "protobuf"}, "error", "payloadFormat: avro"),
    ("id Int64", {"payloadFormat": "json"}, "warning", "payloadFormat: avro"),
])
def test_what_cannot_work_is_named(pubhouse, clickhouse, avro, columns, settings, kind, words):
    clickhouse.create_table(columns)
    process = pubhouse.run("check", **settings)
    assert findings(process, kind, words) and process.status == (kind == "error")


def test_a_name_is_followed_into_each_branch_of_a_union(pubhouse, clickhouse, tmp_path):
    schema = record("R", change=[record("Opened", n="int"),
                                 record("Closed", n="int", why="string")])
    (tmp_path / "r.avsc").write_text(json.dumps(schema))
    clickhouse.create_table("`change.n` UUID, `change.why` String, `change.typo` String")
    process = pubhouse.run("check", payloadFormat="avro", schemaFile=tmp_path / "r.avsc")
    assert [kind for _, kind in fields(process).values()] == [
        "int", "string, optional", "not in the schema"]
    assert findings(process, "error", "can never take") and findings(process, "warning", "lacks")


def test_a_schema_file_is_read_without_any_role(pubhouse, clickhouse, tmp_path):
    clickhouse.create_table("id Int64, tags Array(String)")
    (tmp_path / "event.proto").write_text(PROTO)
    pubhouse.settings.update(payloadFormat="protobuf", schemaFile=tmp_path / "event.proto")
    process = pubhouse.run("check")
    assert (process.status, fields(process)["id"]) == (0, ("id", "int64"))

    (tmp_path / "event.proto").write_text(PROTO[:-1])
    process = pubhouse.run("check", "--sample=1")
    assert process.status == 1 and findings(process, "error", "schemaFile")


def test_without_the_topic_a_sample_brings_the_schema(pubhouse, broker, clickhouse):
    clickhouse.create_table("id Int64")
    pubhouse.settings["payloadFormat"] = "protobuf"
    broker.publish(b"\x08\x07", attributes=broker.schemas.add_protobuf(PROTO).attributes())
    process = pubhouse.run("check")
    assert process.status == 0 and findings(process, "warning", "--sample")
    assert findings(pubhouse.run("check", "--sample=1"), "error", "roles/pubsub.viewer")
    assert findings(pubhouse.run("check", "--sample=1", payloadFormat="json"), "warning", "name a")

    broker.permissions.add(GET_SCHEMA)
    process = pubhouse.run("check", "--sample=1")
    assert (process.status, counts(process)["fit"], fields(process)["id"][1]) == (0, 1, "int64")
