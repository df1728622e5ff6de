"""The programs that pubhouse is measured against. Each is built in build/bench/ on first use."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/bench"
RELEASE_COMMIT = "1499a0e"  # 0.2.0


def _run(*command: object, cwd: Path = ROOT) -> None:
    BUILD.mkdir(parents=True, exist_ok=True)
    subprocess.run(list(map(str, command)), cwd=cwd, stdout=sys.stderr, check=True)


def reference() -> Path:
    """An earlier pubhouse, which shows what has become faster or slower since."""
    given = os.environ.get("PUBHOUSE_REFERENCE_BINARY")
    return Path(given).resolve() if given else release()


@functools.cache
def release() -> Path:
    source = BUILD / RELEASE_COMMIT
    program = source / "build/pubhouse"
    if not program.exists():
        archive = source.with_suffix(".tar")
        _run("git", "archive", f"--prefix={source.name}/", "-o", archive, RELEASE_COMMIT)
        _run("tar", "-xf", archive, cwd=BUILD)
        _run("cmake", "-B", "build", "-G", "Ninja", "-DBUILD_TESTING=OFF", cwd=source)
        _run("cmake", "--build", "build", cwd=source)
    return program


@functools.cache
def go_peer() -> Path:
    assert shutil.which("go"), "this part needs Go on PATH, as new as go_peer/go.mod says"
    _run("go", "build", "-o", BUILD / "go_peer", ".", cwd=HERE / "go_peer")
    return BUILD / "go_peer"


@functools.cache
def simdjson_peer() -> Path:
    _run("c++", "-std=c++17", "-O2", "-DNDEBUG", "-o", BUILD / "simdjson_peer",
         HERE / "simdjson_peer.cpp", "-lsimdjson")
    return BUILD / "simdjson_peer"
