"""Exactly-once and ordered subscriptions, which are known only from their streams."""

import time

import pytest
from grpc import StatusCode

from support.broker import Refusal
from support.proxy import rows_for
from support.subscription import INVALID_ACK_ID, numbered
from support.waiting import wait_until


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def once(broker, method, action):
    """Runs `action` with the first call of `method`, before that takes effect."""
    def on_call(call):
        if call.method == method and call is broker.calls_of(method)[0]:
            action(call)
    broker.on_call = on_call


def test_only_ids_with_a_transient_failure_are_sent_again(pubhouse, broker):
    broker.exactly_once = True
    good, transient, invalid = broker.publish_all(numbered(3))

    def answer_each(call):
        with broker.changed:
            broker.acknowledge([good.ack_id])
        raise Refusal(StatusCode.INVALID_ARGUMENT, failures={
            transient.ack_id: b"TRANSIENT_FAILURE_ACK_ID", invalid.ack_id: INVALID_ACK_ID})
    once(broker, "Acknowledge", answer_each)
    process = pubhouse.start(batchRowCount=3)
    broker.wait_acked(2)
    assert broker.calls_of("Acknowledge")[1].request.ack_ids == [transient.ack_id]
    process.wait_event("refused acks", level="warn", count="1")


def test_results_on_thousands_of_ids_do_not_break_the_connection(pubhouse, broker):
    broker.exactly_once = True
    broker.publish_all(numbered(3000))
    once(broker, "Acknowledge", lambda call: broker.redeliver())
    process = pubhouse.start(batchRowCount=3000)
    broker.wait_acked()
    assert broker.stale_acks > 1000
    assert len({call.peer for call in broker.calls_of("Acknowledge")}) == 1
    assert process.events("refused acks", level="warn")


def test_results_that_are_too_long_for_a_trailer_are_asked_for_in_parts(pubhouse, broker):
    broker.exactly_once = True
    broker.publish_all(numbered(180))

    def refuse_wordily(call):
        if call.method == "Acknowledge":
            raise Refusal(StatusCode.INVALID_ARGUMENT,
                          failures=dict.fromkeys(call.request.ack_ids, INVALID_ACK_ID * 8))
    broker.on_call = refuse_wordily
    process = pubhouse.start(batchRowCount=180)
    process.wait_event("refused acks")
    assert len({call.peer for call in broker.calls_of("Acknowledge")}) > 1


@pytest.mark.slow
def test_a_backlog_of_acks_keeps_its_leases(pubhouse, broker, clickhouse):
    broker.ordered = broker.exactly_once = True
    broker.one_batch_per_key = False
    for start in range(0, 6000, 100):
        broker.publish_all(numbered(start, start + 100), ordering_key=f"k{start}")
    broker.on_call = lambda call: time.sleep(0.4 if call.method == "Acknowledge" else 0)
    pubhouse.start(ackDeadlineSeconds=10)  # less than these acks take, one request at a time
    broker.wait_acked()
    assert clickhouse.ids() == list(range(6000))


@pytest.mark.parametrize("exactly_once", [False, True])
@pytest.mark.parametrize("one_batch_per_key", [False, True])
def test_acks_keep_the_order_of_each_key(pubhouse, broker, clickhouse, exactly_once,
                                         one_batch_per_key):
    broker.ordered, broker.exactly_once = True, exactly_once
    broker.one_batch_per_key = one_batch_per_key
    for start in range(0, 3000, 100):
        broker.publish_all([*numbered(start, start + 100), "bad"], ordering_key=f"k{start % 700}")
    broker.fail("Acknowledge", times=2)
    pubhouse.start(windowSeconds=3600, batchRowCount=700)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(3000))
    assert (broker.unordered_acks, broker.stale_acks) == (0, 0)


def test_a_slow_dead_letter_holds_back_the_acks_of_its_key_alone(pubhouse, broker, proxy):
    broker.ordered = broker.exactly_once = True
    gate = proxy.hold(rows_for("dead_letters"))
    broker.publish_all(["bad", {"id": 0}], ordering_key="slow")
    other = broker.publish({"id": 1}, ordering_key="other")
    pubhouse.start()
    wait_until(lambda: other.acked)
    gate.open()
    broker.wait_acked()
    assert broker.unordered_acks == 0


def test_an_ack_that_is_out_of_order_does_not_hold_back_the_one_it_waits_for(pubhouse, broker):
    broker.ordered = broker.exactly_once = True
    broker.one_batch_per_key = False
    first, second = broker.publish_all(numbered(2), ordering_key="k")

    def expire_the_first(call):  # the second stays leased, so its ack is early, not stale
        with broker.changed:
            broker.ordered = False
            broker.redeliver([first])
            broker.ordered = True
    once(broker, "Acknowledge", expire_the_first)
    pubhouse.start(batchRowCount=2, ackDeadlineSeconds=600)
    broker.wait_acked()
    assert broker.unordered_acks > 0
    assert (first.deliveries, second.deliveries) == (2, 1)


def test_a_transient_failure_among_ordered_acks_is_caught_up(pubhouse, broker, clickhouse):
    broker.ordered = broker.exactly_once = True
    broker.one_batch_per_key = False
    broker.publish_all(numbered(6000), ordering_key="k")

    def defer(call):
        raise Refusal(StatusCode.INVALID_ARGUMENT,
                      failures=dict.fromkeys(call.request.ack_ids, b"TRANSIENT_FAILURE_ACK_ID"))
    once(broker, "Acknowledge", defer)
    pubhouse.start(batchRowCount=6000)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(6000))
    assert {message.deliveries for message in broker.messages} == {1}


def test_a_redelivery_replays_the_key_but_repeats_no_held_row(pubhouse, broker, proxy, clickhouse):
    broker.ordered = broker.exactly_once = True
    gate = proxy.hold()
    messages = broker.publish_all(numbered(20), ordering_key="k")
    process = pubhouse.start()
    wait_until(lambda: gate.arrived)
    broker.redeliver([messages[0]])
    process.wait_received(40)
    gate.open()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(20))
    assert (broker.unordered_acks, broker.stale_acks) == (0, 0)
