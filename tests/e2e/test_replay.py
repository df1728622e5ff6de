"""pubhouse replay: dead letters that now convert become rows."""

import json
import re

import pytest

from support.network import Reply
from support.proxy import cut
from support.subscription import numbered

IDENTITY = "_message_id String, _publish_time DateTime64(6)"


def counts(process):
    return {what.split(",")[0]: int(count) for count, what in
            re.findall(r"^ *(\d+)  (.*)", process.stdout.decode(), re.MULTILINE)}


def add_letters(clickhouse, payloads, error="some error", failed_at="2026-01-15 12:00:00"):
    rows = ({"raw_message": payload if isinstance(payload, str) else json.dumps(payload),
             "error_message": error, "failed_at": failed_at} for payload in payloads)
    clickhouse.execute("INSERT INTO dead_letters FORMAT JSONEachRow",
                       "\n".join(map(json.dumps, rows)).encode())


def dead_letter(pubhouse, broker):
    process = pubhouse.start()
    broker.wait_acked()
    assert process.stop() == 0


def test_after_an_alter_the_letters_that_fit_are_inserted(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8")
    broker.publish_all([*numbered(250, 300), {"id": -1}, {"id": -2}, b"\xff{"])
    dead_letter(pubhouse, broker)
    before = clickhouse.dead_letters()
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")

    process = pubhouse.run("replay")
    assert (process.status, clickhouse.ids()) == (1, list(range(250, 300)))
    assert counts(process).items() >= {
        "dead letters read": 47, "inserted": 44, "still failing": 3}.items()
    groups = process.stdout.decode().partition("by error:")[2]
    assert re.findall(r"^ *(\d+)  ", groups, re.MULTILINE) == ["2", "1"] and "UInt16" in groups
    assert clickhouse.dead_letters() == before
    assert process.events("second replay", level="warn")


def test_it_needs_no_pubsub_and_an_empty_table_is_success(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.run("replay", inputSubscription=None)
    assert (process.status, counts(process)["dead letters read"]) == (0, 0)


def test_a_dry_run_counts_and_inserts_nothing(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    add_letters(clickhouse, numbered(5))
    process = pubhouse.run("replay", "--dry-run")
    assert (process.status, counts(process)["would be inserted"], clickhouse.count()) == (0, 5, 0)


@pytest.mark.parametrize("bounds, days", [
    (["--since", "2026-01-11"], [11, 12]),
    (["--until=2026-01-12T00:00:00Z"], [10, 11]),
    (["--since=2026-01-11 09:00+09:00", "--until=2026-01-11 00:00:01"], [11]),
])
def test_since_and_until(pubhouse, clickhouse, bounds, days):
    clickhouse.create_table("id UInt64")
    for day in 10, 11, 12:
        add_letters(clickhouse, [{"id": day}], failed_at=f"2026-01-{day} 00:00:00")
    assert pubhouse.run("replay", *bounds).status == 0
    assert clickhouse.ids() == days


@pytest.mark.parametrize("arguments, settings, named", [
    (["--since=yesterday"], {}, "--since"),
    (["--since=2026-02-01", "--until=2026-01-01"], {}, "--until"),
    ([], {"clickHouseDeadLetterTable": None}, "clickHouseDeadLetterTable"),
])
def test_a_wrong_call(pubhouse, arguments, settings, named):
    process = pubhouse.run("replay", *arguments, **settings)
    assert process.status == 2 and named in process.stderr


def test_view_failures_are_skipped(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.execute("CREATE MATERIALIZED VIEW inverse ENGINE = Null"
                       " AS SELECT intDiv(1, id) AS x FROM events")
    broker.publish({"id": 0})
    dead_letter(pubhouse, broker)
    clickhouse.execute("DROP VIEW inverse")
    stored = clickhouse.count()
    process = pubhouse.run("replay")
    assert (process.status, counts(process)["skipped as view failures"]) == (0, 1)
    assert clickhouse.count() == stored


@pytest.mark.parametrize("arguments, settings, ids", [
    ([], {}, [0, 3, 4]),
    ([], {"inputSubscription": None}, [0, 2, 3, 4]),
    (["--all"], {}, [0, 1, 2, 3, 4, 5]),
])
def test_the_dead_letters_of_other_pipelines_are_left(pubhouse, broker, clickhouse, arguments,
                                                      settings, ids):
    clickhouse.create_table("id UInt64")
    ours, other = (f"at table {clickhouse.database}.{name}" for name in ("events", "events_2"))
    subscription = f"at subscription {broker.subscription}"
    for number, lines in enumerate([
            ["at $", ours, subscription], [other, subscription], [ours, subscription + "-2"],
            [other, ours], [], [f"at $['{ours}']", other]]):
        row = {"raw_message": json.dumps({"id": number}), "stack_trace": "\n".join(lines)}
        clickhouse.execute("INSERT INTO dead_letters FORMAT JSONEachRow", json.dumps(row).encode())
    process = pubhouse.run("replay", *arguments, **settings)
    assert (process.status, clickhouse.ids()) == (0, ids)
    assert counts(process)["left for other pipelines"] == 6 - len(ids)


def test_a_row_that_the_server_rejects_is_still_failing(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, CONSTRAINT not_3 CHECK id != 3")
    add_letters(clickhouse, numbered(6))
    process = pubhouse.run("replay")
    assert (process.status, clickhouse.ids()) == (1, [0, 1, 2, 4, 5])
    assert "not_3" in process.stdout.decode()


@pytest.mark.parametrize("attributes", ["Map(String, String)", "String"])
def test_metadata_survives_and_a_second_replay_adds_nothing(pubhouse, broker, clickhouse,
                                                            attributes):
    pubhouse.settings.update(deduplicateMessages=True, columns={"kind": "attribute:kind"})
    clickhouse.create_table(f"id UInt8, kind String, _ordering_key String, {IDENTITY}")
    clickhouse.create_dead_letter_table(f"{IDENTITY}, _ordering_key String,"
                                        f" _attributes {attributes}")
    message = broker.publish({"id": 300}, attributes={"kind": 'a "b"', "x": ""}, ordering_key="k",
                             publish_time_ns=1_768_469_400_123_456_789)
    dead_letter(pubhouse, broker)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    first, second = pubhouse.run("replay"), pubhouse.run("replay")
    assert clickhouse.rows("SELECT * FROM events") == [
        (300, 'a "b"', "k", message.id, "2026-01-15 09:30:00.123456")]
    assert (counts(first)["inserted"], counts(second)["skipped as duplicates"]) == (1, 1)
    assert (second.status, second.events(level="warn")) == (0, [])


def test_a_table_larger_than_the_budget_is_streamed(pubhouse, clickhouse, release_binary):
    clickhouse.create_table("id UInt64, text String")
    clickhouse.execute(
        "INSERT INTO dead_letters (raw_message) SELECT concat('{\"id\":', toString(number),"
        " ',\"text\":\"', repeat('x', if(number % 20000 = 0, 1000000, 2000)), '\"}')"
        " FROM numbers(100000) SETTINGS max_block_size = 1000")
    pubhouse.binary = release_binary
    process, peaks = pubhouse.spawn("replay", maxBufferedBytes="32MiB"), [0]

    def ended():
        try:
            peaks.append(process.memory("VmHWM"))
        except (OSError, IndexError):
            pass
        return not process.running

    process.wait_until(ended)
    assert process.status == 0
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(100_000, 100_000)]
    assert 0 < max(peaks) < (32 + 48) * 2**20


def test_a_read_that_breaks_off_is_a_failure_and_makes_no_row_of_the_error(pubhouse, proxy,
                                                                           clickhouse):
    def break_off(request, forward):
        reply = forward(request)
        return Reply(200, reply.body[:-30] + b"\r\n__exception__\r\nCode: 241. " + b"x" * 99)

    clickhouse.create_table("id UInt64")
    add_letters(clickhouse, numbered(3))
    proxy.inject(break_off, lambda request: "ORDER BY failed_at" in request.sql)
    process = pubhouse.run("replay")
    assert (process.status, clickhouse.count(), counts(process)["still failing"]) == (1, 2, 0)
    assert process.events("incomplete", level="error")


def test_an_outage_ends_it(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    add_letters(clickhouse, numbered(3))
    proxy.inject(cut)
    process = pubhouse.run("replay", maxRetries=0)
    assert process.status == 1 and process.events("incomplete", level="error")


def test_it_needs_select_on_the_dead_letter_table(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.add_user("writer", grants=[f"INSERT ON {clickhouse.database}.*"])
    process = pubhouse.run("replay", clickHouseUsername="writer")
    assert process.status == 1 and process.events("SELECT", level="error")


def test_it_warns_of_columns_whose_source_was_not_kept(pubhouse, clickhouse):
    clickhouse.create_table(f"id UInt64, region String, _ordering_key String, {IDENTITY}")
    clickhouse.create_dead_letter_table("_message_id String")
    process = pubhouse.run("replay", columns={"region": "attribute:r", "_ordering_key": "/key"})
    assert [(event["column"], event["lacks"]) for event in process.events("has not kept")] == [
        ("region", "_attributes"), ("_publish_time", "_publish_time")]
