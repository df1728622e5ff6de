"""Fields without a column: what is said of them, and that a stale schema loses none."""

from typing import Any

import pytest

from support.subscription import numbered

AN_HOUR = 3600  # no timed reading of the schema can help


def warnings(process):
    return {event["field"]: event["fix"] for event in process.events(msg="unknown field")}


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_the_suggested_alter_runs_and_keeps_the_values(pubhouse, broker, clickhouse, log_format):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(schemaRefreshSeconds=AN_HOUR, logFormat=log_format)
    fields: dict[str, Any] = {
        "count": -3, "price": 1.5, "ok": True, "tags": ["a"], "user": {"name": "x"},
        "x` UInt8, DROP COLUMN id --\\\n'": "text", "né": None}
    broker.publish_all(numbered(2, **fields))
    broker.wait_acked()
    process.wait_until(lambda: warnings(process).keys() == fields.keys())
    for alter in warnings(process).values():
        clickhouse.execute(alter)
    broker.publish({"id": 2, **fields})
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events WHERE id = 2") == [(2, *fields.values())]
    assert len(process.events(msg="unknown field")) == len(fields)
    assert process.metrics()["rows-with-unknown-fields"] == 2


@pytest.mark.parametrize("columns, settings, added, record", [
    ("", {}, "extra", {"extra": 5}),
    ("", {"unknownFields": "deadLetter"}, "extra", {"extra": 5}),
    ("", {"fieldNames": "loose"}, "extra", {"Extra": 5}),
    (", _raw_message String", {}, "extra", {"extra": 5}),
    (", rest String", {"columns": {"rest": "unknownFields"}}, "extra", {"extra": 5}),
    (", `a.b` UInt8", {}, "a.c", {"a": {"b": 1, "c": 5}}),
], ids=["plain", "deadLetter", "loose", "raw message", "catch-all", "dotted"])
def test_a_new_column_gets_all(pubhouse, broker, clickhouse, columns, settings, added, record):
    clickhouse.create_table("id UInt64" + columns)
    process = pubhouse.start(schemaRefreshSeconds=AN_HOUR, **settings)
    clickhouse.execute(f"ALTER TABLE events ADD COLUMN `{added}` UInt8")
    broker.publish_all(numbered(3, **record))
    broker.wait_acked()
    assert clickhouse.column(f"SELECT `{added}` FROM events") == [5, 5, 5]
    assert process.metrics()["rows-with-unknown-fields"] == 0
    assert not warnings(process)


def test_exchanged_tables_lose_no_value(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.create_table("id UInt64, extra UInt8", "wider")
    pubhouse.start(schemaRefreshSeconds=AN_HOUR)
    clickhouse.execute("EXCHANGE TABLES events AND wider")
    broker.publish({"id": 1, "extra": 5})
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events") == [(1, 5)]


@pytest.mark.parametrize("settings, names", [
    ({"schemaRefreshSeconds": AN_HOUR, "unknownFields": "ignore"}, []),
    ({"schemaRefreshSeconds": 0}, ["extra"]),
], ids=["ignore", "no refresh"])
def test_the_reading_can_be_turned_off(pubhouse, broker, proxy, clickhouse, settings, names):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(**settings)
    readings = proxy.hold(lambda request: request.sql.startswith("DESCRIBE"))
    broker.publish({"id": 1, "extra": 5})
    process.wait_until(lambda: broker.acked or readings.arrived, "the ack")
    assert clickhouse.ids() == [1] and not readings.arrived
    assert list(warnings(process)) == names


def test_dead_letter_names_the_fields(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    pubhouse.start(unknownFields="deadLetter")
    broker.publish_all([{"id": 1}, {"id": 2, "a": 1, "b": 2}])
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert '"a", "b"' in error and clickhouse.ids() == [1]


def test_a_dropped_value_is_counted_and_logged(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, v UInt8 DEFAULT 7")
    process = pubhouse.start(logValues=True, schemaRefreshSeconds=AN_HOUR,
                             columns={"v": {"onError": "missing"}})
    broker.publish({"id": 1, "v": 300})
    broker.wait_acked()
    assert "300" in process.wait_event(msg="value dropped", column="v")["error"]
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN v UInt16 DEFAULT 7")
    broker.publish({"id": 2, "v": 300})
    broker.wait_acked()
    assert clickhouse.column("SELECT v FROM events ORDER BY id") == [7, 300]
    assert process.metrics()["values-dropped"] == 1


def test_convert_warns_too(cli):
    process = cli.call("convert", "--structure", "user_id Nullable(UInt8)",
                       stdin=b'{"userID": 1}\n{"userID": 2}\n')
    assert (process.status, process.stdout) == (0, b"\1\1")
    assert warnings(process) == {"userID": "fieldNames: loose"}
    assert len(process.events(msg="no field of a record was used")) == 1
