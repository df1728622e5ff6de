"""A schema revision that Pub/Sub does not find, or that is unusable, may be found later."""

import json
import signal

import pytest

from support.broker import GET_SCHEMA
from support.waiting import wait_until

SCHEMA = json.dumps({"type": "record", "name": "E", "fields": [{"name": "id", "type": "long"}]})


@pytest.fixture(autouse=True)
def table(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.permissions.add(GET_SCHEMA)
    pubhouse.settings.update(payloadFormat="avro", batchRowCount=1)


@pytest.fixture
def hidden(broker):
    """A revision that is not found until `deleted` is cleared, and its messages' attributes."""
    revision = broker.schemas.add_avro(SCHEMA)
    attributes = revision.attributes()
    revision.deleted = True
    return revision, attributes


def test_its_messages_wait_while_others_flow(pubhouse, broker, clickhouse, hidden):
    revision, attributes = hidden
    broker.publish(b"\x02", attributes)
    process = pubhouse.start()
    wait_until(lambda: broker.calls_of("GetSchema"))
    broker.publish(b"\x04", broker.schemas.add_avro(SCHEMA).attributes())
    wait_until(lambda: clickhouse.ids() == [2])
    revision.deleted = False
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 2], 0)
    assert process.events("cannot fetch a schema.*does not exist", level="warn")


def test_a_stop_nacks_them_without_waiting(pubhouse, broker, clickhouse, hidden):
    message = broker.publish(b"\x02", hidden[1])
    process = pubhouse.start(shutdownSeconds=600)
    wait_until(lambda: broker.calls_of("GetSchema"))
    assert process.stop() == 0
    assert (message.acked, message.nacks, clickhouse.count("dead_letters")) == (False, 1, 0)


def test_hup_forgets_an_unusable_schema(pubhouse, broker, clickhouse):
    revision = broker.schemas.add_avro("{")
    process = pubhouse.start()
    broker.publish(b"\x02", revision.attributes())
    broker.wait_acked()
    revision.definition = SCHEMA
    process.signal(signal.SIGHUP)
    process.wait_event(msg="reloaded")
    broker.publish(b"\x04", revision.attributes())
    broker.wait_acked()
    assert (clickhouse.ids(), list(clickhouse.dead_letters())) == ([2], [b"\x02"])


def test_commands_ask_once(pubhouse, broker, clickhouse):
    revision = broker.schemas.add_avro("{")
    attributes = revision.attributes()
    process = pubhouse.start()
    broker.publish(b"\x02", attributes)
    broker.wait_acked()
    process.stop()
    revision.deleted = True
    replay = pubhouse.run("replay", "--delete")
    convert = pubhouse.run("convert", "--whole", stdin=b"\x02", *(
        f"--attribute={name}={value}" for name, value in attributes.items()))
    assert "does not exist" in replay.output and "does not exist" in convert.output
    assert (len(broker.calls_of("GetSchema")), clickhouse.count("dead_letters")) == (3, 1)
