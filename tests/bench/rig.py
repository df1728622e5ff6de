"""Moves a backlog from the strict broker to ClickHouse, measures the mover, and checks the rows."""

import contextlib
import socket
import ssl
import statistics
import time
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Iterable, Iterator

from support.auth_mocks import AuthMock
from support.broker import Broker
from support.certificates import Authority
from support.clickhouse import ClickHouse
from support.network import Relay
from support.pubhouse import Process, Pubhouse
from support.subscription import Message

from . import workload

MIB = 1 << 20
MILLION = 1_000_000
ROUNDS = 3  # a figure is the median of so many runs, which take turns with those beside it
PATIENCE = 600  # seconds, for one run
EVENTS_ENGINE = "MergeTree ORDER BY (user_id, ts)"
QUERY_CPU = ("(ProfileEvents['UserTimeMicroseconds']"
             " + ProfileEvents['SystemTimeMicroseconds'])")  # in system.query_log

# Batches of 10,000 without compression, which is what the Node baseline does.
PLAIN = {"batchRowCount": 10_000, "windowSeconds": 1, "insertCompression": "none"}


@dataclass
class Cost:
    cpu: float  # microseconds a message, user and system
    peak: float  # resident MiB
    rate: float  # messages a second
    server_cpu: float  # microseconds a message in ClickHouse's queries, without merges
    inserts: float

    @staticmethod
    def median(runs: Iterable["Cost"]) -> "Cost":
        return Cost(*map(statistics.median, zip(*map(astuple, runs))))


def cpu_seconds(process: Process) -> float:
    """From the process's CPU clock, since /proc counts in hundredths of a second."""
    return time.clock_gettime(~process.pid << 3 | 2)  # as clock_getcpuclockid() makes it


class TlsFront(Relay):
    def __init__(self, target_port: int, tls: ssl.SSLContext) -> None:
        self._tls = tls
        super().__init__(target_port)

    def serve(self, connection: socket.socket) -> None:
        with self._tls.wrap_socket(connection, server_side=True) as secured:
            super().serve(secured)


class Rig:
    def __init__(self, pubhouse: Pubhouse, clickhouse: ClickHouse, broker: Broker) -> None:
        self.pubhouse, self.clickhouse, self.broker = pubhouse, clickhouse, broker
        broker.record_calls = False
        pubhouse.use_pubsub(broker)
        clickhouse.create_dead_letter_table()

    # ---- Messages ----

    def prepare(self, payloads: Iterable[bytes]) -> list[Message]:
        """Publishes them and takes them off the subscription again, to be offered many times."""
        self.offer([])
        messages = self.broker.publish_all(payloads)
        self.offer([])
        return messages

    def offer(self, messages: list[Message]) -> None:
        """Makes these the whole of the subscription, all unacknowledged."""
        with self.broker.changed:
            self.broker.messages = list(messages)
            self.broker.seek()

    @cached_property
    def events(self) -> list[Message]:
        return self.prepare(workload.messages("events", MILLION))

    # ---- Services ----

    def new_table(self, columns: str = workload.EVENT_COLUMNS) -> None:
        self.clickhouse.execute("DROP TABLE IF EXISTS events SYNC")
        self.clickhouse.create_table(columns, engine=EVENTS_ENGINE)

    @contextlib.contextmanager
    def secured(self) -> Iterator["Rig"]:
        """A rig with TLS to both services, and tokens from a mock of the metadata server."""
        authority = Authority(self.pubhouse.folder)
        identity = authority.server()
        with contextlib.ExitStack() as cleanup:
            google = cleanup.enter_context(contextlib.closing(AuthMock()))
            front = TlsFront(self.clickhouse.port, identity.server_context())
            cleanup.callback(front.refuse)
            broker = Broker()
            cleanup.callback(broker.stop)
            broker.use_tls(identity.cert_file, identity.key_file)
            runner = Pubhouse(self.pubhouse.binary, authority.cert_file.parent)
            cleanup.callback(runner.finish)
            runner.use_clickhouse(self.clickhouse)
            runner.env["GCE_METADATA_HOST"] = google.host
            runner.settings.update(
                pubsubEndpoint=broker.address, pubsubCaFile=authority.cert_file,
                clickHouseUrl=f"https://{front.address}", clickHouseCaFile=authority.cert_file)
            yield Rig(runner, self.clickhouse, broker)

    # ---- Runs ----

    @contextlib.contextmanager
    def running(self, runner: Pubhouse | None = None, **settings: Any) -> Iterator[Process]:
        """A process that is pulling from an empty subscription; by default, pubhouse."""
        self.offer([])
        process = (runner or self.pubhouse).spawn("run", **settings)
        try:
            process.wait_until(lambda: self.broker.streams, "a stream")
            time.sleep(0.3)  # for the rest of its start-up
            yield process
        finally:
            process.finish()
        self.broker.redeliver_abandoned()
        assert not self.broker.violations, self.broker.violations

    def drain(self, process: Process, messages: list[Message]) -> Cost:
        """Offers a backlog whose ids count from 0, and waits until all of it is acknowledged."""
        count, acked, cpu_before = len(messages), self.broker.acked, cpu_seconds(process)
        self.offer(messages)
        since = time.time()
        # The rate leaves out the end, where the last batch may wait for its window.
        self._await_acks(process, count * 9 // 10)
        rate = len(acked) / (time.time() - since)
        self._await_acks(process, count)
        cpu, peak = cpu_seconds(process) - cpu_before, process.memory("VmHWM")
        server_cpu, inserts = self._server_work(since)
        self.check_rows(count)
        return Cost(cpu * MILLION / count, peak / MIB, rate, server_cpu / count, inserts)

    def move(self, messages: list[Message], runner: Pubhouse | None = None,
             columns: str = workload.EVENT_COLUMNS, **settings: Any) -> Cost:
        """One run of a new process into a new table."""
        self.new_table(columns)
        with self.running(runner, **settings) as process:
            return self.drain(process, messages)

    def check_rows(self, count: int) -> None:
        """Rows that were in the table beforehand have ids from a million up."""
        found = self.clickhouse.rows(
            f"SELECT count(), uniqExact(id), max(id) + 1 FROM events WHERE id < {MILLION}")[0]
        assert found == (count,) * 3, f"{count} messages gave (rows, ids, last id + 1) = {found}"

    def _await_acks(self, process: Process, count: int) -> None:
        deadline = time.monotonic() + PATIENCE
        while len(self.broker.acked) < count:
            assert process.running and time.monotonic() < deadline, process.stderr
            time.sleep(0.01)

    def _server_work(self, since: float) -> tuple[int, int]:
        self.clickhouse.execute("SYSTEM FLUSH LOGS")
        return self.clickhouse.rows(
            f"SELECT sum({QUERY_CPU}), countIf(written_rows > 0) FROM system.query_log"
            " WHERE type = 'QueryFinish'"
            f" AND toUnixTimestamp64Micro(event_time_microseconds) >= {int(since * MILLION)}")[0]
