"""A Pub/Sub subscription's state: backlog, leases, flow control and order. No networking.

Where the service may behave in two ways, this takes the one that is harder on a client.
"""

import itertools
import json
import math
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from .pubsub_wire import field_head, pb
from .waiting import PATIENCE, wait_until

ACK_ID_SIZE = 200
ACK_ID_PREFIX = (b"RVNEUAYWLF1GSFE3GQhoUQ5PXiM_NSAoRRIH-" * 6)[:ACK_ID_SIZE - 12]
_ACK_ID_HEAD = field_head(1, ACK_ID_SIZE)
INVALID_ACK_ID = b"PERMANENT_FAILURE_INVALID_ACK_ID"
UNORDERED_ACK_ID = b"TRANSIENT_FAILURE_UNORDERED_ACK_ID"

Payload = bytes | str | dict[str, Any]


def payload_bytes(payload: Payload) -> bytes:
    if isinstance(payload, dict):
        payload = json.dumps(payload)
    return payload.encode() if isinstance(payload, str) else payload


def numbered(*bounds: int, **fields: Any) -> list[dict[str, Any]]:
    """A payload for each id in range(*bounds), all with the same further fields."""
    return [{"id": number, **fields} for number in range(*bounds)]


@dataclass(eq=False)
class Stream:
    """An open StreamingPull call, with what its first request asked for."""

    deadline_seconds: int
    max_messages: float
    max_bytes: float
    client_id: str
    protocol_version: int
    messages: int = 0  # outstanding
    bytes: int = 0
    pings: int = 0
    pings_answered: int = 0
    silent: bool = False
    ending: Exception | None = None


class Message:
    __slots__ = ("id", "ordering_key", "size", "head", "tail", "ack_id", "stream", "deadline",
                 "acked", "deliveries", "extensions", "nacks", "expiries", "dead_ids")

    def __init__(self, message: Any) -> None:
        self.id: str = message.message_id
        self.ordering_key: str = message.ordering_key
        wire = message.SerializeToString()
        self.size = len(wire)
        # Its place in a response is head + ack id + tail.
        self.tail = field_head(2, self.size) + wire
        self.head = field_head(1, len(_ACK_ID_HEAD) + ACK_ID_SIZE + len(self.tail)) + _ACK_ID_HEAD
        self.ack_id = b""  # the newest
        self.stream: Stream | None = None  # while it is leased
        self.deadline = 0.0  # of the lease, by time.monotonic()
        self.acked = False
        self.deliveries = self.extensions = self.nacks = self.expiries = 0
        self.dead_ids = 0  # how many of its next deliveries have an ack id that is dead on arrival

    @property
    def data(self) -> bytes:
        return pb.PubsubMessage.FromString(self.tail[-self.size:]).data


class Subscription:
    def __init__(self) -> None:
        # Set these before a client connects.
        self.exactly_once = False
        self.ordered = False
        self.one_batch_per_key = True  # ordered: a key's next messages wait for its acks
        # These may change at any time.
        self.ignore_flow_control = False
        # A cap on each stream's outstanding messages, whatever window the client asks for.
        self.max_outstanding: float = math.inf
        # How long a delivery is held until its lease is first changed; by default, for the
        # stream's deadline. The service is said to hold it for 600 s.
        self.first_lease_seconds: float | None = None
        # How long after an ack id that is dead on arrival the message comes again.
        self.dead_id_seconds = 1.0
        self.lose_acks = False  # they succeed and have no effect
        self.response_messages = 1000
        self.response_bytes = 10_000_000

        self.messages: list[Message] = []  # all that were published
        self.acked: list[Message] = []  # in the order in which the acks took effect
        self.stale_acks = 0  # under an id that is no longer the message's
        self.unordered_acks = 0
        self.changed = threading.Condition()  # guards everything here
        self._waiting: deque[Message] = deque()
        self._leases: dict[bytes, Message] = {}
        self._unacked_of_key: dict[str, deque[Message]] = defaultdict(deque)
        self._ack_ids = (ACK_ID_PREFIX + b"%012d" % n for n in itertools.count())

    # ---- For tests ----

    def publish(self, payload: Payload, attributes: Mapping[str, str] | None = None,
                **options: Any) -> Message:
        """Adds one message; a dict is sent as JSON. The options are those of publish_all()."""
        return self.publish_all([payload], attributes, **options)[0]

    def publish_all(self, payloads: Iterable[Payload], attributes: Mapping[str, str] | None = None,
                    ordering_key: str = "", publish_time_ns: int | None = None,
                    dead_ids: int = 0) -> list[Message]:
        """Adds messages, which become available all at once.

        The first `dead_ids` deliveries of each have an ack id that is dead on arrival: an ack or a
        lease has no effect, and an exactly-once subscription refuses it.
        """
        template = pb.PubsubMessage(ordering_key=ordering_key, attributes=[
            pb.Entry(key=key.encode(), value=value.encode())
            for key, value in (attributes or {}).items()])
        stamp, added = template.publish_time, []
        with self.changed:
            for number, payload in enumerate(payloads, 10**16 + len(self.messages)):
                template.data, template.message_id = payload_bytes(payload), str(number)
                stamp.seconds, stamp.nanos = divmod(publish_time_ns or time.time_ns(), 10**9)
                added.append(Message(template))
                added[-1].dead_ids = dead_ids
            self.messages += added
            self._enqueue(added)
        return added

    @property
    def leased(self) -> list[Message]:
        """The messages that a client holds."""
        with self.changed:
            return list(self._leases.values())

    @property
    def unacked_count(self) -> int:
        return len(self.messages) - len(self.acked)

    def wait_acked(self, count: int | None = None, timeout: float = PATIENCE) -> None:
        """Waits until `count` messages are acked; by default, all."""
        goal = len(self.messages) if count is None else count
        wait_until(lambda: len(self.acked) >= goal, f"{goal} acks", timeout)

    def wait_leased(self, count: int) -> None:
        wait_until(lambda: len(self._leases) >= count, f"{count} messages to be held")

    def redeliver(self, messages: Iterable[Message] | None = None) -> None:
        """Ends the leases of these held messages, by default of all, so that they come again."""
        with self.changed:
            self._take_back(self.leased if messages is None else list(messages))

    def deliver_twice(self, message: Message) -> Message:
        """Publishes a copy under the same message id and time, as the service itself may.

        The copy has its own ack ids, and comes again until one of those is acked.
        """
        copy = Message(pb.PubsubMessage.FromString(message.tail[-message.size:]))
        with self.changed:
            self.messages.append(copy)
            self._enqueue([copy])
        return copy

    def seek(self) -> None:
        """Goes back to the start: every message is unacked again."""
        with self.changed:
            for message in self.leased:
                self._end_lease(message)
            for message in self.messages:
                message.acked = False
            self.acked.clear()
            self._waiting.clear()
            self._unacked_of_key.clear()
            self._enqueue(self.messages)

    # ---- For the broker, which holds `changed` ----

    def lease_to(self, stream: Stream) -> list[bytes]:
        """Leases what the stream has room for, and returns the pieces of its response."""
        room, room_bytes = self.response_messages, self.response_bytes
        if not self.ignore_flow_control:
            window = min(stream.max_messages, self.max_outstanding)
            room = int(min(room, window - stream.messages))
            room_bytes = int(min(room_bytes, stream.max_bytes - stream.bytes))
        if room <= 0 or room_bytes <= 0:
            return []

        blocked: dict[str, bool] = {"": False}  # by key, as they were before this response
        now = time.monotonic()
        deadline = now + (self.first_lease_seconds or stream.deadline_seconds)
        waiting, leases, ack_ids = self._waiting, self._leases, self._ack_ids
        pieces: list[bytes] = []
        passed_over, count, size = [], 0, 0
        while waiting and count < room and size < room_bytes:
            if count and size + waiting[0].size > self.response_bytes:
                break
            message = waiting.popleft()
            key = message.ordering_key
            if key not in blocked:
                blocked[key] = self.ordered and self._is_blocked(key, stream)
            if blocked[key]:
                passed_over.append(message)
                continue
            message.ack_id = ack_id = next(ack_ids)
            message.stream, message.deadline = stream, deadline
            message.deliveries += 1
            leases[ack_id] = message
            if message.dead_ids:  # it stays leased under an id that the client never sees
                message.dead_ids -= 1
                message.deadline, ack_id = now + self.dead_id_seconds, next(ack_ids)
            pieces += message.head, ack_id, message.tail
            count += 1
            size += message.size
        waiting.extendleft(reversed(passed_over))
        stream.messages += count
        stream.bytes += size
        return pieces

    def acknowledge(self, ack_ids: Iterable[bytes]) -> dict[bytes, bytes]:
        """Returns why each id that had no effect had none."""
        failures = {}
        for ack_id in () if self.lose_acks else ack_ids:
            message = self._leases.get(ack_id)
            if not message:
                self.stale_acks += 1
                failures[ack_id] = INVALID_ACK_ID
            elif not (self.ordered and message.ordering_key):
                self._end_lease(message)
                message.acked = True
                self.acked.append(message)
            elif not self._acknowledge_in_order(message):
                failures[ack_id] = UNORDERED_ACK_ID
        self.changed.notify_all()
        return failures

    def modify_deadline(self, ack_ids: Iterable[bytes], seconds: int) -> dict[bytes, bytes]:
        """Returns failures as acknowledge() does. Zero seconds is a nack."""
        failures, nacked, deadline = {}, [], time.monotonic() + seconds
        for ack_id in ack_ids:
            message = self._leases.get(ack_id)
            if not message:
                failures[ack_id] = INVALID_ACK_ID
            elif seconds:
                message.deadline = deadline
                message.extensions += 1
            else:
                message.nacks += 1
                nacked.append(message)
        self._take_back(nacked)
        return failures

    def expire_leases(self) -> None:
        now = time.monotonic()
        expired = [message for message in self._leases.values() if message.deadline < now]
        for message in expired:
            message.expiries += 1
        self._take_back(expired)

    def _enqueue(self, messages: list[Message]) -> None:
        self._waiting += messages
        for message in filter(_has_key, messages):
            self._unacked_of_key[message.ordering_key].append(message)
        self.changed.notify_all()

    def _end_lease(self, message: Message) -> None:
        stream, message.stream = message.stream, None
        if stream:
            del self._leases[message.ack_id]
            stream.messages -= 1
            stream.bytes -= message.size

    def _take_back(self, messages: list[Message]) -> None:
        """On an ordered subscription a message takes the later ones of its key with it."""
        returned = []
        for message in messages:
            if message.stream:
                for each in self._with_successors(message):
                    self._end_lease(each)
                    each.acked = False
                    returned.append(each)
        if returned:
            self._waiting.extendleft(sorted(returned, key=lambda each: each.id, reverse=True))
            self.changed.notify_all()

    def _with_successors(self, message: Message) -> list[Message]:
        if not (self.ordered and message.ordering_key):
            return [message]
        line = self._unacked_of_key[message.ordering_key]
        return [each for each in itertools.islice(line, line.index(message), None)
                if each.stream or each.acked]

    def _is_blocked(self, key: str, stream: Stream) -> bool:
        delivered = itertools.takewhile(lambda each: each.stream or each.acked,
                                        self._unacked_of_key[key])
        return any(self.one_batch_per_key or (each.stream is not stream and not each.stream.ending)
                   for each in delivered if each.stream)

    def _acknowledge_in_order(self, message: Message) -> bool:
        """An early ack counts once the earlier ones are in; exactly-once refuses it."""
        line = self._unacked_of_key[message.ordering_key]
        if line[0] is not message:
            self.unordered_acks += 1
            if self.exactly_once:
                return False
        self._end_lease(message)
        message.acked = True
        while line and line[0].acked:
            self.acked.append(line.popleft())
        return True


def _has_key(message: Message) -> bool:
    return bool(message.ordering_key)
