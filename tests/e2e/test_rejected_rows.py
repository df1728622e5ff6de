"""The server refuses an INSERT for what is in it: only the rows at fault are given up."""

import json

import pytest

from support.proxy import lose_reply, rows_for, server_error
from support.subscription import numbered

POSITIVE = "id UInt64, qty Int32, CONSTRAINT positive CHECK qty > 0"


def dead_ids(clickhouse):
    return clickhouse.column("SELECT JSONExtractUInt(raw_message, 'id') AS id FROM dead_letters"
                             " ORDER BY id")


@pytest.mark.parametrize("columns, good, bad, reason", [
    (POSITIVE, "1", "0", "positive"),
    ("id UInt64, qty JSON(n UInt8)", '{"n": 1}', '{"n": "many (at row 1)"}', "many"),
    ("id UInt64, qty JSON", '{"n": 1}', '{"a.b": 1, "a": {"b": 2}}', "a.b"),
    ("id UInt64, qty Int32, each Int32 MATERIALIZED intDiv(100, qty)", "1", "0", "zero"),
    ("id UInt64, qty String, n UInt8 DEFAULT toUInt8(qty)", '"1"', '"violated at row 1"', "parse"),
    ("id UInt64, qty String, n UInt32 MATERIALIZED toUInt32(qty)", '"1"', '""', "eof"),
    ("id UInt64, qty String, CONSTRAINT c CHECK toDecimal32(qty, 1) > 0", '"1"', '""', "eof"),
    ("id UInt64, qty JSON(n Array(UInt8))", '{"n": [1]}', '{"n": "[1,"}', "[1,"),
], ids=["constraint", "typed path", "repeated path", "materialized", "default", "end of input",
        "end of input in a constraint", "end of input in a path"])
def test_one_rejected_row_in_1000(pubhouse, broker, clickhouse, columns, good, bad, reason):
    clickhouse.create_table(columns)
    broker.publish_all(f'{{"id": {number}, "qty": {bad if number == 617 else good}}}'
                       for number in range(1000))
    pubhouse.start(batchRowCount=1000)
    broker.wait_acked()
    assert clickhouse.ids() == [number for number in range(1000) if number != 617]
    assert dead_ids(clickhouse) == [617]
    error, = clickhouse.dead_letters().values()
    assert reason in error and "\n" not in error


@pytest.mark.parametrize("count, rejected", [
    (1, [0]), (20, list(range(20))), (100, [0, 1, 50, 98, 99])], ids=["alone", "all", "scattered"])
def test_exactly_the_rejected_rows_are_given_up(pubhouse, broker, clickhouse, count, rejected):
    clickhouse.create_table(POSITIVE, deduplicating=True)
    broker.publish_all({"id": number, "qty": int(number not in rejected)}
                       for number in range(count))
    pubhouse.start(batchRowCount=count)
    broker.wait_acked()
    assert dead_ids(clickhouse) == rejected
    assert clickhouse.ids() == [number for number in range(count) if number not in rejected]


def test_a_profile_with_small_blocks_does_not_repeat_rows(pubhouse, broker, clickhouse):
    clickhouse.create_table(POSITIVE)
    clickhouse.add_user("small", settings={
        "max_insert_block_size": 10, "min_insert_block_size_rows": 10,
        "min_insert_block_size_bytes": 1})
    broker.publish_all({"id": number, "qty": int(number != 95)} for number in range(100))
    pubhouse.start(batchRowCount=100, clickHouseUsername="small")
    broker.wait_acked()
    assert dead_ids(clickhouse) == [95]
    assert clickhouse.ids() == [number for number in range(100) if number != 95]


def test_an_unknown_code_gets_its_retries_before_a_row_is_blamed(pubhouse, broker, proxy,
                                                                 clickhouse):
    clickhouse.create_table("id UInt64, text String")
    proxy.inject(server_error(31999, "Something new"),
                 lambda request: rows_for("events")(request) and b"poison" in request.body)
    broker.publish_all([*numbered(3, text="fine"), {"id": 3, "text": "poison"}])
    pubhouse.start(batchRowCount=4, maxRetries=1)
    broker.wait_acked()
    first, second, *_ = proxy.inserts()
    assert (first.token, first.body) == (second.token, second.body)
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0, 1, 2], [3])
    assert "Something new" in clickhouse.value("SELECT error_message FROM dead_letters")


@pytest.mark.parametrize("code", [31999, 469])
def test_no_row_is_blamed_while_an_empty_insert_fails_too(pubhouse, broker, proxy, clickhouse,
                                                          code):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=2, maxRetries=1)
    proxy.inject(server_error(code), lambda request: request.is_insert and request.names("events"))
    broker.publish_all(numbered(2))
    process.wait_event(level="error")
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0, 1], [])


def test_a_rejection_after_a_lost_reply_warns_of_repeats(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(POSITIVE)
    proxy.inject(lose_reply, times=1)
    broker.publish_all([{"id": 0, "qty": 1}, {"id": 1, "qty": 0}])
    process = pubhouse.start(batchRowCount=2)
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0], [1])
    assert proxy.inserts()[0].token != proxy.inserts()[-1].token
    assert process.events("repeat", level="warn")


@pytest.mark.heavy
@pytest.mark.parametrize("locked", [[], ["max_partitions_per_insert_block"]])
@pytest.mark.usefixtures("query_log")
def test_a_batch_may_span_150_partitions(pubhouse, broker, clickhouse, locked):
    clickhouse.create_table("id UInt64, day Date", engine="MergeTree PARTITION BY day ORDER BY id")
    clickhouse.add_user("writer", locked=locked)
    broker.publish_all({"id": number, "day": 20_000 + number} for number in range(150))
    process = pubhouse.start(batchRowCount=150, clickHouseUsername="writer")
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == (list(range(150)), [])
    assert (len(clickhouse.logged_inserts("written_rows")) > 1) == bool(locked)
    assert process.events("partitions", level="warn")


def test_a_batch_over_the_memory_limit_is_split(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, text String")
    broker.publish_all(numbered(300, text="x" * 100_000))
    process = pubhouse.start(windowSeconds=None, batchRowCount=300, maxBufferedBytes="512MiB",
                             clickHouseSettings={"max_memory_usage": 30_000_000})
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == (list(range(300)), [])
    assert process.events("memory")


@pytest.fixture
def view(clickhouse):
    clickhouse.create_table("id UInt64, qty Int32", deduplicating=True)
    clickhouse.create_table("id UInt64, share Int32", "shares", deduplicating=True)
    clickhouse.execute("CREATE MATERIALIZED VIEW sharing TO shares"
                       " AS SELECT id, intDiv(100, qty) AS share FROM events")


def test_a_view_that_throws_never_splits_the_batch(pubhouse, broker, proxy, clickhouse, view):
    broker.publish_all({"id": number, "qty": number} for number in range(10))
    pubhouse.start(batchRowCount=10)
    broker.wait_acked()
    dead_letters = clickhouse.dead_letters()
    assert sorted(json.loads(payload)["id"] for payload in dead_letters) == [0]
    assert all("view" in error and "sharing" in error for error in dead_letters.values())
    assert len({request.token for request in proxy.inserts()}) == 1

    broker.publish_all(numbered(10, 20, qty=1))
    broker.wait_acked()
    assert clickhouse.ids("shares") == list(range(1, 20))


def test_a_view_that_fails_in_passing_is_retried(pubhouse, broker, clickhouse, view):
    clickhouse.execute("SYSTEM STOP MERGES shares")
    clickhouse.execute("INSERT INTO shares VALUES (100, 1)")
    clickhouse.execute("ALTER TABLE shares MODIFY SETTING parts_to_throw_insert = 1")
    broker.publish_all(numbered(10, qty=1))
    process = pubhouse.start(batchRowCount=10)
    process.wait_event("Too many parts")
    clickhouse.execute("ALTER TABLE shares RESET SETTING parts_to_throw_insert")
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == (list(range(10)), [])
    assert clickhouse.ids("shares") == [*range(10), 100]


def test_too_many_partitions_in_a_view_store_each_row_once(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_table("id UInt64", "spread", engine="MergeTree PARTITION BY id ORDER BY id")
    clickhouse.execute("CREATE MATERIALIZED VIEW spreading TO spread AS SELECT id FROM events")
    broker.publish_all(numbered(101))
    pubhouse.start(batchRowCount=101)
    broker.wait_acked()
    assert clickhouse.ids() == clickhouse.ids("spread") == list(range(101))
