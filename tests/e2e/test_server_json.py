"""pubhouse beside the server's own reading of JSON, and what it leaves to the server in JSON."""

import json
import os
from pathlib import Path

import pytest

from support.random_spellings import spellings_by_type
from support.random_types import literal

SEEDS = int(os.environ.get("PUBHOUSE_TYPE_SEEDS", 20))
MANUAL = (Path(__file__).resolve().parents[2] / "docs/types.md").read_text()


def printed(clickhouse, form, structure, data, **settings):
    """The text of each row's v, by its i."""
    rows = f"format({form}, {literal(structure)}, unhex('{data.hex()}'))"
    return dict(clickhouse.rows(f"SELECT i, toString(v) FROM {rows}", max_query_size=10**7,
                                input_format_binary_read_json_as_string=1, **settings))


def messages(values):
    return "\n".join(f'{{"i": {i}, "v": {value}}}' for i, value in enumerate(values)).encode()


@pytest.mark.heavy
def test_what_the_server_reads_is_read_alike_or_listed_in_the_manual(cli, clickhouse):
    drawn = [spellings_by_type(seed) for seed in range(SEEDS)]
    differences, surprises = set(), []
    for name in drawn[0]:
        spellings = list(dict.fromkeys(each for by_type in drawn for each in by_type[name]))
        structure, data = f"i UInt32, v {name}", messages(each.json for each in spellings)
        theirs = printed(clickhouse, "JSONEachRow", structure, data,
                         date_time_input_format="best_effort", input_format_allow_errors_num=10**6)
        ours = printed(clickhouse, "RowBinary", structure,
                       cli.call("convert", "--structure", structure, stdin=data).stdout)
        assert theirs, name
        for i, each in enumerate(spellings):
            if i in theirs and ours.get(i) != theirs[i] and each.difference:
                differences.add(each.difference)
            elif not each.difference and (i not in ours or ours[i] != theirs.get(i, ours[i])):
                surprises.append((name, each.json, ours.get(i), theirs.get(i)))
    assert surprises == []
    assert [each for each in differences if f"| {each} |" not in MANUAL] == []


PATHS = {
    "UInt8": ["7.0", '"true"'],
    "Int256": [str(-2**255)],
    "UInt64": [str(2**64 - 1)],
    "Float32": ["0.1", "NaN", '"-inf"'],
    "Float64": ["1e-320", "0.30000000000000004"],
    "Decimal(38, 20)": ["-1.000000000000000000015", "0"],
    "Bool": ['"TRUE"'],
    "Enum8('a\"' = -1)": ['"-1"'],
    "String": ["12.50", '{"a": [1]}', '"\\ud800\\n"'],
    "FixedString(3)": ['"é"'],
    "Date": ['"Jan 15, 2026"', "65535"],
    "Date32": ['"1900-01-01"'],
    "DateTime('Asia/Tokyo')": ["1768480496789", "0"],
    "DateTime64(3)": ["1768480496", '"0001-01-01T00:00:00Z"', '"1969-12-31 23:59:59.5"'],
    "DateTime64(9, 'Europe/Berlin')": ['"2026-10-25T01:30:00.000000001Z"', '"1980-07-01T12:00Z"'],
    "Time64(3)": ["-3661.5"],
    "UUID": ['"00112233445566778899AABBCCDDEEFF"'],
    "IPv4": ['"::ffff:192.0.2.1"'],
    "IPv6": ['"192.0.2.1"', '"2001:db8::1"'],
    "Array(Nullable(DateTime64(6)))": ["[1768480496.5, null]"],
    "Map(String, Tuple(x UInt8, y Nullable(Date)))": ['{"k": {"x": 1, "z": 2}}'],
    "Variant(String, UInt8)": ["7", "300"],
    "Array(Dynamic)": ['[1, null, "a"]'],
    "Array(JSON(t DateTime64(3)))": ['[{"t": 1768480496, "u": 1}]'],
}


@pytest.mark.parametrize("time_format", ["basic", "best_effort"])
def test_a_typed_path_holds_what_a_column_of_its_type_does(cli, clickhouse, time_format):
    values = [(name, value) for name, examples in PATHS.items() for value in examples]
    columns = ", ".join(f"`p.c{i}` {name}" for i, (name, _) in enumerate(values))
    fields = ", ".join(f'"c{i}": {value}' for i, (_, value) in enumerate(values))
    plain = f"v Tuple({columns.replace('`p.', '`')})"

    def stored(structure, message, prefix):
        process = cli.call("convert", "--structure", structure, stdin=message.encode())
        assert process.status == 0
        cells = ", ".join(f"toString({prefix}c{i})" for i in range(len(values)))
        return clickhouse.rows(
            f"SELECT {cells} FROM format(RowBinary, {literal(structure)},"
            f" unhex('{process.stdout.hex()}'))", input_format_binary_read_json_as_string=1,
            date_time_input_format=time_format)[0]

    assert (stored(f"v JSON({columns})", f'{{"v": {{"p": {{{fields}}}}}}}', "v.p.") ==
            stored(plain, f'{{"v": {{{fields}}}}}', "v."))


def test_half_a_surrogate_pair_does_not_make_the_server_reject_a_row(pubhouse, broker, clickhouse):
    clickhouse.create_table("v JSON, d Dynamic, _raw_message JSON")
    broker.publish(b'{"v": {"a": "x\\ud83d"}, "d": {"a": "\\udc00"}}')
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    stored = clickhouse.rows("SELECT * APPLY toString FROM events")
    v, d = {"a": "x\ufffd"}, {"a": "\ufffd"}
    assert [list(map(json.loads, row)) for row in stored] == [[v, d, {"v": v, "d": d}]]
