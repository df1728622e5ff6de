"""The package and its units under a real systemd. `./dev systemd` runs these."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
import yaml

from support.clickhouse_builds import CACHE
from support.machine import Machine, base_system, obstacle
from support.patterns import find
from support.pubhouse import NOWHERE, parse_event
from support.subscription import numbered
from support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
LAST_RELEASE, LAST_VERSION = "1499a0e", "0.2.0"
PROGRAM = "/usr/bin/pubhouse"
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
def last_package(tmp_path_factory):
    kept = CACHE / f"pubhouse-{LAST_RELEASE}.deb"
    if not kept.exists():
        if subprocess.run(["git", "cat-file", "-e", LAST_RELEASE], cwd=ROOT).returncode:
            pytest.skip(f"this clone does not have the commit {LAST_RELEASE}")
        source = tmp_path_factory.mktemp("last")
        subprocess.run(["tar", "-x"], cwd=source, check=True,
                       input=call("git", "archive", LAST_RELEASE, cwd=ROOT))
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


def test_an_upgrade_from_the_last_release_loses_nothing(host, last_package, package, broker,
                                                        clickhouse):
    def flow_until(condition, what):
        def publish_and_look():
            broker.publish_all(numbered(len(broker.messages), len(broker.messages) + 20))
            return condition()
        wait_until(publish_and_look, what)

    def flow_until_more_is_stored():
        published = len(broker.messages)
        flow_until(lambda: max(clickhouse.ids(), default=0) >= published, "more rows")

    def what_is_kept():
        return (host.call("cat", "/etc/pubhouse/pubhouse.yaml"),
                clickhouse.rows("SELECT * FROM dead_letters"))

    host.install(last_package)
    units = [host.start(),
             host.start("idle", inputSubscription=broker.add_subscription("idle").subscription)]
    broker.publish({"id": -1})
    broker.wait_acked()
    before = what_is_kept()
    flow_until_more_is_stored()

    with ThreadPoolExecutor() as threads:
        upgrade = threads.submit(host.install, package)
        flow_until(upgrade.done, "the upgrade")
        upgrade.result()
    flow_until(lambda: all(host.events("started", unit=unit)[1:] for unit in units), "restarts")
    flow_until_more_is_stored()
    # What was on its way to the old process would otherwise wait out its lease.
    broker.redeliver(each for each in broker.leased if each.stream not in broker.streams)
    broker.wait_acked()
    assert clickhouse.ids() == list(range(1, len(broker.messages)))
    assert what_is_kept() == before

    version = call("dpkg-deb", "--field", package, "Version").decode().strip()
    assert version != LAST_VERSION
    for unit in units:
        assert [event["version"] for event in host.events("started", unit=unit)] == [
            LAST_VERSION, version]
        assert host.call("readlink", f"/proc/{host.show('MainPID', unit)}/exe") == PROGRAM
        assert (host.show("UnitFileState", unit), host.show("NeedDaemonReload", unit)) == (
            "enabled", "no")
    assert host.reload()

    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id Int64")
    host.call("env", "CREDENTIALS_DIRECTORY=/etc/pubhouse", f"PUBSUB_EMULATOR_HOST={NOWHERE}",
              f"GCE_METADATA_HOST={NOWHERE}", "pubhouse", "replay")
    assert clickhouse.ids()[:2] == [-1, 1]
