"""Messages that are held: their leases, their redelivery, and streams that end meanwhile."""

import pytest
from grpc import StatusCode

from support.proxy import rows_for
from support.subscription import numbered
from support.waiting import stays, wait_until


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def assert_leases_outlive_their_deadline(messages):
    stays(lambda: not any(message.expiries or message.nacks or message.acked
                          for message in messages), 13)


@pytest.mark.slow
def test_leases_are_renewed_in_an_open_batch(pubhouse, broker, clickhouse):
    pubhouse.start(windowSeconds=None, batchRowCount=901, ackDeadlineSeconds=10)
    assert_leases_outlive_their_deadline(broker.publish_all(numbered(900)))
    broker.publish({"id": 900})
    broker.wait_acked()
    assert clickhouse.ids() == list(range(901))


@pytest.mark.slow
def test_leases_are_renewed_through_an_outage(pubhouse, broker, proxy, clickhouse):
    pubhouse.start(batchRowCount=10, ackDeadlineSeconds=10, maxRetries=0)
    proxy.refuse()
    assert_leases_outlive_their_deadline(broker.publish_all([*numbered(35), "bad"]))
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == (list(range(35)), 1)


@pytest.mark.heavy
@pytest.mark.slow
def test_leases_and_acks_go_on_while_the_budget_is_spent(pubhouse, broker, proxy, clickhouse):
    broker.ignore_flow_control = True
    stuck = proxy.hold(times=1)
    others = proxy.hold()
    process = pubhouse.start(batchRowCount=10, ackDeadlineSeconds=10, maxBufferedBytes="32MiB")
    broker.wait_streams(4)
    early = broker.publish_all(numbered(10))
    wait_until(lambda: stuck.arrived)
    broker.publish_all(numbered(10, 110, padding="x" * 1_000_000))
    assert_leases_outlive_their_deadline(early)
    stuck.open()
    wait_until(lambda: all(message.acked for message in early))
    assert len(broker.acked) == len(early) and not process.events("cannot pull|went silent")
    others.open()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(110))


@pytest.mark.parametrize("stage", ["open batch", "insert under way"])
def test_a_held_message_that_comes_again_is_one_row(pubhouse, broker, proxy, clickhouse, stage):
    gate = proxy.hold()
    process = pubhouse.start(windowSeconds=None, batchRowCount=11 if stage == "open batch" else 1)
    broker.publish_all(numbered(10))
    for deliveries in (10, 20):
        process.wait_received(deliveries)
        broker.redeliver()
    process.wait_received(30)
    broker.publish({"id": 10})
    gate.open()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(11))
    assert {message.deliveries for message in broker.messages[:10]} == {3}


def test_a_held_dead_letter_that_comes_again_is_one_row(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold(rows_for("dead_letters"))
    process = pubhouse.start()
    broker.publish("bad")
    wait_until(lambda: gate.arrived)
    broker.redeliver()
    process.wait_received(2)
    gate.open()
    broker.wait_acked()
    assert clickhouse.count("dead_letters") == 1


@pytest.mark.heavy
def test_pending_acks_survive_50_ends_of_the_stream(pubhouse, broker, clickhouse):
    process = pubhouse.start(batchRowCount=10, pullStreams=1, ackDeadlineSeconds=600)
    broker.fail("Acknowledge", times=3)
    codes = [StatusCode.UNAVAILABLE, StatusCode.OK, StatusCode.INTERNAL]
    for end in range(50):
        broker.publish_all(numbered(end * 10, end * 10 + 10))
        process.wait_received(end * 10 + 10)
        broker.end_streams(codes[end % 3])
    broker.wait_acked()
    assert clickhouse.ids() == list(range(500))
    assert {message.deliveries for message in broker.messages} == {1}


def test_a_subscription_that_vanishes_is_waited_for(pubhouse, broker, clickhouse):
    process = pubhouse.start(batchRowCount=1)
    broker.deleted.add(broker.subscription)
    broker.end_streams(StatusCode.NOT_FOUND)
    process.wait_event("not.found")
    broker.publish({"id": 1})
    broker.deleted.clear()
    broker.wait_acked()
    assert clickhouse.ids() == [1]


def test_a_message_that_waits_gets_a_first_lease(pubhouse, broker):
    broker.first_lease_seconds = 600
    pubhouse.start(windowSeconds=3600, ackDeadlineSeconds=600)
    message = broker.publish({"id": 1})
    wait_until(lambda: message.extensions)


@pytest.mark.parametrize("deduplicate", [False, True])
def test_an_ack_id_that_is_dead_on_arrival_delays_and_repeats_nothing(pubhouse, broker, clickhouse,
                                                                      deduplicate):
    clickhouse.create_table("id UInt64, _message_id String, _publish_time DateTime")
    broker.exactly_once, broker.dead_id_seconds = True, 600
    dead = broker.publish({"id": 500}, dead_ids=1)
    others = broker.publish_all(numbered(500))
    pubhouse.start(deduplicateMessages=deduplicate)
    broker.wait_acked(500)
    assert clickhouse.ids() == list(range(500))
    broker.redeliver([dead])
    broker.wait_acked()
    assert clickhouse.ids() == list(range(501))
    assert {message.deliveries for message in others} == {1}


def test_both_copies_of_a_message_are_acked(pubhouse, broker, clickhouse):
    process = pubhouse.start(windowSeconds=None, batchRowCount=2)
    copy = broker.deliver_twice(broker.publish({"id": 1}))
    process.wait_received(2)
    broker.publish({"id": 2})
    broker.wait_acked()
    assert (clickhouse.ids(), copy.deliveries) == ([1, 2], 1)
