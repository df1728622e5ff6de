"""A table that is inferred from a feed's first records changes no later value: each is stored with
all its digits, or is a dead letter. Nor does it give equal rows for different branches."""

import itertools
import json
import os
import re
import uuid
from decimal import Decimal
from random import Random
from typing import Any

import pytest
from google.protobuf import json_format

from support import random_avro, random_protobuf

SEEDS = range(int(os.environ.get("PUBHOUSE_INFER_SEEDS", 1)))
FIRST = 100
TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)(\.\d+)?Z?)?")


def meaning(value):
    """Without null members, and the spelling of numbers and times."""
    if isinstance(value, dict):
        return {name: meaning(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [meaning(each) for each in value]
    if isinstance(value, str) and (time := TIME.fullmatch(value)):
        return time[1], time[2] or "00:00:00", Decimal(time[3] or 0)
    if isinstance(value, str) and re.fullmatch(r"\d+\.\d{38}", value):  # a BIGNUMERIC's text
        return Decimal(value)
    return Decimal(repr(value)) if isinstance(value, float) else value


def create(pubhouse, clickhouse, *arguments, **options):
    inferred = pubhouse.run("infer", *arguments, **options)
    assert inferred.status == 0, inferred.stderr
    print(inferred.stdout.decode())
    clickhouse.execute(inferred.stdout.decode())


def stored_rows(clickhouse):
    text = clickhouse.execute(
        "SELECT * EXCEPT (_message_id, _publish_time) FROM events FORMAT JSONEachRow",
        output_format_json_quote_64bit_integers=0, output_format_json_quote_denormals=1)
    return text.decode(errors="surrogateescape").split("\n")[:-1]


def feed(seed, fields):
    """The first records, and later ones in each of which one field drifts. `fields` has two
    functions for each: one for its first values and one for its later ones."""
    random = Random(seed)
    drifting = [None] * FIRST + list(fields) * 10
    return [{"n": n, **{name: draws[name == chosen](random) for name, draws in fields.items()}}
            for n, chosen in enumerate(drifting)]


@pytest.fixture
def check(pubhouse, broker, clickhouse):
    def infer_and_run(records, encode, first, later, **settings):
        """`first` and `later` are the settings for the two parts of the feed."""
        pubhouse.settings.update(settings)
        broker.publish_all([encode(each, False) for each in records[:FIRST]])
        create(pubhouse, clickhouse, f"--sample={FIRST}", **first)
        pubhouse.start(**first)
        broker.wait_acked()
        assert pubhouse.processes[-1].stop() == 0 and not clickhouse.dead_letters()

        payloads = [encode(each, True) for each in records]
        broker.publish_all(payloads[FIRST:])
        pubhouse.start(**later)
        broker.wait_acked()
        rows = {row["n"]: row for row in
                (json.loads(line, parse_float=Decimal) for line in stored_rows(clickhouse))}
        dead_letters = clickhouse.dead_letters()
        for record, payload in zip(records, payloads):
            if payload not in dead_letters:
                assert meaning(rows[record["n"]]) == meaning(record)
        assert dead_letters and len(rows) > FIRST + len(dead_letters) / 2
    return infer_and_run


def digits(whole, places):
    """Numbers with up to that many digits before the point, and just so many after it."""
    def draw(random):
        count = random.choice(places)
        return Decimal(f"{random.randrange(10**(random.choice(whole) + count))}e-{count}")
    return draw


def integers(*bits):
    return lambda random: random.getrandbits(random.choice(bits))


def times(*places):
    def draw(random):
        fraction = "".join(random.choices("0123456789", k=random.choice(places)))
        return f"2026-01-15T12:34:{random.randrange(60):02}{'.' if fraction else ''}{fraction}Z"
    return draw


def one_of(*values):
    return lambda random: random.choice(values)


def objects(**draws):
    return lambda random: {name: draw(random) for name, draw in draws.items()}


def arrays(draw):
    return lambda random: [draw(random) for _ in range(random.randint(1, 3))]


def as_json(value):
    """With every digit of a Decimal."""
    return re.sub(r'"<([\d.]+)>"', r"\1", json.dumps(value, default=lambda each: f"<{each:f}>"))


MORE_DIGITS = digits([1, 8], [0, 2, 5, 12, 25])

JSON_FIELDS = {
    "price": (digits([2], [2]), one_of(Decimal("0.00004"), Decimal("19.999"))),
    "ratio": (digits([1], [3]), MORE_DIGITS),
    "precise": (digits([1], [20]), digits([1, 30], [21, 24, 30])),
    "count": (integers(8), MORE_DIGITS),
    "id": (integers(20), integers(53, 63, 64, 70)),
    "at": (times(0), times(1, 3, 9, 12)),
    "day": (one_of("2026-01-15", "2026-01-16"), times(0, 3)),
    "created_at": (one_of("2026-01-15"), times(0, 3)),
    "ip": (one_of("192.0.2.1"), one_of("2001:db8::1", "unknown")),
    "key": (lambda random: str(uuid.UUID(int=random.getrandbits(128))), one_of("guest")),
    "zip": (one_of("12345"), one_of("01234", "1e3")),
    "user": (objects(age=integers(6)), objects(age=MORE_DIGITS, tier=one_of("gold", True))),
    "items": (arrays(objects(sku=one_of("a"))), arrays(objects(sku=one_of(7), n=integers(60)))),
    "labels": (objects(app=one_of("a")), objects(app=one_of(1, "1"))),
    "ttl": (objects(seconds=integers(8), nanos=one_of(0)),) * 2,
    "readings": (arrays(digits([1], [1])), arrays(MORE_DIGITS)),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_json(check, seed):
    check(feed(seed, JSON_FIELDS), lambda record, _: as_json(record).encode(), {}, {})


def record(name, **fields):
    return {"type": "record", "name": name,
            "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


def decimal(precision, scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


def floats(random):
    return random.choice([0.5, 0.25, random.random()])


def with_file(pubhouse, name, text):
    (pubhouse.folder / name).write_text(text)
    return {"schemaFile": pubhouse.folder / name}


AVRO_FIELDS = {
    "count": (integers(8), integers(20, 40)),
    "ratio": (one_of(0.5), floats),
    "whole": (integers(8), floats),
    "amount": (digits([3], [2]), digits([3, 12], [2, 6])),
    "big": (digits([3], [2]), digits([30], [38])),
    "at": (times(0), times(3, 6)),
    "user": (objects(age=integers(6)), objects(age=integers(6, 40))),
}


def avro_schema(is_later):
    unit = "micros" if is_later else "millis"
    return record("R", n="int", count="long" if is_later else "int", big=decimal(77, 38),
                  ratio="double" if is_later else "float", whole="double" if is_later else "long",
                  amount=decimal(20, 6) if is_later else decimal(9, 2),
                  at={"type": "long", "logicalType": f"timestamp-{unit}"},
                  user=record("U", age="long" if is_later else "int"))


def as_avro(value, is_later):
    def units(number, scale):
        top, bottom = number.as_integer_ratio()
        return (top * 10**scale // bottom).to_bytes(33, "big")
    schema = json.loads(json.dumps(avro_schema(is_later)).replace("logicalType", "doc"))
    _, of_day, fraction = meaning(value["at"])
    seconds = 1768480440 + int(of_day[-2:])  # the minute of times()
    return random_avro.binary(schema, {
        **value, "amount": units(value["amount"], 6 if is_later else 2),
        "big": units(value["big"], 38),
        "at": int((seconds + fraction) * (10**6 if is_later else 10**3))})


@pytest.mark.parametrize("seed", SEEDS)
def test_avro(check, pubhouse, seed):
    first, later = (with_file(pubhouse, f"{each}.avsc", json.dumps(avro_schema(each)))
                    for each in (False, True))
    check(feed(seed, AVRO_FIELDS), as_avro, first, later, payloadFormat="avro")


PROTO_FIELDS = {
    "count": (integers(8), integers(20, 40)),
    "ratio": (one_of(0.5), floats),
    "at": (times(0), times(3, 9)),
    "extra": (objects(a=integers(8)), objects(a=floats, b=one_of("x", True))),
    "readings": (arrays(one_of(0.5)), arrays(floats)),
}
PROTO = """syntax = "proto3";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
message R { int32 n = 1; int32 count = 2; float ratio = 3; google.protobuf.Timestamp at = 4;
            google.protobuf.Struct extra = 5; repeated float readings = 6; }"""


@pytest.mark.parametrize("seed", SEEDS)
def test_protobuf(check, pubhouse, seed):
    schemas: list[random_protobuf.Schema] = []
    for text in (PROTO, PROTO.replace("int32", "int64").replace("float", "double")):
        (folder := pubhouse.folder / f"revision-{len(schemas)}").mkdir()
        schemas.append(random_protobuf.Schema(text, folder))

    def encode(value, is_later):
        return json_format.ParseDict(value, schemas[is_later].new()).SerializeToString()
    check(feed(seed, PROTO_FIELDS), encode, *({"schemaFile": each.text_file} for each in schemas),
          payloadFormat="protobuf")


def test_text_with_more_than_a_number_is_not_stored_as_one(cli):
    output = cli.call("infer", stdin=b'{"zip": 10115}\n' * FIRST).stdout.decode()
    column = re.findall("`zip` .*?(?=,\n)", output)[0]
    process = cli.call("convert", "--structure", column, stdin=b'{"zip": "01067"}')
    assert process.status == 1 and "Nullable(String)" in process.stderr


# ---- Branches ----

@pytest.fixture
def rows_for(cli, clickhouse):
    def infer_and_store(text, values, sampled, **settings):
        """The values are in the format's JSON encoding. The table is for the first `sampled`."""
        cli.use_clickhouse(clickhouse)
        cli.settings.update(with_file(cli, "schema", text), payloadEncoding="json",
                            unknownFields="deadLetter", **settings)
        lines = [json.dumps(each).encode() + b"\n" for each in values]
        create(cli, clickhouse, stdin=b"".join(lines[:sampled] * FIRST))
        rows = cli.run("convert", stdin=b"".join(lines))
        assert rows.status == 0, rows.stderr
        clickhouse.execute("INSERT INTO events FORMAT RowBinary", rows.stdout,
                           input_format_binary_read_json_as_string=1)
        return stored_rows(clickhouse)
    return infer_and_store


def array(items):
    return {"type": "array", "items": items}


CHANGE = [record("Opened", n="int"), record("Closed", n="int"), record("Ping"), record("Pong")]
CHANGES: list[Any] = [{"Opened": {"n": 1}}, {"Closed": {"n": 1}}, {"Ping": {}}, {"Pong": {}}]
SPARSE = record("S", a=["null", "int"], b=array("int"))
EMPTY: dict[str, Any] = {"a": None, "b": []}

UNIONS: dict[str, tuple[Any, list[Any]]] = {
    "records": (["null", *CHANGE], [*CHANGES, None]),
    "numbers": (["int", "long", "double"], [{"int": 1}, {"long": 1}, {"double": 1}]),
    "texts": (["string", "bytes", {"type": "enum", "name": "E", "symbols": ["A"]}],
              [{"string": "A"}, {"bytes": "A"}, {"E": "A"}]),
    "kinds": (["null", "boolean", "int", "string", array("int"), SPARSE],
              [{"int": 1}, {"string": "1"}, {"boolean": True}, {"array": []}, {"S": EMPTY}, None]),
    "collections": (["null", array("int"), {"type": "map", "values": "int"}, SPARSE],
                    [{"array": []}, {"map": {}}, {"S": EMPTY}, None]),
    "a long decimal": (["string", decimal(77, 0)], [{"string": "1"}, {"bytes": "\x01"}]),
    "in a record": (record("O", tags=array("int"), c=CHANGE),
                    [{"tags": [], "c": each} for each in CHANGES]),
    "in an array": (array(CHANGE), [[*each] for each in itertools.product(CHANGES, repeat=2)]),
    "in an array's records": (array(record("O", id="int", c=CHANGE)),
                              [[{"id": 1, "c": each}] for each in CHANGES]),
    "a null record": (["null", SPARSE], [{"S": EMPTY}, None]),
    "a null element": (array(["null", SPARSE]), [[{"S": EMPTY}], [None]]),
    "a null in a null": (["null", record("O", s=["null", SPARSE])],
                         [{"O": {"s": {"S": EMPTY}}}, {"O": {"s": None}}, None]),
    "a record of no fields": (["null", record("O")], [{"O": {}}, None]),
}


@pytest.mark.parametrize("sampled", [0, 1], ids=["from the schema", "from one branch"])
@pytest.mark.parametrize("name", UNIONS)
def test_avro_branches_give_different_rows(rows_for, name, sampled):
    kind, values = UNIONS[name]
    rows = rows_for(json.dumps(record("R", v=kind)), [{"v": each} for each in values], sampled,
                    payloadFormat="avro")
    assert len(set(rows)) == len(values), rows
    assert "_raw_message" not in rows[0]


def test_branches_that_no_name_leads_to_are_kept_in_the_raw_message(pubhouse, broker, clickhouse):
    schema = record("R", v={"type": "map", "values": CHANGE})
    pubhouse.settings.update(with_file(pubhouse, "schema", json.dumps(schema)),
                             payloadFormat="avro", payloadEncoding="json")
    create(pubhouse, clickhouse, "-")
    broker.publish_all([{"v": {"k": each}} for each in CHANGES])
    pubhouse.start()
    broker.wait_acked()
    assert len(set(stored_rows(clickhouse))) == len(CHANGES)


ONEOF = """syntax = "proto3";
import "google/protobuf/empty.proto";
import "google/protobuf/struct.proto";
message R {
  oneof v { None a = 1; None b = 2; Sparse c = 3; Sparse d = 4; Plain e = 5; Plain f = 6;
            int32 g = 7; int32 h = 8; google.protobuf.Empty i = 9; google.protobuf.Struct j = 10;
            google.protobuf.ListValue k = 11; R l = 12; }
  repeated Inner all = 13;
}
message Inner { oneof v { None a = 1; None b = 2; Sparse c = 3; } }
message None {}
message Sparse { optional int32 n = 1; repeated int32 list = 2; }
message Plain { int32 n = 1; }"""
MEMBERS = [{}, *({name: {}} for name in "abcdefijl"), {"g": 0}, {"h": 0}, {"k": []},
           {"all": [{}]}, *({"all": [{name: {}}]} for name in "abc")]


@pytest.mark.parametrize("sampled", [0, 100], ids=["from the schema", "from all"])
def test_members_of_a_oneof_give_different_rows(rows_for, sampled):
    rows = rows_for(ONEOF, MEMBERS, sampled, payloadFormat="protobuf")
    assert len(set(rows)) == len(MEMBERS), rows


def added_rows(pubhouse, broker, clickhouse, text, values, **settings):
    """One message at a time, so that the first branch alone asks for the columns."""
    clickhouse.create_table("_message_id String, _publish_time DateTime64(6)")
    pubhouse.settings.update(with_file(pubhouse, "schema", text), payloadEncoding="json",
                             unknownFields="addColumn", **settings)
    pubhouse.start()
    for each in values:
        broker.publish_all([each])
        broker.wait_acked()
    return stored_rows(clickhouse)


@pytest.mark.parametrize("name", UNIONS)
def test_added_columns_tell_branches_apart(pubhouse, broker, clickhouse, name):
    kind, values = UNIONS[name]
    rows = added_rows(pubhouse, broker, clickhouse, json.dumps(record("R", id="int", v=kind)),
                      [{"id": 1, "v": each} for each in values], payloadFormat="avro")
    assert len(set(rows)) == len(values), (rows, clickhouse.dead_letters())


def test_a_later_branch_without_fields_does_not_vanish(pubhouse, broker, clickhouse):
    clickhouse.create_table("`v.Opened` Tuple(n Nullable(Int32)), `v.Ping` Nullable(String)")
    pubhouse.settings.update(with_file(pubhouse, "schema", json.dumps(record("R", v=CHANGE))),
                             payloadFormat="avro", payloadEncoding="json")
    broker.publish_all([{"v": {"Ping": {}}}, {"v": {"Pong": {}}}])
    pubhouse.start(unknownFields="addColumn")
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert clickhouse.count() == 1 and 'branch "Pong"' in error


def test_added_columns_tell_members_of_a_oneof_apart(pubhouse, broker, clickhouse):
    values = [each for each in MEMBERS if each != {"k": []}]  # an empty list waits
    rows = added_rows(pubhouse, broker, clickhouse, ONEOF, values, payloadFormat="protobuf")
    assert len(set(rows)) == len(values), (rows, clickhouse.dead_letters())


@pytest.mark.parametrize("settings, error", [
    ({"maxColumns": 6}, "maxColumns"),
    ({"columns": {"w": "/v"}}, "branches of its union"),
], ids=["no room for all", "an entry"])
def test_branches_that_would_share_a_column_fail(pubhouse, broker, clickhouse, settings, error):
    schema = json.dumps(record("R", id="int", v=["null", *CHANGE]))
    rows = added_rows(pubhouse, broker, clickhouse, schema,
                      [{"id": 1, "v": each} for each in (CHANGES[0], None)],
                      payloadFormat="avro", **settings)
    assert len(rows) == 1
    found, = clickhouse.dead_letters().values()
    assert error in found
