"""`pubhouse convert` beside ClickHouse's own parsers and simdjson."""

import os
import statistics
import subprocess
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

from support.waiting import wait_until

from . import programs
from .report import Report, micros
from .rig import MILLION, QUERY_CPU, Rig, payloads, take_turns
from .workload import EVENT_COLUMNS, WORKLOADS

COUNTS = {"events": 400_000, "messy": 40_000}
BINARY_COUNT = 150_000  # they are one message, which has a largest size
PROTO = Path(__file__).with_name("events.proto")
FORMATS = {  # ClickHouse's name, the arguments of pubhouse, and the settings of ClickHouse
    "Avro": (["--payloadFormat", "avro", "--payloadEncoding", "container"],
             {"output_format_avro_codec": "null",
              "output_format_avro_string_column_pattern": ".*"}),
    "Protobuf": (["--payloadFormat", "protobuf", "--payloadEncoding", "delimited",
                  "--schemaFile", str(PROTO)],
                 {"format_schema_source": "string", "format_schema": PROTO.read_text(),
                  "format_schema_message_name": "Event"}),
}


def input_file(rig: Rig, name: str, content: bytes) -> Path:
    path = rig.clickhouse.folder / "data/user_files" / name  # where a server may read
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


def json_file(rig: Rig, name: str, count: int) -> Path:
    return input_file(rig, f"{name}.ndjson", b"\n".join([*payloads(name, count), b""]))


def pubhouse_seconds(rig: Rig, program: Path, source: Path, arguments: Sequence[str] = (),
                     sink: Path = Path(os.devnull)) -> float:
    command = [str(program), "convert", "--structure", EVENT_COLUMNS, *arguments]
    with open(source, "rb") as lines, open(sink, "wb") as rows:
        process = subprocess.Popen(command, stdin=lines, stdout=rows, stderr=subprocess.PIPE,
                                   env=rig.pubhouse.environment())
    assert process.stderr
    with process.stderr:
        log = process.stderr.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, f"pubhouse convert failed: {log[:1000].decode()}"
    return usage.ru_utime + usage.ru_stime


def clickhouse_seconds(rig: Rig, source: Path, count: int, format_name: str,
                       **settings: object) -> float:
    """For an INSERT into a Null table, which parses and stores nothing.

    It reads the file in small blocks, so as not to pay for HTTP or for fresh memory."""
    def new_entries() -> list[tuple[int, ...]]:
        return rig.clickhouse.logged_inserts(f"written_rows, {QUERY_CPU}", "nowhere")[earlier:]

    rig.clickhouse.create_table(EVENT_COLUMNS, "nowhere", engine="Null")
    earlier = len(rig.clickhouse.logged_inserts("1", "nowhere"))
    rig.clickhouse.execute(
        f"INSERT INTO nowhere SELECT * FROM file('{source}', {format_name}, '{EVENT_COLUMNS}')",
        log_queries=1, max_threads=1, input_format_parallel_parsing=0, max_block_size=10_000,
        min_insert_block_size_rows=0, min_insert_block_size_bytes=0,
        date_time_input_format="best_effort", **settings)
    (rows, cpu), = wait_until(new_entries, "the query log")
    assert rows == count, f"ClickHouse parsed {rows} of {count}"
    return cpu / MILLION


def simdjson_seconds(source: Path, count: int) -> float:
    objects, seconds = subprocess.check_output([programs.simdjson_peer(), source]).split()
    assert int(objects) == count, f"simdjson parsed {int(objects)} of {count}"
    return float(seconds)


def store(rig: Rig, program: Path, source: Path, count: int, arguments: Sequence[str] = ()) -> None:
    """Fills a new table with what the program makes of `source`, and checks the rows."""
    rows = source.with_suffix(".rows")
    pubhouse_seconds(rig, program, source, arguments, rows)
    rig.new_table()
    rig.clickhouse.execute("INSERT INTO events FORMAT RowBinary", rows.read_bytes(), async_insert=0)
    rig.check_rows(count)


def median_micros(rig: Rig, count: int, *runs: Callable[[], float]) -> list[float]:
    """For one of `count` records. These runs are short, so there are more of them."""
    return [statistics.median(results) * MILLION / count
            for results in take_turns(runs, 2 * rig.rounds + 1)]


def convert(rig: Rig) -> Report:
    """How fast is JSON converted?

    The figures are CPU a message. `pubhouse convert` reads a file, checks all of its JSON, and
    writes RowBinary. JSONEachRow is ClickHouse's own parser on one thread, filling a Null
    table. simdjson parses lines that are in memory already, and converts nothing, so it marks
    the limit. `messy` is the same event with shuffled keys and escapes, and most of its bytes
    have no column.
    """
    report = Report(["Workload", "`pubhouse convert`", "JSONEachRow", "Ratio", "simdjson", "Ratio"])
    versions = rig.pubhouse.binary, programs.reference()
    for name in WORKLOADS:
        count = rig.scaled(COUNTS[name])
        source = json_file(rig, name, count)
        for program in versions:
            store(rig, program, source, count)
        now, reference, server, limit = median_micros(
            rig, count, *(partial(pubhouse_seconds, rig, program, source) for program in versions),
            partial(clickhouse_seconds, rig, source, count, "JSONEachRow"),
            partial(simdjson_seconds, source, count))
        report.add(f"`{name}`, {source.stat().st_size // count} bytes", micros(now), micros(server),
                   f"{now / server:.2f}", micros(limit), f"{now / limit:.2f}")
        report.compare(name, now, reference, micros)
    return report


def add_format(rig: Rig, report: Report, name: str, count: int) -> None:
    """ClickHouse writes the table `events` in the format. A file of one row gives the start-up."""
    arguments, settings = FORMATS[name]
    arguments = ["--whole", "--splitMessages", "true", *arguments]
    full, one = (input_file(rig, f"{rows}.{name}", rig.clickhouse.execute(
        f"SELECT * FROM events ORDER BY id LIMIT {rows} FORMAT {name}", **settings))
        for rows in (count, 1))
    store(rig, rig.pubhouse.binary, full, count, arguments)
    ours, former = (partial(pubhouse_seconds, rig, program, arguments=arguments)
                    for program in (rig.pubhouse.binary, programs.reference()))
    theirs = partial(clickhouse_seconds, rig, format_name=name, **settings)
    now, reference, server = median_micros(
        rig, count, lambda: ours(full) - ours(one), lambda: former(full) - former(one),
        lambda: theirs(full, count) - theirs(one, 1))
    report.add(f"{name}, {full.stat().st_size // count} bytes", micros(now), micros(server),
               f"{now / server:.2f}")
    report.compare(name, now, reference, micros)


def formats(rig: Rig) -> Report:
    """How fast are Avro and Protobuf converted?

    The figures are CPU a record, less that of a run on one record, which is the start-up.
    ClickHouse writes 150,000 events as an Avro container without compression and as delimited
    Protobuf. `pubhouse convert --whole` reads each file as one message, and ClickHouse on one
    thread into a Null table. So large a message costs more for each record than a usual one:
    all but its first 480 KiB are decoded twice, and it is read into fresh memory.
    """
    count = rig.scaled(BINARY_COUNT)
    store(rig, rig.pubhouse.binary, json_file(rig, "events", count), count)
    report = Report(["`events` as", "`pubhouse convert`", "ClickHouse's parser", "Ratio"])
    for name in FORMATS:
        add_format(rig, report, name, count)
    return report
