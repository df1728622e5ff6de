"""Making dead letters, and reading what `pubhouse replay` prints."""

import json
import re
from collections import defaultdict
from typing import Any, Iterable

from .broker import Broker
from .clickhouse import ClickHouse
from .proxy import Request
from .pubhouse import Process, Pubhouse

IDENTITY = "_message_id String, _publish_time DateTime64(6)"


def counts(process: Process) -> dict[str, int]:
    """The lines of a report, each by its words up to a comma. One that is left out counts 0."""
    lines = re.findall(r"^ *(\d+)  (.*)", process.stdout.decode(), re.MULTILINE)
    return defaultdict(int, {what.split(",")[0]: int(count) for count, what in lines})


def add_dead_letters(clickhouse: ClickHouse, payloads: Iterable[Any], error: str = "some error",
                     failed_at: str = "2026-01-15 12:00:00", trace: str = "") -> None:
    rows = ({"raw_message": payload if isinstance(payload, str) else json.dumps(payload),
             "error_message": error, "stack_trace": trace, "failed_at": failed_at}
            for payload in payloads)
    clickhouse.execute("INSERT INTO dead_letters FORMAT JSONEachRow",
                       "\n".join(map(json.dumps, rows)).encode())


def reads(request: Request) -> bool:
    return "ORDER BY failed_at" in request.sql


def allow_deletes(clickhouse: ClickHouse) -> None:
    """Stands in for base64Encode() on the builds that lack it, with text of the same length."""
    if not clickhouse.value("SELECT count() FROM system.functions WHERE name = 'base64Encode'"):
        clickhouse.execute("CREATE FUNCTION base64Encode AS x -> hex(substring(x, 1, 8))")


def dead_letter(pubhouse: Pubhouse, broker: Broker) -> None:
    """Runs the pipeline until all that was published is settled."""
    process = pubhouse.start()
    broker.wait_acked()
    assert process.stop() == 0


def run_with_peak_memory(pubhouse: Pubhouse, *arguments: str, command: str = "replay",
                         **settings: Any) -> tuple[Process, int]:
    process, peaks = pubhouse.spawn(command, *arguments, **settings), [0]

    def ended() -> bool:
        try:
            peaks.append(process.memory("VmHWM"))
        except (OSError, IndexError):
            pass
        return not process.running

    process.wait_until(ended)
    return process, max(peaks)
