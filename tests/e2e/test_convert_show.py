"""`pubhouse convert --show`: the server prints the rows that `run` would store."""

import json
import os
import pty
import subprocess
from typing import Any


def lines(payloads):
    return "".join(json.dumps(payload) + "\n" for payload in payloads).encode()


def stored_by_run(pubhouse, broker, clickhouse, payloads, columns="*"):
    broker.publish_all(payloads)
    pubhouse.start(batchRowCount=len(payloads))
    broker.wait_acked()
    return clickhouse.execute(f"SELECT {columns} FROM events ORDER BY id FORMAT TSVWithNames")


def test_it_shows_what_run_stores_and_needs_no_further_grant(pubhouse, broker, clickhouse):
    clickhouse.execute(
        "CREATE TABLE events (id UInt8, b UInt16 DEFAULT m + 1, m UInt16 MATERIALIZED id * 2,"
        " e UInt8 EPHEMERAL 4, f String DEFAULT toString(e + al), al UInt16 ALIAS id + 100,"
        " `it's a \\`name\\`` Nullable(String) DEFAULT 'a;b', n Nested(x UInt8), j JSON, d Dynamic,"
        " v Variant(String, Array(UInt8)), t DateTime64(3, 'Asia/Tokyo'), l LowCardinality(UInt8),"
        " u Tuple(p Enum8('a' = 1), q Map(String, Decimal(9, 2))), _raw_message String)"
        " ENGINE = MergeTree ORDER BY id", allow_suspicious_low_cardinality_types=1)
    common: dict[str, Any] = {"t": 1768480496789, "l": 1, "u": {"p": "a", "q": {"k": 1.5}}}
    payloads = [
        {"id": 1, **common},
        {"id": 2, "b": 7, "e": 9, "n": [{"x": 1}], "j": {"a": [1]}, "d": 1.5, "v": [1], **common},
        {"id": 3, "it's a `name`": None, "f": "tab\there", "v": "é", **common},
        {"id": 4, **common}]
    clickhouse.add_user("writer", grants=["INSERT ON *.*"])
    shown = pubhouse.run("convert", "--show", stdin=lines(payloads), clickHouseUsername="writer")
    assert (shown.status, shown.stderr, clickhouse.count()) == (0, "4 converted, 0 failed\n", 0)
    assert shown.stdout == stored_by_run(pubhouse, broker, clickhouse, payloads,
                                         "id, b, m, * EXCEPT (id, b)")


def test_many_rows_that_omit_many_sets_of_columns_keep_their_order(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt32, " + ", ".join(f"c{i} UInt32 DEFAULT id" for i in range(6)))
    payloads = [{"id": n, **{f"c{i}": 0 for i in range(6) if n < 64 and n >> i & 1}}
                for n in range(2500)]
    shown = pubhouse.run("convert", "--show", stdin=lines(payloads))
    assert shown.stdout == stored_by_run(pubhouse, broker, clickhouse, payloads)


def test_a_bad_record_is_reported_and_the_others_are_shown(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8, env String")
    shown = pubhouse.run("convert", "--show", "--attribute", "env=a=b", splitMessages=True,
                         stdin=b'[{"id": 300}, {"id": 2}]', columns={"env": "attribute:env"})
    assert (shown.status, shown.stdout) == (1, b"id\tenv\n2\ta=b\n")
    assert shown.stderr.startswith('line 1, record 0: column "id"')


def test_each_table_of_the_routes_is_shown_under_its_name(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    clickhouse.create_table("id UInt8, kind String", "tracks")
    shown = pubhouse.run("convert", "--show", stdin=lines([{"id": 1}, {"id": 2, "kind": "t"}]),
                         routes=[{"when": {"/kind": "t"}, "table": "tracks"}])
    assert shown.stdout == b"tracks:\nid\tkind\n2\tt\nevents:\nid\n1\n"


def test_a_terminal_gets_a_drawn_table(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8, b UInt8 DEFAULT id + 1")
    command = pubhouse.run("convert", "--show").command
    screen, terminal = pty.openpty()
    subprocess.run(command, input=b'{"id": 41}', stdout=terminal, env=pubhouse.environment(),
                   timeout=30, check=True)
    assert "│ 41 │ 42 │" in os.read(screen, 1000).decode()
    os.close(screen)
    os.close(terminal)


def test_a_default_that_throws_is_a_failure(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8, b UInt8 DEFAULT intDiv(1, id)")
    shown = pubhouse.run("convert", "--show", stdin=b'{"id": 0}')
    assert shown.status == 1 and "Division by zero" in shown.stderr


def test_it_needs_a_server(cli):
    process = cli.call("convert", "--show", "--structure", "a UInt8")
    assert process.status == 2 and "--show needs the table on a server" in process.stderr
