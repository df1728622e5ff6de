"""Clients that connect to the HTTP endpoints, and then say little or nothing."""

import contextlib
import select
import socket

import pytest

from support.network import fetch
from support.waiting import wait_until

CLIENTS, KEPT = 300, 64


def has_ended(client: socket.socket) -> bool:
    poll = select.poll()
    poll.register(client, select.POLLRDHUP)
    return bool(poll.poll(0))


@pytest.mark.parametrize("words", [b"", b"GET /metr"], ids=["silent", "trickling"])
def test_they_make_way_for_a_probe(pubhouse, clickhouse, words):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(metricsListen="127.0.0.1:0")
    port = int(process.wait_event(msg="serving metrics")["address"].rpartition(":")[2])
    descriptors = process.descriptors()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                   for _ in range(CLIENTS)]
        for client in clients:
            client.sendall(words)
        assert fetch(port, "GET", "/readyz").status == 200
        wait_until(lambda: sum(map(has_ended, clients)) >= CLIENTS - KEPT)
        assert fetch(port, "GET", "/readyz").status == 200
        # Had it waited for idle clients to time out, fewer would be left.
        assert sum(map(has_ended, clients)) <= CLIENTS - KEPT + 2
        assert process.descriptors() <= descriptors + KEPT + 8
