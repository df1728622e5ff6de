"""Every type, as the real server reads it back and as it encodes it."""

import os
import re
from pathlib import Path

import pytest

from support.random_types import Types, literal, structure

SEEDS = int(os.environ.get("PUBHOUSE_TYPE_SEEDS", 40))
RING, RING_TEXT = "[[0, 0], [1, 0], [0, 1.5]]", "[(0,0),(1,0),(0,1.5)]"

# A type, a value as JSON, how the server prints that, and how it prints the type's zero.
EXAMPLES = [
    *((f"Int{bits}", str(-2**(bits - 1)), str(-2**(bits - 1)), "0")
      for bits in (8, 16, 32, 64, 128, 256)),
    *((f"UInt{bits}", str(2**bits - 1), str(2**bits - 1), "0")
      for bits in (8, 16, 32, 64, 128, 256)),
    ("BFloat16", "1.999", "1.9921875", "0"),
    ("Float32", '"-Infinity"', "-inf", "0"),
    ("Float64", "0.30000000000000004", "0.30000000000000004", "0"),
    ("Decimal32(2)", "-1.005", "-1.01", "0"),
    ("Decimal(18, 4)", '"1e13"', "10000000000000", "0"),
    ("Decimal128(18)", "1.000000000000000001", "1.000000000000000001", "0"),
    ("Decimal256(0)", "-" + "9" * 76, "-" + "9" * 76, "0"),
    ("Bool", '"True"', "true", "false"),
    ("Enum8('it\\'s, (odd)' = 5, 'low' = -3)", '"it\'s, (odd)"', "it's, (odd)", "low"),
    ("Enum16('a\\tb' = 1000, 'c' = 999)", "1000", "a\tb", "c"),
    ("String", '{"a": [1, "b c"]}', '{"a":[1,"b c"]}', ""),
    ("FixedString(3)", '"é"', "é\0", "\0\0\0"),
    ("Date", '"2149-06-06"', "2149-06-06", "1970-01-01"),
    ("Date32", '"1900-001"', "1900-01-01", "1970-01-01"),
    ("DateTime", '"2106-02-07T07:28:15+01"', "2106-02-07 06:28:15", "1970-01-01 00:00:00"),
    ("DateTime('Asia/Tokyo')", "1768480496789", "2026-01-15 21:34:56", "1970-01-01 09:00:00"),
    ("DateTime64(3)", '"1969-12-31 23:59:59.5"', "1969-12-31 23:59:59.500",
     "1970-01-01 00:00:00.000"),
    ("DateTime64(9, 'Europe/Berlin')", '"2026-03-29 02:30:00.000000001"',
     "2026-03-29 03:30:00.000000001", "1970-01-01 01:00:00.000000000"),
    ("Time", '"-999:59:59"', "-999:59:59", "00:00:00"),
    ("Time64(6)", "3661.5", "01:01:01.500000", "00:00:00.000000"),
    ("IntervalDay", "-3", "-3", "0"),
    ("UUID", '"00112233445566778899AABBCCDDEEFF"', "00112233-4455-6677-8899-aabbccddeeff",
     "00000000-0000-0000-0000-000000000000"),
    ("IPv4", '"192.0.2.1"', "192.0.2.1", "0.0.0.0"),
    ("IPv6", '"192.0.2.1"', "::ffff:192.0.2.1", "::"),
    ("Nullable(Int8)", "0", "0", "NULL"),
    ("LowCardinality(Nullable(String))", '"a"', "a", "NULL"),
    ("SimpleAggregateFunction(groupUniqArrayArray(3), Array(UInt8))", "[1]", "[1]", "[]"),
    ("Array(Array(Nullable(Date)))", '[[], [null, 1]]', "[[],[NULL,'1970-01-02']]", "[]"),
    ("Map(UInt16, Map(LowCardinality(String), Bool))", '{"7": {"a": 1}}', "{7:{'a':true}}", "{}"),
    ("Tuple(UInt8, Enum8('a' = 3))", '[1, "a"]', "(1,'a')", "(0,'a')"),
    ("Tuple(`a b` Tuple(c Int8), `d\\`` String)", '{"d`": "x", "a b": [2]}', "((2),'x')",
     "((0),'')"),
    ("Array(Nested(a UInt8))", '[[{"a": 1}]]', "[[(1)]]", "[]"),
    ("QBit(Float32, 3)", "[1, 2.5, -3]", "[1,2.5,-3]", "[0,0,0]"),
    ("Point", "[1.5, 2]", "(1.5,2)", "(0,0)"),
    ("MultiPoint", RING, RING_TEXT, "[]"),
    ("Ring", RING, RING_TEXT, "[]"),
    ("LineString", RING, RING_TEXT, "[]"),
    ("Polygon", f"[{RING}]", f"[{RING_TEXT}]", "[]"),
    ("MultiLineString", f"[{RING}]", f"[{RING_TEXT}]", "[]"),
    ("MultiPolygon", f"[[{RING}]]", f"[[{RING_TEXT}]]", "[]"),
    ("Geometry", "[1.5, 2]", "(1.5,2)", "NULL"),
    ("Array(Variant(UInt8, String, Array(Date)))", '[1, "1", 300, [1], null]',
     "[1,'1','300',['1970-01-02'],NULL]", "[]"),
    ("Variant(Date, Bool)", '"2026-01-15"', "2026-01-15", "NULL"),
    ("Dynamic", '[true, -1, 18446744073709551615, 0.5, "a", [null], {"a": 1}]',
     "[true,-1,18446744073709551615,0.5,'a',[NULL],'{\"a\":1}']", "NULL"),
    ("Dynamic(max_types=1)", "7", "7", "NULL"),
    ("JSON", '{"a": {"b": [1]}}', '{"a":{"b":[1]}}', "{}"),
    ("JSON(max_dynamic_paths=8, a.b UInt8, SKIP c)", '{"a": {"b": "7"}, "c": 1}', '{"a":{"b":7}}',
     '{"a":{"b":0}}'),
    ("Array(Nullable(JSON))", '[{"a": "b"}, null]', "['{\"a\":\"b\"}',NULL]", "[]"),
]


# The first version on which pubhouse can fill a type, if that is later than 24.8.
FIRST_VERSIONS = {"JSON": (24, 10), "Dynamic": (24, 10), "BFloat16": (24, 11), "Time": (25, 6),
                  "Time64": (25, 6), "QBit": (25, 10), "Geometry": (25, 11), "MultiPoint": (26, 8)}


def has_type(clickhouse, name):
    return all(clickhouse.version >= FIRST_VERSIONS.get(word, ()) for word in re.split(r"\W", name))


def printed_row(clickhouse, names, number):
    reply = clickhouse.execute(
        f"SELECT * EXCEPT id FROM events WHERE id = {number} FORMAT CustomSeparated",
        format_custom_escaping_rule="Raw", format_custom_field_delimiter="\n",
        format_tsv_null_representation="NULL", output_format_json_quote_64bit_integers=0)
    return dict(zip(names, reply.decode().split("\n")))


def test_every_type_and_its_zero_are_read_back(pubhouse, broker, clickhouse):
    names, values, texts, zeros = zip(*(each for each in EXAMPLES if has_type(clickhouse, each[0])))
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(names))
    fields = ", ".join(f'"c{i}": {value}' for i, value in enumerate(values))
    clickhouse.create_table(f"id UInt8, {columns}")
    broker.publish_all([f'{{"id": 1, {fields}}}'.encode(), {"id": 2}])
    pubhouse.start(batchRowCount=2, missingField="typeDefault")
    broker.wait_acked()
    assert clickhouse.dead_letters() == {}
    assert printed_row(clickhouse, names, 1) == dict(zip(names, texts))
    assert printed_row(clickhouse, names, 2) == dict(zip(names, zeros))


@pytest.mark.heavy
def test_the_examples_in_the_manual_hold(cli, clickhouse):
    manual = (Path(__file__).resolve().parents[2] / "docs/types.md").read_text()
    tables = "".join(re.findall(r"\| Type \| JSON \| Stored \|\n.*\n((?:.+\n)+)", manual))
    examples = [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in tables.splitlines()]
    assert len(examples) > 30
    for name, value, stored in examples:
        process = cli.call("convert", f"--structure=v {name}", stdin=f'{{"v": {value}}}'.encode())
        assert process.status == (1 if stored == "dead letter" else 0), (name, value)
        if process.status == 0 and has_type(clickhouse, name):
            row = f"format(RowBinary, {literal('v ' + name)}, unhex('{process.stdout.hex()}'))"
            assert clickhouse.value(f"SELECT toString(v) FROM {row}") == stored


@pytest.mark.heavy
def test_random_rows_are_the_bytes_that_the_server_makes(cli, clickhouse):
    for seed in range(SEEDS):
        types = Types(seed)
        columns = types.fields(depth=seed % 4)
        rows = [types.draw_object(columns) for _ in range(4)]
        messages = "\n".join(message for message, _ in rows)
        process = cli.call("convert", "--structure", structure(columns), stdin=messages.encode())
        # RowBinary has no row separator, so one long row stands for them all.
        wanted = clickhouse.execute(
            f"SELECT {', '.join(cells for _, cells in rows)} FORMAT RowBinary",
            allow_suspicious_low_cardinality_types=1, cast_string_to_variant_use_inference=0,
            max_query_size=10**8, max_ast_elements=10**7)
        assert (process.status, process.stdout) == (0, wanted), (
            f"seed {seed}: {structure(columns)}\n{messages}\n{process.stderr}")


def test_every_type_name_of_the_server_means_what_it_does_there(cli, clickhouse):
    aliases = dict(clickhouse.rows("SELECT name, alias_to FROM system.data_type_families"))
    if aliases.get("GEOMETRY") == "String":  # on servers that lack the type Geometry
        del aliases["GEOMETRY"]
    parameters = {
        "Array": "(Int8)", "Nullable": "(Int8)", "LowCardinality": "(String)", "Tuple": "(Int8)",
        "Variant": "(Int8)", "Map": "(Int8, Int8)", "FixedString": "(2)", "QBit": "(Float32, 2)",
        "SimpleAggregateFunction": "(max, Int8)",
        **{f"Enum{bits}": "('a' = 1)" for bits in ("", 8, 16)},
        **{f"Decimal{bits}": "(2)" for bits in (32, 64, 128, 256)}}
    typed = [name + parameters.get(alias or name, "") for name, alias in aliases.items()
             if name not in ("AggregateFunction", "Nothing", "Nested", "Object")]
    spelled = clickhouse.rows("SELECT " + ", ".join(
        f"toTypeName(defaultValueOfTypeName({literal(f'Array({name})')}))" for name in typed))[0]

    # A refusal names the column's type.
    columns = ", ".join(f"c{i} Array({name})" for i, name in enumerate(typed))
    messages = "\n".join(f'{{"c{i}": 1}}' for i in range(len(typed)))
    process = cli.call("convert", "--structure", columns, stdin=messages.encode())
    assert len(typed) > 100
    for i, name in enumerate(spelled):
        assert f'"c{i}" ({name})' in process.stderr


def test_a_type_may_be_as_deep_as_the_server_allows(pubhouse, broker, clickhouse):
    depth = 149  # the server reads no deeper type in the header of an INSERT
    clickhouse.create_table(f"v {'Array(' * depth}UInt8{')' * depth}", engine="Memory")
    value = f"{'[' * depth}7{']' * depth}"
    broker.publish(f'{{"v": {value}}}'.encode())
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    assert clickhouse.value("SELECT toString(v) FROM events") == value


@pytest.mark.parametrize("host_zone", ["UTC", "America/Los_Angeles"])
def test_a_local_time_is_in_the_zone_of_its_column(pubhouse, broker, clickhouse, host_zone):
    zones = ["Europe/Berlin", "Australia/Lord_Howe", "Fixed/UTC-03:30:00"]
    clickhouse.create_table("plain DateTime, " + ", ".join(
        f"`{zone}` DateTime('{zone}')" for zone in zones))
    broker.publish(dict.fromkeys(["plain", *zones], "2026-10-25 02:30:00"))
    pubhouse.start(batchRowCount=1, env={"TZ": host_zone})
    broker.wait_acked()
    assert clickhouse.rows("SELECT * APPLY (t -> toString(t, 'UTC')) FROM events") == [(
        "2026-10-25 02:30:00", "2026-10-25 00:30:00", "2026-10-24 15:30:00", "2026-10-25 06:00:00")]


def test_a_zone_that_the_host_lacks_ends_start_up(pubhouse, clickhouse, tmp_path):
    clickhouse.create_table("utc DateTime('UTC'), at DateTime('Asia/Tokyo') DEFAULT now()")
    process = pubhouse.run("run", env={"TZDIR": tmp_path})
    assert process.status != 0
    assert "'Asia/Tokyo'" in process.stderr and "tzdata" in process.stderr


@pytest.mark.parametrize("unit, stored", [
    ("auto", None), ("s", "1972-09-27 00:00:00.000000000"), ("ms", "1970-01-02 00:00:00.000000000"),
    ("us", "1970-01-01 00:01:26.400000000"), ("ns", "1970-01-01 00:00:00.086400000")])
def test_epoch_unit(pubhouse, broker, clickhouse, unit, stored):
    clickhouse.create_table("at DateTime64(9)")
    broker.publish({"at": 86400000})
    pubhouse.start(batchRowCount=1, epochUnit=unit)
    broker.wait_acked()
    assert clickhouse.column("SELECT at FROM events") == ([stored] if stored else [])
    assert ["epochUnit" in why for why in clickhouse.dead_letters().values()] == (
        [] if stored else [True])
