"""Two replicas in clickHouseUrl. Only ./dev versions has servers that can write to one."""

import contextlib
import time

import pytest

from support.clickhouse import DEAD_LETTER_COLUMNS, create_view
from support.failover import assert_sent_again, behind_proxies, moves
from support.proxy import Proxy, cut, lose_reply, rows_for
from support.replays import IDENTITY, add_dead_letters, allow_deletes, counts
from support.replicas import is_read_only
from support.subscription import numbered
from support.waiting import wait_until

pytestmark = pytest.mark.xdist_group("replica_failover")

COLUMNS = f"id UInt64, {IDENTITY}"
ALL = list(range(100))


@pytest.fixture(autouse=True)
def proxies(cli, replicas):
    replicas.create_table(COLUMNS)
    replicas.replicate_dead_letters()
    wait_until(lambda: all(map(has_zookeeper, replicas.servers)), "sessions with ZooKeeper")
    with behind_proxies(cli, replicas.servers) as both:
        yield both


def has_zookeeper(server):
    return server.value("SELECT zookeeperSessionUptime()")


@pytest.fixture(params=["plain", "deduplicateMessages", "view", "view and deduplicateMessages"])
def tables(request, cli, replicas):
    """Those that must get each row once."""
    cli.settings["deduplicateMessages"] = "deduplicateMessages" in request.param
    if "view" not in request.param:
        return ["events"]
    add_view(replicas, shares_uuid=replicas.first.version < (25, 8))
    return ["events", "copies"]


def add_view(replicas, **options):
    replicas.create_table("id UInt64", "copies")
    create_view(replicas.servers, "TO copies AS SELECT id FROM events", **options)


def assert_moved(process, first, second, within):
    assert moves(process) == [(first.url, second.url)]
    assert_sent_again(first, second, within)


def assert_stored_once(process, replicas, tables):
    assert not process.events("may repeat")
    for table in tables:
        assert replicas.ids(table) == ALL


# ---- The faults, each of which meets the first INSERT and lasts while its context does ----

@contextlib.contextmanager
def killed(replicas, proxy, gate):
    """It has stored the batch, and the other has fetched it."""
    assert proxy.forward(gate.arrived[0]).status == 200
    for table in replicas.second.column(
            "SELECT table FROM system.replicas WHERE database = currentDatabase()"):
        replicas.second.execute(f"SYSTEM SYNC REPLICA {table}")
    replicas.first.kill()
    proxy.refuse()
    yield
    replicas.first.start()
    proxy.listen()


@contextlib.contextmanager
def frozen(replicas, proxy, gate):
    """It runs the INSERT when it wakes."""
    with replicas.first.frozen():
        gate.open()
        yield
    wait_until(lambda: gate.arrived[0].reply, "the late INSERT to end")


@contextlib.contextmanager
def read_only(replicas, proxy, gate):
    replicas.way_of_first.refuse()
    wait_until(lambda: is_read_only(replicas.first), "the replica to be read-only")
    gate.open()
    yield
    replicas.way_of_first.listen()


@contextlib.contextmanager
def reply_lost(replicas, proxy, gate):
    assert proxy.forward(gate.arrived[0]).status == 200
    proxy.cut_connections()
    yield


FAULTS = {killed: 5, frozen: 20, read_only: 20, reply_lost: 5}  # and the seconds to move in


@pytest.mark.parametrize("fault", FAULTS)
def test_the_other_replica_takes_over(cli, broker, replicas, first, second, tables, fault):
    gate = first.hold(times=1, then=cut if fault in (killed, reply_lost) else None)
    process = cli.start()
    broker.publish_all(numbered(100))
    wait_until(lambda: gate.arrived)
    with fault(replicas, first, gate):
        first.inserts()[0].time = time.monotonic()
        broker.wait_acked()
        assert_moved(process, first, second, within=FAULTS[fault])
        assert not process.events("stalled: ")
    assert_stored_once(process, replicas, tables)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_quorum_of_both_waits_until_the_first_is_back(cli, broker, replicas, first, second,
                                                        tables, fault):
    """Unless both have had the batch before the fault."""
    gate = first.hold(times=1, then=cut if fault in (killed, reply_lost) else None)
    process = cli.start(insertQuorum=2, clickHouseSettings={"insert_quorum_timeout": 2000})
    broker.publish_all(numbered(100))
    wait_until(lambda: gate.arrived)
    with fault(replicas, first, gate):
        first.inserts()[0].time = time.monotonic()
        if fault in (killed, reply_lost):
            broker.wait_acked()
        else:
            process.wait_event("Code: (285|319)")
            assert broker.unacked_count == 100
        assert_moved(process, first, second, within=FAULTS[fault])
    broker.wait_acked()
    assert_stored_once(process, replicas, tables)


def test_a_replica_that_is_read_only_at_the_start_is_passed_over(cli, broker, replicas, first):
    replicas.way_of_first.refuse()
    wait_until(lambda: is_read_only(replicas.first))
    process = cli.start()
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert replicas.second.ids() == ALL
    assert process.events(f"{first.url}.*no session with Keeper")
    assert (first.inserts(), process.events("stalled: ")) == ([], [])
    replicas.way_of_first.listen()
    process.wait_event("ready to take over", server=first.url)


# ---- A part that only the dead replica has ----

def die_with_the_only_copy(replicas, proxy):
    def fault(request, forward):
        forward(request)
        replicas.first.kill()
        proxy.refuse()
        replicas.second.execute("SYSTEM START FETCHES events")
    replicas.second.execute("SYSTEM STOP FETCHES events")
    proxy.inject(fault)


def test_its_rows_appear_once_when_it_is_back(cli, broker, replicas, first):
    die_with_the_only_copy(replicas, first)
    process = cli.start()
    broker.publish_all(numbered(100))
    broker.wait_acked()
    replicas.first.start()
    assert_stored_once(process, replicas, ["events"])


def test_a_lookup_that_waits_for_it_names_insert_quorum(cli, broker, replicas, first):
    die_with_the_only_copy(replicas, first)
    process = cli.start(deduplicateMessages=True)
    broker.publish_all(numbered(100))
    process.wait_event("a lookup waits.*insertQuorum", timeout=20)
    assert broker.unacked_count == 100
    replicas.first.start()
    broker.wait_acked()
    assert_stored_once(process, replicas, ["events"])


# ---- Whether they are replicas of one table ----

def fail_over(cli, broker, replicas, first, second, **settings):
    first.inject(lose_reply)
    process = cli.start(**settings)
    broker.publish_all(numbered(100))
    broker.wait_acked()
    assert_moved(process, first, second, within=5)
    return process


def refusal(cli, **settings):
    process = cli.spawn("run", **settings)
    wait_until(lambda: not process.running or process.events(msg="started"))
    assert process.status == 1
    return process.stderr


def test_macros_that_are_equal_are_accepted(cli, broker, replicas, first, second):
    replicas.create_table(COLUMNS, path="-{both}-{database}-{table}")
    assert_stored_once(fail_over(cli, broker, replicas, first, second), replicas, ["events"])


def test_equal_text_with_other_macros_is_refused(cli, replicas):
    replicas.create_table(COLUMNS, path="-{site}")
    text = refusal(cli)
    assert "events-first" in text and "events-second" in text


def create_under_uuid(replicas, *uuids):
    for server, uuid in zip(replicas.servers, uuids):
        server.execute("DROP TABLE events SYNC")
        server.execute(f"CREATE TABLE events UUID '{uuid}' ({COLUMNS})"
                       " ENGINE = ReplicatedMergeTree('/tables/{uuid}', '{replica}') ORDER BY ()")


def test_paths_with_one_uuid_are_accepted(cli, broker, replicas, first, second):
    create_under_uuid(replicas, *[replicas.first.value("SELECT generateUUIDv4()")] * 2)
    assert_stored_once(fail_over(cli, broker, replicas, first, second), replicas, ["events"])


def test_paths_with_other_uuids_are_refused(cli, replicas):
    create_under_uuid(replicas, *(each.value("SELECT generateUUIDv4()")
                                  for each in replicas.servers))
    assert "events is replicated under /tables/<uuid" in refusal(cli)


@contextlib.contextmanager
def replicated_database(cli, replicas, *shards):
    """It is dropped afterwards, since this build cannot start with one."""
    name = cli.settings["clickHouseDatabase"] = f"{replicas.first.database}_replicated"
    for server, shard in zip(replicas.servers, shards):
        server.execute(f"CREATE DATABASE {name} ENGINE = Replicated('/{name}', '{shard}',"
                       " '{replica}')")
        server.database = name
    try:
        for table, columns in ("events", COLUMNS), ("dead_letters", DEAD_LETTER_COLUMNS):
            replicas.first.execute(
                f"CREATE TABLE {table} ({columns}) ENGINE = ReplicatedMergeTree ORDER BY ()")
        yield
    finally:
        for server in replicas.servers:
            server.drop_database()


def test_a_replicated_database_is_accepted(cli, broker, replicas, first, second):
    with replicated_database(cli, replicas, "one", "one"):
        assert_stored_once(fail_over(cli, broker, replicas, first, second), replicas, ["events"])


def test_two_shards_of_a_replicated_database_are_refused(cli, replicas):
    with replicated_database(cli, replicas, "one", "two"):
        text = refusal(cli)
    assert "/one on" in text and "/two on" in text


def test_views_need_one_uuid_where_it_is_part_of_their_token(cli, replicas):
    add_view(replicas, shares_uuid=False)
    if replicas.first.version < (25, 8):
        assert "copy has another uuid" in refusal(cli)
    else:
        assert cli.start().stop() == 0


def test_a_local_dead_letter_table_is_refused(cli, replicas):
    for server in replicas.servers:
        server.create_dead_letter_table()
    assert "dead_letters is a MergeTree table" in refusal(cli)


def test_two_ways_to_one_server_need_no_replication(cli, broker, replicas, first):
    replicas.first.create_table(COLUMNS, deduplicating=True)
    with contextlib.closing(Proxy(replicas.first.port)) as other_way:
        process = fail_over(cli, broker, replicas, first, other_way,
                            clickHouseUrl=[first.url, other_way.url])
        assert (process.stop(), replicas.first.ids()) == (0, ALL)


def test_insert_grants_are_enough(cli, broker, replicas, first, second):
    replicas.create_table(COLUMNS, path="-{both}")
    for server in replicas.servers:
        server.add_user("writer", grants=[f"INSERT ON {server.database}.{table}"
                                          for table in ("events", "dead_letters")])
    assert replicas.ids() == []
    process = fail_over(cli, broker, replicas, first, second, clickHouseUsername="writer")
    assert_stored_once(process, replicas, ["events"])


# ---- Replay ----

def deletes(request):
    return request.sql.startswith("DELETE") and "WHERE 0" not in request.sql


@pytest.mark.parametrize("when", [rows_for("events"), deletes], ids=["writing", "deleting"])
def test_replay_deletes_on_the_other_replica(cli, replicas, first, second, when):
    def die(request, forward):
        replicas.first.kill()
        first.refuse()

    for server in replicas.servers:
        allow_deletes(server)
    add_dead_letters(replicas.first, numbered(100))
    replicas.second.execute("SYSTEM SYNC REPLICA dead_letters")
    first.inject(die, when)
    process = cli.run("replay", "--delete")
    assert (process.status, counts(process)["deleted"]) == (0, 100)
    assert any(map(deletes, second.requests))
    assert replicas.second.count("dead_letters") == 0
    replicas.first.start()
    assert replicas.ids() == ALL
