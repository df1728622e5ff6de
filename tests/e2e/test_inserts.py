"""What an INSERT carries: settings, token, compression, and the columns that the server fills."""

import random

import pytest

from support.network import Reply
from support.proxy import any_request, lose_reply
from support.subscription import numbered

DEFAULTS_FORMAT = "RowBinaryWithNamesAndTypesAndDefaults"


def as_older_server(request, forward):
    """Plays a server from before the format that has both a type header and DEFAULT markers."""
    def forget(data):
        return data.replace(DEFAULTS_FORMAT.encode(), b"X" * len(DEFAULTS_FORMAT))

    request.params = {name: forget(value.encode()).decode()
                      for name, value in request.params.items()}
    request.body = forget(request.body)
    reply = forward(request)
    return Reply(reply.status, forget(reply.body), reply.headers)


@pytest.fixture(params=["current", "older"])
def either_server(request, proxy):
    if request.param == "older":
        proxy.inject(as_older_server, any_request)


@pytest.mark.parametrize("settings, expected", [
    ({}, {"async_insert": "0", "distributed_foreground_insert": "1", "insert_quorum": "3",
          "insert_deduplicate": "1"}),
    ({"insertQuorum": 2}, {"insert_quorum": "2"}),
    ({"insertQuorum": "auto"}, {"insert_quorum": "auto"}),
    ({"insertQuorum": 0}, {"insert_quorum": "0"}),
    ({"clickHouseSettings": {"log_comment": "a&b=c 'é'+%20", "max_threads": 3}},
     {"log_comment": "a&b=c 'é'+%20", "max_threads": "3"}),
])
def test_settings_reach_the_server(pubhouse, broker, clickhouse, settings, expected):
    clickhouse.create_table("id UInt64")
    clickhouse.add_user("contrary", settings={
        "async_insert": 1, "insert_quorum": 3, "insert_deduplicate": 0})
    pubhouse.start(batchRowCount=1, clickHouseUsername="contrary", **settings)
    broker.publish({"id": 1})
    broker.wait_acked()
    (applied,), = clickhouse.logged_inserts("Settings")
    assert {name: applied.get(name) for name in expected} == expected


@pytest.mark.parametrize("deduplicate, copies", [(True, 1), (False, 2)])
def test_a_lost_reply_repeats_rows_only_without_deduplication(pubhouse, broker, proxy, clickhouse,
                                                              deduplicate, copies):
    clickhouse.create_table("id UInt64, at DateTime64(9) DEFAULT now64(9)", deduplicating=True)
    proxy.inject(lose_reply, times=1)
    pubhouse.start(batchRowCount=100, insertDeduplicate=deduplicate)
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert clickhouse.ids() == sorted(list(range(100)) * copies)


def test_equal_messages_are_not_taken_for_a_retry(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    for _ in range(2):  # nor are tokens used again after a restart
        process = pubhouse.start(batchRowCount=1)
        broker.publish_all([{"id": 7}] * 2)
        broker.wait_acked()
        process.stop()
    assert clickhouse.ids() == [7] * 4


@pytest.mark.parametrize("compression, encoding", [(None, "zstd"), ("none", None)])
def test_compression(pubhouse, broker, proxy, clickhouse, compression, encoding):
    clickhouse.create_table("id UInt64, text String")
    pubhouse.start(batchRowCount=500, insertCompression=compression)
    broker.publish_all(numbered(500, text="abc" * 1000))
    broker.wait_acked()
    assert {request.headers.get("content-encoding") for request in proxy.inserts()} == {encoding}
    assert clickhouse.value("SELECT countIf(text = repeat('abc', 1000)) FROM events") == 500


def test_rows_that_hardly_compress_are_whole_across_frames(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, text String")
    texts = [random.Random(n).randbytes(n * 20_000).hex() for n in range(10)]
    pubhouse.start(batchRowCount=len(texts))
    broker.publish_all({"id": n, "text": text} for n, text in enumerate(texts))
    broker.wait_acked()
    assert clickhouse.column("SELECT text FROM events ORDER BY id") == texts


def test_a_url_may_have_a_path(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    pubhouse.start(batchRowCount=1, clickHouseUrl=proxy.url + "/behind/a/gateway/")
    broker.publish({"id": 1})
    broker.wait_acked()
    assert {request.path.rstrip("/") for request in proxy.requests} == {"/behind/a/gateway"}


def test_the_server_fills_its_columns(pubhouse, broker, proxy, clickhouse, either_server):
    clickhouse.create_table(
        "id UInt64, a UInt64 DEFAULT id + 100, b Nullable(String) DEFAULT 'b',"
        " seed UInt8 EPHEMERAL 5, c UInt16 DEFAULT seed * 2, m UInt64 MATERIALIZED a + 1,"
        " alias UInt64 ALIAS id")
    broker.publish_all([
        {"id": 0}, {"id": 1, "a": 0}, {"id": 2, "a": None, "b": None}, {"id": 3, "b": "given"},
        {"id": 4, "seed": 9}, {"id": 5, "a": 1, "b": "", "seed": 1, "c": 7, "m": 0, "alias": 0},
        {"id": 6}])
    pubhouse.start(batchRowCount=7)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, a, b, c, m FROM events ORDER BY id") == [
        (0, 100, "b", 10, 101), (1, 0, "b", 10, 1), (2, 102, None, 10, 103),
        (3, 103, "given", 10, 104), (4, 104, "b", 18, 105), (5, 1, "", 7, 2),
        (6, 106, "b", 10, 107)]
    assert all("WithNamesAndTypes" in request.sql for request in proxy.inserts())


def test_a_row_may_be_nothing_but_defaults(pubhouse, broker, clickhouse, either_server):
    clickhouse.create_table("id UInt64 DEFAULT 7, text String DEFAULT 'x'")
    broker.publish_all([{}, {"id": 1}, {}])
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [(1, "x"), (7, "x"), (7, "x")]


def test_mixed_defaults_survive_lost_replies_and_a_bad_row(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, a UInt8 DEFAULT 1, b UInt8 DEFAULT 2,"
                            " CONSTRAINT not_13 CHECK id != 13", deduplicating=True)
    proxy.inject(lose_reply, times=2)
    proxy.inject(as_older_server, any_request)
    shapes = [{}, {"a": 5}, {"b": 6}, {"a": 5, "b": 6}]
    broker.publish_all({"id": number, **shapes[number % 4]} for number in range(40))
    pubhouse.start(batchRowCount=40)
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (number, shapes[number % 4].get("a", 1), shapes[number % 4].get("b", 2))
        for number in range(40) if number != 13]
    assert len(clickhouse.dead_letters()) == 1


def test_a_changed_type_is_never_misread(pubhouse, broker, clickhouse, either_server):
    clickhouse.create_table("id UInt64, value UInt32 DEFAULT 3")
    process = pubhouse.start(windowSeconds=None, batchRowCount=3, schemaRefreshSeconds=0)
    broker.publish_all([{"id": 1, "value": 7}, {"id": 2}])
    process.wait_received(2)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN value Float32 DEFAULT 3")
    broker.publish({"id": 3, "value": 1000})
    broker.wait_acked()
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == [7, 3, 1000]


def test_a_profile_cannot_turn_defaults_into_zeros(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, value UInt8 DEFAULT 9")
    clickhouse.add_user("odd", settings={
        "input_format_defaults_for_omitted_fields": 0, "input_format_with_names_use_header": 0,
        "describe_compact_output": 1, "send_progress_in_http_headers": 1})
    pubhouse.start(batchRowCount=2, clickHouseUsername="odd")
    broker.publish_all([{"id": 1}, {"id": 2, "value": 2}])
    broker.wait_acked()
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == [9, 2]


def test_a_distributed_table_has_its_rows_by_the_ack(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_distributed_table("id UInt64", "id")
    clickhouse.execute("SYSTEM STOP DISTRIBUTED SENDS events")
    proxy.inject(lose_reply, times=1)
    pubhouse.start(batchRowCount=100)
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert clickhouse.ids() == list(range(100))
    assert clickhouse.value("SELECT count() FROM shard_1.events") == 50


def test_a_distributed_table_may_be_written_in_the_background(pubhouse, broker, clickhouse):
    clickhouse.create_distributed_table("id UInt64", "id")
    clickhouse.add_user("synchronous", settings={"distributed_foreground_insert": 1})
    pubhouse.start(batchRowCount=1, clickHouseUsername="synchronous", insertDistributedSync=False)
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.logged_inserts("Settings['distributed_foreground_insert']") == [("0",)]


@pytest.mark.parametrize("key", ["rand()", "rand64() % 7", "cityHash64(generateUUIDv4())"])
def test_a_random_sharding_key_loses_nothing_on_a_retry(pubhouse, broker, proxy, clickhouse, key):
    def stored_by_one_shard(request, forward):
        forward(request)
        clickhouse.execute("TRUNCATE TABLE shard_2.events")

    clickhouse.create_distributed_table("id UInt64", key)
    proxy.inject(stored_by_one_shard, times=1)
    pubhouse.start(batchRowCount=1000)
    broker.publish_all(numbered(1000))
    broker.wait_acked()
    assert set(clickhouse.ids()) == set(range(1000))
