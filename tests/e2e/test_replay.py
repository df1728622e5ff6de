"""pubhouse replay: dead letters that now convert become rows."""

import json
import re
import shlex
import time

import pytest

from support.broker import VIEWER
from support.patterns import find
from support.replays import IDENTITY, add_dead_letters, counts, dead_letter, run_with_peak_memory
from support.subscription import numbered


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
    add_dead_letters(clickhouse, numbered(5))
    process = pubhouse.run("replay", "--dry-run")
    assert (process.status, counts(process)["would be inserted"], clickhouse.count()) == (0, 5, 0)
    assert not process.events("second replay")


@pytest.mark.parametrize("bounds, days", [
    (["--since", "2026-01-11"], [11, 12]),
    (["--until=2026-01-12T00:00:00Z"], [10, 11]),
    (["--since=2026-01-11 09:00+09:00", "--until=2026-01-11 00:00:01"], [11]),
])
def test_since_and_until(pubhouse, clickhouse, bounds, days):
    clickhouse.create_table("id UInt64")
    for day in 10, 11, 12:
        add_dead_letters(clickhouse, [{"id": day}], failed_at=f"2026-01-{day} 00:00:00")
    assert pubhouse.run("replay", *bounds).status == 0
    assert clickhouse.ids() == days


@pytest.mark.parametrize("bounds, hours", [
    (["--since", "3h"], [1, 2]), (["--since=90m"], [1]), (["--since=1d12h", "--until=3h"], [30]),
    (["--since=999999d"], [1, 2, 30, 50])])
def test_a_duration_is_that_long_ago(pubhouse, clickhouse, bounds, hours):
    clickhouse.create_table("id UInt64")
    for ago in 1, 2, 30, 50:
        add_dead_letters(clickhouse, [{"id": ago}], failed_at=str(int(time.time()) - ago * 3600))
    assert pubhouse.run("replay", *bounds).status == 0
    assert clickhouse.ids() == hours


def test_the_report_has_no_line_that_counts_0(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    assert pubhouse.run("replay").stdout == b"No dead letter was read.\n"
    add_dead_letters(clickhouse, [{"id": 1}])
    assert counts(pubhouse.run("replay", "--matching=some")) == {
        "dead letters read": 1, "inserted": 1}


@pytest.mark.parametrize("arguments, settings, named", [
    (["--since=yesterday"], {}, "--since"),
    (["--since=-3h"], {}, "such as 90m, 3h or 2d"),
    (["--since=3"], {}, "such as 90m, 3h or 2d"),
    (["--since=2026-02-01", "--until=2026-01-01"], {}, "--until"),
    ([], {"clickHouseDeadLetterTable": None}, "clickHouseDeadLetterTable"),
])
def test_a_wrong_call(pubhouse, arguments, settings, named):
    process = pubhouse.run("replay", *arguments, **settings)
    assert process.status == 2 and named in process.stderr


@pytest.mark.parametrize("deduplicate", [False, True])
def test_view_failures_are_left_until_they_are_asked_for(pubhouse, broker, clickhouse, deduplicate):
    pubhouse.settings["deduplicateMessages"] = deduplicate
    clickhouse.create_table(f"id UInt64, {IDENTITY}")
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.create_table("id UInt64", "copies")
    view = "CREATE MATERIALIZED VIEW copying TO copies AS SELECT {} AS id FROM events"
    clickhouse.execute(view.format("intDiv(1, id)"))
    message = broker.publish({"id": 0})
    dead_letter(pubhouse, broker)
    clickhouse.execute("DROP VIEW copying")
    clickhouse.execute("INSERT INTO events SELECT 0, _message_id, _publish_time FROM dead_letters")
    clickhouse.execute(view.format("id"))
    stored = clickhouse.count()

    process = pubhouse.run("replay", "--delete")
    assert (process.status, counts(process)["skipped as view failures"]) == (1, 1)
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (stored, 1)
    advice = shlex.split(find(r"--include-view-failures .*", process.output)[0])
    assert pubhouse.run("replay", "--delete", *advice).status == 0
    assert (clickhouse.ids("copies"), clickhouse.count("dead_letters")) == ([0], 0)
    assert clickhouse.column("SELECT DISTINCT _message_id FROM events") == [message.id]


@pytest.mark.parametrize("text, ids", [("UInt8", [0, 1]), ("it's 100%", [2]), ("%", [2]),
                                       ("' OR 1 --", []), ("uint8", [])])
def test_matching_chooses_by_the_text_of_the_error(pubhouse, clickhouse, text, ids):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, numbered(2), error="too large for UInt8")
    add_dead_letters(clickhouse, numbered(2, 3), error="it's 100% wrong")
    process = pubhouse.run("replay", "--matching", text)
    assert (process.status, clickhouse.ids()) == (0, ids)
    assert counts(process)["left for another error"] == 3 - len(ids)


def test_a_dead_letter_of_the_first_release_is_replayed(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    add_dead_letters(
        clickhouse, [{"id": 300}],
        error='column "id" (UInt8) cannot take 300: it is outside the range 0 to 255',
        trace=f"at $.id\nat byte 7\nat stage convert\nat table {clickhouse.database}.events"
              f"\nat message 1\nat subscription {broker.subscription}")
    assert (pubhouse.run("replay").status, clickhouse.ids()) == (0, [300])


@pytest.mark.parametrize("more_columns", ["", "_attributes Map(String, String)"])
@pytest.mark.parametrize("encoding", ["BINARY", "JSON"])
def test_a_message_is_read_by_its_own_schema_revision(pubhouse, broker, clickhouse, more_columns,
                                                      encoding):
    pubhouse.settings["payloadFormat"] = "avro"
    broker.permissions |= VIEWER
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table(more_columns)
    schema = {"type": "record", "name": "E", "fields": [{"name": "id", "type": "int"}]}
    revision = broker.schemas.add_avro(json.dumps(schema))
    broker.publish(b"\xd8\x04" if encoding == "BINARY" else {"id": 300},
                   attributes=revision.attributes(encoding))
    dead_letter(pubhouse, broker)
    broker.schemas.add_avro(json.dumps(schema).replace("int", "string"))
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    assert (pubhouse.run("replay").status, clickhouse.ids()) == (0, [300])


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
    traces: list[list[str]] = [
        ["at $", ours, subscription], [other, subscription], [ours, subscription + "-2"],
        [other, ours], [], [f"at $['{ours}']", other]]
    for number, lines in enumerate(traces):
        row = {"raw_message": json.dumps({"id": number}), "stack_trace": "\n".join(lines)}
        clickhouse.execute("INSERT INTO dead_letters FORMAT JSONEachRow", json.dumps(row).encode())
    process = pubhouse.run("replay", *arguments, **settings)
    assert (process.status, clickhouse.ids()) == (0, ids)
    assert counts(process)["left for other pipelines"] == 6 - len(ids)


def test_a_row_that_the_server_rejects_is_still_failing(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, CONSTRAINT not_3 CHECK id != 3")
    add_dead_letters(clickhouse, numbered(6))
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


def test_the_ordering_key_survives_without_a_column_for_it(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, _ordering_key String")
    broker.publish({"id": 300}, ordering_key='{"id": "5%\né"}')
    dead_letter(pubhouse, broker)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    assert pubhouse.run("replay").status == 0
    assert clickhouse.rows("SELECT * FROM events") == [(300, '{"id": "5%\né"}')]


def test_a_table_larger_than_the_budget_is_streamed(pubhouse, clickhouse, release_binary):
    clickhouse.create_table("id UInt64, text String")
    clickhouse.execute(
        "INSERT INTO dead_letters (raw_message) SELECT concat('{\"id\":', toString(number),"
        " ',\"text\":\"', repeat('x', if(number % 20000 = 0, 1000000, 2000)), '\"}')"
        " FROM numbers(100000) SETTINGS max_block_size = 1000")
    pubhouse.binary = release_binary
    process, peak = run_with_peak_memory(pubhouse, maxBufferedBytes="32MiB")
    assert process.status == 0
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(100_000, 100_000)]
    assert 0 < peak < (32 + 48) * 2**20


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
