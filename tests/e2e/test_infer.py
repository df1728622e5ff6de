"""pubhouse infer as a command: its input, the subscription, the settings and its advice."""

import gzip
import json
import os
import pty
import signal
import subprocess

import pytest

from support.broker import GET_SCHEMA
from support.random_avro import binary
from support.subscription import numbered


def lines(*records):
    return "\n".join(map(json.dumps, records)).encode()


def types_of(clickhouse, table="events"):
    return dict(clickhouse.rows(
        f"SELECT name, type FROM system.columns WHERE database = currentDatabase()"
        f" AND table = '{table}' AND NOT startsWith(name, '_')"))


def create(clickhouse, process):
    assert process.status == 0, process.stderr
    for statement in process.stdout.decode().split(";\n")[:-1]:
        clickhouse.execute(statement)


# ---- From a file ----

def test_a_file_needs_no_settings_and_may_be_saved_on_windows(cli, tmp_path):
    clean, saved = tmp_path / "clean.json", tmp_path / "saved.json"
    clean.write_bytes(b'{"id": 1}\n{"id": 2}\n')
    saved.write_bytes(b'\xef\xbb\xbf{"id": 1}\r\n\r\n{"id": 2}')
    results = [cli.call("infer", clean), cli.call("infer", saved),
               cli.call("infer", stdin=clean.read_bytes())]
    assert {(each.status, each.stdout, each.stderr) for each in results} == {
        (0, results[0].stdout, "")}
    assert b"CREATE TABLE `events`" in results[0].stdout


def test_all_of_a_file_is_read_unless_a_sample_is_asked_for(cli):
    data = lines(*numbered(3000), {"id": "x"})
    assert b"`id` String" in cli.call("infer", stdin=data).stdout
    assert b"`id` Int64" in cli.call("infer", "--sample=3000", stdin=data).stdout


def test_a_file_that_passes_the_memory_limit_is_said_to_be_cut(cli):
    data = lines(*[{"text": "x" * 2**20}] * 20)
    process = cli.call("infer", "--maxBufferedBytes=32MiB", stdin=data)
    assert b"not read from line 17 on" in process.stdout


def test_bad_lines_are_noted_as_text(cli, clickhouse):
    process = cli.call("infer", stdin=b'{"id": 1}\n\n{"id": \r); DROP TABLE x\xff\n7\n')
    create(clickhouse, process)
    notes = process.stdout.decode().partition("CREATE TABLE")[0]
    assert "2 more would be dead letters" in notes and "line 3: " in notes and "line 4: " in notes
    assert all(line.startswith("-- ") for line in notes.splitlines())


@pytest.mark.parametrize("data, options, advice", [
    (b"", [], "the input has no messages"),
    (b'[{"id": 1}]', [], "splitMessages: true"),
    (b'{"id": 1}\n{"id": 2}', ["--whole"], "splitMessages: true"),
    (gzip.compress(b'[{"id": 1}]'), ["--whole"], "splitMessages: true"),
    (b'{\n  "id": 1\n}\n', [], "--whole"),
    (b"Obj\x01\x04", ["--whole"], "payloadEncoding: container"),
    (b"[]", ["--splitMessages"], "no records"),
], ids=["empty", "array", "lines", "gzip", "indented", "avro", "no records"])
def test_without_a_usable_record_it_prints_only_advice(cli, data, options, advice):
    process = cli.call("infer", *options, stdin=data)
    assert (process.status, process.stdout) == (1, b"")
    assert advice in process.stderr


def test_a_missing_file_is_a_wrong_call(cli):
    process = cli.call("infer", "absent.json")
    assert process.status == 2 and "absent.json" in process.stderr


def test_routes_give_a_table_each(cli, clickhouse):
    cli.use_clickhouse(clickhouse)
    routes = [{"when": {"/type": "ping"}, "drop": True},
              {"when": {"/type": "track"}, "table": "tracks", "columns": {"name": "/event"}},
              {"when": {"/type": "screen"}, "table": "tracks", "columns": {"name": "/title"}},
              {"when": {"/type": "never"}, "table": "it's unused"}]
    data = lines({"type": "ping", "n": 1}, {"type": "track", "event": "a", "value": 1.5},
                 {"type": "screen", "title": "b"}, {"type": "other", "ok": True})
    create(clickhouse, cli.run("infer", stdin=(data + b"\n") * 20, routes=routes))
    assert types_of(clickhouse, "tracks") == {
        "type": "LowCardinality(String)", "value": "Nullable(Float64)",
        "name": "LowCardinality(String)"}
    assert types_of(clickhouse) == {"type": "LowCardinality(String)", "ok": "Bool"}
    assert clickhouse.count("it's unused") == 0


def test_a_placeholder_gives_a_table_for_each_name(cli, clickhouse):
    data = lines({"type": "a", "x": 1}, {"type": "b`; --", "y": True}, {"type": "a", "at": 5},
                 {"type": "letters"}, {"type": "c"}, {})
    process = cli.run("infer", stdin=data, clickHouseTable="t_{/type}", maxTables=2,
                      clickHouseDeadLetterTable="t_letters", columns={"at": {"epochUnit": "s"}})
    create(clickhouse, process)
    assert clickhouse.column("SHOW TABLES") == ["t_a", "t_b`; --"]
    assert types_of(clickhouse, "t_a") == {
        "type": "Nullable(String)", "x": "Nullable(Int64)", "at": "Nullable(DateTime64(9))"}
    assert types_of(clickhouse, "t_b`; --") == {"type": "Nullable(String)", "y": "Nullable(Bool)"}
    for note in (b"line 4: the record names the dead-letter table",
                 b"line 5: its table would be one more",
                 b"line 6: the record names no table"):
        assert note in process.stdout


def test_convert_refuses_what_a_proposed_column_would_round(cli):
    statement = cli.call("infer", stdin=b'{"n": 0.5}').stdout.decode()
    columns = statement.partition("\n(\n")[2].partition("\n)\n")[0]
    process = cli.call("convert", "-q", "--structure", columns,
                       stdin=b'{"n": 0.00004}\n{"n": 9007199254740993}')
    assert "line 2: " in process.stderr and "1 converted, 1 failed" in process.stderr


# ---- From a schema alone ----

PROTO = 'syntax = "proto3"; message M { int32 id = 1; optional string note = 2; }'


def test_a_schema_file_needs_no_messages(cli, clickhouse):
    (cli.folder / "m.proto").write_text(PROTO)
    flags = ["infer", "--payloadFormat=protobuf", f"--schemaFile={cli.folder / 'm.proto'}"]
    process = cli.call(*flags)
    create(clickhouse, process)
    assert types_of(clickhouse) == {"id": "Int32", "note": "Nullable(String)"}

    terminal = pty.openpty()
    for stdin in (terminal[1], subprocess.DEVNULL):
        assert subprocess.run([cli.binary, *flags], stdin=stdin, env=cli.environment(), timeout=60,
                              capture_output=True).stdout == process.stdout
    for end in terminal:
        os.close(end)
    assert b"CREATE TABLE `t_x`" in cli.call(*flags, "--clickHouseTable=t_{/note}").stdout
    assert "the schema has no records" in cli.call(*flags, "--recordsAt=/absent").stderr


# ---- From the subscription ----

def test_the_table_runs_with_deduplication(pubhouse, broker, clickhouse):
    pubhouse.settings.update(splitMessages=True, deduplicateMessages=True)
    messages = broker.publish_all(
        [json.dumps([{"id": n, "at": "2026-01-15T12:00:00.5Z"}] * 2).encode() for n in range(5)],
        {"env": "prod"})
    process = pubhouse.run("infer", "--sample=5", clickHouseUrl=None, clickHouseUsername=None)
    assert "one delivery attempt" in process.stderr
    assert [(each.deliveries, each.nacks, each.acked) for each in messages] == [(1, 1, False)] * 5
    create(clickhouse, process)

    check = pubhouse.run("check")
    assert check.status == 0 and "warning  table" not in check.output
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.rows("SELECT count(), uniqExact(_message_id, _record_index),"
                           " any(_attributes) FROM events") == [(10, 10, {"env": "prod"})]


@pytest.mark.parametrize("exactly_once", [False, True])
def test_it_takes_no_more_than_the_sample(cli, broker, exactly_once):
    broker.exactly_once = exactly_once
    cli.use_pubsub(broker)
    messages = broker.publish_all(numbered(1500))
    assert b"1000 records" in cli.run("infer").stdout
    assert sum(each.deliveries for each in messages) == 1000
    assert sum(each.nacks for each in messages) == 1000


def test_what_comes_beyond_the_window_is_nacked_too(cli, broker):
    broker.ignore_flow_control = True
    cli.use_pubsub(broker)
    broker.publish_all(numbered(50))
    assert b"10 records" in cli.run("infer", "--sample=10").stdout
    assert not broker.leased and not broker.acked


def test_a_message_that_comes_twice_counts_once(cli, broker):
    cli.use_pubsub(broker)
    first = broker.publish({"id": 1})
    process = cli.spawn("infer", "--sample=2")
    broker.wait_leased(1)
    broker.redeliver()
    process.wait_until(lambda: first.deliveries == 2)
    broker.publish({"id": 2, "later": True})
    assert process.wait() == 0
    assert b"`later` Nullable(Bool)" in process.stdout


def test_an_interrupt_hands_the_messages_back(cli, broker):
    cli.use_pubsub(broker)
    process = cli.spawn("infer")
    broker.wait_streams()
    messages = broker.publish_all(numbered(3))
    broker.wait_leased(3)
    process.signal(signal.SIGINT)
    assert (process.wait(), process.stdout) == (1, b"")
    assert [each.nacks for each in messages] == [1, 1, 1]


@pytest.mark.slow
def test_an_empty_subscription_gets_advice(cli, broker):
    cli.use_pubsub(broker)
    process = cli.run("infer")
    assert (process.status, process.stdout) == (1, b"")
    assert "no message came; publish some" in process.stderr


def test_a_subscription_that_is_not_there_is_named(cli, broker):
    cli.use_pubsub(broker)
    broker.deleted.add(broker.subscription)
    process = cli.run("infer")
    assert process.status == 1 and "inputSubscription" in process.stderr


def avro_record(**fields):
    return {"type": "record", "name": "Event",
            "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


def test_the_revisions_of_a_topics_schema_make_one_table(cli, broker, clickhouse):
    cli.use_pubsub(broker)
    old = avro_record(id="int", note=["null", "string"], gone="float")
    new = avro_record(id="long", note=["null", "string"],
                      at={"type": "long", "logicalType": "timestamp-micros"})
    for schema, datum in ((old, {"id": 1, "note": "a", "gone": 0.5}),
                          (new, {"id": 2, "note": "b", "at": 5})):
        revision = broker.schemas.add_avro(json.dumps(schema))
        plain = json.loads(json.dumps(schema).replace(', "logicalType": "timestamp-micros"', ""))
        broker.publish(binary(plain, datum), revision.attributes())

    as_json = cli.run("infer", "--sample=2", payloadFormat="json")
    assert as_json.status == 1 and "payloadFormat" in as_json.stderr
    refused = cli.run("infer", "--sample=2")
    assert (refused.status, refused.stdout) == (1, b"") and "roles/pubsub.viewer" in refused.stderr
    assert not broker.leased

    broker.permissions.add(GET_SCHEMA)
    create(clickhouse, cli.run("infer", "--sample=2", payloadFormat="avro"))
    assert types_of(clickhouse) == {"id": "Int64", "note": "Nullable(String)",
                                    "gone": "Nullable(Float32)", "at": "Nullable(DateTime64(6))"}


def test_each_table_of_a_placeholder_has_its_own_schema(cli, broker, clickhouse):
    cli.use_pubsub(broker)
    broker.permissions.add(GET_SCHEMA)
    for name in "ab":
        schema = avro_record(**{name: "int"})
        revision = broker.schemas.add_avro(json.dumps(schema))
        broker.publish(binary(schema, {name: 1}), {**revision.attributes(), "kind": name})
    create(clickhouse, cli.run("infer", "--sample=2", payloadFormat="avro",
                               clickHouseTable="t_{attribute:kind}"))
    assert [types_of(clickhouse, f"t_{name}") for name in "ab"] == [{"a": "Int32"}, {"b": "Int32"}]
