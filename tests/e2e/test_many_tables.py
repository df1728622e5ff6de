"""However many tables and batches there are, connections and memory keep their bounds."""

import json
import random
import signal
import ssl
from pathlib import Path
from typing import Any

import pytest

from support.certificates import Authority
from support.clickhouse import ClickHouse
from support.proxy import Request, any_request, server_error
from support.pubhouse import Process
from support.subscription import numbered
from support.waiting import stays, wait_until
from test_defaults import NO_GRANT, as_older_server, uses_input

MIB = 1 << 20
BOUND = (32 + 48) * MIB
MOST_CONNECTIONS = 96  # at 32MiB
KEYS = "_message_id String, _publish_time DateTime64(3), _record_index UInt32"


@pytest.fixture
def small(pubhouse, release_binary):
    pubhouse.binary = release_binary
    pubhouse.settings["maxBufferedBytes"] = "32MiB"


@pytest.fixture
def roots(pubhouse, proxy, tmp_path):
    """HTTPS, with a file of root certificates that is as large as a system's."""
    authority = Authority(tmp_path)
    server = authority.server()
    proxy.use_tls(server.cert_file, server.key_file)
    file = tmp_path / "roots.pem"
    file.write_text(Path(ssl.get_default_verify_paths().cafile).read_text()
                    + authority.cert_file.read_text())
    pubhouse.settings["clickHouseUrl"] = proxy.url
    pubhouse.env["SSL_CERT_FILE"] = file
    return file


def make_routes(clickhouse: ClickHouse, count: int, columns: str = "id UInt64") -> list[Any]:
    """{"to": "t7"} goes to t7, and the rest to `events`."""
    names = [f"t{n}" for n in range(count)]
    for name in (*names, "events"):
        clickhouse.create_table(columns, name, engine="Memory")
    return [{"when": {"/to": name}, "table": name} for name in names]


def one_for_each(routes: list[Any], **fields: Any) -> list[dict[str, Any]]:
    return [{"id": n, "to": route["table"], **fields} for n, route in enumerate(routes)]


def routed_rows(clickhouse: ClickHouse) -> int:
    return clickhouse.value("SELECT count() FROM merge('^t[0-9]+$')")


def is_routed_insert(request: Request) -> bool:
    return request.has_rows and not request.names("events") and not request.names("dead_letters")


def noise(size: int) -> str:
    return random.Random(1).randbytes(size // 2).hex()


def bytes_read_from_files(process: Process) -> int:
    return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])


# ---- Connections ----

def test_200_tables_behind_a_slow_server(small, roots, pubhouse, broker, proxy, clickhouse):
    routes = make_routes(clickhouse, 200, "id UInt64, text String")
    process = pubhouse.start(routes=routes, batchRowCount=1)
    gate = proxy.hold(any_request)
    broker.publish_all(one_for_each(routes, text=noise(50_000)))
    process.wait_received(200)
    process.signal(signal.SIGHUP)  # every schema is read again
    wait_until(lambda: len(gate.arrived) >= 24)
    stays(lambda: len(gate.arrived) <= MOST_CONNECTIONS, 1)
    proxy.heal()
    broker.wait_acked()
    wait_until(lambda: sum("DESCRIBE" in each.sql for each in proxy.requests) >= 400, "readings")
    assert routed_rows(clickhouse) == 200
    assert process.memory("VmHWM") < BOUND


@pytest.mark.heavy
def test_tables_take_turns(pubhouse, broker, proxy, clickhouse):
    routes = make_routes(clickhouse, 50)
    process = pubhouse.start(routes=routes, batchRowCount=1, pullStreams=1)
    gate = proxy.hold(is_routed_insert)
    broker.publish_all(each for each in one_for_each(routes) for _ in range(8))
    process.wait_received(400)
    gate.open()
    broker.wait_acked()
    first_half = gate.arrived[:200]
    assert all(any(each.names(route["table"]) for each in first_half) for route in routes)


@pytest.mark.heavy
@pytest.mark.slow
def test_tables_that_hang_hold_up_no_other(pubhouse, broker, proxy, clickhouse):
    routes = make_routes(clickhouse, 40)
    pubhouse.start(routes=routes, batchRowCount=1, insertConcurrency=8)
    gate = proxy.hold(is_routed_insert)
    broker.publish_all(one_for_each(routes) * 3)
    wait_until(lambda: len(gate.arrived) >= 32)
    others = broker.publish_all([*numbered(20), b"not JSON"])
    wait_until(lambda: all(message.acked for message in others))
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (20, 1)
    assert len(gate.arrived) < 120


@pytest.mark.heavy
def test_tables_that_fail_hold_up_no_other(pubhouse, broker, proxy, clickhouse):
    routes = make_routes(clickhouse, 40)
    process = pubhouse.start(routes=routes, batchRowCount=1)
    proxy.inject(server_error(242, "Table is in readonly mode"), is_routed_insert)
    broker.publish_all(one_for_each(routes) * 2)
    process.wait_event("retrying")
    others = broker.publish_all(numbered(20))
    wait_until(lambda: all(message.acked for message in others))
    proxy.heal()
    broker.wait_acked()
    assert (clickhouse.count(), routed_rows(clickhouse)) == (20, 80)


def test_one_table_gets_its_concurrency_and_leaves_room(pubhouse, broker, proxy, clickhouse):
    routes = make_routes(clickhouse, 1)
    pubhouse.start(routes=routes, batchRowCount=1, insertConcurrency=256)
    gate = proxy.hold(is_routed_insert, then=server_error(242, "Table is in readonly mode"))
    broker.publish_all(numbered(300, to="t0"))
    wait_until(lambda: len(gate.arrived) == 256)
    other = broker.publish({"id": 1})
    wait_until(lambda: other.acked)
    assert len(gate.arrived) == 256
    pubhouse.processes[0].kill()


def test_many_inserts_of_one_table(small, roots, pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, text String", engine="Memory")
    process = pubhouse.start(batchRowCount=1, insertConcurrency=256)
    gate = proxy.hold()
    broker.publish_all(numbered(256, text=noise(40_000)))
    process.wait_received(256)
    wait_until(lambda: len(gate.arrived) > 32)
    stays(lambda: len(gate.arrived) <= MOST_CONNECTIONS, 1)
    gate.open()
    broker.wait_acked()
    assert clickhouse.ids() == list(range(256))
    assert process.memory("VmHWM") < BOUND


# ---- Root certificates ----

@pytest.mark.parametrize("is_private", [False, True])
def test_new_connections_do_not_read_the_roots_again(roots, pubhouse, broker, proxy, clickhouse,
                                                     is_private):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=1, insertConcurrency=10,
                             clickHouseCaFile=roots if is_private else None)
    before = bytes_read_from_files(process)
    gate = proxy.hold()
    broker.publish_all(numbered(10))
    wait_until(lambda: len(gate.arrived) == 10)
    assert bytes_read_from_files(process) - before < roots.stat().st_size


def test_new_roots_count_without_a_restart(roots, pubhouse, broker, proxy, clickhouse, tmp_path):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=1)
    successor = Authority(tmp_path)
    server = successor.server()
    proxy.use_tls(server.cert_file, server.key_file)
    proxy.cut_connections()
    broker.publish({"id": 1})
    process.wait_event("certificate.*issuer")
    roots.write_text(successor.cert_file.read_text())
    broker.wait_acked()
    assert clickhouse.ids() == [1]


def test_roots_that_cannot_be_read_are_named(roots, pubhouse):
    roots.write_text("no certificate")
    process = pubhouse.run("run")
    assert process.status == 1 and process.events("certificate.*roots.pem", level="error")


# ---- Batches that wait ----

def start_and_hold(pubhouse: Any, broker: Any, proxy: Any, records: list[Any],
                   **settings: Any) -> Process:
    """Returns when the first INSERT of the message has arrived, and never answers it."""
    process = pubhouse.start(splitMessages=True, **settings)
    gate = proxy.hold()
    broker.publish("\n".join(map(json.dumps, records)))
    wait_until(lambda: gate.arrived)
    return process


def test_a_batch_for_each_record(small, pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(f"id UInt64, {KEYS}")
    process = start_and_hold(pubhouse, broker, proxy, numbered(100_000), batchRowCount=1,
                             deduplicateMessages=True)
    assert process.memory("VmHWM") < BOUND
    process.kill()


def test_a_batch_for_each_set_of_omitted_columns(small, pubhouse, broker, proxy, clickhouse):
    names = "abcdefghijklmnop"
    clickhouse.create_table(", ".join(["id UInt64", *(f"{n} UInt8 DEFAULT 7" for n in names)]))
    proxy.inject(server_error(497, NO_GRANT), uses_input)
    proxy.inject(as_older_server, lambda request: not request.has_rows)
    records = [{"id": n, **{name: 1 for bit, name in enumerate(names) if n >> bit & 1}}
               for n in range(1 << len(names))]
    process = start_and_hold(pubhouse, broker, proxy, records, batchRowCount=len(records))
    wait_until(lambda: len({each.sql for each in proxy.inserts()}) == 2, "two lists of columns")
    assert process.memory("VmHWM") < BOUND
    process.kill()
