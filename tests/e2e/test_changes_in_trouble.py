"""Columns and tables are added while instances compete, are killed, stop and reload."""

import json
import signal
from typing import Any

import pytest

from support.changes import is_alter, is_creation, tables, types
from support.clickhouse import ClickHouse
from support.manual import manual_grants
from support.proxy import cut, lose_reply, server_error
from support.replays import IDENTITY, counts
from support.subscription import numbered
from support.waiting import wait_until

MIB = 1 << 20
SECRET = "s3cr3t"


@pytest.fixture(autouse=True)
def settings(pubhouse, clickhouse):
    pubhouse.settings.update(clickHouseTable="events_{/type}", createTable=True, batchRowCount=1)


def be_user(pubhouse, clickhouse, grants):
    clickhouse.add_user("pubhouse", grants=grants)
    pubhouse.settings["clickHouseUsername"] = "pubhouse"


def dead_ids(clickhouse):
    return [json.loads(raw)["id"] for raw in clickhouse.dead_letters()]


# ---- Several instances, kills and stops ----

def test_two_instances_make_the_same_tables_and_columns(pubhouse, broker, proxy, clickhouse):
    other = broker.add_subscription("other")
    creations, alters = proxy.hold(when=is_creation), proxy.hold(when=is_alter)
    sent: dict[int, tuple[str, object]] = {}
    choices: list[list[object]] = [[1, 0.5, "a", [1]], [0.25, 2**53 + 1, 7, True]]
    for source, values in zip([broker, other], choices):
        for value, name in zip(values, "abcd"):
            sent[len(sent)] = name, value
            source.publish({"id": len(sent) - 1, "type": name, "v": value})
        pubhouse.start(inputSubscription=source.subscription)
    for gate in creations, alters:
        wait_until(lambda: len(gate.arrived) == 8)
        gate.open()
    broker.wait_acked()
    other.wait_acked()
    stored = {number: (name, json.loads(value) if value != "a" else value) for name in "abcd"
              for number, value in clickhouse.rows(f"SELECT id, toString(v) FROM events_{name}")}
    assert all(sent[n] == stored[n] for n in stored)
    assert sorted([*stored, *dead_ids(clickhouse)]) == list(sent) and len(stored) >= 4


@pytest.mark.parametrize("deduplicates", [False, True])
@pytest.mark.parametrize("when", [is_creation, is_alter, lambda each: each.has_rows],
                         ids=["CREATE", "ALTER", "INSERT"])
def test_a_kill_just_after_a_statement(pubhouse, broker, proxy, clickhouse, when, deduplicates):
    pubhouse.settings.update(deduplicateMessages=deduplicates, batchRowCount=5)
    process = pubhouse.start()

    def kill(request, forward):
        forward(request)
        process.kill()

    proxy.inject(kill, when=when, times=1)
    broker.publish_all(numbered(5, type="a", v=0.5))
    wait_until(lambda: not process.running)
    broker.redeliver_abandoned()
    pubhouse.start()
    broker.wait_acked()
    rows = clickhouse.rows("SELECT id, v FROM events_a")
    assert set(rows) == {(number, 0.5) for number in range(5)}
    assert len(rows) == 5 or not deduplicates and when not in (is_creation, is_alter)


@pytest.mark.parametrize("when", [lambda each: "system.databases" in each.sql, is_creation,
                                  is_alter], ids=["list", "CREATE", "ALTER"])
@pytest.mark.parametrize("ends", [True, False])
def test_a_stop_during_a_statement(pubhouse, broker, proxy, clickhouse, when, ends):
    process = pubhouse.start(shutdownSeconds=60 if ends else 1)
    gate = proxy.hold(when=when, then=None if ends else cut)
    message = broker.publish({"id": 1, "type": "a"})
    wait_until(lambda: gate.arrived)
    process.signal(signal.SIGTERM)
    if ends:
        process.wait_event("stopping")
        gate.open()
    process.wait()
    assert (message.acked, message.nacks) == (ends, not ends)
    assert not clickhouse.dead_letters() and (not ends or clickhouse.ids("events_a") == [1])


def test_a_reload_during_an_alter_and_a_hup_after_a_refusal(pubhouse, broker, proxy, clickhouse):
    clickhouse.execute("CREATE TABLE events_b (id UInt64) ENGINE = Log")
    process = pubhouse.start()
    gate = proxy.hold(when=is_alter, times=1)
    broker.publish_all([{"id": 1, "type": "a"}, {"id": 2, "type": "b"}])
    wait_until(lambda: gate.arrived)
    pubhouse.write_settings(process.settings_file, maxColumns=8)
    process.signal(signal.SIGHUP)
    process.wait_event("stopping|restarting")
    gate.open()
    broker.wait_acked()
    process.wait_until(lambda: len(process.events(msg="started")) == 2)
    broker.publish_all([{"id": 3, "type": "a", **dict.fromkeys("xyz", 1)}, {"id": 4, "type": "b"}])
    broker.wait_acked()
    clickhouse.create_table("id UInt64", "events_b")
    assert pubhouse.reload(process, maxColumns=8) == 0
    broker.publish({"id": 5, "type": "b"})
    broker.wait_acked()
    assert (clickhouse.ids("events_a"), clickhouse.ids("events_b")) == ([1], [5])
    assert sorted(dead_ids(clickhouse)) == [2, 3, 4]


def test_a_server_that_dies_meanwhile(pubhouse, broker, proxy, clickhouse):
    process = pubhouse.start(maxRetries=0, deduplicateMessages=True)
    clickhouse.kill()
    broker.publish_all({"id": n, "type": "ab"[n % 2], f"f{n}": n} for n in range(4))
    assert "cannot open a table" in process.wait_event("stalled: ")["error"]
    proxy.inject(lose_reply, when=is_alter, times=2)
    clickhouse.start()
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, f1, f3 FROM events_b ORDER BY id") == [(1, 1, None),
                                                                              (3, None, 3)]
    assert not clickhouse.dead_letters()


@pytest.mark.parametrize("when", [is_creation, is_alter])
@pytest.mark.parametrize("code", [159, 241, 243, 497])
def test_no_outage_makes_a_dead_letter(pubhouse, broker, proxy, clickhouse, when, code):
    proxy.inject(server_error(code), when=when, times=1)
    broker.publish({"id": 1, "type": "a"})
    pubhouse.start()
    broker.wait_acked()
    assert not clickhouse.dead_letters()


# ---- Other settings ----

@pytest.mark.parametrize("exactly_once", [False, True])
def test_the_acks_of_a_key_keep_their_order(pubhouse, broker, clickhouse, exactly_once):
    broker.ordered, broker.one_batch_per_key, broker.exactly_once = True, False, exactly_once
    for number in range(90):
        broker.publish({"id": number, "type": number // 7 % 3, f"f{number // 20}": 1},
                       ordering_key=f"k{number % 2}")
    pubhouse.start(batchRowCount=10)
    broker.wait_acked()
    assert not broker.unordered_acks
    assert sorted(sum((clickhouse.ids(f"events_{n}") for n in range(3)), [])) == list(range(90))


@pytest.mark.parametrize("name, kinds", [("events_0", 1), ("events_{/type}", 6)])
def test_a_first_run_with_a_backlog_and_little_memory(pubhouse, broker, clickhouse, release_binary,
                                                      name, kinds):
    pubhouse.binary, count = release_binary, 30_000
    broker.publish_all({"id": n, "type": n % kinds, "note": "x" * 2000,
                        **{f"f{n // 5000}_{n // 12 % 4}": n}} for n in range(count))
    process = pubhouse.start(clickHouseTable=name, maxBufferedBytes="32MiB", batchRowCount=None,
                             windowSeconds=3)
    broker.wait_acked()
    assert process.memory("VmHWM") < (32 + 48) * MIB
    assert sum(map(clickhouse.count, tables(clickhouse))) == count
    assert not process.events("stalled: |too long|no room")


def test_a_wide_table_gets_many_columns_at_once(pubhouse, broker, clickhouse):
    pubhouse.start(maxColumns=2000)
    for number in range(2):
        broker.publish({"id": number, "type": "a", **{f"f{number}_{n}": n for n in range(700)}})
        broker.wait_acked()
    assert clickhouse.rows("SELECT f0_699, f1_699 FROM events_a ORDER BY id") == [
        (699, None), (None, 699)]


def test_without_refreshes_of_the_schema(pubhouse, broker, clickhouse):
    pubhouse.start(schemaRefreshSeconds=0)
    for number, change in enumerate(["", "ADD COLUMN f1 String", "DROP COLUMN f1"]):
        if change:
            clickhouse.execute(f"ALTER TABLE events_a {change}")
        broker.publish({"id": number, "type": "a", f"f{min(number, 1)}": 0.5})
        broker.wait_acked()
        assert clickhouse.value(
            f"SELECT toString(f{min(number, 1)}) FROM events_a WHERE id = {number}") == "0.5"


@pytest.mark.parametrize("has_attributes", [False, True])
def test_a_name_from_an_attribute_is_there_for_a_replay(pubhouse, broker, clickhouse,
                                                        has_attributes):
    clickhouse.create_dead_letter_table("_attributes Map(String, String)" * has_attributes)
    pubhouse.settings["clickHouseTable"] = "raw_{attribute:kind}"
    for number, kind in enumerate(["a", "b c\\"]):
        broker.publish({"id": number}, {"kind": kind, "other": "x"})
    process = pubhouse.start(createTable=False)
    broker.wait_acked()
    process.stop()
    replay = pubhouse.run("replay")
    assert replay.status == 0, counts(replay)
    assert (clickhouse.ids("raw_a"), clickhouse.ids("raw_b c\\")) == ([0], [1])
    assert clickhouse.value("SELECT _attributes FROM raw_a") == {"kind": "a", "other": "x"}


def test_a_view_that_the_user_cannot_see_gets_no_column(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_table("id UInt64, kind String", "copies")
    clickhouse.execute("CREATE MATERIALIZED VIEW copy TO copies DEFINER = default SQL SECURITY"
                       " DEFINER AS SELECT * FROM events")
    be_user(pubhouse, clickhouse, manual_grants(clickhouse.database, ["addColumn"]))
    broker.publish_all([{"id": 1, "kind": "a"}, {"id": 2}])
    pubhouse.start(clickHouseTable="events", createTable=None, unknownFields="addColumn")
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert "cannot see" in error and "ADD COLUMN IF NOT EXISTS `kind`" in error
    assert clickhouse.rows("SELECT * FROM copies") == [(2, "")]


def test_the_log_has_no_value_and_no_name_that_is_refused_unseen(pubhouse, broker, clickhouse):
    process = pubhouse.start(maxTables=2)
    broker.publish({"id": 0, "type": "a", "n": 1, "at": "2026-01-15T12:00:00Z", "list": [1]})
    for batch in ([{"type": "a", name: SECRET} for name in ("n", "at", "list", "", "new")],
                  [{"type": name + SECRET} for name in ("\n", "x" * 100, "-" * 80)],
                  [{"type": "b"}], [{"type": SECRET}]):
        broker.wait_acked()
        broker.publish_all(batch)
    broker.wait_acked()
    process.stop()
    assert clickhouse.count("dead_letters") == 8 and SECRET not in process.stderr


# ---- Start-up ----

@pytest.mark.parametrize("name", ["events", "events_{/type}"])
@pytest.mark.parametrize("settings, error", [
    ({"createTable": "(id UInt64 ENGINE = MergeTree"}, "Syntax error"),
    ({"createTable": "(id UInt64) ENGINE = Log"}, "MergeTree family"),
    ({"createTable": "AS template"}, "template"),
    ({"clickHouseDatabase": "absent"}, "absent"),
], ids=["syntax", "engine", "template", "database"])
def test_what_cannot_work_ends_the_start(pubhouse, name, settings, error):
    process = pubhouse.spawn("run", clickHouseTable=name, **settings)
    wait_until(lambda: not process.running or process.events(msg="started"))
    assert process.status and error in process.stderr


@pytest.mark.heavy
def test_text_that_only_a_creation_can_fault_loses_no_record(pubhouse, broker, proxy, clickhouse):
    broker.publish_all({"id": number, "type": number} for number in range(50))
    process = pubhouse.start(createTable="(id UInt64) ENGINE = MergeTree ORDER BY di", maxTables=5)
    broker.wait_acked()
    assert "correct createTable" in process.wait_event("cannot be used")["error"]
    assert sum(map(is_creation, proxy.requests)) <= 10
    assert pubhouse.run("replay").status == 0 and len(tables(clickhouse)) == 50


def test_columns_are_added_only_to_a_merge_tree(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", engine="Memory")
    process = pubhouse.run("run", clickHouseTable="events")
    assert process.status and "MergeTree family" in process.stderr


# ---- Grants ----

LAYOUTS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "addColumn": ({"clickHouseTable": "events", "createTable": None, "unknownFields": "addColumn"},
                  ["addColumn"]),
    "placeholder": ({"clickHouseTable": "event{/type}", "createTable": None}, ["placeholder"]),
    "standard": ({"clickHouseTable": "new_{/type}"}, ["createTable"]),
    "template": ({"clickHouseTable": "new_{/type}", "createTable": "AS events"}, ["createTable"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_manuals_grants_are_enough(pubhouse, broker, clickhouse, layout):
    settings, uses = LAYOUTS[layout]
    clickhouse.create_table(f"id UInt64, {IDENTITY}", deduplicating=True)
    be_user(pubhouse, clickhouse, manual_grants(clickhouse.database, uses))
    broker.publish({"id": 1, "type": "s", "more": {"a": 1}})
    process = pubhouse.start(**settings)
    broker.wait_acked()
    table = settings["clickHouseTable"].replace("{/type}", "s")
    assert clickhouse.ids(table) == [1] and "GRANT" not in process.stderr
    assert ("more" in types(clickhouse, table)) == (layout != "placeholder")


def test_the_grants_for_lookups_and_for_a_template_elsewhere(pubhouse, broker, clickhouse):
    clickhouse.execute("CREATE DATABASE shard_1")
    clickhouse.execute(f"CREATE TABLE shard_1.template (id UInt64, {IDENTITY}) ENGINE = MergeTree"
                       " ORDER BY _publish_time SETTINGS non_replicated_deduplication_window = 9")
    be_user(pubhouse, clickhouse, manual_grants(clickhouse.database, ["createTable"]) + [
        f"SELECT ON {clickhouse.database}.*", "SHOW COLUMNS ON shard_1.template"])
    broker.deliver_twice(broker.publish({"id": 1, "type": "a"}))
    pubhouse.start(createTable="AS shard_1.template", deduplicateMessages=True)
    broker.wait_acked()
    assert clickhouse.ids("events_a") == [1]


@pytest.mark.parametrize("name, lacking", [
    ("events", "ALTER ADD COLUMN"), ("new_{/type}", "ALTER ADD COLUMN"), ("new", "CREATE TABLE"),
    ("new_{/type}", "CREATE TABLE"), ("new_{/type}", "INSERT")])
def test_a_missing_grant_ends_the_start(pubhouse, clickhouse, name, lacking):
    if lacking == "INSERT" and clickhouse.version < (24, 11):
        pytest.skip("without CHECK GRANT, that shows only once there is a table")
    clickhouse.create_table("id UInt64")
    be_user(pubhouse, clickhouse, [
        grant.replace(f"{lacking}, ", "").replace(f", {lacking}", "")
        for grant in manual_grants(clickhouse.database, ["createTable"])])
    process = pubhouse.spawn("run", clickHouseTable=name)
    wait_until(lambda: not process.running or process.events(msg="started"))
    assert process.status and lacking in process.stderr


@pytest.mark.parametrize("has_grant", [True, False])
def test_a_server_that_asks_for_a_grant_on_the_engine(cli, broker, tmp_path, has_grant):
    server = ClickHouse(tmp_path / "clickhouse")
    server.more_config = ("<access_control_improvements><table_engines_require_grant>true"
                          "</table_engines_require_grant></access_control_improvements>")
    try:
        server.add_user("pubhouse", grants=[grant for grant in manual_grants(
            "default", ["createTable"]) if has_grant or "ENGINE" not in grant])
        cli.use_clickhouse(server)
        cli.use_pubsub(broker)
        server.create_dead_letter_table()
        broker.publish({"id": 1, "type": "a"})
        process = cli.spawn("run", clickHouseUsername="pubhouse", clickHouseTable="events_{/type}")
        wait_until(lambda: not process.running or not broker.unacked_count
                   or process.events("trying again"))
        if has_grant:
            assert server.ids("events_a") == [1]
        else:
            assert process.status and "TABLE ENGINE" in process.stderr
        process.finish()
    finally:
        server.kill()
