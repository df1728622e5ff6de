"""A replicated table on two servers. Only ./dev versions has servers that can write to one."""

import contextlib

import pytest

from support.proxy import Proxy, any_request, lose_reply
from support.subscription import numbered
from support.waiting import stays, wait_until

pytestmark = pytest.mark.xdist_group("replicas")

COLUMNS = "id UInt64, _message_id String, _publish_time DateTime64(6)"
OPTIONAL = ", a UInt8 DEFAULT 1, b UInt8 DEFAULT 2, at DateTime64(9) DEFAULT now64(9)"
ALL = list(range(100))


@pytest.fixture(autouse=True)
def one_batch(cli):
    cli.settings.update(batchRowCount=100, windowSeconds=None)


@pytest.fixture
def balancer(cli, replicas):
    """It leads to the second replica, unless a fault sends a request `to_first`."""
    with contextlib.closing(Proxy(replicas.second.port)) as proxy:
        cli.settings["clickHouseUrl"] = proxy.url
        yield proxy


@pytest.fixture
def to_first(replicas):
    with contextlib.closing(Proxy(replicas.first.port)) as proxy:
        yield proxy.forward


def is_syncing(server):
    return server.value("SELECT count() FROM system.processes WHERE query LIKE 'SYSTEM SYNC%'")


@pytest.mark.parametrize("more_columns", ["", OPTIONAL], ids=["plain", "optional"])
def test_a_retry_on_the_other_replica_repeats_nothing(cli, broker, replicas, balancer, to_first,
                                                      more_columns):
    replicas.create_table(COLUMNS + more_columns)
    balancer.inject(lambda request, _: lose_reply(request, to_first), times=1)
    cli.start()
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert [request.reply.status for request in balancer.inserts()] == [200, 200]
    for server in replicas.servers:
        server.execute("SYSTEM SYNC REPLICA events")
        assert server.ids() == ALL


@pytest.mark.parametrize("deduplicate_messages", [False, True])
@pytest.mark.parametrize("more_columns", ["", OPTIONAL], ids=["plain", "optional"])
def test_nothing_is_acknowledged_before_the_quorum_has_it(cli, broker, replicas, more_columns,
                                                          deduplicate_messages):
    replicas.create_table(COLUMNS + more_columns)
    replicas.second.execute("SYSTEM STOP FETCHES events")
    process = cli.start(insertQuorum=2, deduplicateMessages=deduplicate_messages,
                        clickHouseSettings={"insert_quorum_timeout": 300})
    broker.publish_all(numbered(100))
    process.wait_event("Code: 319")
    stays(lambda: not broker.calls_of("Acknowledge"), seconds=3)
    assert replicas.first.ids() == ALL
    replicas.second.execute("SYSTEM START FETCHES events")
    broker.wait_acked()
    assert replicas.first.ids() == replicas.second.ids() == ALL


def test_a_quorum_waits_for_a_replica_that_is_away(cli, broker, replicas):
    replicas.create_table(COLUMNS)
    process = cli.start(insertQuorum="auto")
    replicas.second.execute("DETACH TABLE events")
    broker.publish_all(numbered(100))
    process.wait_event("Code: 285")
    replicas.second.execute("ATTACH TABLE events")
    broker.wait_acked()
    assert replicas.first.ids() == replicas.second.ids() == ALL
    assert replicas.first.dead_letters() == {}


def test_a_lookup_waits_for_a_lagging_replica(cli, broker, replicas, balancer, to_first):
    replicas.create_table(COLUMNS)
    replicas.second.execute("SYSTEM STOP FETCHES events")
    balancer.inject(lambda request, _: to_first(request), any_request)
    process = cli.start(deduplicateMessages=True)
    broker.publish_all(numbered(100))
    broker.wait_acked()

    balancer.heal()
    broker.seek()
    wait_until(lambda: is_syncing(replicas.second), "the lookup to wait")
    assert replicas.second.ids() == []
    replicas.second.execute("SYSTEM START FETCHES events")
    broker.wait_acked()
    assert replicas.second.ids() == ALL
    assert process.metrics()["duplicates-skipped"] == 100


def test_rows_wait_while_zookeeper_is_down(cli, broker, replicas):
    replicas.create_table(COLUMNS)
    process = cli.start()
    replicas.zookeeper.kill()
    broker.publish_all(numbered(100))
    process.wait_event("Code: (242|999)")
    replicas.zookeeper.start()
    broker.wait_acked()
    assert (replicas.first.ids(), replicas.first.dead_letters()) == (ALL, {})
