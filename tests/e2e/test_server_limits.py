"""Servers, profiles and tables that pubhouse refuses or warns of, and the fixes that it gives."""

import pytest

from support.clickhouse import ClickHouse
from support.findings import findings, statements
from support.proxy import any_request

IDENTITY = "_message_id String, _publish_time DateTime64(6)"
JSON_SETTING = "input_format_binary_read_json_as_string"


def lock(pubhouse, clickhouse, **settings):
    clickhouse.add_user("locked", settings=settings, locked=list(settings))
    pubhouse.settings["clickHouseUsername"] = "locked"


def paste(clickhouse, finding):
    assert statements(finding)
    for statement in statements(finding):
        clickhouse.execute(statement, mutations_sync=1)


def test_json_needs_its_setting(pubhouse, broker, clickhouse):
    lock(pubhouse, clickhouse, **{JSON_SETTING: 0})
    for column in "JSON", "Array(Dynamic)":
        clickhouse.create_table(f"v {column}")
        error, = findings(pubhouse.run("check"), "error")
        assert JSON_SETTING in error

    clickhouse.create_table("v Array(UInt8)")
    process = pubhouse.start(batchRowCount=1, maxRetries=0)
    clickhouse.create_table("v JSON")
    broker.publish({"v": {"a": 1}})
    process.wait_until(lambda: process.events(JSON_SETTING) or broker.acked, "a refusal")
    assert not clickhouse.dead_letters()


def test_only_a_lock_that_matters_is_reported(pubhouse, broker, clickhouse):
    lock(pubhouse, clickhouse, distributed_foreground_insert=0, max_insert_block_size=2_000_000,
         materialized_views_ignore_errors=1, skip_unavailable_shards=0)
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=1, clickHouseDeadLetterTable=None,
                             deadLetterTopic=broker.topic)
    broker.publish({"id": 1})
    broker.wait_acked()
    warning, = process.events(level="warn")
    assert "materialized_views_ignore_errors" in warning["error"] and clickhouse.ids() == [1]

    clickhouse.create_distributed_table("id UInt64", "id")
    assert findings(pubhouse.run("check"), "error", "distributed_foreground_insert")


def test_an_old_server_is_refused_by_name(pubhouse, proxy, clickhouse):
    def as_old_server(request, forward):
        request.body = request.body.replace(b"version()", b"'24.3.18.7'")
        return forward(request)

    clickhouse.create_table("id UInt64")
    proxy.inject(as_old_server, any_request)
    error, = findings(pubhouse.run("check"), "error")
    assert "24.3.18.7 is too old" in error and "24.8" in error


def test_a_table_that_inserts_asynchronously_is_refused(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", engine="MergeTree ORDER BY id SETTINGS async_insert = 1")
    error, = findings(pubhouse.run("check"), "error")
    paste(clickhouse, error)
    assert pubhouse.run("check").status == 0


def test_the_statements_that_make_tables_deduplicate(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", "my events")
    pubhouse.settings["clickHouseTable"] = "my events"
    for warning in findings(pubhouse.run("check"), "warning"):
        paste(clickhouse, warning)
    assert not findings(pubhouse.run("check"), "warning")


def test_a_buffer_can_drop_rows(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", engine="Buffer('', '', 1, 9, 9, 9, 9, 9, 9)")
    assert findings(pubhouse.run("check"), "error", "Buffer table events")


def test_a_server_in_another_zone_is_pointed_out(pubhouse, tmp_path):
    server = ClickHouse(tmp_path / "tokyo", time_zone="Asia/Tokyo")
    try:
        server.start()
        server.create_table("at DateTime")
        server.create_dead_letter_table()
        pubhouse.use_clickhouse(server)
        warning, = findings(pubhouse.run("check"), "warning", "Asia/Tokyo")
        assert "timeZone" in warning and pubhouse.start().events("Asia/Tokyo", level="warn")
        assert not findings(pubhouse.run("check", timeZone="UTC"), "warning", "Asia/Tokyo")
    finally:
        server.kill()


@pytest.mark.parametrize("own, sent", [({}, "5"), ({"insert_keeper_max_retries": 9}, "9")])
@pytest.mark.usefixtures("query_log")
def test_a_read_only_replica_gives_up_before_the_timeout(pubhouse, broker, clickhouse, own, sent):
    clickhouse.create_table("id UInt64")
    pubhouse.start(batchRowCount=1, clickHouseSettings=own)
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.logged_inserts("Settings['insert_keeper_max_retries']") == [(sent,)]


# ---- deduplicateMessages ----

def test_lookups_work_with_the_old_analyzer(pubhouse, broker, clickhouse):
    clickhouse.add_user("old", settings={"compatibility": "23.8"})
    clickhouse.create_distributed_table(f"id UInt64, {IDENTITY}", "id")
    broker.publish_all({"id": number} for number in range(4))
    process = pubhouse.start(batchRowCount=4, deduplicateMessages=True, clickHouseUsername="old")
    broker.wait_acked()
    broker.seek()
    process.wait_metric("duplicates-skipped", 4)
    assert clickhouse.ids() == [0, 1, 2, 3]


def test_split_messages_need_a_column_for_the_record(pubhouse, clickhouse):
    pubhouse.settings.update(deduplicateMessages=True, splitMessages=True)
    clickhouse.create_table(f"id UInt64, {IDENTITY}")
    error, = findings(pubhouse.run("check"), "error", "_record_index")
    paste(clickhouse, error)
    assert not findings(pubhouse.run("check"), "error", "table:")


@pytest.mark.parametrize("engine", ["MergeTree", "ReplacingMergeTree"])
def test_a_costly_lookup_is_measured_and_its_fix_works(pubhouse, clickhouse, engine):
    clickhouse.create_table(f"id UInt64, {IDENTITY}", engine=f"{engine} ORDER BY id")
    clickhouse.execute("INSERT INTO events SELECT intHash64(number), toString(number),"
                       " now() - number FROM numbers(200000)")
    pubhouse.settings["deduplicateMessages"] = True
    warning, = findings(pubhouse.run("check"), "warning", "read 20000")
    paste(clickhouse, warning)
    assert not findings(pubhouse.run("check"), "warning", "lookup")


@pytest.mark.parametrize("engine, deduplicating, expected", [
    ("MergeTree ORDER BY id", False, ["a view can miss rows"]),
    ("MergeTree ORDER BY id", True, []),
    ("Null", False, ["deduplicateMessages does nothing"]),
])
def test_where_lookups_do_harm_or_nothing(pubhouse, clickhouse, engine, deduplicating, expected):
    clickhouse.create_table(f"id UInt64, {IDENTITY}", engine=engine, deduplicating=deduplicating)
    clickhouse.create_table("id UInt64", "copy", deduplicating=True)
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.execute("CREATE MATERIALIZED VIEW copying TO copy AS SELECT id FROM events")
    warnings = findings(pubhouse.run("check", deduplicateMessages=True), "warning")
    assert len(warnings) == len(expected) and all(map(str.__contains__, warnings, expected))
