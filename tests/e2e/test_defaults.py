"""The columns that the server fills, on servers with and without the newest format."""

import signal
from random import Random

import pytest

from support.findings import findings, statements
from support.network import Reply
from support.proxy import any_request, drop_settings, lose_reply, server_error
from support.random_types import literal
from support.waiting import wait_until
from test_types import EXAMPLES, has_type, printed_row

THREE = "id UInt64, value UInt32 DEFAULT 3, a UInt8 DEFAULT 1, b UInt8 DEFAULT 2"
NO_GRANT = ("w: Not enough privileges. To execute this query, it's necessary to have the grant"
            " CREATE TEMPORARY TABLE ON *.*. (ACCESS_DENIED)")
DEFAULTS_FORMAT = "RowBinaryWithNamesAndTypesAndDefaults"


def as_older_server(request, forward):
    """Plays a server from before the format that has both a type header and DEFAULT markers."""
    def forget(data):
        return data.replace(DEFAULTS_FORMAT.encode(), b"X" * len(DEFAULTS_FORMAT))

    request.params = {name: forget(value.encode()).decode()
                      for name, value in request.params.items()}
    request.body = forget(request.body)
    reply = forward(request)
    return Reply(reply.status, forget(reply.body), reply.headers)


@pytest.fixture(params=["current", "older"])
def either_server(request, proxy):
    if request.param == "older":
        proxy.inject(as_older_server, any_request)


@pytest.fixture
def older_server(proxy):
    proxy.inject(as_older_server, any_request)


def uses_input(request):
    return request.is_insert and "input(" in request.sql


def test_the_server_fills_its_columns(pubhouse, broker, proxy, clickhouse, either_server):
    clickhouse.create_table(
        "id UInt64, a UInt64 DEFAULT id + 100, b Nullable(String) DEFAULT 'b',"
        " seed UInt8 EPHEMERAL 5, c UInt16 DEFAULT seed * 2, m UInt64 MATERIALIZED a + 1,"
        " alias UInt64 ALIAS id")
    broker.publish_all([
        {"id": 0}, {"id": 1, "a": 0}, {"id": 2, "a": None, "b": None}, {"id": 3, "b": "given"},
        {"id": 4, "seed": 9}, {"id": 5, "a": 1, "b": "", "seed": 1, "c": 7, "m": 0, "alias": 0},
        {"id": 6}])
    pubhouse.start(batchRowCount=7)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, a, b, c, m FROM events ORDER BY id") == [
        (0, 100, "b", 10, 101), (1, 0, "b", 10, 1), (2, 102, None, 10, 103),
        (3, 103, "given", 10, 104), (4, 104, "b", 18, 105), (5, 1, "", 7, 2),
        (6, 106, "b", 10, 107)]
    assert all("WithNamesAndTypes" in request.sql for request in proxy.inserts())


def test_a_row_may_be_nothing_but_defaults(pubhouse, broker, clickhouse, either_server):
    clickhouse.create_table("id UInt64 DEFAULT 7, text String DEFAULT 'x'")
    broker.publish_all([{}, {"id": 1}, {}])
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [(1, "x"), (7, "x"), (7, "x")]


def test_mixed_defaults_survive_lost_replies_and_a_bad_row(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, a UInt8 DEFAULT 1, b UInt8 DEFAULT 2,"
                            " CONSTRAINT not_13 CHECK id != 13", deduplicating=True)
    proxy.inject(lose_reply, times=2)
    proxy.inject(as_older_server, any_request)
    variants: list[dict[str, int]] = [{}, {"a": 5}, {"b": 6}, {"a": 5, "b": 6}]
    broker.publish_all({"id": number, **variants[number % 4]} for number in range(40))
    pubhouse.start(batchRowCount=40)
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (number, variants[number % 4].get("a", 1), variants[number % 4].get("b", 2))
        for number in range(40) if number != 13]
    assert len(clickhouse.dead_letters()) == 1


def test_a_changed_type_is_never_misread(pubhouse, broker, clickhouse, either_server):
    clickhouse.create_table("id UInt64, value UInt32 DEFAULT 3")
    process = pubhouse.start(windowSeconds=None, batchRowCount=3, schemaRefreshSeconds=0)
    broker.publish_all([{"id": 1, "value": 7}, {"id": 2}])
    process.wait_received(2)
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN value Float32 DEFAULT 3")
    broker.publish({"id": 3, "value": 1000})
    broker.wait_acked()
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == [7, 3, 1000]


def test_a_profile_cannot_turn_defaults_into_zeros(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, value UInt8 DEFAULT 9")
    clickhouse.add_user("odd", settings={
        "input_format_defaults_for_omitted_fields": 0, "input_format_with_names_use_header": 0,
        "describe_compact_output": 1, "send_progress_in_http_headers": 1})
    pubhouse.start(batchRowCount=2, clickHouseUsername="odd")
    broker.publish_all([{"id": 1}, {"id": 2, "value": 2}])
    broker.wait_acked()
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == [9, 2]


# ---- Many optional columns, without the newest format ----

# A column, a value for it, and its default in a row.
TEN = {
    "name": ("LowCardinality(String) DEFAULT 'it''s'", "given", lambda row: "it's"),
    "type": ("Enum8('a' = 1, 'b' = 2, 'c' = 3) DEFAULT 'b'", "c", lambda row: "b"),
    "next": ("UInt64 DEFAULT `the id` + 1", 0, lambda row: row["the id"] + 1),
    "the id": ("UInt64 DEFAULT id", 5, lambda row: row["id"]),
    "maybe": ("Nullable(String) DEFAULT 'there'", None, lambda row: "there"),
    "list": ("Array(UInt8) DEFAULT [1, 2]", [], lambda row: [1, 2]),
    "labels": ("Map(String, String) DEFAULT map('a', name)", {}, lambda row: {"a": row["name"]}),
    "twice": ("UInt64 DEFAULT 2 * `the id`", 1, lambda row: 2 * row["the id"]),
    "small": ("UInt8 DEFAULT id", 7, lambda row: row["id"] % 256),
    "table": ("Bool DEFAULT true", False, lambda row: True),
}
TEN_COLUMNS = ", ".join(f"`{name}` {definition}" for name, (definition, *_) in TEN.items())


def with_some_of_ten(count):
    random = Random(1)
    return [{"id": number, **{name: value for name, (_, value, _) in TEN.items()
                              if random.random() < 0.5}} for number in range(count)]


def completed(message):
    row = dict(message)
    for name in ("the id", *TEN):
        row.setdefault(name, TEN[name][2](row))
    return (row["id"], *map(row.get, TEN))


@pytest.mark.parametrize("settings", [{}, {"allow_experimental_analyzer": 0}],
                         ids=["analyzer", "old analyzer"])
def test_ten_optional_columns_make_one_insert(pubhouse, broker, proxy, clickhouse, either_server,
                                              settings):
    if settings and clickhouse.version >= (26, 9):
        pytest.skip("the old analyzer is gone")
    clickhouse.create_table(f"id UInt64, {TEN_COLUMNS}")
    broker.publish_all(messages := with_some_of_ten(1000))
    pubhouse.start(batchRowCount=1000, windowSeconds=None, clickHouseSettings=settings)
    broker.wait_acked()
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == list(map(completed, messages))
    assert len(proxy.inserts()) == 1


@pytest.mark.parametrize("kind", ["MATERIALIZED", "ALIAS"])
@pytest.mark.parametrize("columns", [THREE, "id UInt64, a UInt8 DEFAULT 1"], ids=["many", "few"])
def test_a_default_may_read_a_computed_column(pubhouse, broker, clickhouse, either_server, columns,
                                              kind):
    clickhouse.create_table(f"{columns}, m UInt8 {kind} a + 1, c UInt8 DEFAULT m * 10")
    broker.publish_all([{"id": 1}, {"id": 2, "a": 4}, {"id": 3, "c": 7}])
    pubhouse.start(batchRowCount=3)
    broker.wait_acked()
    assert clickhouse.rows("SELECT m, c FROM events ORDER BY id") == [(2, 20), (5, 50), (2, 7)]


@pytest.mark.parametrize("check, bad", [
    ("CONSTRAINT c CHECK id % 100 != 13", range(13, 300, 100)),
    ("CONSTRAINT c CHECK next != 13", [12]),
    ("inverse Int8 DEFAULT intDiv(1, id - 13)", [13])], ids=["plain", "computed", "throwing"])
def test_a_lost_reply_repeats_nothing_and_bad_rows_are_found(pubhouse, broker, proxy, clickhouse,
                                                             check, bad):
    clickhouse.create_table(
        f"id UInt64, next UInt64 DEFAULT id + 1, a UInt8 DEFAULT 1,"
        f" at DateTime64(9) DEFAULT now64(9), {check}", deduplicating=True)
    proxy.inject(lambda request, forward: None if (reply := forward(request)).status == 200 and
                 sum(each.written_rows > 0 for each in proxy.inserts()) == 1 else reply)
    proxy.inject(as_older_server, any_request)
    broker.publish_all({"id": number, **({"a": 9} if number % 2 else {})} for number in range(300))
    pubhouse.start(batchRowCount=300, windowSeconds=None)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, next, a FROM events ORDER BY id") == [
        (number, number + 1, 9 if number % 2 else 1) for number in range(300) if number not in bad]
    assert len(clickhouse.dead_letters()) == len(bad)
    stored = [request.token for request in proxy.inserts() if request.written_rows]
    assert len(stored) == len(set(stored)) + 1 and all(map(uses_input, proxy.inserts()))


@pytest.mark.parametrize("change, values", [
    ("MODIFY COLUMN value Float32 DEFAULT 3", [1000, 3]),
    ("MODIFY COLUMN value String DEFAULT 'none'", ["1000", "none"]),
    ("MODIFY COLUMN value UInt8 DEFAULT 3", [3]),  # a cast would make 232 of the 1000
    ("MODIFY COLUMN value DEFAULT 4", [1000, 4]),
    ("DROP COLUMN a", [1000, 3])], ids=["float", "string", "narrower", "default", "dropped"])
@pytest.mark.parametrize("described_since", [False, True])
def test_an_alter_that_overtakes_an_insert(pubhouse, broker, proxy, clickhouse, change, values,
                                           described_since):
    clickhouse.create_table(THREE)
    gate = proxy.hold(times=1, then=server_error(202) if described_since else None)
    proxy.inject(as_older_server, any_request)
    process = pubhouse.start(batchRowCount=2, schemaRefreshSeconds=1 if described_since else 0)
    broker.publish_all([{"id": 1, "value": 1000}, {"id": 2}])
    wait_until(lambda: gate.arrived)
    clickhouse.execute(f"ALTER TABLE events {change}")
    if described_since:
        process.wait_event("has changed|schema changed")
    gate.open()
    broker.wait_acked()
    assert uses_input(gate.arrived[0])
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == values
    assert len(clickhouse.dead_letters()) == 2 - len(values)


def test_every_type_may_be_given_or_left_to_its_default(pubhouse, broker, proxy, clickhouse,
                                                        older_server):
    names, values, texts, _ = zip(*(each for each in EXAMPLES if has_type(clickhouse, each[0])))
    clickhouse.create_table("id UInt8, " + ", ".join(
        f"given{i} {name} EPHEMERAL defaultValueOfTypeName({literal(name)}),"
        f" c{i} {name} DEFAULT given{i}" for i, name in enumerate(names)))
    for number, prefix in enumerate(["c", "given"]):
        fields = ", ".join(f'"{prefix}{i}": {value}' for i, value in enumerate(values))
        broker.publish(f'{{"id": {number}, {fields}}}'.encode())
    pubhouse.start(batchRowCount=2, clickHouseSettings=clickhouse.experiments)
    broker.wait_acked()
    assert list(map(uses_input, proxy.inserts())) == [True]
    for number in range(2):
        assert printed_row(clickhouse, names, number) == dict(zip(names, texts))


def test_neither_a_profile_nor_a_gateway_cuts_the_select_short(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(THREE, deduplicating=True)
    clickhouse.add_user("limited", settings={"limit": 1})
    proxy.inject(lambda request, forward: drop_settings(request, forward) and None, times=1)
    proxy.inject(lambda request, forward: drop_settings(
        request, lambda request: as_older_server(request, forward)), any_request)
    pubhouse.start(batchRowCount=3, clickHouseUsername="limited")
    broker.publish_all([{"id": 1}, {"id": 2, "value": 5}, {"id": 3, "a": 1}])
    broker.wait_acked()
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == [3, 5, 3]
    assert list(map(uses_input, proxy.inserts())) == [True, True]


def test_a_user_without_the_grant_is_told_and_still_served(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table(THREE)
    clickhouse.add_user("w", grants=["INSERT ON *.*"])
    if clickhouse.version >= (26, 6):  # which asks for no grant
        proxy.inject(server_error(497, NO_GRANT), uses_input)
    proxy.inject(as_older_server, any_request)
    pubhouse.settings["clickHouseUsername"] = "w"
    warning, = findings(pubhouse.run("check"), "warning", "each combination")
    assert statements(warning) == ["GRANT CREATE TEMPORARY TABLE ON *.* TO `w`;"]
    pubhouse.start(batchRowCount=2)
    broker.publish_all([{"id": 1}, {"id": 2, "value": 5}])
    broker.wait_acked()
    assert clickhouse.column("SELECT value FROM events ORDER BY id") == [3, 5]


def test_the_grant_may_go_and_come_back(pubhouse, broker, proxy, clickhouse):
    def inserts_by_select():
        broker.publish({"id": 1})
        broker.wait_acked()
        return uses_input(proxy.inserts()[-1])

    is_revoked = False
    clickhouse.create_table(THREE)
    proxy.inject(server_error(497, NO_GRANT), lambda request: is_revoked and uses_input(request))
    proxy.inject(as_older_server, any_request)
    process = pubhouse.start(batchRowCount=1)
    assert inserts_by_select()
    is_revoked = True
    assert not inserts_by_select()
    is_revoked = False
    process.signal(signal.SIGHUP)
    process.wait_until(inserts_by_select, "the SELECT to be used again")
    assert set(clickhouse.column("SELECT value FROM events")) == {3}
