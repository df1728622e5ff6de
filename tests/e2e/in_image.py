"""The image of config/Containerfile, on a base from debootstrap. `./dev image` runs these."""

import json
import os
import shutil
import signal
import ssl
import subprocess
from pathlib import Path

import pytest
import yaml

from support.machine import (first_process, minimal_system, obstacle_to_namespaces,
                             obstacle_to_packages)
from support.network import fetch
from support.patterns import find
from support.prometheus import ANY_PORT, port_of
from support.subscription import numbered

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "bookworm"  # of the Containerfile's own base
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # as that base sets it


class Image:
    """Builds it in `folder`, and unpacks it to `root`."""

    def __init__(self, folder):
        self._folder = folder
        base = self._buildah("from", "scratch")
        self._buildah("add", base, minimal_system(RELEASE), "/")
        self._buildah("config", f"--env=PATH={PATH}", base)
        # Not every base has it, so the package must bring it.
        self._buildah("run", "--isolation=chroot", base, "dpkg", "--purge", "tzdata")
        self._buildah("commit", "--rm", base, "base")
        self._buildah("bud", "--isolation=chroot", "--pull-never", "--build-arg=BASE=base",
                      "--file=config/Containerfile", "--tag=pubhouse", ".", output=None)
        self.config = json.loads(
            self._buildah("inspect", "--type=image", "pubhouse"))["OCIv1"]["config"]
        self.root = Path(self._buildah("mount", self._buildah("from", "--pull-never", "pubhouse")))

    def _buildah(self, *arguments, output=subprocess.PIPE):
        done = subprocess.run(
            ["unshare", "--mount", "buildah", "--storage-driver=vfs",
             f"--root={self._folder}/store", f"--runroot={self._folder}/run", *arguments],
            cwd=ROOT, check=True, text=True, stdin=subprocess.DEVNULL, stdout=output)
        return (done.stdout or "").strip()


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    if reason := obstacle_to_namespaces() or obstacle_to_packages(RELEASE):
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("image")
    try:
        yield Image(folder)
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def binary(image):
    return Path(image.config["Entrypoint"][0])


@pytest.fixture
def launch(image, pubhouse):
    """Runs the image's entry point as PID 1. `volumes` are {path inside: path outside}."""
    def run(volumes, *arguments):
        pubhouse.env.update((each.split("=", 1) for each in image.config["Env"]), HOME=None)
        pubhouse.wrapper = [
            "unshare", "--mount", "--pid", "--kill-child", f"{ROOT}/tests/support/enter_image.sh",
            str(image.root), image.config["User"],
            *(f"{outside}:{inside}" for inside, outside in volumes.items()), "--"]
        return pubhouse.launch(*image.config["Entrypoint"][1:], *arguments or image.config["Cmd"])
    return run


def stop(container):
    os.kill(first_process(container.pid), signal.SIGTERM)
    return container.wait()


def volume(folder, files):
    """As Kubernetes lays out a ConfigMap or a Secret: root's files, behind links."""
    (folder / "..data").mkdir(parents=True)
    for name, content in files.items():
        (folder / "..data" / name).write_text(content)
        (folder / name).symlink_to(f"..data/{name}")
    return folder


def test_the_manuals_command_moves_messages(launch, pubhouse, broker, clickhouse, tmp_path):
    clickhouse.create_table("id UInt64, at DateTime('Asia/Tokyo')")
    inside = find(r"podman run .*-v \S+?:(\S+):ro", (ROOT / "docs/scaling.md").read_text())[1]
    pubhouse.write_settings(tmp_path / "settings.yaml")
    container = launch({inside: tmp_path / "settings.yaml"})
    container.wait_event(msg="started")
    broker.publish_all([*numbered(3, at="1970-01-02 09:00:00"), "bad"])
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, toUnixTimestamp(at) FROM events ORDER BY id") == [
        (0, 86400), (1, 86400), (2, 86400)]
    assert list(clickhouse.dead_letters()) == [b"bad"]
    assert stop(container) == 0


def test_settings_may_be_flags_and_a_stop_stores_what_is_held(launch, pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    settings = {**pubhouse.settings, "windowSeconds": 600}
    container = launch({}, "run", *(f"--{name}={value}" for name, value in settings.items()))
    container.wait_event(msg="started")
    broker.publish_all(numbered(100))
    broker.wait_leased(100)
    assert stop(container) == 0
    assert (clickhouse.ids(), broker.unacked_count) == (list(range(100)), 0)


def test_the_pod_of_the_kubernetes_example_works(image, launch, pubhouse, broker, clickhouse,
                                                 tmp_path):
    objects = {each["kind"]: each
               for each in yaml.safe_load_all((ROOT / "config/kubernetes.yaml").read_text())}
    spec, = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    (name, text), = objects["ConfigMap"]["data"].items()
    settings = yaml.safe_load(text)
    settings.update(inputSubscription=broker.subscription, clickHouseUrl=clickhouse.url,
                    clickHouseDatabase=clickhouse.database, metricsListen=ANY_PORT, windowSeconds=1)
    files = {"settings": {name: yaml.safe_dump(settings)},
             "secrets": {"clickhouse-password": "secret\n"}}
    clickhouse.add_user(settings["clickHouseUsername"], "secret")
    clickhouse.create_table("id UInt64")

    container = launch({mount["mountPath"]: volume(tmp_path / mount["name"], files[mount["name"]])
                        for mount in spec["volumeMounts"]})
    assert spec["image"].endswith(":" + container.wait_event(msg="started")["version"])
    assert int(image.config["User"].partition(":")[0]) > 0  # runAsNonRoot needs a number
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.ids() == [1]
    for probe in "livenessProbe", "readinessProbe":
        assert fetch(port_of(container), "GET", spec[probe]["httpGet"]["path"]).status == 200
    assert stop(container) == 0


def test_it_has_the_public_certificate_authorities(image):
    trust = ssl.create_default_context(cafile=image.root / "etc/ssl/certs/ca-certificates.crt")
    assert "Google Trust Services" in str([each["subject"] for each in trust.get_ca_certs()])


def test_its_own_time_zone_is_utc(image):
    assert os.readlink(image.root / "etc/localtime") == "/usr/share/zoneinfo/Etc/UTC"
