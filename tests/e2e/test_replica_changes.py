"""New columns and tables on two replicas. Only ./dev versions has servers that can write to one."""

import json

import pytest

from support.changes import is_alter, is_creation, tables, types
from support.failover import behind_proxies, moves
from support.manual import manual_grants
from support.proxy import cut
from support.replays import IDENTITY
from support.waiting import wait_until

pytestmark = pytest.mark.xdist_group("replica_changes")

BY_NAME = "ENGINE = ReplicatedMergeTree('/{database}/{table}', '{replica}') ORDER BY ()"
ON_BOTH = f"ON CLUSTER pair AS events {BY_NAME}"


@pytest.fixture(autouse=True)
def proxies(cli, replicas):
    """The user has the manual's grants."""
    for server in replicas.servers:
        grants = manual_grants(server.database, ["createTable", "ON CLUSTER"])
        server.add_user("pubhouse", grants=grants)
    replicas.create_table(f"id UInt64, {IDENTITY}")
    replicas.replicate_dead_letters()
    wait_until(lambda: all(server.value("SELECT zookeeperSessionUptime()")
                           for server in replicas.servers), "sessions with ZooKeeper")
    with behind_proxies(cli, replicas.servers) as both:
        cli.settings.update(clickHouseUsername="pubhouse", unknownFields="addColumn",
                            batchRowCount=1, maxRetries=None)
        yield both


def dead_ids(replicas):
    replicas.first.execute("SYSTEM SYNC REPLICA dead_letters")
    return [json.loads(raw)["id"] for raw in replicas.first.dead_letters()]


def test_two_instances_alter_two_replicas_at_once(cli, broker, replicas, proxies):
    sources = [broker, broker.add_subscription("other")]
    sent: dict[int, dict[str, object]] = {}
    for source, proxy in zip(sources, proxies):
        cli.start(inputSubscription=source.subscription, clickHouseUrl=proxy.url)
    turns: list[list[object]] = [[1, 0.5], [0.5, 2**53 + 1], ["a", 7], [3, 4]]
    for turn, values in enumerate(turns):
        gates = [proxy.hold(when=is_alter, times=1) for proxy in proxies]
        for source, value in zip(sources, values):
            number = len(sent)
            sent[number] = {f"f{turn}": value, f"own{number}": 1}
            source.publish(sent[number] | {"id": number})
        wait_until(lambda: all(gate.arrived for gate in gates))
        for gate in gates:
            gate.open()
        for source in sources:
            source.wait_acked()
    stored = replicas.ids()
    assert sorted(stored + dead_ids(replicas)) == list(sent) and len(stored) >= 5
    assert types(replicas.first) == types(replicas.second)
    for number in stored:
        for name, value in sent[number].items():
            assert replicas.second.value(
                f"SELECT toString({name}) FROM events WHERE id = {number}") == str(value)


def test_columns_are_added_while_a_replica_is_down(cli, broker, replicas, first):
    process = cli.start(clickHouseUrl=first.url)
    replicas.second.execute("DETACH TABLE events")
    for number in range(3):
        broker.publish({"id": number, f"f{number}": 1})
        broker.wait_acked()
    replicas.second.execute("ATTACH TABLE events")
    assert replicas.ids() == [0, 1, 2] and not process.events("trying again")
    assert replicas.second.rows("SELECT sum(f0), sum(f1), sum(f2) FROM events") == [(1, 1, 1)]


@pytest.mark.parametrize("when", [is_creation, is_alter, lambda each: each.has_rows],
                         ids=["CREATE", "ALTER", "INSERT"])
def test_the_other_replica_takes_over_a_new_table(cli, broker, replicas, first, second, when):
    process = cli.start(clickHouseTable="events_{/type}", createTable=ON_BOTH)
    broker.publish({"id": 1, "type": "a"})
    broker.wait_acked()
    gate = first.hold(when=when, then=cut)
    broker.publish({"id": 2, "type": "b"})
    wait_until(lambda: gate.arrived)
    first.refuse()
    broker.publish_all([{"id": 3, "type": "a", "more": 1}, {"id": 4, "type": "c"}])
    broker.wait_acked()
    assert moves(process) == [(first.url, second.url)]
    assert [replicas.ids(f"events_{name}") for name in "abc"] == [[1, 3], [2], [4]]


def test_a_creation_waits_for_a_server_that_could_not_catch_up_later(cli, broker, replicas):
    process = cli.start(clickHouseTable="events_{/type}", createTable=ON_BOTH,
                        insertTimeoutSeconds=2)
    with replicas.second.frozen():
        broker.publish({"id": 1, "type": "a"})
        process.wait_event("cannot open a table; trying again")
        assert "type" not in types(replicas.first, "events_a")
    broker.wait_acked()
    assert replicas.ids("events_a") == [1]


@pytest.mark.parametrize("text", ["(id UInt64) ENGINE = MergeTree ORDER BY ()",
                                  f"AS events {BY_NAME}"], ids=["plain", "replicated"])
def test_a_table_that_only_one_server_has_is_refused(cli, broker, replicas, text):
    process = cli.start(clickHouseTable="events_{/type}", createTable=text)
    broker.publish({"id": 1, "type": "a"})
    broker.wait_acked()
    assert dead_ids(replicas) == [1] and not replicas.first.count("events_a")
    assert not process.events("could not take over|is not used")


def test_a_creation_that_waits_for_a_host_says_so(cli, replicas, first):
    replicas.second.kill()
    process = cli.spawn("run", clickHouseUrl=first.url, clickHouseTable="late", createTable=ON_BOTH,
                        insertTimeoutSeconds=2)
    assert "bring back any that is down" in process.wait_event("waiting for ClickHouse")["fix"]


def test_no_name_reaches_into_another_tables_path_in_keeper(cli, broker, replicas, first):
    cli.start(clickHouseUrl=first.url, clickHouseTable="events_{/type}", createTable=ON_BOTH)
    for number, name in enumerate(["a", "a/log/x", "a/replicas/third", "{both}", "same", "a"]):
        broker.publish({"id": number, "type": name})
        broker.wait_acked()
    assert tables(replicas.first) == {"events", "events_a", "events_same"}
    assert (replicas.ids("events_a"), replicas.ids("events_same")) == ([0, 5], [4])
