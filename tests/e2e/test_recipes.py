"""Each recipe of docs/recipes.md, taken from the page, stores the rows that the page shows."""

import gzip
import io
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


class Recipe:
    def __init__(self, name, pubhouse, broker, clickhouse):
        self.text = RECIPES[name]
        self.pubhouse, self.broker, self.clickhouse = pubhouse, broker, clickhouse
        manual.create_tables(clickhouse, self.text)
        pubhouse.settings = {key: pubhouse.settings[key] for key in COMMON_SETTINGS}
        pubhouse.settings.update(yaml.safe_load(manual.blocks(self.text, "yaml")[0]))

        self.samples: list[tuple[Any, dict[str, str], str]] = []
        for call in manual.commands(self.text, "gcloud pubsub topics publish"):
            pairs = ",".join(manual.option(call, "attribute")).split(",")
            self.samples.append((manual.option(call, "message")[0],
                                 dict(pair.split("=", 1) for pair in pairs if pair),
                                 "".join(manual.option(call, "ordering-key"))))
        for *options, file in manual.commands(self.text, "pubhouse load"):
            otlp.write_schemas(pubhouse.folder)
            self.samples.append(((manual.ROOT / file).read_bytes(),
                                 dict(each.split("=") for each in options if "=" in each), ""))
        self.schema = self.revision = None
        for call in manual.commands(self.text, "gcloud pubsub schemas create"):
            self.schema, = manual.option(call, "definition")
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


def test_a_compressed_batch_with_an_event_that_does_not_fit(recipe):
    analytics = recipe("Analytics batches")
    message = json.loads(analytics.samples[0][0])
    message["batch"].append({"type": "track", "timestamp": "soon"})
    analytics.publish(gzip.compress(json.dumps(message).encode()))
    analytics.run(dead_letters=1)


def test_a_message_that_is_no_cloud_event(recipe):
    events = recipe("CloudEvents")
    events.publish_samples()
    events.publish({"type": "a", "source": "b", "id": "c"})
    events.run(dead_letters=1)


@pytest.mark.parametrize("line", ["2026-01-15,4294967296,1,", "2026-01-15,7,x,"])
def test_csv_with_crlf_and_a_line_that_the_table_refuses(recipe, line):
    csv = recipe("CSV lines")
    csv.publish(f"{csv.samples[0][0]}\n{line}\n".replace("\n", "\r\n"))
    csv.run(dead_letters=1)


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

NOON = 1768478400 * 10**9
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
