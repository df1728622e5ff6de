"""Behind one URL may be several servers, and a look counts only on the one that took the INSERT."""

import contextlib
import itertools
import random
import signal
import threading
from collections.abc import Callable, Iterator

import pytest

from support.clickhouse import ClickHouse
from support.network import Reply
from support.proxy import Forward, Proxy, Request, server_error
from support.replays import IDENTITY
from support.subscription import numbered
from support.waiting import wait_until

pytestmark = pytest.mark.heavy  # each test works three servers


class Balancer(Proxy):
    """`choose` gives the server for each request."""

    def __init__(self, servers: list[ClickHouse]) -> None:
        super().__init__(servers[0].port)
        self.servers = servers
        self.choose: Callable[[Request], ClickHouse] = lambda request: servers[0]
        self.ways = {server: Proxy(server.port) for server in servers}

    def forward(self, request: Request) -> Reply | None:
        return self.ways[self.choose(request)].forward(request)

    def by_turns(self) -> None:
        turns = itertools.cycle(self.servers)
        self.choose = lambda request: next(turns)

    def at_random(self) -> None:
        choice = random.Random(1).choice
        self.choose = lambda request: choice(self.servers)

    def by_connection(self) -> None:
        turns, connection = itertools.cycle(self.servers), threading.local()

        def choose(request: Request) -> ClickHouse:
            if not hasattr(connection, "server"):
                connection.server = next(turns)
            return connection.server
        self.choose = choose

    def close(self) -> None:
        for way in self.ways.values():
            way.close()
        super().close()

    def ids(self, table: str = "events") -> list[int]:
        return sorted(number for server in self.servers for number in server.ids(table))


@pytest.fixture
def balancer(pubhouse, cluster) -> Iterator[Balancer]:
    """Each server has tables of its own, and a view from `events` to `copy`."""
    for server in cluster.servers:
        server.use_new_database("balanced")  # the embedded build's `default` has no uuids
        server.create_dead_letter_table()
        for table in "events", "copy":
            server.create_table("id UInt64", table)
        add_view(server)
    with contextlib.closing(Balancer(cluster.servers)) as between:
        pubhouse.settings.update(clickHouseUrl=between.url, clickHouseDatabase="balanced")
        yield between
        for process in pubhouse.processes:
            process.finish()
    for server in cluster.servers:
        server.drop_database()


def add_view(server: ClickHouse) -> None:
    server.execute("CREATE MATERIALIZED VIEW copying TO copy AS SELECT id FROM events")


def alter(servers: list[ClickHouse], change: str) -> None:
    for server in servers:
        server.execute(f"ALTER TABLE events {change}")


def wait_until_settled(servers: list[ClickHouse]) -> None:
    """Until no definition can seem to be younger than an INSERT."""
    wait_until(lambda: all(server.value(
        "SELECT now() > max(metadata_modification_time) + 1 FROM system.tables"
        " WHERE database = currentDatabase()") for server in servers))


WAYS = [Balancer.by_turns, Balancer.at_random, Balancer.by_connection]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("has_inner_table", [False, True])
def test_servers_whose_tables_stay_as_they_are_repeat_nothing(pubhouse, broker, balancer, way,
                                                              has_inner_table):
    for server in balancer.servers * has_inner_table:  # whose name differs from server to server
        server.execute("CREATE MATERIALIZED VIEW own ENGINE = Log AS SELECT id FROM events")
    wait_until_settled(balancer.servers)
    way(balancer)
    process = pubhouse.start(batchRowCount=1, schemaRefreshSeconds=1)
    for first in range(0, 12, 3):
        broker.publish_all(numbered(first, first + 3))
        broker.wait_acked()
    assert balancer.ids() == balancer.ids("copy") == list(range(12))
    assert not process.events("sent again|no longer")


def test_a_view_that_is_made_anew_on_one_server_gets_every_row(pubhouse, broker, balancer):
    taker, other, _ = balancer.servers
    wait_until_settled(balancer.servers)
    process = pubhouse.start(batchRowCount=10, schemaRefreshSeconds=0)
    balancer.choose = lambda request: other
    broker.publish_all(numbered(10))
    broker.wait_acked()

    def without_the_view(request: Request, forward: Forward) -> Reply | None:
        taker.execute("DROP VIEW copying")
        reply = balancer.ways[taker].forward(request)
        add_view(taker)
        turns = itertools.cycle([other, other, other, taker])
        balancer.choose = lambda request: next(turns)
        return reply
    balancer.inject(without_the_view, times=1)
    broker.publish_all(numbered(10, 20))
    broker.wait_acked()
    assert balancer.ids("copy") == list(range(20))
    assert process.events("made anew", level="warn")


def test_so_does_one_on_a_server_that_was_never_met(pubhouse, broker, balancer):
    other = balancer.servers[1]
    process = pubhouse.start(batchRowCount=10, schemaRefreshSeconds=0)
    other.execute("DROP VIEW copying")
    balancer.choose = lambda request: other
    broker.publish_all(numbered(10))

    def count_readings():  # one may ask several times, while it seeks the server that it knows
        return sum(is_describe for is_describe, _ in itertools.groupby(
            request.sql.startswith("DESCRIBE") for request in balancer.requests))
    process.wait_until(lambda: broker.acked or count_readings() > 3, "two readings")
    add_view(other)
    broker.wait_acked()
    assert balancer.ids("copy") == list(range(10))


def test_a_view_is_tried_as_the_server_has_it_that_failed(pubhouse, broker, balancer):
    first, thrower, _ = balancer.servers
    thrower.execute("ALTER TABLE copying MODIFY QUERY SELECT intDiv(id * id, id) AS id FROM events")
    pubhouse.start(batchRowCount=10)
    turns = itertools.cycle([first, first, first, first, thrower])
    balancer.inject(lambda request, _: balancer.ways[thrower].forward(request), times=1)
    balancer.inject(lambda request, _: balancer.ways[next(turns)].forward(request),
                    lambda request: request.is_look and bool(balancer.inserts()))
    broker.publish_all(numbered(10))
    broker.wait_acked()
    assert sum(server.count("dead_letters") for server in balancer.servers) == 1


def test_a_look_finds_its_server_where_connections_keep_theirs(pubhouse, broker, balancer):
    wait_until_settled(balancer.servers)
    balancer.by_connection()
    process = pubhouse.start(batchRowCount=1, insertConcurrency=6)
    gate = balancer.hold()
    broker.publish_all(numbered(6))
    process.wait_until(lambda: len(gate.arrived) == 6, "six connections")
    gate.open()
    broker.wait_acked()
    assert balancer.ids() == list(range(6)) and not process.events("sent again")
    assert all(server.count() for server in balancer.servers)


@pytest.mark.slow
def test_only_the_batch_of_a_server_that_is_gone_is_sent_again(pubhouse, broker, balancer):
    taker = balancer.servers[1]
    process = pubhouse.start(batchRowCount=1)
    balancer.inject(lambda request, _: balancer.ways[taker].forward(request), times=1)
    first = broker.publish({"id": 0})
    process.wait_until(taker.count, "the first row")
    second = broker.publish({"id": 1})
    process.wait_until(lambda: second.acked, "the ack of a later message")
    assert not first.acked
    broker.wait_acked()
    once, _, again = balancer.inserts()
    assert once.token == again.token and balancer.servers[0].ids() == [0, 1]
    assert process.events("sent again.*server", level="warn")
    assert sum(request.is_look for request in balancer.requests) < 300


@pytest.mark.parametrize("looks_up", [False, True])
def test_two_servers_by_turns_are_both_reached(pubhouse, broker, balancer, cluster, looks_up):
    """A look at shards takes two requests, and so does an INSERT with its lookup."""
    fronts = balancer.servers[:2]
    for shard in cluster.shards:
        shard.create_table(f"id UInt64, {IDENTITY}, extra UInt8", "local")
    for server in fronts:
        server.execute("DROP VIEW copying")
        server.create_table(f"id UInt64, {IDENTITY}",
                            engine="Distributed(separate, balanced, local, id)")
    alter(fronts[:looks_up], "ADD COLUMN extra UInt8")
    turns = itertools.cycle(fronts)
    balancer.choose = lambda request: next(turns)
    process = pubhouse.start(batchRowCount=1, schemaRefreshSeconds=0, deduplicateMessages=looks_up)
    for number in range(6):
        broker.publish({"id": number, **({"extra": 1} if looks_up else {})})
        broker.wait_acked()
    assert fronts[0].ids() == list(range(6)) and not process.events("sent again|retrying")


@pytest.mark.slow
def test_a_look_that_hangs_is_given_up_for_another(pubhouse, broker, balancer):
    meet_all(pubhouse, balancer, Balancer.by_turns)
    gate = balancer.hold(lambda request: request.is_look and bool(balancer.inserts()), times=1)
    broker.publish({"id": 0})
    broker.wait_acked()
    assert gate.arrived and balancer.ids() == [0]


@pytest.mark.slow
def test_a_server_without_the_others_view_is_warned_of(pubhouse, broker, balancer):
    new = balancer.servers[1]
    new.execute("DROP VIEW copying")
    process = pubhouse.start(batchRowCount=1)
    balancer.choose = lambda request: new
    broker.publish({"id": 0})
    broker.wait_acked()
    assert process.events("a view or a table is gone", level="warn")


# ---- The replicas of a shard ----

def create_replicas(cluster) -> None:
    for replica in cluster.shards:
        for table in "events", "copy":
            replica.create_table("id UInt64", table)
        add_view(replica)
    cluster.front.create_table("id UInt64", engine="Distributed(replicas, default, events)")


def test_the_replicas_of_a_shard_repeat_nothing(pubhouse, broker, cluster):
    create_replicas(cluster)
    process = pubhouse.start(batchRowCount=1, schemaRefreshSeconds=1)
    for number in range(12):
        broker.publish({"id": number})
        broker.wait_acked()
        process.signal(signal.SIGHUP)
    ids = [number for replica in cluster.shards for number in replica.ids("copy")]
    assert sorted(ids) == list(range(12)) and not process.events("sent again|no longer")


def test_a_view_that_one_replica_lacks_for_a_while_gets_every_row(pubhouse, broker, balancer):
    front, *replicas = balancer.servers
    front.execute("DROP VIEW copying")
    front.create_table("id UInt64", engine="Distributed(replicas, balanced, events)")

    def without_the_view(request: Request, forward: Forward) -> Reply | None:
        request.params["load_balancing"] = "random"
        replicas[1].execute("DROP VIEW copying")
        reply = forward(request)
        add_view(replicas[1])
        return reply

    pubhouse.start(batchRowCount=1, clickHouseSettings={"load_balancing": "in_order"})
    for number in range(40):
        balancer.inject(without_the_view, times=1)
        broker.publish({"id": number})
        broker.wait_acked()
        if replicas[1].count():
            break
    assert replicas[1].count() and set(balancer.ids("copy")) == set(range(number + 1))


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["is down", "hangs"])
def test_a_replica_that_does_not_answer_holds_up_no_ack(pubhouse, broker, cluster, trouble):
    create_replicas(cluster)
    working, other = cluster.shards
    with other.frozen() if trouble == "hangs" else contextlib.nullcontext():
        if trouble == "is down":
            other.kill()
        process = pubhouse.start(batchRowCount=1,
                                 clickHouseSettings={"load_balancing": "in_order"})
        for number in range(10):
            broker.publish({"id": number})
            broker.wait_acked()
    other.start()
    assert working.ids("copy") == list(range(10)) and not process.events("token|sent again")


# ---- A server that is met for the first time, by an INSERT ----

def first_insert_meets(balancer: Balancer, server: ClickHouse, before, after) -> None:
    def fault(request: Request, forward: Forward) -> Reply | None:
        before()
        balancer.choose = lambda request: server
        reply = forward(request)
        after()
        return reply
    balancer.inject(fault, times=1)


def test_a_view_that_a_new_server_has_just_made_anew_gets_every_row(pubhouse, broker, balancer):
    new = balancer.servers[1]
    process = pubhouse.start(batchRowCount=10, schemaRefreshSeconds=0)
    first_insert_meets(balancer, new, lambda: new.execute("DROP VIEW copying"),
                       lambda: add_view(new))
    broker.publish_all(numbered(10))
    broker.wait_acked()
    assert balancer.ids("copy") == list(range(10))
    assert process.events("made anew", level="warn")


@pytest.mark.parametrize("may_read_mutations", [False, True])
@pytest.mark.parametrize("change, dead_letters", [("RENAME COLUMN v TO w", 10),
                                                  ("ADD COLUMN w Nullable(UInt8)", 0)])
def test_a_column_that_a_new_server_has_just_renamed_makes_dead_letters(
        pubhouse, broker, balancer, may_read_mutations, change, dead_letters):
    new = balancer.servers[1]
    alter(balancer.servers, "ADD COLUMN v Nullable(UInt8)")
    wait_until_settled(balancer.servers)
    if not may_read_mutations:
        balancer.inject(server_error(497), lambda request: "system.mutations" in request.sql)
    pubhouse.start(batchRowCount=10, schemaRefreshSeconds=0)
    first_insert_meets(balancer, new, lambda: None, lambda: alter([new], change))
    broker.publish_all(numbered(10, v=1))
    broker.wait_acked()
    assert (new.count(), new.count("dead_letters")) == (10, dead_letters)


# ---- Servers whose columns differ ----

def meet_all(pubhouse, balancer: Balancer, way, **settings):
    wait_until_settled(balancer.servers)
    balancer.by_turns()
    process = pubhouse.start(batchRowCount=1, **settings)
    way(balancer)
    return process


def stored(balancer: Balancer, column: str) -> list[int]:
    return sorted(value for server in balancer.servers if server.count()
                  for value in server.column(f"SELECT {column} FROM events"))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("altered", [0, 2])
def test_a_column_that_only_one_server_has_yet_gets_every_value(pubhouse, broker, balancer, way,
                                                                altered):
    process = meet_all(pubhouse, balancer, way)
    alter([balancer.servers[altered]], "ADD COLUMN extra UInt8")
    for number in range(8):
        broker.publish({"id": number, "extra": 7, "note": "no server has a column for it"})
        broker.wait_acked()
    assert balancer.servers[altered].column("SELECT extra FROM events") == [7] * 8
    assert balancer.ids() == list(range(8)) and not process.events("retrying|stalled")
    assert len(process.events(msg="schema changed")) == 1


def test_so_does_one_that_only_one_server_has_widened_yet(pubhouse, broker, balancer):
    alter(balancer.servers, "ADD COLUMN n UInt8")
    meet_all(pubhouse, balancer, Balancer.at_random)
    alter(balancer.servers[1:2], "MODIFY COLUMN n UInt16")
    for number in range(8):
        broker.publish({"id": number, "n": 300})
        broker.wait_acked()
    assert stored(balancer, "n") == [300] * 8


@pytest.mark.parametrize("change", ["DROP COLUMN u, DROP COLUMN v, ADD COLUMN w Nullable(String)",
                                    "DROP COLUMN v, ADD COLUMN w Nullable(String)",
                                    "RENAME COLUMN v TO w"])
def test_so_does_one_that_takes_the_place_of_others(pubhouse, broker, balancer, change):
    alter(balancer.servers, "ADD COLUMN u Nullable(UInt8), ADD COLUMN v Nullable(String)")
    process = meet_all(pubhouse, balancer, Balancer.at_random, schemaRefreshSeconds=1)
    process.wait_until(lambda: sum(request.sql.startswith("DESCRIBE TABLE `balanced`.`events`")
                                   for request in balancer.requests) > 6, "a reading of all")
    alter(balancer.servers[1:2], change)
    for number in range(8):
        broker.publish({"id": number, "w": "kept", "note": "no server has a column for it"})
        broker.wait_acked()
    assert balancer.servers[1].column("SELECT w FROM events") == ["kept"] * 8


def test_messages_wait_while_no_server_has_all_the_columns(pubhouse, broker, balancer):
    first, *others = balancer.servers
    process = meet_all(pubhouse, balancer, Balancer.at_random, maxRetries=1)
    alter([first], "ADD COLUMN x UInt8")
    alter(others, "ADD COLUMN y UInt8")
    broker.publish({"id": 0, "x": 1, "y": 2})
    process.wait_until(lambda: broker.acked or process.events("stalled.*different columns"), "it")
    alter([first], "ADD COLUMN y UInt8")
    broker.wait_acked()
    assert first.rows("SELECT * FROM events") == [(0, 1, 2)]


def test_the_columns_of_a_server_that_is_gone_count_no_more(pubhouse, broker, balancer):
    *others, wide = balancer.servers
    alter([wide], "ADD COLUMN extra UInt8 DEFAULT 0")
    meet_all(pubhouse, balancer, Balancer.by_turns)
    broker.publish({"id": 0, "extra": 7})
    broker.wait_acked()
    turns = itertools.cycle(others)
    balancer.choose = lambda request: next(turns)
    broker.publish({"id": 1})
    broker.wait_acked()
    assert wide.rows("SELECT * FROM events") == [(0, 7)] and balancer.ids() == [0, 1]
