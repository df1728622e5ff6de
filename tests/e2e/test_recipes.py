"""Each recipe of docs/recipes.md, taken from the page, stores the rows that the page shows."""

import csv
import gzip
import io
import itertools
import json
import re
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any

import avro.io
import avro.schema
import pytest
import yaml
from google.protobuf import json_format

from support import manual, otlp
from support.broker import GET_SCHEMA
from support.random_protobuf import Schema

RECIPES = manual.sections("docs/recipes.md")
COMMON_SETTINGS = yaml.safe_load(manual.blocks(RECIPES.pop(""), "yaml")[0])
NOON = 1768478400 * 10**9


class Recipe:
    def __init__(self, name, pubhouse, broker, clickhouse):
        self.text = RECIPES[name]
        self.pubhouse, self.broker, self.clickhouse = pubhouse, broker, clickhouse
        manual.create_tables(clickhouse, self.text)
        pubhouse.settings = {key: pubhouse.settings[key] for key in COMMON_SETTINGS}
        pubhouse.settings.update(yaml.safe_load(manual.blocks(self.text, "yaml")[0]))

        self.samples: list[tuple[Any, dict[str, str], str]] = []
        for call in manual.commands(self.text, "gcloud pubsub topics publish"):
            self.samples.append((manual.option(call, "message"),
                                 manual.pairs(manual.option(call, "attribute")),
                                 manual.option(call, "ordering-key")))
        for *options, file in manual.commands(self.text, "pubhouse load"):
            otlp.write_schemas(pubhouse.folder)
            self.samples.append(((manual.ROOT / file).read_bytes(),
                                 dict(each.split("=") for each in options if "=" in each), ""))
        self.schema = self.revision = None
        for call in manual.commands(self.text, "gcloud pubsub schemas create"):
            self.schema = manual.option(call, "definition")
            add = broker.schemas.add_avro if "--type=avro" in call else broker.schemas.add_protobuf
            self.revision = add(self.schema)
            broker.permissions.add(GET_SCHEMA)

    def publish(self, payload, attributes=None, key="", encoding="JSON"):
        attributes = self.revision.attributes(encoding) if self.revision else attributes
        self.broker.publish(payload, attributes, ordering_key=key)

    def publish_samples(self):
        for sample in self.samples:
            self.publish(*sample)

    def run(self, dead_letters=0, **settings):
        """Runs the pipeline, and compares each query's result with the table below it."""
        process = self.pubhouse.start(**settings)
        self.compare(dead_letters)
        return process

    def store(self, dead_letters=0):
        """Runs the pipeline on messages other than the samples."""
        self.pubhouse.start()
        self.broker.wait_acked()
        errors = list(self.clickhouse.dead_letters().values())
        assert len(errors) == dead_letters, errors

    def compare(self, dead_letters=0):
        self.broker.wait_acked()
        errors = list(self.clickhouse.dead_letters().values())
        assert len(errors) == dead_letters, errors
        queries = [sql for sql in manual.blocks(self.text, "sql") if sql.startswith("SELECT")]
        assert queries
        assert [manual.result(self.clickhouse, sql) for sql in queries] == manual.tables(self.text)


@pytest.fixture
def recipe(pubhouse, broker, clickhouse):
    return lambda name: Recipe(name, pubhouse, broker, clickhouse)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_stores_its_rows_without_a_warning(recipe, name):
    chosen = recipe(name)
    chosen.publish_samples()
    assert chosen.run().events(level="warn") == []


@pytest.mark.parametrize("name", RECIPES)
def test_check_finds_that_the_samples_fit(recipe, pubhouse, name):
    chosen = recipe(name)
    chosen.publish_samples()
    process = pubhouse.run("check", f"--sample={len(chosen.samples)}")
    assert process.status == 0 and "no message came" not in process.output, process.output


def test_commands_are_read_as_gcloud_reads_them():
    def attributes(*arguments):
        return manual.pairs(manual.option(list(arguments), "attribute"))

    assert attributes("--attribute=a=1", "--attribute", "b=2,c=x=y") == {"b": "2", "c": "x=y"}
    assert attributes("--attribute=^;^a=1,2;b=3") == {"a": "1,2", "b": "3"}
    with pytest.raises(ValueError):
        attributes("--attribute=a=1,2")


def test_no_gcloud_command_repeats_a_flag():
    for call in manual.commands("".join(RECIPES.values()), "gcloud"):
        flags = [each.partition("=")[0] for each in call if each.startswith("--")]
        assert len(flags) == len(set(flags)), call


# ---- Debezium ----

both_debezium_recipes = pytest.mark.parametrize(
    "name, table", [("Debezium", "orders"), ("A whole database from Debezium", "shop_orders")])


def publish_change(recipe, op, lsn, **row):
    recipe.publish({
        "before": row if op == "d" else None, "after": None if op == "d" else row, "op": op,
        "source": {"connector": "postgresql", "schema": "public", "table": "orders", "lsn": lsn,
                   "snapshot": "false" if op != "r" else "true" if lsn else "incremental"},
        "ts_ms": 1768478400210}, key=f'{{"id":{row["id"]}}}')


@both_debezium_recipes
def test_debezium_snapshots_and_changes_in_either_order(recipe, clickhouse, name, table):
    debezium = recipe(name)
    histories: list[list[tuple[str, int | None]]] = [  # as (op, lsn), the oldest first
        [("r", None)], [("r", None), ("u", 50)], [("r", None), ("d", 50)],
        [("r", 50), ("u", 50)], [("r", 50), ("d", 50)],  # the first change after a snapshot
        [("u", 50), ("r", 51)], [("d", 50), ("c", 51)]]
    expected = []
    for key, (history, step) in enumerate(itertools.product(histories, [1, -1])):
        for op, lsn in history[::step]:
            publish_change(debezium, op, lsn, id=key, status=op)
        if (last := history[-1][0]) != "d":
            expected.append((key, last))
    debezium.store()
    assert clickhouse.rows(f"SELECT id, status FROM {table} FINAL ORDER BY id") == expected


@both_debezium_recipes
def test_debezium_timestamps_of_each_precision(recipe, clickhouse, name, table):
    """They are text under the page's properties, and otherwise milliseconds or microseconds."""
    debezium = recipe(name)
    times = [(1768478400000, 1768478400000000), (1768478400123, 1768478400123000),
             (1768478400123456, 1768478400123456), ("2026-01-15T12:00:00Z", 1768478400000000),
             ("2026-01-15T12:00:00.123456Z", 1768478400123456),
             ("1970-01-21T00:00:00.5Z", 1728000500000), ("1969-12-31T00:00:00Z", -86400000000)]
    for key, (sent, _) in enumerate(times):
        publish_change(debezium, "c", 50, id=key, created_at=sent)
    publish_change(debezium, "c", 50, id=99, created_at=86400000)  # its size gives no unit
    debezium.store(dead_letters=1)
    assert clickhouse.column(f"SELECT toUnixTimestamp64Micro(created_at) FROM {table} FINAL"
                             " ORDER BY id") == [micros for _, micros in times]
    assert "time.precision.mode=isostring" in debezium.text


@both_debezium_recipes
def test_debezium_decimals_and_nulls(recipe, clickhouse, name, table):
    debezium = recipe(name)
    totals = ["1999", "-0.05", "9999999999.99"]  # the first is valid base64 too
    for key, total in enumerate(totals):
        publish_change(debezium, "c", 50, id=key, status="new", total=total,
                       created_at=1768478400000000)
    publish_change(debezium, "c", 50, id=3, status=None, total=None, created_at=None)
    debezium.store()
    assert clickhouse.rows(f"SELECT toString(total), isNull(status), isNull(created_at)"
                           f" FROM {table} FINAL ORDER BY id") == [
        *((total, 0, 0) for total in totals), (None, 1, 1)]
    assert "decimal.handling.mode=string" in debezium.text


def test_debezium_decimals_in_base64_by_the_note(recipe, pubhouse, clickhouse):
    debezium = recipe("Debezium")
    entry, = re.findall(r"`(total: .*?)`", debezium.text)
    pubhouse.settings["columns"].update(yaml.safe_load(entry))
    publish_change(debezium, "c", 50, id=1, total="B88=")
    debezium.store()
    assert clickhouse.value("SELECT toString(total) FROM orders") == "19.99"


def test_debezium_events_in_reverse_with_a_tombstone_and_a_truncate(recipe):
    debezium = recipe("Debezium")
    debezium.samples.reverse()
    debezium.publish_samples()
    debezium.publish(b"", {"table": "orders"})
    debezium.publish({"op": "t", "before": None, "after": None, "source": {"lsn": 1}})
    debezium.run(dead_letters=1)


def test_debezium_events_with_schemas(recipe, pubhouse):
    debezium = recipe("Debezium")
    for payload, *_ in debezium.samples:
        debezium.publish({"schema": {"type": "struct"}, "payload": json.loads(payload)})
    pubhouse.settings["columns"].update(op="message:/payload/op", lsn="message:/payload/source/lsn")
    debezium.run(recordsAt=["/payload/after", "/payload/before"])


@pytest.mark.parametrize("step", [1, -1])
def test_a_database_whose_tables_change_while_it_runs(recipe, pubhouse, broker, step):
    database = recipe("A whole database from Debezium")
    process = pubhouse.start(batchRowCount=1)
    for sample in database.samples[::step]:
        database.publish(*sample)
        broker.wait_acked()
    database.publish({"op": "r", "after": {"id": 1, "status": "new"},
                      "source": {"table": "orders", "lsn": None}}, key='{"id":1}')
    database.publish({"op": "c", "after": {"line": "no primary key"},
                      "source": {"table": "log", "lsn": 1}}, key="default")
    database.compare(dead_letters=1)
    assert process.metrics()["tables-created"] == 3


def test_a_database_needs_no_entry_for_a_timestamp_in_text(recipe, clickhouse):
    database = recipe("A whole database from Debezium")
    publish_change(database, "c", 50, id=1, sent_at="1969-12-31T23:59:59.123456Z", total="20260115")
    database.store()
    assert clickhouse.rows("SELECT toUnixTimestamp64Micro(sent_at), total FROM shop_orders") == [
        (-876544, "20260115")]


# ---- Analytics ----

@pytest.mark.parametrize("name, tables, batch_context", [
    ("Analytics batches", ["tracks", "pages", "other_events"], "batch_context"),
    ("A table for each type of event",
     ["analytics_track", "analytics_page", "analytics_identify"], "batchContext")])
def test_the_contexts_of_a_batch_and_its_events(recipe, clickhouse, name, tables, batch_context):
    analytics = recipe(name)
    shared, own = {"library": {"name": "analytics-go"}}, {"ip": "192.0.2.1"}
    contexts: list[dict[str, Any]] = [{}, {"context": own}]
    kinds = [{"type": "track", "event": "e"}, {"type": "page"}, {"type": "identify"}]
    analytics.publish({"sentAt": "2026-01-15T12:00:05Z", "context": shared, "batch": [
        {**kind, **context, "messageId": "m", "userId": "u",
         "timestamp": f"2026-01-15T12:00:00.00000000{number}Z"}
        for kind in kinds for number, context in enumerate(contexts)]})
    analytics.store()
    for table in tables:
        assert [json.loads(text) for text in clickhouse.column(
            f"SELECT toString(context) FROM {table} ORDER BY timestamp")] == [shared, own]
        assert [(time, json.loads(text)) for time, text in clickhouse.rows(
            f"SELECT toUnixTimestamp64Nano(timestamp), toString({batch_context}) FROM {table}"
            " ORDER BY timestamp")] == [(NOON, shared), (NOON + 1, shared)]


def test_a_compressed_batch_with_an_event_that_does_not_fit(recipe):
    analytics = recipe("Analytics batches")
    message = json.loads(analytics.samples[0][0])
    message["batch"].append({"type": "track", "timestamp": "soon"})
    analytics.publish(gzip.compress(json.dumps(message).encode()))
    analytics.run(dead_letters=1)


# ---- CloudEvents ----

def context_attributes(key):
    return {"ce-specversion": "1.0", "ce-type": "t", "ce-source": "/s", "ce-id": key}


def envelope(key, **more):
    return {"specversion": "1.0", "type": "t", "source": "/s", "id": key, **more}


def test_the_content_type_decides_a_cloud_events_mode(recipe, clickhouse):
    events = recipe("CloudEvents")
    structured = [{"content-type": "application/cloudevents+json"},
                  {"content-type": "application/cloudevents+json; charset=UTF-8"},
                  {"content-type": "Application/CloudEvents+JSON"},
                  {"Content-Type": "application/cloudevents+json"}]
    for attributes in structured:
        events.publish(envelope("structured", subject="s", data={"n": 1}),
                       {**context_attributes("structured"), **attributes})
    inner = envelope("inner", data=1)  # data that only looks like an event
    binary: list[dict[str, str]] = [{}, {"content-type": "application/json; charset=utf-8"}]
    for attributes in binary:
        events.publish(inner, {**context_attributes("binary"), **attributes})
    events.publish("[1, 2]", context_attributes("array"))
    events.publish(inner, {"content-type": "application/json"})
    events.publish(json.dumps([inner]), {
        **context_attributes("batch"), "content-type": "application/cloudevents-batch+json"})
    events.store(dead_letters=3)
    assert [(key, subject, json.loads(data)) for key, subject, data in clickhouse.rows(
        "SELECT id, subject, data FROM cloud_events ORDER BY id")] == [
        *[("binary", "", inner)] * len(binary),
        *[("structured", "s", {"n": 1})] * len(structured)]


def test_cloud_events_keep_bytes_nanoseconds_and_extensions(recipe, clickhouse):
    events = recipe("CloudEvents")
    time = "2026-01-15T12:00:00.000000007Z"
    events.publish({}, {**context_attributes("1"), "ce-time": time, "ce-tenant": "a"})
    events.publish(envelope("2", time=time, tenant="b", data_base64="AP8="),
                   {"content-type": "application/cloudevents+json"})
    events.store()
    assert clickhouse.rows("SELECT hex(data), toUnixTimestamp64Nano(time) FROM cloud_events"
                           " ORDER BY id") == [("7B7D", NOON + 7), ("00FF", NOON + 7)]
    assert clickhouse.rows("SELECT _attributes['ce-tenant'], other['tenant'] FROM cloud_events"
                           " ORDER BY id") == [("a", ""), ("", "b")]


def test_cloud_events_whose_data_is_not_json(recipe, pubhouse, clickhouse):
    events = recipe("CloudEvents")
    pubhouse.settings.update(payloadFormat="raw", routes=pubhouse.settings["routes"][-1:])
    payloads = ["", "[1, 2]", "plain text"]
    for payload in payloads:
        events.publish(payload, context_attributes("1"))
    events.store()
    assert clickhouse.column("SELECT data FROM cloud_events ORDER BY data") == payloads


def test_a_message_that_is_no_cloud_event(recipe):
    events = recipe("CloudEvents")
    events.publish_samples()
    events.publish({"type": "a", "source": "b", "id": "c"})
    events.run(dead_letters=1)


# ---- CSV ----

AT = "2026-01-15T12:00:00Z"
GOOD_LINE = f"{AT},1,1,"
BAD_LINES = {
    "shape": [
        f"{AT},7,1", f"{AT},7,1,a,b", f"{AT},7,1,,", AT, " ", f'{AT},7,1,"open', f'{AT},7,1,"a"b',
        f'{AT},7,1,a"b', f'{AT},7,1,a"\n{AT},7,1,b"', f"{AT},7,1,a\r{AT}", f"{AT},7,1,caf\udce9s",
        "at,celsius,sensor,note"],
    "time": [f"{at},7,1," for at in [
        "03/04/2026", "03/25/2026", "", "2026", "1768478400", "2026-02-30T12:00:00Z", "2026-13-01",
        "2026-01-15T24:00:00Z", "2026-01-15T12:00:60Z", "2026-01-15T12:00:00.1234Z",
        "2026-01-15 12:00:00 CST", "2026-01-15T12:00:00+25:00", "9999-12-31", "0000-00-00",
        "1970-01-01T00:00:00.5+01:00"]],
    "sensor": ["2026-01-15,4294967296,1,"] + [
        f"{AT},{sensor},1," for sensor in [2**64 + 7, 2**128 + 7, -1, 7.5, "", "-", "7x"]],
    "celsius": ["2026-01-15,7,x,"] + [f"{AT},7,{celsius}," for celsius in [
        "1e999", "1e-999", 2**53 + 1, "0.12345678901234567891", "-", ".", "1e", "1.2.3", '"1,5"',
        "true", "null"]]}


@pytest.mark.parametrize("kind", BAD_LINES)
def test_csv_with_a_bad_line_is_a_dead_letter(recipe, clickhouse, kind):
    readings = recipe("CSV lines")
    readings.publish(f"{readings.samples[0][0]}\n".replace("\n", "\r\n", 2))
    messages = [f"{GOOD_LINE}\r\n{line}\r\n".encode(errors="surrogateescape")
                for line in BAD_LINES[kind]]
    for message in messages:
        readings.publish(message)
    readings.run(dead_letters=len(messages))
    assert set(clickhouse.dead_letters()) == set(messages)


def test_csv_as_writers_quote_it(recipe, clickhouse):
    readings = recipe("CSV lines")
    notes = ["", "two\nlines", "two\r\nlines", "a\n\nb\n", f"a\n{GOOD_LINE}\nb", "a,b", '"', '""',
             'say "hi", twice', " é ", "\\N", "back\\", "\ufeff", "a\0b",
             "x\nat,sensor,celsius,note\ny"]
    styles = list(itertools.product(["\n", "\r\n"], [csv.QUOTE_MINIMAL, csv.QUOTE_ALL], [1, 0]))
    for ending, quoting, has_header in styles:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator=ending, quoting=quoting)
        writer.writerows([["at", "sensor", "celsius", "note"]] * has_header)
        writer.writerows([AT, sensor, None, note] for sensor, note in enumerate(notes))
        readings.publish(f"\ufeff{text.getvalue()}{ending}" if has_header
                         else text.getvalue().removesuffix(ending))
    readings.publish("at,sensor,celsius,note")
    readings.store()
    assert clickhouse.rows("SELECT celsius, note FROM readings ORDER BY sensor") == [
        (None, note) for note in notes for _ in styles]


def test_csv_times_and_numbers_are_exact(recipe, clickhouse):
    readings = recipe("CSV lines")
    times = ["2026-01-15", "2024-02-29 23:59:59", "2026-01-15T12:00:00.5-05:30",
             "1999-12-31T12:00:00.123000+14:00", "2199-12-31T23:59:59.999Z"]
    numbers = ["1.7091", "-0.3", "21.50", "2.15E1", "1e-07", "21.299999999999997", "0",
               *(f"{n / 997:.9f}" for n in range(1000))]
    lines = [(at, 2**32 - 1 - n, celsius)
             for n, (at, celsius) in enumerate(zip(itertools.cycle(times), numbers))]
    readings.publish("".join(f"{at},{sensor},{celsius},\n" for at, sensor, celsius in lines))
    readings.store()

    def instant(text):
        time = datetime.fromisoformat(text)
        return time if time.tzinfo else time.replace(tzinfo=timezone.utc)

    assert [(instant(at), *rest) for at, *rest in clickhouse.rows(
        "SELECT at, sensor, celsius FROM readings ORDER BY sensor DESC")] == [
        (instant(at), sensor, float(celsius)) for at, sensor, celsius in lines]


def test_a_large_csv_message(recipe, clickhouse):
    readings = recipe("CSV lines")
    readings.publish(f"{GOOD_LINE}\n" * 70_000)  # more than a block of rows
    readings.store()
    assert clickhouse.count("readings") == 70_000


# ---- Avro and Protobuf ----

def test_avro_in_binary(recipe):
    payments = recipe("Avro")
    payload = io.BytesIO()
    avro.io.DatumWriter(avro.schema.parse(payments.schema)).write(
        {"id": 1, "paid_at": datetime(2026, 1, 15, 12, 0, 0, 250000, timezone.utc),
         "amount": Decimal("19.99"), "method": "CARD", "coupon": "WINTER"},
        avro.io.BinaryEncoder(payload))
    payments.publish(payload.getvalue(), encoding="BINARY")
    payments.run()


def test_protobuf_in_binary(recipe, tmp_path):
    shipments = recipe("Protobuf")
    message = json_format.Parse(shipments.samples[0][0], Schema(shipments.schema, tmp_path).new())
    shipments.publish(message.SerializeToString(), encoding="BINARY")
    shipments.run()


# ---- OpenTelemetry ----

VALUES = {"text": "é", "yes": True, "n": -5, "x": 0.25, "none": None, "bytes": b"ab", "empty": [],
          "list": [1, "a", [None]], "pairs": {"one": {"k": 1}}}
AS_TEXT = {"text": "é", "yes": "true", "n": "-5", "x": "0.25", "none": "", "bytes": "ab",
           "empty": "[]", "list": '[1,"a",[null]]', "pairs": '{"one":{"k":1}}'}


def publish_other_signals(recipe, *files):
    for file in files:
        recipe.publish((manual.ROOT / "tests/cases/otlp" / file).read_bytes(),
                       {"ce-type": f"org.opentelemetry.otlp.{file.partition('.')[0]}.v1"})


def test_open_telemetry_logs_in_json(recipe, pubhouse, broker, clickhouse):
    """Its ids are hexadecimal, which is valid base64 too."""
    logs = recipe("OpenTelemetry logs")
    trace, span = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"
    message = json.dumps({"resourceLogs": [{
        "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "a"}}]},
        "scopeLogs": [{"scope": {"name": "app"}, "logRecords": [{
            "timeUnixNano": str(NOON), "traceId": trace, "spanId": span, "severityNumber": 9,
            "attributes": [{"key": "n", "value": {"intValue": "5"}}]}]}]}]})
    logs.publish(message)
    process = pubhouse.start(payloadEncoding="json")
    broker.wait_acked()
    process.stop()
    assert "hexadecimal" in "".join(clickhouse.dead_letters().values())

    for key in "recordsAt", "columns":
        pubhouse.settings[key] = json.loads(re.sub(
            "_([a-z])", lambda match: match[1].upper(), json.dumps(pubhouse.settings[key])))
    logs.publish(message)
    pubhouse.start(payloadFormat=None, schemaFile=None, fieldNames="loose")
    broker.wait_acked()
    assert clickhouse.rows(
        "SELECT toUnixTimestamp64Nano(Timestamp), TraceId, SpanId, SeverityNumber, ServiceName,"
        " ScopeName, LogAttributes FROM otel_logs") == [
        (NOON, trace, span, 9, "a", "app", {"n": "5"})]


def test_ga4_events_without_consent_have_no_user(recipe, pubhouse, broker, clickhouse):
    events = recipe("GA4 events")
    events.publish(json.dumps({**json.loads(events.samples[0][0]), "user_pseudo_id": None}))
    events.run()


def test_open_telemetry_logs_of_every_kind_of_value(recipe, pubhouse, broker, clickhouse):
    logs = recipe("OpenTelemetry logs")
    publish_other_signals(logs, "traces.pb", "metrics.pb")
    logs.publish(otlp.batch({
        "a": [otlp.message({1: otlp.Time(NOON + 1), 11: otlp.Time(NOON + 2), 9: b"\x0a\xff",
                            5: otlp.any_value({"msg": "hi"}), 6: otlp.attributes(VALUES)})],
        "idle": [], "b": [otlp.message({11: otlp.Time(NOON + 3)})]}))
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.rows(
        f"SELECT toUnixTimestamp64Nano(Timestamp) - {NOON}, ServiceName, ScopeName, ScopeVersion,"
        " TraceId, Body, LogAttributes FROM otel_logs ORDER BY Timestamp") == [
        (1, "a", "app", "1.2", "0aff", '{"msg":"hi"}', AS_TEXT), (3, "b", "app", "1.2", "", "", {})]
    assert not clickhouse.dead_letters()


def test_open_telemetry_spans_with_events_and_links(recipe, pubhouse, broker, clickhouse):
    traces = recipe("OpenTelemetry traces")
    publish_other_signals(traces, "logs.pb.gz", "metrics.pb")
    times = {7: otlp.Time(NOON), 8: otlp.Time(NOON + 70)}
    events = [otlp.message({1: otlp.Time(NOON + 5), 2: "retry", 3: otlp.attributes(VALUES)}),
              otlp.message({1: otlp.Time(NOON + 6), 2: "done"})]
    link = otlp.message({1: b"\x01\x02", 2: b"\x03", 3: "a=b", 4: otlp.attributes({"k": 1})})
    traces.publish(otlp.batch({"a": [
        otlp.message({**times, 4: b"\xab", 5: "GET", 6: 2, 11: events, 13: [link],
                      15: otlp.message({2: "boom", 3: 2})}),
        otlp.message({**times, 5: "bare"})]}))
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.rows(
        "SELECT SpanName, ParentSpanId, SpanKind, StatusCode, StatusMessage, Duration,"
        f" arrayMap(t -> toUnixTimestamp64Nano(t) - {NOON}, Events.Timestamp), Events.Name,"
        " Events.Attributes, Links.TraceId, Links.SpanId, Links.TraceState, Links.Attributes"
        " FROM otel_traces ORDER BY SpanName") == [
        ("GET", "ab", "Server", "Error", "boom", 70, [5, 6], ["retry", "done"], [AS_TEXT, {}],
         ["0102"], ["03"], ["a=b"], [{"k": "1"}]),
        ("bare", "", "Unspecified", "Unset", "", 70, [], [], [], [], [], [], [])]
    assert not clickhouse.dead_letters()


def test_a_deleted_mongodb_document(recipe, pubhouse, broker, clickhouse):
    mongo = recipe("MongoDB change events")
    last = json.loads(mongo.samples[-1][0])
    mongo.publish({**last, "op": "d", "before": last["after"], "after": None,
                   "source": {**last["source"], "ord": 3}})
    mongo.publish_samples()
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.value("SELECT count() FROM products FINAL") == 0
    assert clickhouse.value("SELECT count() FROM products") > 0


def test_a_mongodb_snapshot_has_no_position(recipe):
    mongo = recipe("MongoDB change events")
    first = json.loads(mongo.samples[0][0])
    mongo.publish_samples()
    for time in 0, 1768478400208:  # the connector's clock, whereas a change has whole seconds
        mongo.publish({**first, "op": "r", "source": {"ts_ms": time, "ord": -1}})
    mongo.run()
