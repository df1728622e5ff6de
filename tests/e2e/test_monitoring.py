"""What the operator sees: the log, the HTTP endpoints, and what systemd is told."""

import base64
import datetime
import json
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from support.network import fetch
from support.prometheus import ANY_PORT, port_of, promtool, scrape
from support.proxy import answer, cut
from support.subscription import numbered
from support.waiting import PATIENCE, wait_until


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def deliver(process, broker, messages):
    broker.publish_all(messages)
    broker.wait_acked()
    process.wait_until(lambda: process.metrics()["messages-held"] == 0)


# ---- The log ----

@pytest.mark.parametrize("form", ["text", "json"])
def test_the_metrics_line_has_the_template_s_four(pubhouse, broker, form):
    process = pubhouse.start(logFormat=form)
    deliver(process, broker, ['{"id":1}', '{"id":1000}', "oops!"])
    assert process.stop() == 0
    assert process.events(msg="metrics")[-1]["namespace"] == "PubSubToClickHouse"
    assert process.metrics().items() >= {
        "messages-received": 3, "rows-parsed-ok": 2, "rows-parse-failed": 1,
        "message-payload-bytes.count": 3, "message-payload-bytes.sum": 24,
        "message-payload-bytes.min": 5, "message-payload-bytes.max": 11,
        "message-payload-bytes.mean": 8, "rows-inserted": 2, "dead-letters-written": 1,
        "publish-to-store-seconds.count": 2, "stalled-seconds": 0}.items()


@pytest.mark.parametrize("form", ["text", "json"])
def test_every_line_is_one_event_whatever_a_message_holds(pubhouse, broker, form):
    process = pubhouse.start(logFormat=form, logLevel="debug", logValues=True)
    odd = "\ntime=0 level=error msg=forged\r\x1b[2J\"\\" + "é" * 5000
    deliver(process, broker, [{"id": odd}, b'{"id": "\xff\x00"}', {"id": 1}])
    assert process.stop() == 0

    lines = process.log_file.read_bytes().decode().split("\n")[:-1]
    assert len(process.events()) == len(lines)
    assert all(line.isprintable() and len(line) < 2000 for line in lines)
    assert process.events("forged", msg="dead letter") and not process.events(level="error")
    for event in map(json.loads, lines) if form == "json" else process.events():
        datetime.datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%fZ")


def test_a_healthy_run_logs_only_metrics(pubhouse, broker):
    process = pubhouse.start(metricsIntervalSeconds=1, batchRowCount=10)
    at_start = len(process.events())
    broker.publish_all(numbered(100))
    broker.wait_acked()
    broker.end_streams()
    process.wait_until(lambda: len(process.events(msg="metrics")) >= 2)
    assert {event["msg"] for event in process.events()[at_start:]} == {
        "the first messages have arrived", "metrics"}


def test_metrics_are_logged_at_any_level(pubhouse, broker):
    process = pubhouse.spawn("run", logLevel="error", metricsIntervalSeconds=0)
    broker.publish_all([{"id": 1}, "bad"])
    broker.wait_acked()
    assert process.stop() == 0
    assert [event["msg"] for event in process.events()] == ["metrics"]


def test_a_flood_of_dead_letters_is_counted_and_its_commonest_reason_named(pubhouse, broker):
    process = pubhouse.start()
    deliver(process, broker, [*({"id": f"n{n}"} for n in range(300)), *["bad"] * 20, {"id": 1}])
    warning = process.wait_event(msg="most messages are being dead-lettered")
    assert "id" in warning["commonest-reason"] and "UInt64" in warning["commonest-reason"]
    assert process.stop() == 0
    lines = process.events(msg="dead letter")
    assert len(lines) <= 4
    assert sum(int(line.get("repeated", 1)) for line in lines) == 320


def test_a_stall_says_what_is_wrong_since_when_and_when_it_ended(pubhouse, broker, proxy):
    process = pubhouse.start(batchRowCount=1, maxRetries=0)
    proxy.inject(answer(503, "down for repairs"))
    began = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=1)
    broker.publish({"id": 1})
    stall = process.wait_event("stalled", level="error")
    assert "down for repairs" in stall["error"] and "events" in stall["error"]
    assert began.strftime("%Y-%m-%dT%H:%M:%S") <= stall["since"] <= stall["time"]
    proxy.heal()
    assert "stalled-seconds" in process.wait_event(msg="recovered")


def test_under_the_journal_lines_have_a_priority_and_no_time(pubhouse, broker):
    pubhouse.wrapper = ["sh", "-c", 'JOURNAL_STREAM=$(stat -Lc %d:%i /dev/stderr) exec "$@"', "sh"]
    process = pubhouse.start()
    broker.publish("bad")
    process.wait_event(msg="dead letter")
    assert set(re.findall(r"^<(\d)>level=(\w+)", process.stderr, re.M)) == {
        ("6", "info"), ("4", "warn")}


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_output_holds_the_password(pubhouse, broker, clickhouse, proxy, form):
    password = "hunter2-Xq7"
    clickhouse.add_user("guarded", password)
    pubhouse.settings.update(clickHouseUsername="guarded", clickHousePassword=password,
                             logFormat=form, logLevel="debug")
    proxy.inject(cut, times=1)
    process = pubhouse.start()
    process.signal(signal.SIGHUP)
    deliver(process, broker, [{"id": 1}, "bad"])
    assert process.stop() == 0
    assert pubhouse.run("check").status == 0
    assert pubhouse.run("replay").status == 1
    assert pubhouse.run("run", clickHouseUsername="nobody").status == 1

    output = "".join(each.output for each in pubhouse.processes)
    assert password not in output
    assert base64.b64encode(f"guarded:{password}".encode()).decode() not in output


# ---- HTTP ----

def test_nothing_listens_by_default(pubhouse):
    process = pubhouse.start()
    own = {os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir() if path.exists()}
    sockets = [line.split() for table in Path("/proc/net").glob("tcp*")
               for line in table.read_text().splitlines()]
    states = {fields[3] for fields in sockets if f"socket:[{fields[9]}]" in own}
    assert states and "0A" not in states  # the kernel's code for listening


def test_prometheus_gets_the_numbers_of_the_log(pubhouse, broker):
    process = pubhouse.start(metricsListen=ANY_PORT)
    deliver(process, broker, [*numbered(5), "bad"])
    promtool("check", "metrics", stdin=fetch(port_of(process), "GET", "/metrics").body)

    samples = scrape(port_of(process))
    assert samples["pubhouse_messages_received_total"] == 6
    for name, value in process.metrics().items():
        exposed = "pubhouse_" + re.sub("[-.]", "_", name)
        if not re.search("mean|since|bytes-held", name):
            assert samples.get(exposed, samples.get(exposed + "_total")) == value, name


def test_it_is_alive_throughout_and_ready_only_at_work(pubhouse, broker, proxy):
    def wait_readiness(status, text):
        def answers():
            assert fetch(port, "GET", "/healthz").status == 200
            reply = fetch(port, "GET", "/readyz")
            return reply.status == status and re.search(text, reply.body.decode())
        process.wait_until(answers, text)

    gate = proxy.hold(lambda request: True)
    process = pubhouse.spawn("run", metricsListen=ANY_PORT, batchRowCount=1, maxRetries=0)
    port = port_of(process)
    wait_readiness(503, "starting")
    gate.open()
    wait_readiness(200, "ok")

    proxy.heal()
    proxy.inject(answer(503, "down for repairs"))
    broker.publish({"id": 1})
    wait_readiness(503, r"stalled for \d+ s: .*down for repairs")
    assert scrape(port)["pubhouse_stalled_seconds"] > 0
    proxy.heal()
    wait_readiness(200, "ok")
    assert scrape(port)["pubhouse_stalled_seconds"] == 0

    gate = proxy.hold()
    broker.publish({"id": 2})
    wait_until(lambda: gate.arrived)
    process.signal(signal.SIGTERM)
    wait_readiness(503, "stopping")
    gate.open()
    assert process.wait() == 0


def test_readiness_drops_while_nothing_can_be_pulled(pubhouse, broker):
    process = pubhouse.start(metricsListen=ANY_PORT)
    port = port_of(process)
    broker.stop()
    process.wait_until(lambda: fetch(port, "GET", "/readyz").status == 503)
    broker.start()
    process.wait_until(lambda: fetch(port, "GET", "/readyz").status == 200)
    stall, = process.events("stalled: Pub/Sub", level="error")
    assert stall["error"] and stall["since"] <= stall["time"]
    assert process.events()[-1]["msg"] == "recovered"


def test_odd_clients_hold_up_nothing(pubhouse, broker):
    process = pubhouse.start(metricsListen=ANY_PORT)
    port = port_of(process)
    with (socket.create_connection(("127.0.0.1", port)) as silent,
          socket.create_connection(("127.0.0.1", port)) as garbled):
        silent.sendall(b"GET /metr")
        garbled.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        deliver(process, broker, numbered(3))
        requests = ("GET", "/"), ("POST", "/metrics"), ("HEAD", "/healthz"), ("GET", "/readyz?a=b")
        assert [fetch(port, *request).status for request in requests] == [404, 405, 200, 200]


def test_a_port_in_use_ends_start_up(pubhouse):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = pubhouse.run("run", metricsListen=f"127.0.0.1:{taken.getsockname()[1]}")
    assert process.status == 1
    assert process.events("metricsListen.*in use", level="error")


# ---- systemd ----

class Manager:
    """Stands where systemd does, and keeps each notification as a dict."""

    def __init__(self, listener):
        self.listener, self.received = listener, []

    def wait(self, name, pattern=""):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            lines = self.listener.recv(4096).decode().splitlines()
            self.received.append(fields := dict(line.split("=", 1) for line in lines))
            if name in fields and re.search(pattern, fields[name]):
                return fields
        raise AssertionError(f"no {name}={pattern} in {self.received}")


@pytest.fixture
def manager(pubhouse):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("")  # an abstract address of the kernel's choice
        listener.settimeout(PATIENCE)
        pubhouse.env["NOTIFY_SOCKET"] = "@" + listener.getsockname()[1:].decode()
        yield Manager(listener)


def test_systemd_hears_of_start_work_reload_and_stop(pubhouse, broker, manager):
    process = pubhouse.spawn("run", shutdownSeconds=100)
    manager.wait("READY")
    broker.publish_all([*numbered(50), "bad"])
    manager.wait("STATUS", r"^[1-9]\d* messages/s")
    broker.wait_acked()

    before = time.monotonic_ns() // 1000
    process.signal(signal.SIGHUP)
    assert before <= int(manager.wait("RELOADING")["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
    assert "50 rows inserted, 1 dead letters" in manager.wait("READY")["STATUS"]

    process.signal(signal.SIGTERM)
    assert int(manager.wait("STOPPING")["EXTEND_TIMEOUT_USEC"]) > 100_000_000
    assert process.wait() == 0
    assert not any("WATCHDOG" in fields for fields in manager.received)


def test_a_stall_is_the_status_and_neither_starves_the_watchdog_nor_blocks_a_reload(
        pubhouse, broker, proxy, manager):
    process = pubhouse.spawn("run", batchRowCount=1, maxRetries=0, shutdownSeconds=0,
                             env={"WATCHDOG_USEC": 900_000})
    manager.wait("READY")
    proxy.inject(answer(503, "down\nSTOPPING=1\n"), lambda request: True)
    broker.publish({"id": 1})
    manager.wait("STATUS", r"^stalled for \d+ s: .*down")
    for _ in range(3):
        manager.wait("WATCHDOG")
    process.signal(signal.SIGHUP)
    manager.wait("READY")
    assert not any("STOPPING" in fields for fields in manager.received)


def test_a_failed_start_is_never_ready(pubhouse, manager):
    assert pubhouse.run("run", clickHouseTable="absent").status == 1
    manager.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.wait("READY")
