"""gRPC calls: start-up, what is sent, and connections that end, fail or fall silent."""

import threading
from urllib.parse import quote

import pytest
from grpc import StatusCode

from support.broker import CONSUME, PUBLISH, VIEWER, Refusal
from support.fronts import FrontEnd, reset, response
from support.subscription import numbered
from support.waiting import stays, wait_until


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


@pytest.fixture
def front(pubhouse, broker):
    between = FrontEnd(broker.port)
    pubhouse.env["PUBSUB_EMULATOR_HOST"] = between.address
    yield between
    pubhouse.finish()
    between.refuse()


def assert_start_fails(pubhouse, pattern, **options):
    process = pubhouse.run("run", **options)
    assert process.status == 1, process.stderr
    assert process.events(pattern, level="error"), process.stderr


def assert_each_is_stored_once(broker, clickhouse):
    broker.wait_acked()
    assert clickhouse.ids() == list(range(len(broker.messages)))


def gaps(calls):
    return [later.time - earlier.time for earlier, later in zip(calls, calls[1:])]


# ---- Start-up ----

@pytest.mark.parametrize("more", [set(), VIEWER], ids=["least", "with viewer"])
def test_the_subscriber_and_publisher_roles_are_enough(pubhouse, broker, more):
    broker.permissions |= more
    process = pubhouse.start(deadLetterTopic=broker.topic)
    broker.publish_all([{"id": 0}, "bad"])
    broker.wait_acked()
    assert [dead_letter.data for dead_letter in broker.published] == [b"bad"]
    assert not process.events("permission")


@pytest.mark.parametrize("more", [set(), VIEWER], ids=["least", "with viewer"])
def test_what_is_missing_ends_start_up(pubhouse, broker, more):
    pubhouse.settings["deadLetterTopic"] = broker.topic
    for name, permission, setting, role in [
        (broker.subscription, CONSUME, "inputSubscription", "roles/pubsub.subscriber"),
        (broker.topic, PUBLISH, "deadLetterTopic", "roles/pubsub.publisher"),
    ]:
        broker.permissions, broker.deleted = {CONSUME, PUBLISH} | more, {name}
        assert_start_fails(pubhouse, f"{name} does not exist.*{setting}")
        broker.permissions, broker.deleted = broker.permissions - {permission}, set()
        assert_start_fails(pubhouse, f"{name}.*PERMISSION_DENIED.*{role}")


def test_a_subscription_that_cannot_be_pulled_from(pubhouse, broker):
    broker.permissions |= VIEWER
    for broker.description, cause in [
        ({"push_config": {"name": "https://example.test/"}}, "push subscription"),
        ({"bigquery_config": {"name": "p.d.t"}}, "BigQuery"),
        ({"cloud_storage_config": {"name": "bucket"}}, "Cloud Storage"),
        ({"detached": True}, "detached"),
    ]:
        assert_start_fails(pubhouse, f"{cause}.*inputSubscription")
    broker.description = {"push_config": {}}  # as a pull subscription has it
    pubhouse.start()


@pytest.mark.parametrize("status, advice", [
    (401, "refused the credentials.*HTTP 401.*credentialsFile"),
    (403, "no permission.*HTTP 403.*roles/pubsub.subscriber"),
])
def test_a_front_ends_refusal_is_taken_for_what_it_is(pubhouse, front, status, advice):
    front.answer_with(response(status, b"<html>No</html>"))
    assert_start_fails(pubhouse, advice)


def test_a_topic_that_cannot_be_published_to(pubhouse, broker):
    broker.fail("Publish", StatusCode.FAILED_PRECONDITION)
    assert_start_fails(pubhouse, "FAILED_PRECONDITION.*deadLetterTopic",
                       deadLetterTopic=broker.topic)


def test_a_transient_failure_does_not_end_start_up_but_an_outage_does(pubhouse, broker):
    for method in ("GetSubscription", "GetTopic", "StreamingPull"):
        broker.fail(method, times=2)
    assert pubhouse.start(deadLetterTopic=broker.topic).stop() == 0
    broker.fail("StreamingPull")
    assert_start_fails(pubhouse, f"cannot pull from {broker.subscription}.*UNAVAILABLE")


# ---- What is sent ----

def test_every_call_is_routed_and_every_unary_one_has_a_deadline(pubhouse, broker):
    broker.subscription = "projects/example.com:test/subscriptions/a+b%20c~d"
    pubhouse.start(inputSubscription=broker.subscription, deadLetterTopic=broker.topic,
                   windowSeconds=None, batchRowCount=2, ackDeadlineSeconds=10)
    held, _ = broker.publish_all([{"id": 0}, "bad"])
    wait_until(lambda: held.extensions and broker.acked)
    assert {"StreamingPull", "Acknowledge", "ModifyAckDeadline", "Publish"} <= {
        call.method for call in broker.calls}
    for call in broker.calls:
        kind = "topic" if call.method in ("GetTopic", "Publish") else "subscription"
        name = quote(getattr(broker, kind), safe="")
        assert call.metadata["x-goog-request-params"] == f"{kind}={name}"
        assert call.metadata["user-agent"].startswith("pubhouse/")
        assert (call.timeout > 1e6) if call.method == "StreamingPull" else (call.timeout <= 61)


def test_an_instance_keeps_a_client_id_of_its_own(pubhouse, broker):
    for _ in range(2):
        pubhouse.start(pullStreams=3, ackDeadlineSeconds=77)
    broker.wait_streams(6)
    before = sorted(stream.client_id for stream in broker.streams)
    broker.end_streams()
    broker.wait_streams(6)
    streams = [stream for stream in list(broker.streams) if not stream.ending]
    assert sorted(stream.client_id for stream in streams) == before
    assert len(set(before)) == 2
    assert {(stream.deadline_seconds, stream.protocol_version) for stream in streams} == {(77, 1)}


def test_acks_and_leases_are_split_into_full_requests(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold()
    held = broker.publish_all(numbered(3500))
    pubhouse.start(windowSeconds=5, batchRowCount=3500, ackDeadlineSeconds=10)
    wait_until(lambda: all(message.extensions for message in held))
    gate.open()
    assert_each_is_stored_once(broker, clickhouse)
    for method in ("Acknowledge", "ModifyAckDeadline"):
        assert max(len(call.request.ack_ids) for call in broker.calls_of(method)) == 1000


# ---- Failing calls ----

@pytest.mark.parametrize("code, waits", [
    (StatusCode.UNAVAILABLE, [0.1, 0.2, 0.4, 0.8]),
    (StatusCode.RESOURCE_EXHAUSTED, [1, 2]),
    (StatusCode.FAILED_PRECONDITION, [1]),
], ids=["unavailable", "quota", "precondition"])
@pytest.mark.parametrize("method", ["StreamingPull", "Acknowledge"])
def test_a_failing_call_backs_off_and_names_the_cause(pubhouse, broker, clickhouse, method, code,
                                                      waits):
    process = pubhouse.start(batchRowCount=1, pullStreams=1)
    broker.wait_streams()
    broker.calls.clear()
    broker.fail(method, code, times=len(waits))
    broker.end_streams()
    broker.publish({"id": 0})
    assert_each_is_stored_once(broker, clickhouse)
    taken = gaps(broker.calls_of(method))
    assert len(taken) == len(waits)
    assert all(gap > 0.9 * wait for gap, wait in zip(taken, waits)), taken
    assert process.events(code.name, level="warn")


def test_the_routine_end_of_a_stream_is_no_warning(pubhouse, broker):
    process = pubhouse.start(batchRowCount=1, pullStreams=1)
    for number in range(5):
        broker.publish({"id": number})
        broker.wait_acked()
        broker.end_streams()
    assert not process.events("UNAVAILABLE")


@pytest.mark.parametrize("method", ["Acknowledge", "ModifyAckDeadline"])
def test_a_call_that_hangs_is_repeated_within_the_lease(pubhouse, broker, method):
    over = threading.Event()

    def hang_once(call):
        if call.method == method and call is broker.calls_of(method)[0]:
            over.wait(60)
            raise Refusal(StatusCode.CANCELLED)
    broker.on_call = hang_once
    pubhouse.start(windowSeconds=None, batchRowCount=1 if method == "Acknowledge" else 2,
                   ackDeadlineSeconds=12)
    message = broker.publish({"id": 0})
    wait_until(lambda: message.acked or message.extensions)
    over.set()
    assert len(broker.calls_of(method)) > 1
    assert message.deliveries == 1


def test_an_ack_id_that_the_service_rejects_takes_no_other_with_it(pubhouse, broker):
    messages = broker.publish_all(numbered(50))

    def reject_one(call):
        if call.method == "Acknowledge" and messages[17].ack_id in call.request.ack_ids:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "You have passed an invalid ack ID.")
    broker.on_call = reject_one
    process = pubhouse.start(batchRowCount=50)
    broker.wait_acked(49)
    process.wait_event("refused acks.*invalid ack ID", count="1")
    assert broker.leased == [messages[17]]


def test_the_ids_of_a_former_subscription_are_not_tried_one_by_one(pubhouse, broker, clickhouse):
    former = broker.publish_all(numbered(3000))

    def reject_former(call):
        if call.method == "Acknowledge" and call.request.ack_ids[0] in {m.ack_id for m in former}:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "You have passed a subscription that does "
                                                       "not belong to the given ack ID.")
    broker.on_call = reject_former
    pubhouse.start(ackDeadlineSeconds=600)
    wait_until(lambda: clickhouse.count() == 3000)
    broker.publish({"id": 3000})
    broker.wait_acked(1)
    assert len(broker.calls_of("Acknowledge")) < 500


@pytest.mark.parametrize("answer, cause", [
    (response(502, b"<html>Bad Gateway</html>"), "HTTP 502"),
    (response(200, bytes(5)), "HTTP 200.*no gRPC status"),
    (reset(7), "REFUSED_STREAM"),
], ids=["502", "no status", "reset"])
def test_an_answer_without_a_status_is_no_success(pubhouse, broker, proxy, clickhouse, front,
                                                  answer, cause):
    gate = proxy.hold()
    process = pubhouse.start(batchRowCount=1, ackDeadlineSeconds=600)
    broker.publish({"id": 0})
    wait_until(lambda: gate.arrived)
    front.answer_with(answer)
    gate.open()
    process.wait_event(f"cannot acknowledge.*{cause}")
    front.answer_with(None)
    broker.publish({"id": 1})
    assert_each_is_stored_once(broker, clickhouse)


def test_a_malformed_response_is_reported_and_outlived(pubhouse, broker, clickhouse, front):
    process = pubhouse.start(batchRowCount=1)
    front.answer_with(response(200, b"\0\0\0\0\2\x0a\x7f"))
    process.wait_event("cannot pull.*malformed")
    front.answer_with(None)
    broker.publish({"id": 0})
    assert_each_is_stored_once(broker, clickhouse)


# ---- Connections ----

@pytest.mark.heavy
def test_goaway_costs_no_message_and_leaks_no_connection(pubhouse, broker, clickhouse):
    broker.options += [("grpc.max_connection_age_ms", 500),
                       ("grpc.max_connection_age_grace_ms", 60_000)]
    broker.restart()
    process = pubhouse.start(batchRowCount=1, pullStreams=1)
    broker.wait_streams()
    stream, = broker.streams

    def use_connections(count):
        while len({call.peer for call in broker.calls_of("Acknowledge")}) < count:
            assert len(broker.messages) < 2000
            broker.publish({"id": len(broker.messages)})
            broker.wait_acked()
    use_connections(1)
    descriptors = process.descriptors()
    use_connections(6)
    assert broker.streams == [stream]  # a call that is under way may go on
    broker.end_streams()
    use_connections(7)
    assert len({call.peer for call in broker.calls_of("StreamingPull")}) == 2
    wait_until(lambda: process.descriptors() <= descriptors)
    assert_each_is_stored_once(broker, clickhouse)
    assert not process.events("cannot (pull|acknowledge)")


def test_acks_outlast_an_outage(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold()
    process = pubhouse.start(batchRowCount=10)
    broker.publish_all(numbered(10))
    wait_until(lambda: gate.arrived)
    broker.stop()
    gate.open()
    process.wait_event("cannot acknowledge.*refused")
    process.wait_event("cannot pull.*refused")
    broker.start()
    broker.publish_all(numbered(10, 20))
    assert_each_is_stored_once(broker, clickhouse)


@pytest.mark.slow
def test_a_silent_stream_is_replaced_and_an_idle_one_is_kept(pubhouse, broker):
    process = pubhouse.start(pullStreams=2)
    broker.wait_streams(2)
    silent, idle = broker.streams
    silent.silent = True
    process.wait_event("silent", level="warn")
    wait_until(lambda: silent not in broker.streams and len(broker.streams) == 2)
    assert idle in broker.streams and idle.pings >= 2


@pytest.mark.slow
def test_connections_that_a_gateway_forgot_are_replaced(pubhouse, broker, clickhouse, front):
    process = pubhouse.start(batchRowCount=1, ackDeadlineSeconds=30)
    broker.publish({"id": 0})
    broker.wait_acked()
    front.freeze()
    broker.end_streams()  # of which the client hears nothing
    broker.publish({"id": 1})
    assert_each_is_stored_once(broker, clickhouse)
    assert process.events("silent", level="warn")
    assert len({call.peer for call in broker.calls_of("Acknowledge")}) == 2


@pytest.mark.slow
def test_a_dead_connection_is_noticed_while_its_stream_is_held_back(pubhouse, broker, proxy,
                                                                    clickhouse, front):
    broker.ignore_flow_control = True
    gate = proxy.hold()
    process = pubhouse.start(pullStreams=1, maxBufferedBytes="32MiB", ackDeadlineSeconds=600,
                             logLevel="debug")
    broker.publish_all(numbered(40, padding="x" * 1_000_000))
    process.wait_received(32)
    stays(lambda: process.metrics()["messages-received"] == 32, 1, "the stream is held back")
    dead, = broker.streams
    front.freeze()
    process.wait_event("connection.*was lost.*does not answer", timeout=90)
    wait_until(lambda: dead not in broker.streams)
    broker.redeliver()
    gate.open()
    broker.wait_acked()
    assert set(clickhouse.ids()) == set(range(40))
