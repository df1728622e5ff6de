"""What stands between pubhouse and ClickHouse: a gateway with a cache, and an access list."""

import socket
import struct

import pytest

from support.network import Listener
from support.proxy import Cache, any_request, drop_settings, lose_reply
from support.replays import IDENTITY, add_dead_letters, counts


class AccessList(Listener):
    """Hangs up on the first bytes of a TLS handshake."""

    def __init__(self, resets: bool) -> None:
        self._resets = resets
        super().__init__()

    def serve(self, connection: socket.socket) -> None:
        connection.recv(1 << 16)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                              struct.pack("ii", self._resets, 0))


@pytest.mark.parametrize("resets", [True, False], ids=["reset", "closed"])
def test_a_handshake_that_is_cut_points_at_the_access_list(pubhouse, resets):
    front = AccessList(resets)
    process = pubhouse.run("run", clickHouseUrl=f"https://{front.address}")
    front.refuse()
    assert process.status == 1
    assert process.events("IP access list", level="error"), process.stderr
    assert "clickHouseCertFile" not in process.stderr


def test_a_second_replay_is_not_answered_from_a_cache(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [{"id": 1}, {"id": 2}])
    cache = Cache()
    proxy.inject(cache, any_request)
    assert counts(pubhouse.run("replay", "--delete"))["inserted"] == 2
    assert pubhouse.run("replay", "--delete").status == 0
    assert clickhouse.ids() == [1, 2]
    assert cache.hits == 0


def test_a_lookup_is_not_answered_from_a_cache(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(f"id UInt8, {IDENTITY}")
    proxy.inject(lose_reply, times=1)
    proxy.inject(Cache(), any_request)
    pubhouse.start(deduplicateMessages=True)
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.ids() == [1]


def test_a_delete_stays_short_if_max_query_size_cannot_arrive(pubhouse, proxy, clickhouse):
    """In a SETTINGS clause it comes too late."""
    clickhouse.create_table("id UInt16")
    add_dead_letters(clickhouse, [{"id": number} for number in range(17_000)])
    proxy.inject(drop_settings, any_request)
    assert pubhouse.run("replay", "--delete").status == 0
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (17_000, 0)
