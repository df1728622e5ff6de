"""The part that measures OpenTelemetry's log records, with the manual's recipe for them."""

import random
from functools import partial

import yaml

from support import manual, otlp
from support.subscription import Message

from . import workload
from .pipelines import BACKLOG
from .report import Report, mebibytes, micros
from .rig import Cost, Rig

BATCH = 500
SERVICES = 5  # in a batch
RECIPE = manual.sections("docs/recipes.md")["OpenTelemetry logs"]


def log_record(rng: random.Random, number: int) -> bytes:
    """With ten attributes, in about 450 bytes."""
    event = workload.events(rng, number)
    values = {f"app.{name}": event[name] for name in (
        "id", "user_id", "session", "event", "url", "country", "price", "score", "quantity")}
    time = otlp.Time(workload.START * 10**9 + number * 10**5)
    return otlp.message({
        1: time, 2: 9, 3: "INFO", 5: otlp.any_value(" ".join(rng.choices(workload.WORDS, k=6))),
        6: otlp.attributes({**values, "app.new": event["props"]["new"]}), 9: rng.randbytes(16),
        10: rng.randbytes(8), 11: time})


def batches(records: list[bytes], size: int) -> list[bytes]:
    return [otlp.batch({f"service-{n}": records[at + n:at + size:SERVICES]
                        for n in range(SERVICES)})
            for at in range(0, len(records), size)]


def move_logs(rig: Rig, messages: list[Message], size: int) -> Cost:
    rig.clickhouse.execute("DROP TABLE IF EXISTS otel_logs SYNC")
    manual.create_tables(rig.clickhouse, RECIPE)
    with rig.running(rig.pubhouse, **yaml.safe_load(manual.blocks(RECIPE, "yaml")[0])) as process:
        cost = rig.measure(process, messages, size)
    count = len(messages) * size
    assert rig.clickhouse.rows(
        "SELECT count(), uniqExact(LogAttributes['app.id']), sum(length(LogAttributes)),"
        " uniqExact(ServiceName) FROM otel_logs") == [(count, count, 10 * count, SERVICES)]
    return cost


def nested(rig: Rig) -> Report:
    """What does an OpenTelemetry log record cost?

    400,000 binary log records with ten attributes each go through the manual's recipe. Their
    fields are in the collector's order. A batch of 5,000 has over 2 MiB. Blocks of that size go
    back to the system at once, to keep the bound on memory, so each such message pays for fresh
    pages.
    """
    otlp.write_schemas(rig.pubhouse.folder)
    rng = random.Random(1)
    records = [log_record(rng, number) for number in range(rig.scaled(BACKLOG))]
    single = "A JSON event, by itself"
    costs = rig.medians({
        single: partial(rig.move, rig.pubhouse, rig.events(BACKLOG)),
        **{f"A log record, in batches of {size:,}": partial(
            move_logs, rig, rig.prepare(batches(records, size)), size)
           for size in (BATCH // 10, BATCH, 10 * BATCH)}})
    report = Report(["", "CPU a record", "Ratio", "Peak memory"])
    for name, cost in costs.items():
        report.add(name, micros(cost.cpu), f"{cost.cpu / costs[single].cpu:.2f}",
                   mebibytes(cost.peak))
    return report
