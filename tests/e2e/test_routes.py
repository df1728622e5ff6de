"""Routes: records go to their tables, and what happens to one table does not touch the others."""

import json

import pytest

from support.network import fetch
from support.proxy import rows_for, server_error
from support.waiting import stays, wait_until

ROUTES = [{"when": {"/type": "heartbeat"}, "drop": True},
          {"when": {"/type": ["track", "screen"]}, "table": "tracks"}]


@pytest.fixture(autouse=True)
def tables(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    clickhouse.create_table("id UInt64, qty Int32 DEFAULT 1, CONSTRAINT positive CHECK qty > 0",
                            "tracks")
    pubhouse.settings.update(splitMessages=True, routes=ROUTES)


def batch(*types, first=0, **fields):
    return json.dumps([{"id": n, "type": kind, **fields} for n, kind in enumerate(types, first)])


def test_the_records_of_one_message_go_to_their_tables(pubhouse, broker, clickhouse):
    broker.publish(batch("track", "heartbeat", "page", "screen", None))
    process = pubhouse.start()
    broker.wait_acked()
    assert (clickhouse.ids("tracks"), clickhouse.ids()) == ([0, 3], [2, 4])
    assert process.metrics()["records-dropped"] == 1


def test_a_condition_may_be_a_pattern(pubhouse, broker, clickhouse):
    broker.publish(batch("track_page", "debug_1", "debug_12", "screen", "backtrack", None))
    pubhouse.start(routes=[{"when": {"/type": {"matches": "debug_?"}}, "drop": True},
                           {"when": {"/type": ["screen", {"matches": "track*"}]},
                            "table": "tracks"}])
    broker.wait_acked()
    assert (clickhouse.ids("tracks"), clickhouse.ids()) == ([0, 3], [2, 4, 5])


def test_a_record_that_no_route_takes_is_a_dead_letter(pubhouse, broker, clickhouse):
    broker.publish(batch("track", "page"))
    pubhouse.start(clickHouseTable=None)
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert clickhouse.ids("tracks") == [0]
    assert 'no route takes the record: /type is "page"' in error


def test_a_table_that_is_down_holds_only_its_own_messages(pubhouse, broker, proxy, clickhouse):
    proxy.inject(server_error(242, "Table is in readonly mode"), when=rows_for("tracks"))
    process = pubhouse.start(batchRowCount=1, maxRetries=0, metricsListen="127.0.0.1:0")
    port = int(process.wait_event(msg="serving metrics")["address"].rpartition(":")[2])
    mixed = broker.publish(batch("track", "page"))
    wait_until(lambda: fetch(port, "GET", "/readyz").status == 503)
    others = broker.publish_all(batch("page", first=n) for n in range(2, 10))
    wait_until(lambda: all(message.acked for message in others) and clickhouse.count() == 9)
    stays(lambda: not mixed.acked and not mixed.nacks, 0.5)
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.ids("tracks"), clickhouse.ids()) == ([0], list(range(1, 10)))
    assert clickhouse.count("dead_letters") == 0


def test_an_alter_of_one_table_converts_only_its_records_again(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold(when=rows_for("tracks"))
    broker.publish(batch("page", "track", "page", "track", qty=5))
    pubhouse.start(batchRowCount=2)
    wait_until(lambda: gate.arrived and clickhouse.count() == 2)
    clickhouse.execute("ALTER TABLE tracks MODIFY COLUMN qty Int64")
    gate.open()
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM tracks ORDER BY id") == [(1, 5), (3, 5)]
    assert (clickhouse.ids(), len(proxy.inserts())) == ([0, 2], 1)


def test_a_rejection_by_one_table_leaves_the_other_records_stored(
        pubhouse, broker, proxy, clickhouse):
    broker.publish_all([batch("page", "track", "page", qty=0), batch("track", first=3)])
    pubhouse.start(deadLetterTopic=broker.topic)
    broker.wait_acked()
    assert (clickhouse.ids("tracks"), clickhouse.ids(), len(proxy.inserts())) == ([3], [0, 2], 1)
    dead_letter, = broker.published
    assert dead_letter.attributes["failedRecords"] == "1"


def test_invalid_json_is_a_dead_letter_on_a_later_route_that_drops(pubhouse, broker, clickhouse):
    broker.publish_all([b'{"id": 1}', b"[1]", b'{"id": '], {"env": "test"})
    pubhouse.start(splitMessages=False, routes=[
        {"when": {"attribute:env": "prod"}, "table": "events"},
        {"when": {"attribute:env": "test"}, "drop": True}])
    broker.wait_acked()
    assert (clickhouse.count(), list(clickhouse.dead_letters())) == (0, [b'{"id": '])


def test_a_broken_record_leaves_no_value_for_the_next(cli):
    result = cli.run("convert", "-q", "--structure=id UInt8",
                     stdin=b'{"kind":"x",}\n["abcd","x"]\n',
                     splitMessages=False, clickHouseTable="events",
                     routes=[{"when": {"/kind": "x"}, "drop": True}])
    assert result.stderr.endswith("0 converted, 2 failed\n")
