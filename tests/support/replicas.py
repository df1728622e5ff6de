"""Two ClickHouse servers that replicate tables through Debian's ZooKeeper."""

import socket
import subprocess
from pathlib import Path
from unittest import SkipTest

from .clickhouse import DEAD_LETTER_COLUMNS, REPLICA, ClickHouse, quote_name
from .clickhouse_builds import chosen_build
from .network import Relay, reserve_port
from .waiting import wait_until

ZOOKEEPER_JAR = "/usr/share/java/zookeeper.jar"
ZOOKEEPER_CONFIG = """dataDir={folder}
clientPortAddress=127.0.0.1
clientPort={port}
admin.enableServer=false
forceSync=no
"""
REPLICA_CONFIG = """
  <zookeeper><node><host>127.0.0.1</host><port>{zookeeper_port}</port></node></zookeeper>
  <interserver_http_host>127.0.0.1</interserver_http_host>
  <interserver_http_port>{port}</interserver_http_port>
  <display_name>{name}</display_name>
  <distributed_ddl><path>/ddl</path></distributed_ddl>
  <macros><replica>{name}</replica><site>{name}</site><both>same</both></macros>"""


class ZooKeeper:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, reserve_port()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Does nothing if it is running. Data survives from one start to the next."""
        if self._process and self._process.poll() is None:
            return
        self.folder.mkdir(exist_ok=True)
        config = self.folder / "zoo.cfg"
        config.write_text(ZOOKEEPER_CONFIG.format(folder=self.folder, port=self.port))
        with open(self.folder / "server.log", "wb") as log:
            self._process = subprocess.Popen(
                ["java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-cp", ZOOKEEPER_JAR,
                 "org.apache.zookeeper.server.ZooKeeperServerMain", config], stdout=log, stderr=log)
        wait_until(self._answers, "ZooKeeper to start")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _answers(self) -> bool:
        assert self._process and self._process.poll() is None, (
            (self.folder / "server.log").read_text())
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
                connection.sendall(b"srvr")
                return connection.recv(4096).startswith(b"Zookeeper version")
        except OSError:
            return False


class Replicas:
    """They are the cluster `pair`, for ON CLUSTER."""

    def __init__(self, folder: Path) -> None:
        if not (build := chosen_build()) or not build.has_server:
            raise SkipTest("only a whole server can write to replicas; see ./dev versions")
        self.zookeeper = ZooKeeper(folder / "zookeeper")
        self.first, self.second = self.servers = [
            ClickHouse(folder / name) for name in ("first", "second")]
        self.way_of_first = Relay(self.zookeeper.port)  # without it, that replica is read-only
        for server, way in zip(self.servers, (self.way_of_first.port, self.zookeeper.port)):
            server.more_config = REPLICA_CONFIG.format(
                zookeeper_port=way, port=reserve_port(), name=server.folder.name)
            server.clusters = "<pair><shard>{}</shard></pair>".format("".join(
                REPLICA.format(port=each.tcp_port, database="default") for each in self.servers))

    def start(self) -> None:
        """Starts those that are not running."""
        self.zookeeper.start()
        self.way_of_first.listen()
        for server in self.servers:
            server.start()

    def kill(self) -> None:
        for server in self.servers:
            server.kill()
        self.way_of_first.refuse()
        self.zookeeper.kill()

    def use_new_database(self, name: str) -> None:
        """Drops the former one, which would slow down each restart."""
        for server in self.servers:
            if server.database != "default":
                server.drop_database()
            server.use_new_database(name)
            server.create_dead_letter_table()

    def create_table(self, columns: str, name: str = "events", path: str = "") -> None:
        """A replicated table. `path` is added to its path in ZooKeeper."""
        for server in self.servers:
            server.execute(f"DROP TABLE IF EXISTS {name} SYNC")
            server.execute(f"CREATE TABLE {name} ({columns}) ENGINE = ReplicatedMergeTree("
                           f"'/{server.database}/{name}{path}', '{{replica}}') ORDER BY ()")

    def replicate_dead_letters(self) -> None:
        self.create_table(DEAD_LETTER_COLUMNS, "dead_letters")

    def ids(self, table: str = "events") -> list[int]:
        """What both have, once they have caught up."""
        for server in self.servers:
            wait_until(lambda: not is_read_only(server), "the replica to be writable")
        for server in self.servers:
            server.execute(f"SYSTEM SYNC REPLICA {quote_name(table)}")
        ids = self.first.ids(table)
        assert ids == self.second.ids(table)
        return ids


def is_read_only(server: ClickHouse) -> bool:
    return bool(server.value(
        "SELECT max(is_readonly) FROM system.replicas WHERE database = currentDatabase()"))
