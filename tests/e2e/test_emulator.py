"""The whole job, on Google's own Pub/Sub emulator."""

import pytest

from support.subscription import numbered
from support.waiting import stays, wait_until

pytestmark = pytest.mark.xdist_group("emulator")  # one Java process serves them all


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64, _message_id String, _attributes Map(String, String)")


def test_rows_and_dead_letters(pubhouse, emulator, clickhouse):
    process = pubhouse.start(deadLetterTopic=emulator.topic)
    *ids, bad_id = emulator.publish_all([*numbered(1500), {"id": -1}], {"origin": "test"})
    wait_until(lambda: clickhouse.count() >= 1500 and emulator.published)
    assert process.stop() == 0
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (number, message_id, {"origin": "test"}) for number, message_id in enumerate(ids)]
    dead_letter, = emulator.published
    assert dead_letter.attributes["sourceMessageId"] == bad_id
    assert clickhouse.dead_letters() == {dead_letter.data: dead_letter.attributes["errorMessage"]}


@pytest.mark.slow
def test_leases_and_acks_take_effect(pubhouse, emulator, clickhouse):
    process = pubhouse.start(windowSeconds=None, batchRowCount=10, ackDeadlineSeconds=10)
    emulator.publish_all(numbered(15))
    process.wait_received(15)
    stays(lambda: process.metrics()["messages-received"] == 15, 13)
    assert process.stop() == 0
    assert clickhouse.ids() == list(range(15))


@pytest.mark.parametrize("kind", ["enableMessageOrdering", "enableExactlyOnceDelivery"])
def test_special_subscriptions(pubhouse, emulator, clickhouse, kind):
    emulator.use_new_project(**{kind: True})
    pubhouse.use_pubsub(emulator)
    process = pubhouse.start()
    emulator.publish_all(numbered(300), ordering_key="k")
    wait_until(lambda: clickhouse.count() >= 300)
    assert process.stop() == 0
    assert clickhouse.ids() == list(range(300))
    assert not process.events(level="error")


def test_a_missing_subscription_ends_start_up(pubhouse, emulator):
    process = pubhouse.run("run", inputSubscription=emulator.subscription + "-absent")
    assert process.status == 1
    assert process.events("inputSubscription", level="error")
