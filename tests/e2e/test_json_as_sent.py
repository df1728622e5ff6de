"""A JSON or Dynamic column stores what was sent, whatever the batch's other rows hold."""

import json
import os
from random import Random
from typing import Callable

import pytest

from support.findings import findings
from support.random_avro import binary
from support.random_json import draw_object, draw_value, meaning
from support.random_protobuf import Schema

SEEDS = int(os.environ.get("PUBHOUSE_JSON_SEEDS", 1))
DATES = ['{"born":"1990-05-01"}', '{"born":"1955-03-04"}', '{"born":"2026-02-30"}']
WIDE = 2**53 + 1


@pytest.fixture(autouse=True)
def server_with_json(clickhouse):
    if clickhouse.version < (24, 10):
        pytest.skip("this server cannot read JSON as a string in RowBinary")


def read_back(clickhouse):
    """The text of each row's j, by its id."""
    return dict(clickhouse.rows("SELECT id, ifNull(toJSONString(j), 'null') FROM events",
                                output_format_json_quote_denormals=1))


def send(pubhouse, broker, clickhouse, column, values, **settings):
    """Returns what is stored and the errors of the dead letters, by the index of the value."""
    clickhouse.create_table(f"id UInt32, j {column}")
    broker.publish_all([f'{{"id": {i}, "j": {value}}}'.encode() for i, value in enumerate(values)])
    pubhouse.start(batchRowCount=len(values), windowSeconds=1, **settings)
    broker.wait_acked()
    errors = {json.loads(raw)["id"]: error for raw, error in clickhouse.dead_letters().items()}
    return read_back(clickhouse), errors


def meanings(texts):
    return {index: meaning(text) for index, text in dict(texts).items()}


PLACES: dict[str, Callable[[Random], str]] = {  # a column's type, and a value for it
    "JSON": draw_object,
    "JSON(max_dynamic_paths = 2, max_dynamic_types = 2)": draw_object,
    "JSON(a Dynamic, b Array(JSON))": lambda random: (
        f'{{"a": {draw_value(random, 2)}, "b": [{draw_object(random, 2)}]}}'),
    "Dynamic": lambda random: draw_value(random, 4, random.uniform(0.5, 1.5)),
    "Array(Nullable(JSON))": lambda random: f"[{draw_object(random)}, null]",
    "Map(String, Tuple(x Variant(JSON, UInt8), y Dynamic(max_types = 1)))": lambda random: (
        f'{{"k": {{"x": {draw_object(random)}, "y": {draw_value(random, 3)}}}}}'),
}


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("column", PLACES)
def test_a_random_value_is_stored_as_sent_or_is_a_dead_letter(pubhouse, broker, clickhouse, column,
                                                              seed):
    random = Random(f"{column} {seed}")
    values = [PLACES[column](random) for _ in range(400)]
    stored, errors = send(pubhouse, broker, clickhouse, column, values)
    assert [(values[i], text) for i, text in stored.items()
            if meaning(text) != meaning(values[i])] == []
    assert sorted([*stored, *errors]) == list(range(len(values)))
    assert len(stored) > 0.85 * len(values)


KEPT = [
    *DATES,
    '{"at": "2026-01-15 12:34:56"}', '{"at": "2026-01-15 12:34:56.789"}',
    '{"mixed": [true, 2]}', '{"mixed": [true, "a"]}', '{"mixed": [1, "1"]}',
    '{"list": [[1]]}', '{"list": [null]}', '{"list": [{"a": 1}]}', '{"list": [null, {"a": 2}]}',
    '{"list": [null, [1], 2]}', '{"n": [1.5]}', f'{{"n": [{2**53}, {-2**53}]}}',
    f'{{"id": {WIDE}, "least": {-2**63}, "most": {2**64 - 1}, "in": [{{"id": {WIDE}}}]}}',
    '{"x": 0.30000000000000004, "y": 5e-324, "z": 5.684341886080802e-14, "text": "1e999"}',
    '{"rows": [["a", ["x"], null], ["b", ["y"], null]]}', '{"rows": [[1, null], [null], []]}',
    '{"unlike": [[1], ["a"], null]}', '{"unlike": [[], [1], null]}',
    '{"js": 100000000000000000000}', '{"js": -123456789012345680000}',
    '{"js": [0.5, 100000000000000000, 1234567890123456800, 18446744073709552000]}',
    '{"js": [-1, 10000000000000000000]}',
]
REFUSED = {
    f'{{"n": [1, {WIDE}]}}': "past 2^53 in an array",
    f'{{"n": [[{-WIDE}]]}}': "past 2^53 in an array",
    f'{{"n": {2**64}}}': "beyond 64 bits",
    f'{{"n": {-2**63 - 1}}}': "beyond 64 bits",
    '{"n": 0.1234567890123456789012}': "Float64",
    f'{{"n": {WIDE}.0}}': "Float64",
    '{"n": 0.12345678901234567}': "Float64",
    '{"n": 1.2345678901234569e-30}': "Float64",
    '{"n": 1e-400}': "Float64",
    '{"n": 123456789012345690000}': "beyond 64 bits",
    '{"n": [0.5, 1234567890123456770]}': "past 2^53 in an array",
    '{"lists": [[1], null]}': "no null among arrays",
    '{"lists": [[null], [[1]]]}': "no null among arrays",
    '{"lists": [1, {"in": [null, [1, "a"], []]}]}': "no null among arrays",
}


@pytest.mark.parametrize("column", ["JSON", "Dynamic"])
def test_only_what_the_server_would_change_is_a_dead_letter(pubhouse, broker, clickhouse, column):
    stored, errors = send(pubhouse, broker, clickhouse, column, [*KEPT, *REFUSED])
    assert meanings(stored) == meanings(enumerate(KEPT))
    for index, reason in enumerate(REFUSED.values(), len(KEPT)):
        assert reason in errors[index]


def draw_nested(random: Random, depth: int, leaves: list[object]) -> object:
    chance = random.random()
    if chance < 0.2:
        return None
    if not depth or chance < 0.27:
        return random.choice(leaves)
    return [draw_nested(random, depth - 1, leaves) for _ in range(random.randrange(4))]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_null_among_arrays_is_left_for_the_server_to_reject(pubhouse, broker, clickhouse, seed):
    random = Random(seed)
    values = []
    for index in range(500):
        leaves = random.sample([1, -1, 2**40, 1.5, "a", True, {}], random.randint(1, 2))
        depth = random.randint(1, 3)
        elements = [draw_nested(random, depth, leaves) for _ in range(random.randint(2, 3))]
        values.append(json.dumps({f"p{index}": elements}))
    stored, errors = send(pubhouse, broker, clickhouse, "JSON(max_dynamic_paths = 0)", values)
    assert [values[i] for i, error in errors.items() if "no null among arrays" not in error] == []
    assert meanings(stored) == {i: meaning(values[i]) for i in range(500) if i not in errors}
    assert len(stored) > 200


@pytest.mark.parametrize(("member", "value", "is_kept"), [
    ("Map(String, Array(Float64))", f'{{"b": [{WIDE}]}}', False),
    ("Map(String, Float64)", '{"b": 0.1234567890123456789012}', False),
    ("Map(String, Decimal(9, 2))", '{"b": 0.1234567890123456789012}', False),
    ("Map(String, Array(Array(UInt8)))", '{"b": [[1], null]}', False),
    ("Map(String, Array(Variant(Float64, Bool)))", f'{{"b": [{WIDE}]}}', False),
    ("Tuple(a UInt8)", f'{{"a": 1, "b": [{WIDE}]}}', False),
    ("Tuple(a UInt8)", '{"a": 1, "b": NaN}', False),
    ("Tuple(a Float64, b Array(UInt64))", f'{{"a": 0.1, "b": [{WIDE}]}}', True),
    ("Map(String, Array(UInt64))", f'{{"b": [{WIDE}]}}', True),
    ("Map(String, Decimal(38, 22))", '{"b": 0.1234567890123456789012}', True),
])
def test_what_json_would_change_goes_to_no_member_that_changes_it(pubhouse, broker, clickhouse,
                                                                  member, value, is_kept):
    stored, errors = send(pubhouse, broker, clickhouse, f"Variant(JSON, {member})", [value])
    assert meanings(stored) == ({0: meaning(value)} if is_kept else {})
    assert is_kept or "typed path" in errors[0] or "NaN" in errors[0]


def test_the_records_of_one_message_keep_their_dates(pubhouse, broker, clickhouse):
    clickhouse.create_table("j JSON")
    broker.publish("\n".join(f'{{"j":{each}}}' for each in DATES).encode())
    pubhouse.start(batchRowCount=3, splitMessages=True)
    broker.wait_acked()
    assert clickhouse.execute("SELECT * FROM events FORMAT TSVRaw").decode().split() == DATES


def test_a_wide_integer_after_a_fraction_is_never_rounded(pubhouse, broker, clickhouse):
    values = ['{"a": {"b": 1.5}}', f'{{"other": {WIDE}}}', f'{{"a.b": {WIDE}}}']
    stored, errors = send(pubhouse, broker, clickhouse, "JSON", values)
    if clickhouse.version < (26, 3):
        assert "has had fractions" in errors[2]
        values.pop()
    assert meanings(stored) == meanings(enumerate(values))


def in_arrays(text: str, depth: int) -> str:
    return '{"in": [' * depth + text + "]}" * depth


FLAT = ['"a"', "true", "[1]", '["a"]', "[true]", "[0.5]", "[]", '[1, "a"]',
        '[{"a": 1}]', f"[{10**19}]"]
MANY_TYPES = FLAT + ["[" * depth + each + "]" * depth for depth in (2, 3, 4, 5)
                     for each in ("1", '"a"', "true", "0.5", "", '{"a": 1}')]


@pytest.mark.parametrize("column", ["JSON", "Dynamic", "JSON(max_dynamic_types = 2)",
                                    "JSON(max_dynamic_types = 20, SKIP t)"])
def test_nor_is_one_at_a_path_that_can_take_no_more_types(pubhouse, broker, clickhouse, column):
    values = [in_arrays(f'{{"after_{count}": {value}}}', depth)
              for depth in range(7) for count in (0, 1, 3, 4, 7, 9, 15, 19, 31)
              for value in ["0.5", *MANY_TYPES[:count], WIDE]]
    stored, errors = send(pubhouse, broker, clickhouse, column, values)
    assert [text for i, text in stored.items() if meaning(text) != meaning(values[i])] == []
    assert all(str(WIDE) in values[i] for i in errors)


def test_a_dynamic_keeps_every_digit_of_its_own_numbers(pubhouse, broker, clickhouse):
    values = ["0.1234567890123456789012", f"{WIDE}.0", f"[1.5, {WIDE}, {2**64}]", "1e-400", "1e999"]
    stored, errors = send(pubhouse, broker, clickhouse, "Dynamic", values)
    assert meanings(stored) == meanings(enumerate(values[:3]))
    assert ["no type of number" in errors[index] for index in (3, 4)] == [True, True]


@pytest.mark.parametrize("spelling", ["%r", "%.17g", "%.25e"])
def test_any_float_that_a_program_prints_is_taken(cli, spelling):
    random = Random(spelling)
    floats = [*(2.0**power for power in range(-1074, 1024)),
              *(random.random() * 10.0**random.randint(-25, 25) for _ in range(3000))]
    texts = (spelling % each for each in floats)
    lines = "".join(f'{{"j": {{"a": {text}}}}}\n' for text in texts if not text.isdigit())
    assert cli.call("convert", "--structure=j JSON", stdin=lines.encode()).status == 0


def test_typed_and_skipped_paths_keep_their_own_rules(pubhouse, broker, clickhouse):
    stored, _ = send(pubhouse, broker, clickhouse, "JSON(n Array(UInt64), m UInt8, SKIP s.t)", [
        f'{{"n": [{WIDE}], "m": null, "s": {{"t": [{WIDE}], "u": 1}}}}', '{"m": null, "n": null}'])
    assert meanings(stored) == {0: {"n": [WIDE], "m": 0, "s.u": 1}, 1: {"n": [], "m": 0}}


@pytest.mark.parametrize("payload_format", ["avro", "protobuf"])
def test_binary_formats_follow_the_same_rules(pubhouse, broker, clickhouse, tmp_path,
                                              payload_format):
    objects = [{"born": "1990-05-01", "ids": [1], "wide": WIDE, "real": 0.1 + 0.2},
               {"born": "1955-03-04", "ids": [2**53], "wide": -WIDE, "real": 2.0**-44},
               {"born": "", "ids": [WIDE], "wide": 1, "real": 1.5}]
    records = [{"id": index, "j": each} for index, each in enumerate(objects)]
    if payload_format == "avro":
        fields = {"born": "string", "ids": {"type": "array", "items": "long"}, "wide": "long",
                  "real": "double"}
        inner = {"type": "record", "name": "J",
                 "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}
        schema = {"type": "record", "name": "R",
                  "fields": [{"name": "id", "type": "int"}, {"name": "j", "type": inner}]}
        text, payloads = json.dumps(schema), [binary(schema, each) for each in records]
    else:
        text = """syntax = "proto3"; message R { int32 id = 1; J j = 2; } message J {
            string born = 1; repeated int64 ids = 2; int64 wide = 3; double real = 4; }"""
        message = Schema(text, tmp_path).new
        payloads = [message(**each).SerializeToString() for each in records]
    (tmp_path / "schema").write_text(text)
    clickhouse.create_table("id UInt32, j JSON")
    broker.publish_all(payloads)
    pubhouse.start(batchRowCount=2, windowSeconds=1, payloadFormat=payload_format,
                   schemaFile=tmp_path / "schema")
    broker.wait_acked()
    assert meanings(read_back(clickhouse)) == meanings(enumerate(map(json.dumps, objects[:2])))
    assert "past 2^53 in an array" in clickhouse.dead_letters()[payloads[2]]


def test_a_view_that_makes_json_of_a_string_keeps_its_dates(pubhouse, broker, clickhouse):
    clickhouse.create_table("j JSON", "parsed")
    clickhouse.create_table("_raw_message String")
    clickhouse.execute("CREATE MATERIALIZED VIEW parse TO parsed"
                       " AS SELECT CAST(_raw_message, 'JSON') AS j FROM events")
    broker.publish_all([each.encode() for each in DATES])
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert sorted(clickhouse.column("SELECT toJSONString(j) FROM parsed")) == sorted(DATES)


@pytest.mark.parametrize(("source", "target"), [
    ("String", "JSON"), ("JSON", "JSON(k Nullable(String))"), ("JSON", "JSON(SKIP k)"),
    ("JSON", "JSON(max_dynamic_paths=100)"), ("Array(String)", "Array(JSON)"),
    ("JSON", "Nullable(JSON)")])
def test_a_view_without_a_cast_keeps_dates_or_is_refused(pubhouse, broker, clickhouse, source,
                                                         target):
    clickhouse.create_table(f"id UInt32, j {source}")
    clickhouse.create_table(f"id UInt32, j {target}", "parsed")
    clickhouse.execute("CREATE MATERIALIZED VIEW parse TO parsed AS SELECT id, j FROM events")
    if clickhouse.version < (26, 3) and target != f"Nullable({source})":
        error, = findings(pubhouse.run("check"), "error")
        assert f"view parse gives j as {source}" in error
        assert pubhouse.run("run").status == 1
        clickhouse.execute(
            f"ALTER TABLE parse MODIFY QUERY SELECT id, CAST(j, '{target}') AS j FROM events")
    values = [f"[{each}]" if "Array" in source else each for each in DATES]
    broker.publish_all([f'{{"id": {i}, "j": {each}}}'.encode() for i, each in enumerate(values)])
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    stored = clickhouse.rows("SELECT id, toJSONString(j) FROM parsed")
    assert meanings(stored) == meanings(enumerate(values))


def test_the_search_for_a_violated_constraint_sees_the_same_values(pubhouse, broker, clickhouse):
    column = "JSON, CONSTRAINT known CHECK toJSONString(j) NOT LIKE '%1955%'"
    stored, errors = send(pubhouse, broker, clickhouse, column, DATES)
    assert (stored, list(errors)) == ({0: DATES[0], 2: DATES[2]}, [1])


def test_the_preview_shows_what_is_stored_and_dates_can_be_turned_on(pubhouse, broker, clickhouse):
    def shown(**settings):
        lines = "".join(f'{{"id": 0, "j": {each}}}\n' for each in DATES[:2]).encode()
        return pubhouse.run("convert", "--show", stdin=lines, **settings).stdout.decode()

    column = "JSON, kind String MATERIALIZED dynamicType(j.born)"
    own = {"input_format_try_infer_dates": True, "input_format_json_read_bools_as_numbers": 1}
    stored, _ = send(pubhouse, broker, clickhouse, column, [DATES[0], '{"born": [true, 2]}'],
                     clickHouseSettings=own)
    assert clickhouse.value("SELECT kind FROM events WHERE id = 0") == "Date"
    assert stored[1] == '{"born":[true,2]}'
    assert "\tDate\n" in shown(clickHouseSettings=own)
    assert f"{DATES[1]}\tString\n" in shown()


def test_a_profile_cannot_make_the_server_change_values(pubhouse, broker, clickhouse):
    clickhouse.add_user("lax", locked=["input_format_try_infer_dates"], settings={
        "input_format_try_infer_dates": 0, "input_format_try_infer_variants": 1,
        "input_format_json_try_infer_numbers_from_strings": 1, "type_json_skip_duplicated_paths": 1,
        "input_format_json_infer_array_of_dynamic_from_array_of_different_types": 0})
    values = ['{"a": ["1", "2"], "b": [1, true], "c": [1, "x"]}', '{"a": 1, "a": 2}']
    stored, errors = send(pubhouse, broker, clickhouse, "JSON", values, clickHouseUsername="lax")
    assert (meanings(stored), list(errors)) == ({0: meaning(values[0])}, [1])


def test_a_setting_that_is_locked_to_change_values_stops_json(pubhouse, broker, clickhouse):
    name = "input_format_try_infer_dates"
    clickhouse.add_user("locked", settings={name: 1}, locked=[name])
    pubhouse.settings["clickHouseUsername"] = "locked"
    clickhouse.create_table("j JSON")
    error, = findings(pubhouse.run("check"), "error")
    assert name in error
    assert pubhouse.run("run").status == 1
    assert pubhouse.run("check", clickHouseSettings={name: 1}).status == 0

    clickhouse.create_table("j String")
    process = pubhouse.start(batchRowCount=1, maxRetries=0)
    clickhouse.create_table("j JSON")
    broker.publish({"j": {"born": "1955-03-04"}})
    process.wait_event(name)
    assert (broker.acked, clickhouse.count(), clickhouse.dead_letters()) == ([], 0, {})
