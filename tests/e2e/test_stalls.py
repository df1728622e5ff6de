"""Things that could hold messages up for good are got past, or at least reported."""

import time

import pytest

from support.network import fetch
from support.proxy import cut
from support.subscription import numbered


def readiness(process):
    port = int(process.wait_event(msg="serving metrics")["address"].rpartition(":")[2])
    return fetch(port, "GET", "/readyz").status


@pytest.mark.slow
def test_a_batch_that_always_times_out_is_split(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, pause UInt8 MATERIALIZED sleepEachRow(0.06)")
    broker.publish_all(numbered(40))
    process = pubhouse.start(batchRowCount=40, insertTimeoutSeconds=2, maxRetries=1)
    broker.wait_acked()
    assert sorted(set(clickhouse.ids())) == list(range(40))
    assert process.events("new token", level="warn")


def test_a_cap_on_outstanding_messages_below_the_batch(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.max_outstanding = 1000
    broker.publish_all(numbered(8000))
    pubhouse.start(windowSeconds=None, batchRowCount=10_000, pullStreams=1)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(8000))


def test_a_table_on_which_every_row_fails_makes_no_dead_letters(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt64, s String EPHEMERAL, v String DEFAULT leftPad(s, 8, if(s = '', 'a', 'b'))")
    broker.publish_all(numbered(12, s="x"))
    process = pubhouse.start(batchRowCount=12, maxRetries=0)
    process.wait_until(lambda: process.events("stalled") or broker.acked, "a stall")
    assert not broker.acked
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN v DEFAULT leftPad(s, 2, 'a')")
    broker.wait_acked()
    assert (clickhouse.column("SELECT v FROM events"), clickhouse.dead_letters()) == (
        ["ax"] * 12, {})


@pytest.mark.slow
def test_a_dead_letter_that_nothing_takes_is_reported_and_tried_again(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.create_dead_letter_table("CONSTRAINT picky CHECK raw_message != 'unwanted'")
    process = pubhouse.start(metricsListen="127.0.0.1:0")
    message = broker.publish("unwanted")
    process.wait_event("stalled.*picky", level="error")
    assert readiness(process) == 503
    clickhouse.execute("ALTER TABLE dead_letters DROP CONSTRAINT picky")
    broker.wait_acked()
    process.wait_event(msg="recovered")
    assert (list(clickhouse.dead_letters()), message.deliveries) == ([b"unwanted"], 1)
    assert readiness(process) == 200


@pytest.mark.slow
@pytest.mark.parametrize("retries", [0, 5])
def test_a_row_that_always_times_out_lets_others_pass(pubhouse, broker, proxy, clickhouse, retries):
    clickhouse.create_table("id UInt64, note String")
    gate = proxy.hold(lambda request: b"takes too long" in request.body, then=cut)
    process = pubhouse.start(batchRowCount=1, insertConcurrency=1, insertTimeoutSeconds=1,
                             maxRetries=retries)
    broker.publish({"id": 0, "note": "takes too long"})
    process.wait_until(lambda: gate.arrived, "its INSERT")
    later = broker.publish({"id": 1, "note": ""})
    process.wait_until(lambda: later.acked, "the ack of a later message")
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == ([0, 1], {})


def test_a_quiet_ordered_subscription_makes_few_inserts(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.ordered, broker.one_batch_per_key = True, False
    pubhouse.start(windowSeconds=None)
    started = time.monotonic()
    for number in range(15):
        broker.publish({"id": number}, ordering_key="k")
        time.sleep(0.2)
    broker.wait_acked()
    assert len(proxy.inserts()) <= 2 * (time.monotonic() - started) + 1


def test_an_unrelated_drop_and_add_is_no_rename(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, old String")
    process = pubhouse.start()
    clickhouse.execute("ALTER TABLE events DROP COLUMN old, ADD COLUMN new UInt8")
    broker.publish({"id": 1, "old": "x"})
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events") == [(1, 0)]
    assert not process.events("rename")


def test_a_schema_that_cannot_be_used_is_not_called_unreadable(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(schemaRefreshSeconds=1)
    clickhouse.execute("ALTER TABLE events ADD COLUMN _publish_time UInt8")
    process.wait_event("cannot be filled.*_publish_time", level="warn")
    assert not process.events("cannot read the schema")
