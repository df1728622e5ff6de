"""Where a column's value comes from: a field, a default, the Pub/Sub message, or `columns`."""

import json
from typing import Any

import pytest

from support.clickhouse import quote_name

PUBLISHED = 1768480496_123456789


def deliver(pubhouse, broker, **settings):
    pubhouse.start(batchRowCount=len(broker.messages), **settings)
    broker.wait_acked()


def refused(clickhouse):
    """The reason for each dead letter, by its id."""
    return {json.loads(raw)["id"]: why for raw, why in clickhouse.dead_letters().items()}


@pytest.mark.parametrize("mode, changes", [
    ("strict", {"soft": None}),
    ("columnDefault", {"given": 7, "soft": 8}),
    ("typeDefault", {"given": 7, "soft": 8, "plain": 0, "list": [0], "pair": [0, None]}),
])
def test_what_a_missing_field_does(pubhouse, broker, clickhouse, mode, changes):
    clickhouse.create_table(
        "id UInt8, given UInt8 DEFAULT 7, soft Nullable(UInt8) DEFAULT 8, plain UInt8,"
        " list Array(UInt8), pair Tuple(a UInt8, b Nullable(UInt8))")
    whole: dict[str, Any] = {"given": 1, "soft": 1, "plain": 1, "list": [1], "pair": [1, 1]}
    gaps: dict[str, Any] = {"given": {}, "soft": {}, "plain": {}, "list": {"list": [None]},
                            "pair": {"pair": {}}}
    broker.publish_all(
        {"id": number, **{key: whole[key] for key in whole if key != name}, **gap}
        for number, (name, gap) in enumerate(gaps.items()))
    deliver(pubhouse, broker, missingField=mode)

    assert clickhouse.rows("SELECT * FROM events ORDER BY id",
                           output_format_json_named_tuples_as_objects=0) == [
        (number, *{**whole, name: changes[name]}.values())
        for number, name in enumerate(gaps) if name in changes]
    reasons = refused(clickhouse)
    assert sorted(reasons) == [number for number, name in enumerate(gaps) if name not in changes]
    assert all(f'column "{list(gaps)[number]}"' in why for number, why in reasons.items())


def test_an_ephemeral_column_feeds_an_aggregate_state(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt8, amount UInt32 EPHEMERAL,"
        " total AggregateFunction(sum, UInt32) DEFAULT initializeAggregation('sumState', amount),"
        " top AggregateFunction(max, UInt32)"
        " MATERIALIZED initializeAggregation('maxState', amount)")
    broker.publish_all([{"id": 1, "amount": 30, "total": "ignored"}, {"id": 2, "amount": 12},
                        {"id": 3}])
    deliver(pubhouse, broker)
    assert clickhouse.rows("SELECT count(), sumMerge(total), maxMerge(top) FROM events") == [
        (3, 42, 30)]


def test_a_column_that_json_cannot_fill_ends_start_up(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8, visitors AggregateFunction(uniq, UInt64)")
    process = pubhouse.run("run")
    assert process.status != 0
    assert "visitors" in process.stderr and "DEFAULT" in process.stderr


def test_odd_names_are_only_names(pubhouse, broker, clickhouse):
    table = "odd `table`; \\ é?&{a:b}%41"
    names = ["a b", "a`b", "a\\b", "a'\"b", "a\nb\t", "città", "a.b", "select", "1", "{x:UInt8}",
             "a) VALUES (1) --", "/a~0"]
    clickhouse.create_table(", ".join(f"{quote_name(name)} UInt8 DEFAULT 99" for name in names),
                            name=table)
    broker.publish_all([{name: number for number, name in enumerate(names)}, {}])
    deliver(pubhouse, broker, clickHouseTable=table.replace("{", "{{").replace("}", "}}"))
    assert sorted(clickhouse.rows(f"SELECT * FROM {quote_name(table)}")) == [
        tuple(range(len(names))), (99,) * len(names)]


@pytest.mark.parametrize("flatten", [1, 0])
def test_nested_takes_an_array_of_objects(pubhouse, broker, clickhouse, flatten):
    clickhouse.execute("CREATE TABLE events (id UInt8, n Nested(a UInt8, b Nullable(String)))"
                       " ORDER BY id", flatten_nested=flatten)
    broker.publish_all([{"id": 1, "n": [{"b": "x", "a": 1}, {"a": 2}]}, {"id": 2}])
    deliver(pubhouse, broker)
    assert clickhouse.rows("SELECT n.a, n.b FROM events ORDER BY id") == [
        ([1, 2], ["x", None]), ([], [])]


def test_nested_arrays_must_be_equally_long(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8, n Nested(a UInt8, b String)")
    broker.publish_all([{"id": 1, "n.a": [1], "n.b": ["x"]}, {"id": 2, "n.a": [1], "n.b": []}])
    deliver(pubhouse, broker)
    assert clickhouse.rows("SELECT * FROM events") == [(1, [1], ["x"])]
    assert "length" in refused(clickhouse)[2]


@pytest.mark.parametrize("types, stored", [
    (("String", "DateTime64(6)", "Map(LowCardinality(String), String)"),
     (str, "2026-01-15 12:34:56.123456", {"kind": 'a"b'})),
    (("UInt64", "DateTime('Asia/Tokyo')", "String"),
     (int, "2026-01-15 21:34:56", '{"kind":"a\\"b"}')),
])
def test_metadata_comes_from_the_message_and_not_its_fields(pubhouse, broker, clickhouse, types,
                                                            stored):
    clickhouse.create_table("_message_id {}, _publish_time {}, _attributes {},".format(*types)
                            + " _ordering_key String, _raw_message String")
    payload = '{ "_message_id": "1", "_ordering_key": "field" }\n'
    message = broker.publish(payload.encode(), {"kind": 'a"b'}, ordering_key="key",
                             publish_time_ns=PUBLISHED)
    deliver(pubhouse, broker)
    id_type, time, attributes = stored
    assert clickhouse.rows("SELECT * FROM events") == [
        (id_type(message.id), time, attributes, "key", payload)]


def test_columns_gives_other_sources(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt8, user UInt64, whole_user String, tag String DEFAULT 'none', odd Nullable(Int8),"
        " version UInt16, region Nullable(String), _message_id String")
    fields: dict[str, Any] = {"user": {"id": 7}, "tags": ["x", "y"], "a/b": {"~": -1},
                              "key": "own", "version": 9}
    broker.publish({"id": 1, **fields}, {"v": "3", "region": "eu"})
    broker.publish({"id": 2, "user": {"id": "8"}, "tags": ["x"], "key": ""}, {"v": "4"})
    broker.publish({"id": 3, **fields}, {"v": "three"})
    broker.publish({"id": 4, **fields})
    broker.publish({"id": 5, **fields, "user": 7}, {"v": "3"})
    deliver(pubhouse, broker, columns={
        "user": "/user/id", "whole_user": "/user", "tag": "/tags/1", "odd": "/a~1b/~0",
        "version": "attribute:v", "region": "attribute:region", "_message_id": "/key"})

    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (1, 7, '{"id":7}', "y", -1, 3, "eu", "own"),
        (2, 8, '{"id":"8"}', "none", None, 4, None, "")]
    reasons = refused(clickhouse)
    assert "three" in reasons[3] and 'attribute "v" is missing' in reasons[4]
    assert 'column "user"' in reasons[5]


@pytest.mark.parametrize("column", ["absent", "computed"])
def test_a_source_for_a_column_that_is_not_written_ends_start_up(pubhouse, clickhouse, column):
    clickhouse.create_table("id UInt8, computed UInt8 MATERIALIZED id")
    process = pubhouse.run("run", columns={column: "/a"})
    assert process.status != 0
    assert column in process.stderr and "`columns`" in process.stderr


def test_a_thousand_columns(pubhouse, broker, clickhouse):
    names = [f"a_column_with_a_rather_long_name_{number}" for number in range(1000)]
    clickhouse.create_table(", ".join(f"{name} UInt16 DEFAULT 5000" for name in names),
                            engine="Memory")
    numbers = list(enumerate(names))
    broker.publish_all([{name: number for number, name in reversed(numbers)},
                        {name: number for number, name in numbers[::2]}])
    deliver(pubhouse, broker)
    assert sorted(clickhouse.rows("SELECT * FROM events")) == [
        tuple(range(1000)), tuple(5000 if number % 2 else number for number in range(1000))]
