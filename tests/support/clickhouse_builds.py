"""Other versions of ClickHouse, as its makers publish them on PyPI. See CLICKHOUSE_VERSION."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pubhouse"

# What some tests need, the first of BUILDS that has it, and parts of those tests' ids.
NEEDS = [
    ("JSON as a string in RowBinary", "25.8", [
        "row_in_1000[typed path", "row_in_1000[repeated path", "row_in_1000[end of input in a path",
        "one_more_insert[odd text", "a_gateway_cannot_take_the_settings_away",
        "json_needs_its_setting", "too_deep_for_a_shard",
        "random_rows_are_the_bytes", "every_type_name_of_the_server"]),
    ("CURRENT_TIMESTAMP without brackets", "26.3", ["at_every_try[CURRENT_TIMESTAMP"]),
    ("Time64", "26.3", ["the_unit_of_a_time_of_day"]),
    ("base64 functions in this build", "26.3", ["cannot_pose_as_an_alter"]),
]


@dataclass(frozen=True)
class Build:
    version: str
    package: str
    has_server: bool  # the whole of clickhouse-server; else only the engine, which cannot listen
    experiments: tuple[str, ...] = ()  # settings without which some types cannot be created

    @property
    def folder(self) -> Path:
        return CACHE / self.package.replace("==", "-")

    def what_is_lacking(self, test_id: str) -> str | None:
        order = list(BUILDS).index
        return next((what for what, first, names in NEEDS if order(self.version) < order(first)
                     and any(name in test_id for name in names)), None)

    def install(self) -> bool:
        """Whether it is there now. If not, pip has said why."""
        CACHE.mkdir(parents=True, exist_ok=True)
        if not self.folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                pip = subprocess.run([
                    sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile",
                    "--only-binary=:all:", "--retries=1", "--root-user-action=ignore",
                    f"--target={scratch}/build", self.package])
                if pip.returncode == 0:
                    Path(scratch, "build").rename(self.folder)
        return self.folder.exists()

    def command(self, server_folder: Path) -> list[str]:
        """Runs a server whose config.xml is in `server_folder`."""
        assert self.folder.exists(), f"{self.package} is not installed; ./dev versions installs it"
        library, = self.folder.glob("chdb/_chdb.*.so")
        module = "clickhouse_serve" if self.has_server else "clickhouse_front"
        return [sys.executable, "-m", f"support.{module}", str(library), str(server_folder)]


BUILDS = {build.version: build for build in [
    Build("24.8", "chdb==3.2.0", has_server=True,
          experiments=("allow_experimental_variant_type", "allow_experimental_dynamic_type")),
    Build("25.8", "chdb==3.7.2", has_server=True, experiments=("enable_time_time64_type",)),
    Build("26.3", "chdb-core==26.3.0", has_server=False),
    Build("26.9", "chdb-core==26.9.0", has_server=False),
    Build("26.11", "chdb-core==26.11.1", has_server=False),
]}


def chosen_build() -> Build | None:
    version = os.environ.get("CLICKHOUSE_VERSION")
    return BUILDS[version] if version else None
