"""Records in batches inside batches and in strings, and the values that wrappers hold."""

import json
import random

import pytest

from support.compression import zstd
from support.random_protobuf import delimited

MIB = 1 << 20
NESTED = {"splitMessages": True, "recordsAt": "/groups/*/scopes/*/items"}
PARENTS = {"host": "message:/groups/*/host", "scope": "message:/groups/*/scopes/*/name"}


def batch(**hosts):
    return {"groups": [{"scopes": [{"items": [{"id": id} for id in ids], "name": f"s{number}"}
                                   for number, ids in enumerate(scopes)], "host": host}
                       for host, scopes in hosts.items()]}


def convert(cli, structure, *messages, **settings):
    return cli.run("convert", f"--structure={structure}", **settings,
                   stdin="\n".join(map(json.dumps, messages)).encode())


# ---- Each record by itself ----

def test_a_nested_record_fails_and_is_replayed_alone(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, host String, scope String, _record_index UInt32")
    pubhouse.settings.update(NESTED, columns=PARENTS)
    message = batch(a=[[1, 300], [2]], b=[], c=[[], [3]])
    message["groups"][2]["scopes"][1]["items"] = '[{"id": 301}, {"id": 3}]'
    message["groups"].insert(1, {"scopes": '[{"items": '})
    broker.publish(message)
    process = pubhouse.start()
    broker.wait_acked()
    process.stop()
    stored = [(1, "a", "s0", 0), (2, "a", "s1", 2), (3, "c", "s1", 5)]
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == stored
    error, trace = clickhouse.rows("SELECT error_message, stack_trace FROM dead_letters")[0]
    assert error.startswith("3 of 6 records failed") and 'at "/groups/1/scopes"' in trace

    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    assert pubhouse.run("replay").status == 1
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        *stored, (300, "a", "s0", 1), (301, "c", "s1", 4)]


def test_a_nested_record_is_stored_once(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, host String, scope String, _record_index UInt32,"
                            " _message_id String, _publish_time DateTime64(6)")
    pubhouse.settings.update(NESTED, columns=PARENTS, deduplicateMessages=True)
    broker.publish(batch(a=[[1, 2], [3]], b=[[4]]))
    pubhouse.start()
    broker.wait_acked()
    clickhouse.execute("DELETE FROM events WHERE id = 3")
    broker.seek()
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, host, scope FROM events ORDER BY id") == [
        (1, "a", "s0"), (2, "a", "s0"), (3, "a", "s1"), (4, "b", "s0")]


def test_routes_and_new_columns_read_the_element_that_a_record_lies_in(pubhouse, broker,
                                                                       clickhouse):
    pubhouse.start(**NESTED, clickHouseTable="of_{message:/groups/*/host}", createTable=True,
                   columns={"scope": PARENTS["scope"],
                            "n": {"from": "/text/n", "as": "unwrap"}},
                   routes=[{"when": {PARENTS["scope"]: "s1"}, "drop": True}])
    message = batch(a=[[1], [2]], b=[[3]])
    message["groups"][1]["scopes"][0]["items"][0]["text"] = '{"n": {"long": 7}}'
    broker.publish(message)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, scope FROM of_a") == [(1, "s0")]
    assert clickhouse.rows("SELECT id, scope, n + 1 FROM of_b") == [(3, "s0", 8)]


@pytest.mark.parametrize("seed", range(3))
def test_random_batches_give_each_record_its_own_parents(cli, seed):
    """Any part may be JSON text, and a large batch is gone through twice."""
    rng, rows = random.Random(seed), bytearray()

    def wrapped(value):
        if isinstance(value, dict):
            value = dict(rng.sample(list(value.items()), len(value)))
        return json.dumps(value) if rng.random() < 0.15 * seed else value

    def some(make, *parents):
        return wrapped([make(*parents) for _ in range(rng.choice([0, 1, 2, 3, 20]))])

    def item(*parents):
        number = rng.randrange(256)
        rows.extend([*parents, number])
        return {"v": wrapped({"n": number})}

    def scope(*parents):
        number = rng.randrange(256)
        return wrapped({"items": some(item, *parents, number), "of": wrapped({"n": number})})

    def group(top):
        number = rng.randrange(256)
        return wrapped({"scopes": some(scope, top, number), "of": wrapped([0, number])})

    messages = [{"groups": some(group, top), "of": wrapped({"n": top})} for top in range(250)]
    process = convert(cli, "t UInt8, g UInt8, s UInt8, v UInt8", *messages, messages, **NESTED,
                      routes=[{"when": {"message:/groups/*/of/0": 0}, "table": "t"}],
                      columns={"t": "message:/of/n", "g": "message:/groups/*/of/1",
                               "s": "message:/groups/*/scopes/*/of/n", "v": "/v/n"})
    assert len(rows) > 4 * 16384 and (process.status, process.stdout) == (0, 2 * rows)


# ---- Errors and unknown fields ----

@pytest.mark.parametrize("structure, message, columns, error", [
    ("v UInt8", {"a": '{"v": 300}'}, {"v": "/a/v"}, "cannot take 300 at $.a.v"),
    ("v Array(UInt8)", {"a": '{"v": [1, -1]}'}, {"v": "/a/v"}, "cannot take -1 at $.a.v[1]"),
    ("v UInt8", {"a": '{"b": {"V": 1}}'}, {"v": "/a/b/v"}, '$.a.b.v is missing; there is "V"'),
    ("v UInt8", {"a": '{"v": null}'}, {"v": "/a/v"}, "cannot take null at $.a.v"),
    ("v UInt8", {"v": {"a": None}}, {"v": {"as": "unwrap"}}, "a value that counts as missing"),
    ("v Map(String, UInt8)", {"v": [{"key": "a"}, {"key": "b", "value": 1}]}, {},
     "$.v[0] (UInt8): the entry has no value"),
    ("v Tuple(a UInt8)", {"s": '{"v": {"a": 1, "b": 2}}'}, {"v": "/s/v"}, 'fields: "s.v.b"'),
    ("v Map(String, UInt8)", {"v": [{"key": "a", "value": 1, "b": 2}]}, {}, 'fields: "v.b"'),
    ("v Map(String, Tuple(a UInt8))", {"v": [{"key": "k", "value": {"a": 1, "b": 2}}]}, {},
     'fields: "v.value.b"'),
    ("v Array(Tuple(a UInt8, b UInt8))", {"v": {"w": [{"w": {"a": 1, "b": 2, "c": 3}}]}},
     {"v": {"as": "unwrap"}}, 'fields: "v.c"'),
    ("v Tuple(a UInt8)", {"v": [{"key": "a", "value": 1}, {"key": "b", "value": 2}]},
     {"v": {"as": "unwrap"}}, 'fields: "v.b"'),
])
def test_an_error_names_the_place(cli, structure, message, columns, error):
    process = convert(cli, structure, message, columns=columns, unknownFields="deadLetter")
    assert process.status == 1 and error in process.stderr, process.stderr


def test_only_the_records_of_a_parent_with_a_fault_fail(cli):
    message = {"groups": [{"of": of, "scopes": [{"items": [{}, {}]}]}
                          for of in ({"a": 1}, {"a": 300}, {"a": 2, "b": 1}, {"a": 3})]}
    process = convert(cli, "of Tuple(a UInt8)", message, **NESTED, unknownFields="deadLetter",
                      columns={"of": "message:/groups/*/of"})
    assert process.stdout == b"\1\1\3\3"
    assert process.stderr.count("300 at message:$.groups[*].of.a") == 2
    assert process.stderr.count('fields: "message:groups.of.b"') == 2


def test_the_log_gives_the_way_to_records_in_nested_arrays(cli):
    process = convert(cli, "id Nullable(UInt8)", batch(a=[[1]]))
    assert f"{NESTED['recordsAt']}" in process.stderr and "splitMessages: true" in process.stderr


def test_a_wrapper_of_nothing_is_a_null(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, a Nullable(UInt8) DEFAULT 5, b UInt8 DEFAULT 6, c UInt8")
    pubhouse.start(columns={"a": {"as": "unwrap"}, "b": {"as": "unwrap"},
                            "c": {"from": ["/b", "/id"], "as": "unwrap"}})
    broker.publish_all([{"id": 1, "a": {}, "b": {"x": None}}, {"id": 2}])
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [(1, None, 6, 1), (2, 5, 6, 2)]


# ---- With a schema ----

SCHEMA = """syntax = "proto3";
message M { repeated Group groups = 1; }
message Group { bytes host = 1; repeated Item items = 2; string text = 3; }
message Item { Day day = 1; repeated Pair pairs = 2; }
message Day { int32 year = 1; int32 month = 2; int32 day = 3; }
message Pair { int32 key = 1; string value = 2; }"""


def sized(tag, *values):
    return b"".join(tag + delimited([value]) for value in values)


@pytest.fixture
def protobuf(pubhouse, tmp_path):
    (tmp_path / "m.proto").write_text(SCHEMA)
    pubhouse.settings.update(payloadFormat="protobuf", schemaFile="m.proto", splitMessages=True)


def test_check_and_run_agree_on_nested_protobuf(pubhouse, broker, clickhouse, protobuf):
    clickhouse.create_table("host FixedString(4), day Date, pairs Map(Int32, String), n UInt8,"
                            " _raw_message String")
    pubhouse.settings.update(recordsAt="/groups/*/items", columns={
        "host": {"from": "message:/groups/*/host", "as": "hex"}, "n": "message:/groups/*/text/n"})
    checked = pubhouse.run("check")
    assert checked.status == 0 and "warning  schema" not in checked.output, checked.output
    item = sized(b"\x0a", b"\x08\xea\x0f\x10\x01\x18\x0f") + sized(b"\x12", b"\x08\x07\x12\x01x")
    broker.publish(sized(b"\x0a", sized(b"\x0a", b"\x0a\xff") + sized(b"\x12", item)
                         + sized(b"\x1a", b'{"n": 3}')))
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.rows("SELECT host, day, pairs[7], n, _raw_message FROM events") == [
        ("0aff", "2026-01-15", "x", 3,
         '{"day":{"year":2026,"month":1,"day":15},"pairs":[{"key":7,"value":"x"}]}')]


@pytest.mark.parametrize("encoding, foreign, empty", [
    ("binary", sized(b"\x12", b"abc"), b""),
    ("binary", sized(b"\x0a", sized(b"\x22", b"abc")), sized(b"\x0a", sized(b"\x0a", b"h"))),
    ("json", b'{"grups": [{"items": [{}]}]}', b"{}"),
    ("json", b'{"groups": [{"itemz": [{}]}]}', b'{"groups": [{"host": "aA=="}]}')])
def test_a_message_of_another_type_is_no_empty_batch(pubhouse, broker, clickhouse, protobuf,
                                                     encoding, foreign, empty):
    clickhouse.create_table("_raw_message String")
    broker.publish(foreign)
    broker.publish(empty, {"a": "b"})
    pubhouse.start(recordsAt="/groups/*/items", payloadEncoding=encoding, pullStreams=1)
    broker.wait_acked()
    errors = list(clickhouse.dead_letters().values())
    assert len(errors) == 1 and "fields that its schema lacks" in errors[0]


def test_records_in_a_string_of_a_schema(pubhouse, broker, clickhouse, protobuf):
    clickhouse.create_table("id UInt8, _raw_message String")
    pubhouse.settings.update(recordsAt="/groups/*/text/rows")
    assert pubhouse.run("check").status == 0
    assert pubhouse.run("check", recordsAt="/groups/*/itemz").status == 1
    broker.publish(sized(b"\x0a", *(sized(b"\x1a", text) for text in (
        b'{"rows": [{"id": 1}]}',
        b'{"rows": [{"id": \x82\x01\x02}]}'.replace(b"\x82", b"\xc2\x82")))))
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events") == [(1, '{"id": 1}')]
    assert "invalid JSON at byte 17" in "".join(clickhouse.dead_letters().values())


def test_a_step_that_names_a_branch_stays_so_whatever_the_string_holds(cli, tmp_path):
    (tmp_path / "s.avsc").write_text(json.dumps({"type": "record", "name": "R", "fields": [
        {"name": "v", "type": ["long", "string"]}]}))
    text = b'{"string":"x","n":7}'
    process = cli.run("convert", "--whole", "--structure=s String, n UInt8, m UInt8",
                      payloadFormat="avro", schemaFile="s.avsc",
                      columns={"s": "/v/string", "n": "/v/n", "m": "/v/string/n"},
                      stdin=bytes([2, 2 * len(text)]) + text)
    assert process.stdout == bytes([len(text)]) + text + b"\7\7"


def test_hex_takes_the_bytes_of_a_raw_payload(cli):
    process = cli.run("convert", "--whole", "--structure=v Nullable(String)", payloadFormat="raw",
                      columns={"v": {"from": "record", "as": "hex"}}, stdin=b"\x00\xfe")
    assert process.stdout == b"\0\x0400fe"


def test_infer_types_what_is_unwrapped(cli):
    rows = [{"n": {"$numberLong": n}, "pairs": [{"key": "a", "value": {"s": "x"}}] * (n % 2)}
            for n in range(30)]
    process = cli.run("infer", "-", splitMessages=True, recordsAt="/groups/*/rows",
                      columns={"n": {"as": "unwrap"}, "pairs": {"as": "unwrap"},
                               "at": "message:/groups/*/of/at"},
                      stdin=json.dumps({"groups": [
                          {"of": '{"at": true}', "rows": json.dumps(rows)}]}).encode())
    types = dict(line.split()[:2] for line in process.stdout.decode().splitlines()
                 if line.startswith("    `"))
    assert (types["`n`"], types["`pairs`"], types["`at`"]) == ("Int64", "JSON,", "Bool,"), types


# ---- Large messages ----

def test_a_large_parent_is_read_and_converted_once(pubhouse, broker, clickhouse, release_binary):
    """Once for each record, this would take hours."""
    clickhouse.create_table("id UInt32, n UInt8, of Tuple(a UInt8), last Map(String, UInt8)")
    pubhouse.binary = release_binary
    pubhouse.start(**NESTED, columns={"n": "message:/text/n", "of": "message:/groups/*/of",
                                      "last": {"from": "message:/pairs", "as": "unwrap"}},
                   routes=[{"when": {"message:/groups/*/of": 1}, "drop": True}])
    count = 100_000
    broker.publish(zstd(json.dumps({
        "text": json.dumps({"n": 1, "rest": "x" * 4 * MIB}),
        "pairs": [{"key": "k", "value": {"v": 2}}] * count,
        "groups": [{"of": {"a": 3, "rest": [0] * MIB},
                    "scopes": [{"items": [{"id": n}]} for n in range(count)]}]}).encode()))
    broker.wait_acked()
    assert clickhouse.rows("SELECT uniqExact(id), sum(n + of.a + last['k']) FROM events") == [
        (count, 6 * count)]


def test_memory_keeps_its_bound_with_json_in_strings(pubhouse, broker, clickhouse, release_binary):
    clickhouse.create_table("id UInt8")
    pubhouse.binary = release_binary
    process = pubhouse.start(maxBufferedBytes="128MiB", splitMessages=True, recordsAt="/groups/*",
                             columns={"id": "/text/id"})

    def group(id, size):
        return json.dumps({"text": json.dumps({"id": id, "rest": "x" * size * MIB})})

    broker.publish(zstd(json.dumps({"groups": [*(group(n, 7) for n in range(7)),
                                               group(7, 9)]}).encode()))
    broker.wait_acked()
    assert clickhouse.ids() == list(range(7)) and process.memory("VmHWM") < (128 + 48) * MIB
    assert "larger than 16 MiB" in "".join(clickhouse.dead_letters().values())
