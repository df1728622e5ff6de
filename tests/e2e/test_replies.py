"""What counts as success, and which phrases in an error are believed."""

import re
import signal
from pathlib import Path

import pytest

from support.findings import findings
from support.network import Reply
from support.proxy import answer, lose_reply, rows_for, server_error
from support.subscription import numbered


def dead_ids(clickhouse):
    return clickhouse.column("SELECT JSONExtractUInt(raw_message, 'id') AS id FROM dead_letters"
                             " ORDER BY id")


def error_under_200(request, forward):
    return Reply(200, b"Code: 209. DB::NetException: Timeout", {"x-clickhouse-query-id": "1"})


def drop_body(request, forward):
    request.body = b""
    return forward(request)


@pytest.mark.parametrize("fault", [
    answer(200), answer(200, "<html>Sign in</html>"), answer(302), server_error(159, status=200),
    error_under_200, drop_body, answer(500, "Code: 252. DB::Exception: Too many parts")],
    ids=["bare 200", "page", "redirect", "code", "text", "no body", "no header"])
def test_only_a_whole_success_from_the_server_leads_to_an_ack(pubhouse, broker, proxy, clickhouse,
                                                              fault):
    clickhouse.create_table("id UInt64")
    proxy.inject(fault, times=1)
    broker.publish_all(numbered(3))
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0, 1, 2], [])


@pytest.mark.parametrize("engine", [
    "Null", "Memory", "Log", "ReplacingMergeTree ORDER BY id", "SummingMergeTree ORDER BY id"])
def test_every_engine_counts_the_rows_that_it_is_sent(pubhouse, broker, clickhouse, engine):
    clickhouse.create_table("id UInt64, n UInt8", engine=engine)
    if engine == "Null":
        clickhouse.create_empty_view()
    broker.publish_all([{"id": 1, "n": 0}] * 3)
    process = pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert process.metrics()["retries"] == 0


def test_a_gateway_may_drop_the_headers_of_the_server(pubhouse, broker, proxy, clickhouse):
    def drop_headers(request, forward):
        reply = forward(request)
        return Reply(reply.status, reply.body)

    clickhouse.create_table("id UInt64, CONSTRAINT not_1 CHECK id != 1")
    proxy.inject(drop_headers, lambda request: True)
    broker.publish_all(numbered(3))
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0, 2], [1])


def test_a_gateway_with_a_size_limit_gets_smaller_inserts(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, text String")
    proxy.inject(answer(413), lambda request: request.is_insert and len(request.body) > 30_000)
    broker.publish_all(numbered(100, text="x" * 1000))
    pubhouse.start(batchRowCount=100)
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == (list(range(100)), [])


def test_start_up_waits_while_a_gateway_says_503(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    proxy.inject(answer(503, "waking"), lambda request: True, times=2)
    assert pubhouse.start().events("waiting for ClickHouse.*waking", level="warn")


def test_a_url_that_leads_elsewhere_ends_start_up(pubhouse, proxy):
    proxy.inject(answer(200, "<html>Welcome</html>"), lambda request: True)
    process = pubhouse.run("run")
    assert process.status == 1 and process.events("Welcome.*clickHouseUrl", level="error")


def test_every_try_after_a_lost_reply_is_counted(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    process = pubhouse.start(batchRowCount=1)
    proxy.inject(lose_reply, times=1)  # on a reused connection, where libcurl would resend unasked
    broker.publish({"id": 1})
    broker.wait_acked()
    assert (len(proxy.inserts()), process.metrics()["retries"]) == (2, 1)


@pytest.mark.parametrize("phrase", [
    ": while pushing to view a.b. (X)", "(while reading header)", "Too many partitions",
    "Query memory limit exceeded", "x" * 2_000_000], ids=lambda phrase: phrase[:25])
@pytest.mark.parametrize("columns", [
    "id UInt64, v Tuple(n String), CONSTRAINT short CHECK length(v.n) < 3",
    "id UInt64, v JSON(n UInt8)"], ids=["constraint", "json"])
def test_a_value_cannot_pose_as_another_error(pubhouse, broker, clickhouse, columns, phrase):
    clickhouse.create_table(columns)
    broker.publish_all({"id": number, "v": {"n": phrase if number == 1 else "1"}}
                       for number in range(3))
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0, 2], [1])
    assert not clickhouse.value("SELECT error_message FROM dead_letters").startswith("view")


def test_a_replica_that_lacks_the_newest_format(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, n UInt8 DEFAULT 5")
    pubhouse.start(batchRowCount=2)
    proxy.inject(server_error(73, "Unknown format", 404),
                 lambda request: request.is_insert and "AndDefaults" in request.sql)
    broker.publish_all([{"id": 1}, {"id": 2, "n": 6}])
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [(1, 5), (2, 6)]


def test_the_newest_format_is_tried_again_after_a_reload(pubhouse, broker, proxy, clickhouse):
    def uses_it():
        broker.publish({"id": 1})
        broker.wait_acked()
        return "AndDefaults" in proxy.inserts()[-1].sql

    clickhouse.create_table("id UInt64, n UInt8 DEFAULT 5")
    process = pubhouse.start(batchRowCount=1)
    proxy.inject(server_error(73, "Unknown format", 404), times=1)
    assert not uses_it()
    process.signal(signal.SIGHUP)
    process.wait_until(uses_it, "the format to be used again", timeout=10)


def test_a_function_that_refuses_a_value_costs_no_retries(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, e String, seconds Float64 MATERIALIZED parseTimeDelta(e)")
    broker.publish_all([{"id": 0, "e": "1s"}, {"id": 1, "e": "soon"}])
    process = pubhouse.start(batchRowCount=2)
    process.wait_until(lambda: process.events("retrying") or len(broker.acked) == 2, "the acks")
    assert (clickhouse.ids(), dead_ids(clickhouse)) == ([0], [1])


def test_a_wide_table_keeps_the_url_short(pubhouse, broker, proxy, clickhouse):
    names = [f"a rather long name for column number {number}" for number in range(300)]
    clickhouse.create_table(", ".join(f"`{name}` UInt16" for name in names))
    pubhouse.start(batchRowCount=1)
    broker.publish({name: number for number, name in enumerate(names)})
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events") == [tuple(range(300))]
    assert max(len(request.params.get("query", "")) for request in proxy.requests) < 4000


@pytest.fixture
def pose_as(pubhouse, proxy, clickhouse):
    """The test server cannot replicate, so only system.tables says that the table does."""
    def pose(engine):
        def rename(request, forward):
            request.body = request.body.replace(b"name, engine,", f"name, '{engine}',".encode())
            return forward(request)

        clickhouse.create_table("id UInt64, _message_id String, _publish_time DateTime")
        proxy.inject(rename, lambda request: "system.tables" in request.sql)
        pubhouse.settings.update(deduplicateMessages=True, batchRowCount=1)
    return pose


def is_sync(request):
    return request.sql.startswith("SYSTEM SYNC REPLICA")


def test_a_replica_catches_up_before_each_lookup(pubhouse, broker, proxy, pose_as):
    pose_as("ReplicatedMergeTree")
    proxy.inject(answer(200), is_sync, times=1)
    proxy.inject(server_error(999), is_sync, times=1)
    proxy.inject(answer(200), is_sync)
    pubhouse.start()
    del proxy.requests[:]
    broker.publish({"id": 1})
    broker.wait_acked()
    requests = [request for request in proxy.requests if not request.is_look]
    assert [request.sql.split()[0] for request in requests] == [
        "SYSTEM", "SYSTEM", "WITH", "INSERT"]
    assert len({request.params["query_id"] for request in requests}) == 1


def test_a_lookup_that_misses_the_synced_replica_is_noticed(pubhouse, proxy, pose_as):
    def on_another_replica(request, forward):
        return Reply(200, b"", {"x-clickhouse-server-display-name": "another"})

    pose_as("ReplicatedMergeTree")
    proxy.inject(on_another_replica, is_sync)
    assert findings(pubhouse.run("check"), "warning", "different servers")


def test_without_the_grant_to_sync_it_warns_and_goes_on(pubhouse, broker, proxy, clickhouse,
                                                        pose_as):
    pose_as("ReplicatedMergeTree")
    proxy.inject(server_error(497), is_sync)
    process = pubhouse.start()
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.ids() == [1] and process.events("SYSTEM SYNC REPLICA", level="warn")


def test_a_lookup_in_the_cloud_is_sequentially_consistent(pubhouse, broker, proxy, pose_as):
    pose_as("SharedMergeTree")
    pubhouse.start()
    broker.publish({"id": 1})
    broker.wait_acked()
    lookup, insert = [request for request in proxy.requests if not request.is_look][-2:]
    assert lookup.params["select_sequential_consistency"] == "1" and rows_for("events")(insert)


def test_the_listed_codes_are_the_errors_that_they_are_taken_for(clickhouse):
    source = (Path(__file__).parents[2] / "src/clickhouse/codes.c").read_text()
    listed = {int(code): name for code, name in re.findall(r'\{(\d+), "(\w+)"\}', source)}
    named = dict(clickhouse.rows(
        f"SELECT toInt32(arrayJoin({list(listed)})) AS code, errorCodeToName(code)"))
    # An older server lacks some.
    assert len(listed) > 100 and {code: named[code] or listed[code] for code in listed} == listed
