"""Unknown fields below the top of a record, and records that an index passes over."""

import json
from typing import Any

import pytest

AN_HOUR = 3600  # no timed reading of the schema can help


def warnings(process: Any) -> dict[str, str]:
    return {event["field"]: event["fix"] for event in process.events(msg="unknown field")}


def convert(cli: Any, structure: str, *records: Any, **settings: Any) -> Any:
    return cli.run("convert", f"--structure={structure}", **settings,
                   stdin="\n".join(map(json.dumps, records)).encode())


def test_a_member_that_a_tuple_lacks_is_a_dead_letter(pubhouse, broker, clickhouse):
    clickhouse.create_table("p Tuple(message String)")
    pubhouse.start(unknownFields="deadLetter")
    broker.publish_all([{"p": {"message": "boom", "trace": "x"}}, {"p": {"message": "fine"}}])
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert '"p.trace"' in error and clickhouse.column("SELECT p.message FROM events") == ["fine"]


def test_the_suggested_alters_run_and_keep_the_values(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt8, p Tuple(a UInt8), m Map(String, Array(Tuple(a UInt8))), `u.a` UInt8,"
        " `o.items` Nested(a UInt8, `parts.a` Array(UInt8))")
    process = pubhouse.start(schemaRefreshSeconds=AN_HOUR)
    message: dict[str, Any] = {
        "p": {"a": 1, "b": "x", "c`": 2}, "m": {"secret": [{"a": 1, "b": 3}]},
        "u": {"a": 1, "b": 4, "c": [1, 2], "d": [5]},
        "o": {"items": [{"a": 1, "b": 6, "parts": [{"a": 1, "b": 7}]}], "tags": [8, 9]}}
    broker.publish({"id": 1, **message})
    broker.wait_acked()
    paths = ["p.b", "p.c`", "m.*.b", "u.b", "u.c", "u.d", "o.items.b", "o.items.parts.b", "o.tags"]
    process.wait_until(lambda: list(warnings(process)) == paths)
    for alter in warnings(process).values():
        clickhouse.execute(alter)
    broker.publish({"id": 2, **message})
    broker.wait_acked()
    stored = clickhouse.execute(
        "SELECT p, m, u.b, u.c, u.d, `o.items.b`, `o.items.parts.b`, o.tags FROM events"
        " WHERE id = 2 FORMAT TSVRaw")
    assert stored == b"(1,'x',2)\t{'secret':[(1,3)]}\t4\t[1,2]\t[5]\t[6]\t[[7]]\t[8,9]\n"
    assert process.metrics()["rows-with-unknown-fields"] == 1
    assert "secret" not in process.stderr


def test_the_fix_for_a_tuple_with_a_default_names_the_default(pubhouse, broker, clickhouse):
    clickhouse.create_table("p Tuple(a UInt8) DEFAULT tuple(7)")
    process = pubhouse.start()
    broker.publish({"p": {"a": 1, "b": "x"}})
    assert process.wait_event(msg="unknown field", field="p.b")["fix"] == (
        'add the field `b` Nullable(String) to its Tuple in the column "p", and to its DEFAULT')


def test_a_new_column_for_a_member_that_a_tuple_lacks_gets_all(pubhouse, broker, clickhouse):
    clickhouse.create_table("p Tuple(a UInt8)")
    process = pubhouse.start(schemaRefreshSeconds=AN_HOUR)
    clickhouse.execute("ALTER TABLE events ADD COLUMN `p.b` UInt8")
    broker.publish({"p": {"a": 1, "b": 5}})
    broker.wait_acked()
    assert clickhouse.column("SELECT `p.b` FROM events") == [5]
    assert not warnings(process)


def test_the_column_for_unknown_fields_keeps_them_in_their_places(pubhouse, broker, clickhouse):
    clickhouse.create_table("rest String, p Tuple(a UInt8), n Nested(a UInt8), `u.v.a` UInt8")
    pubhouse.start(columns={"rest": "unknownFields"})
    objects = [{"a": 1}, {"a": 2, "b": 3, "c": 4}, {"a": 3}, {"a": 4, "b": 5}, {"a": 5}]
    broker.publish({"top": 1, "p": {"a": 1, "b": [2]}, "u": {"v": {"a": 1}}, "n": objects})
    broker.wait_acked()
    assert json.loads(*clickhouse.column("SELECT rest FROM events")) == {
        "top": 1, "p": {"b": [2]}, "n": [None, {"b": 3, "c": 4}, None, {"b": 5}]}


def test_later_names_are_logged_slowly(pubhouse, broker, clickhouse):
    clickhouse.create_table("p Tuple(a UInt8)")
    process = pubhouse.start()
    broker.publish({"p": {"a": 1, **{f"key{i}": 1 for i in range(5000)}}})
    broker.wait_acked()
    process.wait_event("logged slowly")
    broker.publish({"p": {"a": 1, "late": 1}})
    process.wait_event(msg="unknown field", field="p.late")
    assert len(warnings(process)) == 102


# ---- An index in recordsAt ----

BATCH = {"splitMessages": True, "recordsAt": "/groups/0/scopes/0/items"}
STARS = "/groups/*/scopes/*/items"


def batch(*groups: list[list[int]]) -> dict[str, Any]:
    return {"other": 1, "groups": [
        {"scopes": [{"items": [{"v": v} for v in items]} for items in scopes]}
        for scopes in groups]}


def test_records_that_an_index_passes_over_are_unknown(pubhouse, broker, clickhouse):
    clickhouse.create_table("v UInt8, _raw_message String")
    process = pubhouse.start(**BATCH)
    broker.publish_all([batch([[1]]), batch([[2], []], []), batch([[3, 4]], [[], [5]])])
    broker.wait_acked()
    assert "to this name" in process.wait_event(msg="unknown field", field=STARS)["fix"]
    assert sorted(clickhouse.column("SELECT v FROM events")) == [1, 2, 3, 4]
    assert process.metrics()["rows-with-unknown-fields"] == 2


def test_the_fix_for_records_that_are_passed_over_keeps_them(cli):
    message = batch([[1]], [[2]])
    assert STARS in convert(cli, "v UInt8", message, **BATCH).stderr
    process = convert(cli, "v UInt8", message, splitMessages=True, recordsAt=STARS)
    assert (process.stdout, process.stderr) == (b"\1\2", "")


@pytest.mark.parametrize("message, mode, is_refused", [
    (batch([[1], [2]]), "deadLetter", True), (batch([[1], [2]]), "ignore", False),
    (batch([[1], []]), "deadLetter", False), (batch([[], [2]]), "warn", True),
    (batch([], [[2]]), "warn", True), (batch([[], []]), "deadLetter", False)])
def test_passing_over_records_and_the_setting(cli, message, mode, is_refused):
    process = convert(cli, "v UInt8", message, unknownFields=mode, **BATCH)
    assert (process.status, STARS in process.stderr) == (is_refused, is_refused)


def test_an_index_that_passes_over_no_record_is_fine(cli):
    process = convert(cli, "v UInt8", {"a": ["header", {"v": 1}, None]}, recordsAt="/a/1",
                      unknownFields="deadLetter")
    assert (process.status, process.stdout) == (0, b"\1")


def test_a_tuple_from_the_envelope_is_watched_for_each_record(cli):
    message = {"beside": 1, "host": {"name": "x" * 300, "zone": 1}, "items": [{"v": 1}, {"v": 2}]}
    process = convert(cli, "v UInt8, host Tuple(name String)", message, splitMessages=True,
                      recordsAt="/items", columns={"host": "message:/host"},
                      unknownFields="deadLetter")
    assert (process.stdout, process.stderr.count('fields: "message:host.zone";')) == (b"", 2)
