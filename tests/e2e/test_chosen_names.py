"""Publishers choose the names of fields and tables. None may do harm, however many there are."""

import json
import os
from random import Random

import pytest

from support.changes import is_alter, is_creation, tables, types
from support.clickhouse import quote_name
from support.proxy import lose_reply
from support.random_json import meaning
from support.replays import IDENTITY
from support.waiting import wait_until

SEEDS = int(os.environ.get("PUBHOUSE_NAME_SEEDS", 1))
MIB = 1 << 20
WIDE = "min_bytes_for_wide_part = 0, non_replicated_deduplication_window = 100"

VIRTUAL = """_part _part_index _part_uuid _partition_id _partition_value _sample_factor _part_offset
    _part_data_version _part_starting_offset _part_granule_offset _disk_name _table _database
    _shard_num _row_exists _block_number _block_offset _distance _parent_part_offset _dummy
    """.split()
OWN = """pubhouse pubhouse_at pubhouse_id pubhouse_record pubhouse_keys pubhouse_row pubhouse_rows
    pubhouse_flag_1 pubhouse_value_1 pubhouse_value_2 pubhouse_0 pubhouse.name pubhouse.type name
    type database table default_expression dummy events events.id system.one copies __table1
    __table1.id _raw_message _attributes _record_index _ordering_key""".split()
WORDS = """SELECT select FROM NULL null true false inf nan INDEX PROJECTION CONSTRAINT PRIMARY
    COLUMN IF NOT EXISTS FORMAT VALUES SETTINGS DISTINCT ALL TOP WITH AS DEFAULT COMMENT CASE
    INTERVAL ID Id * 0 1 -1 1e3 count() toString(id) plus(id,1) 'x' tuple() columns checksums count
    primary 1_UInt8 toYear(_publish_time) toString(_message_id) 'UInt8' 2""".split()
WORDS += ["_CAST(1, 'UInt8')", "intDiv(100, qty)", "equals(id, 1)", "(1, 2)"]
SUBCOLUMNS = """.null .size0 .size1 .size .keys .values .1 .x .String .sparse.idx .dict %2Ex
    .object_structure .^x .:Int64""".split()
PIECES = [*"'\"`\\./%{}$?*;,()[]#@:= -aAé\u202e\ufeff\U0001f600", "..", "--", "/*", "*/", "\\`",
          "{a:String}", "{uuid}", "%s", "%n", "%2E", "\\x00", "$$", "\0", "\n", "\x7f", "\udcff",
          "\udcc3", "表" * 11, "表" * 16, "x" * 45, "-" * 45]
VALUES = [7, 0.5, True, "text", [1, 2], ["a"], [[1], []], {"x": 1}, [{"x": 1}]]


def odd_names(random, count):
    return ["".join(random.choices(PIECES, k=random.randint(1, 3))) for _ in range(count)]


def payload(record):
    return json.dumps(record, ensure_ascii=False).encode(errors="surrogateescape")


def refused_ids(clickhouse):
    return [json.loads(raw.decode(errors="replace"))["id"] for raw in clickhouse.dead_letters()]


def is_same(stored, sent):
    if isinstance(stored, list) and isinstance(sent, list):
        return len(stored) == len(sent) and all(map(is_same, stored, sent))
    if isinstance(stored, str) and not isinstance(sent, str):
        stored = json.loads(stored)
    return meaning(json.dumps(stored)) == meaning(json.dumps(sent))


def assert_whole_or_refused(clickhouse, records):
    clickhouse.execute("OPTIMIZE TABLE events FINAL", optimize_throw_if_noop=1)
    clickhouse.execute("DETACH TABLE events SYNC")
    clickhouse.execute("ATTACH TABLE events")
    names = list(types(clickhouse))
    rows = [dict(zip(names, row)) for row in clickhouse.rows("SELECT * FROM events")]
    assert sorted([row["id"] for row in rows] + refused_ids(clickhouse)) == list(records)
    clickhouse.execute("SELECT * FROM events ORDER BY qty LIMIT 1")  # reads virtual columns
    for row in rows:
        for name, value in records[row["id"]].items():
            assert is_same(row[name], value), name
        others = row.keys() - records[row["id"]].keys() - {"_message_id", "_publish_time", *"def"}
        assert not {name for name in others if row[name] not in (None, [], {})}


@pytest.mark.parametrize("layout", ["lookups", "defaults", "view"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_name_of_a_field_does_harm(pubhouse, broker, proxy, clickhouse, layout, seed):
    random = Random(f"{layout} {seed}")
    defaults = ", d UInt64 DEFAULT id + 1, e UInt8 DEFAULT 2, f String DEFAULT toString(id)"
    clickhouse.create_table(f"id UInt64, qty Int8, {IDENTITY}" + defaults * (layout == "defaults"),
                            engine="MergeTree PARTITION BY toYear(_publish_time) ORDER BY id"
                                   f" SETTINGS {WIDE}")
    if layout == "view":
        clickhouse.create_table("id UInt64, n Int16", "copies", deduplicating=True)
        clickhouse.execute("CREATE MATERIALIZED VIEW copy TO copies AS"
                           " SELECT id, intDiv(100, qty) AS n FROM events")
    names = VIRTUAL + OWN + WORDS + odd_names(random, 40)
    for stem in "abcg":
        names += [stem] + [stem + each for each in random.sample(SUBCOLUMNS, 6)]
    random.shuffle(names)
    records = {number: {"id": number, "qty": 1, name: random.choice(VALUES)}
               for number, name in enumerate(names)}
    process = pubhouse.start(unknownFields="addColumn", batchRowCount=70, maxRetries=2,
                             deduplicateMessages=layout == "lookups")
    messages = broker.publish_all(map(payload, records.values()))
    process.wait_until(lambda: not broker.unacked_count or process.events("stalled: "))
    assert not process.events("stalled: |cannot [a-z]")

    last = len(records)
    records.update({last + n: {"id": last + n, "qty": n} for n in range(3)})
    proxy.inject(lose_reply, times=1)
    broker.publish_all(list(records.values())[last:])
    if layout == "lookups":
        broker.deliver_twice(next(each for each in messages if b'"SELECT"' in each.data))
    broker.wait_acked()
    if layout == "view":  # its row may be in the table as well as a dead letter
        assert last in refused_ids(clickhouse)
        clickhouse.execute("DELETE FROM events WHERE qty = 0")
    assert_whole_or_refused(clickhouse, records)
    assert set(clickhouse.ids()) >= {last + 1, last + 2} and clickhouse.count() > last / 2
    assert not [each for each in clickhouse.dead_letters().values() if "rejected the row" in each]
    if layout == "view":
        assert clickhouse.rows("SELECT id, n FROM copies ORDER BY id") == clickhouse.rows(
            "SELECT id, intDiv(100, qty) FROM events ORDER BY id")
    if layout == "defaults":
        assert not [records[row[0]] for row in clickhouse.rows("SELECT id, d, e, f FROM events")
                    if row[1:] != (row[0] + 1, 2, str(row[0]))]
    clickhouse.execute("DELETE FROM events WHERE id % 2 = 0")
    clickhouse.execute("ALTER TABLE events UPDATE qty = 3 WHERE id % 4 = 1", mutations_sync=1)
    assert clickhouse.rows("SELECT DISTINCT id % 2, qty FROM events WHERE id % 4 < 3") == [(1, 3)]


@pytest.mark.parametrize("order", [1, -1])
def test_names_that_clash_do_no_harm_when_two_instances_add_them(pubhouse, broker, proxy,
                                                                 clickhouse, order):
    clickhouse.create_table("id UInt64, qty Int8", engine=f"MergeTree ORDER BY id SETTINGS {WIDE}")
    pairs = [(7, ".null"), ("text", ".size"), ([1], ".size0"), ([[1]], ".size1"), ([1], ".x"),
             ({"y": 1}, ".x"), ([{"y": 1}], ".x"), ({"y": 1}, ".object_structure")]
    records = {}
    for number, (value, part) in enumerate(pairs):
        records[2 * number] = {"id": 2 * number, "qty": 1, f"f{number}": value}
        records[2 * number + 1] = {"id": 2 * number + 1, "qty": 1, f"f{number}{part}": "other"}
    sources, gates = [broker, broker.add_subscription("other")], []
    for number, source in enumerate(sources):
        gates.append(proxy.hold(when=is_alter, times=1))
        source.publish_all(list(records.values())[number::2])
        pubhouse.start(inputSubscription=source.subscription, unknownFields="addColumn",
                       batchRowCount=len(pairs))
        wait_until(lambda: gates[-1].arrived)
    for gate in gates[::order]:
        gate.open()
        wait_until(lambda: gate.arrived[0].reply)
    for source in sources:
        source.wait_acked()
    assert not [each for each in clickhouse.dead_letters().values() if "rejected the row" in each]
    assert_whole_or_refused(clickhouse, records)


@pytest.mark.heavy
@pytest.mark.parametrize("pattern", ["t{/type}", "{/type}s"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_name_of_a_table_does_harm(pubhouse, broker, clickhouse, pattern, seed):
    random = Random(f"{pattern} {seed}")
    clickhouse.create_table("id UInt64", "other")
    names = ["dead_letter", "system.table", "../other", ".inner.x", ".tmp.inner_id.x", "a", "A",
             "pubhouse_key", "pubhouse_row", "_tmp_replace_x", "a.sql", "表" * 21, "表" * 23,
             *odd_names(random, 16)]
    broker.publish_all(payload({"id": n, "type": name}) for n, name in enumerate(names))
    process = pubhouse.start(clickHouseTable=pattern, createTable=True, batchRowCount=1,
                             deduplicateMessages=True, maxRetries=2)
    process.wait_until(lambda: not broker.unacked_count or process.events("stalled: "))
    assert not process.events("stalled: |trying again")
    refused = refused_ids(clickhouse)
    stored = [(n, name) for n, name in enumerate(names) if n not in refused]
    assert len(stored) > len(names) / 2
    assert tables(clickhouse) - {"other"} == {
        pattern.replace("{/type}", each) for _, each in stored}
    assert (types(clickhouse, "other"), clickhouse.count("other")) == ({"id": "UInt64"}, 0)
    for name in {name for _, name in stored}:
        table = quote_name(pattern.replace("{/type}", name))
        assert clickhouse.rows(f"SELECT id, type FROM {table} ORDER BY id") == [
            each for each in stored if each[1] == name]
        clickhouse.execute(f"DROP TABLE {table} SYNC")


# ---- A million names ----

def send_a_million(pubhouse, broker, release_binary, line, **settings):
    pubhouse.binary = release_binary
    for start in range(0, 1_000_000, 10_000):
        broker.publish(b"".join(line % n for n in range(start, start + 10_000)))
    process = pubhouse.start(splitMessages=True, maxBufferedBytes="32MiB", **settings)
    broker.wait_acked()
    assert process.memory("VmHWM") < (32 + 48) * MIB
    assert len(process.events()) < 500


@pytest.mark.parametrize("value, columns", [(b"1", 50), (b"null", 1)])
def test_a_million_names_of_fields(pubhouse, broker, proxy, clickhouse, release_binary, value,
                                   columns):
    clickhouse.create_table("id Nullable(UInt8)")
    send_a_million(pubhouse, broker, release_binary, b'{"f%%d":%s}\n' % value,
                   unknownFields="addColumn", maxColumns=50)
    assert len(types(clickhouse)) == columns
    assert sum(map(is_alter, proxy.requests)) <= 1 and len(proxy.requests) < 200


@pytest.mark.parametrize("creates, count", [(False, 0), (True, 5)])
def test_a_million_names_of_tables(pubhouse, broker, proxy, clickhouse, release_binary, creates,
                                   count):
    send_a_million(pubhouse, broker, release_binary, b'{"type":%d}\n', maxTables=5,
                   clickHouseTable="events_{/type}", createTable=creates)
    assert len(tables(clickhouse)) == sum(map(is_creation, proxy.requests)) == count
    assert len(proxy.requests) < 300
