"""The ALTER for an unknown field and infer's column come from one guesser of types."""

import json
import re
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any

import pytest

from support import random_avro

UUID = "7311d8a3-c2ce-4f44-bed4-d57b1e2feb89"

JSON = json.dumps({
    "int": 1, "large": 2**63, "huge": -2**200, "real": 1.5, "price": 9.99, "count": "12",
    "flag": True, "none": None, "text": "x", "status": "ok", "uuid": UUID, "ip": "192.0.2.1",
    "ip6": "2001:db8::1", "day": "2026-01-15", "created_at": 1768480496,
    "second": "2026-01-15T12:34:56Z", "milli": "2026-01-15 12:34:56.789",
    "far": "2280-01-15T12:34:56Z", "written": "Thu Jan 15 12:34:56 +0000 2026",
    "numbers": [1, 2.5], "times": ["2026-01-15T12:34:56Z"], "grid": [[1], [2]], "empty": [],
    "mixed": [1, "a"], "object": {"a": 1}, "labels": {"a": "b"}, "objects": [{"a": 1}],
    "twice": {"a": {"b": 1}, "a.b": "x", "c": 1},
})[:-1] + ', "digits": 1.00000000000000000001}'


def logical(kind: str, name: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "logicalType": name, **more}


AVRO = {
    "int": ("int", 1), "long": ("long", -1), "float": ("float", 0.5), "double": ("double", 0.5),
    "flag": ("boolean", True), "text": ("string", "2026-01-15T12:34:56Z"), "bytes": ("bytes", b"x"),
    "fixed": ({"type": "fixed", "name": "F", "size": 1}, b"x"),
    "enum": ({"type": "enum", "name": "E", "symbols": ["A"]}, "A"),
    "day": (logical("int", "date"), date(2026, 1, 15)),
    "at": (logical("long", "timestamp-millis"), datetime(2026, 1, 15, tzinfo=timezone.utc)),
    "time": (logical("long", "time-micros"), time(12)),
    "decimal": (logical("bytes", "decimal", precision=4, scale=2), Decimal("9.99")),
    "bignumeric": (logical("bytes", "decimal", precision=77, scale=1), Decimal("0.5")),
    "map": ({"type": "map", "values": "float"}, {"a": 0.5}),
    "union": (["long", "string"], 1),
    "longs": ({"type": "array", "items": "long"}, [1]),
    "record": ({"type": "record", "name": "P", "fields": [{"name": "a", "type": "int"}]}, {"a": 1}),
}

PROTO = """syntax = "proto3";
import "google/protobuf/duration.proto";
import "google/protobuf/timestamp.proto";
message M { sint32 small = 1; uint64 large = 2; google.protobuf.Duration took = 3;
            google.protobuf.Timestamp at = 4; repeated double reals = 5; }"""


def bare(kind: str) -> str:
    wrapper = r"(?:Nullable|LowCardinality)\((\w+(?:\([\d, ]+\))?)\)"
    return re.sub(wrapper, r"\1", re.sub(wrapper, r"\1", kind))


def sample(cli: Any, format: str) -> tuple[bytes, dict[str, Any]]:
    if format == "json":
        return JSON.encode(), {}
    if format == "avro":
        fields = [{"name": name, "type": kind} for name, (kind, _) in AVRO.items()]
        data = random_avro.container({"type": "record", "name": "R", "fields": fields},
                                     [{name: value for name, (_, value) in AVRO.items()}])
        return data, {"payloadFormat": "avro", "payloadEncoding": "container",
                      "splitMessages": True}
    (cli.folder / "m.proto").write_text(PROTO)
    message = {"small": -1, "large": str(2**63), "took": "1.5s", "at": "2026-01-15T12:34:56Z",
               "reals": [0.5]}
    return json.dumps(message).encode(), {"payloadFormat": "protobuf", "payloadEncoding": "json",
                                          "schemaFile": cli.folder / "m.proto"}


@pytest.mark.parametrize("format", ["json", "avro", "protobuf"])
def test_the_logs_alter_has_the_type_that_infer_gives(cli, format):
    data, settings = sample(cli, format)
    statement = cli.run("infer", "--whole", "-", stdin=data, **settings).stdout.decode()
    statement = re.sub(r"\n {8}|\n {4}(?=\))", "", re.sub(" -- .*| COMMENT '.*'", "", statement))
    inferred = dict(re.findall(r"^    `([a-z]\w*)` (.*),$", statement, re.M))
    log = cli.run("convert", "--whole", "-q", "--structure=_message_id String", stdin=data,
                  **settings).stderr
    added = dict(re.findall(r'ADD COLUMN `(\w+)` ([^"]*)"', log))
    assert len(added) >= 5
    if format == "json":  # only a sample can show that a number is a time
        assert (inferred.pop("created_at"), added.pop("created_at")) == (
            "Nullable(DateTime64(9))", "Nullable(Int64)")
        inferred["large"] = inferred["large"].replace("UInt64", "Int128")  # the ALTER's is signed

    inferred = {name: bare(kind) for name, kind in inferred.items()}
    assert {name: bare(kind) for name, kind in added.items()} == inferred
    assert all(re.search("Nullable|JSON|Variant", kind) for kind in added.values())


def test_a_pointer_into_arrays_of_arrays_has_the_schemas_type(cli):
    grid = {"type": "array", "items": {"type": "array", "items": "int"}}
    schema = {"type": "record", "name": "R", "fields": [{"name": "grid", "type": grid}]}
    statement = cli.run(
        "infer", "--whole", "-", stdin=random_avro.container(schema, [{"grid": [[], [1, 2, 3]]}]),
        payloadFormat="avro", payloadEncoding="container", splitMessages=True,
        columns={"cell": "/grid/1/2", "absent": "/grid/3/1"}).stdout
    assert b"`cell` Nullable(Int32)," in statement and b"`absent` Nullable(Int32)," in statement


def test_the_alters_run_and_their_columns_take_the_record(pubhouse, broker, clickhouse):
    clickhouse.create_table("_message_id String")
    process = pubhouse.start()
    broker.publish(JSON.encode())
    process.wait_until(lambda: len(process.events(msg="unknown field")) == len(json.loads(JSON)))
    for event in process.events(msg="unknown field"):
        clickhouse.execute(event["fix"])
    broker.publish(JSON.encode())
    broker.wait_acked()
    assert not clickhouse.dead_letters()
    assert clickhouse.rows("SELECT toString(digits), grid FROM events WHERE flag") == [
        ("1.00000000000000000001", [[1], [2]])]


def test_the_alter_for_a_schemas_timestamp_reaches_its_year(cli):
    _, settings = sample(cli, "protobuf")
    log = cli.run("convert", "-q", "--structure=_message_id String",
                  stdin=b'{"at": "2280-01-15T12:34:56.789Z"}', **settings).stderr
    assert "ADD COLUMN `at` Nullable(DateTime64(6))" in log


def test_a_decimal_that_no_column_can_declare_is_no_float(cli):
    data, settings = sample(cli, "avro")
    statement = cli.run("infer", "--whole", "-", stdin=data, **settings).stdout
    assert b"`bignumeric` String," in statement
