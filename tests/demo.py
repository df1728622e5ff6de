"""Moves a few good and bad messages from Pub/Sub to ClickHouse, and shows what became of them."""

import argparse
import contextlib
import gzip
import signal
import sys
from pathlib import Path

from support import emulator
from support.broker import Broker
from support.clickhouse import ClickHouse
from support.workspace import workspace

COLUMNS = """
    id UInt64,
    at DateTime,
    customer String,
    quantity UInt8,
    price Decimal(9, 2),
    tags Array(String),
    currency LowCardinality(String) DEFAULT 'EUR'
"""
MESSAGES = [
    '{"id": 1, "at": "2026-01-15T09:30:00Z", "customer": "Ada", "quantity": 2, "price": 19.99}',
    '{"id": 2, "at": 1768469460000, "customer": "Björn", "quantity": "1", "price": "250",'
    ' "tags": ["gift"], "currency": "SEK"}',
    '{"id": 3, "at": "2026-01-15 18:32:00+09:00", "customer": "千尋", "quantity": 12,'
    ' "price": 0.5, "note": "a field with no column gets a warning"}',
    '{"id": 4, "at": "2026-01-15T09:33:00Z", "customer": "Dee", "quantity": 256, "price": 1}',
    '{"id": 5, "at": "01/02/2026", "customer": "Eli", "quantity": 1, "price": 1}',
    '{"id": 6, "at": "2026-01-15T09:35:00Z", "Customer": "Flo", "quantity": 1, "price": 1}',
    '{"id": 7, "at": "2026-01-15T09:3',
]
# One message, as JSON lines in gzip. A route sends the refund to a table of its own.
BATCH = [
    '{"id": 8, "at": "Thu, 15 Jan 2026 09:40:00 GMT", "customer": "Gus", "quantity": 3,'
    ' "price": 4}',
    '{"id": 2, "type": "refund", "amount": 250}',
]
SETTINGS = {"windowSeconds": 1, "splitMessages": True,
            "routes": [{"when": {"/type": "refund"}, "table": "refunds"}]}
TABLES = ("events", "refunds", "dead_letters")

Service = emulator.Emulator | Broker


def show(title: str, text: str) -> None:
    print(f"\n== {title}\n{text.rstrip()}", flush=True)


def show_query(clickhouse: ClickHouse, sql: str) -> None:
    show(sql, clickhouse.execute(sql, default_format="PrettyCompactNoEscapes").decode())


def start_pubsub(folder: Path, cleanup: contextlib.ExitStack) -> Service:
    if emulator.find_jar():
        service: Service = emulator.Emulator(folder)
        show("Pub/Sub", f"Google's emulator, on {service.address}")
    else:
        service = Broker()
        show("Pub/Sub", f"{emulator.MISSING}.\n"
                        f"The project's strict broker stands in for it, on {service.address}")
    cleanup.callback(service.stop)
    return service


def keep_running(pubsub: Service, clickhouse: ClickHouse, log: Path) -> None:
    advice = ["To publish, type a message here and press Enter."]
    if isinstance(pubsub, emulator.Emulator):
        advice += [
            "Or, from another terminal:",
            f"  data=$(printf %s '{MESSAGES[0]}' | base64 -w0)",
            f"  curl http://{pubsub.address}/v1/{pubsub.input_topic}:publish \\",
            r"""    -H 'Content-Type: application/json' -d "{\"messages\": """
            r'''[{\"data\": \"$data\"}]}"''']
    advice += ["To query:"] + [
        f"  curl {clickhouse.url} -d 'SELECT * FROM demo.{table} FORMAT PrettyCompact'"
        for table in TABLES]
    show("Running until Ctrl-C", "\n".join([*advice, f"To follow the log:\n  tail -f {log}"]))
    for line in filter(bytes.strip, sys.stdin.buffer):
        pubsub.publish_all([line.strip()])
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--keep", action="store_true", help="keep running until Ctrl-C")
    options = parser.parse_args()

    with workspace(options.binary) as (pubhouse, clickhouse, cleanup):
        clickhouse.create_table(COLUMNS, engine="MergeTree ORDER BY id")
        clickhouse.create_table("id UInt64, amount Decimal(9, 2)", "refunds")
        clickhouse.create_dead_letter_table()
        show("ClickHouse", f"Version {clickhouse.value('SELECT version()')}, on {clickhouse.url}\n"
                           f"CREATE TABLE events ({COLUMNS})")
        pubsub = start_pubsub(pubhouse.folder, cleanup)
        pubhouse.use_pubsub(pubsub)
        process = pubhouse.start(**SETTINGS)

        show("Publishing", "\n".join(MESSAGES))
        pubsub.publish_all(MESSAGES)
        show("Publishing as one compressed message", "\n".join(BATCH))
        pubsub.publish_all([gzip.compress("\n".join(BATCH).encode())])
        process.wait_until(lambda: sum(map(clickhouse.count, TABLES)) >= len(MESSAGES + BATCH),
                           "every record to be stored")
        show_query(clickhouse, "SELECT * FROM events ORDER BY id")
        show_query(clickhouse, "SELECT * FROM refunds")
        show_query(clickhouse, "SELECT leftUTF8(raw_message, 8) AS message, error_message"
                               " FROM dead_letters ORDER BY message")
        if options.keep:
            process.metrics()
        else:
            process.stop()
        show("The log of pubhouse", process.stderr)
        if options.keep:
            keep_running(pubsub, clickhouse, process.log_file)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
