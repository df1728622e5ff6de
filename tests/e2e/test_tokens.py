"""An INSERT carries a deduplication token wherever that cannot lose rows, and nowhere else."""

import signal

import pytest

from support.findings import findings, statements
from support.proxy import any_request, drop_settings, lose_reply
from support.subscription import numbered


def add_view(server, name, target, select="SELECT id FROM events"):
    server.execute(f"CREATE MATERIALIZED VIEW {name} TO {target} AS {select}")


def move(pubhouse, broker, count=100, **settings):
    process = pubhouse.start(batchRowCount=count, **settings)
    broker.publish_all(numbered(count))
    broker.wait_acked()
    return process


def test_two_views_into_one_distributed_table(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_distributed_table("id UInt64", "id", "spread")
    add_view(clickhouse, "low", "spread", "SELECT id FROM events WHERE id < 50")
    add_view(clickhouse, "high", "spread", "SELECT id FROM events WHERE id >= 50")
    process = move(pubhouse, broker)
    assert clickhouse.ids("spread") == list(range(100))
    assert process.events("spread.*no token", level="warn")


def test_without_a_token_equal_batches_are_both_stored(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_distributed_table("id UInt64", "rand() * 0", "spread")
    add_view(clickhouse, "copying", "spread")
    pubhouse.start(batchRowCount=1)
    broker.publish_all([{"id": 7}] * 2)
    broker.wait_acked()
    assert clickhouse.ids() == clickhouse.ids("spread") == [7, 7]


@pytest.mark.parametrize("columns, select, key", [
    ("", "id", "rand()"),
    ("", "id, rand() AS k", "k"),
    ("", "id, r + 1 AS k FROM (SELECT id, rand() AS r", "intHash32(k)"),
    (", r UInt32 MATERIALIZED rand()", "id, r AS k", "k"),
], ids=["key", "view", "subquery", "column"])
def test_a_view_into_random_shards_loses_nothing_on_a_retry(pubhouse, broker, proxy, clickhouse,
                                                            columns, select, key):
    def stored_by_one_shard(request, forward):
        forward(request)
        clickhouse.execute("TRUNCATE TABLE shard_2.spread")

    clickhouse.create_table("id UInt64" + columns, deduplicating=True)
    clickhouse.create_distributed_table("id UInt64, k UInt64", key, "spread")
    add_view(clickhouse, "copying", "spread",
             f"SELECT {select} FROM events" + ")" * select.count("(SELECT"))
    proxy.inject(stored_by_one_shard, times=1)
    move(pubhouse, broker)
    assert set(clickhouse.ids("spread")) == set(range(100))


def test_a_view_with_a_table_of_its_own_is_followed(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_distributed_table("id UInt64", "id", "spread")
    clickhouse.execute("CREATE MATERIALIZED VIEW `a TO b.c` ENGINE = Distributed(two_shards, '',"
                       " spread, rand()) AS SELECT id FROM events")
    assert findings(pubhouse.run("check"), "warning", "random")


def test_the_token_stays_where_each_shard_gets_one_insert(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, at DateTime DEFAULT now()", deduplicating=True)
    clickhouse.create_table("id UInt64", "local", deduplicating=True)
    for name in "first", "second":
        clickhouse.create_distributed_table("id UInt64, seen DateTime", "id", name)
        add_view(clickhouse, f"to_{name}", name, "SELECT now() AS seen, id FROM events")
    add_view(clickhouse, "low", "local", "SELECT id FROM events WHERE id < 50")
    add_view(clickhouse, "high", "local", "SELECT id FROM events WHERE id >= 50")
    proxy.inject(lose_reply, times=1)
    process = move(pubhouse, broker)
    for table in "events", "local", "first", "second":
        assert clickhouse.ids(table) == list(range(100))
    assert not process.events("token")


@pytest.mark.parametrize("has_shards", [False, True], ids=["view", "shards"])
def test_what_cannot_be_seen_costs_the_token_until_the_grant_is_given(pubhouse, broker, proxy,
                                                                      clickhouse, has_shards):
    if has_shards:
        clickhouse.create_distributed_table("id UInt64", "id")
    else:
        clickhouse.create_table("id UInt64", deduplicating=True)
        clickhouse.create_table("id UInt64", "copy", deduplicating=True)
        add_view(clickhouse, "copying", "copy")
    grants = [f"INSERT, SELECT ON {clickhouse.database}.{name}"
              for name in ("events", "dead_letters")]
    clickhouse.add_user("writer", grants=grants)
    pubhouse.settings["clickHouseUsername"] = "writer"
    warning, = findings(pubhouse.run("check"), "warning", "no token")
    assert "deduplicateMessages" in warning

    grant, = statements(warning)
    assert grant.endswith(" TO `writer`;")
    clickhouse.add_user("writer", grants=[
        *grants, grant.removeprefix("GRANT ").removesuffix(" TO `writer`;")])
    assert not move(pubhouse, broker).events("no token")
    assert proxy.inserts()[0].token


@pytest.mark.heavy
def test_a_view_that_is_added_later_is_noticed(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_distributed_table("id UInt64", "id", "spread")
    add_view(clickhouse, "low", "spread", "SELECT id FROM events WHERE id < 50")
    process = pubhouse.start(batchRowCount=100, schemaRefreshSeconds=1)
    add_view(clickhouse, "high", "spread", "SELECT id FROM events WHERE id >= 50")
    process.wait_event("no longer carry a token", level="warn")
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert clickhouse.ids("spread") == list(range(100))
    clickhouse.execute("DROP VIEW high")
    process.signal(signal.SIGHUP)
    process.wait_event("carry a token from now on")


@pytest.mark.parametrize("looks_up", [False, True])
@pytest.mark.usefixtures("query_log")
def test_a_gateway_cannot_take_the_settings_away(pubhouse, broker, proxy, clickhouse, looks_up):
    def drop_settings_and_reply(request, forward):
        drop_settings(request, forward)

    identity = ", _message_id String, _publish_time DateTime" if looks_up else ""
    clickhouse.create_table("id UInt64, j JSON" + identity, deduplicating=True)
    proxy.inject(drop_settings_and_reply, times=1)
    proxy.inject(drop_settings, any_request)
    pubhouse.start(batchRowCount=1, deduplicateMessages=looks_up,
                   clickHouseSettings={"log_comment": "it's \\"})
    broker.publish_all([{"id": 7, "j": {"a": 1}}] * 10)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, j FROM events") == [(7, {"a": 1})] * 10
    assert set(clickhouse.logged_inserts("Settings['async_insert'], log_comment")) == {
        ("0", "it's \\")}
