"""What an INSERT carries: settings, token and compression."""

import random

import pytest

from support.proxy import lose_reply
from support.subscription import numbered


@pytest.mark.parametrize("settings, expected", [
    ({}, {"async_insert": "0", "distributed_foreground_insert": "1", "insert_quorum": "3",
          "insert_deduplicate": "1"}),
    ({"insertQuorum": 2}, {"insert_quorum": "2"}),
    ({"insertQuorum": "auto"}, {"insert_quorum": "auto"}),
    ({"insertQuorum": 0}, {"insert_quorum": "0"}),
    ({"clickHouseSettings": {"log_comment": "a&b=c 'é'+%20", "max_threads": 3}},
     {"log_comment": "a&b=c 'é'+%20", "max_threads": "3"}),
])
@pytest.mark.usefixtures("query_log")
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


def test_a_distributed_table_has_its_rows_by_the_ack(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_distributed_table("id UInt64", "id")
    clickhouse.execute("SYSTEM STOP DISTRIBUTED SENDS events")
    proxy.inject(lose_reply, times=1)
    pubhouse.start(batchRowCount=100)
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert clickhouse.ids() == list(range(100))
    assert clickhouse.value("SELECT count() FROM shard_1.events") == 50


@pytest.mark.usefixtures("query_log")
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
