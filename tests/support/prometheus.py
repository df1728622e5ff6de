"""Reads a process's metrics as Prometheus does, and runs its promtool."""

import os
import re
import subprocess
from pathlib import Path

from .network import fetch
from .pubhouse import Process

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"
ANY_PORT = "127.0.0.1:0"


def port_of(process: Process) -> int:
    return int(process.wait_event(msg="serving metrics")["address"].rpartition(":")[2])


def promtool(*arguments: str | Path, stdin: bytes = b"") -> None:
    done = subprocess.run(["promtool", *arguments], input=stdin,
                          env={"PATH": f"{os.environ['PATH']}:{TOOLS}"},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout.decode()


def scrape(port: int) -> dict[str, float]:
    page = fetch(port, "GET", "/metrics").body.decode()
    return {name: float(value) for name, value in re.findall(r"^(\w+).* (\S+)$", page, re.M)}
