"""The common set-up of the programs that ./dev runs: the demo and the chaos test."""

import contextlib
import signal
import tempfile
from pathlib import Path
from typing import Iterator

from .clickhouse import ClickHouse
from .pubhouse import Pubhouse


@contextlib.contextmanager
def workspace(binary: Path) -> Iterator[tuple[Pubhouse, ClickHouse, contextlib.ExitStack]]:
    """A runner and its server in a temporary folder, and a place for more clean-up.

    All is undone at the end, after Ctrl-C or TERM too.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pubhouse-")))
        clickhouse = ClickHouse(folder / "clickhouse")
        cleanup.callback(clickhouse.kill)
        clickhouse.start()
        clickhouse.use_new_database("demo")
        pubhouse = Pubhouse(binary.resolve(), folder)
        pubhouse.use_clickhouse(clickhouse)
        try:
            yield pubhouse, clickhouse, cleanup
        finally:
            pubhouse.finish()
