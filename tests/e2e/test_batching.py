"""When a batch closes, and how many rows go into one INSERT."""

import time

import pytest

from support.subscription import numbered
from support.waiting import stays, wait_until


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def sizes(proxy):
    return [request.written_rows for request in proxy.inserts()]


def test_a_window_alone_closes_on_the_clock(pubhouse, broker, proxy):
    pubhouse.start(windowSeconds=6)
    time.sleep((3 - time.time()) % 6)
    boundary = time.monotonic() + (-time.time()) % 6
    broker.publish_all(numbered(2500))
    broker.wait_acked()
    assert sizes(proxy) == [2500]
    # A window that began with the first row would end three seconds later.
    assert boundary - 0.05 < proxy.inserts()[0].time < boundary + 2.9


def test_a_count_alone_never_closes_by_time(pubhouse, broker, proxy):
    process = pubhouse.start(windowSeconds=None, batchRowCount=10)
    assert process.events("never|only")
    broker.publish_all(numbered(25))
    broker.wait_acked(20)
    stays(lambda: len(broker.acked) == 20, 2)
    broker.publish_all(numbered(25, 30))
    broker.wait_acked()
    assert sizes(proxy) == [10, 10, 10]


def test_the_log_says_once_that_messages_have_arrived_and_wait(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.execute("CREATE TABLE slow AS events")
    process = pubhouse.start(windowSeconds=600, batchRowCount=10, routes=[
        {"when": {"/id": "0"}, "table": "slow", "windowSeconds": 900}])
    assert not process.events("first messages")
    broker.publish_all(numbered(3))
    process.wait_received(3)
    arrived, = process.events(msg="the first messages have arrived", level="info")
    assert arrived["batch-closes"] == ("at 10 rows, or 600 s after the first;"
                                       " for slow at 10 rows, or 900 s after the first")


def test_with_both_the_count_closes_a_full_batch(pubhouse, broker, proxy):
    pubhouse.start(windowSeconds=600, batchRowCount=10)
    broker.publish_all(numbered(25))
    broker.wait_acked(20)
    assert sizes(proxy) == [10, 10]


def test_with_both_the_window_runs_from_the_first_row(pubhouse, broker, proxy):
    pubhouse.start(windowSeconds=3, batchRowCount=1000)
    time.sleep((2 - time.time()) % 3)
    first_row = time.monotonic()
    while not proxy.inserts():  # later rows must not put the end off
        assert len(broker.messages) < 200
        broker.publish({"id": len(broker.messages)})
        time.sleep(0.2)
    assert proxy.inserts()[0].time > first_row + 2.95


@pytest.mark.slow
def test_with_neither_a_batch_is_1000_rows_or_30_seconds(pubhouse, broker, proxy):
    pubhouse.start(windowSeconds=None)
    published = time.monotonic()
    broker.publish_all(numbered(1001))
    broker.wait_acked()
    assert sizes(proxy) == [1000, 1]
    full, rest = proxy.inserts()
    assert full.time < published + 29.9 < rest.time


def test_an_empty_window_sends_nothing(pubhouse, proxy):
    pubhouse.start(schemaRefreshSeconds=0)
    before = len(proxy.requests)
    stays(lambda: len(proxy.requests) == before, 2.5)


@pytest.mark.parametrize("count", [None, 1000])
def test_no_insert_exceeds_the_block_size(pubhouse, broker, proxy, clickhouse, count):
    broker.publish_all(numbered(1000))
    pubhouse.start(batchRowCount=count, maxInsertBlockSize=70)
    broker.wait_acked()
    assert max(sizes(proxy)) == 70
    assert clickhouse.ids() == list(range(1000))


@pytest.mark.parametrize("settings, expected", [
    ({}, [1000, 4000]),
    ({"maxInsertBlockSize": 2000}, [1000, 2000, 2000]),
    ({"batchRowCount": 1000}, [1000] * 5),
])
def test_waiting_batches_merge_unless_a_limit_forbids(pubhouse, broker, proxy, settings, expected):
    gate = proxy.hold()
    process = pubhouse.start(windowSeconds=None, insertConcurrency=1, **settings)
    broker.publish_all(numbered(1000))
    wait_until(lambda: gate.arrived)
    broker.publish_all(numbered(1000, 5000))
    process.wait_received(5000)
    gate.open()
    broker.wait_acked()
    assert sizes(proxy) == expected


@pytest.mark.parametrize("has_view", [False, True])
def test_full_batches_wait_for_the_next_second(pubhouse, broker, proxy, clickhouse, has_view):
    if has_view:
        clickhouse.create_empty_view()
    pubhouse.start(windowSeconds=None)
    start = time.monotonic()
    for first in range(0, 20_000, 1000):
        broker.publish_all(numbered(first, first + 1000))
        wait_until(lambda: broker.messages[-1].deliveries)
    broker.wait_acked()
    assert sizes(proxy)[0] == 1000 and sum(sizes(proxy)) == 20_000
    assert len(sizes(proxy)) <= 1 + time.monotonic() - start


def test_those_of_a_wide_table_stay_small(pubhouse, broker, proxy, clickhouse):
    columns = ", ".join(f"c{n} Nullable(String)" for n in range(150))
    clickhouse.create_table(f"id UInt64, {columns}", "wide")
    pubhouse.start(windowSeconds=None, clickHouseTable="wide")
    broker.publish_all(numbered(20_000))
    broker.wait_acked()
    assert 1000 < max(request.written_rows for request in proxy.inserts("wide")) <= 6000
    assert set(clickhouse.column("SELECT part_type FROM system.parts WHERE table = 'wide'"
                                 " AND database = currentDatabase() AND level = 0")) <= {"Compact"}


def test_waiting_windows_merge(pubhouse, broker, proxy):
    gate = proxy.hold()
    process = pubhouse.start(insertConcurrency=1)
    for number in range(3):
        broker.publish({"id": number})
        process.wait_received(number + 1)
        time.sleep(1.2)  # its window closes
    gate.open()
    broker.wait_acked()
    assert sizes(proxy) == [1, 2]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_only_so_many_inserts_are_under_way(pubhouse, broker, proxy, concurrency):
    gate = proxy.hold()
    pubhouse.start(batchRowCount=1, insertConcurrency=concurrency)
    broker.publish_all(numbered(6))
    wait_until(lambda: len(gate.arrived) >= concurrency)
    stays(lambda: len(gate.arrived) == concurrency and not broker.acked, 0.5)
    gate.open()
    broker.wait_acked()


@pytest.mark.parametrize("streams", [1, 4])
@pytest.mark.parametrize("count, size", [(1000, 50_000), (120_000, 0)], ids=["large", "small"])
def test_a_count_beyond_the_budget_flushes_early(pubhouse, broker, clickhouse, release_binary,
                                                 streams, count, size):
    pubhouse.binary = release_binary
    broker.publish_all(numbered(count, padding="x" * size))
    process = pubhouse.start(windowSeconds=None, batchRowCount=10**6, maxBufferedBytes="32MiB",
                             pullStreams=streams)
    process.wait_received(count)
    assert broker.acked
    assert process.stop() == 0
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(count, count)]


def test_an_ordered_subscription_is_not_stalled_by_a_count(pubhouse, broker, clickhouse):
    broker.ordered = True
    broker.response_messages = 5
    broker.publish_all(numbered(20), ordering_key="k")
    pubhouse.start(windowSeconds=None, batchRowCount=1000)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(20))
