"""The log of `run`, its probes and its metrics hold no value from a message, unless logValues."""

import gzip
import json
import re
import socket

import pytest
from grpc import StatusCode

from support.network import Reply, fetch
from support.proxy import answer, any_request, rows_for, server_error
from support.pubsub_wire import varint
from support.random_avro import binary

MAIL = "ann@example.com"
CARD = 4111111111111111
MARKER = re.compile(r"ann@|example\.com|411111", re.IGNORECASE)

# The default in each format, and then the setting.
ways = pytest.mark.parametrize("way", [
    {"logFormat": "text"}, {"logFormat": "json"}, {"logValues": True}],
    ids=["text", "json", "logValues"])


@pytest.fixture(autouse=True)
def settings(pubhouse):
    pubhouse.settings.update(logLevel="debug", metricsListen="127.0.0.1:0")


def page(process, path: str) -> str:
    address = process.wait_event(msg="serving metrics")["address"]
    return fetch(int(address.rpartition(":")[2]), "GET", path).body.decode()


def check_values(process, way) -> None:
    """It stops the process, for the lines that sum up repeats."""
    shown = page(process, "/readyz") + page(process, "/metrics")
    process.stop()
    lines = [line for line in (shown + process.stderr).splitlines() if MARKER.search(line)]
    assert bool(lines) == ("logValues" in way), lines


def check_dead_letters(pubhouse, broker, clickhouse, way, cases, **settings):
    """Each case is a payload, what its line says without values, and whether its reason has one."""
    messages = [broker.publish(payload, {"who": MAIL}, ordering_key=MAIL) for payload, *_ in cases]
    process = pubhouse.start(**way, **settings)
    broker.wait_acked()
    check_values(process, way)
    reasons = clickhouse.dead_letters()
    for message, (_, words, has_value) in zip(messages, cases):
        assert bool(MARKER.search(reasons[message.data])) == has_value, reasons[message.data]
        line, *_ = process.events(msg="dead letter", **{"message-id": message.id})
        if "logValues" in way:
            assert line["error"] == reasons[message.data]
        else:
            assert re.search(words, line["error"]), line
    return process


@ways
def test_json_that_does_not_fit(pubhouse, broker, clickhouse, way):
    clickhouse.create_table(
        "n UInt8, e Enum8('a' = 1), m Map(String, UInt8), k Map(UInt8, UInt8), at DateTime,"
        " t Map(String, Tuple(a UInt8, b UInt8)), inner Tuple(a UInt8), lax UInt8")
    cases = [
        ({"n": MAIL}, r'column "n" \(UInt8\): it is not a number', True),
        ({"n": CARD}, r'column "n" \(UInt8\): .*range', True),
        ({"e": MAIL}, 'column "e"', True),
        ({"m": {MAIL: "x"}}, r"it is in m\.\*", True),
        ({"k": {MAIL: 1}}, 'column "k"', True),
        ({"at": MAIL}, 'column "at"', True),
        ({"t": {MAIL: {"a": "x"}}}, r"it is in t\.\*\.a", True),
        ({"t": {MAIL: {"b": "x"}}}, r"it is in t\.\*\.b", True),
        ({"inner": json.dumps({"a": MAIL})}, r"it is in inner\.a", True),
        ({"t": {MAIL: {"extra": CARD}}}, r'unknown fields: "t\.\*\.extra"', False),
        ({"other": MAIL}, 'unknown fields: "other"', False),
        (f'{{"n": {MAIL}}}'.encode(), "invalid JSON: expected", True),
        (f'{{"n": 1}} {CARD}'.encode(), "invalid JSON", True),
        (json.dumps(MAIL).encode(), "is a string", False),
        (gzip.compress(MAIL.encode(), mtime=0) + MAIL.encode(), "cannot unpack gzip", False)]
    dropped = broker.publish({"lax": MAIL})
    process = check_dead_letters(
        pubhouse, broker, clickhouse, way, cases, missingField="typeDefault",
        unknownFields="deadLetter",
        columns={"lax": {"onError": "missing"}, "inner": {"as": "json"}})
    line, = process.events(msg="value dropped", column="lax", **{"message-id": dropped.id})
    assert (MAIL in line["error"]) == ("logValues" in way)


@ways
def test_attributes_routes_and_raw_text(pubhouse, broker, clickhouse, way):
    clickhouse.create_table("n UInt8", name="events")
    clickhouse.create_table("n UInt8", name="texts")
    cases = [(b"a", 'column "n"', True), (str(CARD).encode(), 'column "n"', True),
             (MAIL.encode(), "no route takes the record: record has a value", True)]
    check_dead_letters(
        pubhouse, broker, clickhouse, way, cases, payloadFormat="raw", clickHouseTable=None,
        routes=[{"when": {"record": "a"}, "table": "events", "columns": {"n": "attribute:who"}},
                {"when": {"record": str(CARD)}, "table": "texts", "columns": {"n": "record"}}])


def test_advice_on_unknown_fields(pubhouse, broker, clickhouse):
    clickhouse.create_table("t Map(String, Tuple(a UInt8))")
    broker.publish({"t": {MAIL: {"a": 1, "card": CARD}}, "mail": MAIL, "more": {MAIL: CARD}})
    process = pubhouse.start()
    process.wait_until(lambda: len(process.events("ALTER TABLE", msg="unknown field")) == 3)
    check_values(process, {})


def avro_record(n: str = "int", item: str = "int", choice: object = None) -> dict[str, object]:
    return {"type": "record", "name": "R", "fields": [
        {"name": "n", "type": n}, {"name": "m", "type": {"type": "map", "values": item}},
        {"name": "e", "type": choice or {"type": "enum", "name": "E", "symbols": ["a"]}}]}


GOOD: dict[str, object] = {"n": 1, "m": {}, "e": "a"}
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
message M { int32 n = 1; map<string, int32> m = 2; E e = 3; google.protobuf.Timestamp at = 4;
            map<int64, M> cards = 5; map<string, M> ms = 6; enum E { a = 0; } }"""


def sized(field: int, content: bytes) -> bytes:
    return bytes([field << 3 | 2, len(content)]) + content


ENCODED = {
    ("avro", "binary"): [
        (binary(avro_record(n="long"), {**GOOD, "n": CARD}), r"\$\.n: .*32 bits", True),
        (binary(avro_record(item="long"), {**GOOD, "m": {MAIL: CARD}}), r"\$\.m\.\*: ", True),
        (binary(avro_record(choice="long"), {**GOOD, "e": CARD}), r"\$\.e: .*no such index", True),
        (b"\2" + varint(2 * CARD), r"\$\.m: .*count", True)],
    ("avro", "json"): [
        (dict(GOOD, n=MAIL), r"\$\.n: the value is not", True),
        (dict(GOOD, m={MAIL: CARD}), r"\$\.m\.\*: .*32 bits", True),
        (dict(GOOD, e=MAIL), r"\$\.e: .*not a symbol", True),
        (MAIL.encode(), "invalid JSON", False)],
    ("protobuf", "binary"): [
        (sized(6, sized(1, MAIL.encode()) + sized(2, b"\x0a\0")),
         r"\$\.ms\.\*\.n: .*wire type", True),
        (sized(5, b"\x08" + varint(CARD) + sized(2, b"\x0a\0")), r"\$\.cards\.\*\.n: ", True),
        (sized(4, b"\x08" + varint(CARD)), r"\$\.at: a Timestamp is outside", True)],
    ("protobuf", "json"): [
        ({"n": MAIL}, r"\$\.n: expected int32", True),
        ({"m": {MAIL: CARD}}, r"\$\.m\.\*: expected int32", True),
        ({"cards": {MAIL: 1}}, r"\$\.cards\.\*: expected int64", True),
        ({"e": MAIL}, r"\$\.e: expected", True),
        ({"at": MAIL}, r"\$\.at: expected a Timestamp", True)]}


@ways
@pytest.mark.parametrize("form, encoding", ENCODED)
def test_avro_and_protobuf(pubhouse, broker, clickhouse, tmp_path, way, form, encoding):
    clickhouse.create_table("n Int32")
    (tmp_path / "schema").write_text(json.dumps(avro_record()) if form == "avro" else PROTO)
    check_dead_letters(pubhouse, broker, clickhouse, way, ENCODED[form, encoding],
                       payloadFormat=form, payloadEncoding=encoding, schemaFile="schema")


@ways
def test_rows_that_the_server_rejects(pubhouse, broker, clickhouse, way):
    clickhouse.create_table(
        "a String DEFAULT '', b String DEFAULT '', s String DEFAULT '1', u String DEFAULT '1',"
        " v String DEFAULT '1', n UInt8 MATERIALIZED toUInt8(s), o UInt8 MATERIALIZED toUInt8(u),"
        " CONSTRAINT no_a CHECK a = '', CONSTRAINT no_b CHECK b = ''")
    clickhouse.execute("CREATE MATERIALIZED VIEW numbers ENGINE = Memory"
                       " AS SELECT toUInt16(v) AS number FROM events")
    imitation = f"x (MEMORY_LIMIT_EXCEEDED) (version 1) while pushing to view {MAIL}"
    cases = [({"a": MAIL}, r"469.*no_a", True),
             ({"b": f"{MAIL} Constraint `{CARD}` {imitation}"}, r"469.*no_b", True),
             ({"s": f"{MAIL} {imitation}"},
              r"CANNOT_PARSE_TEXT\), function toUInt8, column s", True),
             ({"u": MAIL}, "function toUInt8, column u", True),
             ({"v": MAIL}, "view .*numbers", True)]
    check_dead_letters(pubhouse, broker, clickhouse, way, cases, batchRowCount=1)


def test_the_search_for_a_constraint_and_the_trial_of_views(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("s String, v String, CONSTRAINT empty CHECK s = ''")
    clickhouse.execute("CREATE MATERIALIZED VIEW numbers ENGINE = Memory"
                       " AS SELECT toUInt16(v) AS number FROM events")
    proxy.inject(quote_body(502), when=lambda request: "toUInt8(ifNull(" in request.sql)
    proxy.inject(quote_body(502), times=1,
                 when=lambda request: "FORMAT Null" in request.sql and b"ann@" in request.body)
    broker.publish_all([{"s": MAIL if i == 3 else "", "v": MAIL if i == 90 else "1"}
                        for i in range(100)])
    process = pubhouse.start(batchRowCount=100)
    broker.wait_acked()
    check_values(process, {})
    assert process.events("cannot search .* HTTP status 502")
    assert process.events("write failed.* HTTP status 502")
    assert process.events("view .*numbers.*CANNOT_PARSE_TEXT", msg="dead letter")
    assert all(map(MARKER.search, clickhouse.dead_letters().values()))


def quote_body(status: int):
    """As chproxy does."""
    return lambda request, forward: Reply(status, b"cannot reach it; query: " + request.body[-150:])


@ways
@pytest.mark.parametrize("fault, words", [
    (quote_body(429), "HTTP status 429"), (answer(503, "no example.com"), "HTTP status 503"),
    (server_error(9999, MAIL), "Code: 9999"),
    (server_error(241, f"'{MAIL}': while executing 'FUNCTION f(s)'"), "MEMORY_LIMIT_EXCEEDED")],
    ids=["gateway", "plain words", "unknown code", "transient code"])
def test_answers_that_may_quote_rows(pubhouse, broker, proxy, clickhouse, way, fault, words):
    clickhouse.create_table("s String")
    proxy.inject(fault, times=1)
    broker.publish({"s": MAIL})
    process = pubhouse.start(batchRowCount=1, **way)
    broker.wait_acked()
    check_values(process, way)
    assert process.events(words if "logValues" not in way else "example",
                          msg="write failed; retrying")


@pytest.mark.parametrize("fault, when", [
    (server_error(252, "the whole text"), rows_for("events")),
    (server_error(497, "the whole text"), rows_for("events")),
    (answer(502, "the whole text"), any_request)], ids=["transient", "access", "probe"])
def test_an_outage_is_logged_whole(pubhouse, broker, proxy, clickhouse, fault, when):
    clickhouse.create_table("s String")
    process = pubhouse.start(batchRowCount=1, maxRetries=0)
    proxy.inject(fault, when=when)
    broker.publish({"s": MAIL})
    process.wait_until(lambda: "the whole text" in page(process, "/readyz"))


@ways
def test_a_dead_letter_that_nothing_takes(pubhouse, broker, clickhouse, way):
    clickhouse.create_table("n UInt8")
    clickhouse.create_dead_letter_table("CONSTRAINT never CHECK raw_message = ''", name="strict")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        process = pubhouse.start(
            clickHouseDeadLetterTable="strict", deadLetterTopic=broker.topic, **way,
            env={"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()}, shutdownSeconds=1)
        broker.fail("Publish", StatusCode.INVALID_ARGUMENT, text=f"bad attribute {MAIL}")
        broker.publish({"n": MAIL})
        manager.settimeout(30)
        while "no destination" not in (status := manager.recv(4096).decode()):
            pass
    assert bool(MARKER.search(status)) == ("logValues" in way)
    assert "no destination" in page(process, "/readyz")
    check_values(process, way)
    assert process.events("can never take .*never", destination="strict")
    assert process.events("can never take .*INVALID_ARGUMENT")


def test_each_cause_among_the_records_of_a_message_is_logged(pubhouse, broker, clickhouse):
    clickhouse.create_table("n UInt8")
    broker.publish(json.dumps([{"n": f"x{i}"} for i in range(200)] + [{"n": CARD}]).encode())
    process = pubhouse.start(splitMessages=True)
    broker.wait_acked()
    check_values(process, {})
    assert [line["record"] for line in process.events(msg="dead letter")] == ["0", "200"]


def test_many_causes_are_each_logged_once(pubhouse, broker, clickhouse):
    names = [f"c{i}" for i in range(50)]
    clickhouse.create_table(", ".join(f"{name} UInt8 DEFAULT 0" for name in names))
    broker.publish_all([{name: value} for value in (256, 257, 258) for name in names])
    process = pubhouse.start()
    broker.wait_acked()
    lines = process.events(msg="dead letter")
    assert sorted(line["error"].split('"')[1] for line in lines) == sorted(names)
