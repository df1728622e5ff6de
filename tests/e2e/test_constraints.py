"""The rows that violate a CHECK constraint are found with one query, where that is exact."""

import pytest

from support.proxy import answer

COUNT = 300


def run(pubhouse, broker, clickhouse, columns, fields, **settings):
    """Returns the ids that became dead letters, having checked that all others are rows."""
    clickhouse.create_table(f"id UInt64, {columns}")
    broker.publish_all({"id": number, **fields(number)} for number in range(COUNT))
    pubhouse.start(batchRowCount=COUNT, windowSeconds=None, **settings)
    broker.wait_acked()
    dead = clickhouse.column(
        "SELECT JSONExtractUInt(raw_message, 'id') AS id FROM dead_letters ORDER BY id")
    assert sorted(clickhouse.ids() + dead) == list(range(COUNT))
    return dead


@pytest.mark.parametrize("columns", [
    "qty Int32, CONSTRAINT positive CHECK qty > 0",
    "qty Int32, note String DEFAULT 'x', CONSTRAINT other CHECK id < 999,"
    " CONSTRAINT hint ASSUME id < 5, CONSTRAINT `positive, (or so` CHECK qty IN (1, 2)",
    "qty LowCardinality(String), j JSON, CONSTRAINT positive CHECK has(['1', '%),'], qty)",
], ids=["plain", "among others", "odd text"])
def test_half_of_a_batch_costs_one_more_insert(pubhouse, broker, proxy, clickhouse, columns):
    clickhouse.add_user("writer", grants=[f"INSERT ON {clickhouse.database}.*"])
    dead = run(pubhouse, broker, clickhouse, columns, lambda n: {"qty": n % 2, "j": {"a": n}},
               clickHouseUsername="writer")
    assert dead == list(range(0, COUNT, 2))
    assert len(proxy.inserts()) == 2
    assert all("positive" in error for error in clickhouse.dead_letters().values())


def test_each_row_gets_the_constraint_that_it_violates(pubhouse, broker, proxy, clickhouse):
    run(pubhouse, broker, clickhouse,
        "CONSTRAINT not_by_7 CHECK id % 7 != 6, CONSTRAINT small CHECK id < 200", lambda n: {})
    errors = clickhouse.dead_letters()
    assert "not_by_7" in errors[b'{"id": 6}'] and "small" in errors[b'{"id": 200}']
    assert len(proxy.inserts()) == 3


@pytest.mark.parametrize("columns", [
    "qty Int32 DEFAULT 1, CONSTRAINT positive CHECK qty > 0",
    "qty Nullable(Int32), n Int32 MATERIALIZED ifNull(qty, 1), CONSTRAINT positive CHECK n > 0",
], ids=["default", "materialized"])
def test_a_column_that_the_server_computes_is_not_guessed(pubhouse, broker, clickhouse, columns):
    dead = run(pubhouse, broker, clickhouse, columns, lambda n: {"qty": 0} if n < 2 else {})
    assert dead == [0, 1]


@pytest.mark.parametrize("reply", [answer(403), answer(200), answer(200, "\1" * COUNT)],
                         ids=["refused", "empty", "wrong"])
def test_a_search_that_fails_falls_back_to_splitting(pubhouse, broker, proxy, clickhouse, reply):
    proxy.inject(reply, lambda request: "pubhouse_rows" in request.sql)
    dead = run(pubhouse, broker, clickhouse, "CONSTRAINT lucky CHECK id % 100 != 13", lambda n: {})
    assert dead == [13, 113, 213]
