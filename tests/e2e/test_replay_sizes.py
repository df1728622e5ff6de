"""Very many dead letters of one message, and one dead letter of very many records."""

import pytest

from support.replays import IDENTITY, add_dead_letters, counts, dead_letter, run_with_peak_memory
from support.subscription import numbered

ROWS = "SELECT count(), uniqExact(_record_index) FROM events"
RECORDS = 1_400_001
LAST_LISTED = 1_200_000


@pytest.mark.parametrize("id, left", [(1, 0), (300, 1000)])
def test_different_dead_letters_of_one_message(pubhouse, clickhouse, id, left):
    clickhouse.create_table("id UInt8")
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.execute("INSERT INTO dead_letters (raw_message, failed_at, _message_id)"
                       f" SELECT '{{\"id\":{id}}}', 1e9 + number, 'm' FROM numbers(1000)")
    process = pubhouse.run("replay", "--delete")
    assert (clickhouse.count(), clickhouse.count("dead_letters")) == (id == 1, left)
    assert (counts(process)["deleted"], counts(process)["still failing"]) == (1000 - left, left)


@pytest.mark.parametrize("records, ids, status", [
    ("0,2:9a", [0, 2, 5, 6, 8], 0), ("1,3-...", [1], 1),
    ("2:9b", [], 1), ("2:9g", [], 1), ("3,2:8", [], 1), ("0-...", [], 1), ("1-...,5", [], 1)])
def test_the_forms_of_a_long_list(pubhouse, clickhouse, records, ids, status):
    clickhouse.create_table("id UInt8")
    add_dead_letters(clickhouse, [list(numbered(9))],
                     trace=f"at $\nat failed records {records} of 9")
    assert pubhouse.run("replay", "--delete", splitMessages=True).status == status
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == (ids, status)


@pytest.fixture
def splitting(pubhouse, clickhouse, release_binary):
    pubhouse.binary = release_binary
    pubhouse.settings["splitMessages"] = True
    clickhouse.create_dead_letter_table(IDENTITY)
    clickhouse.create_table(f"a UInt8, _record_index UInt32, {IDENTITY}")


def test_700_000_scattered_records_are_replayed_exactly(pubhouse, broker, clickhouse, splitting):
    pubhouse.settings["maxBufferedBytes"] = "32MiB"
    broker.publish(b'{}{"a":1}' * (RECORDS // 2) + b"{}")
    dead_letter(pubhouse, broker)
    assert clickhouse.count() == RECORDS // 2
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN a Nullable(UInt8)")
    process, peak = run_with_peak_memory(pubhouse, "--delete")
    assert (process.status, clickhouse.count("dead_letters")) == (0, 0)
    assert clickhouse.rows(ROWS) == [(RECORDS, RECORDS)] and 0 < peak < (32 + 48) * 2**20


@pytest.mark.parametrize("error", ["many failed", "view failure: many failed"])
def test_a_list_that_was_cut_is_replayed_as_far_as_is_safe(pubhouse, clickhouse, splitting, error):
    """The even records have failed, and the odd ones are stored."""
    clickhouse.execute(
        "INSERT INTO events SELECT 1, 2 * number + 1, 'm', 1768469400.123"
        f" FROM numbers({RECORDS // 2})")
    clickhouse.execute(
        f"""INSERT INTO dead_letters SELECT repeat('{{"a":1}}', 1000000)
            || repeat('{{"a":1}}', {RECORDS - 1000000}), '{error}', 'at $\nat failed records '
            || arrayStringConcat(range(0, {LAST_LISTED + 1}, 2), ',') || ',... of {RECORDS}',
            now(), 'm', 1768469400.123""")
    arguments = "replay", "--delete", "--include-view-failures"
    stored = RECORDS // 2 + LAST_LISTED // 2 + 1
    for _ in range(2):
        process = pubhouse.run(*arguments)
        assert (process.status, clickhouse.rows(ROWS)) == (1, [(stored, stored)])
        assert "deduplicateMessages" in process.stdout.decode()
    left, trace = clickhouse.rows("SELECT error_message, stack_trace FROM dead_letters")[0]
    assert f"\nat failed records {LAST_LISTED + 1}-... of {RECORDS}\n" in trace
    is_view_failure = error.startswith("view failure: ")
    assert left.startswith("view failure: ") == is_view_failure

    assert pubhouse.run(*arguments, deduplicateMessages=True).status == 0
    repeated = (RECORDS - LAST_LISTED) // 2 if is_view_failure else 0
    assert clickhouse.rows(ROWS) == [(RECORDS + repeated, RECORDS)]
    assert clickhouse.count("dead_letters") == 0
