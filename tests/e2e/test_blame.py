"""Failures that an INSERT without rows does not meet: some are the rows' fault, most are not."""

from pathlib import Path

import pytest

from support.subscription import numbered


def outlasts(process, broker, clickhouse, mend):
    broker.publish_all(numbered(4))
    process.wait_until(lambda: process.events("stalled") or broker.acked, "a stall")
    assert not broker.acked
    mend()
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.dead_letters()) == ([0, 1, 2, 3], {})


def create_dictionary(clickhouse, layout="LAYOUT(HASHED()) LIFETIME(0)"):
    """It cannot load the key 2. Returns its name as a literal."""
    clickhouse.create_table("key UInt64, n String", "source")
    clickhouse.execute("INSERT INTO source VALUES (1, '5'), (2, 'five')")
    clickhouse.execute("CREATE DICTIONARY numbers (key UInt64, n UInt8) PRIMARY KEY key"
                       f" SOURCE(CLICKHOUSE(DB '{clickhouse.database}' TABLE 'source')) {layout}")
    return f"'{clickhouse.database}.numbers'"


def create_view(clickhouse, select):
    clickhouse.create_table("id UInt64", deduplicating=True)
    clickhouse.create_table("id UInt64, n UInt8", "enriched", deduplicating=True)
    clickhouse.execute(f"CREATE MATERIALIZED VIEW enriching TO enriched AS {select}")


def test_a_failing_file_system_is_an_outage(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    process = pubhouse.start(batchRowCount=4, maxRetries=1)
    folder = Path(clickhouse.value("SELECT data_paths[1] FROM system.tables"
                                   " WHERE database = currentDatabase() AND name = 'events'"))
    aside = folder.rename(folder.with_suffix(".aside"))
    folder.touch()

    def mend():
        folder.unlink()
        aside.rename(folder)
    outlasts(process, broker, clickhouse, mend)


@pytest.mark.parametrize("in_view", [False, True], ids=["column", "view"])
def test_a_dictionary_that_cannot_load_is_an_outage(pubhouse, broker, clickhouse, in_view):
    call = f"dictGet({create_dictionary(clickhouse)}, 'n', id)"
    if in_view:
        create_view(clickhouse, f"SELECT id, {call} AS n FROM events")
    else:
        clickhouse.create_table(f"id UInt64, n UInt8 MATERIALIZED {call}")

    def mend():
        clickhouse.execute("TRUNCATE source")
        clickhouse.execute("SYSTEM RELOAD DICTIONARY numbers")
    outlasts(pubhouse.start(batchRowCount=4, maxRetries=1), broker, clickhouse, mend)
    assert not in_view or clickhouse.ids("enriched") == [0, 1, 2, 3]


@pytest.mark.parametrize("keys", [["x"], ["1", "2", "3"]], ids=["unreadable", "unloadable"])
def test_a_key_that_a_dictionary_fails_on_is_given_up(pubhouse, broker, clickhouse, keys):
    name = create_dictionary(clickhouse, "LAYOUT(DIRECT())")
    clickhouse.create_table(f"key String, n UInt8 MATERIALIZED dictGet({name}, 'n', key)")
    broker.publish_all({"key": key} for key in keys)
    process = pubhouse.start(batchRowCount=len(keys))
    if len(keys) > 1:
        process.wait_event("retrying")
        broker.publish({"key": "4"})
    broker.wait_acked()
    assert clickhouse.count("dead_letters") == 1
    assert clickhouse.count() == len(broker.messages) - 1


def test_a_view_that_an_alter_has_broken_is_an_outage(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, n UInt8", "joined")
    create_view(clickhouse, "SELECT id, n FROM events LEFT JOIN joined USING id")
    process = pubhouse.start(batchRowCount=4, maxRetries=1)
    clickhouse.execute("ALTER TABLE joined RENAME COLUMN n TO m")
    outlasts(process, broker, clickhouse,
             lambda: clickhouse.execute("ALTER TABLE joined RENAME COLUMN m TO n"))
    assert clickhouse.ids("enriched") == [0, 1, 2, 3]


def test_a_row_that_wants_all_of_a_shared_memory_limit_is_given_up(pubhouse, broker, clickhouse):
    clickhouse.create_table(
        "id UInt64, n UInt32, size UInt64 MATERIALIZED length(repeat(repeat('a', 1000), n))")
    broker.publish_all([{"id": 0, "n": 900_000}, {"id": 1, "n": 1}])
    process = pubhouse.start(batchRowCount=2,
                             clickHouseSettings={"max_memory_usage_for_user": 300_000_000})
    process.wait_event("retrying", rows="1")
    broker.publish({"id": 2, "n": 1})
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 2], 1)


def test_a_value_in_an_expression_cannot_pose_as_an_alter(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64, text String, plain String MATERIALIZED base64Decode(text)")
    broker.publish_all([{"id": 0, "text": "(while reading header)"}, {"id": 1, "text": "YQ=="}])
    pubhouse.start(batchRowCount=2)
    broker.wait_acked()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1], 1)


def test_later_batches_pass_one_with_many_rejected_rows(pubhouse, broker, proxy, clickhouse):
    clickhouse.create_table("id UInt64, text String, CONSTRAINT polite CHECK text != 'rude'")
    first = proxy.hold(times=1)
    broker.publish_all(numbered(30, text="rude"))
    process = pubhouse.start(batchRowCount=30, insertConcurrency=1)
    process.wait_until(lambda: first.arrived, "the first INSERT")
    broker.publish_all(numbered(30, 60, text="kind"))
    process.wait_received(60)
    first.open()
    broker.wait_acked()
    assert [b"kind" in request.body for request in proxy.inserts()].index(True) <= 2
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == (list(range(30, 60)), 30)
