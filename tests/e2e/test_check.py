"""pubhouse check: every finding at once, with its fix, and no side effect."""

import re

import pytest

from support.findings import findings, statements
from support.pubhouse import NOWHERE
from support.subscription import numbered


def test_a_good_set_up_lists_each_column(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt64, note Nullable(String), n UInt8 DEFAULT 1, user String, _message_id String,"
        " twice UInt64 MATERIALIZED id * 2", deduplicating=True)
    process = pubhouse.run("check", columns={"user": "/who/name"}, deadLetterTopic=broker.topic,
                           clickHouseDeadLetterTable=None)
    assert (process.status, findings(process, "warning"), findings(process, "error")) == (0, [], [])
    for line in (r"id +UInt64 +field \"id\" +dead letter", r"note +Nullable\(String\) .*NULL",
                 r"n +UInt8 .*DEFAULT", r"user +String .*/who/name", r"_message_id .*message id",
                 r"twice +UInt64 +the server"):
        assert re.search(rf"^ +{line}", process.output, re.MULTILINE), line


def test_it_writes_nothing_and_hands_back_what_it_receives(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    messages = broker.publish_all([*numbered(50), "bad"])
    assert pubhouse.run("check", deadLetterTopic=broker.topic).status == 0
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (0, 0)
    assert not broker.acked and not broker.leased
    assert all(message.nacks == message.deliveries for message in messages)


def test_all_findings_come_at_once(pubhouse, clickhouse):
    clickhouse.execute("ALTER TABLE dead_letters DROP COLUMN failed_at")
    process = pubhouse.run("check", inputSubscription="projects/test/subscriptions/absent",
                           deadLetterTopic="projects/test/topics/absent")
    assert process.status == 1
    errors = findings(process, "error")
    assert len(errors) == 4
    for error, setting in zip(errors, ["clickHouseTable", "clickHouseDeadLetterTable",
                                       "inputSubscription", "deadLetterTopic"]):
        assert setting in error


def test_an_unreachable_clickhouse_is_reported_once_and_pubsub_still_tried(pubhouse, broker):
    process = pubhouse.run("check", clickHouseUrl=f"http://{NOWHERE}")
    error, = findings(process, "error")
    assert process.status == 1 and "clickHouseUrl" in error
    assert any(broker.subscription in line for line in findings(process, "ok"))


@pytest.mark.parametrize("deduplicating, settings, fix", [
    (False, {}, "non_replicated_deduplication_window"),
    (True, {"insertDeduplicate": False}, "insertDeduplicate"),
    (True, {"windowSeconds": None, "batchRowCount": 5}, "windowSeconds"),
])
def test_warnings_alone_exit_0(pubhouse, broker, clickhouse, deduplicating, settings, fix):
    clickhouse.create_table("id UInt64", deduplicating=deduplicating)
    process = pubhouse.run("check", clickHouseDeadLetterTable=None, deadLetterTopic=broker.topic,
                           **settings)
    warning, = findings(process, "warning")
    assert process.status == 0 and fix in warning


@pytest.mark.parametrize("key, random", [
    ("rand()", True), ("shard", True), ("cityHash64(brand)", False), ("length('rand()')", False)])
def test_a_random_sharding_key_is_pointed_out(pubhouse, clickhouse, key, random):
    clickhouse.create_distributed_table("brand String, shard UInt32 DEFAULT rand()", key)
    assert ("random" in "".join(findings(pubhouse.run("check"), "warning"))) == random


def test_a_column_name_cannot_steer_the_terminal(pubhouse, clickhouse):
    clickhouse.create_table("`a\\x1b[2J\\nb` UInt8")
    process = pubhouse.run("check")
    assert process.status == 0 and "\x1b" not in process.output and r"[2J\nb" in process.output


@pytest.mark.parametrize("engine, kind, finding", [
    ("Memory", "warning", "in memory"), ("Merge(currentDatabase(), '^$')", "error", "engine")])
def test_an_engine_that_does_not_keep_rows(pubhouse, clickhouse, engine, kind, finding):
    clickhouse.create_table("id UInt64", engine=engine)
    assert finding in findings(pubhouse.run("check"), kind)[0]


def test_a_server_setting_with_a_wrong_value_points_at_the_settings(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.run("check", clickHouseSettings={"max_memory_usage": "lots"})
    assert "clickHouseSettings" in findings(process, "error")[0]


def test_a_profile_may_use_the_query_cache(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, _message_id String, _publish_time DateTime")
    clickhouse.add_user("cached", settings={"use_query_cache": 1})
    assert pubhouse.run("check", clickHouseUsername="cached", deduplicateMessages=True).status == 0


def test_it_shows_the_routes(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", "tracks")
    process = pubhouse.run("check", clickHouseTable=None, routes=[
        {"when": {"/type": None}, "drop": True},
        {"when": {"/type": ["track", "screen"], "attribute:env": "prod"}, "table": "tracks"}])
    assert (process.status, findings(process, "using", "route")) == (0, [
        "route 1: a record whose /type is missing or null is dropped",
        'route 2: a record whose /type is "track" or "screen", and attribute:env is "prod" goes to'
        f" {clickhouse.database}.tracks",
        "no route: every other record is a dead letter"])


def test_the_statements_that_make_dead_letters_unique_can_be_pasted(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, _message_id String, _publish_time DateTime64(6)")
    warning, = findings(pubhouse.run("check", deduplicateMessages=True), "warning", "not cover")
    for statement in statements(warning):
        clickhouse.execute(statement)
    assert not findings(pubhouse.run("check", deduplicateMessages=True), "warning", "not cover")


@pytest.mark.parametrize("command", ["check", "run", "replay"])
def test_every_command_warns_of_doubtful_settings_and_narrow_columns(pubhouse, clickhouse, command):
    clickhouse.create_table("id UInt64")
    clickhouse.create_dead_letter_table("_message_id UInt8, _ordering_key String")
    pubhouse.settings["clickHouseSettings"] = {"date_time_input_format": "best_effort"}
    output = (pubhouse.start() if command == "run" else pubhouse.run(command)).output
    assert re.search("warn.*date_time_input_format", output)
    narrow, = re.findall("warn.*cannot take every value", output)
    assert "_message_id" in narrow
