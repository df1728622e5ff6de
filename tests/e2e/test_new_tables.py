"""createTable, and the tables that a name with placeholders stands for."""

import pytest

from support.changes import is_creation, tables
from support.proxy import lose_reply, server_error


@pytest.fixture(autouse=True)
def settings(pubhouse, clickhouse):
    pubhouse.settings.update(clickHouseTable="events_{/type}", batchRowCount=1)


def test_a_first_run_needs_no_sql(pubhouse, broker, clickhouse):
    clickhouse.execute("DROP TABLE dead_letters")
    broker.publish_all([{"id": 1}, "no JSON"], {"region": "eu"})
    process = pubhouse.start(clickHouseTable="events", createTable=True)
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, _attributes FROM events") == [(1, {"region": "eu"})]
    assert list(clickhouse.dead_letters()) == [b"no JSON"]
    assert process.metrics()["tables-created"] == 2


def test_each_value_gets_a_table_like_the_template(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", "template")
    names = ["click", "Click", "a b`c'; DROP TABLE template; --", "é", "7"]
    broker.publish_all({"id": n, "type": name} for n, name in enumerate(names * 2))
    process = pubhouse.start(createTable="AS template")
    broker.wait_acked()
    assert tables(clickhouse) == {"template"} | {f"events_{name}" for name in names}
    assert clickhouse.rows("SELECT * FROM events_click ORDER BY id") == [(0, "click"), (5, "click")]
    assert (process.metrics()["tables-created"], clickhouse.count("dead_letters")) == (5, 0)


@pytest.mark.parametrize("name, error", [
    (None, "/type is missing or null"),
    ("", "/type is empty"),
    ("x" * 94, "more than 100 bytes"),
    ("a\nb", "control character"),
    ("dead", "the dead-letter table"),
    ("sums", "the table that a view writes to"),
    ("view", "a view"),
    ("null", "Null table that has no view"),
    ("absent", "does not exist"),
])
def test_a_name_that_cannot_be_used_fails_alone(pubhouse, broker, clickhouse, name, error):
    for table in "events_good", "events_sums", "source":
        clickhouse.create_table("id UInt64", table)
    clickhouse.execute("CREATE MATERIALIZED VIEW events_view TO events_sums"
                       " AS SELECT * FROM source")
    clickhouse.execute("CREATE TABLE events_null (id UInt64) ENGINE = Null")
    clickhouse.create_dead_letter_table(name="events_dead")
    broker.publish_all([{"id": 1, "type": name}, {"id": 2, "type": "good"}])
    process = pubhouse.start(clickHouseDeadLetterTable="events_dead")
    broker.wait_acked()
    found, = clickhouse.dead_letters("events_dead").values()
    assert error in found
    assert (clickhouse.ids("events_good"), clickhouse.count("events_sums")) == ([2], 0)
    assert not name or f"events_{name}" not in "".join(map(str, process.events(msg="dead letter")))


def test_max_tables_counts_those_that_exist(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64", "events_old")
    broker.publish_all({"id": n, "type": f"t{n}"} for n in range(10))
    pubhouse.start(createTable=True, maxTables=4)
    broker.wait_acked()
    broker.publish({"id": 10, "type": "old"})
    broker.wait_acked()
    assert (len(tables(clickhouse)), clickhouse.ids("events_old")) == (4, [10])
    errors = clickhouse.dead_letters().values()
    assert len(errors) == 7 and all("maxTables" in error for error in errors)
    assert pubhouse.run("replay", createTable=True, maxTables=11).status == 0
    assert len(tables(clickhouse)) == 11


@pytest.mark.parametrize("name", ["events_{/type}", "events_a"])
@pytest.mark.parametrize("fault", [server_error(999), lose_reply])
def test_a_creation_that_fails_for_a_while_is_waited_out(pubhouse, broker, proxy, clickhouse, name,
                                                         fault):
    proxy.inject(fault, when=is_creation, times=2)
    broker.publish({"id": 1, "type": "a"})
    pubhouse.start(clickHouseTable=name, createTable=True)
    broker.wait_acked()
    assert clickhouse.ids("events_a") == [1]


@pytest.mark.parametrize("name, creates", [("events_{/type}", True), ("events_a", True),
                                           ("events_{/type}", False)])
def test_a_table_that_is_dropped_stalls_nothing(pubhouse, broker, clickhouse, name, creates):
    clickhouse.create_table("id UInt64", "events_a")
    broker.publish({"id": 1, "type": "a"})
    process = pubhouse.start(clickHouseTable=name, createTable=creates)
    broker.wait_acked()
    clickhouse.execute("DROP TABLE events_a")
    broker.publish({"id": 2, "type": "a"})
    broker.wait_acked()
    if creates:
        assert clickhouse.ids("events_a") == [2]
    else:
        assert "does not exist" in "".join(clickhouse.dead_letters().values())
    assert process.metrics()["rows-inserted"] == 1 + creates
