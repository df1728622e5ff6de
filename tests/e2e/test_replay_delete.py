"""replay --delete: a dead letter goes when its rows are stored, and no other goes with it."""

import json
import signal

import pytest

from support.clickhouse import DEAD_LETTER_COLUMNS
from support.findings import statements
from support.network import Reply
from support.proxy import cut, lose_reply, rows_for, server_error
from support.replays import (IDENTITY, add_dead_letters, counts, dead_letter,
                             reads, run_with_peak_memory)
from support.subscription import numbered


def deletes(request):
    return request.sql.startswith("DELETE") and "WHERE 0" not in request.sql


def payloads(clickhouse):
    return clickhouse.column("SELECT raw_message FROM dead_letters ORDER BY raw_message")


def replay_during(pubhouse, proxy, clickhouse, statement, **settings):
    """Starts a replay, and runs the statement while its first rows are on their way."""
    gate = proxy.hold()
    process = pubhouse.spawn("replay", "--delete", **settings)
    process.wait_until(lambda: gate.arrived)
    clickhouse.execute(statement, mutations_sync=1)
    gate.open()
    return process


@pytest.mark.parametrize("columns", [
    DEAD_LETTER_COLUMNS,
    f"{DEAD_LETTER_COLUMNS}, {IDENTITY}, _ordering_key String, _attributes Map(String, String)",
    "raw_message Nullable(String), error_message LowCardinality(String), stack_trace String,"
    " failed_at Nullable(DateTime64(6, 'Asia/Tokyo')), _attributes String",
], ids=["four", "all", "other types"])
def test_only_what_is_stored_is_deleted(pubhouse, clickhouse, columns):
    clickhouse.create_table("id UInt8")
    clickhouse.create_table(columns, "dead_letters")
    add_dead_letters(clickhouse, [{"id": 1}, {"id": 1}, {"id": 2}, {"id": 300}, {"id": 300}])
    add_dead_letters(clickhouse, [{"id": 1}], trace="at table other.events")
    add_dead_letters(clickhouse, [{"id": 1}], error="view failure: some error")
    add_dead_letters(clickhouse, [{"id": 1}], error="another")
    add_dead_letters(clickhouse, [{"id": 1}], failed_at="2026-03-01 00:00:00")
    for deleted in 3, 0:
        process = pubhouse.run("replay", "--delete", "--matching=some", "--until=2026-02-01")
        assert (process.status, counts(process)["deleted"]) == (1, deleted)
        assert (clickhouse.ids(), process.events("second replay")) == ([1, 1, 2], [])
        assert payloads(clickhouse) == ['{"id": 1}'] * 4 + ['{"id": 300}'] * 2


@pytest.mark.parametrize("id, left", [(1, 0), (300, 200)])
def test_many_dead_letters_of_one_message(pubhouse, clickhouse, id, left):
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.execute("INSERT INTO dead_letters (raw_message, failed_at, _message_id)"
                       f" SELECT '{{\"id\":{id}}}', 1e9 + number % 20, 'm' FROM numbers(200)")
    pubhouse.run("replay", "--delete")
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (id == 1, left)


def test_it_waits_for_the_rows_and_spares_what_is_added_meanwhile(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, numbered(3))
    gate = proxy.hold()
    process = pubhouse.spawn("replay", "--delete")
    process.wait_until(lambda: gate.arrived)
    add_dead_letters(clickhouse, numbered(3, 4))
    add_dead_letters(clickhouse, numbered(1), trace="at message 2")
    process.wait_event(msg="replaying")
    assert clickhouse.count("dead_letters") == 5
    gate.open()
    assert (process.wait(), clickhouse.ids()) == (0, [0, 1, 2])
    assert payloads(clickhouse) == ['{"id": 0}', '{"id": 3}']


def test_a_dry_run_counts_and_deletes_nothing(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [{"id": 1}, {"id": 300}])
    process = pubhouse.run("replay", "--delete", "--dry-run")
    assert counts(process)["would be deleted"] == 1
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (0, 2)


def test_the_grants_are_checked_before_anything_is_inserted(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    grants = [f"INSERT ON {clickhouse.database}.events",
              f"SELECT ON {clickhouse.database}.dead_letters"]
    pubhouse.settings.update(clickHouseUsername="replayer", splitMessages=True)
    for privilege in "ALTER DELETE", "INSERT":
        clickhouse.add_user("replayer", grants=grants)
        process = pubhouse.run("replay", "--delete")
        grant, = statements(process.events(msg="cannot start")[0]["fix"])
        assert (process.status, clickhouse.count()) == (1, 0) and privilege in grant
        grants.append(grant.removeprefix("GRANT ").partition(" TO ")[0])
    clickhouse.add_user("replayer", grants=grants)
    assert counts(pubhouse.run("replay", "--delete"))["replaced"] == 1


def test_a_table_of_another_engine_gets_no_subquery(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    clickhouse.create_table(DEAD_LETTER_COLUMNS, "dead_letters",
                            engine="ReplacingMergeTree ORDER BY raw_message")
    add_dead_letters(clickhouse, numbered(254, 257))
    proxy.inject(server_error(497), lambda request: deletes(request) and "SELECT" in request.sql)
    pubhouse.run("replay", "--delete")
    assert (clickhouse.ids(), payloads(clickhouse)) == ([254, 255], ['{"id": 256}'])


def test_a_table_that_cannot_delete_is_refused(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.create_table(DEAD_LETTER_COLUMNS, "dead_letters", engine="Log")
    add_dead_letters(clickhouse, numbered(1))
    process = pubhouse.run("replay", "--delete")
    assert (process.status, clickhouse.count()) == (1, 0) and process.events("MergeTree")


def test_lost_replies_repeat_nothing(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    clickhouse.create_table(DEAD_LETTER_COLUMNS, "dead_letters", deduplicating=True)
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}], {"id": 2}])
    proxy.inject(lose_reply, rows_for("dead_letters"), times=1)
    proxy.inject(lose_reply, deletes, times=1)
    process = pubhouse.run("replay", "--delete", splitMessages=True)
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 2], 1)
    assert counts(process)["deleted"] == 2


@pytest.mark.parametrize("refused, left", [(rows_for("dead_letters"), 1), (deletes, 2)])
def test_a_dead_letter_outlasts_a_failure_to_replace_it(pubhouse, proxy, clickhouse, refused, left):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    proxy.inject(server_error(497, "Not enough privileges"), refused)
    process = pubhouse.run("replay", "--delete", splitMessages=True)
    assert (process.status, counts(process)["not deleted"]) == (1, 1)
    assert clickhouse.count("dead_letters") == left and process.events("incomplete", level="error")


def test_a_refused_replacement_ends_the_replay_with_its_fix(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    proxy.inject(server_error(497, "Not enough privileges"), rows_for("dead_letters"))
    process = pubhouse.run("replay", "--delete", splitMessages=True)
    failure, = process.events(level="error")
    assert failure["msg"] == "the replay is incomplete" and "grant" in failure["fix"]


@pytest.mark.heavy
def test_after_a_refusal_each_stored_dead_letter_is_deleted_or_counted(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt16")
    add_dead_letters(clickhouse, [[{"id": 0}, {"id": -1}]], failed_at="2001-01-01 00:00:00")
    clickhouse.execute("INSERT INTO dead_letters (raw_message, failed_at) SELECT concat('{\"id\":',"
                       " toString(number), repeat(' ', 100000), '}'), 1e9 + number"
                       " FROM numbers(1, 2000)")
    proxy.inject(server_error(497, "Not enough privileges"), rows_for("dead_letters"))
    process = pubhouse.run("replay", "--delete", splitMessages=True, maxBufferedBytes="32MiB")
    found = counts(process)
    assert found["deleted"] + found["not deleted"] == found["inserted"] == clickhouse.count()
    assert found["not deleted"] == 1 and clickhouse.count("dead_letters") == 2001 - found["deleted"]


def test_it_ends_if_the_table_is_renamed(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    process = replay_during(pubhouse, proxy, clickhouse, "RENAME TABLE dead_letters TO elsewhere",
                            splitMessages=True, maxRetries=0)
    assert (process.wait(), counts(process)["not deleted"]) == (1, 1)
    assert process.events("incomplete.*UNKNOWN_TABLE") and not process.events("recovered")


def test_it_ends_if_a_view_of_the_table_loses_its_target(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    clickhouse.create_table("error_message String", "errors")
    clickhouse.execute("CREATE MATERIALIZED VIEW copy TO errors"
                       " AS SELECT error_message FROM dead_letters")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    process = replay_during(pubhouse, proxy, clickhouse, "DROP TABLE errors",
                            splitMessages=True, maxRetries=0)
    assert (process.wait(), counts(process)["not deleted"]) == (1, 1)
    assert "create the table" in process.events("incomplete")[0]["fix"]


def test_it_ends_if_the_table_no_longer_takes_dead_letters(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    process = replay_during(pubhouse, proxy, clickhouse,
                            "ALTER TABLE dead_letters RENAME COLUMN stack_trace TO trace",
                            splitMessages=True, maxRetries=0)
    assert (process.wait(), counts(process)["not deleted"]) == (1, 1)
    assert process.events("incomplete", level="error") and clickhouse.count("dead_letters") == 1


def test_a_dead_letter_that_is_read_while_its_message_is_replaced(pubhouse, proxy, clickhouse):
    def break_off(request, forward):
        body = forward(request).body
        return Reply(200, body[:len(body) // 2 + 1])

    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.execute("INSERT INTO dead_letters (raw_message, failed_at, _message_id)"
                       """ SELECT '{"id": 1} {"id": 300}', 1e9 + number, 'm' FROM numbers(2)""")
    proxy.inject(break_off, reads, times=1)
    second_read, replacement = proxy.hold(reads), proxy.hold(rows_for("dead_letters"))
    process = pubhouse.spawn("replay", "--delete", splitMessages=True)
    process.wait_until(lambda: replacement.arrived)
    second_read.open()
    process.wait_event(msg="replaying", read="2")
    replacement.open()
    assert (process.wait(), clickhouse.ids(), clickhouse.count("dead_letters")) == (1, [1], 1)
    assert [counts(process)[what] for what in ("still failing", "replaced", "deleted")] == [2] * 3


def test_copies_that_are_left_do_not_count_as_deleted(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [{"id": 1}] * 3)
    proxy.inject(server_error(497, "Not enough privileges"), deletes)
    found = counts(pubhouse.run("replay", "--delete"))
    assert (found["deleted"], found["not deleted"], clickhouse.count("dead_letters")) == (0, 3, 3)


@pytest.mark.parametrize("change", [
    "MODIFY COLUMN error_message LowCardinality(String)",
    "ADD COLUMN _publish_time DateTime64(6), ADD COLUMN _attributes Map(String, String)",
], ids=["modify", "add"])
def test_the_table_may_be_altered_meanwhile(pubhouse, proxy, clickhouse, change):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}], {"id": 2}])
    process = replay_during(pubhouse, proxy, clickhouse, f"ALTER TABLE dead_letters {change}",
                            splitMessages=True)
    assert (process.wait(), process.events("incomplete")) == (1, [])
    trace, = clickhouse.column("SELECT stack_trace FROM dead_letters")
    assert clickhouse.ids() == [1, 2] and "\nat failed records 1 of 2\n" in trace


@pytest.mark.parametrize("change, report", [
    ("MODIFY COLUMN _publish_time DateTime", "not found to delete"),
    ("UPDATE error_message = 'seen' WHERE 1", "not found to delete"),
    ("MODIFY COLUMN _attributes String", "not deleted"),
    ("DROP COLUMN _message_id", "not deleted"),
])
def test_an_alter_that_hides_the_dead_letters_is_reported(pubhouse, proxy, clickhouse, change,
                                                          report):
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table(f"{IDENTITY}, _attributes Map(String, String)")
    clickhouse.execute("INSERT INTO dead_letters (raw_message, _publish_time, _attributes)"
                       """ VALUES ('{"id": 1}', '2026-01-15 12:00:00.123456', {'a': 'b'})""")
    process = replay_during(pubhouse, proxy, clickhouse, f"ALTER TABLE dead_letters {change}")
    assert (process.wait(), counts(process)["deleted"], counts(process)[report]) == (1, 0, 1)
    assert bool(process.events("incomplete.*do not alter")) == (report == "not deleted")
    clickhouse.execute("ALTER TABLE dead_letters DELETE WHERE 1", mutations_sync=1)  # none is stuck


def test_a_view_that_throws_on_replacements_gets_them_once(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": id}, {"id": 300}] for id in range(20)])
    clickhouse.execute("CREATE MATERIALIZED VIEW broken ENGINE = Null"
                       " AS SELECT throwIf(raw_message != '') AS x FROM dead_letters")
    process = pubhouse.run("replay", "--delete", splitMessages=True)
    assert (process.status, counts(process)["not deleted"]) == (1, 20)
    assert len(process.events(level="error")) == 1 and clickhouse.count("dead_letters") <= 40


@pytest.mark.parametrize("id_type", ["UUID", "UInt32", "FixedString(8)", "String"])
def test_messages_are_told_apart_whatever_their_id_column_holds(pubhouse, broker, clickhouse,
                                                                id_type):
    pubhouse.settings["columns"] = {"kind": "attribute:kind"}
    clickhouse.create_table("id UInt8, kind String, _message_id String")
    clickhouse.create_dead_letter_table("" if id_type == "String" else f"_message_id {id_type}")
    sent = [(kind, broker.publish({"id": 300}, {"kind": kind}).id) for kind in "abc"]
    dead_letter(pubhouse, broker)
    clickhouse.execute("ALTER TABLE dead_letters"
                       " ADD COLUMN IF NOT EXISTS _message_id String DEFAULT 'unknown'")
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    assert pubhouse.run("replay", "--delete").status == 0
    assert clickhouse.rows("SELECT kind, _message_id FROM events ORDER BY kind") == sent


def test_a_dead_letter_and_its_replacement_repeat_no_row(pubhouse, broker, proxy, clickhouse):
    pubhouse.settings.update(splitMessages=True, deduplicateMessages=True)
    clickhouse.create_table(f"id UInt32, size UInt8, {IDENTITY}, _record_index UInt32")
    clickhouse.create_dead_letter_table(IDENTITY)
    broker.publish_all(json.dumps([{"id": 3 * n + i, "size": 256**i} for i in range(3)])
                       for n in range(20))
    dead_letter(pubhouse, broker)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN size UInt16")
    proxy.inject(server_error(497, "Not enough privileges"), deletes)
    pubhouse.run("replay", "--delete")
    assert clickhouse.count("dead_letters") == 40
    proxy.heal()
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN size UInt32")
    assert pubhouse.run("replay", "--delete").status == 0
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == (list(range(60)), 0)


def test_a_replacement_is_not_taken_for_a_duplicate(pubhouse, broker, clickhouse):
    pubhouse.settings.update(splitMessages=True, deduplicateMessages=True)
    clickhouse.create_table(f"id UInt8, {IDENTITY}, _record_index UInt32")
    clickhouse.create_dead_letter_table(IDENTITY)
    broker.publish('{"id": 300} {"id": 70000}')
    dead_letter(pubhouse, broker)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    pubhouse.run("replay", "--delete")
    trace, = clickhouse.column("SELECT stack_trace FROM dead_letters")
    assert clickhouse.ids() == [300] and "\nat failed records 1 of 2\n" in trace


def test_a_stop_that_gives_up_a_table_still_waits_for_a_replacement(pubhouse, proxy, clickhouse):
    for table in "events", "down":
        clickhouse.create_table("id UInt8", table)
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}], {"id": 2}])
    proxy.inject(cut, rows_for("down"))
    gate = proxy.hold(rows_for("dead_letters"))
    process = pubhouse.spawn("replay", "--delete", splitMessages=True, maxRetries=0,
                             routes=[{"when": {"/id": 2}, "table": "down"}])
    process.wait_until(lambda: gate.arrived)
    process.wait_event("stalled")
    process.signal(signal.SIGINT)
    process.wait_event(msg="stopping")
    reports = len(process.events(msg="replaying"))  # four more outlast the stop's other waits
    process.wait_until(lambda: len(process.events(msg="replaying")) >= reports + 4)
    gate.open()
    assert (process.wait(), counts(process)["replaced"], clickhouse.ids()) == (1, 1, [1])
    assert clickhouse.count("dead_letters") == 2


def test_a_row_that_a_view_now_fails_on_is_not_replayed_again(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.execute("CREATE MATERIALIZED VIEW inverse ENGINE = Null"
                       " AS SELECT intDiv(1, id) AS x FROM events")
    add_dead_letters(clickhouse, numbered(1))
    assert pubhouse.run("replay", "--delete").status == 1
    assert counts(pubhouse.run("replay", "--delete"))["skipped as view failures"] == 1


def test_a_view_failure_that_fails_for_another_reason_stays_one(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]], error="view failure: it threw")
    process = pubhouse.run("replay", "--delete", "--include-view-failures", splitMessages=True)
    assert counts(process)["replaced"] == 1
    assert counts(pubhouse.run("replay", splitMessages=True))["skipped as view failures"] == 1


@pytest.mark.parametrize("locked", [[], ["max_query_size"]])
def test_more_than_the_default_size_of_a_statement_takes(pubhouse, clickhouse, release_binary,
                                                         locked):
    clickhouse.add_user("replayer", settings={"max_query_size": 262144}, locked=locked)
    pubhouse.settings["clickHouseUsername"] = "replayer"
    clickhouse.create_table("id UInt64")
    clickhouse.execute("INSERT INTO dead_letters (raw_message, failed_at) SELECT"
                       " if(number % 1000 > 0, concat('{\"id\":', toString(number), '}'), 'bad'),"
                       " 1e9 + intDiv(number, 9) FROM numbers(70000)")
    pubhouse.binary = release_binary
    process, peak = run_with_peak_memory(pubhouse, "--delete", maxBufferedBytes="32MiB")
    assert process.status == 1 and not process.events("incomplete")
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(69_930, 69_930)]
    assert payloads(clickhouse) == ["bad"] * 70 and 0 < peak < (32 + 48) * 2**20
