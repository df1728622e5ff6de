"""Runs the real pubhouse program, cut off from everything but loopback, and reads its log."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any, Callable, Mapping, TypeVar

import yaml

from .waiting import PATIENCE, wait_until

T = TypeVar("T")
Event = dict[str, Any]  # a line of the log
Environment = Mapping[str, object]  # None unsets a variable

NOWHERE = "127.0.0.1:1"  # refuses connections
LOGFMT_FIELD = re.compile(r'([\w.-]+)=("(?:[^"\\]|\\.)*"|\S*)')
SANITIZER_REPORT = re.compile(r"^==\d+==.*Sanitizer|^\S+:\d+:\d+: runtime error: ", re.MULTILINE)


def parse_event(line: str) -> Event:
    """Text that is no log line gives {}. In logfmt every value is a string."""
    if line.startswith('{"'):
        return json.loads(line)
    if not re.match(r"(<\d>)?(time|level)=", line):
        return {}
    return {name: json.loads(value) if value.startswith('"') else value
            for name, value in LOGFMT_FIELD.findall(line)}


class Process:
    """One run of pubhouse. Its output goes to files whose names begin with `stem`."""

    def __init__(self, command: list[str], env: dict[str, str], stem: Path, stdin: bytes) -> None:
        self.command = command
        self._stdout, self.log_file = stem.with_suffix(".out"), stem.with_suffix(".log")
        self.settings_file = stem.with_suffix(".yaml")  # if it has one
        self._killed = False
        stem.with_suffix(".in").write_bytes(stdin)
        with (open(stem.with_suffix(".in"), "rb") as source, open(self._stdout, "wb") as out,
              open(self.log_file, "wb") as log):
            self._process = subprocess.Popen(command, env=env, cwd=stem.parent, stdin=source,
                                             stdout=out, stderr=log)
        self.pid = self._process.pid

    # ---- Output ----

    @property
    def stdout(self) -> bytes:
        return self._stdout.read_bytes()

    @property
    def stderr(self) -> str:
        return self.log_file.read_bytes().decode(errors="replace")

    @property
    def output(self) -> str:
        return self.stdout.decode(errors="replace") + self.stderr

    def events(self, pattern: str = "", **fields: object) -> list[Event]:
        """The log lines that match a regular expression, in any letter case, and have `fields`."""
        lines = self.stderr.split("\n")[:-1]
        events = (parse_event(line) for line in lines if re.search(pattern, line, re.IGNORECASE))
        return [event for event in events if event and fields.items() <= event.items()]

    def metrics(self, pipeline: str | None = None) -> dict[str, float]:
        """The present metrics or, after the exit, the last."""
        def lines() -> list[Event]:
            return [line for line in self.events(msg="metrics") if line.get("pipeline") == pipeline]
        if self.running:
            before = len(lines())
            self.signal(signal.SIGUSR1)
            self.wait_until(lambda: len(lines()) > before, "a metrics line")
        return {name: float(value) for name, value in lines()[-1].items()
                if re.fullmatch(r"-?[\d.]+", str(value))}

    # ---- Waiting ----

    def wait_until(self, condition: Callable[[], T], what: str = "",
                   timeout: float = PATIENCE) -> T:
        """Fails at once if pubhouse exits first."""
        def met() -> T:
            status, value = self.status, condition()
            assert value or status is None, f"pubhouse exited with {status}:\n{self.stderr}"
            return value
        return wait_until(met, what, timeout)

    def wait_event(self, pattern: str = "", timeout: float = PATIENCE, **fields: object) -> Event:
        return self.wait_until(lambda: self.events(pattern, **fields),
                               f"a log line with {pattern!r} {fields}", timeout)[0]

    def wait_metric(self, name: str, at_least: float) -> None:
        self.wait_until(lambda: self.metrics()[name] >= at_least, f"{name} to reach {at_least}")

    def wait_received(self, count: int) -> None:
        self.wait_metric("messages-received", count)

    def wait(self, timeout: float = PATIENCE) -> int:
        """Returns the exit status."""
        return self._process.wait(timeout)

    # ---- The process ----

    @property
    def status(self) -> int | None:
        return self._process.poll()

    @property
    def running(self) -> bool:
        return self.status is None

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def stop(self) -> int:
        """Sends TERM and returns the exit status."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> None:
        self._killed = self._killed or self.running
        self._process.kill()
        self._process.wait()

    def memory(self, field: str = "VmRSS") -> int:
        """Resident bytes; "VmHWM" gives their peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wake_ups(self) -> int:
        """How often its threads have gone to sleep."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/status")
        statuses = "".join(path.read_text() for path in threads)
        return sum(map(int, re.findall(r"(?m)^voluntary_ctxt_switches:\s*(\d+)", statuses)))

    def finish(self) -> None:
        """Ends it, gently if that is quick, since leaks are reported only at an orderly exit."""
        self.signal(signal.SIGTERM)
        try:
            self.wait(3)
        except subprocess.TimeoutExpired:
            self.kill()

    @property
    def crashed(self) -> bool:
        died = self.status not in (None, 0, 1, 2, -signal.SIGTERM) and not self._killed
        return died or bool(SANITIZER_REPORT.search(self.stderr))


class Pubhouse:
    """Starts processes. Keyword arguments are settings, on top of `settings`; None unsets one."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.settings: dict[str, Any] = {}
        self.env: dict[str, object] = {}
        self.wrapper: list[str] = []  # a command that runs pubhouse, such as prlimit
        self.processes: list[Process] = []

    def use_pubsub(self, service: Any) -> None:
        """Takes the strict broker or the emulator, without TLS."""
        self.settings["inputSubscription"] = service.subscription
        self.env["PUBSUB_EMULATOR_HOST"] = service.address

    def use_clickhouse(self, server: Any) -> None:
        self.settings.update(
            clickHouseUrl=server.url, clickHouseDatabase=server.database, clickHouseTable="events",
            clickHouseUsername="default", clickHousePassword="",
            clickHouseDeadLetterTable="dead_letters")

    def start(self, *arguments: object, **options: Any) -> Process:
        """`pubhouse run`, once it is up."""
        process = self.spawn("run", *arguments, **options)
        process.wait_event(msg="started")
        return process

    def run(self, command: str, *arguments: object, **options: Any) -> Process:
        """A command with a settings file, once it has exited."""
        process = self.spawn(command, *arguments, **options)
        process.wait()
        return process

    def call(self, *arguments: object, env: Environment | None = None,
             stdin: bytes = b"") -> Process:
        """Exactly these arguments and no settings file, once it has exited."""
        process = self.launch(*arguments, env=env, stdin=stdin)
        process.wait()
        return process

    def spawn(self, command: str, *arguments: object, env: Environment | None = None,
              stdin: bytes = b"", **settings: Any) -> Process:
        """As run(), without waiting. A `pubsubEndpoint` takes the place of the emulator's host."""
        file = self.folder / f"pubhouse-{len(self.processes)}.yaml"
        merged = self.write_settings(file, **settings)
        if merged.get("pubsubEndpoint"):
            env = {"PUBSUB_EMULATOR_HOST": "", **(env or {})}
        return self._launch((command, "-c", file, *arguments), env, stdin,
                            has_endpoint=bool(merged.get("pubsubEndpoint")))

    def write_settings(self, file: Path, **settings: Any) -> dict[str, Any]:
        merged = {name: str(value) if isinstance(value, Path) else value
                  for name, value in {**self.settings, **settings}.items() if value is not None}
        file.write_text(yaml.safe_dump(merged, allow_unicode=True), encoding="utf-8")
        return merged

    def reload(self, process: Process, **settings: Any) -> int:
        """Writes its file anew, as spawn() does, and returns the status of `pubhouse reload`."""
        self.write_settings(process.settings_file, **settings)
        return self.call("reload", process.pid).wait()

    def launch(self, *arguments: object, env: Environment | None = None,
               stdin: bytes = b"") -> Process:
        """As call(), without waiting."""
        return self._launch(arguments, env, stdin, has_endpoint=False)

    def environment(self, env: Environment | None = None) -> dict[str, str]:
        """Nothing of the caller's proxies or credentials, and loopback for Google's hosts."""
        inherited = {name: value for name, value in os.environ.items()
                     if name == "PATH" or name.endswith("SAN_OPTIONS")}
        merged = {"UBSAN_OPTIONS": "print_stacktrace=1", **inherited, "HOME": self.folder,
                  "GCE_METADATA_HOST": NOWHERE, "PUBSUB_EMULATOR_HOST": NOWHERE,
                  **self.env, **(env or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def _launch(self, arguments: tuple[object, ...], env: Environment | None, stdin: bytes,
                has_endpoint: bool) -> Process:
        variables = self.environment(env)
        assert variables.get("GCE_METADATA_HOST"), "it would ask the real metadata server"
        assert has_endpoint or variables.get("PUBSUB_EMULATOR_HOST"), "it would call Google"
        command = [*self.wrapper, str(self.binary), *map(str, arguments)]
        stem = self.folder / f"pubhouse-{len(self.processes)}"
        self.processes.append(Process(command, variables, stem, stdin))
        return self.processes[-1]

    def finish(self) -> None:
        """Ends every process, and fails if one crashed or a sanitizer spoke."""
        for process in self.processes:
            process.finish()
        for process in self.processes:
            assert not process.crashed, f"pubhouse ended with {process.status}:\n{process.stderr}"
