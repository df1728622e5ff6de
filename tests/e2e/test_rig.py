"""The test services themselves: a broker that lets everything pass would prove nothing."""

import queue
from urllib.parse import quote, urlencode

import grpc
import pytest

from support.broker import METHODS
from support.clickhouse import ClickHouseError
from support.network import fetch
from support.patterns import find
from support.proxy import Proxy, lose_reply
from support.pubsub_wire import pb
from support.subscription import ACK_ID_PREFIX
from support.waiting import stays, wait_until


@pytest.fixture
def call(broker):
    """Calls the broker through Google's gRPC client."""
    def call(method, routed=True, **fields):
        service, field, _ = METHODS[method]
        resource = getattr(broker, field)
        request = getattr(pb, f"{method}Request")(**{field: resource}, **fields).SerializeToString()
        routing = [("x-goog-request-params", f"{field}={quote(resource, safe='')}")] * routed
        if method != "StreamingPull":
            return channel.unary_unary(f"/{service}/{method}")(request, metadata=routing)
        requests.put(request)
        return channel.stream_stream(f"/{service}/{method}")(
            iter(requests.get, None), metadata=routing)

    requests: queue.Queue[object] = queue.Queue()
    with grpc.insecure_channel(broker.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield call
    requests.put(None)


def test_the_broker_keeps_to_the_window_and_honours_only_the_newest_ack_id(broker, call):
    first, *_ = broker.publish_all(["a", "b", "c"])
    stream = call("StreamingPull", stream_ack_deadline_seconds=10, max_outstanding_messages=2)
    old_id = next(stream) and first.ack_id
    stays(lambda: len(broker.leased) == 2, 0.2)

    call("ModifyAckDeadline", ack_ids=[old_id], ack_deadline_seconds=0)
    assert next(stream).count(first.ack_id) == 1
    call("Acknowledge", ack_ids=[old_id])
    assert broker.acked == []
    call("Acknowledge", ack_ids=[first.ack_id])
    assert broker.acked == [first]


def test_the_broker_lets_a_lease_run_out(broker, call):
    message = broker.publish("a")
    stream = call("StreamingPull", stream_ack_deadline_seconds=10)
    next(stream)
    call("ModifyAckDeadline", ack_ids=[message.ack_id], ack_deadline_seconds=1)
    wait_until(lambda: (message.expiries, message.deliveries) == (1, 2))


def test_the_broker_can_cap_a_window_and_hold_a_first_lease(broker, call):
    broker.max_outstanding, broker.first_lease_seconds = 2, 0.1
    first, _, third = broker.publish_all(["a", "b", "c"])
    stream = call("StreamingPull", stream_ack_deadline_seconds=600, max_outstanding_messages=10)
    assert next(stream).count(ACK_ID_PREFIX) == 2
    wait_until(lambda: first.expiries)
    assert third.deliveries == 0


def test_the_broker_can_hand_out_an_id_that_is_dead_on_arrival(broker, call):
    broker.exactly_once, broker.dead_id_seconds = True, 0.1
    message = broker.publish("a", dead_ids=1)
    stream = call("StreamingPull", stream_ack_deadline_seconds=600)
    dead, live = (find(ACK_ID_PREFIX + rb"\d{12}", next(stream))[0] for _ in range(2))
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        call("ModifyAckDeadline", ack_ids=[dead], ack_deadline_seconds=10)
    call("Acknowledge", ack_ids=[live])
    assert broker.acked == [message]


def test_exactly_once_refuses_an_ack_out_of_order(broker, call):
    broker.ordered = broker.exactly_once = True
    first, second = broker.publish_all(["a", "b"], ordering_key="k")
    stream = call("StreamingPull", stream_ack_deadline_seconds=10)
    next(stream)
    with pytest.raises(grpc.RpcError) as refusal:
        call("Acknowledge", ack_ids=[second.ack_id, first.ack_id])
    trailers = dict(refusal.value.trailing_metadata())
    status = pb.Status.FromString(trailers["grpc-status-details-bin"])
    failure, = pb.ErrorInfo.FromString(status.details[0].value).metadata
    assert (failure.key, failure.value[:9]) == (second.ack_id, b"TRANSIENT")
    assert broker.acked == [first]


@pytest.mark.parametrize("method, fields, rule", [
    ("Acknowledge", {"ack_ids": [b"short"]}, "malformed"),
    ("Acknowledge", {"ack_ids": [b"x"], "routed": False}, "x-goog-request-params"),
    ("ModifyAckDeadline", {"ack_ids": [b"x"], "ack_deadline_seconds": 601}, "601"),
    ("Publish", {"messages": [{"attributes": [{"key": b"googx"}]}]}, "reserved"),
    ("Publish", {"messages": [{"attributes": [{"key": b"k", "value": b"\xc3"}]}]}, "UTF-8"),
])
def test_the_broker_notes_a_violation(broker, call, method, fields, rule):
    with pytest.raises(grpc.RpcError):
        call(method, **fields)
    assert rule in broker.violations.pop()


@pytest.mark.usefixtures("query_log")
def test_the_proxy_can_lose_the_reply_to_a_stored_insert(clickhouse):
    clickhouse.create_table("id UInt8")
    proxy = Proxy(clickhouse.port)
    proxy.inject(lose_reply)
    query = f"INSERT INTO {clickhouse.database}.events FORMAT RowBinaryWithNamesAndTypes"
    with pytest.raises(ConnectionError):
        fetch(proxy.port, "POST", "/?" + urlencode({"query": query}),
              b"\x01\x02id\x05UInt8\x07")
    proxy.close()
    assert clickhouse.ids() == [7]
    assert [request.written_rows for request in proxy.inserts()] == [1]
    assert clickhouse.logged_inserts("written_rows") == [(1,)]


def test_clickhouse_has_users_and_shards_and_survives_a_kill(clickhouse):
    clickhouse.create_distributed_table("id UInt8", "id")
    clickhouse.execute("INSERT INTO events VALUES (1), (2)", insert_distributed_sync=1)
    password = " p<&'\"é: "
    clickhouse.add_user("writer", password, grants=[f"INSERT ON {clickhouse.database}.events"],
                        settings={"max_threads": 3}, locked=["max_threads"])
    assert clickhouse.ids() == [1, 2]
    assert clickhouse.column("SELECT id FROM shard_1.events") == [2]
    for query, code in ("SELECT id FROM events", "497"), ("SELECT 1 SETTINGS max_threads=1", "452"):
        with pytest.raises(ClickHouseError, match=f"Code: {code}"):
            clickhouse.execute(query, user="writer", password=password)
