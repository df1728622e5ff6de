"""A message is acknowledged only when a look at the table shows that its INSERT lost nothing."""

import contextlib

import pytest

from support.findings import findings
from support.proxy import Proxy, cut, server_error
from support.replays import IDENTITY, allow_deletes
from support.subscription import numbered
from support.waiting import wait_until

ALL = list(range(100))


def is_look(request):
    return request.is_look


def before_the_insert(proxy: Proxy, change, after=lambda: None) -> None:
    """Makes a change when pubhouse has decided what to send, and another before it hears back."""
    def fault(request, forward):
        change()
        reply = forward(request)
        after()
        return reply
    proxy.inject(fault, times=1)


def move(pubhouse, broker, **settings):
    process = pubhouse.start(batchRowCount=100, schemaRefreshSeconds=0, **settings)
    broker.publish_all(numbered(100))
    broker.wait_acked()
    return process


def add_view(server, name, target, condition="1", source="events"):
    server.execute(f"CREATE MATERIALIZED VIEW {name} TO {target}"
                   f" AS SELECT id FROM {source} WHERE {condition}")


@pytest.mark.parametrize("looks_up", [False, True])
@pytest.mark.parametrize("when", ["earlier", "meanwhile"])
def test_two_new_views_into_a_distributed_table(pubhouse, broker, proxy, clickhouse, when,
                                                looks_up):
    def add_views():
        add_view(clickhouse, "low", "spread", "id < 50")
        add_view(clickhouse, "high", "spread", "id >= 50")

    clickhouse.create_table(f"id UInt64, {IDENTITY}", deduplicating=True)
    clickhouse.create_distributed_table("id UInt64", "id", "spread")
    process = pubhouse.start(batchRowCount=100, deduplicateMessages=looks_up)
    add_views() if when == "earlier" else before_the_insert(proxy, add_views)
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert sorted(set(clickhouse.ids("spread"))) == ALL
    assert clickhouse.ids() == ALL or process.events("sent again; rows may repeat", level="warn")


@pytest.mark.parametrize("engine", ["Null", "MergeTree ORDER BY id"])
@pytest.mark.parametrize("views", [1, 2])
@pytest.mark.parametrize("made", ["before the look", "after it"])
def test_a_view_that_is_made_anew_gets_every_row(pubhouse, broker, proxy, clickhouse, engine, views,
                                                 made):
    clickhouse.create_table("id UInt64", engine=engine, deduplicating=engine != "Null")
    for number in range(views):
        clickhouse.create_table("id UInt64", f"copy_{number}", deduplicating=True)
        add_view(clickhouse, f"view_{number}", f"copy_{number}")

    def make():
        add_view(clickhouse, "view_0", "copy_0")

    def make_after_the_look(request, forward):
        reply = forward(request)
        make()
        return reply

    before_the_insert(proxy, lambda: clickhouse.execute("DROP VIEW view_0"),
                      make if made == "before the look" else
                      lambda: proxy.inject(make_after_the_look, is_look, times=1))
    process = move(pubhouse, broker)
    assert [clickhouse.ids(f"copy_{number}") for number in range(views)] == [ALL] * views
    assert engine == "Null" or clickhouse.ids() == ALL
    assert process.events("made anew", level="warn")


def test_one_that_is_dropped_during_the_wait_for_another_gets_a_whole_wait(pubhouse, broker, proxy,
                                                                           clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    for name in "gone", "remade":
        clickhouse.create_table("id UInt64", f"{name}_copy", deduplicating=True)
        add_view(clickhouse, name, f"{name}_copy")
    # The changes go by the looks, so that a slow machine cannot miss a wait.
    times, changes = [], [(3, lambda: clickhouse.execute("DROP VIEW remade")),
                          (6, lambda: add_view(clickhouse, "remade", "remade_copy"))]

    def change_when_due(request, forward):
        times.append(request.time)
        if changes and request.time - times[0] >= changes[0][0]:
            changes.pop(0)[1]()
        return forward(request)

    before_the_insert(proxy, lambda: clickhouse.execute("DROP VIEW gone"),
                      lambda: proxy.inject(change_when_due, is_look))
    process = pubhouse.start(batchRowCount=50, schemaRefreshSeconds=0)
    broker.publish_all(numbered(50))
    process.wait_until(lambda: len(changes) < 2)
    broker.publish_all(numbered(50, 100))
    broker.wait_acked()
    assert clickhouse.ids("remade_copy") == ALL


@pytest.mark.parametrize("engine", ["Null", "MergeTree ORDER BY id"])
@pytest.mark.parametrize("how", ["under another name", "attached again"])
def test_so_does_one_that_comes_back_otherwise(pubhouse, broker, proxy, clickhouse, engine, how):
    clickhouse.create_table("id UInt64", engine=engine, deduplicating=engine != "Null")
    clickhouse.create_table("id UInt64", "copy", deduplicating=True)
    add_view(clickhouse, "first", "copy")

    def attach_once_it_is_missed(request, forward):
        reply = forward(request)
        clickhouse.execute("ATTACH TABLE first")
        return reply

    if how == "under another name":
        before_the_insert(proxy, lambda: clickhouse.execute("DROP VIEW first"),
                          lambda: add_view(clickhouse, "second", "copy"))
    else:
        before_the_insert(proxy, lambda: clickhouse.execute("DETACH TABLE first"),
                          lambda: proxy.inject(attach_once_it_is_missed, is_look, times=1))
    move(pubhouse, broker)
    assert clickhouse.ids("copy") == ALL


@pytest.mark.slow
def test_a_null_table_without_a_view_is_an_outage(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64", engine="Null")
    clickhouse.create_table("id UInt64", "copy")
    assert findings(pubhouse.run("check"), "error", "Null table that has no view")
    assert pubhouse.run("run").status == 1

    add_view(clickhouse, "copying", "copy")
    before_the_insert(proxy, lambda: clickhouse.execute("DROP VIEW copying"))
    process = pubhouse.start(batchRowCount=100, maxRetries=1)
    broker.publish_all(numbered(100))
    process.wait_until(lambda: process.events("stalled.*no view") or broker.acked, "a stall")
    add_view(clickhouse, "copying", "copy")
    broker.wait_acked()
    assert (clickhouse.ids("copy"), clickhouse.dead_letters()) == (ALL, {})


def test_rows_that_end_in_null_tables_further_on_are_refused(pubhouse, clickhouse):
    for table in "events", "stage":
        clickhouse.create_table("id UInt64", table, engine="Null")
    add_view(clickhouse, "staging", "stage")
    assert findings(pubhouse.run("check"), "error", "Null table that has no view")


@pytest.mark.slow
def test_a_view_that_is_dropped_for_good_costs_nothing(pubhouse, broker, proxy, clickhouse):
    for table in "events", "copy":
        clickhouse.create_table("id UInt64", table)
    add_view(clickhouse, "copying", "copy")
    before_the_insert(proxy, lambda: clickhouse.execute("DROP VIEW copying"))
    process = move(pubhouse, broker, maxRetries=0)
    assert clickhouse.ids() == ALL and not process.events("may repeat|stalled")


def test_a_table_that_is_replaced_gets_the_rows(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    before_the_insert(proxy, lambda: None, lambda: clickhouse.create_table("id UInt64"))
    move(pubhouse, broker)
    assert clickhouse.ids() == ALL


@pytest.mark.parametrize("before", ["INSERT", "DESCRIBE"])
def test_a_table_that_was_missing_gets_the_rows_once(pubhouse, broker, proxy, clickhouse, before):
    def create():
        clickhouse.execute("CREATE TABLE IF NOT EXISTS events (id UInt64) ENGINE = Log")

    create()
    process = pubhouse.start(batchRowCount=100, maxRetries=3)
    clickhouse.execute("DROP TABLE events")
    proxy.inject(lambda request, forward: create() or forward(request),
                 lambda request: request.sql.startswith(before))
    broker.publish_all(numbered(100))
    process.wait_until(lambda: process.events("stalled") or broker.acked, "a stall")
    create()
    broker.wait_acked()
    assert clickhouse.ids() == ALL


@pytest.mark.parametrize("change", [
    "ADD COLUMN extra UInt8 FIRST", "DROP COLUMN spare", "MODIFY COLUMN spare Nullable(UInt64)",
    "MODIFY COMMENT 'new'", "MODIFY COLUMN spare Nullable(UInt8) FIRST",
    "DROP COLUMN spare, ADD COLUMN extra Nullable(UInt8)"])
def test_other_changes_cost_nothing(pubhouse, broker, proxy, clickhouse, change):
    clickhouse.create_table("id UInt64, spare Nullable(UInt8), last Nullable(UInt8)")
    before_the_insert(proxy, lambda: None,
                      lambda: clickhouse.execute(f"ALTER TABLE events {change}"))
    move(pubhouse, broker)
    assert (clickhouse.ids(), clickhouse.dead_letters(), len(proxy.inserts())) == (ALL, {}, 1)


@pytest.mark.parametrize("reply", ["comes", "is lost"])
def test_a_rename_during_an_insert_makes_dead_letters(pubhouse, broker, proxy, clickhouse, reply):
    clickhouse.create_table(
        f"id UInt64, value UInt32, {IDENTITY}, slow UInt8 MATERIALIZED sleepEachRow(0.02)")
    clickhouse.create_dead_letter_table(IDENTITY)
    pubhouse.settings["deduplicateMessages"] = True
    if reply == "is lost":
        proxy.inject(lambda request, forward: forward(request) and None, times=1)
    process = pubhouse.start(batchRowCount=100)
    broker.publish_all(numbered(100, value=7, amount=7))
    wait_until(lambda: clickhouse.value(
        "SELECT count() FROM system.processes WHERE query_kind = 'Insert' AND elapsed > 0.2"))
    clickhouse.execute("ALTER TABLE events RENAME COLUMN value TO amount")
    broker.wait_acked()
    errors = list(clickhouse.dead_letters().values())
    assert len(errors) == 100
    assert all(error.startswith("view failure: a column was renamed") for error in errors)
    assert process.stop() == 0

    assert pubhouse.run("replay").status == 1 and clickhouse.count() == 100
    assert pubhouse.run("replay", "--include-view-failures").status == 0
    assert clickhouse.value("SELECT uniqExact(id) FROM events WHERE amount = 7") == 100


@pytest.mark.parametrize("changes", [
    ["RENAME COLUMN v TO w", "MODIFY COLUMN w Int64"],
    ["RENAME COLUMN v TO w", "MODIFY COLUMN w DEFAULT 0"],
    ["RENAME COLUMN v TO w", "ADD COLUMN v Int32"],
    ["RENAME COLUMN v TO former", "RENAME COLUMN after TO v"],
    ["RENAME COLUMN v TO former", "RENAME COLUMN before TO v"],
    ["DROP COLUMN before", "RENAME COLUMN after TO w"],
    ["RENAME COLUMN v TO w", "MODIFY COLUMN w Int32 FIRST"],
    ["RENAME COLUMN before TO w", "MODIFY COLUMN v Int32 AFTER id"],
    ["DROP COLUMN after", "RENAME COLUMN before TO after"],
    ["RENAME COLUMN before TO w", "RENAME COLUMN after TO before", "RENAME COLUMN w TO after"]],
    ids=", ".join)
def test_further_changes_do_not_hide_a_rename(pubhouse, broker, proxy, clickhouse, changes):
    proxy.inject(server_error(497), lambda request: "system.mutations" in request.sql)
    assert dead_letters_after(pubhouse, broker, proxy, clickhouse, changes) == 100


@pytest.mark.parametrize("changes", [
    ["DROP COLUMN v", "RENAME COLUMN after TO v"],
    ["RENAME COLUMN v TO w", "MODIFY COLUMN w String FIRST"]], ids=", ".join)
def test_the_list_of_mutations_shows_any_rename(pubhouse, broker, proxy, clickhouse, changes):
    assert dead_letters_after(pubhouse, broker, proxy, clickhouse, changes) == 100


def test_a_rename_counts_once(pubhouse, broker, proxy, clickhouse):
    assert dead_letters_after(pubhouse, broker, proxy, clickhouse, ["RENAME COLUMN v TO w"]) == 100
    before_the_insert(proxy, lambda: None,
                      lambda: clickhouse.execute("ALTER TABLE events MODIFY COMMENT 'new'"))
    broker.publish_all(numbered(100, before=1, w=2, after=3))
    broker.wait_acked()
    assert clickhouse.count("dead_letters") == 100


def dead_letters_after(pubhouse, broker, proxy, clickhouse, changes: list[str]) -> int:
    clickhouse.create_table("id UInt64, before Int64, v Int32, after Int64")
    before_the_insert(proxy, lambda: None, lambda: [
        clickhouse.execute(f"ALTER TABLE events {change}") for change in changes])
    pubhouse.start(batchRowCount=100)
    broker.publish_all(numbered(100, before=1, v=2, after=3))
    broker.wait_acked()
    return len(clickhouse.dead_letters())


@pytest.mark.parametrize("grants, dead_letters", [([], 100), (["SELECT ON system.mutations"], 0)])
@pytest.mark.parametrize("change", ["DROP COLUMN last, ADD COLUMN extra Nullable(UInt8)",
                                    "MODIFY COLUMN last Nullable(UInt8) AFTER id"])
def test_the_list_of_mutations_rules_out_a_rename(pubhouse, broker, proxy, clickhouse, change,
                                                  grants, dead_letters):
    clickhouse.add_user("writer", grants=["INSERT, SHOW TABLES ON *.*", *grants])
    clickhouse.create_table("id UInt64, spare Nullable(UInt8), last Nullable(UInt8)")
    before_the_insert(proxy, lambda: None,
                      lambda: clickhouse.execute(f"ALTER TABLE events {change}"))
    move(pubhouse, broker, clickHouseUsername="writer")
    assert (clickhouse.ids(), len(clickhouse.dead_letters())) == (ALL, dead_letters)


@pytest.mark.parametrize("changes, dead_letters", [
    (["DROP COLUMN last, ADD COLUMN extra Nullable(UInt8)"], 0),
    (["MODIFY COLUMN last Nullable(UInt8) AFTER id"], 0),
    (["DROP COLUMN spare", "RENAME COLUMN last TO spare"], 100)], ids=str)
def test_the_shards_have_lists_of_mutations_too(pubhouse, broker, cluster, changes, dead_letters):
    front = cluster.front
    front.add_user("writer", grants=["INSERT, REMOTE, SHOW TABLES ON *.*",
                                     "SELECT ON system.mutations"])
    cluster.create_distributed_table("id UInt64, spare Nullable(UInt8), last Nullable(UInt8)", "id")
    front.execute("ALTER TABLE events DROP COLUMN last")
    with contextlib.closing(Proxy(front.port)) as between:
        before_the_insert(between, lambda: None, lambda: [
            cluster.shards[1].execute(f"ALTER TABLE events_local {change}") for change in changes])
        move(pubhouse, broker, clickHouseUsername="writer", clickHouseUrl=between.url).stop()
    assert (front.ids(), len(front.dead_letters())) == (ALL, dead_letters)


def test_the_grant_for_that_list_is_named(pubhouse, broker, proxy, clickhouse):
    grant = "GRANT SELECT ON system.mutations TO `writer`;"
    clickhouse.add_user("writer", grants=["INSERT ON *.*"])
    clickhouse.create_table("id UInt64, spare Nullable(UInt8)")
    check = pubhouse.run("check", clickHouseUsername="writer")
    assert check.status == 0 and len(findings(check, "warning", grant)) == 1
    assert not findings(pubhouse.run("check"), "warning", "system.mutations")
    before_the_insert(proxy, lambda: None,
                      lambda: clickhouse.execute("ALTER TABLE events DROP COLUMN spare"))
    process = move(pubhouse, broker, clickHouseUsername="writer")
    assert [event["fix"] for event in process.events("mutations", level="warn")] == [grant]


def test_a_change_on_the_shards_is_seen(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_distributed_table("id UInt64", "id")
    clickhouse.create_table("id UInt64", "copy")

    def make():
        add_view(clickhouse, "shard_1.copying", f"{clickhouse.database}.copy",
                 source="shard_1.events")
    make()
    before_the_insert(proxy, lambda: clickhouse.execute("DROP VIEW shard_1.copying"), make)
    move(pubhouse, broker)
    assert (clickhouse.ids(), clickhouse.ids("copy")) == (ALL, ALL[::2])


def test_no_ack_goes_without_the_look(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    before_the_insert(proxy, lambda: proxy.inject(cut, is_look))
    process = pubhouse.start(batchRowCount=100, maxRetries=1, schemaRefreshSeconds=0)
    broker.publish_all(numbered(100))
    process.wait_until(lambda: process.events("stalled") or broker.acked, "a stall")
    assert not broker.acked
    proxy.heal()
    broker.wait_acked()
    assert clickhouse.ids() == ALL


def test_tables_share_a_look(pubhouse, broker, proxy, clickhouse):
    tables = [f"table_{number}" for number in range(20)]
    for table in "events", *tables:
        clickhouse.create_table("id UInt64, to String", table)
    process = pubhouse.start(batchRowCount=1, routes=[
        {"when": {"/to": table}, "table": table} for table in tables])
    gate = proxy.hold(is_look)
    broker.publish_all({"id": 1, "to": table} for table in tables)
    process.wait_until(lambda: all(map(proxy.inserts, tables)), "the INSERTs")
    assert len(gate.arrived) == 2
    gate.open()
    broker.wait_acked()
    assert len(gate.arrived) < len(tables)


@pytest.mark.parametrize("behind", ["nothing", "shards", "a view of a Null table"])
def test_a_buffer_table_is_refused(pubhouse, clickhouse, behind):
    buffer = f"Buffer({clickhouse.database}, lasting, 1, 9, 9, 9, 9, 999, 999)"
    clickhouse.create_table("id UInt64", "lasting")
    if behind == "nothing":
        clickhouse.create_table("id UInt64", engine=buffer)
    elif behind == "shards":
        clickhouse.create_distributed_table("id UInt64", "id")
        clickhouse.execute(f"CREATE OR REPLACE TABLE shard_2.events (id UInt64) ENGINE = {buffer}")
    else:
        clickhouse.create_table("id UInt64", engine="Null")
        clickhouse.create_table("id UInt64", "buffered", engine=buffer)
        add_view(clickhouse, "buffering", "buffered")
    error, = findings(pubhouse.run("check"), "error", "Buffer")
    assert f"{clickhouse.database}.lasting" in error
    assert pubhouse.run("run").status == 1


def test_a_shard_that_is_narrowed_while_running_is_an_outage(pubhouse, broker, clickhouse):
    clickhouse.create_distributed_table("id UInt64, n UInt16", "id")
    process = pubhouse.start(batchRowCount=2, maxRetries=1, schemaRefreshSeconds=1)
    clickhouse.execute("ALTER TABLE shard_2.events MODIFY COLUMN n UInt8")
    for count in 1, 2:  # the second reading has begun after that change
        clickhouse.execute(f"ALTER TABLE events MODIFY COLUMN id DEFAULT {count}")
        process.wait_until(lambda: len(process.events(msg="schema changed")) == count, "a reading")
    broker.publish_all(numbered(2, n=300))
    process.wait_until(lambda: process.events("stalled.*UInt8") or broker.acked, "a stall")
    clickhouse.execute("ALTER TABLE shard_2.events MODIFY COLUMN n UInt32")
    broker.wait_acked()
    assert clickhouse.column("SELECT n FROM events") == [300, 300]


def test_a_shard_that_is_narrowed_during_an_insert_makes_dead_letters(pubhouse, broker, proxy,
                                                                      clickhouse):
    clickhouse.create_distributed_table("id UInt64, n UInt16", "id")
    before_the_insert(
        proxy, lambda: clickhouse.execute("ALTER TABLE shard_2.events MODIFY COLUMN n UInt8"))
    pubhouse.start(batchRowCount=2)
    broker.publish_all(numbered(2, n=300))
    broker.wait_acked()
    assert ["narrowed" in error for error in clickhouse.dead_letters().values()] == [True] * 2


def test_a_narrower_shard_behind_a_view_is_refused(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.create_distributed_table("id UInt8", "id", "spread")
    clickhouse.execute("ALTER TABLE spread MODIFY COLUMN id UInt64")
    add_view(clickhouse, "spreading", "spread")
    assert findings(pubhouse.run("check"), "error", "spread, the column id is UInt64, but UInt8")


@pytest.mark.heavy
@pytest.mark.slow
@pytest.mark.parametrize("insert", ["has failed", "hangs"])
def test_a_stop_leaves_no_row_that_a_view_would_never_get(pubhouse, broker, cluster, insert):
    front = cluster.front
    front.create_table(f"id UInt64, {IDENTITY}", deduplicating=True)
    cluster.create_distributed_table("id UInt64", "id", "spread")
    add_view(front, "spreading", "spread")
    between = Proxy(front.port)
    pubhouse.settings.update(deduplicateMessages=True, shutdownSeconds=1, clickHouseUrl=between.url)
    process = pubhouse.start(batchRowCount=100)
    cluster.shards[1].kill()
    if insert == "hangs":
        between.inject(lambda request, forward: forward(request) and process.wait() and None)
    broker.publish_all(numbered(100))
    wait_until(lambda: front.count() == 100)
    assert process.stop() == 0
    assert broker.unacked_count == 0
    assert all(error.startswith("view failure") for error in front.dead_letters().values())

    between.close()
    cluster.shards[1].start()
    allow_deletes(front)
    assert pubhouse.run("replay", "--include-view-failures", clickHouseUrl=front.url).status == 0
    assert sorted(set(front.ids("spread"))) == ALL
