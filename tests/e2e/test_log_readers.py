"""The log's reader is slow or stuck: `run` drops lines and goes on, and other commands wait."""

import contextlib
import os
import pty
import re
import select
import signal
import socket
import subprocess
import tty

import pytest
import yaml

from support.network import fetch, reserve_port
from support.patterns import find
from support.pubhouse import parse_event
from support.waiting import PATIENCE, stays, wait_until


def open_pipe():
    return os.pipe()


def open_socket():
    return tuple(end.detach() for end in socket.socketpair())


def open_terminal():
    reader, writer = pty.openpty()
    tty.setraw(writer)
    return reader, writer


class Log:
    """What pubhouse has as its stderr. Nothing is read from it unasked."""

    def __init__(self, ends):
        self.reader, self.writer = ends
        self.text = ""

    def fill(self):
        os.set_blocking(self.writer, False)
        for size in (4096, 1):
            with contextlib.suppress(BlockingIOError):
                for _ in range(100_000):
                    os.write(self.writer, b"\n" * size)
        os.set_blocking(self.writer, True)

    def events(self, message):
        while select.select([self.reader], [], [], 0)[0]:
            self.text += os.read(self.reader, 1 << 16).decode()
        events = map(parse_event, self.text.split("\n")[:-1])
        return [event for event in events if event.get("msg", "").startswith(message)]


@pytest.fixture(params=[open_pipe, open_socket, open_terminal], ids=["pipe", "socket", "terminal"])
def log(request):
    opened = Log(request.param())
    yield opened
    os.close(opened.reader)
    os.close(opened.writer)


@pytest.fixture
def launch(pubhouse, clickhouse, log, tmp_path):
    clickhouse.create_table("id UInt64")
    processes = []

    def start(command, **settings):
        file = tmp_path / "settings.yaml"
        file.write_text(yaml.safe_dump({**pubhouse.settings, **settings}))
        processes.append(subprocess.Popen(
            [pubhouse.binary, command, "-c", file], env=pubhouse.environment(),
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log.writer))
        return processes[-1]
    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_a_full_log_holds_up_neither_rows_nor_a_stop(launch, log, broker, clickhouse):
    log.fill()
    process = launch("run", batchRowCount=1)
    broker.publish_all([{"id": 1}, "bad"])
    broker.wait_acked()
    assert clickhouse.ids() == [1]
    assert os.get_blocking(log.writer)  # others share this flag
    process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE) == 0


@pytest.mark.heavy
@pytest.mark.parametrize("log", [open_pipe], indirect=True)
def test_every_line_is_either_written_or_counted(launch, log):
    def dropped():
        page = fetch(port, "GET", "/metrics").body.decode()
        return int(find(r"^pubhouse_log_lines_dropped_total (\d+)", page, re.M)[1])

    port = reserve_port()
    process = launch("run", metricsListen=f"127.0.0.1:{port}", metricsIntervalSeconds=0)
    wait_until(lambda: log.events("started"))
    log.fill()
    asked = 0
    while dropped() < 5:  # the request also sees to it that two signals do not become one
        assert (asked := asked + 1) < 2000
        process.send_signal(signal.SIGUSR1)
        dropped()
    wait_until(lambda: sum(int(each["count"]) for each in log.events("log lines")) == dropped())
    wait_until(lambda: len(log.events("metrics")) == asked - dropped())


@pytest.mark.parametrize("log", [open_pipe], indirect=True)
def test_other_commands_wait_for_the_reader(launch, log):
    log.fill()
    os.set_blocking(log.writer, False)  # as some parents leave it
    process = launch("replay", clickHouseTable="absent")
    stays(lambda: process.poll() is None, 1)
    wait_until(lambda: log.events("") and "absent" in log.text)
    assert process.wait(PATIENCE) == 1
