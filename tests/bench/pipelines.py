"""The parts that measure `pubhouse run` on good messages."""

import gzip
import statistics
import time
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any, Callable

from support.pubhouse import Pubhouse
from support.subscription import Message

from . import programs, workload
from .report import Report, mebibytes, micros, seconds, thousands, whole
from .rig import MIB, MILLION, Cost, Rig, cpu_seconds, medians, payloads, take_turns

BACKLOG = 400_000
LONE_MESSAGES = 500
STEADY_RATE, STEADY_SECONDS = 1000, 10
IDLE_SECONDS = 20  # two rounds of keep-alives
CALM_SECONDS = 12  # after which the heap has been trimmed
LINES = 100
ROUTES = 20
TABLES = 100
PLAIN = {"batchRowCount": 10_000, "windowSeconds": 1, "insertCompression": "none"}


def backlog(rig: Rig) -> Report:
    """What does a message cost under a backlog?

    With TLS to both services. Bytes sent are those of a row on its way to ClickHouse, after
    zstd. The Go program decodes into a typed struct with goccy/go-json, and appends whole
    columns to native batches of 10,000 rows. It holds up to 40,000 messages, and runs on one
    thread, since more cost it memory and save no CPU. This part needs Go.
    """
    rig.use_tls()
    events = rig.events(BACKLOG)
    costs = rig.medians({
        "pubhouse": partial(rig.move, rig.pubhouse, events),
        "reference": partial(rig.move, rig.runner(programs.reference()), events),
        "pubhouse, `maxBufferedBytes: 32MiB`": partial(
            rig.move, rig.pubhouse, events, maxBufferedBytes="32MiB"),
        "Go clients": partial(
            rig.move, rig.runner(programs.go_peer(), native_protocol=True), events),
    })
    now, reference = costs["pubhouse"], costs.pop("reference")
    report = Report(["", "CPU a message", "Peak memory", "Messages a second", "Bytes sent",
                     "ClickHouse's CPU"])
    for name, cost in costs.items():
        report.add(name, micros(cost.cpu), mebibytes(cost.peak), thousands(cost.rate),
                   whole(cost.sent), micros(cost.server_cpu))
    report.compare("CPU a message", now.cpu, reference.cpu, micros)
    report.compare("Bytes sent a message", now.sent, reference.sent, whole)
    report.compare("Peak memory", now.peak, reference.peak, mebibytes)
    report.compare("ClickHouse's CPU", now.server_cpu, reference.server_cpu, micros)
    report.compare("That of its INSERTs", now.insert_cpu, reference.insert_cpu, micros)
    return report


# ---- The look before the ack ----

def count_looks(rig: Rig, since: float) -> int:
    rig.clickhouse.execute("SYSTEM FLUSH LOGS")
    return rig.clickhouse.value(
        "SELECT count() FROM system.query_log WHERE type = 'QueryFinish'"
        " AND has(tables, 'system.tables') AND query NOT LIKE '%as_select%'"
        f" AND toUnixTimestamp64Micro(event_time_microseconds) >= {int(since * MILLION)}")


def send_one_at_a_time(rig: Rig, runner: Pubhouse) -> tuple[int, float]:
    """The number of looks, and the microseconds of CPU in all."""
    rig.new_table()
    with rig.running(runner, batchRowCount=1) as process:
        since, cpu = time.time(), cpu_seconds(process)
        for count, event in enumerate(payloads("events", rig.scaled(LONE_MESSAGES)), 1):
            rig.broker.publish(event)
            assert rig.await_acks(process, count)
        cpu = (cpu_seconds(process) - cpu) * MILLION
    return count_looks(rig, since), cpu


def cpu_of_a_look(rig: Rig) -> float:
    count, cpu = send_one_at_a_time(rig, rig.pubhouse)
    none, without = send_one_at_a_time(rig, rig.runner(programs.release()))
    assert none == 0, "this needs a version without the look"
    return (cpu - without) / count


def look_under_backlog(rig: Rig, runner: Pubhouse, events: list[Message],
                       has_view: bool) -> tuple[int, float]:
    """The number of looks, and the microseconds of CPU in all."""
    rig.new_table()
    if has_view:
        rig.clickhouse.create_empty_view()
    with rig.running(runner) as process:
        since = time.time()
        cpu = rig.drain(process, events).cpu * len(events)
    rig.clickhouse.execute("DROP VIEW IF EXISTS events_view")
    return count_looks(rig, since), cpu


def looks(rig: Rig) -> Report:
    """What does the look before the ack cost?

    With TLS. No setting turns the look off, so its cost is found with messages that are sent
    one at a time and get a look each: it is what they cost beyond their cost in version 0.2.0,
    which has no look. That includes a wake-up, which a look under a backlog does not need.
    """
    rig.use_tls()
    each = statistics.median(cpu_of_a_look(rig) for _ in range(rig.rounds))
    events = rig.events(BACKLOG)
    report = Report(["Table", "Looks", "CPU a look", "Share of the CPU"])
    runners = rig.pubhouse, rig.runner(programs.reference())
    for name, has_view in ("Plain", False), ("With a view", True):
        runs = [partial(look_under_backlog, rig, runner, events, has_view) for runner in runners]
        (count, cpu), (_, former_cpu) = map(medians, take_turns(runs, rig.rounds))
        report.add(name, whole(count), f"{each:.0f} µs", f"{count * each / cpu:.1%}")
        report.compare(f"{name}: CPU a message", cpu / len(events), former_cpu / len(events),
                       micros)
    return report


# ---- Little traffic, and none ----

@dataclass
class Steady:
    cpu: float  # microseconds a message
    wake_ups: float  # a second
    peak: float  # resident MiB
    median: float  # seconds from publish to stored
    p99: float


def publish_steadily(rig: Rig, runner: Pubhouse, **settings: Any) -> Steady:
    events = payloads("events", rig.scaled(STEADY_RATE * STEADY_SECONDS))
    rig.new_table(f"{workload.EVENT_COLUMNS}, query_id String MATERIALIZED queryID()")
    published = []
    with rig.running(runner, windowSeconds=1, **settings) as process:
        start, cpu, woken = time.time(), cpu_seconds(process), process.wake_ups()
        for number, event in enumerate(events):
            time.sleep(max(0, start + number / STEADY_RATE - time.time()))
            published.append(time.time())
            rig.broker.publish(event)
        rig.broker.wait_acked()
        cpu, woken = cpu_seconds(process) - cpu, process.wake_ups() - woken
        peak = process.memory("VmHWM")
    rig.check_rows(len(events))
    rig.clickhouse.execute("SYSTEM FLUSH LOGS")
    stored = rig.clickhouse.column("""
        SELECT toUnixTimestamp64Micro(event_time_microseconds) / 1e6
        FROM events JOIN system.query_log USING query_id WHERE type = 'QueryFinish' ORDER BY id""")
    percentiles = statistics.quantiles(
        (end - begin for begin, end in zip(published, stored, strict=True)), n=100)
    return Steady(cpu * MILLION / len(events), woken * STEADY_RATE / len(events), peak / MIB,
                  percentiles[49], percentiles[98])


def steady(rig: Rig) -> Report:
    """What do 1,000 messages a second cost, and how soon are they stored?

    Events are published one at a time for ten seconds, with TLS and `windowSeconds: 1`. The
    delay lasts from the publish to the end of the INSERT in the server's query log, so most of
    it is the window. It takes a third of the rounds, and needs Go.
    """
    rig.use_tls()
    runs = [partial(publish_steadily, rig, runner) for runner in (
        rig.pubhouse, rig.runner(programs.reference()),
        rig.runner(programs.go_peer(), native_protocol=True))]
    rounds = max(rig.rounds // 3, 1)  # these runs are long
    now, reference, go = (Steady(*medians(map(astuple, results)))
                          for results in take_turns(runs, rounds))
    report = Report(["", "Share of a core", "Wake-ups a second", "Peak memory", "Median delay",
                     "p99"])
    for name, run in (("pubhouse", now), ("Go clients", go)):
        report.add(name, f"{run.cpu * STEADY_RATE / MILLION:.1%}", whole(run.wake_ups),
                   mebibytes(run.peak), seconds(run.median), seconds(run.p99))
    report.compare("CPU a message", now.cpu, reference.cpu, micros)
    report.compare("Wake-ups a second", now.wake_ups, reference.wake_ups, whole)
    report.compare("p99 in ms", now.p99 * 1000, reference.p99 * 1000, whole)
    return report


def idle(rig: Rig) -> Report:
    """What does an idle process cost?

    With TLS. It is measured once.
    """
    rig.use_tls()
    events, wait = rig.events(BACKLOG), rig.scaled(IDLE_SECONDS)
    rig.new_table()
    with rig.running(rig.pubhouse) as process:
        before = cpu_seconds(process)
        time.sleep(wait)
        share, fresh = (cpu_seconds(process) - before) / wait, process.memory() / MIB
        rig.drain(process, events)
        time.sleep(CALM_SECONDS)
        used = process.memory() / MIB
    report = Report(["Share of a core", "Memory", f"Memory, {CALM_SECONDS} s after a backlog"])
    report.add(f"{share:.3%}", mebibytes(fresh), mebibytes(used))
    return report


# ---- Kinds of message ----

def create_routed_tables(rig: Rig, count: int) -> None:
    for number in range(count):
        rig.new_table(name=f"routed_{number}")
    rig.clickhouse.create_table(workload.EVENT_COLUMNS,
                                engine="Merge(currentDatabase(), '^routed_')")


def routes_by(field: str, count: int) -> list[dict[str, Any]]:
    return [{"when": {field: n}, "table": f"routed_{n}"} for n in range(count)]


def move_routed(rig: Rig, runner: Pubhouse, events: list[Message], field: str, count: int,
                **settings: Any) -> Cost:
    """The field spreads the events evenly over the tables, so half the routes are tried."""
    routes = routes_by(field, count)
    create_routed_tables(rig, count)
    with rig.running(runner, clickHouseTable=None, routes=routes, **settings) as process:
        return rig.drain(process, events)


def report_kinds(costs: dict[str, tuple[Cost, Cost]]) -> Report:
    """Of kinds of message, each with its ratio to the first."""
    first, _ = next(iter(costs.values()))
    report = Report(["A message holds", "CPU an event", "Ratio", "Peak memory"])
    for name, (cost, reference) in costs.items():
        report.add(name, micros(cost.cpu), f"{cost.cpu / first.cpu:.2f}", mebibytes(cost.peak))
        report.compare(name, cost.cpu, reference.cpu, micros)
    return report


def messages(rig: Rig) -> Report:
    """What do batched messages, routes and wide tables cost?

    INSERTs have 10,000 rows and no compression, and the wide table gets 100,000 events. The
    routes test one field. A column without a field is not free, since it gets a NULL in each
    row.
    """
    events, lines = rig.events(BACKLOG), payloads("events", rig.scaled(BACKLOG))
    batches = [b"\n".join(lines[at:at + LINES]) for at in range(0, len(lines), LINES)]
    packed = rig.prepare(gzip.compress(batch) for batch in batches)
    wide = ", ".join([workload.EVENT_COLUMNS, *(f"more_{n} Nullable(String)" for n in range(135))])
    move = partial(rig.move, **PLAIN)
    split = partial(move, records_each=LINES, splitMessages=True)
    costs = rig.beside_reference({
        "One event": partial(move, messages=events),
        f"One event, with {ROUTES} routes to as many tables": partial(
            move_routed, rig, events=events, field="/quantity", count=ROUTES, **PLAIN),
        "One event, for 15 of a table's 150 columns": partial(
            move, messages=events[:len(events) // 4], table_columns=wide),
        f"{LINES} events as JSON lines": partial(split, messages=rig.prepare(batches)),
        f"{LINES} events as JSON lines, in gzip": partial(split, messages=packed),
    })
    return report_kinds(costs)


def spread_events(rig: Rig) -> list[Message]:
    return rig.prepare(b'{"to":%d,%s' % (number % TABLES, event[1:])
                       for number, event in enumerate(payloads("events", rig.scaled(BACKLOG))))


def tables(rig: Rig) -> Report:
    """How fast are 100 tables filled over HTTPS?

    The backlog is routed evenly to the tables. Over HTTPS, the server's certificate is checked
    against the system's bundle, with the test's own root added.
    """
    events = spread_events(rig)
    move = partial(move_routed, rig, events=events, field="/to", count=TABLES,
                   unknownFields="ignore")
    costs = rig.beside_reference({"HTTP": move})
    rig.use_tls()
    rig.use_system_roots("clickHouseCaFile")
    costs |= rig.beside_reference({"HTTPS": move})
    report = Report(["", "Messages a second", "CPU a message", "Peak memory"])
    for name, (cost, reference) in costs.items():
        report.add(name, thousands(cost.rate), micros(cost.cpu), mebibytes(cost.peak))
        report.compare(f"{name}: CPU a message", cost.cpu, reference.cpu, micros)
        report.compare(f"{name}: messages a second", cost.rate, reference.rate, thousands)
    return report


def move_to_open_tables(rig: Rig, first: list[Message], events: list[Message],
                        **settings: Any) -> Cost:
    """Routes have their tables opened at start-up, and a placeholder by the `first` messages."""
    create_routed_tables(rig, TABLES)
    with rig.running(rig.pubhouse, **settings) as process:
        rig.offer(first)
        assert rig.await_acks(process, len(first)), process.stderr
        return rig.drain(process, events)


def following(rig: Rig) -> Report:
    """What do `addColumn` and placeholders cost?

    Under `addColumn` no field is new, and each column has the comment of an added one, so it
    checks that it keeps all digits. That pair has INSERTs of 10,000 rows without compression.
    The 100 tables are open before the run, which leaves out what a placeholder costs once: a
    message that waits for its table to be opened is read twice. Those messages leave the heap
    at its bound, however, and the run pays for trimming it. It takes three times the rounds.
    The aims are at most 3% for `addColumn`, and no extra cost for a placeholder.
    """
    plain = workload.EVENT_COLUMNS
    added = ", ".join(f"{each} COMMENT 'type guessed by pubhouse'" for each in plain.split(", "))
    move = partial(rig.move, rig.pubhouse, rig.events(BACKLOG), 1, **PLAIN)
    full_batches = rig.prepare(
        b'{"to":%d,"id":%d,%s' % (n % TABLES, MILLION + n, event.partition(b",")[2])
        for n, event in enumerate(payloads("events", 1000 * TABLES)))
    spread = partial(move_to_open_tables, rig, full_batches, spread_events(rig))
    pairs: dict[str, tuple[Callable[[], Cost], Callable[[], Cost]]] = {
        "`addColumn`, against `warn`": (
            partial(move, added, unknownFields="addColumn"),
            partial(move, plain, unknownFields="warn")),
        f"A placeholder for {TABLES} tables, against {TABLES} routes": (
            partial(spread, clickHouseTable="routed_{/to}"),
            partial(spread, clickHouseTable=None, routes=routes_by("/to", TABLES))),
    }
    report = Report(["", "CPU a message", "Without", "Difference"])
    for name, runs in pairs.items():
        cost, without = map(Cost.median, take_turns(runs, 3 * rig.rounds))
        report.add(name, micros(cost.cpu), micros(without.cpu),
                   f"{cost.cpu / without.cpu - 1:+.1%}")
    return report
