"""The strict broker: Pub/Sub's gRPC service with the rules that Google's emulator leaves out.

It has one subscription, one dead-letter topic, and any schemas; add_subscription() serves more on
the same port. A request that breaks a rule is refused and noted in `violations`. A test of a topic
with a schema goes like this:

    revision = broker.schemas.add_avro(text)  # or add_protobuf(), add_descriptors()
    broker.permissions.add(GET_SCHEMA)
    broker.publish(payload, revision.attributes("BINARY"))

`revision.deleted = True` deletes it, and fail("GetSchema") scripts an outage. For `check` to find
the schema, call set_topic_schema() and grant VIEWER.
"""

import contextlib
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from . import pubsub_rules as rules
from .network import reserve_port
from .pubsub_wire import field_head, pb
from .schemas import ENCODINGS, Revision, Schemas
from .subscription import Stream, Subscription
from .waiting import wait_until

CONSUME, PUBLISH = "pubsub.subscriptions.consume", "pubsub.topics.publish"
GET_SUBSCRIPTION, GET_TOPIC = "pubsub.subscriptions.get", "pubsub.topics.get"
GET_SCHEMA = "pubsub.schemas.get"
VIEWER = {GET_SUBSCRIPTION, GET_TOPIC, GET_SCHEMA}  # roles/pubsub.viewer

# Each method's service, the request field that names its resource, and the permission it needs.
METHODS = {
    "StreamingPull": ("google.pubsub.v1.Subscriber", "subscription", CONSUME),
    "Acknowledge": ("google.pubsub.v1.Subscriber", "subscription", CONSUME),
    "ModifyAckDeadline": ("google.pubsub.v1.Subscriber", "subscription", CONSUME),
    "GetSubscription": ("google.pubsub.v1.Subscriber", "subscription", GET_SUBSCRIPTION),
    "Publish": ("google.pubsub.v1.Publisher", "topic", PUBLISH),
    "GetTopic": ("google.pubsub.v1.Publisher", "topic", GET_TOPIC),
    "GetSchema": ("google.pubsub.v1.SchemaService", "name", GET_SCHEMA),
}
SERVER_OPTIONS = [
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]
SCRIPTED = "a scripted fault"


class Refusal(Exception):
    """Ends a call with a status. `failures` gives an exactly-once reason for each ack id."""

    def __init__(self, code: StatusCode, text: str = SCRIPTED,
                 failures: dict[bytes, bytes] | None = None) -> None:
        self.code, self.text, self.failures = code, text, failures

    def send(self, context: grpc.ServicerContext) -> None:
        context.set_code(self.code)
        context.set_details(self.text)
        if self.failures:
            info = pb.ErrorInfo(
                reason="EXACTLY_ONCE_ACKID_FAILURE", domain="pubsub.googleapis.com",
                metadata=[pb.Entry(key=key, value=why) for key, why in self.failures.items()])
            status = pb.Status(code=self.code.value[0], message=self.text, details=[pb.Any(
                type_url="type.googleapis.com/google.rpc.ErrorInfo",
                value=info.SerializeToString())])
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])


@dataclass
class Call:
    method: str
    metadata: dict[str, str]
    peer: str  # differs between connections
    time: float  # by time.monotonic()
    timeout: float | None  # the client's deadline, in seconds from `time`
    request: Any  # of a stream, the first

    @property
    def token(self) -> str | None:
        scheme, _, token = self.metadata.get("authorization", "").partition(" ")
        return token if scheme == "Bearer" else None


@dataclass
class Published:
    data: bytes
    attributes: dict[str, str]
    ordering_key: str


class Broker(Subscription):
    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        """With a `port`, another broker serves it there."""
        super().__init__()
        self.subscription = "projects/test/subscriptions/events"
        self.topic = "projects/test/topics/dead-letters"
        self.input_topic = "projects/test/topics/events"  # the subscription's
        self.schemas = Schemas()
        self.host, self.port = host, port or reserve_port()

        self.permissions = {CONSUME, PUBLISH}  # the subscriber and publisher roles
        self.deleted: set[str] = set()  # put `subscription` or `topic` here
        self.accepts_token: Callable[[str | None], bool] = lambda token: True
        # Runs before a call takes effect. It may block, or raise Refusal.
        self.on_call: Callable[[Call], None] = lambda call: None
        self.record_calls = True
        self.description: dict[str, Any] = {}  # further fields for GetSubscription
        self.options = list(SERVER_OPTIONS)  # gRPC's, from the next start on

        self.calls: list[Call] = []
        self.streams: list[Stream] = []  # those that are open
        self.published: list[Published] = []  # what the topic got
        self.violations: list[str] = []

        self._schema_settings: Any = None
        self._failures: dict[str, tuple[Refusal, float]] = {}
        self._credentials: grpc.ServerCredentials | None = None
        self._server: grpc.Server | None = None
        self._others: dict[str, Broker] = {}  # by their subscriptions
        if not port:
            self.start()

    def add_subscription(self, name: str) -> "Broker":
        """A broker with messages, calls and faults of its own, which starts and stops with this."""
        other = Broker(self.host, self.port)
        other.subscription = f"projects/test/subscriptions/{name}"
        other.violations, other._credentials = self.violations, self._credentials
        self._others[other.subscription] = other
        return other

    def _addressed(self, context: grpc.ServicerContext) -> "Broker":
        routing = str(dict(context.invocation_metadata()).get("x-goog-request-params", ""))
        return self._others.get(unquote(routing.partition("=")[2]), self)

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def set_topic_schema(self, revision: Revision, encoding: str = "BINARY",
                         pinned: bool = False) -> None:
        """Makes `input_topic` name the schema; if `pinned`, with this as its last revision."""
        self._schema_settings = pb.SchemaSettings(
            schema=revision.name, encoding=ENCODINGS[encoding],
            last_revision_id=revision.id if pinned else "")

    # ---- The server ----

    def start(self) -> None:
        server = grpc.server(ThreadPoolExecutor(1024), options=self.options)
        server.add_generic_rpc_handlers([
            grpc.method_handlers_generic_handler(service, {method: self._handler(method)})
            for method, (service, _, _) in METHODS.items()])
        if self._credentials:
            server.add_secure_port(self.address, self._credentials)
        else:
            server.add_insecure_port(self.address)
        server.start()
        self._server = server
        threading.Thread(target=self._watch_leases, args=[server], daemon=True).start()

    def stop(self, grace: float = 0) -> None:
        """Sends GOAWAY, gives open calls `grace` seconds, and closes the port. Leases go on."""
        server, self._server = self._server, None
        if server:
            server.stop(grace).wait()
        for each in (self, *self._others.values()):
            with each.changed:  # their threads may not have noticed yet, and would take messages
                for stream in each.streams:
                    stream.ending = stream.ending or Refusal(StatusCode.UNAVAILABLE, "stopped")
                each.changed.notify_all()

    def restart(self, grace: float = 0) -> None:
        self.stop(grace)
        self.start()

    def use_tls(self, certificate: Path, key: Path) -> None:
        """Restarts with TLS, from two PEM files."""
        self._credentials = grpc.ssl_server_credentials(
            [(key.read_bytes(), certificate.read_bytes())])
        self.restart()

    def _watch_leases(self, server: grpc.Server) -> None:
        while self._server is server:
            for each in (self, *self._others.values()):
                with each.changed:
                    each.expire_leases()
            time.sleep(0.25)

    # ---- Faults, and what happened ----

    def fail(self, method: str, code: StatusCode = StatusCode.UNAVAILABLE,
             times: float = math.inf, text: str = SCRIPTED) -> None:
        """The next calls of `method` fail, `times` times or until heal()."""
        assert method in METHODS
        self._failures[method] = Refusal(code, text), times

    def heal(self) -> None:
        self._failures.clear()

    def end_streams(self, code: StatusCode = StatusCode.UNAVAILABLE) -> None:
        """Their messages stay leased."""
        with self.changed:
            for stream in self.streams:
                stream.ending = Refusal(code)
            self.changed.notify_all()

    def silence_streams(self) -> None:
        """The open streams send nothing more, not even the answer to a ping."""
        with self.changed:
            for stream in self.streams:
                stream.silent = True

    def calls_of(self, method: str) -> list[Call]:
        return [call for call in self.calls if call.method == method]

    def wait_streams(self, count: int = 1) -> None:
        wait_until(lambda: sum(not stream.ending for stream in list(self.streams)) >= count,
                   f"{count} open streams")

    def redeliver_abandoned(self) -> None:
        """Once the client is gone, ends its leases, so that a test need not wait them out."""
        wait_until(lambda: not self.streams, "the streams to close")
        self.redeliver()

    # ---- Every call ----

    def _handler(self, method: str) -> grpc.RpcMethodHandler:
        if method == "StreamingPull":
            return grpc.stream_stream_rpc_method_handler(
                lambda data, context: self._addressed(context)._streaming_pull(data, context))
        answer: Callable[[Broker, Any], Any] = {
            "Acknowledge": Broker._acknowledge, "ModifyAckDeadline": Broker._modify_ack_deadline,
            "Publish": Broker._publish, "GetSubscription": Broker._get_subscription,
            "GetTopic": Broker._get_topic, "GetSchema": Broker._get_schema}[method]

        def handle(data: bytes, context: grpc.ServicerContext) -> bytes:
            broker = self._addressed(context)
            try:
                with self._noting_violations(method):
                    reply = answer(broker, broker._admit(method, data, context))
                return reply.SerializeToString() if reply else b""
            except Refusal as refusal:
                refusal.send(context)
                return b""

        return grpc.unary_unary_rpc_method_handler(handle)

    @contextlib.contextmanager
    def _noting_violations(self, method: str) -> Iterator[None]:
        try:
            yield
        except (rules.Violation, DecodeError) as violation:
            self.violations.append(f"{method}: {violation}")
            raise Refusal(StatusCode.INVALID_ARGUMENT, str(violation)) from None

    def _admit(self, method: str, data: bytes, context: grpc.ServicerContext) -> Any:
        """Returns the parsed request, if the caller may make it."""
        _, field, permission = METHODS[method]
        request = getattr(pb, f"{method}Request").FromString(data)
        resource = getattr(request, field)
        call = Call(method, dict(context.invocation_metadata()), context.peer(), time.monotonic(),
                    context.time_remaining(), request)
        if self.record_calls:
            self.calls.append(call)
        rules.require(resource, f"no {field}")
        rules.check_routing(call.metadata, field, resource)
        rules.require(self._credentials or not call.token, "a token sent without TLS")
        self.on_call(call)
        self._fail_if_scripted(method)
        if not self.accepts_token(call.token):
            raise Refusal(StatusCode.UNAUTHENTICATED,
                          "Request had invalid authentication credentials.")
        if permission not in self.permissions:
            raise Refusal(StatusCode.PERMISSION_DENIED,
                          "User not authorized to perform this action.")
        existing = {self.subscription, self.topic, self.input_topic} - self.deleted
        if resource not in existing and not self.schemas.find(resource):
            raise Refusal(StatusCode.NOT_FOUND,
                          f"Resource not found (resource={resource.rpartition('/')[2]}).")
        return request

    def _fail_if_scripted(self, method: str) -> None:
        with self.changed:
            refusal, times = self._failures.get(method, (Refusal(StatusCode.OK), 0))
            if times:
                self._failures[method] = refusal, times - 1
                raise Refusal(refusal.code, refusal.text)

    # ---- Unary calls ----

    def _acknowledge(self, request: Any) -> None:
        self._settle(request, self.acknowledge)

    def _modify_ack_deadline(self, request: Any) -> None:
        rules.check_lease_seconds(request.ack_deadline_seconds)
        self._settle(request, lambda ids: self.modify_deadline(ids, request.ack_deadline_seconds))

    def _settle(self, request: Any, apply: Callable[[list[bytes]], dict[bytes, bytes]]) -> None:
        ack_ids = request.ack_ids[:]
        if not ack_ids:  # no violation: a client may test its access this way
            raise Refusal(StatusCode.INVALID_ARGUMENT, "You have not specified an ack ID.")
        rules.check_ack_ids(ack_ids, request.ByteSize())
        with self.changed:
            failures = apply(ack_ids)
        for ack_id in failures:
            rules.check_unknown_ack_id(ack_id)
        if failures and self.exactly_once:
            raise Refusal(StatusCode.INVALID_ARGUMENT,
                          "Some acknowledgement ids in the request were invalid.", failures)

    def _publish(self, request: Any) -> Any:
        if not request.messages:  # no violation, likewise
            raise Refusal(StatusCode.INVALID_ARGUMENT, "The value for message_count is too small.")
        rules.check_publish(request)
        with self.changed:
            first = len(self.published)
            for message in request.messages:
                attributes = {each.key.decode(): each.value.decode() for each in message.attributes}
                self.published.append(Published(message.data, attributes, message.ordering_key))
            return pb.PublishResponse(message_ids=map(str, range(first, len(self.published))))

    def _get_subscription(self, request: Any) -> Any:
        return pb.Subscription(
            name=request.subscription, topic=self.input_topic, ack_deadline_seconds=10,
            enable_message_ordering=self.ordered, enable_exactly_once_delivery=self.exactly_once,
            **self.description)

    def _get_topic(self, request: Any) -> Any:
        settings = self._schema_settings if request.topic == self.input_topic else None
        return pb.Topic(name=request.topic, schema_settings=settings)

    def _get_schema(self, request: Any) -> Any:
        revision = self.schemas.find(request.name)
        assert revision
        return revision.to_wire(request.view)

    # ---- StreamingPull ----

    def _streaming_pull(self, requests: Iterator[bytes],
                        context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            with self._noting_violations("StreamingPull"):
                first = self._admit("StreamingPull", next(requests), context)
                rules.check_stream_request(first, first=True)
        except Refusal as refusal:
            refusal.send(context)
            return
        except (StopIteration, grpc.RpcError):
            return

        stream = Stream(
            first.stream_ack_deadline_seconds, max(first.max_outstanding_messages, 0) or math.inf,
            max(first.max_outstanding_bytes, 0) or math.inf, first.client_id,
            first.protocol_version)
        self.streams.append(stream)
        threading.Thread(target=self._read_stream, args=[stream, requests], daemon=True).start()
        while response := self._next_response(stream):
            yield response
        assert isinstance(stream.ending, Refusal)
        stream.ending.send(context)

    def _next_response(self, stream: Stream) -> bytes | None:
        with self.changed:
            while not stream.ending:
                if not stream.silent:
                    pieces = self.lease_to(stream)
                    if pieces or (stream.protocol_version and stream.pings > stream.pings_answered):
                        stream.pings_answered = stream.pings
                        properties = pb.SubscriptionProperties(
                            exactly_once_delivery_enabled=self.exactly_once,
                            message_ordering_enabled=self.ordered).SerializeToString()
                        return b"".join([*pieces, field_head(4, len(properties)), properties])
                self.changed.wait(1)  # not for ever, since a test may change a plain attribute
        return None

    def _read_stream(self, stream: Stream, requests: Iterator[bytes]) -> None:
        ending = Refusal(StatusCode.OK, "")
        try:
            with self._noting_violations("StreamingPull"), contextlib.suppress(grpc.RpcError):
                for data in requests:
                    self._apply_stream_request(stream, pb.StreamingPullRequest.FromString(data))
        except Refusal as refusal:
            ending = refusal
        with self.changed:
            stream.ending = stream.ending or ending
            self.streams.remove(stream)
            self.changed.notify_all()

    def _apply_stream_request(self, stream: Stream, request: Any) -> None:
        rules.check_stream_request(request, first=False)
        with self.changed:
            stream.pings += not request.ByteSize()
            stream.deadline_seconds = request.stream_ack_deadline_seconds or stream.deadline_seconds
            failures = self.acknowledge(request.ack_ids)
            for ack_id, seconds in zip(request.modify_deadline_ack_ids,
                                       request.modify_deadline_seconds):
                failures |= self.modify_deadline([ack_id], seconds)
        for ack_id in failures:
            rules.check_unknown_ack_id(ack_id)
