"""The package and its units under a real systemd. `./dev systemd` runs these."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
import yaml

from support.machine import CACHE, Machine, base_system, obstacle
from support.patterns import find
from support.pubhouse import NOWHERE, parse_event
from support.subscription import numbered
from support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
FIRST_RELEASE = "ec7a62e"
BOTH_UNITS = pytest.mark.parametrize("instance", ["", "orders"], ids=["plain", "template"])

pytestmark = pytest.mark.skipif(bool(obstacle()), reason=str(obstacle()))


def call(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


def make_package(build, folder):
    call("cpack", "-B", folder, cwd=build)
    return next(folder.glob("*.deb"))


@pytest.fixture(scope="session")
def package(release_binary, tmp_path_factory):
    return make_package(release_binary.parent, tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session")
def first_package(tmp_path_factory):
    kept = CACHE / f"pubhouse-{FIRST_RELEASE}.deb"
    if not kept.exists():
        if subprocess.run(["git", "cat-file", "-e", FIRST_RELEASE], cwd=ROOT).returncode:
            pytest.skip(f"this clone does not have the commit {FIRST_RELEASE}")
        source = tmp_path_factory.mktemp("first")
        subprocess.run(["tar", "-x"], cwd=source, check=True,
                       input=call("git", "archive", FIRST_RELEASE, cwd=ROOT))
        call("cmake", "-B", "build", "-G", "Ninja", "-DBUILD_TESTING=OFF", cwd=source)
        call("cmake", "--build", "build", cwd=source)
        CACHE.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(make_package(source / "build", source / "package").read_bytes())
    return kept


class Host:
    """The machine, as its administrator sees it."""

    def __init__(self, machine, clickhouse, broker):
        self.machine, self.call = machine, machine.call
        self.settings = {
            "inputSubscription": broker.subscription, "clickHouseDatabase": clickhouse.database,
            "clickHouseUrl": f"http://{machine.forward(clickhouse.port)}",
            "clickHouseTable": "events", "clickHouseDeadLetterTable": "dead_letters",
            "clickHouseUsername": "writer", "windowSeconds": 1,
            "clickHousePasswordFile": "${CREDENTIALS_DIRECTORY}/clickhouse-password"}
        self.override(f"Environment=PUBSUB_EMULATOR_HOST={machine.forward(broker.port)}"
                      f" GCE_METADATA_HOST={NOWHERE}", "loopback")
        machine.write("/etc/pubhouse/clickhouse-password", "secret\n")
        self.call("chmod", "600", "/etc/pubhouse/clickhouse-password")

    def override(self, lines, name):
        for unit in "pubhouse.service", "pubhouse@.service":
            self.machine.write(f"/etc/systemd/system/{unit}.d/{name}.conf", f"[Service]\n{lines}\n")

    def install(self, package):
        self.machine.write("/root/pubhouse.deb", package.read_bytes())
        self.call("dpkg", "--force-unsafe-io", "--install", "/root/pubhouse.deb")

    def configure(self, instance="", **settings):
        """Returns the unit that reads these settings."""
        self.machine.write(f"/etc/pubhouse/{instance or 'pubhouse'}.yaml",
                           yaml.safe_dump({**self.settings, **settings}))
        return f"pubhouse@{instance}" if instance else "pubhouse"

    def start(self, instance="", **settings):
        unit = self.configure(instance, **settings)
        self.call("systemctl", "enable", "--now", unit)
        return unit

    def reload(self, instance="", **settings):
        """Returns whether systemctl reports success."""
        unit = self.configure(instance, **settings)
        return self.call("sh", "-c", f"systemctl reload {unit}; echo $?").split()[-1] == "0"

    def show(self, name, unit="pubhouse"):
        return self.call("systemctl", "show", "--value", f"--property={name}", unit)

    def events(self, message, *options, unit="pubhouse"):
        log = self.call("journalctl", f"--unit={unit}", "--output=cat", *options)
        return [event for event in map(parse_event, log.splitlines())
                if event.get("msg") == message]


@pytest.fixture
def host(package, clickhouse, broker, tmp_path):
    clickhouse.add_user("writer", "secret")
    clickhouse.create_table("id UInt64")
    clickhouse.create_dead_letter_table()
    depends = call("dpkg-deb", "--field", package, "Depends").decode()
    machine = Machine(base_system(re.findall(r"(?:^|, )([\w.+-]+)", depends)), tmp_path / "root")
    try:
        machine.wait_for_boot()
        yield Host(machine, clickhouse, broker)
        print(machine.call("journalctl", "--unit=pubhouse*"))
    finally:
        machine.stop()


def test_install_start_reload_and_purge(host, package, broker, clickhouse):
    host.install(package)
    assert host.show("ActiveState") == "inactive"
    host.start()
    host.start("orders")
    broker.publish_all([*numbered(3), "bad"])
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([0, 1, 2], 1)

    pid = host.show("MainPID")
    host.call("systemctl", "reload", "pubhouse")
    wait_until(lambda: host.events("reloaded") and host.show("ActiveState") == "active")
    assert host.show("MainPID") == pid
    assert not host.events("reloaded", "--priority=warning")

    host.call("dpkg", "--purge", "pubhouse")
    assert host.show("ActiveState") == host.show("ActiveState", "pubhouse@orders") == "inactive"
    assert host.call("ls", "/etc/pubhouse").split() == ["clickhouse-password", "orders.yaml"]
    assert "pubhouse" not in host.call("ls", "/etc/systemd/system/multi-user.target.wants")


def test_a_template_unit_runs_its_own_settings(host, package, broker, clickhouse):
    clickhouse.create_table("id UInt64", "orders")
    host.install(package)
    host.start("orders", clickHouseTable="orders")
    broker.publish({"id": 1})
    broker.wait_acked()
    assert (clickhouse.ids("orders"), clickhouse.ids()) == ([1], [])


@BOTH_UNITS
def test_a_reload_waits_for_its_result_and_a_failed_one_changes_nothing(host, package, broker,
                                                                        clickhouse, instance):
    clickhouse.create_table("id UInt64", "logs")
    logs = broker.add_subscription("logs")
    first = {"events": {"inputSubscription": broker.subscription}}
    second = {"inputSubscription": logs.subscription, "clickHouseTable": "logs"}
    host.install(package)
    unit = host.start(instance, pipelines=first)
    pid = host.show("MainPID", unit)

    for wrong in {"windowSeconds": "soon"}, {"clickHouseTable": "misspelt"}:
        assert not host.reload(instance, pipelines=first, **wrong)
        assert host.show("ActiveState", unit) == "active"
        broker.publish({"id": len(broker.messages)})
        broker.wait_acked()
    assert clickhouse.ids() == [0, 1]
    problems = wait_until(
        lambda: host.events("cannot reload the settings; keeping the old ones", unit=unit))
    assert "windowSeconds" in problems[0]["error"]

    with ThreadPoolExecutor() as threads:
        with clickhouse.frozen():
            reload = threads.submit(host.reload, instance, pipelines={**first, "logs": second})
            wait_until(lambda: host.show("ActiveState", unit) == "reloading")
            assert not wait([reload], timeout=2).done
        assert reload.result()
    assert (host.show("ActiveState", unit), host.show("MainPID", unit)) == ("active", pid)
    logs.publish({"id": 7})
    logs.wait_acked()
    assert clickhouse.ids("logs") == [7]


@BOTH_UNITS
def test_the_sandbox_lets_it_raise_its_limit_of_descriptors(host, package, instance):
    host.install(package)
    unit = host.start(instance)
    limits = host.call("cat", f"/proc/{host.show('MainPID', unit)}/limits")
    soft, hard = find(r"Max open files +(\d+) +(\d+)", limits).groups()
    assert int(host.show("LimitNOFILESoft", unit)) < int(soft) == int(hard)


def test_the_watchdog_restarts_a_frozen_process(host, package, broker, clickhouse):
    host.override("WatchdogSec=3\nRestartSec=0\nLimitCORE=0", "watchdog")
    host.install(package)
    host.start()
    pings = {host.show("WatchdogTimestampMonotonic")}

    def has_pinged_thrice():
        pings.add(host.show("WatchdogTimestampMonotonic"))
        return len(pings) > 3

    wait_until(has_pinged_thrice)
    assert host.show("NRestarts") == "0"

    host.call("sh", "-c", f"kill -STOP {host.show('MainPID')}")
    wait_until(lambda: (host.show("NRestarts"), host.show("ActiveState")) == ("1", "active"))
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.ids() == [1]


def test_a_stop_under_load_stores_what_is_held(host, package, broker, clickhouse):
    host.install(package)
    broker.publish_all(numbered(200_000))
    host.start(windowSeconds=600)
    broker.wait_leased(1000)
    host.call("systemctl", "stop", "pubhouse")
    assert (host.show("Result"), host.show("ExecMainStatus")) == ("success", "0")
    assert clickhouse.count() == len(broker.acked) >= 1000
    broker.redeliver_abandoned()

    host.start()
    broker.wait_acked()
    assert clickhouse.rows("SELECT count(), uniqExact(id) FROM events") == [(200_000, 200_000)]


def test_an_upgrade_from_the_first_release_restarts_the_pipeline(host, first_package, package,
                                                                 broker, clickhouse):
    host.install(first_package)
    host.start(windowSeconds=600)
    settings = host.call("cat", "/etc/pubhouse/pubhouse.yaml")
    broker.publish_all(numbered(100))
    broker.wait_leased(100)

    host.install(package)
    old, new = wait_until(lambda: host.events("started")[1:] and host.events("started"))
    assert old["version"] == "0.1.0" != new["version"]
    assert host.call("cat", "/etc/pubhouse/pubhouse.yaml") == settings
    broker.publish_all(numbered(100, 200))
    broker.wait_leased(100)
    host.call("systemctl", "stop", "pubhouse")
    assert (clickhouse.ids(), broker.unacked_count) == (list(range(200)), 0)
