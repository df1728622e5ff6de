"""ClickHouse fails for a while: nothing is acked, dead-lettered or lost, and pubhouse recovers."""

import pytest

from support.network import Reply
from support.proxy import answer, any_request, cut, lose_reply, server_error
from support.subscription import numbered
from support.waiting import stays, wait_until

MIB = 1 << 20
BUDGET = 32 * MIB
MEMORY_BOUND = BUDGET + 48 * MIB
COLUMNS = "id UInt64, text String DEFAULT ''"

PASSING_FAULTS = {
    "cut": cut,
    "lost reply": lose_reply,
    "gateway": answer(502, "<html>Bad Gateway</html>"),
    "200 from a portal": answer(200, "<html>Please log in</html>"),
    "error under 200": server_error(209, "Timeout exceeded while reading from socket", 200),
    "too many parts": server_error(252, "Too many parts (3001) in table"),
    "read-only": server_error(242, "Table is in readonly mode"),
    "still running": server_error(216, "Query with id = x is already running"),
    "quorum unknown": server_error(319, "Unknown quorum status"),
    "server memory": server_error(241, "(total) memory limit exceeded: would use 9 GiB"),
    "grant": server_error(497, "Not enough privileges"),
}


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table(COLUMNS, deduplicating=True)


def untouched(broker):
    return not any(message.acked or message.nacks for message in broker.messages)


def publish_backlog(broker, size, **fields):
    count = size // 20_000
    broker.publish_all(numbered(count, **{"text": "t" * 2000, "unused": "u" * 18_000, **fields}))
    return count


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_a_retry_has_the_same_bytes_and_token(pubhouse, broker, proxy, clickhouse, fault):
    proxy.inject(PASSING_FAULTS[fault], times=1)
    broker.publish_all(numbered(10))
    pubhouse.start(batchRowCount=10)
    broker.wait_acked()
    first, second = proxy.inserts()
    assert first.token and (first.token, first.body) == (second.token, second.body)
    assert (clickhouse.ids(), clickhouse.dead_letters()) == (list(range(10)), {})


def test_retries_back_off(pubhouse, broker, proxy):
    proxy.inject(answer(503), times=3)
    broker.publish({"id": 1})
    process = pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    times = [request.time for request in proxy.inserts()]
    pauses = [later - earlier for earlier, later in zip(times, times[1:])]
    assert len(pauses) == 3 and all(pause >= least for pause, least in zip(pauses, (0.5, 1, 2)))
    assert not process.events(level="error")


def test_a_reply_that_counts_too_few_rows_is_no_success(pubhouse, broker, proxy, clickhouse):
    proxy.inject(lambda request, forward: Reply(
        headers={"x-clickhouse-summary": '{"written_rows":"4"}'}), times=1)
    broker.publish_all(numbered(10))
    pubhouse.start(batchRowCount=10)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(10))


def test_an_insert_that_outlives_its_timeout_is_stored_once(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold(times=1)
    broker.publish_all(numbered(10))
    pubhouse.start(batchRowCount=10, insertTimeoutSeconds=1)
    broker.wait_acked()
    gate.open()
    wait_until(lambda: gate.arrived[0].reply)
    assert clickhouse.ids() == list(range(10))


def test_after_the_last_retry_only_probes_go_out(pubhouse, broker, proxy, clickhouse):
    process = pubhouse.start(batchRowCount=10, maxRetries=2)
    proxy.inject(answer(503), any_request)
    broker.publish_all(numbered(10))
    process.wait_event(level="error")
    assert len(proxy.inserts()) == 3
    wait_until(lambda: not broker.streams, "the pause to reach Pub/Sub")

    broker.publish_all(numbered(10, 20))
    seen = len(proxy.requests)
    wait_until(lambda: any(request.is_insert for request in proxy.requests[seen:]), "a probe")
    assert len(proxy.inserts()) == 3
    assert process.metrics()["messages-received"] == 10
    assert untouched(broker)

    proxy.heal()
    broker.wait_acked()
    assert len({request.token for request in proxy.inserts()}) == 2
    assert clickhouse.ids() == list(range(20))


@pytest.fixture
def outages(clickhouse, proxy):
    """How each begins and ends."""
    return {
        "killed": (clickhouse.kill, clickhouse.start),
        "refusing": (proxy.refuse, proxy.heal),
        "never answering": (lambda: proxy.hold(any_request, then=cut), proxy.heal),
        "table dropped": (lambda: clickhouse.execute("DROP TABLE events SYNC"),
                          lambda: clickhouse.create_table(COLUMNS, deduplicating=True)),
        "password changed": (lambda: clickhouse.add_user("writer", "another"),
                             lambda: clickhouse.add_user("writer")),
    }


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["killed", "refusing", "never answering", "table dropped",
                                    "password changed"])
def test_a_long_outage_with_ten_budgets_of_backlog(pubhouse, broker, clickhouse, release_binary,
                                                   outages, outage):
    begin, end = outages[outage]
    clickhouse.add_user("writer")
    pubhouse.binary = release_binary
    process = pubhouse.start(maxBufferedBytes=BUDGET, maxRetries=1, insertTimeoutSeconds=3,
                             clickHouseUsername="writer")
    begin()
    count = publish_backlog(broker, 10 * BUDGET)
    process.wait_event(level="error")
    stays(lambda: untouched(broker), 1)
    end()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == (list(range(count)), {})
    assert process.memory("VmHWM") < MEMORY_BOUND


@pytest.mark.slow
@pytest.mark.parametrize("destination", ["table", "topic"])
def test_a_long_outage_of_a_dead_letter_destination(pubhouse, broker, clickhouse, release_binary,
                                                    destination):
    pubhouse.binary = release_binary
    if destination == "topic":
        pubhouse.settings.update(deadLetterTopic=broker.topic, clickHouseDeadLetterTable=None)
    process = pubhouse.start(maxBufferedBytes=BUDGET, maxRetries=1)
    broker.fail("Publish")
    clickhouse.execute("DETACH TABLE dead_letters SYNC")
    count = publish_backlog(broker, 10 * BUDGET, id="bad")
    process.wait_event(level="error")
    stays(lambda: untouched(broker), 1)
    broker.heal()
    clickhouse.execute("ATTACH TABLE dead_letters")
    broker.wait_acked()
    assert len(broker.published) + clickhouse.count("dead_letters") == count
    assert process.memory("VmHWM") < MEMORY_BOUND


@pytest.mark.parametrize("count, size, streams", [
    (300_000, 0, 4), (12_000, 10_000, 64), (16, 9_000_000, 4)], ids=["tiny", "64 streams", "huge"])
def test_memory_is_bounded_though_the_broker_ignores_flow_control(
        pubhouse, broker, proxy, clickhouse, release_binary, count, size, streams):
    pubhouse.binary = release_binary
    broker.ignore_flow_control = True
    gate = proxy.hold()
    process = pubhouse.start(maxBufferedBytes=BUDGET, pullStreams=streams)
    broker.publish_all(numbered(count, text="t" * size))
    wait_until(lambda: gate.arrived)
    stays(lambda: process.memory("VmHWM") < MEMORY_BOUND, 2)
    gate.open()
    broker.wait_acked()
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(count, count)]
    assert process.memory("VmHWM") < MEMORY_BOUND


def test_rows_far_larger_than_their_messages_stay_within_the_budget(pubhouse, broker, clickhouse,
                                                                    release_binary):
    clickhouse.create_table("id UInt64, cells Array(FixedString(250))")
    pubhouse.binary = release_binary
    broker.publish_all(numbered(1500, cells=[""] * 400))
    process = pubhouse.start(maxBufferedBytes=BUDGET)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(1500))
    assert process.memory("VmHWM") < MEMORY_BOUND
