"""The columns that identify a message count by their types, however those are spelt."""

import pytest

from support.replays import counts


def add_dead_letter(clickhouse, columns, names, values):
    clickhouse.create_dead_letter_table(columns)
    clickhouse.execute(f"INSERT INTO dead_letters (raw_message, failed_at, {names})"
                       f" VALUES ('{{\"id\": 1}}', now(), {values})")


@pytest.mark.parametrize("id_type, inserted", [
    ("DateTime", 0), ("Nullable(DateTime64(3))", 0), ("Decimal(38, 2)", 1),
    ("Enum8('Float' = 1, '1768469400' = 2)", 1)])
def test_an_id_is_found_again_or_its_column_is_refused(pubhouse, clickhouse, id_type, inserted):
    clickhouse.create_table(f"id UInt64, _message_id {id_type}, _publish_time DateTime")
    add_dead_letter(clickhouse, "_message_id String, _publish_time DateTime",
                    "_message_id, _publish_time", "'1768469400', now()")
    for _ in range(2):
        process = pubhouse.run("replay", deduplicateMessages=True)
    assert clickhouse.count() == inserted
    assert inserted or process.events("cannot search a _message_id", level="error")


def test_a_map_of_attributes_may_have_another_name(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, _attributes Map(String, String)")
    add_dead_letter(clickhouse, "_attributes SimpleAggregateFunction(any, Map(String, String))",
                    "_attributes", "map('kind', 'a')")
    assert counts(pubhouse.run("replay"))["inserted"] == 1
    assert clickhouse.column("SELECT _attributes['kind'] FROM events") == ["a"]
