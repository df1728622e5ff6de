"""Fixtures for testing the real program from outside. A typical test:

    def test_a_message_becomes_a_row(pubhouse, broker, clickhouse):
        clickhouse.create_table("id UInt64")
        pubhouse.start(batchRowCount=1)
        broker.publish({"id": 7})
        broker.wait_acked()
        assert clickhouse.rows("SELECT id FROM events") == [(7,)]

A crash, a sanitizer report or a request that breaks one of Pub/Sub's rules fails the test.
"""

import itertools
import os
from pathlib import Path
from typing import Iterator

import pytest

from support import emulator as google
from support.broker import Broker
from support.clickhouse import ClickHouse, Cluster
from support.clickhouse_builds import chosen_build
from support.pipelines import Pipelines
from support.proxy import Proxy
from support.pubhouse import Pubhouse
from support.replays import allow_deletes
from support.replicas import Replicas

BUILDS = Path(__file__).resolve().parents[2] / "build"
DATABASE_NAMES = (f"test_{number}" for number in itertools.count(1))


def pytest_itemcollected(item: pytest.Function) -> None:
    if "release_binary" in item.fixturenames:
        item.add_marker("heavy")


def spread_slow_tests(items: list[pytest.Item]) -> None:
    """Over the first half of the run: other tests use the cores meanwhile, and none ends last."""
    slow = [item for item in items if item.get_closest_marker("slow")]
    places = {item: place for place, item in enumerate(items)}
    places |= {item: number * len(items) // (2 * len(slow)) for number, item in enumerate(slow)}
    items.sort(key=places.__getitem__)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    spread_slow_tests(items)
    for item in items:
        if (build := chosen_build()) and (lacking := build.what_is_lacking(item.nodeid)):
            item.add_marker(pytest.mark.skip(f"{build.version} has no {lacking}"))


def find_binary(variable: str, build: str) -> Path:
    path = Path(os.environ.get(variable) or BUILDS / build / "pubhouse").resolve()
    assert path.exists(), f"{path} does not exist: use ./dev test, or set {variable}"
    return path


@pytest.fixture(scope="session")
def binary() -> Path:
    return find_binary("PUBHOUSE_BINARY", "sanitize")


@pytest.fixture(scope="session")
def release_binary() -> Path:
    """For measuring memory, which the sanitizers inflate: pubhouse.binary = release_binary."""
    return find_binary("PUBHOUSE_RELEASE_BINARY", "release")


@pytest.fixture(scope="session")
def clickhouse_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ClickHouse]:
    server = ClickHouse(tmp_path_factory.mktemp("clickhouse"))
    server.start()
    allow_deletes(server)
    yield server
    server.kill()


@pytest.fixture
def clickhouse(clickhouse_server: ClickHouse) -> Iterator[ClickHouse]:
    """A server with an empty database. No other test uses it meanwhile, so it may be killed."""
    clickhouse_server.start()
    clickhouse_server.use_new_database(next(DATABASE_NAMES))
    yield clickhouse_server
    clickhouse_server.start()
    clickhouse_server.drop_database()


@pytest.fixture
def query_log(clickhouse: ClickHouse) -> Iterator[None]:
    """For clickhouse.logged_inserts()."""
    clickhouse.log_queries()
    yield
    clickhouse.log_queries(False)


@pytest.fixture(scope="module")
def cluster_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    servers = Cluster(tmp_path_factory.mktemp("cluster"))
    yield servers
    servers.kill()


@pytest.fixture
def cluster(cluster_servers: Cluster, pubhouse: Pubhouse) -> Cluster:
    """Shards that can be killed. `pubhouse` uses `cluster.front` in place of `clickhouse`."""
    cluster_servers.start()
    cluster_servers.drop_tables()
    cluster_servers.front.create_dead_letter_table()
    pubhouse.use_clickhouse(cluster_servers.front)
    return cluster_servers


@pytest.fixture(scope="module")
def replica_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Replicas]:
    servers = Replicas(tmp_path_factory.mktemp("replicas"))
    yield servers
    servers.kill()


@pytest.fixture
def replicas(replica_servers: Replicas, cli: Pubhouse, broker: Broker) -> Iterator[Replicas]:
    """Two replicas. `cli` is set up to move messages from `broker` to `replicas.first`."""
    replica_servers.start()
    replica_servers.use_new_database(next(DATABASE_NAMES))
    cli.use_clickhouse(replica_servers.first)
    cli.use_pubsub(broker)
    yield replica_servers
    for process in cli.processes:
        process.finish()


@pytest.fixture
def broker() -> Iterator[Broker]:
    strict = Broker()
    yield strict
    strict.stop()
    assert not strict.violations


@pytest.fixture(scope="session")
def emulator_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[google.Emulator]:
    if not google.find_jar():
        if os.environ.get("CI"):
            pytest.fail(google.MISSING)
        pytest.skip(google.MISSING)
    server = google.Emulator(tmp_path_factory.mktemp("emulator"))
    yield server
    server.stop()


@pytest.fixture
def emulator(emulator_server: google.Emulator, pubhouse: Pubhouse) -> google.Emulator:
    """Google's emulator with a new project. `pubhouse` uses it in place of the strict broker."""
    emulator_server.use_new_project()
    pubhouse.use_pubsub(emulator_server)
    return emulator_server


@pytest.fixture
def cli(binary: Path, tmp_path: Path) -> Iterator[Pubhouse]:
    """The program with no settings and no services: cli.call("convert", ..., stdin=b"{}")."""
    runner = Pubhouse(binary, tmp_path)
    yield runner
    try:
        runner.finish()
    finally:
        for process in runner.processes[-5:]:  # pytest shows this if the test failed
            print("$", *process.command, "\n" + process.stderr[-6000:])


@pytest.fixture
def pubhouse(clickhouse: ClickHouse, broker: Broker, cli: Pubhouse) -> Iterator[Pubhouse]:
    """The program, set up to move messages from `broker` to `clickhouse` each second.

    The test creates the table `events`; the table `dead_letters` is there.
    """
    clickhouse.create_dead_letter_table()
    cli.use_clickhouse(clickhouse)
    cli.use_pubsub(broker)
    cli.settings["windowSeconds"] = 1
    yield cli
    for process in cli.processes:  # while the services are still up
        process.finish()


@pytest.fixture
def pipelines(pubhouse: Pubhouse, broker: Broker, clickhouse: ClickHouse) -> Pipelines:
    """Gives the settings of `pubhouse` pipelines, which store each row at once."""
    return Pipelines(pubhouse, broker, clickhouse)


@pytest.fixture
def proxy(clickhouse: ClickHouse, pubhouse: Pubhouse) -> Iterator[Proxy]:
    """A fault proxy, through which `pubhouse` reaches ClickHouse."""
    between = Proxy(clickhouse.port)
    pubhouse.settings["clickHouseUrl"] = between.url
    yield between
    between.heal()
    for process in pubhouse.processes:
        process.finish()
    between.close()


@pytest.fixture
def first(proxies: list[Proxy]) -> Proxy:
    """Of the `proxies` that a module has put before several servers."""
    return proxies[0]


@pytest.fixture
def second(proxies: list[Proxy]) -> Proxy:
    return proxies[1]
