"""`check` with many tables, and with names that have placeholders."""

import json

import pytest

from support.findings import findings, statements
from support.proxy import server_error


def routes_to(names):
    return [{"when": {"/type": name}, "table": name} for name in names]


@pytest.mark.heavy
def test_a_hundred_like_tables_take_a_few_lines(pubhouse, clickhouse):
    names = [f"t{n}" for n in range(100)]
    for name in names:
        clickhouse.create_table("id UInt64, odd String" if name == "t7" else "id UInt64", name)
    process = pubhouse.run("check", clickHouseTable=None, routes=routes_to(names))
    assert process.status == 0 and len(process.output.splitlines()) < 36
    assert findings(process, "using", "group 1") == [f"group 1 (100 tables): {', '.join(names)}"]
    assert findings(process, "using", "these columns") == [
        "group 2 (99 tables): these columns", "table t7: these columns"]
    routes, = findings(process, "using", "routes 1 to 100")
    assert all(f'"{name}" goes to {clickhouse.database}.{name}' in routes for name in names)
    assert len(findings(process, "ok", "batches close")) == 1


def test_the_fix_of_a_group_can_be_pasted_for_each_table(pubhouse, clickhouse):
    for name in "a", "b", "c d":
        clickhouse.create_table("id UInt64", name)
    pubhouse.settings.update(clickHouseTable=None, routes=routes_to(["a", "b", "c d"]))
    process = pubhouse.run("check")
    warning, = findings(process, "warning", "tables a, b, c d: it does not deduplicate")
    assert "with its name in place of a\n" in process.output
    statement, = statements(warning)
    clickhouse.execute(statement)
    clickhouse.execute(statement.replace("`a`", "`c d`"))
    warning, = findings(pubhouse.run("check"), "warning", "table b: it does not deduplicate")
    assert "`b`" in statements(warning)[0]


def test_the_patterns_of_a_route_are_shown(pubhouse):
    process = pubhouse.run("check", "--offline",
                           routes=[{"when": {"/type": {"matches": "x*"}}, "drop": True}])
    assert 'route 1: a record whose /type is like "x*" is dropped' in process.output


@pytest.fixture
def named(pubhouse, clickhouse):
    pubhouse.settings["clickHouseTable"] = "events_{/type}"
    for name in "events_a", "events_b":
        clickhouse.create_table("id UInt64", name)


def test_the_tables_that_exist_are_checked(pubhouse, clickhouse, named):
    clickhouse.execute("CREATE TABLE events_null (id UInt64) ENGINE = Null")
    clickhouse.create_dead_letter_table(name="events_dead")
    process = pubhouse.run("check", clickHouseDeadLetterTable="events_dead")
    assert process.status == 0 and findings(process, "ok", "it stands for 3 tables")
    assert findings(process, "ok", f"tables events_a, events_b: {clickhouse.database}.{{table}}")
    dead, null = findings(process, "warning", "a record that names it is a dead letter")
    assert dead.startswith("table events_dead") and "the dead-letter table" in dead
    assert null.startswith("table events_null") and "Null table that has no view" in null


def test_an_outage_is_not_blamed_on_a_table(pubhouse, proxy, named):
    proxy.inject(server_error(999), when=lambda request: "events_b" in request.sql, times=1000)
    process = pubhouse.run("check")
    assert findings(process, "error", "table events_b") and "names it" not in process.output


def test_no_more_than_max_tables_are_checked(pubhouse, named):
    process = pubhouse.run("check", maxTables=1)
    assert findings(process, "warning", "raise maxTables")
    assert "events_a" in process.output and "events_b" not in process.output


def test_an_entry_of_columns_must_fit_some_table(pubhouse, clickhouse, named):
    pubhouse.settings["columns"] = {"user": "/user/id"}
    assert findings(pubhouse.run("check"), "error", "no table has it")
    assert pubhouse.run("check", unknownFields="addColumn").status == 0
    clickhouse.execute("ALTER TABLE events_b ADD COLUMN user String")
    assert pubhouse.run("check").status == 0


@pytest.mark.parametrize("table, creates", [("events_{/type}", None), ("events_{/type}", True),
                                            ("events", True)])
def test_a_schema_with_fields_that_will_get_columns(pubhouse, tmp_path, named, table, creates):
    schema = tmp_path / "event.avsc"
    schema.write_text(json.dumps({"type": "record", "name": "E", "fields": [
        {"name": "id", "type": "long"}, {"name": "type", "type": "string"}]}))
    process = pubhouse.run("check", clickHouseTable=table, createTable=creates, schemaFile=schema,
                           payloadFormat="avro", unknownFields="addColumn",
                           columns={"kind": "/type"})
    assert process.status == 0 and findings(process, "ok", "a field without a column gets one")
    assert not findings(process, "warning", "column") and "not in the schema" not in process.output


def test_an_error_hides_nothing_of_later_tables(pubhouse, named):
    process = pubhouse.run("check", routes=[
        {"when": {"/id": 1}, "table": "absent"},
        {"when": {"/id": 2}, "table": "fresh", "createTable": True}])
    error, = findings(process, "error")
    assert error.startswith("table absent") and "CREATE TABLE IF NOT EXISTS" in process.output
    assert findings(process, "ok", "it stands for 2 tables")
    assert findings(process, "ok", "dead-letter table")
