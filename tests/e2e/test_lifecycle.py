"""Start-up and its failures, signals, and instances that come and go."""

import signal

import pytest

from support.proxy import cut
from support.pubhouse import NOWHERE
from support.subscription import numbered
from support.waiting import stays, wait_until


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def test_start_up_says_what_it_will_do(pubhouse, broker):
    version = pubhouse.call("--version").stdout.split()[1].decode()
    process = pubhouse.start(windowSeconds=17, batchRowCount=4321, deadLetterTopic=broker.topic)
    for fact in version, "events", "17", "4321", "dead_letters", broker.topic:
        assert fact in process.stderr


@pytest.mark.parametrize("setting, value, cause", [
    ("clickHouseUrl", f"http://{NOWHERE}", "connect"),
    ("clickHousePassword", "not-the-password", "password"),
    ("clickHouseDatabase", "absent", "absent"),
    ("clickHouseTable", "absent", "absent"),
    ("clickHouseDeadLetterTable", "absent", "absent"),
    ("clickHouseSettings", {"no_such_setting": 1}, "no_such_setting"),
    ("inputSubscription", "projects/test/subscriptions/absent", "absent"),
    ("deadLetterTopic", "projects/test/topics/absent", "absent"),
])
def test_a_failed_start_names_the_cause_and_the_setting(pubhouse, broker, setting, value, cause):
    broker.publish({"id": 1})
    process = pubhouse.run("run", **{setting: value})
    assert process.status == 1
    assert process.events(cause, level="error") and process.events(setting, level="error")
    assert not process.events(msg="started")
    assert "not-the-password" not in process.stderr
    assert not broker.acked


def test_an_unreachable_pubsub_ends_start_up(pubhouse):
    process = pubhouse.run("run", env={"PUBSUB_EMULATOR_HOST": NOWHERE})
    assert process.status == 1
    assert process.events("PUBSUB_EMULATOR_HOST", level="error")


@pytest.mark.parametrize("change, column", [
    ("DROP COLUMN stack_trace", "stack_trace"),
    ("MODIFY COLUMN raw_message UInt8", "raw_message"),
    ("MODIFY COLUMN failed_at UInt8", "failed_at"),
])
def test_a_misshapen_dead_letter_table_ends_start_up(pubhouse, clickhouse, change, column):
    clickhouse.execute(f"ALTER TABLE dead_letters {change}")
    process = pubhouse.run("run")
    assert process.status == 1
    assert column in process.stderr and "clickHouseDeadLetterTable" in process.stderr


@pytest.mark.parametrize("readable, writable", [("events", "dead_letters"),
                                                ("dead_letters", "events")])
def test_a_missing_grant_ends_start_up(pubhouse, clickhouse, readable, writable):
    clickhouse.add_user("reader", grants=[f"SELECT ON {clickhouse.database}.{readable}",
                                          f"INSERT ON {clickhouse.database}.{writable}"])
    process = pubhouse.run("run", clickHouseUsername="reader")
    assert process.status == 1
    assert process.events(f"INSERT.*{readable}", level="error")


def test_insert_on_the_tables_is_grant_enough(pubhouse, broker, clickhouse):
    clickhouse.add_user("writer", grants=[f"INSERT ON {clickhouse.database}.{table}"
                                          for table in ("events", "dead_letters")])
    pubhouse.start(clickHouseUsername="writer", deadLetterTopic=broker.topic)
    broker.publish_all([{"id": 1}, "bad"])
    broker.wait_acked()
    assert (clickhouse.ids(), list(clickhouse.dead_letters())) == ([1], [b"bad"])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_flushes_and_acks(pubhouse, broker, clickhouse, stop):
    process = pubhouse.start(windowSeconds=None, batchRowCount=1000)
    broker.publish_all([*numbered(50), "bad"])
    process.wait_received(51)
    process.signal(stop)
    assert process.wait() == 0
    assert broker.unacked_count == 0
    assert clickhouse.ids() == list(range(50))
    assert process.metrics().items() >= {
        "messages-received": 51, "rows-parsed-ok": 50, "rows-parse-failed": 1,
        "rows-inserted": 50}.items()
    assert not process.events(level="error")


def test_a_stop_waits_for_an_insert_and_takes_no_more(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold()
    process = pubhouse.start(batchRowCount=1)
    broker.publish({"id": 1})
    wait_until(lambda: gate.arrived)
    process.signal(signal.SIGTERM)
    wait_until(lambda: not broker.streams, "pulling to stop")
    late = broker.publish({"id": 2})
    stays(lambda: process.running, 0.5)
    gate.open()
    assert process.wait() == 0
    assert (clickhouse.ids(), len(broker.acked), late.deliveries) == ([1], 1, 0)


def test_a_stop_still_retries(pubhouse, broker, proxy, clickhouse):
    proxy.inject(cut, times=1)
    process = pubhouse.start(windowSeconds=None, batchRowCount=1000)
    broker.publish({"id": 1})
    process.wait_received(1)
    assert process.stop() == 0
    assert (clickhouse.ids(), broker.unacked_count) == ([1], 0)


@pytest.mark.parametrize("outage", ["refusing", "hanging"])
def test_a_stop_nacks_what_is_not_stored(pubhouse, broker, proxy, outage):
    process = pubhouse.start(batchRowCount=4, shutdownSeconds=1)
    if outage == "refusing":
        proxy.refuse()
    else:
        proxy.hold(lambda request: request.is_insert, then=cut)
    messages = broker.publish_all([*numbered(15), "bad"])
    process.wait_received(16)
    assert process.stop() == 0
    assert [(message.acked, message.nacks) for message in messages] == [(False, 1)] * 16


def test_a_stop_ends_though_pubsub_is_gone(pubhouse, broker, clickhouse):
    process = pubhouse.start(windowSeconds=None, batchRowCount=1000, shutdownSeconds=2)
    broker.publish({"id": 1})
    process.wait_received(1)
    broker.stop()
    assert process.stop() == 0
    assert clickhouse.ids() == [1]


def test_a_second_signal_exits_at_once(pubhouse, broker, proxy):
    gate = proxy.hold(then=cut)
    process = pubhouse.start(batchRowCount=1, shutdownSeconds=600)
    broker.publish({"id": 1})
    wait_until(lambda: gate.arrived)
    process.signal(signal.SIGTERM)
    wait_until(lambda: not broker.streams, "pulling to stop")
    assert process.stop() == 0
    assert not broker.acked


def test_a_kill_loses_nothing(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold(then=cut, times=2)
    process = pubhouse.start(batchRowCount=10)
    broker.publish_all(numbered(35))
    wait_until(lambda: len(gate.arrived) == 2)
    process.kill()
    assert not broker.acked
    broker.redeliver_abandoned()
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(35))


def test_three_instances_share_a_subscription_and_one_may_stop(pubhouse, broker, clickhouse):
    broker.response_messages = 10
    instances = [pubhouse.start(batchRowCount=100, ackDeadlineSeconds=10) for _ in range(3)]

    def publish_more():
        broker.publish_all(numbered(len(broker.messages), len(broker.messages) + 500))

    def all_have_had_some():
        publish_more()
        return all(instance.metrics()["messages-received"] for instance in instances)

    wait_until(all_have_had_some)
    publish_more()
    assert instances[0].stop() == 0
    publish_more()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(len(broker.messages)))
    assert len({call.request.client_id for call in broker.calls_of("StreamingPull")}) == 3
