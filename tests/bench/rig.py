"""Moves messages from the strict broker to ClickHouse, measures the mover, and checks the rows."""

import contextlib
import functools
import socket
import ssl
import statistics
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

from support.auth_mocks import AuthMock
from support.broker import Broker
from support.certificates import Authority
from support.clickhouse import ClickHouse
from support.network import Relay
from support.pubhouse import Process, Pubhouse
from support.subscription import Message

from . import programs, workload

Key = TypeVar("Key")
Result = TypeVar("Result")

MIB = 1 << 20
MILLION = 1_000_000
PATIENCE = 120  # seconds, for one run
EVENTS_ENGINE = "MergeTree ORDER BY (user_id, ts)"
QUERY_CPU = ("(ProfileEvents['UserTimeMicroseconds']"
             " + ProfileEvents['SystemTimeMicroseconds'])")  # in system.query_log
ROW_HASH = ("cityHash64(id, user_id, session, event, ts, day, url, ifNull(referrer, 'NULL'),"
            " user_agent, country, price, score, quantity, tags, props)")


def medians(runs: Iterable[Iterable[float]]) -> list[float]:
    """Of each figure that the runs give."""
    return [statistics.median(figures) for figures in zip(*runs)]


def take_turns(runs: Sequence[Callable[[], Result]], rounds: int) -> list[list[Result]]:
    """The results of each run. Every other round goes backwards, so that neither a slow spell of
    the machine nor what one run leaves behind falls on the same one each time."""
    results: list[list[Result]] = [[] for _ in runs]
    turns = list(zip(runs, results))
    for _ in range(rounds):
        for run, its_results in turns:
            its_results.append(run())
        turns.reverse()
    return results


@dataclass
class Cost:
    cpu: float  # microseconds a record, user and system
    peak: float  # resident MiB
    rate: float  # records a second
    server_cpu: float  # microseconds a record in ClickHouse's queries, without merges
    insert_cpu: float  # the same in its INSERTs alone
    sent: float  # bytes a record to ClickHouse; counted only under TLS

    @staticmethod
    def median(runs: Iterable["Cost"]) -> "Cost":
        return Cost(*medians(map(astuple, runs)))


def cpu_seconds(process: Process | ClickHouse) -> float:
    """From the process's CPU clock, since /proc counts in hundredths of a second."""
    return time.clock_gettime(~process.pid << 3 | 2)  # as clock_getcpuclockid() makes it


@functools.cache
def payloads(name: str, count: int) -> list[bytes]:
    return list(workload.messages(name, count))


class TlsFront(Relay):
    """Gives a port of ClickHouse TLS, and counts the bytes that clients send."""

    def __init__(self, target_port: int, tls: ssl.SSLContext) -> None:
        self.sizes: list[int] = []
        self._tls, sizes = tls, self.sizes

        class CountingSocket(ssl.SSLSocket):
            def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
                data = super().recv(buflen, flags)
                sizes.append(len(data))
                return data

        tls.sslsocket_class = CountingSocket
        super().__init__(target_port)

    def serve(self, connection: socket.socket) -> None:
        with self._tls.wrap_socket(connection, server_side=True) as secured:
            super().serve(secured)


class Rig:
    def __init__(self, pubhouse: Pubhouse, clickhouse: ClickHouse, cleanup: contextlib.ExitStack,
                 quick: bool, rounds: int) -> None:
        self.pubhouse, self.clickhouse, self.broker = pubhouse, clickhouse, Broker()
        self.rounds = rounds
        self._cleanup, self._quick = cleanup, quick
        self._fronts: list[TlsFront] = []
        self._row_hashes: dict[int, int] = {}  # by the number of rows
        cleanup.callback(self.broker.stop)
        self.broker.record_calls = False
        pubhouse.use_pubsub(self.broker)
        clickhouse.create_dead_letter_table()

    def scaled(self, count: int) -> int:
        return count // 5 if self._quick else count

    def medians(self, runs: Mapping[Key, Callable[[], Cost]]) -> dict[Key, Cost]:
        return dict(zip(runs, map(Cost.median, take_turns(list(runs.values()), self.rounds))))

    def beside_reference(self, runs: Mapping[str, Callable[[Pubhouse], Cost]]
                         ) -> dict[str, tuple[Cost, Cost]]:
        """The medians of each run, for pubhouse and for the reference."""
        runners = self.pubhouse, self.runner(programs.reference())
        costs = self.medians({(name, runner): functools.partial(run, runner)
                              for name, run in runs.items() for runner in runners})
        return {name: (costs[name, runners[0]], costs[name, runners[1]]) for name in runs}

    # ---- Messages ----

    def prepare(self, data: Iterable[bytes]) -> list[Message]:
        """Publishes them and takes them off the subscription again, to be offered many times."""
        self.offer([])
        messages = self.broker.publish_all(data)
        self.offer([])
        return messages

    def offer(self, messages: list[Message]) -> None:
        """Makes these the whole of the subscription, all unacknowledged."""
        with self.broker.changed:
            self.broker.messages = list(messages)
            self.broker.seek()

    def events(self, count: int) -> list[Message]:
        return self.prepare(payloads("events", self.scaled(count)))

    # ---- Services and programs ----

    def new_table(self, columns: str = workload.EVENT_COLUMNS, name: str = "events") -> None:
        self.clickhouse.execute(f"DROP TABLE IF EXISTS {name} SYNC")
        self.clickhouse.create_table(columns, name, engine=EVENTS_ENGINE)

    def use_tls(self) -> None:
        """To both services, with tokens from a mock of the metadata server."""
        authority = Authority(self.pubhouse.folder)
        identity = authority.server()
        google = self._cleanup.enter_context(contextlib.closing(AuthMock()))
        for port in (self.clickhouse.port, self.clickhouse.tcp_port):
            self._fronts.append(TlsFront(port, identity.server_context()))
            self._cleanup.callback(self._fronts[-1].refuse)
        self.broker.use_tls(identity.cert_file, identity.key_file)
        self.pubhouse.env = {"GCE_METADATA_HOST": google.host}
        self.pubhouse.settings.update(
            pubsubEndpoint=self.broker.address, pubsubCaFile=authority.cert_file,
            clickHouseUrl=f"https://{self._fronts[0].address}",
            clickHouseCaFile=authority.cert_file)

    def use_system_roots(self, *ca_settings: str) -> None:
        """In place of these settings, which name one certificate and so cost much less."""
        roots = self.pubhouse.folder / "roots.pem"
        files = [Path(ssl.get_default_verify_paths().cafile),
                 *{self.pubhouse.settings.pop(name) for name in ca_settings}]
        roots.write_text("".join(file.read_text() for file in files))
        self.pubhouse.env["SSL_CERT_FILE"] = roots

    def runner(self, program: Path, native_protocol: bool = False) -> Pubhouse:
        """Runs another program with the settings and the loopback addresses of pubhouse."""
        runner = Pubhouse(program, Path(tempfile.mkdtemp(dir=self.pubhouse.folder)))
        runner.settings, runner.env = dict(self.pubhouse.settings), self.pubhouse.env
        if native_protocol:
            runner.settings["clickHouseUrl"] = f"https://{self._fronts[1].address}"
        self._cleanup.callback(runner.finish)
        return runner

    # ---- Runs ----

    @contextlib.contextmanager
    def running(self, runner: Pubhouse, **settings: Any) -> Iterator[Process]:
        """A process that is pulling from an empty subscription."""
        self.offer([])
        process = runner.spawn("run", **settings)
        try:
            process.wait_until(lambda: self.broker.streams, "a stream")
            time.sleep(0.3)  # for the rest of its start-up
            yield process
        finally:
            process.finish()
        self.broker.redeliver_abandoned()
        assert not self.broker.violations, self.broker.violations

    def await_acks(self, process: Process, count: int, patience: float = PATIENCE) -> bool:
        deadline = time.monotonic() + patience
        while len(self.broker.acked) < count and time.monotonic() < deadline:
            assert process.running, process.stderr
            time.sleep(0.01)
        return len(self.broker.acked) >= count

    def drain(self, process: Process, messages: list[Message], records_each: int = 1) -> Cost:
        """Of events, whose rows it checks."""
        cost = self.measure(process, messages, records_each)
        self.check_rows(len(messages) * records_each)
        return cost

    def measure(self, process: Process, messages: list[Message], records_each: int) -> Cost:
        """Offers a backlog, and waits until all of it is acknowledged."""
        count = len(messages) * records_each
        cpu_before, sent_before = cpu_seconds(process), self._bytes_sent()
        self.offer(messages)
        since = time.time()
        # The rate leaves out the end, where the last batch may wait for its window.
        assert self.await_acks(process, len(messages) * 9 // 10), process.stderr
        rate = len(self.broker.acked) * records_each / (time.time() - since)
        assert self.await_acks(process, len(messages)), process.stderr
        cpu, peak = cpu_seconds(process) - cpu_before, process.memory("VmHWM")
        server_cpu, insert_cpu = self._server_cpu(since)
        return Cost(cpu * MILLION / count, peak / MIB, rate, server_cpu / count, insert_cpu / count,
                    (self._bytes_sent() - sent_before) / count)

    def move(self, runner: Pubhouse, messages: list[Message], records_each: int = 1,
             table_columns: str = workload.EVENT_COLUMNS, **settings: Any) -> Cost:
        """One run of a new process into a new table."""
        self.new_table(table_columns)
        with self.running(runner, **settings) as process:
            return self.drain(process, messages, records_each)

    def check_rows(self, count: int) -> None:
        """The ids must count from 0, and the values be those of every other run of this size.

        Rows that were in the table beforehand have ids from a million up."""
        *found, row_hash = self.clickhouse.rows(
            f"SELECT count(), uniqExact(id), max(id) + 1, sum({ROW_HASH}) FROM events"
            f" WHERE id < {MILLION}")[0]
        assert found == [count] * 3, f"{count} records gave (rows, ids, last id + 1) = {found}"
        assert self._row_hashes.setdefault(count, row_hash) == row_hash, (
            "the rows differ from those that an earlier run stored")

    def _bytes_sent(self) -> int:
        return sum(sum(front.sizes) for front in self._fronts)

    def _server_cpu(self, since: float) -> tuple[int, ...]:
        """Of all queries, and of the INSERTs."""
        self.clickhouse.execute("SYSTEM FLUSH LOGS")
        return self.clickhouse.rows(
            f"SELECT sum({QUERY_CPU}), sumIf({QUERY_CPU}, query_kind = 'Insert')"
            " FROM system.query_log WHERE type = 'QueryFinish'"
            f" AND toUnixTimestamp64Micro(event_time_microseconds) >= {int(since * MILLION)}")[0]
