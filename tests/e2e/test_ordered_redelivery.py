"""When a key's message comes again, so do its later ones. Each is stored once and acked in turn."""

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
