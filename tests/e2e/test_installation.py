"""The package, `cmake --install` and the units. All is installed under the test's own folder."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.subscription import numbered

ROOT = Path(__file__).resolve().parents[2]
UNITS = ["pubhouse.service", "pubhouse@.service"]
SETTINGS = "etc/pubhouse/pubhouse.yaml"
LINK_TO_PAGE_OR_EXAMPLE = re.compile(r"\]\(([\w./-]*(?:\.md|config/[\w.-]+))")


def call(*command, cwd=None, **env):
    """Returns all that the command wrote."""
    env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", **env}
    done = subprocess.run(command, cwd=cwd, env=env, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/var/lib/dpkg").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture
def assert_works(pubhouse, broker, clickhouse, root):
    """Does what a new user does: create the tables, edit the example, check, run."""
    def follow_the_manual(prefix):
        for file in ("share/man/man1/pubhouse.1", "share/doc/pubhouse/README.md",
                     *(f"lib/systemd/system/{unit}" for unit in UNITS)):
            assert (prefix / file).is_file()
        links = [page.parent / target for page in (prefix / "share/doc").rglob("*.md")
                 for target in LINK_TO_PAGE_OR_EXAMPLE.findall(page.read_text())]
        assert links and [link for link in links if not link.is_file()] == []
        clickhouse.create_table("id UInt64")
        clickhouse.execute("DROP TABLE dead_letters")
        clickhouse.execute((prefix / "share/pubhouse/dead-letters.sql").read_text())

        settings = root / SETTINGS
        text = settings.read_text().replace("#windowSeconds: 30", "windowSeconds: 1")
        for name in "inputSubscription", "clickHouseUrl", "clickHouseDatabase":
            text = re.sub(f"(?m)^{name}: .*", f"{name}: {pubhouse.settings[name]}", text)
        settings.write_text(text)
        settings.with_name("clickhouse-password").write_text("\n")

        pubhouse.binary = prefix / "bin/pubhouse"
        pubhouse.env["CREDENTIALS_DIRECTORY"] = settings.parent
        assert pubhouse.call("check", "-c", settings).status == 0
        process = pubhouse.launch("run", "-c", settings)
        process.wait_event(msg="started")
        broker.publish_all([*numbered(3), "bad"])
        broker.wait_acked()
        assert process.stop() == 0
        assert clickhouse.ids() == [0, 1, 2]
        assert clickhouse.rows(
            "SELECT raw_message, _message_id != '' FROM dead_letters") == [("bad", 1)]
    return follow_the_manual


@pytest.mark.slow
def test_the_package_works_and_an_upgrade_keeps_the_settings(release_binary, root, tmp_path,
                                                             assert_works):
    def package(version, *options):
        call("cpack", "-B", tmp_path / version, "-R", version, *options, cwd=release_binary.parent)
        return next((tmp_path / version).glob("*.deb"))

    def dpkg(*arguments):
        call("dpkg", f"--root={root}", f"--log={tmp_path}/dpkg.log", "--force-not-root",
             "--force-script-chrootless", "--force-depends", "--force-unsafe-io", *arguments)

    first = package("1.0")
    assert {"libyaml-0-2", "ca-certificates", "tzdata"} <= set(
        re.split("[, \n]", call("dpkg-deb", "--field", first, "Depends")))
    assert "./etc" not in call("dpkg-deb", "--contents", first)
    dpkg("--install", first)
    assert_works(root / "usr")

    edited = (root / SETTINGS).read_text()
    dpkg("--install", package("2.0", "-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF"))
    dpkg("--remove", "pubhouse")
    assert not (root / "usr/bin/pubhouse").exists()
    assert (root / SETTINGS).read_text() == edited
    dpkg("--purge", "pubhouse")
    assert os.listdir(root / "etc/pubhouse") == ["clickhouse-password"]


@pytest.mark.slow
@pytest.mark.heavy
def test_a_clone_installs_and_works_and_keeps_the_settings(root, tmp_path, assert_works):
    origin, clone = tmp_path / "origin.git", tmp_path / "clone"
    call("git", "init", "--bare", origin)
    for step in ["add", "--all"], ["commit", "--message=The working tree"]:
        call("git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test",
             "-c", "user.email=test@example.com", *step, cwd=ROOT, GIT_CONFIG_GLOBAL=os.devnull)
    call("git", "clone", origin.as_uri(), clone)
    # Unoptimised, which takes a fraction of the time.
    call("cmake", "-B", "build", "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=None", cwd=clone)
    call("cmake", "--build", "build", "--parallel", "2", cwd=clone)

    call("cmake", "--install", "build", "--prefix", "/opt/pubhouse", cwd=clone, DESTDIR=root)
    assert not (root / "etc").exists()
    call("cmake", "--install", "build", cwd=clone, DESTDIR=root)
    moved = clone.rename(tmp_path / "moved")
    assert_works(root / "usr/local")

    moved.rename(clone)
    edited = (root / SETTINGS).read_text()
    call("cmake", "--install", "build", cwd=clone, DESTDIR=root)
    assert (root / SETTINGS).read_text() == edited


@pytest.mark.parametrize("sign", [
    "BIND_NOW", "GNU_RELRO", " PIE", "__stack_chk_fail", "printf_chk", "__assert_fail"])
def test_the_release_is_hardened_and_keeps_its_assertions(release_binary, sign):
    assert sign in call("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms",
                        release_binary)


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_is_valid_and_confined(binary, tmp_path, unit):
    text = (ROOT / "systemd" / unit).read_text()
    (tmp_path / unit).write_text(text.replace("=pubhouse ", f'="{binary}" '))
    assert unit.split(".")[0] not in call("systemd-analyze", "verify", "--man=no", tmp_path / unit)
    call("systemd-analyze", "security", "--offline=true", "--threshold=20", tmp_path / unit)


def test_the_units_differ_only_in_their_settings_file():
    single, template = ((ROOT / "systemd" / unit).read_text() for unit in UNITS)
    assert template.replace(" (%i)", "").replace("/%i.yaml", "/pubhouse.yaml") == single
