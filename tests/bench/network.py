"""The part that measures the rate when Pub/Sub is far away, or slow to answer."""

import contextlib
import subprocess
import sys
import time
from functools import partial
from typing import Any, Iterator

from support.broker import Call
from support.network import reserve_port
from support.pubhouse import Pubhouse
from support.subscription import Message

from .pipelines import BACKLOG
from .report import Report, mebibytes, micros, thousands
from .rig import Cost, Rig, payloads

ROUND_TRIP, ACK_TIME = 0.05, 0.1  # seconds
MESSAGES_OF_KEY = 4


@contextlib.contextmanager
def far_away(rig: Rig) -> Iterator[str]:
    """An address at which the broker is a round trip away."""
    port = reserve_port()
    command = [sys.executable, "-m", "bench.delay", *map(str, (port, rig.broker.port, ROUND_TRIP))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            assert relay.stdout and relay.stdout.readline()
            yield f"127.0.0.1:{port}"
        finally:
            relay.kill()


def keyed_events(rig: Rig) -> list[Message]:
    events = payloads("events", rig.scaled(BACKLOG))
    rig.offer([])
    for at in range(0, len(events), MESSAGES_OF_KEY):
        rig.broker.publish_all(events[at:at + MESSAGES_OF_KEY], ordering_key=f"key-{at}")
    return rig.broker.messages


def delay_acks(call: Call) -> None:
    if call.method == "Acknowledge":
        time.sleep(ACK_TIME)


def move(rig: Rig, events: list[Message], address: str, runner: Pubhouse, **broker: Any) -> Cost:
    """`broker` has the attributes that the broker has for this run."""
    before = {name: getattr(rig.broker, name) for name in broker}
    vars(rig.broker).update(broker)
    cost = rig.move(runner, events, pubsubEndpoint=address)
    vars(rig.broker).update(before)
    assert not rig.broker.unordered_acks
    return cost


def network(rig: Rig) -> Report:
    """What rate does a slow network leave?

    With TLS. A relay delays all traffic to Pub/Sub, or the broker is slow to answer acks. The
    ordered subscription has 100,000 keys. At 50 ms, the plain and the ordered one are limited
    by the 1 MiB that each stream may have in transit, which is about what Pub/Sub gives a
    stream anyway. An exactly-once subscription also needs a lease for each message before its
    INSERT, and takes only about 200 ids in a call.
    """
    rig.use_tls()
    events, keyed = rig.events(BACKLOG), keyed_events(rig)
    with far_away(rig) as far:
        costs = rig.beside_reference({
            "Plain, 50 ms away": partial(move, rig, events, far),
            "Exactly-once, 50 ms away": partial(move, rig, events, far, exactly_once=True),
            "Ordered, 50 ms away": partial(move, rig, keyed, far, ordered=True),
            "Plain, and an ack takes 100 ms": partial(
                move, rig, events, rig.broker.address, on_call=delay_acks),
        })
    report = Report(["Subscription", "Messages a second", "CPU a message", "Peak memory"])
    for name, (cost, reference) in costs.items():
        report.add(name, thousands(cost.rate), micros(cost.cpu), mebibytes(cost.peak))
        report.compare(name, cost.rate, reference.rate, thousands)
    return report
