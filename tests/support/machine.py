"""A minimal system with a real systemd as PID 1, in namespaces of its own.

Its only network is its own loopback, on which forward() offers the test's servers.
"""

import concurrent.futures
import ctypes
import hashlib
import os
import platform
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable

from .clickhouse_builds import CACHE
from .network import Relay
from .waiting import wait_until

NAMESPACES = ["unshare", "--cgroup", "--mount", "--pid", "--net", "--uts", "--ipc", "--fork",
              "--kill-child"]
DEBOOTSTRAP = ["unshare", "--mount", "debootstrap", "--variant=minbase"]
CLONE_NEWNET = 0x40000000
# These would act on the kernel, which is the host's, or on the network.
MASKED_UNITS = [
    "systemd-sysctl.service", "systemd-binfmt.service", "systemd-modules-load.service",
    "console-getty.service", "proc-sys-fs-binfmt_misc.automount", "dev-hugepages.mount",
    "apt-daily.timer", "apt-daily-upgrade.timer", "e2scrub_all.timer", "fstrim.timer"]


def _cgroup_root() -> Path | None:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return next((Path(fields[1]) for fields in mounts if fields[2] == "cgroup2"), None)


def obstacle_to_namespaces() -> str | None:
    """Why no process can have namespaces and mounts of its own here, if so."""
    if os.geteuid() != 0:
        return "making namespaces needs root"
    trial = subprocess.run([*NAMESPACES, "--mount-proc", "true"], capture_output=True, text=True)
    return f"cannot make namespaces: {trial.stderr.strip()}" if trial.returncode else None


def obstacle() -> str | None:
    """Why no machine can be booted here, if so."""
    if reason := obstacle_to_namespaces():
        return reason
    if not (groups := _cgroup_root()) or not os.access(groups, os.W_OK):
        return "booting systemd needs a writable cgroup2 file system"
    return None


def obstacle_to_packages(release: str) -> str | None:
    """Why the packages of that release cannot be fetched, if so."""
    with tempfile.TemporaryDirectory() as folder:
        trial = subprocess.run([*DEBOOTSTRAP, "--print-debs", release, f"{folder}/root"],
                               capture_output=True, text=True)
    return f"no mirror has {release}: {trial.stderr.strip()}" if trial.returncode else None


def minimal_system(release: str, packages: Iterable[str] = ()) -> Path:
    """What that release requires, and these packages. It is made once, and kept."""
    included = ",".join(sorted(set(packages)))
    folder = CACHE / f"{release}-{hashlib.sha256(included.encode()).hexdigest()[:12]}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        options = [f"--include={included}"] if included else []
        subprocess.run([*DEBOOTSTRAP, *options, release, str(partial)], check=True)
        partial.rename(folder)
    return folder


def base_system(packages: Iterable[str]) -> Path:
    """The host's release with systemd and these packages."""
    return minimal_system(platform.freedesktop_os_release()["VERSION_CODENAME"],
                          ["systemd", "systemd-sysv", "dbus", *packages])


def first_process(unshare: int) -> int:
    """The id, as seen from outside, of PID 1 in the namespace that this `unshare` makes."""
    children = Path(f"/proc/{unshare}/task/{unshare}/children")
    return int(wait_until(children.read_text, "the first process"))


class Forward(Relay):
    """A relay that listens inside the machine whose first process is `pid`."""

    def __init__(self, pid: int, target_port: int) -> None:
        self._pid = pid
        super().__init__(target_port)

    def bind(self) -> socket.socket:
        def inside() -> socket.socket:
            with open(f"/proc/{self._pid}/ns/net") as network:
                assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
            return Relay.bind(self)
        with concurrent.futures.ThreadPoolExecutor() as threads:  # only that thread moves
            return threads.submit(inside).result()


class Machine:
    def __init__(self, base: Path, root: Path) -> None:
        self.root = root
        self._forwards: list[Forward] = []
        subprocess.run(["cp", "--archive", base, root], check=True)
        for unit in MASKED_UNITS:
            mask = root / "etc/systemd/system" / unit
            mask.unlink(missing_ok=True)
            mask.symlink_to("/dev/null")
        groups = _cgroup_root()
        assert groups
        self._cgroup = groups / f"pubhouse-test-{os.getpid()}"
        self._cgroup.mkdir()
        self._process = subprocess.Popen(
            ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self._cgroup, *NAMESPACES,
             Path(__file__).with_name("boot_systemd.sh"), root], stdin=subprocess.DEVNULL)

    def wait_for_boot(self) -> None:
        self.pid = first_process(self._process.pid)
        # Until then the process still has the host's files.
        wait_until(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "systemd\n", "systemd")
        wait_until(lambda: self.call("systemctl", "is-system-running", check=False)
                   in ("running", "degraded"), "the boot to end")

    def stop(self) -> None:
        for forward in self._forwards:
            forward.refuse()
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
        wait_until(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text(),
                   "the machine's processes to end")
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            os.rmdir(folder)
        shutil.rmtree(self.root)

    def call(self, *command: str, check: bool = True) -> str:
        """Runs a command inside, and returns all that it wrote."""
        done = subprocess.run(["nsenter", "--all", f"--target={self.pid}", *command], text=True,
                              env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
        assert done.returncode == 0 or not check, done.stdout
        return done.stdout.strip()

    def write(self, path: str, content: str | bytes) -> None:
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def forward(self, port: int) -> str:
        """Returns the address at which that port of the test's loopback is found inside."""
        self._forwards.append(Forward(self.pid, port))
        return self._forwards[-1].address
