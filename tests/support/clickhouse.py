"""A real ClickHouse server: the version that CLICKHOUSE_VERSION names, else a current one from
PATH, else ClickHouse's embedded build."""

import contextlib
import functools
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping
from unittest import SkipTest
from urllib.parse import urlencode
from xml.sax.saxutils import escape

from .clickhouse_builds import CACHE, chosen_build
from .network import fetch, reserve_port
from .waiting import wait_until

OLDEST_VERSION = (24, 8)
CHDB_PACKAGE = f"@chdb/lib-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}-gnu"
CHDB_VERSION = "26.7.3-stable.1"
CHDB_FOLDER = CACHE / "chdb"
LIBCHDB = CHDB_FOLDER / "node_modules" / CHDB_PACKAGE / "libchdb.so"

DEAD_LETTER_COLUMNS = (
    "raw_message String, error_message String, stack_trace String, failed_at DateTime")
SHARDS = ("shard_1", "shard_2")  # the databases behind the cluster `two_shards`

CONFIG = """<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{folder}/data/</path>
  <users_config>{folder}/users.xml</users_config>
  <timezone>{time_zone}</timezone>
  <logger><console>1</console><level>warning</level><async>0</async></logger>
  <memory_worker_period_ms>2000</memory_worker_period_ms>
  <mlock_executable>false</mlock_executable>
  <remote_servers><two_shards>{shards}</two_shards>{clusters}</remote_servers>
  {more}
</clickhouse>"""
QUERY_LOG = "<query_log><database>system</database><table>query_log</table></query_log>"
# In every profile. No test cuts the power, or reads the server's samples of its own stacks.
THRIFT: dict[str, object] = {
    "fsync_metadata": 0, "memory_profiler_step": 0, "query_profiler_cpu_time_period_ns": 0,
    "query_profiler_real_time_period_ns": 0}
REPLICA = """<replica><host>127.0.0.1</host><port>{port}</port>
  <default_database>{database}</default_database></replica>"""
SHARD = f"<shard>{REPLICA}</shard>"


class ClickHouseError(Exception):
    pass


@functools.cache
def program_on_path() -> str | None:
    program = shutil.which("clickhouse")
    if not program:
        return None
    banner = subprocess.run([program, "server", "--version"], capture_output=True, text=True)
    version = re.search(r"(\d+)\.(\d+)\.", banner.stdout)
    return program if version and tuple(map(int, version.groups())) >= OLDEST_VERSION else None


def is_installed() -> bool:
    return bool(program_on_path()) or LIBCHDB.exists()


def install() -> None:
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix",
                    str(CHDB_FOLDER), f"{CHDB_PACKAGE}@{CHDB_VERSION}"], check=True)


def require_server(purpose: str) -> None:
    """Skips the test on a build that has only the engine."""
    if (build := chosen_build()) and not build.has_server:
        raise SkipTest(f"this build of {build.version} has no {purpose}")


def quote_name(name: str) -> str:
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def _element(name: str, content: str) -> str:
    return f"<{name}>{content}</{name}>"


class ClickHouse:
    """The server, and its current `database`, where every query runs."""

    def __init__(self, folder: Path, time_zone: str = "UTC") -> None:
        self.folder, self.time_zone = folder, time_zone
        self.port, self.tcp_port = reserve_port(), reserve_port()
        self.clusters = ""  # more of <remote_servers>
        self.more_config = ""  # more of <clickhouse>
        self.url = f"http://127.0.0.1:{self.port}"
        self.database = "default"
        build = chosen_build()
        self.experiments = dict.fromkeys(build.experiments if build else (), 1)  # as settings
        self._process: subprocess.Popen[bytes] | None = None
        self._logs_queries = False
        self._users: dict[str, str] = {}
        self._profiles: dict[str, str] = {}
        self._define_user("default", "", None, {}, ())

    # ---- The process ----

    def start(self) -> None:
        """Does nothing if it is running. Data survives from one start to the next."""
        if self._process and self._process.poll() is None:
            return
        self._write_config()
        with open(self.folder / "server.log", "wb") as log:
            self._process = subprocess.Popen(
                self._command(), stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder,
                env={**os.environ, "CLICKHOUSE_WATCHDOG_ENABLE": "0", "TZ": self.time_zone,
                     "PYTHONPATH": str(Path(__file__).resolve().parents[1])})
        wait_until(self._answers, "ClickHouse to start")

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def kill(self) -> None:
        """kill -9."""
        if self._process:
            self._process.kill()
            self._process.wait()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Meanwhile it takes connections, and answers nothing."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def log_queries(self, enabled: bool = True) -> None:
        """Restarts it with or without system.query_log, which makes every query dearer."""
        self._logs_queries = enabled
        self.kill()
        self.start()

    def _command(self) -> list[str]:
        # An embedded build neither loads the last run's query log nor replaces it.
        shutil.rmtree(self.folder / "data/data/system", ignore_errors=True)
        if build := chosen_build():
            return build.command(self.folder)
        if program := program_on_path():
            return [program, "server", f"--config-file={self.folder}/config.xml"]
        assert LIBCHDB.exists(), "ClickHouse is not installed; ./dev test installs it"
        return [sys.executable, "-m", "support.clickhouse_serve", str(LIBCHDB), str(self.folder)]

    def _answers(self) -> bool:
        assert self._process and self._process.poll() is None, (
            (self.folder / "server.log").read_text())
        try:
            return fetch(self.port, "GET", "/ping").status == 200
        except OSError:
            return False

    def _write_config(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        shards = "".join(SHARD.format(port=self.tcp_port, database=name) for name in SHARDS)
        (self.folder / "config.xml").write_text(CONFIG.format(
            http_port=self.port, tcp_port=self.tcp_port, folder=escape(str(self.folder)),
            shards=shards, clusters=self.clusters, time_zone=self.time_zone,
            more=self.more_config + QUERY_LOG * self._logs_queries))
        (self.folder / "users.xml").write_text(_element(
            "clickhouse", _element("profiles", "".join(self._profiles.values()))
            + _element("users", "".join(self._users.values()))), encoding="utf-8")

    # ---- Users ----

    def add_user(self, name: str, password: str = "", grants: Iterable[str] | None = None,
                 settings: Mapping[str, object] | None = None, locked: Iterable[str] = ()) -> None:
        """Adds or replaces a user. The embedded build reads its users only once, and has no
        CREATE USER, so a change restarts the server.

        `grants` are like "INSERT ON db.events"; None grants everything. `settings` make up the
        user's profile, and a query cannot change those named in `locked`.
        """
        require_server("users")
        before = self._users.get(name), self._profiles.get(name)
        self._define_user(name, password, grants, settings or {}, locked)
        if before != (self._users[name], self._profiles[name]):
            self.kill()
        self.start()

    def _define_user(self, name: str, password: str, grants: Iterable[str] | None,
                     settings: Mapping[str, object], locked: Iterable[str]) -> None:
        values = "".join(_element(key, escape(str(value)))
                         for key, value in {**THRIFT, **settings}.items())
        constraints = "".join(_element(key, "<readonly/>") for key in locked)
        self._profiles[name] = _element(name, values + _element("constraints", constraints))
        # Character references keep white space that XML would trim.
        user = _element("password", "".join(f"&#{ord(letter)};" for letter in password))
        user += _element("profile", name) + "<networks><ip>127.0.0.1</ip></networks>"
        if grants is not None:
            user += _element("grants", "".join(
                _element("query", escape(f"GRANT {grant}")) for grant in grants))
        self._users[name] = _element(name, user)

    # ---- Queries ----

    def execute(self, sql: str, data: bytes | None = None, /, **settings: object) -> bytes:
        """Returns the reply as it came. `data` is the input of an INSERT."""
        params = {"database": self.database, "wait_end_of_query": 1, "log_queries": 0, **settings}
        params.update(self.experiments)
        if data is not None:
            params["query"] = sql
        reply = fetch(self.port, "POST", "/?" + urlencode(params),
                      sql.encode() if data is None else data)
        if reply.status != 200:
            raise ClickHouseError(reply.body.decode(errors="replace"))
        return reply.body

    def rows(self, sql: str, **settings: object) -> list[tuple[Any, ...]]:
        """The result as Python values. Bytes that are not UTF-8 come as surrogate escapes."""
        reply = self.execute(sql, default_format="JSONCompactEachRow",
                             output_format_json_quote_64bit_integers=0, **settings)
        return [tuple(json.loads(line.decode(errors="surrogateescape")))
                for line in reply.splitlines()]

    def column(self, sql: str, **settings: object) -> list[Any]:
        return [value for value, in self.rows(sql, **settings)]

    def value(self, sql: str, **settings: object) -> Any:
        value, = self.column(sql, **settings)
        return value

    @functools.cached_property
    def version(self) -> tuple[int, ...]:
        """As (26, 7)."""
        return tuple(map(int, self.value("SELECT version()").split(".")[:2]))

    def count(self, table: str = "events") -> int:
        return self.value(f"SELECT count() FROM {quote_name(table)}")

    def ids(self, table: str = "events") -> list[int]:
        """The column `id`, sorted, with any repeats."""
        return self.column(f"SELECT id FROM {quote_name(table)} ORDER BY id")

    def dead_letters(self, table: str = "dead_letters") -> dict[bytes, str]:
        """The error message of each payload."""
        rows = self.rows(f"SELECT raw_message, error_message FROM {quote_name(table)}")
        return {raw.encode(errors="surrogateescape"): error for raw, error in rows}

    def logged_inserts(self, columns: str, table: str = "events") -> list[tuple[Any, ...]]:
        """These columns of system.query_log, for each INSERT that wrote rows to `table`."""
        require_server("query log")
        self.execute("SYSTEM FLUSH LOGS")
        return self.rows(
            f"SELECT {columns} FROM system.query_log WHERE type = 'QueryFinish'"
            " AND query_kind = 'Insert' AND written_rows > 0 AND has(tables, {table:String})"
            " ORDER BY event_time_microseconds", param_table=f"{self.database}.{table}")

    # ---- Databases and tables ----

    def use_new_database(self, name: str) -> None:
        self.execute(f"CREATE DATABASE {quote_name(name)}")
        self.database = name

    def drop_database(self) -> None:
        """Drops the current database, and the shards."""
        current, self.database = self.database, "default"
        for name in (current, *SHARDS):
            self.execute(f"DROP DATABASE IF EXISTS {quote_name(name)} SYNC")

    def create_table(self, columns: str, name: str = "events", *, deduplicating: bool = False,
                     engine: str = "MergeTree ORDER BY tuple()") -> None:
        """A `deduplicating` table stores a repeated INSERT once, as a replicated one does."""
        self.execute(_create_table(quote_name(name), columns, engine, deduplicating))

    def create_empty_view(self, table: str = "events") -> None:
        """A view that stores no row, for a Null table, which pubhouse refuses without one."""
        self.execute(f"CREATE MATERIALIZED VIEW {quote_name(table + '_view')} ENGINE = Memory"
                     f" AS SELECT 1 AS one FROM {quote_name(table)} WHERE 0")

    def create_dead_letter_table(self, more_columns: str = "", name: str = "dead_letters") -> None:
        self.create_table(", ".join(filter(None, [DEAD_LETTER_COLUMNS, more_columns])), name)

    def create_distributed_table(self, columns: str, sharding_key: str,
                                 name: str = "events") -> None:
        """A Distributed table over a deduplicating table of the same name in each of SHARDS."""
        require_server("native protocol")
        for shard in SHARDS:
            self.execute(f"CREATE DATABASE IF NOT EXISTS {shard}")
            self.execute(_create_table(f"{shard}.{name}", columns, "MergeTree ORDER BY ()", True))
        self.create_table(
            columns, name, engine=f"Distributed(two_shards, '', {name}, {sharding_key})")


class Servers:
    """Several servers that can reach one another, each with the database `default`."""

    def __init__(self, folder: Path, *names: str) -> None:
        require_server("native protocol")
        self.servers = [ClickHouse(folder / name) for name in names]
        for server in self.servers:
            server.more_config = _element("display_name", server.folder.name)

    def start(self) -> None:
        """Starts those that are not running."""
        for server in self.servers:
            server.start()

    def kill(self) -> None:
        for server in self.servers:
            server.kill()

    def drop_tables(self) -> None:
        for server in self.servers:
            for table in server.column("SHOW TABLES"):
                server.execute(f"DROP TABLE IF EXISTS {quote_name(table)} SYNC")


class Cluster(Servers):
    """The cluster `separate`: two `shards`, each a server of its own that can be killed.

    `front` is a third server, which holds no shard, so it outlives both. All three have the
    database `default`, and can reach the shards. The cluster `replicas` takes those for the two
    replicas of one shard.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "front", *SHARDS)
        self.front, *self.shards = self.servers
        for server in self.servers:
            server.clusters = _element("separate", "".join(
                SHARD.format(port=shard.tcp_port, database="default") for shard in self.shards))
            server.clusters += _element("replicas", _element("shard", "".join(
                REPLICA.format(port=shard.tcp_port, database="default") for shard in self.shards)
                + _element("internal_replication", "true")))

    def create_distributed_table(self, columns: str, sharding_key: str, name: str = "events", *,
                                 deduplicating: bool = True) -> None:
        """On every server, a Distributed table over the table NAME_local of each shard."""
        for shard in self.shards:
            shard.create_table(columns, f"{name}_local", deduplicating=deduplicating)
        for server in self.servers:
            server.create_table(columns, name, engine=(
                f"Distributed(separate, default, {name}_local, {sharding_key})"))


class Fronts(Servers):
    """The `fronts`, `first` and `second`, which hold no rows, over the cluster `one`, which is the
    server `shard`. The clusters `reordered` and `reweighted` differ between the two."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "first", "second", "shard")
        self.first, self.second, self.shard = self.servers
        self.fronts = [self.first, self.second]
        one, other = (SHARD.format(port=self.shard.tcp_port, database=name)
                      for name in ("default", "other"))
        heavy = other.replace("<shard>", "<shard><weight>2</weight>")
        for server, reordered, reweighted in ((self.first, one + other, one + other),
                                              (self.second, other + one, one + heavy)):
            server.clusters = (_element("one", one) + _element("reordered", reordered)
                               + _element("reweighted", reweighted))

    def start(self) -> None:
        super().start()
        # The embedded build aborts when a connection names a database that it lacks.
        self.shard.execute("CREATE DATABASE IF NOT EXISTS other")

    def create_table(self, columns: str, name: str = "events", key: str = "id", *,
                     deduplicating: bool = True) -> None:
        """On each front, a Distributed table over the table NAME_local of the shard."""
        self.shard.create_table(columns, f"{name}_local", deduplicating=deduplicating)
        for server in self.fronts:
            server.create_table(
                columns, name, engine=f"Distributed(one, default, {name}_local, {key})")


def create_view(servers: list[ClickHouse], definition: str, *, shares_uuid: bool = True) -> None:
    """The view `copy` on each. One that has its own uuid on each is left to age, since until then
    pubhouse cannot tell it from one that has just been made anew."""
    clause = f"UUID '{uuid.uuid4()}'" if shares_uuid else ""
    for server in servers:
        server.execute(f"CREATE MATERIALIZED VIEW copy {clause} {definition}")
    wait_until(lambda: shares_uuid or servers[-1].value(
        "SELECT now() - metadata_modification_time > 2 FROM system.tables"
        " WHERE database = currentDatabase() AND name = 'copy'"))


def _create_table(table: str, columns: str, engine: str, deduplicating: bool) -> str:
    window = " SETTINGS non_replicated_deduplication_window = 1000" if deduplicating else ""
    return f"CREATE OR REPLACE TABLE {table} ({columns}) ENGINE = {engine}{window}"
