"""Messages in the shapes that well-known producers send."""

import json
from typing import Any


def test_debezium_change_events(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt32, price Decimal(9, 2), born DateTime64(6, 'UTC'), "
                            "op String, lsn UInt64, origin String")
    process = pubhouse.start(recordsAt=["/payload/after", "/payload/before"], columns={
        "price": {"as": "base64Decimal"}, "born": {"epochUnit": "us"}, "origin": {"value": "shop"},
        "op": "message:/payload/op", "lsn": "message:/payload/source/lsn"})
    row = {"id": 1, "price": "B88=", "born": 315532800000000}
    broker.publish_all(
        {"schema": {},
         "payload": {"before": before, "after": after, "source": {"lsn": lsn}, "op": op}}
        for before, after, lsn, op in [(None, row, 10, "c"), (row, None, 11, "d")])
    broker.wait_acked()
    assert clickhouse.rows(
        "SELECT id, toString(price), toYear(born), op, lsn, origin FROM events ORDER BY lsn") == [
        (1, "19.99", 1980, "c", 10, "shop"), (1, "19.99", 1980, "d", 11, "shop")]
    assert not process.events("field", level="warn")


def test_cloud_logging_entries(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "insert_id String, severity String DEFAULT 'DEFAULT', message String, "
        "`resource.labels.project_id` String, http_request Tuple(request_method Nullable(String)), "
        "latency Nullable(Float64), rest JSON")
    pubhouse.start(fieldNames="loose", columns={
        "message": ["/textPayload", "/jsonPayload/message"], "rest": "unknownFields",
        "latency": {"from": "/httpRequest/latency", "as": "duration"}})
    resource = {"type": "cloud_run_revision", "labels": {"project_id": "p"}}
    broker.publish_all([
        {"insertId": "a", "textPayload": "up", "resource": resource, "logName": "out"},
        {"insertId": "b", "severity": "ERROR", "jsonPayload": {"message": "down"},
         "resource": resource, "httpRequest": {"requestMethod": "GET", "latency": "0.25s"}}])
    broker.wait_acked()
    rest: dict[str, Any] = {"resource": {"type": "cloud_run_revision"}}
    assert clickhouse.rows("SELECT * FROM events ORDER BY insert_id") == [
        ("a", "DEFAULT", "up", "p", {"request_method": None}, None, {"logName": "out", **rest}),
        ("b", "ERROR", "down", "p", {"request_method": "GET"}, 0.25, rest)]


def test_github_events(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt64, `actor.login` String, org Tuple(id Nullable(UInt64)), "
        "`payload.size` Nullable(UInt8), commits Array(Tuple(sha String)), "
        "created_at DateTime('UTC')")
    process = pubhouse.start(splitMessages=True, columns={"commits": "/payload/commits"})
    common = {"actor": {"id": 7, "login": "ann"}, "created_at": "2026-01-15T12:34:56Z",
              "public": True}
    broker.publish(json.dumps([
        {"id": "1", "payload": {"size": 1, "commits": [{"sha": "ab", "distinct": True}]}, **common},
        {"id": "2", "payload": {"action": "started"}, "org": {"id": 9}, **common}]).encode())
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (1, "ann", {"id": None}, 1, [{"sha": "ab"}], "2026-01-15 12:34:56"),
        (2, "ann", {"id": 9}, None, [], "2026-01-15 12:34:56")]
    process.wait_event(msg="unknown field", field="payload.action")
    assert [event["field"] for event in process.events(msg="unknown field")] == [
        "payload.commits.distinct", "actor.id", "public", "payload.action"]
