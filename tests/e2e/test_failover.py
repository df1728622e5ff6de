"""Several servers in clickHouseUrl: two fronts over one shard, each behind a proxy."""

import contextlib
import itertools
import json
import signal
import time

import pytest

from support.clickhouse import DEAD_LETTER_COLUMNS, Fronts, create_view
from support.failover import MOVE, assert_sent_again, behind_proxies, moves
from support.proxy import (Proxy, answer, any_request, cut, delay, lose_reply, rows_for,
                           server_error)
from support.replays import IDENTITY, add_dead_letters, counts, reads
from support.subscription import numbered
from support.waiting import stays, wait_until

pytestmark = pytest.mark.heavy  # each test works three servers

COLUMNS = f"id UInt64, {IDENTITY}"
ALL = list(range(100))
NOT_USED = "a server is not used"


@pytest.fixture(scope="module")
def front_servers(tmp_path_factory):
    servers = Fronts(tmp_path_factory.mktemp("fronts"))
    yield servers
    servers.kill()


@pytest.fixture
def servers(front_servers):
    front_servers.start()
    front_servers.drop_tables()
    front_servers.create_table(COLUMNS)
    front_servers.create_table(DEAD_LETTER_COLUMNS, "dead_letters", "cityHash64(raw_message)")
    return front_servers


@pytest.fixture(autouse=True)
def proxies(servers, cli, broker):
    cli.use_clickhouse(servers.first)
    cli.use_pubsub(broker)
    with behind_proxies(cli, servers.fronts) as both:
        yield both


def stored(servers, table="events"):
    return servers.shard.ids(f"{table}_local")


def add_view(servers, on=None, query="SELECT id FROM events", **options):
    if not servers.shard.value("EXISTS copies_local"):
        servers.create_table("id UInt64", "copies")
    create_view(on or servers.fronts, f"TO copies AS {query}", **options)


def deliver(broker, *bounds):
    broker.publish_all(numbered(*bounds))
    broker.wait_acked()


def refused_start(cli, **settings):
    process = cli.spawn("run", **settings)
    wait_until(lambda: not process.running or process.events(msg="started"))
    assert process.status == 1
    return process


def assert_moved_once(process, first, second):
    assert moves(process) == [(first.url, second.url)]
    assert process.metrics()["failovers"] == 1
    assert not process.events("stalled: |may repeat")


def assert_sent_again_once(first, second, within):
    assert len(second.inserts()) == 1
    assert_sent_again(first, second, within)


# ---- The first server fails during an INSERT ----

@pytest.fixture(params=["plain", "deduplicateMessages", "view", "view and deduplicateMessages"])
def tables(request, cli, servers):
    """Those that must get each row once."""
    cli.settings["deduplicateMessages"] = "deduplicateMessages" in request.param
    if "view" not in request.param:
        return ["events"]
    add_view(servers, shares_uuid=request.param != "view")
    return ["events", "copies"]


@pytest.mark.parametrize("has_stored", [False, True], ids=["before storing", "after storing"])
def test_a_killed_server_is_left(cli, broker, servers, first, second, tables, has_stored):
    def die(request, forward):
        if has_stored:
            assert forward(request).status == 200
        servers.first.kill()
        first.refuse()

    first.inject(die)
    process = cli.start()
    deliver(broker, 100)
    assert_sent_again_once(first, second, within=5)
    assert_moved_once(process, first, second)
    assert all(stored(servers, table) == ALL for table in tables)


def test_a_frozen_server_is_left_and_its_late_commit_repeats_nothing(cli, broker, servers, first,
                                                                     second, tables):
    gate = first.hold()
    process = cli.start()
    broker.publish_all(numbered(100))
    late, = wait_until(lambda: gate.arrived)
    with servers.first.frozen():
        gate.open()
        broker.wait_acked()
        assert_sent_again_once(first, second, within=20)
    assert wait_until(lambda: late.reply).status == 200
    assert_moved_once(process, first, second)
    assert all(stored(servers, table) == ALL for table in tables)


@pytest.mark.parametrize("fault", [lose_reply, server_error(242, "Table is in readonly mode")],
                         ids=["lost reply", "read-only"])
def test_a_batch_in_doubt_is_stored_once(cli, broker, servers, first, second, tables, fault):
    first.inject(fault)
    process = cli.start()
    deliver(broker, 100)
    assert_sent_again_once(first, second, within=5)
    assert_moved_once(process, first, second)
    assert all(stored(servers, table) == ALL for table in tables)


def commit_then(fault):
    def both(request, forward):
        forward(request)
        return fault(request, forward)
    return both


@pytest.mark.parametrize("fault, reason", [
    (cut, ""),
    (server_error(202, "Too many simultaneous queries"), "Code: 202"),
    (commit_then(server_error(241, "(total) memory limit exceeded")), "Code: 241"),
    (commit_then(answer(502)), "502"),
    (answer(503), "503"),
    (commit_then(answer(504)), "504"),
], ids=["reset", "busy", "out of memory", "502", "503", "504"])
def test_the_pipeline_moves_and_stays(cli, broker, servers, first, second, fault, reason):
    first.inject(fault, times=1)
    process = cli.start()
    deliver(broker, 100)
    assert_sent_again_once(first, second, within=5)
    assert reason in process.wait_event(MOVE)["error"]
    broker.publish("not JSON")
    deliver(broker, 100, 200)
    assert (len(first.inserts()), first.inserts("dead_letters")) == (1, [])
    assert_moved_once(process, first, second)
    assert stored(servers) == list(range(200))
    assert list(servers.shard.dead_letters("dead_letters_local")) == [b"not JSON"]


def test_rows_wait_while_the_next_server_is_checked(cli, broker, servers, first, second):
    first.inject(commit_then(answer(504)))
    process = cli.start()
    gate = second.hold(any_request, times=1)
    broker.publish_all(numbered(100))
    process.wait_metric("retries", 3)
    gate.open()
    broker.wait_acked()
    assert_moved_once(process, first, second)
    assert (len(first.inserts()), stored(servers)) == (1, ALL)


def test_a_server_that_dies_between_batches_is_left(cli, broker, servers, second):
    process = cli.start(clickHouseUrl=f"{servers.first.url}, {second.url}",
                        deduplicateMessages=True)
    deliver(broker, 100)
    servers.first.kill()
    began = time.monotonic()
    deliver(broker, 100, 200)
    assert second.seconds_to_first_insert(began) < 5
    assert_moved_once(process, servers.first, second)

    broker.seek()
    broker.wait_acked()
    assert stored(servers) == list(range(200))
    assert process.metrics()["duplicates-skipped"] == 200


def test_a_third_server_takes_over_while_the_second_hangs(cli, broker, servers, first, second):
    with contextlib.closing(Proxy(servers.second.port)) as third:
        process = cli.start(clickHouseUrl=[first.url, second.url, third.url])
        second.hold(any_request)
        first.refuse()
        began = time.monotonic()
        deliver(broker, 100)
        assert third.seconds_to_first_insert(began) < 5
        assert_moved_once(process, first, third)
    assert stored(servers) == ALL


# ---- What is no reason to move ----

def is_ping(request):
    return request.sql.startswith("SELECT 1 ")


@pytest.mark.slow
def test_a_server_that_is_slow_with_one_insert_is_not_left(cli, broker, servers, first, second):
    gate = first.hold()
    process = cli.start()
    broker.publish_all(numbered(100))
    wait_until(lambda: gate.arrived)
    stays(lambda: not process.events(MOVE), seconds=12)  # which a frozen one does not last
    assert any(map(is_ping, first.requests))
    gate.open()
    broker.wait_acked()
    assert (len(first.inserts()), second.inserts(), stored(servers)) == (1, [], ALL)


def test_a_shard_that_is_down_is_no_reason_to_move(cli, broker, servers, second):
    process = cli.start()
    servers.shard.kill()
    broker.publish_all(numbered(100))
    process.wait_event("stalled: ")
    servers.shard.start()
    broker.wait_acked()
    assert (moves(process), second.inserts(), stored(servers)) == ([], [], ALL)


def test_a_rejected_row_is_no_reason_to_move(cli, broker, servers):
    servers.shard.execute("ALTER TABLE events_local ADD CONSTRAINT small CHECK id < 1")
    process = cli.start(batchRowCount=2)
    deliver(broker, 2)
    assert (moves(process), stored(servers)) == ([], [0])
    assert servers.shard.count("dead_letters_local") == 1


# ---- No server works ----

@pytest.mark.parametrize("back", [0, 1], ids=["the first", "the second"])
def test_a_stall_lasts_until_either_server_is_back(cli, broker, servers, proxies, back):
    process = cli.start()
    for proxy in proxies:
        proxy.refuse()
    broker.publish_all(numbered(100))
    process.wait_event("stalled: ")
    proxies[back].heal()
    broker.wait_acked()
    process.wait_until(lambda: process.metrics()["stalled-seconds"] == 0)
    assert (process.metrics()["failovers"], stored(servers)) == (back, ALL)


def test_servers_that_all_refuse_only_rows_make_a_stall(cli, broker, servers, proxies):
    for proxy in proxies:
        proxy.inject(server_error(252, "Too many parts"))
    process = cli.start()
    broker.publish_all(numbered(100))
    assert "Code: 252" in json.dumps(process.wait_event("stalled: "))
    proxies[0].heal()
    broker.wait_acked()
    assert stored(servers) == ALL


def test_requests_are_paced_while_the_standby_hangs(cli, broker, first, second):
    process = cli.start(deduplicateMessages=True, schemaRefreshSeconds=1)
    gate = second.hold(any_request)
    first.inject(answer(503), any_request)
    before, began = len(first.requests), time.monotonic()
    broker.publish_all(numbered(100))
    wait_until(lambda: any(map(is_ping, gate.arrived)))
    assert len(first.requests) - before < 30 * (time.monotonic() - began)
    process.signal(signal.SIGTERM)
    first.heal()
    assert process.wait() == 0


def test_a_server_that_comes_back_without_the_table_is_reported(cli, servers, second):
    second.refuse()
    process = cli.start()
    servers.second.execute("DROP TABLE events SYNC")
    second.heal()
    warning = process.wait_event("could not take over", server=second.url)
    assert "events" in warning["error"] and "SHOW CREATE TABLE" in warning["fix"]


# ---- Going back ----

@pytest.mark.slow
def test_the_first_server_gets_rows_again_after_a_minute(cli, broker, servers, first, second):
    """INSERTs are under way as it returns, and nothing would discard a second copy."""
    servers.create_table(COLUMNS, deduplicating=False)
    first.refuse()
    second.inject(delay(0.5))
    process = cli.start()
    first.heal()
    process.wait_event("ready to take over", server=first.url)
    ready_at = time.monotonic()
    batches = itertools.count(0, 100)

    def has_returned():
        if broker.unacked_count < 200:
            start = next(batches)
            broker.publish_all(numbered(start, start + 100))
        return len(first.inserts()) > 3

    process.wait_until(has_returned, "rows on the first server", timeout=90)
    broker.wait_acked()
    assert 59 < first.inserts()[0].time - ready_at < 75
    event, = process.events("returning to an earlier server")
    assert (event["from"], event["to"]) == (second.url, first.url)
    assert process.metrics()["failovers"] == 1
    assert stored(servers) == list(range(next(batches)))


# ---- Starting ----

@pytest.mark.parametrize("hangs", [False, True], ids=["down", "hung"])
def test_one_server_is_enough_to_start(cli, broker, servers, first, second, hangs):
    if hangs:
        first.hold(any_request)
    else:
        first.refuse()
    began = time.monotonic()
    process = cli.start()
    deliver(broker, 100)
    assert second.seconds_to_first_insert(began) < 20
    assert process.events(f"warn.*{first.url}")
    assert (len(second.inserts()), stored(servers)) == (1, ALL)


def test_start_up_fails_without_any_server(cli, proxies):
    for proxy in proxies:
        proxy.refuse()
    process = refused_start(cli)
    assert all(process.events(f"error.*{proxy.url}") for proxy in proxies)


def test_a_stop_during_the_choice_of_a_server_is_clean(cli, first):
    gate = first.hold(any_request)
    process = cli.spawn("run")
    process.wait_until(lambda: any(map(is_ping, gate.arrived)))
    assert process.stop() == 0


def redefine(engine, on_first=None, columns=COLUMNS, name="events"):
    def change(servers):
        servers.second.create_table(columns, name, engine=engine)
        if on_first:
            servers.first.create_table(columns, name, engine=on_first)
    return change


def redefine_both(engine, **more):
    return redefine(engine, engine, **more)


def other_table(servers):
    servers.shard.create_table(COLUMNS, "other_local")
    redefine("Distributed(one, default, other_local, id)")(servers)


def other_query(servers):
    add_view(servers, [servers.first])
    add_view(servers, [servers.second], "SELECT id FROM events WHERE id > 5")


def other_text(servers):
    for server, text in zip(servers.fronts, ("a", "A")):
        add_view(servers, [server], f"SELECT id FROM events WHERE _message_id != '{text}'")


def other_brackets(servers):
    add_view(servers, [servers.first], "SELECT (events.id + 1) * 2 AS id FROM events")
    add_view(servers, [servers.second], "SELECT events.id + 1 * 2 AS id FROM events")


def view_into_local_table(servers):
    add_view(servers)
    redefine_both(LOCAL, columns="id UInt64", name="copies")(servers)


LOCAL = "MergeTree ORDER BY ()"
DIFFERENCES = {
    "local tables": (redefine_both(LOCAL), "events is a MergeTree table"),
    "one local table": (redefine(LOCAL), "events is a MergeTree table"),
    "sharding key": (redefine("Distributed(one, default, events_local, id + 1)"), r"id \+ 1"),
    "brackets in the key": (redefine("Distributed(one, default, events_local, (id + 1) * 2)",
                                     "Distributed(one, default, events_local, id + 1 * 2)"),
                            "distributed by"),
    "shard order": (redefine_both("Distributed(reordered, default, events_local, id)"),
                    "other with weight 1, .*default with weight 1"),
    "weights": (redefine_both("Distributed(reweighted, default, events_local, id)"), "weight 2"),
    "table on the shard": (other_table, "other_local"),
    "column": (redefine("Distributed(one, default, events_local, id)", columns="id UInt64"),
               "column _message_id .* missing"),
    "view on the first": (lambda servers: add_view(servers, [servers.first]),
                          "view default.copy .* missing"),
    "view on the second": (lambda servers: add_view(servers, [servers.second]),
                           "view default.copy .* missing"),
    "query of a view": (other_query, "view default.copy .* query"),
    "text in a view": (other_text, "view default.copy .* query"),
    "brackets in a view": (other_brackets, "view default.copy .* query"),
    "view into a local table": (view_into_local_table, "copies is a MergeTree table"),
    "local dead letters": (redefine_both(LOCAL, columns=DEAD_LETTER_COLUMNS, name="dead_letters"),
                           "dead_letters is a MergeTree table"),
    "no table": (lambda servers: servers.second.execute("DROP TABLE events"), "Code: 60"),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_start_up_fails_unless_all_lead_to_the_same_data(cli, broker, servers, second, difference):
    change, reason = DIFFERENCES[difference]
    change(servers)
    process = refused_start(cli)
    assert process.events(f"error(?=.*{second.url})(?=.*{reason})")
    assert not broker.calls_of("StreamingPull")


@pytest.mark.parametrize("down", [0, 1], ids=["the first", "the second"])
def test_a_local_table_is_refused_while_the_other_server_is_down(cli, servers, proxies, down):
    redefine_both(LOCAL)(servers)
    proxies[down].refuse()
    process = refused_start(cli)
    assert process.events("error.*events is a MergeTree table")


@pytest.mark.parametrize("difference", ["sharding key", "view on the first", "view on the second"])
def test_a_late_server_that_differs_is_not_used(cli, broker, servers, first, second, difference):
    change, reason = DIFFERENCES[difference]
    change(servers)
    second.refuse()
    process = cli.start()
    second.heal()
    first.refuse()
    broker.publish_all(numbered(100))
    process.wait_event(f"{NOT_USED}.*{reason}", server=second.url, timeout=15)
    process.wait_event("stalled: ")
    first.heal()
    broker.wait_acked()
    assert (moves(process), second.inserts(), stored(servers)) == ([], [], ALL)


def test_a_late_server_is_used_once_it_is_put_right(cli, broker, servers, first, second):
    DIFFERENCES["sharding key"][0](servers)
    second.refuse()
    process = cli.start()
    second.heal()
    first.refuse()
    broker.publish_all(numbered(100))
    process.wait_event(NOT_USED)
    redefine("Distributed(one, default, events_local, id)")(servers)
    broker.wait_acked()
    assert (moves(process), stored(servers)) == ([(first.url, second.url)], ALL)


# ---- Changes while it runs ----

def reads_clusters(request):
    return "system.clusters" in request.sql


def wait_for_inspection(proxy, requests_before):
    """It ends with a query of the server's clusters."""
    wait_until(lambda: any(request.reply and reads_clusters(request)
                           for request in proxy.requests[requests_before:]), "an inspection")


def add_column(servers):
    servers.shard.execute("ALTER TABLE events_local ADD COLUMN more UInt8")
    for server in servers.fronts:
        server.execute("ALTER TABLE events ADD COLUMN more UInt8")


@pytest.mark.parametrize("is_noticed", [False, True], ids=["unnoticed", "noticed"])
@pytest.mark.parametrize("change", [add_view, add_column])
def test_a_change_to_both_does_not_block_the_move(cli, broker, servers, first, second, change,
                                                  is_noticed):
    process = cli.start()
    change(servers)
    if is_noticed:
        deliver(broker, 100, 200)
    first.refuse()
    broker.publish_all(numbered(100, more=7))
    broker.wait_acked()
    assert moves(process) == [(first.url, second.url)]
    assert stored(servers) == list(range(200 if is_noticed else 100))
    if change is add_view:
        assert stored(servers, "copies") == stored(servers)
    else:
        assert servers.shard.value("SELECT sum(more) FROM events_local") == 700


def test_a_view_that_only_the_first_has_gained_blocks_the_move(cli, broker, servers, first, second):
    """It dies before it can be compared again."""
    process = cli.start()
    first.hold(reads_clusters, then=cut)
    add_view(servers, [servers.first])
    deliver(broker, 100)
    first.refuse()
    broker.publish_all(numbered(100, 200))
    process.wait_event(f"{NOT_USED}.*view default.copy", timeout=15)
    first.heal()
    broker.wait_acked()
    assert second.inserts() == []
    assert stored(servers) == stored(servers, "copies") == list(range(200))


def test_a_difference_is_reported_before_a_move_is_needed(cli, servers, second):
    process = cli.start(schemaRefreshSeconds=1)
    add_view(servers, [servers.first])
    process.wait_event(f"{NOT_USED}.*view default.copy", server=second.url)


def test_a_column_that_both_have_lost_does_not_block_the_move(cli, broker, servers, first, second):
    add_column(servers)
    process = cli.start()
    for server in servers.fronts:
        server.execute("ALTER TABLE events DROP COLUMN more")
    before = len(first.requests)
    deliver(broker, 100)
    wait_for_inspection(first, before)
    first.refuse()
    deliver(broker, 100, 200)
    assert (moves(process), stored(servers)) == ([(first.url, second.url)], list(range(200)))


# ---- Settings and grants ----

@pytest.mark.parametrize("table, settings", [
    ({"deduplicating": False}, {}), ({}, {"insertDeduplicate": False}),
], ids=["no window", "no tokens"])
def test_deduplicate_messages_needs_tables_that_honour_tokens(cli, servers, first, table, settings):
    servers.create_table(COLUMNS, **table)
    process = refused_start(cli, deduplicateMessages=True, **settings)
    assert process.events("error.*with several servers, deduplicateMessages needs")
    assert cli.start(deduplicateMessages=True, clickHouseUrl=first.url, **settings).stop() == 0


INSERT_ON_EVENTS = "INSERT ON default.events"
SELECT_ON_CLUSTERS = "SELECT ON system.clusters"
GRANTS = [INSERT_ON_EVENTS, "INSERT ON default.dead_letters", "SELECT ON system.mutations",
          "REMOTE, SHOW TABLES ON *.*", SELECT_ON_CLUSTERS]


def test_the_grants_of_the_manual_are_enough(cli, broker, servers, first, second):
    for server in servers.fronts:
        server.add_user("writer", grants=GRANTS)
    first.inject(lose_reply)
    process = cli.start(clickHouseUsername="writer")
    deliver(broker, 100)
    assert_moved_once(process, first, second)
    assert stored(servers) == ALL


@pytest.mark.parametrize("lacking, words", [
    (SELECT_ON_CLUSTERS, "grant SELECT ON system.clusters"), (INSERT_ON_EVENTS, "INSERT.*events")])
def test_a_grant_that_one_server_lacks_is_named(cli, servers, second, lacking, words):
    servers.first.add_user("writer", grants=GRANTS)
    servers.second.add_user("writer", grants=[
        "SHOW COLUMNS ON *.*", *(grant for grant in GRANTS if grant != lacking)])
    process = refused_start(cli, clickHouseUsername="writer")
    assert process.events(f"error.*{second.url}.*{words}")


# ---- The other commands ----

def line_about(process, proxy):
    line, = [line for line in process.output.splitlines() if f"server {proxy.url}" in line]
    return line


def test_check_reports_on_each_server(cli, servers, first, second):
    process = cli.run("check")
    assert process.status == 0
    assert "gets the rows" in line_about(process, first)
    assert "can take over" in line_about(process, second)

    first.refuse()
    process = cli.run("check")
    assert process.status == 0
    assert "warn" in line_about(process, first).lower()
    assert "gets the rows" in line_about(process, second)

    first.heal()
    add_view(servers, [servers.first])
    process = cli.run("check")
    assert process.status == 1
    assert "default.copy" in line_about(process, second)


@pytest.mark.parametrize("fault, when", [
    (cut, any_request), (cut, reads), (lose_reply, rows_for("events")),
], ids=["at the start", "reading", "writing"])
def test_replay_fails_over(cli, servers, first, second, fault, when):
    add_dead_letters(servers.first, numbered(100))
    servers.first.execute("SYSTEM FLUSH DISTRIBUTED dead_letters")
    first.inject(fault, when)
    process = cli.run("replay")
    assert (process.status, counts(process)["inserted"]) == (0, 100)
    assert (len(second.inserts()), stored(servers)) == (1, ALL)


@pytest.mark.parametrize("when", [any_request, lambda request: request.is_look],
                         ids=["at the start", "describing"])
def test_convert_fails_over(cli, first, when):
    first.inject(cut, when)
    process = cli.run("convert", "--show", stdin=b'{"id": 12345}\n')
    assert process.status == 0
    assert b"12345" in process.stdout


def test_convert_soon_says_that_no_server_has_the_table(cli):
    process = cli.spawn("convert", stdin=b"{}\n", clickHouseTable="absent")
    assert process.wait(timeout=10) == 1
    assert "Code: 60" in process.output


# ---- Versions ----

def pose_as(proxy, version):
    """A version that lacks the newest format."""
    def rewrite(request, forward):
        request.body = (request.body.replace(b"version()", f"'{version}'".encode())
                        .replace(b"AND is_input", b"AND 0"))
        return forward(request)
    proxy.inject(rewrite, lambda request: request.sql.startswith("SELECT version()"))


def test_batches_have_a_format_that_the_older_server_takes(cli, broker, servers, first, second):
    servers.create_table(COLUMNS + ", more UInt8 DEFAULT 7")
    pose_as(second, "25.8.1.1")
    first.inject(cut)
    cli.start()
    deliver(broker, 100)
    assert_sent_again_once(first, second, within=5)
    assert first.inserts()[0].sql == second.inserts()[0].sql
    assert first.inserts()[0].sql.endswith("FORMAT RowBinaryWithNamesAndTypes")
    assert servers.shard.rows("SELECT count(), sum(more) FROM events_local") == [(100, 700)]


@pytest.mark.parametrize("versions, fault, warns", [
    (("26.7.1.1", "26.6.1.1"), lose_reply, True),
    (("25.8.1.1", "26.9.1.1"), lose_reply, True),
    (("25.8.1.1", "26.6.1.1"), lose_reply, False),
    (("25.8.1.1", "26.7.1.1"), None, False),
], ids=["to older", "to newer", "both old", "not stored"])
def test_a_retry_across_26_7_warns(cli, broker, servers, proxies, versions, fault, warns):
    for proxy, version in zip(proxies, versions):
        pose_as(proxy, version)
    process = cli.start()
    if fault:
        proxies[0].inject(fault)
    else:
        proxies[0].refuse()
    deliver(broker, 100)
    assert process.stop() == 0
    assert bool(process.events("may not know its token; rows may repeat")) == warns
    assert (len(moves(process)), stored(servers)) == (1, ALL)


def test_a_retry_for_a_view_across_25_8_warns(cli, broker, servers, first, second):
    add_view(servers)
    pose_as(first, "24.8.1.1")
    pose_as(second, "25.8.1.1")
    process = cli.start()
    first.inject(lose_reply)
    deliver(broker, 100)
    assert process.events("may not know its token; rows may repeat")


def test_the_other_is_used_as_it_is_once_the_dead_one_is_off_the_list(cli, broker, servers, first,
                                                                      second):
    add_view(servers)
    process = cli.start(shutdownSeconds=1)
    for server in servers.fronts:
        server.execute("DROP VIEW copy")
    first.refuse()
    broker.publish_all(numbered(100))
    process.wait_event(f"{NOT_USED}.*missing.*take it out of clickHouseUrl")
    assert second.inserts() == []
    assert cli.reload(process, shutdownSeconds=1, clickHouseUrl=second.url) == 0
    broker.wait_acked()
    assert stored(servers) == ALL


TROUBLES = {
    "read-only": lambda proxy: proxy.inject(server_error(242)),
    "overloaded": lambda proxy: proxy.inject(server_error(202), any_request),
    "down": Proxy.refuse,
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_reload_sends_no_rows_to_a_server_that_differs(cli, broker, servers, first, second,
                                                         trouble):
    process = cli.start()
    add_view(servers, [servers.first])
    deliver(broker, 100)
    TROUBLES[trouble](first)
    broker.publish_all(numbered(100, 200))
    process.wait_event(NOT_USED)
    assert cli.reload(process) == 0
    for _ in range(2):  # the first may have begun before the reload
        wait_for_inspection(second, len(second.requests))
    assert not moves(process)
    first.heal()
    broker.wait_acked()
    assert second.inserts() == []
    assert stored(servers) == stored(servers, "copies") == list(range(200))


# ---- Tables that records name ----

def test_a_named_table_is_used_only_if_each_server_has_it(cli, broker, servers, first, second):
    for name in "abc":
        servers.create_table("id UInt64", f"events_{name}")
    for name in "bc":
        servers.second.execute(f"RENAME TABLE events_{name} TO late_{name}")
    process = cli.start(clickHouseTable="events_{/type}", batchRowCount=1)
    gate = second.hold(when=lambda each: each.names("events_c") and any(
        earlier.reply and earlier.names("events_c") for earlier in second.requests))
    broker.publish_all({"id": number, "type": name} for number, name in enumerate("abc", 1))
    wait_until(lambda: gate.arrived)
    servers.second.execute("RENAME TABLE late_c TO events_c")
    gate.open()
    broker.wait_acked()
    assert [stored(servers, f"events_{name}") for name in "abc"] == [[1], [], [3]]
    error, = servers.shard.dead_letters("dead_letters_local").values()
    assert f"{second.url} does not have it" in error

    first.refuse()
    broker.publish({"id": 4, "type": "a"})
    broker.wait_acked()
    assert moves(process) == [(first.url, second.url)]


def test_a_stop_while_another_server_is_asked_for_a_table(cli, broker, servers, second):
    servers.create_table("id UInt64", "events_a")
    process = cli.start(clickHouseTable="events_{/type}", shutdownSeconds=1)
    gate = second.hold(when=lambda each: each.names("events_a"), then=cut)
    message = broker.publish({"id": 1, "type": "a"})
    wait_until(lambda: gate.arrived)
    process.stop()
    gate.open()
    assert (message.acked, message.nacks) == (False, 1)


def test_a_load_moves_too(cli, servers, first, second):
    first.inject(server_error(242))
    process = cli.run("load", "-", stdin=b"".join(b'{"id":%d}\n' % number for number in ALL))
    assert (process.status, moves(process)) == (0, [(first.url, second.url)])
    assert servers.first.ids() == ALL
