"""A row that a view throws on fails alone, and a view that cannot run makes no pile of copies."""

import json
import re

import pytest

from support.clickhouse import SHARDS
from support.findings import findings, statements
from support.manual import manual_grants
from support.patterns import find
from support.proxy import cut, server_error
from support.replays import IDENTITY, counts
from support.subscription import numbered

pytestmark = pytest.mark.heavy  # finding a bad row takes many trials

COUNT = 300
BAD = [0, 7, 8, 150, 299]
GOOD = [number for number in range(COUNT) if number not in BAD]
THROWS = "intDiv(100, qty) AS n"


def publish(broker):
    broker.publish_all({"id": number, "qty": int(number not in BAD)} for number in range(COUNT))


def add_view(server, name, select, columns="id UInt64, n Int64", deduplicating=True, **table):
    server.create_table(columns, name, deduplicating=deduplicating, **table)
    server.execute(f"CREATE MATERIALIZED VIEW to_{name} TO {name} AS {select}")


def dead_ids(server):
    return sorted(json.loads(payload)["id"] for payload in
                  server.column("SELECT raw_message FROM dead_letters"))


def good_ids(server, table):
    """Whether a table has a bad row depends on the order in which the server wrote them."""
    return [number for number in server.ids(table) if number not in BAD]


# The views, in the order of their creation: each has a table of its name.
LAYOUTS = {
    "two views": {"a": "SELECT id, 1 AS n FROM events", "b": f"SELECT id, {THROWS} FROM events",
                  "c": "SELECT id, 1 AS n FROM events"},
    "chain": {"a": "SELECT id, qty AS n FROM events", "b": "SELECT id, n FROM a",
              "c": "SELECT id, intDiv(1, b.n) AS n FROM b", "d": "SELECT * FROM c"},
    "two that throw": {"a": "SELECT id, if(id < 100, intDiv(1, qty), 1) AS n FROM events",
                       "b": "SELECT id, if(id < 100, 1, intDiv(1, qty)) AS n FROM events"},
    "aggregate": {"a": "SELECT id, sum(intDiv(100, qty)) AS n FROM events GROUP BY id"},
    "join": {"a": f"SELECT e.id AS id, {THROWS} FROM events AS e"
                  " LEFT JOIN other ON e.id = other.id"},
    "subquery": {"a": f"WITH r AS (SELECT * FROM events) SELECT id, {THROWS} FROM r"
                      " WHERE id NOT IN (SELECT id + 1000 FROM other)"},
    "cast": {"a": "SELECT id, if(qty > 0, '1', 'none') AS n FROM events"},
    "filter before a chain": {"a": "SELECT id, qty AS n FROM events WHERE qty OR id != 7",
                              "b": "SELECT id, 1 AS n FROM a WHERE intDiv(1, a.n) > 0",
                              "c": "SELECT id, throwIf(id = 7) AS n FROM events"},
}


@pytest.mark.parametrize("layout, engine, looks_up", [
    *((layout, "MergeTree PARTITION BY id % 5 ORDER BY id", False) for layout in LAYOUTS),
    ("two views", "Null", False), ("chain", "Null", False),
    ("two views", "MergeTree ORDER BY id", True)])
def test_the_other_rows_reach_every_table_once(pubhouse, broker, clickhouse, layout, engine,
                                               looks_up):
    clickhouse.create_table(f"id UInt64, qty Int32, {IDENTITY}", engine=engine,
                            deduplicating=engine != "Null")
    clickhouse.create_table("id UInt64", "other")
    clickhouse.execute("INSERT INTO other VALUES (7), (9)")
    for name, select in LAYOUTS[layout].items():
        add_view(clickhouse, name, select, engine="MergeTree PARTITION BY id % 3 ORDER BY id")
    publish(broker)
    process = pubhouse.start(batchRowCount=COUNT, windowSeconds=None, deduplicateMessages=looks_up)
    broker.wait_acked()
    assert dead_ids(clickhouse) == BAD
    assert all(re.match(r"view failure: view \w+\.to_", error)
               for error in clickhouse.dead_letters().values())
    for table in [*LAYOUTS[layout]] + ["events"] * (engine != "Null"):
        assert good_ids(clickhouse, table) == GOOD, table
    assert not process.events("may repeat")


@pytest.mark.parametrize("looks_up", [False, True])
def test_tables_that_do_not_deduplicate_get_them_at_most_twice(pubhouse, broker, clickhouse,
                                                               looks_up):
    clickhouse.create_table(f"id UInt64, qty Int32, {IDENTITY}")
    for name, select in LAYOUTS["two that throw"].items():
        add_view(clickhouse, name, select, deduplicating=False)
    publish(broker)
    process = pubhouse.start(batchRowCount=COUNT, windowSeconds=None, deduplicateMessages=looks_up)
    broker.wait_acked()
    assert dead_ids(clickhouse) == BAD
    for table in "events", "a", "b":
        assert good_ids(clickhouse, table) in (GOOD, sorted(GOOD * 2))
    assert process.events("may repeat", level="warn")


@pytest.mark.slow
def test_a_view_that_makes_many_blocks_loses_no_row(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    for name in "a", "z":  # one of them comes first, whatever the server's order is
        add_view(clickhouse, name, "SELECT id, n FROM events ARRAY JOIN range(4000) AS n")
    add_view(clickhouse, "m", f"SELECT id, {THROWS} FROM events WHERE NOT sleep(0.1)")
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None, maxInsertBlockSize=1000)
    broker.wait_acked()
    assert dead_ids(clickhouse) == BAD
    for name in "a", "z":
        assert clickhouse.rows(f"SELECT count(), uniqExact(id, n) FROM {name}"
                               f" WHERE id NOT IN {BAD}") == [(4000 * len(GOOD),) * 2]


def add_chain(server, width: int, length: int, select: str = "*") -> None:
    """Only the last view, `end`, throws."""
    columns = "id UInt64, qty Int32, " + ", ".join(
        f"a_column_with_a_long_name_{n} Nullable(String)" for n in range(width))
    server.create_table(columns, deduplicating=True)
    names = ["events", *(f"link_{n}" for n in range(length))]
    for source, name in zip(names, names[1:]):
        add_view(server, name, f"SELECT {select} FROM {source}", columns)
    add_view(server, "end", f"SELECT id, {THROWS} FROM {names[-1]}")


def test_a_chain_of_wide_views_is_tried(pubhouse, broker, clickhouse):
    add_chain(clickhouse, 600, 3)
    broker.publish_all({"id": number, "qty": number} for number in range(2))
    process = pubhouse.start(batchRowCount=2)
    broker.wait_acked()
    assert (dead_ids(clickhouse), clickhouse.ids("end")) == ([0], [1])
    assert not process.events("takes its batch")


def test_a_trial_is_spared_what_cannot_throw(pubhouse, broker, proxy, clickhouse):
    columns = "id UInt64, qty Int32, idle UInt8 DEFAULT 7"
    clickhouse.create_table(columns, deduplicating=True)
    add_view(clickhouse, "a", "WITH r AS (SELECT * FROM events) SELECT r.* FROM r", columns)
    add_view(clickhouse, "b", f"SELECT id, {THROWS} FROM a")
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    trials = [request.sql for request in proxy.requests if "pubhouse_rows" in request.sql]
    assert dead_ids(clickhouse) == BAD and trials and not any("`idle`" in sql for sql in trials)
    assert sum(sql.startswith("EXPLAIN") for sql in trials) <= len(BAD) + 1


LONG_SELECT = f"* REPLACE (qty * (length('{'x' * 100_000}') > 0) AS qty)"


def test_a_chain_of_long_views_is_tried(pubhouse, broker, clickhouse):
    add_chain(clickhouse, 1, 3, LONG_SELECT)
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    assert (dead_ids(clickhouse), good_ids(clickhouse, "end")) == (BAD, GOOD)


def test_a_view_whose_trial_the_profile_forbids_is_named(pubhouse, clickhouse):
    clickhouse.add_user("limited", locked=["max_query_size"])
    add_chain(clickhouse, 1, 3, LONG_SELECT)
    assert findings(pubhouse.run("check", clickHouseUsername="limited"), "warning",
                    "takes its batch")


@pytest.mark.parametrize("select, columns", [
    ("*", "id UInt64, qty Int32, text String, CONSTRAINT positive CHECK qty > 0"),
    ("*", "id UInt64, qty Int32, text String, n Int64 MATERIALIZED intDiv(1, qty)"),
    ("*", "id UInt64, qty Int32, text Int8"),
    ("id, intDiv(1, tuple(*).2) AS n", "id UInt64, n Int64"),
    ("id, intDiv(1, plus(COLUMNS('^q'), 0)) AS n", "id UInt64, n Int64")])
def test_a_column_that_no_view_names_can_be_at_fault(pubhouse, broker, clickhouse, select, columns):
    clickhouse.create_table("id UInt64, qty Int32, text String", deduplicating=True)
    add_view(clickhouse, "a", f"SELECT {select} FROM events", columns)
    broker.publish_all([{"id": 0, "qty": 0, "text": "none"}, {"id": 1, "qty": 1, "text": "1"}])
    pubhouse.start(batchRowCount=2)
    broker.wait_acked()
    assert (dead_ids(clickhouse), clickhouse.ids("a")) == ([0], [1])


@pytest.mark.slow
def test_a_trial_that_always_times_out_is_given_up(pubhouse, broker, proxy, clickhouse):
    add_chain(clickhouse, 1, 0)
    proxy.hold(lambda request: "pubhouse_rows" in request.sql, then=cut)
    publish(broker)
    process = pubhouse.start(batchRowCount=COUNT, windowSeconds=None, insertTimeoutSeconds=2)
    broker.wait_acked()
    assert len(dead_ids(clickhouse)) == COUNT and process.events("takes too long", level="warn")


def test_a_profile_that_may_cut_blocks_costs_the_token(pubhouse, broker, proxy, clickhouse):
    name = "min_insert_block_size_rows_for_materialized_views"
    clickhouse.add_user("locked", settings={name: 10}, locked=[name])
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    add_view(clickhouse, "a", f"SELECT id, {THROWS} FROM events")
    publish(broker)
    process = pubhouse.start(batchRowCount=COUNT, windowSeconds=None, clickHouseUsername="locked")
    broker.wait_acked()
    assert (dead_ids(clickhouse), clickhouse.ids("a")) == (BAD, GOOD)
    assert len({request.token for request in proxy.inserts()}) == 2
    assert process.events("new token; rows may repeat")


@pytest.mark.parametrize("spare", ["", ", a UInt8 DEFAULT 1, b UInt8 DEFAULT 2"])
def test_a_trial_computes_what_the_tables_would(pubhouse, broker, clickhouse, spare):
    clickhouse.create_table(
        f"id UInt64, qty Int32 DEFAULT 1, twice Int32 MATERIALIZED 2 * qty{spare}",
        deduplicating=True)
    add_view(clickhouse, "a", "SELECT id, intDiv(4, twice) AS n FROM events",
             "id UInt64, n Int64, m Int64 MATERIALIZED intDiv(1, n), CONSTRAINT big CHECK n > 0")
    quantities = {3: {"qty": 0}, 5: {"qty": 3}, 6: {"qty": -1}, 8: {"qty": 1}}
    broker.publish_all({"id": number, **quantities.get(number, {})} for number in range(10))
    pubhouse.start(batchRowCount=10)
    broker.wait_acked()
    assert (dead_ids(clickhouse), clickhouse.ids("a")) == ([3, 5, 6], [0, 1, 2, 4, 7, 8, 9])


def test_a_view_on_the_shards_is_tried_too(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64, qty Int32", "id")
    for shard in cluster.shards:
        add_view(shard, "a", f"SELECT id, {THROWS} FROM events_local")
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    assert (dead_ids(cluster.front), good_ids(cluster.front, "events")) == (BAD, GOOD)
    assert sorted(sum((good_ids(shard, "a") for shard in cluster.shards), [])) == GOOD


def test_so_are_the_constraints_of_shards_behind_a_view(pubhouse, broker, cluster):
    front = cluster.front
    front.create_table("id UInt64, qty Int32", deduplicating=True)
    cluster.create_distributed_table("id UInt64, qty Int32", "id", "spread")
    for shard in cluster.shards:
        shard.execute("ALTER TABLE spread_local ADD CONSTRAINT some CHECK qty > 0")
    front.execute("CREATE MATERIALIZED VIEW spreading TO spread AS SELECT * FROM events")
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    assert (dead_ids(front), good_ids(front, "events"), front.ids("spread")) == (BAD, GOOD, GOOD)
    assert all(error.startswith("view failure") for error in front.dead_letters().values())


def test_likewise_where_the_shard_is_the_server_itself(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    clickhouse.create_distributed_table("id UInt64, qty Int32", "id", "spread")
    for shard in SHARDS:
        clickhouse.execute(f"ALTER TABLE {shard}.spread ADD CONSTRAINT some CHECK qty > 0")
    clickhouse.execute("CREATE MATERIALIZED VIEW spreading TO spread AS SELECT * FROM events")
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    assert (dead_ids(clickhouse), good_ids(clickhouse, "events")) == (BAD, GOOD)
    assert sorted(set(clickhouse.ids("spread"))) == GOOD


@pytest.mark.parametrize("columns, engine, select", [
    ("n Int32", "MergeTree PARTITION BY intDiv(1, n) ORDER BY id", "qty AS n"),
    ("n Int32", "MergeTree ORDER BY (id, intDiv(1, n)) TTL toDate(40000 + id)", "qty AS n"),
    ("n Int32, INDEX i (id, intDiv(1, n)) TYPE minmax", "MergeTree ORDER BY id", "qty AS n"),
    ("n Int8", "CollapsingMergeTree(n) ORDER BY id", "qty AS n"),
    ("n UInt8", "ReplacingMergeTree(id, n) ORDER BY tuple(id)", "if(qty > 0, 0, 2) AS n"),
    ("n Int32", "MergeTree ORDER BY id TTL toDate(40000 + id) RECOMPRESS CODEC(ZSTD(2)),"
                " toDate(40000) + intDiv(1, n) DELETE WHERE id = 1", "qty AS n"),
    ("n Int32, m Int8 TTL toDate(40000) + intDiv(1, n)", "MergeTree ORDER BY id", "qty AS n"),
    ("n Int32, PROJECTION p (SELECT id, sum(intDiv(1, n)) GROUP BY id)", "MergeTree ORDER BY id",
     "qty AS n"),
    ("n Nested(a UInt8, b UInt8)", "MergeTree ORDER BY id", "[1] AS `n.a`, range(qty) AS `n.b`")])
def test_a_row_that_a_views_table_refuses_fails_alone(pubhouse, broker, clickhouse, columns, engine,
                                                      select):
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    add_view(clickhouse, "a", f"SELECT id, {select} FROM events", f"id UInt64, {columns}",
             engine=engine)
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None, maxRetries=0)
    broker.wait_acked()
    assert (dead_ids(clickhouse), clickhouse.ids("a")) == (BAD, GOOD)


def test_a_batch_in_which_no_row_fails_alone_fails_whole(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    add_view(clickhouse, "a", "SELECT 1 AS id, throwIf(count() > 3) AS n FROM events")
    broker.publish_all(numbered(10))
    pubhouse.start(batchRowCount=10)
    broker.wait_acked()
    assert (dead_ids(clickhouse), len(proxy.inserts())) == (list(range(10)), 1)


def test_a_replay_adds_no_copy_of_a_row_that_still_throws(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    add_view(clickhouse, "a", f"SELECT id, {THROWS} FROM events")
    publish(broker)
    process = pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    process.stop()
    before = clickhouse.ids()
    clickhouse.execute("ALTER TABLE to_a MODIFY QUERY SELECT id, intDiv(1, id) AS n FROM events")
    replay = pubhouse.run("replay", "--include-view-failures")
    assert counts(replay)["still failing"] == 1
    assert clickhouse.ids() == sorted(before + BAD[1:])
    assert clickhouse.ids("a") == list(range(1, COUNT))


# ---- Errors that pubhouse does not know ----

ODD_TYPE = "SELECT id, j.n::Int64 AS n FROM events"


def publish_odd_types(clickhouse, broker, odd: list[int]):
    if clickhouse.version < (24, 10):
        pytest.skip("this server cannot read JSON as a string in RowBinary")
    broker.publish_all({"id": number, "j": {"n": [1] if number in odd else 1}}
                       for number in range(COUNT))


@pytest.mark.parametrize("where", ["the table", "its shards"])
def test_a_row_with_another_json_type_fails_alone(pubhouse, broker, clickhouse, where):
    publish_odd_types(clickhouse, broker, BAD)
    if where == "the table":
        clickhouse.create_table("id UInt64, j JSON")
        add_view(clickhouse, "a", ODD_TYPE)
    else:
        clickhouse.create_distributed_table("id UInt64, j JSON", "id")
        clickhouse.create_table("id UInt64, n Int64", "a")
        for shard in SHARDS:
            clickhouse.execute(f"CREATE MATERIALIZED VIEW {shard}.to_a TO {clickhouse.database}.a"
                               f" AS {ODD_TYPE.replace('events', shard + '.events')}")
    process = pubhouse.start(batchRowCount=COUNT)
    broker.wait_acked()
    assert (dead_ids(clickhouse), good_ids(clickhouse, "a")) == (BAD, GOOD)
    assert len(good_ids(clickhouse, "events")) <= 2 * len(GOOD)
    assert "Illegal type" not in process.stderr


def test_a_view_that_throws_on_every_row_makes_no_pile_of_copies(pubhouse, broker, clickhouse):
    publish_odd_types(clickhouse, broker, list(range(COUNT)))
    clickhouse.create_table("id UInt64, j JSON")
    add_view(clickhouse, "a", ODD_TYPE)
    process = pubhouse.start(batchRowCount=COUNT, maxRetries=2)
    process.wait_event("stalled")
    clickhouse.execute("ALTER TABLE to_a MODIFY QUERY SELECT id, 1 AS n FROM events")
    broker.wait_acked()
    assert (clickhouse.ids("a"), dead_ids(clickhouse)) == (list(range(COUNT)), [])
    assert clickhouse.count() <= 2 * COUNT


# ---- Views that cannot run ----

def test_a_broken_view_costs_two_copies(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.create_table("id UInt64, n UInt8", "joined")
    add_view(clickhouse, "a", "SELECT id, n FROM events LEFT JOIN joined USING id")
    process = pubhouse.start(batchRowCount=3, maxRetries=2)
    clickhouse.execute("ALTER TABLE joined RENAME COLUMN n TO m")
    broker.publish_all(numbered(3))
    process.wait_event("stalled")
    clickhouse.execute("ALTER TABLE joined RENAME COLUMN m TO n")
    broker.wait_acked()
    assert clickhouse.ids("a") == [0, 1, 2] and clickhouse.count() <= 6


def be_user(pubhouse, server, grants):
    server.add_user("pubhouse", grants=[f"INSERT ON {server.database}.{table}"
                                        for table in ("events", "dead_letters")] + grants)
    pubhouse.settings["clickHouseUsername"] = "pubhouse"


def grants_in(found):
    return [find(r"\AGRANT (.*) TO `pubhouse`;\Z", statement)[1]
            for finding in found for statement in statements(finding)]


@pytest.mark.parametrize("security, kind", [
    ("", "error"), ("DEFINER = default SQL SECURITY DEFINER", "warning")], ids=["plain", "definer"])
def test_check_names_each_grant_that_views_need(pubhouse, broker, clickhouse, security, kind):
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    clickhouse.create_table("id UInt64, k UInt8", "other")
    clickhouse.execute("CREATE DICTIONARY known (id UInt64, k UInt8) PRIMARY KEY id LAYOUT(FLAT())"
                       f" SOURCE(CLICKHOUSE(DB '{clickhouse.database}' TABLE 'other')) LIFETIME(0)")
    for name, select in [
            ("a", "SELECT id, qty + k AS n FROM events LEFT JOIN other USING id"),
            ("b", "SELECT id, intDiv(dictGet('known', 'k', id), a.n) AS n FROM a")]:
        clickhouse.create_table("id UInt64, n Int64", name, deduplicating=True)
        clickhouse.execute(f"CREATE MATERIALIZED VIEW to_{name} TO {name} {security} AS {select}")
    grants = [f"SHOW TABLES ON {clickhouse.database}.*"]
    be_user(pubhouse, clickhouse, grants)
    assert pubhouse.run("check").status == (kind == "error")
    while lacking := grants_in(findings(pubhouse.run("check"), kind, "its view")):
        assert not set(lacking) & set(grants)
        be_user(pubhouse, clickhouse, grants := grants + lacking)

    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    assert (dead_ids(clickhouse), clickhouse.ids("b")) == (BAD, GOOD)


def test_check_names_a_long_grant_whole(pubhouse, clickhouse):
    names = [f"a_column_with_quite_a_long_name_{number}" for number in range(30)]
    clickhouse.create_table("id UInt64, " + ", ".join(f"{name} UInt8" for name in names))
    clickhouse.create_table("n UInt64", "sums")
    clickhouse.execute("CREATE MATERIALIZED VIEW to_sums TO sums AS"
                       f" SELECT arraySum([{', '.join(names)}]) AS n FROM events")
    grants = [f"SHOW TABLES ON {clickhouse.database}.*"]
    be_user(pubhouse, clickhouse, grants)
    be_user(pubhouse, clickhouse,
            grants + grants_in(findings(pubhouse.run("check"), "error", "its view")))
    assert pubhouse.run("check").status == 0


def test_a_view_that_cannot_be_seen_takes_its_batch_and_the_grant_is_named(pubhouse, broker,
                                                                           clickhouse):
    clickhouse.create_table("id UInt64, qty Int32")
    add_view(clickhouse, "a", f"SELECT id, {THROWS} FROM events")
    be_user(pubhouse, clickhouse, [f"SELECT ON {clickhouse.database}.events"])
    publish(broker)
    process = pubhouse.start(batchRowCount=COUNT, windowSeconds=None, insertDeduplicate=False)
    broker.wait_acked()
    assert dead_ids(clickhouse) == clickhouse.ids() == list(range(COUNT))
    assert process.events("takes its batch.*GRANT SHOW TABLES", level="warn")


@pytest.mark.parametrize("sees_views", [False, True])
def test_a_view_that_lacks_a_grant_costs_two_copies(pubhouse, broker, clickhouse, sees_views):
    grants = [f"SHOW TABLES ON {clickhouse.database}.*"] * sees_views
    clickhouse.create_table("id UInt64")
    be_user(pubhouse, clickhouse, grants)
    process = pubhouse.start(batchRowCount=3, maxRetries=2)
    add_view(clickhouse, "a", "SELECT id, 1 AS n FROM events")
    broker.publish_all(numbered(3))
    process.wait_event("stalled.*SELECT")
    be_user(pubhouse, clickhouse, [*grants, f"SELECT(id) ON {clickhouse.database}.events"])
    broker.wait_acked()
    assert clickhouse.ids("a") == [0, 1, 2] and clickhouse.count() <= 6


# ---- The manual's grants, and no more ----

@pytest.mark.parametrize("layout, uses", [
    ("plain", []),
    ("defaults", ["DEFAULT"]),
    ("lookups", ["deduplicateMessages"]),
    ("views", ["materialized views"]),
    ("Null", ["materialized views"]),
    ("shards", ["Distributed"]),
    ("view into shards", ["materialized views", "Distributed"]),
    ("own shard", ["materialized views", "Distributed"]),
])
def test_a_layout_works_with_the_manuals_grants(pubhouse, broker, clickhouse, request, layout,
                                                uses):
    columns, server, stores = f"id UInt64, qty Int32, {IDENTITY}", clickhouse, ["events"]
    check = "CONSTRAINT some CHECK qty != 0"
    if layout == "own shard":  # rows for the server that takes the INSERT go in as the user
        cluster = request.getfixturevalue("cluster")
        cluster.create_distributed_table(columns, "id")
        for shard in cluster.shards:
            add_view(shard, "a", f"SELECT id, {THROWS} FROM events_local")
        server = cluster.shards[0]
        server.create_dead_letter_table()
        pubhouse.use_clickhouse(server)
    elif layout == "shards":
        server.create_distributed_table(f"{columns}, {check}", "id")
    elif "materialized views" in uses:
        server.create_table(columns, deduplicating=layout != "Null",
                            engine="Null" if layout == "Null" else "MergeTree ORDER BY id")
        for name, select in LAYOUTS["chain"].items():
            add_view(server, name, select)
        stores = [*LAYOUTS["chain"]]
        if layout == "view into shards":
            server.create_distributed_table("id UInt64", "id", "spread")
            server.execute("CREATE MATERIALIZED VIEW spreading TO spread AS SELECT id FROM events")
            stores.append("spread")
    else:
        if layout == "defaults":
            columns += ", a UInt8 DEFAULT 1, b UInt8 DEFAULT 2, c UInt8 DEFAULT 3"
        server.create_table(f"{columns}, {check}", deduplicating=True)
    be_user(pubhouse, server, manual_grants(server.database, uses))
    pubhouse.settings["deduplicateMessages"] = layout == "lookups"

    checked = pubhouse.run("check")
    assert checked.status == 0 and "GRANT" not in checked.output
    publish(broker)
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None)
    broker.wait_acked()
    assert dead_ids(server) == BAD
    for table in stores:
        assert good_ids(server, table) == GOOD, table


# ---- Shards ----

def test_rows_too_deep_for_a_shard_fail_alone(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64, j JSON", "id")
    deep = [b'{"id":%d,"j":{"a":%s1%s}}' % (n, b"[" * 440, b"]" * 440) for n in (100, 101)]
    broker.publish_all([*deep, *numbered(4, j={"a": 1})])
    pubhouse.start(batchRowCount=6)
    broker.wait_acked()
    assert set(cluster.front.dead_letters()) == set(deep)
    assert set(cluster.front.ids()) == {0, 1, 2, 3}


FROM_SHARD = server_error(9999, "Received from shard:9000. DB::Exception: Unheard of")


def has_text(text):
    return lambda request: request.has_rows and request.names("events") and text in request.body


def test_rows_that_a_shard_fails_on_in_an_unknown_way_fail_alone(pubhouse, broker, proxy,
                                                                 clickhouse):
    clickhouse.create_distributed_table("id UInt64, text String", "id")
    proxy.inject(FROM_SHARD, has_text(b"poison"))
    broker.publish_all({"id": n, "text": "poison" if n in (3, 11) else ""} for n in range(20))
    pubhouse.start(batchRowCount=20, maxRetries=1)
    broker.wait_acked()
    assert dead_ids(clickhouse) == [3, 11]
    assert clickhouse.ids() == [n for n in range(20) if n not in (3, 11)]


def test_one_shard_that_fails_on_every_row_is_an_outage(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_distributed_table("id UInt64, text String", "id")
    proxy.inject(FROM_SHARD, has_text(b"second"))
    broker.publish_all({"id": n, "text": ["first", "second"][n % 2]} for n in range(60))
    process = pubhouse.start(batchRowCount=60, maxRetries=1)
    process.wait_until(lambda: process.events("stalled") or not broker.unacked_count, "a stall")
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == (list(range(60)), {})
