"""The dry runs print the DDL that `run` would send, run none, and judge records as `run` does."""

import json
import re
import struct
import subprocess

import pytest

from support.findings import findings
from support.proxy import server_error
from support.replays import add_dead_letters, counts

PAYLOADS = [{"id": 1, "type": "a"}, {"id": 2, "type": "a", "n": 1},
            {"id": 3, "type": "b", "s": "x"}, {"id": 4, "type": "a", "n": 0.5, "never": None}]


def lines(payloads):
    return "".join(json.dumps(payload) + "\n" for payload in payloads).encode()


def printed(process):
    text = process.stderr if "-- Not run" in process.stderr else process.output
    return re.findall(r"^-- Not run:\n(.*?)\n?;$", text, re.MULTILINE | re.DOTALL)


def sent(proxy):
    """Without the statements that only ask an older server for a grant, and always fail."""
    return [each.sql.partition("\n")[0] for each in proxy.requests
            if re.match("CREATE|ALTER", each.sql) and "pubhouse_only_asks" not in each.sql]


def dry_run(way, pubhouse, broker, clickhouse, payloads):
    if way == "check":
        broker.publish_all(payloads)
        return pubhouse.run("check", f"--sample={len(payloads)}")
    if way == "replay":
        add_dead_letters(clickhouse, payloads)
        return pubhouse.run("replay", "--dry-run")
    return pubhouse.run("convert", way, stdin=lines(payloads))


def run(pubhouse, broker, payloads, is_published=False):
    if not is_published:
        broker.publish_all(payloads)
    pubhouse.start(batchRowCount=1000, windowSeconds=1)
    broker.wait_acked()


@pytest.mark.parametrize("way", ["check", "--quiet", "--show", "replay"])
@pytest.mark.parametrize("table, count", [("events", 2), ("events_{/type}", 4)])
def test_the_statements_are_those_of_run(pubhouse, broker, proxy, clickhouse, way, table, count):
    pubhouse.settings.update(clickHouseTable=table, createTable=True)
    process = dry_run(way, pubhouse, broker, clickhouse, PAYLOADS)
    assert (process.status, len(printed(process)), sent(proxy)) == (0, count, [])
    assert clickhouse.column("SHOW TABLES") == ["dead_letters"]
    run(pubhouse, broker, PAYLOADS, is_published=way == "check")
    assert sorted(printed(process)) == sorted(sent(proxy))


@pytest.mark.parametrize("way", ["check", "--quiet", "--show", "replay"])
def test_records_fail_as_in_run(pubhouse, broker, proxy, clickhouse, way):
    for table in "events_good", "events_seen", "events_sums":
        clickhouse.create_table("id UInt64, type String", table)
    clickhouse.execute("ALTER TABLE events_good ADD COLUMN n Nullable(Int64)"
                       " COMMENT 'type guessed by pubhouse'")
    clickhouse.execute("CREATE MATERIALIZED VIEW v TO events_sums AS"
                       " SELECT id, type FROM events_seen AS total")
    clickhouse.execute("CREATE TABLE events_null (id UInt64) ENGINE = Null")
    pubhouse.settings.update(clickHouseTable="events_{/type}", createTable="AS events_sums",
                             maxTables=4, maxColumns=4)
    cases: list[tuple[dict[str, object], str | None]]
    cases = [({"type": "good", "first": 1}, None),
             ({"type": "good", "second": 1}, "maxColumns"),
             ({"type": "good", "n": 1.5}, "MODIFY COLUMN `n`"),
             ({"type": "seen", "total": 1}, "it could change a view"),
             ({"type": "sums"}, "the table that a view writes to"),
             ({"type": "null"}, "Null table"),
             ({"type": "new"}, None),
             ({"type": "newer"}, "maxTables"),
             ({"type": "a\nb"}, "control character"),
             ({}, "/type is missing")]
    payloads = [fields | {"id": n} for n, (fields, _) in enumerate(cases)]
    errors = [error for _, error in cases if error]
    process = dry_run(way, pubhouse, broker, clickhouse, payloads)
    assert (process.status, sent(proxy)) == (1, [])
    assert [error for error in errors if error not in process.output] == []
    assert ("2 converted, 8 failed" in process.stderr
            or counts(process).get("fit", counts(process).get("would be inserted")) == 2)
    clickhouse.execute("TRUNCATE TABLE dead_letters")
    run(pubhouse, broker, payloads, is_published=way == "check")
    found = clickhouse.dead_letters().values()
    assert len(found) == 8 and all(error in "".join(found) for error in errors)
    if way.startswith("--"):
        assert [error for error in found if error not in process.stderr] == []


@pytest.fixture
def adding(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    pubhouse.settings["unknownFields"] = "addColumn"


def test_the_rows_that_are_shown_have_the_new_columns(pubhouse, broker, adding):
    payloads = [{"id": 1}, {"id": 2, "n": 7001}, {"id": 3, "n": 0.5, "never": None}]
    shown = pubhouse.run("convert", "--show", stdin=lines(payloads).rstrip())
    assert shown.stdout == b"id\tn\n1\t\\N\n2\t7001\n3\t0.5\n"
    broker.publish_all(payloads)
    checked = pubhouse.run("check", "--sample=3")
    assert re.search("│ +7001 │", checked.output) and not findings(checked, "warning", "unknown")


def test_row_binary_is_for_the_table_after_the_alter(pubhouse, clickhouse, adding):
    """The field comes long after the first bytes that are read."""
    payloads = [{"id": 1}] * 20000 + [{"id": 2, "`;\\ --": "x"}]
    process = pubhouse.run("convert", stdin=lines(payloads))
    statement, = printed(process)
    clickhouse.execute(statement)
    clickhouse.execute("INSERT INTO events FORMAT RowBinary", process.stdout)
    assert (process.status, clickhouse.count()) == (0, 20001)
    assert clickhouse.rows("SELECT * FROM events WHERE id = 2") == [(2, "x")]


@pytest.mark.parametrize("option, status, rows, statements", [
    ((), 1, struct.pack("<BBq", 1, 0, 5) + b"\x03\x01", 1),
    (("--show",), 0, b"id\tn\n1\t5\nid\tn\tlate\n2\t\\N\ttrue\n3\t\\N\t\\N\n", 2)])
def test_a_column_that_comes_after_rows_were_written(pubhouse, tmp_path, adding, option, status,
                                                     rows, statements):
    pubhouse.write_settings(tmp_path / "settings.yaml")
    with subprocess.Popen([pubhouse.binary, "convert", "-c", tmp_path / "settings.yaml", *option],
                          env=pubhouse.environment(), stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(lines([{"id": 1, "n": 5}]))
        first = process.stdout.read(1)
        rest, errors = process.communicate(lines([{"id": 2, "late": True}, {"id": 3}]))
    assert (process.returncode, first + rest, errors.count(b"ALTER TABLE")) == (
        status, rows, statements)
    assert (b'line 2: it needs the new column "late"' in errors) == bool(status)


def test_a_structure_gets_columns_without_a_server(cli):
    process = cli.call("convert", "--structure=id UInt8", "--unknownFields=addColumn",
                       "--clickHouseTable=e_{/t}", "--table=e_a",
                       stdin=lines([{"id": 1, "t": "a"}, {"id": 2, "t": "b", "other": 1}]))
    assert (process.status, process.stdout) == (0, b"\x01\x00\x01a")
    statement, = printed(process)
    assert "`e_a` ADD COLUMN IF NOT EXISTS `t`" in statement and "other" not in statement


def test_table_chooses_among_those_of_a_placeholder(pubhouse, clickhouse):
    pubhouse.settings.update(clickHouseTable="events_{/type}", createTable=True)
    unclear = pubhouse.run("convert", stdin=lines(PAYLOADS))
    assert unclear.status == 2 and "choose it with --table" in unclear.stderr
    assert pubhouse.run("convert", "--table=other", stdin=lines(PAYLOADS)).status == 2
    for name in "events_b", f"{clickhouse.database}.events_b":
        chosen = pubhouse.run("convert", "--quiet", "--table", name, stdin=lines(PAYLOADS))
        assert "1 converted, 0 failed, 3 for other tables" in chosen.stderr
        assert len(printed(chosen)) == 2 and "events_a" not in chosen.stderr
    late = pubhouse.run("convert", "--table=events_b", stdin=lines(PAYLOADS), maxTables=1)
    assert late.status == 1 and "maxTables" in late.stderr


def test_routes_to_one_table_share_its_new_columns(pubhouse, clickhouse, adding):
    routes = [{"when": {"/id": 1}, "table": "events", "batchRowCount": 5}]
    process = pubhouse.run("convert", routes=routes,
                           stdin=lines([{"id": 1, "a": 1}, {"id": 2, "b": 2}]))
    for statement in printed(process):
        clickhouse.execute(statement)
    clickhouse.execute("INSERT INTO events FORMAT RowBinary", process.stdout)
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [(1, 1, None), (2, None, 2)]


@pytest.mark.heavy
def test_the_records_of_one_message_name_many_tables(pubhouse, proxy):
    message = [{"id": n, "type": n % 120, f"of_{n % 120}": n} for n in range(360)]
    process = pubhouse.run("convert", "--quiet", "--whole", clickHouseTable="events_{/type}",
                           createTable=True, splitMessages=True, stdin=lines([message]))
    assert process.stderr.endswith("300 converted, 60 failed\n")
    assert (len(printed(process)), process.stderr.count("maxTables"), sent(proxy)) == (200, 60, [])


def test_a_definition_can_be_pasted_whatever_its_layout(pubhouse, clickhouse):
    process = pubhouse.run("convert", "--quiet",
                           createTable="(\n\tid UInt8\n) ENGINE = MergeTree ORDER BY id -- mine")
    text = process.stderr.partition("0 converted")[0]
    assert text.endswith("mine\n;\n")
    clickhouse.execute(text)
    assert clickhouse.count() == 0


def test_an_outage_is_no_fault_of_a_record(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8", "events_a")
    proxy.inject(server_error(999), when=lambda request: "events_a" in request.sql, times=1000)
    process = pubhouse.run("convert", "--quiet", clickHouseTable="events_{/type}",
                           stdin=lines(PAYLOADS))
    assert process.status == 1 and "cannot open a table" in process.stderr
    assert "line 1" not in process.stderr


def test_an_attribute_that_names_the_table_is_asked_for(pubhouse):
    process = pubhouse.run("convert", "--quiet", clickHouseTable="raw_{attribute:kind}")
    assert "add --attribute kind=VALUE" in process.stderr


def test_a_definition_without_columns_fails_the_check_at_once(pubhouse):
    process = pubhouse.run("check", createTable="ENGINE = MergeTree ORDER BY ()")
    assert process.status == 1 and "cannot tell which columns" in process.output
    assert len(printed(process)) == 1


def test_a_table_that_is_yet_to_be_is_not_said_to_refuse_defaults(pubhouse):
    columns = ", ".join(f"{name} UInt8 DEFAULT 1" for name in "abc")
    process = pubhouse.run("check", createTable=f"({columns}) ENGINE = MergeTree ORDER BY ()")
    assert process.status == 0 and "DEFAULT columns" not in process.output
