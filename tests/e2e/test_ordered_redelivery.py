"""When a key's message comes again, so do its later ones. Each is stored once and acked in turn."""

import json

import pytest

from support.subscription import numbered
from support.waiting import wait_until


@pytest.fixture(autouse=True)
def table(broker, clickhouse):
    clickhouse.create_table("id UInt64, _message_id String, _publish_time DateTime")
    broker.ordered = True


def assert_stored_once_and_acked_in_turn(broker, clickhouse):
    broker.wait_acked()
    assert clickhouse.ids() == list(range(len(broker.messages)))
    assert broker.unordered_acks == 0


@pytest.mark.parametrize("deduplicate", [False, True])
@pytest.mark.parametrize("refused, batch_rows", [(0, 1000), (40, 1000), (40, 7)])
def test_a_refused_ack_id(pubhouse, broker, clickhouse, refused, batch_rows, deduplicate):
    broker.exactly_once = True
    broker.publish_all(numbered(refused), ordering_key="a")
    broker.publish({"id": refused}, ordering_key="a", dead_ids=1)
    broker.publish_all(numbered(refused + 1, 100), ordering_key="a")
    pubhouse.start(deduplicateMessages=deduplicate, batchRowCount=batch_rows, windowSeconds=1)
    assert_stored_once_and_acked_in_turn(broker, clickhouse)


def test_messages_that_arrive_after_the_refusal_wait_too_but_no_other_key(pubhouse, broker,
                                                                          clickhouse):
    broker.exactly_once, broker.one_batch_per_key, broker.dead_id_seconds = True, False, 600
    refused = broker.publish({"id": 1}, ordering_key="a", dead_ids=1)
    process = pubhouse.start(batchRowCount=1, pullStreams=1)
    process.wait_event("will come again")
    broker.publish_all(numbered(2, 10), ordering_key="a")
    broker.publish({"id": 0}, ordering_key="b")
    broker.wait_acked(1)
    assert clickhouse.ids() == [0]
    broker.redeliver([refused])
    assert_stored_once_and_acked_in_turn(broker, clickhouse)


@pytest.mark.parametrize("exactly_once", [False, True])
def test_stored_messages_wait_for_their_new_ack_ids(pubhouse, broker, proxy, clickhouse,
                                                    exactly_once):
    broker.exactly_once = exactly_once
    gate = proxy.hold()
    first, *_ = broker.publish_all(numbered(20), ordering_key="a")
    process = pubhouse.start()
    wait_until(lambda: gate.arrived)
    broker.response_messages = 5  # the others come again only when these have been acked
    broker.redeliver([first])
    process.wait_received(25)
    gate.open()
    assert_stored_once_and_acked_in_turn(broker, clickhouse)


@pytest.mark.parametrize("exactly_once", [False, True])
def test_acked_messages_come_again_ahead_of_held_ones(pubhouse, broker, proxy, clickhouse,
                                                      exactly_once):
    broker.exactly_once = exactly_once
    first_insert, second_insert = proxy.hold(times=1), proxy.hold(times=1)
    messages = broker.publish_all(numbered(10), ordering_key="a")
    process = pubhouse.start(batchRowCount=6, ackDeadlineSeconds=600)
    wait_until(lambda: first_insert.arrived and second_insert.arrived)
    broker.redeliver([messages[3]])  # they come again when the first three have been acked
    first_insert.open()
    process.wait_received(17)
    second_insert.open()
    broker.publish_all(numbered(10, 20), ordering_key="a")
    broker.wait_acked()
    repeated = [] if exactly_once else [3, 4, 5]  # nothing tells that their acks had no effect
    assert clickhouse.ids() == sorted([*range(20), *repeated])
    assert broker.unordered_acks == 0


@pytest.mark.parametrize("ordered, padding", [(False, 0), (True, 0), (True, 70_000)])
def test_a_stored_message_whose_ack_is_refused(pubhouse, broker, proxy, clickhouse, ordered,
                                               padding):
    broker.exactly_once, broker.ordered = True, ordered
    gate = proxy.hold()
    payloads = [json.dumps(each) + " " * padding for each in numbered(10)]
    messages = broker.publish_all(payloads, ordering_key="a")
    process = pubhouse.start(batchRowCount=10)
    wait_until(lambda: gate.arrived)
    broker.max_outstanding = 0
    broker.redeliver([messages[5]])
    gate.open()
    process.wait_event("refused acks")
    broker.max_outstanding = 10
    assert_stored_once_and_acked_in_turn(broker, clickhouse)
