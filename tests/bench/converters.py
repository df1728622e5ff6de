"""`pubhouse convert` beside ClickHouse's own JSON parser and simdjson."""

import os
import statistics
import subprocess
from pathlib import Path

from support.waiting import wait_until

from . import peers, workload
from .report import micros, table, target
from .rig import MILLION, QUERY_CPU, Rig

COUNTS = {"tiny": 1_000_000, "events": 300_000, "messy": 50_000}
ROUNDS = 7


def pubhouse_seconds(rig: Rig, columns: str, source: Path, sink: Path) -> float:
    command = [rig.pubhouse.binary, "convert", "--structure", columns]
    with open(source, "rb") as lines, open(sink, "wb") as rows:
        process = subprocess.Popen(command, stdin=lines, stdout=rows,
                                   env=rig.pubhouse.environment())
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, "pubhouse convert failed"
    return usage.ru_utime + usage.ru_stime


def clickhouse_seconds(rig: Rig, columns: str, source: Path, count: int) -> float:
    """For an INSERT into a Null table, which parses and stores nothing.

    It reads the file in small blocks, so as not to pay for HTTP or for fresh memory."""
    def new_entries() -> list[tuple[int, int]]:
        return rig.clickhouse.logged_inserts(f"written_rows, {QUERY_CPU}", "nowhere")[earlier:]

    earlier = len(rig.clickhouse.logged_inserts("1", "nowhere"))
    rig.clickhouse.execute(
        f"INSERT INTO nowhere SELECT * FROM file('{source}', JSONEachRow, '{columns}')",
        log_queries=1, max_threads=1, input_format_parallel_parsing=0, max_block_size=10_000,
        min_insert_block_size_rows=0, min_insert_block_size_bytes=0,
        date_time_input_format="best_effort")
    (rows, cpu), = wait_until(new_entries, "the query log")
    assert rows == count, f"ClickHouse parsed {rows} of {count}"
    return cpu / MILLION


def simdjson_seconds(program: Path, source: Path, count: int) -> float:
    objects, seconds = subprocess.check_output([program, source]).split()
    assert int(objects) == count, f"simdjson parsed {int(objects)} of {count}"
    return float(seconds)


def check_conversion(rig: Rig, columns: str, source: Path, count: int) -> None:
    rows = source.with_suffix(".rows")
    pubhouse_seconds(rig, columns, source, rows)
    rig.clickhouse.create_table(columns)
    rig.clickhouse.execute("INSERT INTO events FORMAT RowBinary", rows.read_bytes(), async_insert=0)
    rig.check_rows(count)
    rig.clickhouse.execute("DROP TABLE events SYNC")


def compare(rig: Rig, simdjson: Path, name: str) -> list[str]:
    count, columns = COUNTS[name], workload.WORKLOADS[name][1]
    source = rig.clickhouse.folder / "data/user_files" / f"{name}.ndjson"  # where a server may read
    source.parent.mkdir(exist_ok=True)
    source.write_bytes(b"".join(line + b"\n" for line in workload.messages(name, count)))
    check_conversion(rig, columns, source, count)
    rig.clickhouse.create_table(columns, "nowhere", engine="Null")
    rounds = [(pubhouse_seconds(rig, columns, source, Path(os.devnull)),
               clickhouse_seconds(rig, columns, source, count),
               simdjson_seconds(simdjson, source, count)) for _ in range(ROUNDS)]
    ours, server, limit = (statistics.median(each) * MILLION / count for each in zip(*rounds))
    near_limit = "" if name == "tiny" else f" ({target('1.5', ours <= 1.5 * limit)})"
    return [f"`{name}`, {source.stat().st_size // count} bytes", micros(ours),
            micros(server), f"{ours / server:.2f} ({target('0.5', ours <= server / 2)})",
            micros(limit), f"{ours / limit:.2f}{near_limit}"]


def convert(rig: Rig) -> str:
    """Conversion alone: CPU a message"""
    simdjson = peers.simdjson_program(rig.pubhouse.folder)
    return table(["Workload", "`pubhouse convert`", "JSONEachRow", "Ratio (target)", "simdjson",
                  "Ratio (target)"], [compare(rig, simdjson, name) for name in COUNTS])
