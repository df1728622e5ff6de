"""check --sample: what would become of the messages that wait."""

import re

from support.findings import findings
from support.replays import counts
from support.subscription import numbered


def test_messages_that_fit_are_shown_and_nacked(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, note Nullable(String), n UInt64 DEFAULT id + 7000,"
                            " _message_id String")
    messages = broker.publish_all(numbered(8, extra=1))
    process = pubhouse.run("check", "--sample=8")
    assert (process.status, counts(process)["fit"], clickhouse.count()) == (0, 8, 0)
    assert findings(process, "warning", "unknown fields")[0].count('"extra"') == 1
    assert findings(process, "warning", "never filled")[0].endswith(': "note", "n"')
    assert len(re.findall(r"│ +700\d │", process.output)) == 5
    assert "delivery attempt" in process.output and not broker.acked and not broker.leased
    assert [(message.deliveries, message.nacks) for message in messages] == [(1, 1)] * 8


def test_every_failing_column_is_counted_by_its_error(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, day Date")
    broker.publish_all([*numbered(254, 259, day="2026-01-15"), {"id": 300, "day": "soon"}, b"{"])
    process = pubhouse.run("check", "--sample=7")
    assert (process.status, clickhouse.count("dead_letters")) == (1, 0)
    assert counts(process).items() >= {"fit": 2, "would be dead letters": 5}.items()
    kinds = re.findall(r"^ +(\d+)  (.*)", process.output.partition("by kind")[2], re.MULTILINE)
    assert [count for count, _ in kinds] == ["4", "1", "1"] and "UInt8" in kinds[0][1]
    assert findings(process, "error") == ["sample: 5 of 7 messages would be dead letters"]


def test_records_are_split_and_routed(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8", "a")
    clickhouse.create_table("id UInt8", "b")
    broker.publish('[{"t": "a", "id": 1}, {"t": "a", "id": 300}, {"t": "x"}, {"t": "other"}]')
    process = pubhouse.run("check", "--sample=1", clickHouseTable=None, splitMessages=True, routes=[
        {"when": {"/t": "a"}, "table": "a"}, {"when": {"/t": "b"}, "table": "b"},
        {"when": {"/t": "x"}, "drop": True}])
    assert process.status == 1 and counts(process).items() >= {
        "would be dead letters": 1, "records would be rows": 1, "records would fail": 2,
        "would be dropped": 1}.items()
    assert "table b: it would get 0" in process.output and "never filled" not in process.output


def test_an_empty_subscription_is_a_warning_with_advice(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.run("check", "--sample=5")
    assert process.status == 0 and "publish some" in findings(process, "warning", "no message")[0]


def test_no_sample_is_taken_for_a_table_that_is_missing(pubhouse, broker):
    broker.publish_all(numbered(3))
    process = pubhouse.run("check", "--sample=3")
    assert process.status == 1 and findings(process, "warning", "none is taken")


def test_messages_cannot_steer_the_terminal(pubhouse, broker, clickhouse):
    clickhouse.create_table("text String, id UInt8 DEFAULT 0")
    broker.publish_all([{"text": "\x1b[2J", "\x1b[1J": 1}, {"text": "", "id": "\x1b[3J"}])
    output = pubhouse.run("check", "--sample=2").output
    assert "\x1b" not in output and all(code in output for code in ("[1J", "[2J", "[3J"))
