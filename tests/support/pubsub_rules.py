"""What Pub/Sub demands of a request. A check raises Violation for the first rule that is broken."""

from typing import Any, Mapping, Sequence
from urllib.parse import parse_qsl

from .subscription import ACK_ID_PREFIX, ACK_ID_SIZE

MAX_ACK_REQUEST_BYTES = 524_288
MAX_ACK_IDS = 1000  # what Google's clients keep to
MAX_PUBLISH_REQUEST_BYTES = 10_485_760
MAX_DATA_BYTES = 10_000_000


class Violation(Exception):
    pass


def require(condition: object, rule: str) -> None:
    if not condition:
        raise Violation(rule)


def check_routing(metadata: Mapping[str, str], field: str, resource: str) -> None:
    header = metadata.get("x-goog-request-params", "")
    require(parse_qsl(header) == [(field, resource)],
            f"x-goog-request-params is {header!r}, and must give {field}={resource}, URL-encoded")


def check_ack_ids(ack_ids: Sequence[bytes], request_size: int) -> None:
    require(request_size <= MAX_ACK_REQUEST_BYTES, f"a request of {request_size} bytes")
    require(len(ack_ids) <= MAX_ACK_IDS, f"{len(ack_ids)} ack ids in one request")


def check_unknown_ack_id(ack_id: bytes) -> None:
    require(len(ack_id) == ACK_ID_SIZE and ack_id.startswith(ACK_ID_PREFIX)
            and ack_id[len(ACK_ID_PREFIX):].isdigit(), f"a malformed ack id, {ack_id!r}")


def check_lease_seconds(seconds: int) -> None:
    require(0 <= seconds <= 600, f"an ack deadline of {seconds} s")


def check_stream_request(request: Any, first: bool) -> None:
    seconds = request.stream_ack_deadline_seconds
    if first or seconds:
        require(10 <= seconds <= 600, f"a stream ack deadline of {seconds} s")
    if not first:
        for field in ("subscription", "max_outstanding_messages", "max_outstanding_bytes",
                      "protocol_version"):
            require(not getattr(request, field), f"{field} after the first request")
    require(len(request.modify_deadline_seconds) == len(request.modify_deadline_ack_ids),
            "unequal numbers of deadlines and ack ids")
    for seconds in request.modify_deadline_seconds:
        check_lease_seconds(seconds)
    check_ack_ids(request.ack_ids, request.ByteSize())


def check_publish(request: Any) -> None:
    require(len(request.messages) <= 1000, f"{len(request.messages)} messages in one request")
    require(request.ByteSize() <= MAX_PUBLISH_REQUEST_BYTES,
            f"a request of {request.ByteSize()} bytes")
    require(len({message.ordering_key for message in request.messages}) <= 1,
            "several ordering keys in one request")
    for message in request.messages:
        require(message.data or message.attributes, "a message with no data and no attribute")
        require(len(message.data) <= MAX_DATA_BYTES, f"{len(message.data)} bytes of data")
        require(not message.message_id and not message.HasField("publish_time"),
                "a message id or publish time set by the publisher")
        require(len(message.ordering_key.encode()) <= 1024, "an ordering key over 1,024 bytes")
        _check_attributes(message.attributes)


def _check_attributes(attributes: Sequence[Any]) -> None:
    require(len(attributes) <= 100, f"{len(attributes)} attributes")
    require(len({entry.key for entry in attributes}) == len(attributes), "a repeated attribute")
    for entry in attributes:
        require(0 < len(entry.key) <= 256, f"an attribute key of {len(entry.key)} bytes")
        require(len(entry.value) <= 1024, f"an attribute value of {len(entry.value)} bytes")
        require(not entry.key.lower().startswith(b"goog"), f"the reserved key {entry.key!r}")
        for text in (entry.key, entry.value):
            require(text.decode(errors="replace").encode() == text, f"{text!r} is not UTF-8")
