"""`unknownFields: addColumn`: which columns are added, and which records fail instead."""

import pytest

from support.changes import is_alter, types
from support.patterns import find
from support.proxy import lose_reply, server_error
from support.waiting import stays, wait_until


def statement_in(error):
    return find("ALTER TABLE .*", error)[0]


@pytest.fixture(autouse=True)
def table(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    pubhouse.settings["unknownFields"] = "addColumn"


def test_the_records_of_a_batch_choose_the_types_together(pubhouse, broker, proxy, clickhouse):
    broker.publish_all([
        {"id": 1, "n": 1, "x": 1, "ok": True, "mixed": 1, "never": None, "later": []},
        {"id": 2, "x": 0.00004, "at": "2026-01-15T12:00:00.123456789Z", "mixed": True, "no": {}},
        {"id": 3, "text": "", "later": [1, None], "user": {"name": "Ada"}},
    ])
    process = pubhouse.start(batchRowCount=3, windowSeconds=60)
    broker.wait_acked()
    assert types(clickhouse) == {
        "id": "UInt64", "n": "Nullable(Int64)", "x": "Nullable(Float64)", "ok": "Nullable(Bool)",
        "mixed": "Nullable(String)", "at": "Nullable(DateTime64(9))", "text": "Nullable(String)",
        "later": "Array(Nullable(Int64))",
        "user": "JSON" if clickhouse.version >= (25, 3) else "Nullable(String)"}
    assert clickhouse.rows("SELECT x, mixed, toString(at), text FROM events ORDER BY id") == [
        (1, "1", None, None), (0.00004, "true", "2026-01-15 12:00:00.123456789", None),
        (None, None, None, "")]
    assert len([each for each in proxy.requests if is_alter(each)]) == 1
    assert process.metrics()["columns-added"] == 8
    assert not process.events(level="warn")


@pytest.mark.parametrize("first, later, stored", [
    ("1", "1.5", "1.5"),
    ("1", "18446744073709551616", "18446744073709551616"),
    ("1", '"007"', "007"),
    ("0.5", "9007199254740993", "9007199254740993"),
    ("0.5", "0.12345678901234567891", "0.12345678901234567891"),
    ("true", "2", "2"),
    ("1", '"+15551234567"', "+15551234567"),
    ("1", '"12e3"', "12e3"),
    ("[[1]]", "[null]", "[null]"),
    ('"2290-12-31T23:59:59Z"', '"2026-01-15T12:00:00.123456789Z"',
     "2026-01-15T12:00:00.123456789Z"),
    ("[1]", "[1.5]", "[1.5]"),
    ("[1]", '"a"', "a"),
    ('"2026-01-15T12:00:00Z"', '"2026-01-15T12:00:00.1234567891Z"',
     "2026-01-15T12:00:00.1234567891Z"),
])
def test_a_value_that_would_lose_digits_fails_with_its_alter_even_after_a_restart(
        pubhouse, broker, clickhouse, first, later, stored):
    broker.publish(f'{{"id": 1, "v": {first}}}')
    process = pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    process.stop()
    broker.publish(f'{{"id": 2, "v": {later}}}')
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    clickhouse.execute(statement_in(error))
    assert pubhouse.run("replay").status == 0
    assert clickhouse.rows("SELECT toString(v) FROM events ORDER BY id")[1] == (stored,)


def test_the_alters_for_two_numbers_may_be_run_in_any_order(pubhouse, broker, clickhouse):
    pubhouse.start(batchRowCount=1)
    for number, value in enumerate([1, 1.5, 2**64 - 1]):
        broker.publish({"id": number, "v": value})
        broker.wait_acked()
    for error in sorted(clickhouse.dead_letters().values(), key=lambda each: "1.5" not in each):
        assert "if its type is still that" in error
        clickhouse.execute(statement_in(error))
        pubhouse.run("replay")
    assert clickhouse.rows("SELECT DISTINCT toString(v) FROM events ORDER BY id") == [
        ("1",), ("1.5",), (str(2**64 - 1),)]


def test_the_alter_for_a_column_that_a_view_reads_says_so(pubhouse, broker, clickhouse):
    clickhouse.execute("ALTER TABLE events ADD COLUMN v Int64 COMMENT 'type guessed by pubhouse'")
    clickhouse.execute("CREATE MATERIALIZED VIEW copy ENGINE = Memory AS SELECT id, v FROM events")
    broker.publish({"id": 1, "v": 19.99})
    pubhouse.start(batchRowCount=1, unknownFields="warn")
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert "a view may read it, and would round" in error


def test_a_map_gets_wider_values(pubhouse, broker, clickhouse):
    clickhouse.execute("ALTER TABLE events ADD COLUMN v Map(String, Int64)"
                       " COMMENT 'type guessed by pubhouse'")
    broker.publish({"id": 1, "v": {"a": 1.5}})
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert error.endswith("Map(String, Nullable(Decimal(38, 18)))")


def test_a_record_whose_members_are_promoted_stays_a_tuple(pubhouse, broker, clickhouse):
    clickhouse.execute("ALTER TABLE events ADD COLUMN v Tuple(Int32 Int32, x Array(Float32))"
                       " COMMENT 'type guessed by pubhouse'")
    broker.publish({"id": 1, "v": {"Int32": 2**40, "x": [0.123456789012]}})
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    clickhouse.execute(statement_in(error))
    assert pubhouse.run("replay").status == 0
    assert clickhouse.rows("SELECT v.Int32, v.x FROM events") == [(2**40, [0.123456789012])]


def test_names_that_only_resemble_reserved_ones_get_columns(pubhouse, broker, clickhouse):
    record = dict.fromkeys(["id", "__table", "_partner", "price (net)", "shoe.sizes"], 1)
    broker.publish(record)
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    assert set(types(clickhouse)) == set(record)


def test_the_log_has_the_alter_for_a_new_member(pubhouse, broker, clickhouse):
    clickhouse.execute("ALTER TABLE events ADD COLUMN u Tuple(n String)")
    process = pubhouse.start(batchRowCount=1)
    for number in range(3):
        broker.publish({"id": number, "u": {"n": "a", "age": number}})
        broker.wait_acked()
    assert ['unknown fields: "u.age"' in each for each in clickhouse.dead_letters().values()] == [
        True] * 3
    clickhouse.execute(wait_until(lambda: process.events(msg="unknown field"))[0]["fix"])
    assert pubhouse.run("replay").status == 0
    assert clickhouse.rows("SELECT u.age FROM events ORDER BY id") == [(0,), (1,), (2,)]


def test_a_unit_in_brackets_is_no_function(pubhouse, broker, clickhouse):
    broker.publish({"id": 1, "weight(kg)": 2, "share(%)": 3})
    pubhouse.start()
    broker.wait_acked()
    assert clickhouse.rows("SELECT `weight(kg)`, `share(%)` FROM events") == [(2, 3)]


def test_a_column_that_a_person_has_made_still_rounds(pubhouse, broker, clickhouse):
    clickhouse.execute("ALTER TABLE events ADD COLUMN total Decimal(9, 2)")
    broker.publish({"id": 1, "total": 1.005})
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    assert clickhouse.value("SELECT toString(total) FROM events") == "1.01"


def test_fields_that_are_read_in_part_or_kept_whole_get_columns(pubhouse, broker, clickhouse):
    clickhouse.execute("ALTER TABLE events ADD COLUMN _raw_message String, ADD COLUMN uid String")
    broker.publish({"id": 1, "kind": "a", "user": {"id": "u"}, "page": {"path": "/", "n": 2},
                    "cents": "B88="}, {"region": "eu"})
    pubhouse.start(batchRowCount=1, routes=[{"when": {"/kind": "b"}, "drop": True}], columns={
        "uid": "/user/id", "path": "/page/path", "region": "attribute:region",
        "absent": "/nothing", "total": {"from": "/cents", "as": "base64Decimal", "scale": 2}})
    broker.wait_acked()
    assert set(types(clickhouse)) == {"id", "_raw_message", "uid", "kind", "page", "path", "region",
                                      "total"}
    assert clickhouse.rows("SELECT kind, uid, path, region, toString(total) FROM events") == [
        ("a", "u", "/", "eu", "19.99")]


@pytest.mark.parametrize("record, error", [
    ({"a": 1, "b": 2, "c": 3}, 'field "c": the table has as many as maxColumns allows'),
    ({"a": 1, "": 2}, "no column can have that name"),
    ({"a": 1, "x" * 101: 2}, "no column can have that name"),
    ({"a": 1, "_row_exists": 2}, "no column can have that name"),
    ({"a": 1, "__table1.id": 2}, "no column can have that name"),
    ({"a": 1, "toString(id)": 2}, "a function's result"),
    ({"a": 1, "e.size0": 2}, "a part of a column"),
    ({"a": 1, "_message_id": "7"}, "the column of that name is not filled from it"),
    ({"a": 1, "twice": 4}, "the column of that name is not filled from it"),
    ({"a": 1, "t": {"known": 1, "other": 2}}, 'unknown fields: "t.other"'),
    ({"a": 1, "d": {"known": 1, "other": 2}}, 'unknown fields: "d.other"'),
    ({"a": 1, "d": {"known": 1}, "d.known": 2}, 'two fields for the column "d.known"'),
    ({"a": 1, "d": [1]}, "a part of a column"),
    ({"a": 1, "d": "text"}, "a part of a column"),
    ({"a": 1, "t.other": 2}, "a part of a column"),
])
def test_a_record_that_cannot_be_stored_whole_fails_and_adds_nothing(pubhouse, broker, clickhouse,
                                                                     record, error):
    clickhouse.execute("ALTER TABLE events ADD COLUMN twice UInt64 MATERIALIZED 2 * id,"
                       " ADD COLUMN t Tuple(known Nullable(Int8)),"
                       " ADD COLUMN `d.known` Nullable(Int8)")
    before = types(clickhouse)
    broker.publish_all([{"id": 1, **record}, {"id": 2, "t": {"other": None}, "twice": None}])
    pubhouse.start(batchRowCount=1, maxColumns=6)
    broker.wait_acked()
    found, = clickhouse.dead_letters().values()
    assert error in found
    assert (types(clickhouse), clickhouse.ids()) == (before, [2])


@pytest.mark.parametrize("query, banned", [
    ("SELECT id, 'x' AS kind FROM events WHERE kind = 'x'", {"kind"}),
    ("SELECT * FROM events", {"kind"}),
    ("SELECT id, toString(count(*)) AS kind FROM events GROUP BY id", {"kind"}),
    ("SELECT id, toString(tuple(*)) AS kind FROM events", {"kind", "other"}),
])
def test_no_column_is_added_that_could_change_a_view(pubhouse, broker, clickhouse, query, banned):
    process = pubhouse.start(batchRowCount=1)
    clickhouse.create_table("id UInt64, kind String", "copies")
    clickhouse.execute(f"CREATE MATERIALIZED VIEW copy TO copies AS {query}")
    broker.publish_all([{"id": 1, "kind": "a"}, {"id": 2, "other": 1}, {"id": 3}])
    broker.wait_acked()
    assert set(types(clickhouse)) == {"id", "kind", "other"} - banned
    assert clickhouse.ids("copies") == clickhouse.ids()
    assert process.metrics()["dead-letters-written"] == len(banned)
    for error in clickhouse.dead_letters().values():
        clickhouse.execute(statement_in(error))
    assert pubhouse.run("replay").status == 0
    assert clickhouse.ids() == [1, 2, 3]


@pytest.mark.parametrize("fault", [server_error(517), server_error(242), server_error(497),
                                   lose_reply])
def test_an_alter_that_fails_for_a_while_is_waited_out(pubhouse, broker, proxy, clickhouse, fault):
    proxy.inject(fault, when=is_alter, times=2)
    broker.publish({"id": 1, "new": 2})
    pubhouse.start(batchRowCount=1)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, new FROM events") == [(1, 2)]


def test_an_alter_that_keeps_failing_is_a_stall(pubhouse, broker, proxy, clickhouse):
    proxy.inject(server_error(242), when=is_alter)
    message = broker.publish({"id": 1, "new": 2})
    process = pubhouse.start(batchRowCount=1, maxRetries=1)
    assert "cannot add columns to events" in process.wait_event("stalled: ")["error"]
    stays(lambda: not message.acked and not clickhouse.count(), 0.2)
    proxy.heal()
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, new FROM events") == [(1, 2)]


def test_a_column_that_the_server_refuses_fails_only_its_records(pubhouse, broker, proxy,
                                                                 clickhouse):
    proxy.inject(server_error(44, "Not that one"), when=lambda each: "`f5`" in each.sql)
    broker.publish_all({"id": n, f"f{n}": n} for n in range(8))
    pubhouse.start(batchRowCount=8, windowSeconds=60)
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert 'field "f5": ClickHouse refuses it' in error and "Not that one" in error
    assert clickhouse.ids() == [0, 1, 2, 3, 4, 6, 7]


def test_so_does_one_that_the_server_confirms_and_does_not_add(pubhouse, broker, proxy, clickhouse):
    def skip(request, forward):
        request.body = request.body.replace(b"`f1`", b"`id`")
        return forward(request)

    proxy.inject(skip, when=is_alter)
    broker.publish_all({"id": n, f"f{n}": n} for n in range(3))
    pubhouse.start(batchRowCount=3, windowSeconds=60)
    broker.wait_acked()
    error, = clickhouse.dead_letters().values()
    assert 'field "f1": ClickHouse refuses it' in error
    assert clickhouse.ids() == [0, 2]


def test_the_type_that_another_instance_has_chosen_counts(pubhouse, broker, proxy, clickhouse):
    gate = proxy.hold(when=is_alter)
    broker.publish_all([{"id": 1, "v": 0.5}, {"id": 2, "v": 3}])
    pubhouse.start(batchRowCount=2)
    wait_until(lambda: gate.arrived)
    clickhouse.execute("ALTER TABLE events ADD COLUMN v Nullable(Int64)")
    gate.open()
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, v FROM events") == [(2, 3)]
    assert list(clickhouse.dead_letters()) == [b'{"id": 1, "v": 0.5}']
