"""Replaying a message of which only some records failed."""

import pytest

from support.replays import IDENTITY, add_dead_letters, counts, dead_letter

DEAD_LETTERS = "SELECT * FROM dead_letters"


@pytest.fixture(params=["", f"{IDENTITY}, _attributes Map(String, String)"], ids=["four", "more"])
def batch(request, pubhouse, broker, clickhouse):
    """Two records are stored. Two need UInt16, and one UInt32."""
    pubhouse.settings.update(splitMessages=True, recordsAt=["/batch", ""])
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table(request.param)
    message = broker.publish({"batch": [{"id": id} for id in (1, 300, 70000, 2, 301)]},
                             attributes={"a": "b"})
    dead_letter(pubhouse, broker)
    assert clickhouse.ids() == [1, 2]
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    return message


def test_only_the_failed_records_are_taken(pubhouse, clickhouse, batch):
    before = clickhouse.rows(DEAD_LETTERS)
    process = pubhouse.run("replay")
    assert (process.status, clickhouse.ids()) == (1, [1, 2, 300, 301])
    assert (counts(process)["still failing"], clickhouse.rows(DEAD_LETTERS)) == (1, before)


def test_delete_leaves_a_dead_letter_for_the_records_that_still_fail(pubhouse, broker, clickhouse,
                                                                     batch):
    (payload, _, _, *rest), = clickhouse.rows(DEAD_LETTERS)
    process = pubhouse.run("replay", "--delete", inputSubscription=None)
    assert (process.status, counts(process)["replaced"]) == (1, 1)
    after, = clickhouse.rows(DEAD_LETTERS)
    assert (after[0], *after[3:]) == (payload, *rest) and after[1].startswith("1 of 5 records")
    assert "\nat failed records 2 of 5\n" in after[2]
    assert after[2].endswith(f"\nat message {batch.id}\nat subscription {broker.subscription}")

    process = pubhouse.run("replay", "--delete")
    assert (process.status, counts(process)["deleted"], clickhouse.rows(DEAD_LETTERS)) == (
        1, 0, [after])
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt32")
    assert pubhouse.run("replay", "--delete").status == 0
    assert (clickhouse.ids(), clickhouse.rows(DEAD_LETTERS)) == ([1, 2, 300, 301, 70000], [])


@pytest.mark.parametrize("trace, settings, reason", [
    ("1 of 2", {"splitMessages": False}, "settings now make 1"),
    ("1 of 3", {}, "settings now make 2"),
    ("1 of 2", {"recordsAt": ["/batch", ""]}, "another recordsAt"),
    ("1 of 2\nat recordsAt /batch", {}, "another recordsAt"),
    ("1 of 2\nat recordsAt /a\nat recordsAt ", {"recordsAt": ["/b", ""]}, "another recordsAt"),
    ("0,... of 2", {}, "cut short"),
    ("2 of 2", {}, "damaged"),
    ("1", {}, "damaged"),
    ("1 of 4294967298", {}, "damaged"),
])
def test_a_list_that_no_longer_holds_is_reported_and_kept(pubhouse, clickhouse, trace, settings,
                                                          reason):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, [[{"id": 0}, {"id": 1}]], trace=f"at $\nat failed records {trace}")
    before = clickhouse.rows(DEAD_LETTERS)
    process = pubhouse.run("replay", "--delete", **{"splitMessages": True, **settings})
    assert (process.status, clickhouse.count(), clickhouse.rows(DEAD_LETTERS)) == (1, 0, before)
    assert reason in process.stdout.decode()


def test_a_message_that_failed_whole_gets_a_list_when_part_of_it_is_stored(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [[{"id": 1}, {"id": 300}]])
    for _ in range(2):
        assert pubhouse.run("replay", "--delete", splitMessages=True).status == 1
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1], 1)


def test_records_go_by_their_routes(pubhouse, broker, clickhouse):
    pubhouse.settings.update(splitMessages=True, routes=[
        {"when": {"/type": "a"}, "table": "a"}, {"when": {"/type": "x"}, "drop": True}])
    clickhouse.create_table("id UInt8")
    clickhouse.create_table("id UInt8", "a")
    broker.publish('{"type": "a", "id": 300} {"type": "x"} {"type": "b", "id": 1}')
    dead_letter(pubhouse, broker)
    clickhouse.execute("ALTER TABLE a MODIFY COLUMN id UInt16")
    assert pubhouse.run("replay", "--delete").status == 0
    assert (clickhouse.ids("a"), clickhouse.ids(), clickhouse.rows(DEAD_LETTERS)) == (
        [300], [1], [])
