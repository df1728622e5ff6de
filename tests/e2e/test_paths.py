"""Names with dots through arrays, steps that name a union's branch, and Debezium's times."""

import json
from typing import Any

import pytest

from support.broker import GET_SCHEMA
from support.findings import findings
from support.random_avro import binary


def record(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name,
            "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


def array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def avro(pubhouse: Any, schema: Any, encoding: str = "binary") -> dict[str, Any]:
    file = pubhouse.folder / "s.avsc"
    file.write_text(json.dumps(schema))
    return {"payloadFormat": "avro", "schemaFile": file, "payloadEncoding": encoding}


def rows(clickhouse: Any, table: str = "events") -> list[str]:
    return sorted(clickhouse.execute(f"SELECT * FROM {table} FORMAT TSVRaw").decode().splitlines())


@pytest.fixture
def store(pubhouse, broker, clickhouse):
    """Runs messages into a new table, and gives its rows and the dead letters' errors."""
    def run(structure, *messages, **settings):
        clickhouse.create_table(structure)
        pubhouse.start(**{"unknownFields": "deadLetter", **settings})
        broker.publish_all(messages)
        broker.wait_acked()
        return rows(clickhouse), sorted(clickhouse.dead_letters().values())
    return run


# ---- Through arrays ----

ORDER = ("`order.id` UInt8, `order.items` Nested(sku String, qty Nullable(UInt8),"
         " `size.cm` Nullable(UInt8), `parts.no` Array(UInt8))")


def test_a_nested_under_a_prefix(store):
    items = [{"sku": "a", "qty": 1, "size": {"cm": 3}, "parts": [{"no": 1}, {"no": 2}]},
             {"sku": "b", "qty": None, "size": None}, {"sku": "c", "size.cm": 4, "parts": []}]
    stored, (too_deep, lacking, too_large, scalar) = store(
        ORDER, {"order": {"id": 1, "items": items}}, {"order": {"id": 2, "items": []}},
        {"order": {"id": 3, "items": None}}, {"order.id": 4, "order.items": [{"sku": "d"}]},
        {"order": {"id": 5, "items": [{"sku": "a"}, {"qty": 1}]}},
        {"order": {"id": 6, "items": [{"sku": "a", "parts": [{"no": 1}, {"no": 300}]}]}},
        {"order": {"id": 7, "items": [{"sku": "a"}, 7]}},
        {"order": {"id": 8, "items": [{"sku": "a", "size": [{"cm": 1}]}]}})
    assert stored == ["1\t['a','b','c']\t[1,NULL,NULL]\t[3,NULL,4]\t[[1,2],[],[]]",
                      "2\t[]\t[]\t[]\t[]", "3\t[]\t[]\t[]\t[]", "4\t['d']\t[NULL]\t[NULL]\t[[]]"]
    errors = "\n".join([too_deep, lacking, too_large, scalar])
    assert "$.order.items[1].sku is missing" in errors
    assert "300 at $.order.items[0].parts[1].no" in errors
    assert "7 at $.order.items[1]" in errors
    assert "more arrays than the type has" in errors


def test_arrays_of_arrays_and_null_elements(store):
    grid: list[Any] = [[{"v": 1}, None, {}], None, [], [{"v": 2}]]
    assert store("`grid.v` Array(Array(Nullable(UInt8)))", {"grid": grid}) == (
        ["[[1,NULL,NULL],[],[],[2]]"], [])


def test_each_step_matches_loosely(store):
    stored, (error,) = store(
        "`the_trip.bus_stops.stop_info.seq_no` Array(UInt8)",
        {"theTrip": {"busStops": [{"stopInfo": {"seqNo": 4}}, {"StopInfo": {"SEQ-NO": 7}}]}},
        {"theTrip": {"busStops": [{"stopInfo": {"seqNo": 4}, "StopInfo": {"seqNo": 5}}]}},
        fieldNames="loose")
    assert stored == ["[4,7]"] and "both match" in error


def test_arrays_with_one_first_step_are_of_one_length(store):
    stored, (error,) = store(
        "`o.a.x` Array(UInt8), `o.b.y` Array(UInt8), `o.a.z` Array(UInt8)",
        {"o": {"a": [{"x": 1, "z": 2}], "b": [{"y": 3}]}},
        {"o": {"a": [{"x": 1, "z": 2}], "b": [{"y": 3}, {"y": 4}]}})
    assert stored == ["[1]\t[3]\t[2]"] and "another length" in error


def test_protobuf_through_arrays(store, pubhouse):
    file = pubhouse.folder / "s.proto"
    file.write_text('syntax = "proto3";\nmessage M { message Stop { int32 seq = 1; }'
                    " message Trip { repeated Stop stops = 1; } Trip trip = 1; }")
    assert store("`trip.stops.seq` Array(Int32)", bytes.fromhex("0a080a0208040a020807"),
                 payloadFormat="protobuf", schemaFile=file) == (["[4,7]"], [])


# ---- Branches ----

ROW = record("Row", id="int")
CHANGE = record("R", before=["null", ROW], after=["null", "Row"])
EVENT = record("R", change=[record("Opened", n="int"), record("Closed", n="int")])
SHOP_ROW = record("com.shop.v1.Row", id="int")
MIXED = record("R", v=["null", "string", "long", array("int"), {"type": "map", "values": "int"},
                       {"type": "fixed", "name": "a.Two", "size": 2}])
MIXED_COLUMNS = ("`v.string` Nullable(String), `v.long` Nullable(Int64), `v.array` Array(Int32),"
                 " `v.map.k` Nullable(Int32), `v.Two` Nullable(String)")

# The schema, its record in the binary and the JSON encoding, the columns, and the row.
BRANCHES = {
    "nullable": (CHANGE, "00020a", {"before": None, "after": {"Row": {"id": 5}}},
                 "`after.Row.id` Nullable(Int32), `before.Row.id` Nullable(Int32)", "5\t\\N"),
    "two records": (EVENT, "0208", {"change": {"Closed": {"n": 4}}},
                    "`change.Opened.n` Nullable(Int32), `change.Closed.n` Nullable(Int32)",
                    "\\N\t4"),
    "namespace": (record("R", a=["null", SHOP_ROW]), "020a", {"a": {"com.shop.v1.Row": {"id": 5}}},
                  "`a.Row.id` Int32, `a.com.shop.v1.Row.id` Int32, `a.id` Int32", "5\t5\t5"),
    "string": (MIXED, "020278", {"v": {"string": "x"}}, MIXED_COLUMNS, "x\t\\N\t[]\t\\N\t\\N"),
    "array": (MIXED, "06020200", {"v": [1]}, MIXED_COLUMNS, "\\N\t\\N\t[1]\t\\N\t\\N"),
    "map": (MIXED, "0802026b0200", {"v": {"map": {"k": 1}}}, MIXED_COLUMNS,
            "\\N\t\\N\t[]\t1\t\\N"),
    "fixed": (MIXED, "0a6869", {"v": {"a.Two": "hi"}}, MIXED_COLUMNS, "\\N\t\\N\t[]\t\\N\thi"),
    "a field wins": (record("R", a=["null", record("Row", Row="int")]), "020a",
                     {"a": {"Row": {"Row": 5}}}, "`a.Row` Int32", "5"),
    "in an array": (record("R", a=["null", array(["null", ROW, "string"])]), "0206020a0004027800",
                    {"a": {"array": [{"Row": {"id": 5}}, None, {"string": "x"}]}},
                    "`a.array.Row.id` Array(Nullable(Int32)), `a.string` Array(Nullable(String))",
                    "[5,NULL,NULL]\t[NULL,NULL,'x']"),
    "at the top": (EVENT["fields"][0]["type"], "0208", {"Closed": {"n": 4}},
                   "`Opened.n` Nullable(Int32), `Closed.n` Nullable(Int32)", "\\N\t4"),
}


@pytest.mark.parametrize("case", BRANCHES)
def test_a_step_names_a_branch(store, pubhouse, case):
    schema, data, text, columns, want = BRANCHES[case]
    settings = avro(pubhouse, schema)
    assert store(columns, bytes.fromhex(data), **settings) == ([want], [])
    check = pubhouse.run("check", **settings)
    assert check.status == 0 and "not in the schema" not in check.output
    assert not findings(check, "warning", 'column "')
    shown = pubhouse.run("convert", "--show", stdin=json.dumps(text).encode(),
                         unknownFields="deadLetter", **avro(pubhouse, schema, "json"))
    assert shown.stdout.decode().splitlines()[-1] == want


def test_routes_and_pointers_name_branches(store, pubhouse, clickhouse):
    clickhouse.create_table("n Int32, whole String", "closed")
    routes = [{"when": {"/change/Opened": None}, "table": "closed",
               "columns": {"n": "/change/Closed/n", "whole": "/change/Closed"}}]
    assert store("n Int32", bytes.fromhex("0006"), bytes.fromhex("0208"), routes=routes,
                 columns={"n": "/change/Opened/n"}, **avro(pubhouse, EVENT)) == (["3"], [])
    assert rows(clickhouse, "closed") == ['4\t{"n":4}']


def test_records_at_names_a_branch(store, pubhouse):
    settings = {"recordsAt": "/change/Opened", **avro(pubhouse, EVENT)}
    stored, (error,) = store("n Int32", bytes.fromhex("0006"), bytes.fromhex("0208"), **settings)
    assert stored == ["3"] and "recordsAt finds no record" in error
    assert pubhouse.run("check", **settings).status == 0


@pytest.mark.parametrize("columns, want", [
    ("`after.Value.id` Nullable(Int32), `after.Value.value` String", "5\tx"),
    ("`After.Id` Int32, `After.Value` String", "5\tx")], ids=["inner step", "last step"])
def test_a_branch_and_a_field_that_matches_loosely(store, pubhouse, columns, want):
    schema = record("R", after=["null", record("db.t.Value", id="int", value="string")])
    settings = {"fieldNames": "loose", **avro(pubhouse, schema)}
    assert store(columns, bytes.fromhex("020a0278"), **settings) == ([want], [])
    check = pubhouse.run("check", **settings)
    assert check.status == 0 and "not in the schema" not in check.output


def test_a_field_that_loses_to_a_branch_is_unknown(store, pubhouse):
    schema = record("R", after=["null", record("Value", id="int", value="string")])
    stored, (error,) = store("`after.Value.id` Int32", bytes.fromhex("020a0278"),
                             fieldNames="loose", **avro(pubhouse, schema))
    assert stored == [] and '"after.Value.value"' in error


def test_a_plain_name_is_no_branch(store, pubhouse):
    assert store("id Int32, Row Nullable(String)", bytes.fromhex("00020a"), recordsAt="/after",
                 **avro(pubhouse, CHANGE)) == (["5\t\\N"], [])


def test_a_branch_without_a_column_is_unknown(store, pubhouse):
    stored, (error,) = store("`change.Opened.n` Nullable(Int32)", bytes.fromhex("0006"),
                             bytes.fromhex("0208"), **avro(pubhouse, EVENT))
    assert stored == ["3"] and '"change.Closed.n"' in error


def test_infer_follows_a_branch(cli):
    process = cli.run("infer", "--whole", "-", stdin=bytes.fromhex("0006"),
                      columns={"closed": "/change/Closed/n"}, **avro(cli, EVENT))
    assert "closed Nullable(Int32)" in " ".join(process.stdout.decode().replace("`", "").split())


# ---- Logical types ----

def debezium(kind: str, name: str) -> dict[str, str]:
    return {"type": kind, "connect.name": f"io.debezium.time.{name}"}


def test_debezium_names_the_unit_of_a_time_of_day(store, pubhouse):
    schema = record("R", opens=debezium("long", "MicroTime"))
    assert store("opens Time64(6)", bytes.fromhex("8092f401"), **avro(pubhouse, schema)) == (
        ["00:00:02.000000"], [])


def test_debezium_names_the_unit(store, pubhouse):
    moment = "DateTime64(9, 'UTC')"
    times = [("int", "Date", -3, "Date32", "1969-12-29"),
             ("int", "Time", 1500, "String", "00:00:01.500"),
             ("long", "NanoTime", 1500, "String", "00:00:00.000001500"),
             ("long", "Timestamp", 1500, moment, "1970-01-01 00:00:01.500000000"),
             ("long", "MicroTimestamp", -1500, moment, "1969-12-31 23:59:59.998500000"),
             ("long", "NanoTimestamp", 1500, moment, "1970-01-01 00:00:00.000001500"),
             ("long", "MicroDuration", 1500, "Float64", "0.0015"),
             ("int", "Year", 2026, "UInt16", "2026"),
             ("long", "MicroTimestamp", -1500, "Int64", "-1500")]
    schema = record("R", **{f"c{i}": ["null", debezium(*time[:2])] for i, time in enumerate(times)})
    message = binary(schema, {f"c{i}": time[2] for i, time in enumerate(times)})
    columns = ", ".join(f"c{i} {time[3]}" for i, time in enumerate(times))
    settings = avro(pubhouse, schema)
    assert store(columns, message, **settings) == (["\t".join(time[4] for time in times)], [])
    assert not findings(pubhouse.run("check", **settings), "warning", 'column "')


@pytest.mark.parametrize("column", ["Float64", "Decimal(20, 0)"])
@pytest.mark.parametrize("name, logical, text", [
    ("MicroTimestamp", "timestamp-micros", "1970-01-01T00:00:00.000005Z"),
    ("MicroTime", "time-micros", "00:00:00.000005")])
def test_a_debezium_time_is_routed_and_refused_as_avros_own(cli, column, name, logical, text):
    for kind in debezium("long", name), {"type": "long", "logicalType": logical}:
        for value, status in (text, 0), (5, 1):
            process = cli.run("convert", "--whole", f"--structure=v {column}", stdin=b"\x0a",
                              routes=[{"when": {"/v": value}, "drop": True}],
                              **avro(cli, record("R", v=kind)))
            assert (process.status, process.stdout) == (status, b"")


def test_an_ignored_logical_type_gets_one_warning_with_the_reason(pubhouse, broker, clickhouse):
    schema = record(
        "R", unknown={"type": "int", "logicalType": "week"}, outside="int",
        narrow={"type": "int", "logicalType": "timestamp-millis"},
        vague={"type": "bytes", "logicalType": "decimal"},
        short={"type": "fixed", "name": "F", "size": 1, "logicalType": "uuid"},
        good={"type": "int", "logicalType": "date"})
    schema["fields"][1]["logicalType"] = "date"
    clickhouse.create_table("unknown Int32")
    broker.permissions.add(GET_SCHEMA)
    process = pubhouse.start(payloadFormat="avro")
    for doc in "ab":
        revision = broker.schemas.add_avro(json.dumps({**schema, "doc": doc}))
        broker.publish(b"\2\2\2\0x\2", revision.attributes())
        broker.wait_acked()
    assert rows(clickhouse) == ["1", "1"]
    warnings = [(event["field"], event["reason"]) for event in process.events("logicalType")]
    words = {"unknown": "not one that Avro defines", "outside": "belongs inside",
             "narrow": "only to the type long", "vague": "precision", "short": "size"}
    assert [field for field, _ in warnings] == list(words)
    assert all(words[field] in reason for field, reason in warnings)
