"""Under addColumn, each value is in the table with all its digits, or its record is a dead letter.
"""

import contextlib
import datetime
import json
import os
import re
from decimal import Decimal
from random import Random
from typing import Any

import pytest

from support import random_avro, random_json, random_protobuf
from support.broker import GET_SCHEMA
from support.changes import types

SEEDS = int(os.environ.get("PUBHOUSE_CHANGE_SEEDS", 2))


@pytest.fixture(autouse=True)
def table(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    broker.permissions.add(GET_SCHEMA)
    pubhouse.settings.update(unknownFields="addColumn", batchRowCount=10)


def json_rows(clickhouse, query, time_format):
    reply = clickhouse.execute(
        f"{query} FORMAT JSONEachRow", date_time_output_format=time_format, max_query_size=10**8,
        output_format_json_quote_64bit_integers=0, output_format_json_quote_denormals=1)
    return [json.loads(line.decode(errors="surrogateescape"), parse_float=Decimal)
            for line in reply.splitlines()]


def stored_rows(clickhouse, time_format="iso"):
    rows = json_rows(clickhouse, "SELECT * FROM events", time_format)
    assert len(rows) == len({row["id"] for row in rows})
    return {row["id"]: row for row in rows}


def is_empty(value):
    return value in (None, []) or isinstance(value, dict) and all(map(is_empty, value.values()))


# ---- JSON ----

def moment(text):
    whole = datetime.datetime.fromisoformat(text)
    fraction = text[19:].partition(".")[2].rstrip("Z").partition("+")[0].rstrip("0")
    return whole.replace(microsecond=0, tzinfo=whole.tzinfo or datetime.timezone.utc), fraction


def means_the_same(sent, stored, column):
    """Where docs/types.md lets a column read a value of another kind, nothing may be lost."""
    if sent is None or stored is None:
        return is_empty(sent) and is_empty(stored)
    if column.startswith("Array("):
        return is_empty(sent) and stored == [] or isinstance(sent, list) and len(sent) == len(
            stored) and all(means_the_same(*pair, column[6:-1]) for pair in zip(sent, stored))
    if "DateTime" in column:
        whole, fraction = moment(stored)
        if isinstance(sent, str) and re.match(r"\d{4}[-/]", sent):
            return moment(sent.replace("/", "-")) == (whole, fraction)
        return Decimal(sent) == int(whole.timestamp()) + Decimal(f"0.{fraction}0")
    if "String" in column:
        return sent == stored or sent == json.loads(stored, parse_float=Decimal)
    if column == "JSON":
        sent = json.loads(sent, parse_float=Decimal) if isinstance(sent, str) else sent
        return random_json.plain(sent or {}) == random_json.plain(stored)
    sent = json.loads(sent, parse_float=Decimal) if isinstance(sent, str) else sent
    return sent == stored or "Float" in column and sent == Decimal(float(stored))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_json_whose_fields_and_types_change(pubhouse, broker, clickhouse, seed):
    random = Random(seed)
    kinds: dict[str, float] = {}
    payloads: list[str] = []
    pubhouse.start()
    for _ in range(3):
        kinds.update({f"f{len(kinds) + n}": random.uniform(0, 1.5) for n in range(20)})
        for size in 10, 90:
            for _ in range(size):
                members = "".join(
                    f', "{name}": ' + random_json.draw_value(
                        random, 2, kinds[name] if size == 10 or random.random() < 0.7 else None)
                    for name in random.sample(list(kinds), 3))
                payloads.append(f'{{"id": {len(payloads)}{members}}}')
            broker.publish_all(payloads[-size:])
            broker.wait_acked()
    rows, columns, refused = stored_rows(clickhouse), types(clickhouse), clickhouse.dead_letters()
    assert len(rows) + len(refused) == len(payloads) and len(rows) > len(payloads) / 3
    changed = []
    for payload in payloads:
        if payload.encode() not in refused:
            record = json.loads(payload, parse_float=Decimal)
            row = rows[record["id"]]
            changed += [(value, row.get(name), columns.get(name)) for name, value in record.items()
                        if not means_the_same(value, row.get(name), columns.get(name))]
    assert not changed


# ---- Avro ----

def avro_record(fields):
    return {"type": "record", "name": "Event", "fields": [
        {"name": name, "type": kind} for name, kind in {"id": "long", **fields}.items()]}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def test_avro_gives_the_schemas_types(pubhouse, broker, clickhouse):
    fields: dict[str, tuple[Any, Any]] = {
        "price": (logical("bytes", "decimal", precision=20, scale=9), "\x01"),
        "at": (logical("long", "timestamp-micros"), 1),
        "day": (logical("int", "date"), -1),
        "key": (logical("string", "uuid"), "7311d8a3-c2ce-4f44-bed4-d57b1e2feb89"),
        "text": ("string", "2026-01-15T12:00:00Z"),
        "ratio": ("double", 1),
        "counts": ({"type": "map", "values": "long"}, {"a": 1}),
        "user": ({"type": "record", "name": "User", "fields": [{"name": "age", "type": "int"}]},
                 {"age": 3})}
    revision = broker.schemas.add_avro(json.dumps(avro_record(
        {name: kind for name, (kind, _) in fields.items()})))
    broker.publish({"id": 1, **{name: value for name, (_, value) in fields.items()}},
                   revision.attributes("JSON"))
    pubhouse.start(payloadFormat="avro", batchRowCount=1)
    broker.wait_acked()
    assert types(clickhouse) == {
        "id": "UInt64", "price": "Nullable(Decimal(20, 9))", "at": "Nullable(DateTime64(6))",
        "day": "Nullable(Date32)", "key": "Nullable(UUID)", "text": "Nullable(String)",
        "ratio": "Nullable(Float64)", "counts": "Map(String, Nullable(Int64))",
        "user": "Tuple(age Nullable(Int32))"}


def gist(value):
    """What is the same in any type that holds it: no empty parts, and no zeros at the end."""
    if isinstance(value, str) and re.fullmatch(r"[-\d: ]+:\d\d\.\d+", value):
        return value.rstrip("0").rstrip(".")
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = json.loads(value, parse_float=Decimal, parse_constant=str)
    if isinstance(value, dict):
        return {name: each for name, each in zip(value, map(gist, value.values()))
                if each is not None} or None
    return [*map(gist, value)] or None if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(SEEDS))
def test_avro_whose_revisions_add_fields(pubhouse, broker, clickhouse, seed):
    maker = random_avro.Types(seed, has_zones=False)
    fields: dict[str, random_avro.Type] = {}
    sent: dict[int, dict[str, random_avro.Value]] = {}
    pubhouse.start(payloadFormat="avro", batchRowCount=5)
    for _ in range(3):
        fields.update({f"f{len(fields) + n}": maker.any(maker.random.randrange(3))
                       for n in range(6)})
        schema = avro_record({name: kind.schema for name, kind in fields.items()})
        revision = broker.schemas.add_avro(json.dumps(schema))
        for _ in range(5):
            values = sent[len(sent)] = {name: kind.draw() for name, kind in fields.items()}
            datum = {"id": len(sent) - 1, **{name: each.datum for name, each in values.items()}}
            broker.publish(random_avro.binary(schema, datum), revision.attributes())
        broker.wait_acked()
    assert not clickhouse.dead_letters() and clickhouse.ids() == list(sent)
    if clickhouse.version < (25, 8):  # it lacks types that the expected values are written in
        return
    rows = stored_rows(clickhouse, "simple")
    for number, values in sent.items():
        query = "SELECT " + ", ".join(f"{value.sql} AS {name}" for name, value in values.items())
        expected, = json_rows(clickhouse, query, "simple")
        for name in fields:
            assert gist(rows[number].get(name)) == gist(expected.get(name)), fields[name].schema


# ---- Protobuf ----

SYMBOLS = {"NONE": 0, "A": 1, "B": 300, "LOW": -2**31}


def holds(stored, expected):
    """`expected` is for other types: an enum may be a number, and a Struct is text."""
    if isinstance(expected, random_protobuf.Reads):
        if expected.read is json.loads:
            text = stored if isinstance(stored, str) else json.dumps(stored)
            return random_json.meaning(text) == random_json.meaning(json.dumps(expected.value))
        return expected == stored
    if stored is None:
        return is_empty(expected)
    if isinstance(expected, dict):
        stored = json.loads(stored) if isinstance(stored, str) else stored
        return all(holds(stored.get(name), expected.get(name)) for name in {*stored, *expected})
    if isinstance(expected, list):
        return len(stored) == len(expected) and all(map(holds, stored, expected))
    if isinstance(expected, int) and isinstance(stored, str):
        return int(SYMBOLS.get(stored, stored)) == expected
    return stored == expected or is_empty(stored) and is_empty(expected)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_protobuf_whose_revisions_add_fields(pubhouse, broker, clickhouse, tmp_path, seed):
    random, fields = Random(seed), ["optional uint64 id = 1;"]
    sent: list[dict[str, Any]] = []
    writer = random_protobuf.SchemaWriter(random, proto3=seed % 2 == 0)
    others = writer.file()
    pubhouse.start(payloadFormat="protobuf", batchRowCount=5)
    for _ in range(3):
        fields += [writer.field(len(fields) + n, ["Item", "Item.Part"]) for n in range(1, 9)]
        text = others.replace("message", f"message Root {{ {' '.join(fields)} }}\nmessage", 1)
        schema, revision = random_protobuf.Schema(text, tmp_path), broker.schemas.add_protobuf(text)
        for _ in range(5):
            message = schema.new()
            random_protobuf.fill(random, message)
            message.id = len(sent)
            sent.append(random_protobuf.expected_message(message))
            broker.publish(message.SerializeToString(), revision.attributes())
        broker.wait_acked()
    refused = clickhouse.dead_letters()  # for an enum's number that has no name
    assert all("only an integer type takes it" in error for error in refused.values())
    rows = clickhouse.rows("SELECT * FROM events", **random_protobuf.OUTPUT_SETTINGS)
    assert sorted(clickhouse.ids() + [schema.new.FromString(each).id for each in refused]) == list(
        range(len(sent)))
    columns = types(clickhouse)
    for row in rows:
        expected = sent[row[0]]
        stored = dict(zip(columns, row))
        for name in {*stored, *expected}:
            assert holds(stored.get(name), expected.get(name)), columns.get(name)


def test_protobuf_gives_the_schemas_types(pubhouse, broker, clickhouse):
    revision = broker.schemas.add_protobuf("""syntax = "proto3";
        import "google/protobuf/timestamp.proto";
        message Event { uint64 id = 1; google.protobuf.Timestamp at = 2; uint64 big = 3;
                        double ratio = 4; map<int32, string> names = 5; repeated Item items = 6; }
        message Item { string name = 1; }""")
    broker.publish({"id": 1, "at": "2026-01-15T12:00:00Z", "big": 1, "ratio": 1,
                    "names": {"1": "a"}, "items": [{"name": "b"}]}, revision.attributes("JSON"))
    pubhouse.start(payloadFormat="protobuf", batchRowCount=1)
    broker.wait_acked()
    assert types(clickhouse) == {
        "id": "UInt64", "at": "Nullable(DateTime64(9))", "big": "Nullable(UInt64)",
        "ratio": "Nullable(Float64)", "names": "Map(Int32, Nullable(String))",
        "items": "Array(Tuple(name Nullable(String)))"}
