"""Messages that trickle in share a wake-up, and none of them is left waiting."""

import time

from support.subscription import numbered

PAUSE_SECONDS = 0.035


def trickle(broker, count):
    for payload in numbered(count):
        broker.publish(payload)
        time.sleep(0.002)


def test_a_trickle_wakes_the_process_once_for_each_pause(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=501)
    start, before = time.monotonic(), process.wake_ups()
    trickle(broker, 500)
    woken, pauses = process.wake_ups() - before, (time.monotonic() - start) / PAUSE_SECONDS
    assert woken <= 2 * pauses + 30  # the end of a pause, and the message that begins the next

    broker.publish({"id": 500})
    broker.wait_acked()
    assert clickhouse.ids() == list(range(501))


def test_what_arrives_during_a_pause_is_read_though_nothing_follows(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=1000)
    trickle(broker, 10)
    process.wait_received(10)
    assert not broker.acked
    assert process.stop() == 0
    assert clickhouse.ids() == list(range(10)) and broker.unacked_count == 0
