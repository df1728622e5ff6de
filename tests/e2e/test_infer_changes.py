"""For Debezium's change events, infer's table and settings keep each row as it is at the source."""

import json
import re

import pytest
import yaml

from support.broker import GET_SCHEMA
from support.random_avro import binary

POSITIONS = {
    "postgresql": lambda n: {"lsn": 24_000_000 + n},
    "oracle": lambda n: {"scn": str(7 + n)},
    "mysql": lambda n: {"file": f"binlog.{9 + n // 4:06}", "pos": 500 + n % 4 // 2, "row": n % 2},
    "sqlserver": lambda n: {"commit_lsn": f"00000027:00000758:{n:04x}"},
}


def row(number, status=None, total=None):
    return {"status": status, "id": number, "total": total}


CHANGES = [
    ("r", None, row(1, "new", 1.5)), ("c", None, row(2, "new", 2.5)), ("c", None, row(3, "new")),
    ("u", None, row(1, "paid", 1.5)), ("d", row(2), None), ("u", None, row(1, "sent", 0.00004)),
    ("d", row(3), None), ("c", None, row(3, "again", 3.0)),
]
AT_THE_END = [(1, "sent", 0.00004), (3, "again", 3)]


def events(changes=CHANGES, connector="postgresql", table="orders"):
    return [{"before": before, "after": after, "op": op, "ts_ms": 1768478400000 + n,
             "source": {"table": table, "ts_ms": 1768478400000, **POSITIONS[connector](n)}}
            for n, (op, before, after) in enumerate(changes)]


def lines(records):
    return "\n".join(map(json.dumps, records)).encode()


def paste(pubhouse, clickhouse, inferred):
    """Runs the statements, and adds the printed settings to the others."""
    assert inferred.status == 0, inferred.stderr
    output = inferred.stdout.decode()
    print(output)
    for statement in output.split(";\n")[:-1]:
        clickhouse.execute(statement)
    block = re.search(r"^/\*\n(.*)^\*/$", output, re.M | re.S)
    settings = yaml.safe_load(block[1]) if block else {}
    columns = {**pubhouse.settings.get("columns", {}), **settings.get("columns", {})}
    pubhouse.settings.update(settings, columns=columns)
    return settings


def run(pubhouse, broker, clickhouse):
    process = pubhouse.start()
    broker.wait_acked()
    assert not clickhouse.dead_letters() and not process.events(level="warn")


def orders(clickhouse, table="events"):
    return clickhouse.rows(f"SELECT id, status, total FROM {table} FINAL ORDER BY id")


@pytest.mark.parametrize("connector, is_wrapped, settings", [
    ("postgresql", False, {}),
    ("postgresql", True, {}),
    ("postgresql", False, {"recordsAt": "/after"}),
    ("postgresql", True, {"recordsAt": ["/payload/after", "/payload/before"]}),
    ("postgresql", True, {"recordsAt": "/payload", "deduplicateMessages": True}),
    ("mysql", False, {}),
    ("oracle", False, {"missingField": "strict"}),
    ("sqlserver", False, {}),
])
def test_a_delete_deletes_in_any_order(pubhouse, broker, clickhouse, connector, is_wrapped,
                                       settings):
    pubhouse.settings.update(settings)
    messages = [{"schema": {"type": "struct"}, "payload": each} if is_wrapped else each
                for each in events(connector=connector)]
    paste(pubhouse, clickhouse, pubhouse.run("infer", "-", stdin=lines(messages[:3])))
    broker.publish_all([*reversed(messages), b"null"])
    run(pubhouse, broker, clickhouse)
    assert orders(clickhouse) == AT_THE_END
    assert b"/*" not in pubhouse.run("infer", "-", stdin=lines(messages)).stdout


def test_the_settings_own_columns_serve(pubhouse, broker, clickhouse):
    pubhouse.settings.update(recordsAt=["/after", "/before"], emptyMessage="drop",
                             columns={"op": "message:/op", "the lsn": "message:/source/lsn"})
    snapshot = {**events()[0], "source": {"lsn": None}}
    broker.publish_all([*events()[1:], snapshot])
    assert paste(pubhouse, clickhouse, pubhouse.run("infer", "--sample=8")) == {}
    run(pubhouse, broker, clickhouse)
    assert orders(clickhouse) == AT_THE_END


def record(name, **fields):
    return {"type": "record", "name": name,
            "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


ENVELOPE = record(
    "Envelope",
    before=["null", record("Value", status=["null", "string"], id="int", total=["null", "double"])],
    after=["null", "Value"], op="string", ts_ms=["null", "long"],
    source=record("Source", table="string", ts_ms="long", lsn=["null", "long"]))


@pytest.mark.parametrize("has_file", [False, True], ids=["the topic's schema", "schemaFile alone"])
def test_avro_events(pubhouse, broker, clickhouse, has_file):
    pubhouse.settings["payloadFormat"] = "avro"
    broker.permissions.add(GET_SCHEMA)
    attributes = broker.schemas.add_avro(json.dumps(ENVELOPE)).attributes()
    broker.publish_all([binary(ENVELOPE, each) for each in reversed(events())], attributes)
    if has_file:
        pubhouse.settings["schemaFile"] = pubhouse.folder / "envelope.avsc"
        pubhouse.settings["schemaFile"].write_text(json.dumps(ENVELOPE))
    paste(pubhouse, clickhouse, pubhouse.run("infer", "-" if has_file else "--sample=8"))
    run(pubhouse, broker, clickhouse)
    assert orders(clickhouse) == AT_THE_END


def item(order, line, note=""):
    return {"note": note, "order_id": order, "line": line}


ITEMS = [("c", None, item(1, 1, "a")), ("c", None, item(1, 2, "b")), ("d", item(1, 1), None)]


def test_a_database_gets_a_table_for_each_with_its_own_key(pubhouse, broker, clickhouse):
    messages = events() + events(ITEMS, table="items")
    paste(pubhouse, clickhouse, pubhouse.run("infer", "-", stdin=lines(messages),
                                             clickHouseTable="cdc_{message:/source/table}"))
    pubhouse.settings["routes"] = [{"when": {"message:/source/table": "items"},
                                    "table": "cdc_items"}]
    pubhouse.settings["clickHouseTable"] = "cdc_orders"
    broker.publish_all(messages)
    run(pubhouse, broker, clickhouse)
    assert orders(clickhouse, "cdc_orders") == AT_THE_END
    assert clickhouse.rows("SELECT order_id, line, note FROM cdc_items FINAL") == [(1, 2, "b")]


@pytest.mark.parametrize("key", [{"order_id": 1, "line": 1},
                                 {"schema": {}, "payload": {"order_id": 1, "line": 1}}])
def test_the_ordering_key_names_the_primary_key(cli, broker, key):
    cli.use_pubsub(broker)
    broker.publish(events(ITEMS)[0], ordering_key=json.dumps(key))
    assert b"ORDER BY (`order_id`, `line`)" in cli.run("infer", "--sample=1").stdout


def test_a_delete_that_has_the_whole_row_does_not_give_the_key(cli):
    changes = [("u", row(1, "new", 1.5), row(1, "paid", 1.5)), ("d", row(2, "new"), None)]
    assert b"ORDER BY (`id`)" in cli.call("infer", stdin=lines(events(changes))).stdout


def test_a_key_that_nothing_names_tells_the_new_rows_apart(cli):
    changes = [("r", None, {"order_id": n // 3, "line": n % 3, "qty": n}) for n in range(9)]
    output = cli.call("infer", stdin=lines(events(changes))).stdout
    assert b"ORDER BY (`order_id`, `line`)" in output


def test_a_field_with_the_name_of_a_computed_column_is_in_the_raw_message(cli, clickhouse):
    changes = [("c", None, {"id": 1, "_version": 2, "_is_deleted": True, "_op": "d"})]
    paste(cli, clickhouse, cli.call("infer", stdin=lines(events(changes))))
    assert clickhouse.rows("SELECT id, _raw_message FROM events") == []


def test_a_pointer_into_the_event_is_to_begin_with_message(cli):
    output = cli.run("infer", "-", stdin=lines(events()), columns={"lsn": "/source/lsn"}).stdout
    assert b"ifNull(`lsn`, 0)" in output and b"must then begin with `message:`" in output


def test_settings_that_read_the_row_in_their_own_way_get_only_a_hint(cli):
    output = cli.run("infer", "-", stdin=lines(events()), columns={"id": "/after/id"}).stdout
    assert b"ENGINE = MergeTree" in output and b"recordsAt: [/after, /before]" in output


@pytest.mark.parametrize("connector", POSITIONS)
def test_a_change_is_newer_than_a_snapshot_at_its_place(pubhouse, broker, clickhouse, connector):
    change, snapshot = (events([(op, None, row(1, status, 1.5))], connector)[0]
                        for op, status in (("u", "paid"), ("r", "new")))
    paste(pubhouse, clickhouse, pubhouse.run("infer", "-", stdin=lines(events(CHANGES, connector))))
    for event in change, snapshot:
        assert pubhouse.run("load", "-", stdin=lines([event])).status == 0
    assert orders(clickhouse) == [(1, "paid", 1.5)]
