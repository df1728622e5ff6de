"""The programs that pubhouse is measured against. Each is fetched or built on first use."""

import subprocess
from contextlib import AbstractContextManager
from pathlib import Path
from unittest import mock

from support import pubsub_rules
from support.clickhouse import CHDB_FOLDER
from support.pubhouse import Pubhouse

HERE = Path(__file__).resolve().parent
NODE_FOLDER = CHDB_FOLDER.with_name("baseline")
NODE_PACKAGES = {"@google-cloud/pubsub": "5.3.1", "@clickhouse/client": "1.25.0", "yaml": "2.9.1"}


def node_baseline(like: Pubhouse) -> Pubhouse:
    """A runner of baseline.js, with the settings and the loopback addresses of `like`."""
    modules = NODE_FOLDER / "node_modules"
    if not all((modules / name).exists() for name in NODE_PACKAGES):
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix",
                        str(NODE_FOLDER), *map("@".join, NODE_PACKAGES.items())], check=True)
    runner = Pubhouse(HERE / "baseline.js", like.folder / "baseline")
    runner.folder.mkdir(exist_ok=True)
    runner.wrapper = ["node"]
    runner.settings = like.settings
    runner.env = {**like.env, "NODE_PATH": modules, "METADATA_SERVER_DETECTION": "none"}
    return runner


def node_rules() -> AbstractContextManager[object]:
    """The Node client opens streams with no routing header, and baseline.js acks in larger lots."""
    return mock.patch.multiple(pubsub_rules, check_routing=lambda *_: None, MAX_ACK_IDS=2500)


def simdjson_program(folder: Path) -> Path:
    program = folder / "simdjson_peer"
    subprocess.run(["c++", "-std=c++17", "-O2", "-DNDEBUG", "-o", program,
                    HERE / "simdjson_peer.cpp", "-lsimdjson"], check=True)
    return program
