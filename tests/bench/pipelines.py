"""The parts that measure `pubhouse run`. The docstring of each is its heading."""

import json
import time
from typing import Any, Iterator

from support.subscription import Message

from . import peers, workload
from .report import mebibytes, micros, table, target, thousands
from .rig import MIB, PLAIN, ROUNDS, Cost, Rig, cpu_seconds

BACKLOG = 300_000
IDLE_SECONDS = 30  # three rounds of keep-alives, and one metrics line
CALM_SECONDS = 12  # after which the heap has been trimmed
LATENCY_SECONDS = 20


def pipeline(rig: Rig) -> str:
    """The whole pipeline, beside the Node clients"""
    backlog, node = rig.events[:BACKLOG], peers.node_baseline(rig.pubhouse)
    our_runs, their_runs = [], []
    for _ in range(ROUNDS):
        our_runs.append(rig.move(backlog, maxBufferedBytes="32MiB", **PLAIN))
        with peers.node_rules():
            their_runs.append(rig.move(backlog, node, **PLAIN))
    ours, theirs = Cost.median(our_runs), Cost.median(their_runs)
    return table(["", "pubhouse", "Node", "Ratio", "Target"], [
        ["CPU a message", micros(ours.cpu), micros(theirs.cpu), f"1/{theirs.cpu / ours.cpu:.1f}",
         target("1/10", ours.cpu <= theirs.cpu / 10)],
        ["Peak memory", mebibytes(ours.peak), mebibytes(theirs.peak),
         f"1/{theirs.peak / ours.peak:.1f}", target("1/4", ours.peak <= theirs.peak / 4)],
        ["ClickHouse's CPU a message", micros(ours.server_cpu), micros(theirs.server_cpu),
         f"1/{theirs.server_cpu / ours.server_cpu:.1f}", ""],
        ["Messages a second", thousands(ours.rate), thousands(theirs.rate),
         f"{ours.rate / theirs.rate:.1f}", ""]])


def million(rig: Rig) -> str:
    """A million messages, with TLS to both services and zstd"""
    rows = []
    with rig.secured() as secure:
        for label, settings in (("The defaults", {}), ("`windowSeconds: 1`", {"windowSeconds": 1})):
            cost = secure.move(rig.events, **settings)
            parts = rig.clickhouse.value("SELECT count() FROM system.parts WHERE active"
                                         " AND database = currentDatabase() AND table = 'events'")
            rows.append([label, thousands(cost.rate), micros(cost.cpu), mebibytes(cost.peak),
                         micros(cost.server_cpu), f"{cost.inserts:,}", parts])
    return table(["Settings", "Messages a second", "CPU a message", "Peak memory",
                  "ClickHouse's CPU", "Parts made", "Parts left"], rows)


def idle(rig: Rig) -> str:
    """Idle, with the default settings and TLS"""
    backlog = rig.events[:BACKLOG]
    rig.new_table()
    with rig.secured() as secure, secure.running() as process:
        before = cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(process) - before) / IDLE_SECONDS
        fresh = process.memory() / MIB
        secure.drain(process, backlog)
        time.sleep(CALM_SECONDS)
        used = process.memory() / MIB
    return table(["", "pubhouse", "Target"], [
        ["Share of a core", f"{share:.3%}", target("0.1%", share < 0.001)],
        ["Memory", mebibytes(fresh), target("20 MiB", fresh < 20)],
        [f"Memory, {CALM_SECONDS} s after a backlog", mebibytes(used),
         target("20 MiB", used < 20)]])


def latency(rig: Rig) -> str:
    """From publish to stored, at 1,000 messages a second with `windowSeconds: 1`"""
    payloads = list(workload.messages("events", 1000 * LATENCY_SECONDS))
    rig.new_table(f"{workload.EVENT_COLUMNS}, _publish_time DateTime64(6),"
                  " query_id String MATERIALIZED queryID()")
    with rig.running(windowSeconds=1) as process:
        start, before = time.monotonic(), cpu_seconds(process)
        for number, payload in enumerate(payloads):
            time.sleep(max(0, start + number / 1000 - time.monotonic()))
            rig.broker.publish(payload)
        rig.broker.wait_acked()
        share = (cpu_seconds(process) - before) / LATENCY_SECONDS
    rig.check_rows(len(payloads))
    rig.clickhouse.execute("SYSTEM FLUSH LOGS")
    (count, (median, p99, most)), = rig.clickhouse.rows("""
        SELECT count(), quantilesExact(0.5, 0.99, 1)(
            dateDiff('microsecond', _publish_time, event_time_microseconds) / 1e6)
        FROM events JOIN system.query_log USING query_id WHERE type = 'QueryFinish'""")
    assert count == len(payloads), f"the query log accounts for {count} rows"
    return table(["Median", "p99", "Longest", "Target for p99", "Share of a core"], [
        [f"{median:.2f} s", f"{p99:.2f} s", f"{most:.2f} s", target("1.2 s", p99 < 1.2),
         f"{share:.1%}"]])


# ---- Ten times as much ----

COPIES = [f"_{copy}" for copy in range(1, 10)]


def wide_events(count: int) -> Iterator[bytes]:
    """Each has the fields of an event ten times over."""
    for line in workload.messages("events", count):
        event = json.loads(line)
        wide = {name + copy: value for copy in ["", *COPIES] for name, value in event.items()}
        yield json.dumps(wide, separators=(",", ":"), ensure_ascii=False).encode()


def flatness(rig: Rig) -> str:
    """Ten times as much"""
    def run(backlog: list[Message], **options: Any) -> Cost:
        return rig.move(backlog, **{**PLAIN, **options})

    columns = [column.split(" ", 1) for column in workload.EVENT_COLUMNS.split(", ")]
    filled = ", ".join(f"{name}{copy} {kind}" for copy in ["", *COPIES] for name, kind in columns)
    absent = ", ".join([workload.EVENT_COLUMNS, *(
        f"{name}{copy} Nullable(String)" for copy in COPIES for name, _ in columns)])
    short, backlog, wide = rig.events[:100_000], rig.events[:BACKLOG], rig.prepare(
        wide_events(30_000))
    roomy = {"windowSeconds": 5, "maxBufferedBytes": "512MiB"}
    cases = {  # the usual run, the larger one, and how many events one of its messages holds
        "Backlog: 100,000 to a million": lambda: (run(short), run(rig.events), 1),
        "Batch: 1,000 to 10,000": lambda: (run(backlog, batchRowCount=1000), run(backlog), 1),
        "Batch: 10,000 to 100,000": lambda: (
            run(rig.events, **roomy), run(rig.events, batchRowCount=100_000, **roomy), 1),
        "Columns: 15 to 150, the new ones absent": lambda: (
            run(short), run(short, columns=absent), 1),
        "Columns: 15 to 150, all filled; for 15 fields": lambda: (
            run(backlog), run(wide, columns=filled, batchRowCount=1000), 10),
    }
    rows = []
    for label, case in cases.items():
        usual, larger, events = case()
        rows.append([label, micros(usual.cpu), micros(larger.cpu / events),
                     f"{larger.cpu / events / usual.cpu:.2f}",
                     f"{usual.peak:.0f} to {mebibytes(larger.peak)}"])
    return table(["", "CPU a message", "At ten times", "Ratio", "Peak memory"], rows)
