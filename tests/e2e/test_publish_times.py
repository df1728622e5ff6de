"""deduplicateMessages finds a row, however its column or a dead letter's cuts the publish time."""

import pytest

from support.clickhouse import ClickHouse
from support.replays import counts, dead_letter

MIDNIGHT = 1_768_435_200 * 10**9  # 2026-01-15 in UTC
HOUR = 3600 * 10**9
# Far apart, so that no message's range covers another's row.
TIMES = [MIDNIGHT + 240 * HOUR * index + offset for index, offset in enumerate(
    [0, -1, 1, 10 * HOUR, 12 * HOUR - 1, 23 * HOUR + 999_999_999])]


def create_table(clickhouse, time_type, id_type="UInt8"):
    clickhouse.execute(
        f"CREATE OR REPLACE TABLE events (id {id_type}, _message_id String,"
        f" _publish_time {time_type}) ENGINE = MergeTree ORDER BY _message_id",
        allow_suspicious_low_cardinality_types=1)


def assert_a_seek_repeats_nothing(pubhouse, broker, clickhouse, first, then=None, times=TIMES):
    for number, time in enumerate(times):
        broker.publish({"id": number}, publish_time_ns=time)
    for settings in first, first if then is None else then:
        broker.seek()
        process = pubhouse.start(deduplicateMessages=True, batchRowCount=len(times), **settings)
        broker.wait_acked()
        assert process.stop() == 0
    assert clickhouse.ids() == list(range(len(times)))


@pytest.mark.parametrize("time_type, settings", [
    ("Date", {"timeZone": "Pacific/Kiritimati"}),
    ("Date", {"timeZone": "Etc/GMT+12"}),
    ("Nullable(Date32)", {"timeZone": "America/Los_Angeles"}),
    ("LowCardinality(Nullable(Date))", {"timeZone": "Asia/Kolkata"}),
    ("DateTime64(1, 'Asia/Kolkata')", {"timeZone": "America/Los_Angeles"}),
])
def test_a_time_zone_hides_no_row(pubhouse, broker, clickhouse, time_type, settings):
    create_table(clickhouse, time_type)
    assert_a_seek_repeats_nothing(pubhouse, broker, clickhouse, settings)


def test_the_time_zone_may_have_changed(pubhouse, broker, clickhouse):
    create_table(clickhouse, "Date")
    assert_a_seek_repeats_nothing(pubhouse, broker, clickhouse, {"timeZone": "Asia/Tokyo"}, {})


def test_the_first_day_of_a_date(pubhouse, broker, clickhouse):
    create_table(clickhouse, "Date")
    assert_a_seek_repeats_nothing(pubhouse, broker, clickhouse, {}, times=[HOUR + 1])


def test_the_servers_zone_hides_no_row(cli, broker, tmp_path):
    server = ClickHouse(tmp_path / "server", time_zone="America/Los_Angeles")
    server.start()
    try:
        server.create_dead_letter_table()
        create_table(server, "Date")
        cli.use_clickhouse(server)
        cli.use_pubsub(broker)
        assert_a_seek_repeats_nothing(cli, broker, server, {"timeZone": "server"})
    finally:
        server.kill()


@pytest.mark.parametrize("kept_as, first", [
    ("Date", "replay"),
    ("DateTime('Asia/Tokyo')", "redelivery"),
    ("Date", "redelivery, an older dead letter"),
    ("DateTime64(6)", "redelivery, an older dead letter"),
])
def test_a_dead_letter_may_cut_the_time(pubhouse, broker, clickhouse, kept_as, first):
    pubhouse.settings.update(deduplicateMessages=True, timeZone="Asia/Tokyo", batchRowCount=1)
    create_table(clickhouse, "DateTime64(9, 'UTC')")
    clickhouse.create_dead_letter_table(f"_message_id String, _publish_time {kept_as}")
    broker.publish({"id": 300}, publish_time_ns=MIDNIGHT + 23 * HOUR + 123_456_789)
    dead_letter(pubhouse, broker)
    create_table(clickhouse, "DateTime64(9, 'UTC')", "UInt16")
    if "older" in first:
        clickhouse.execute("ALTER TABLE dead_letters UPDATE stack_trace = replaceRegexpAll("
                           "stack_trace, '\nat (publish|other) [^\n]*', '') WHERE 1",
                           mutations_sync=1)
    if first == "replay":
        assert counts(pubhouse.run("replay"))["inserted"] == 1
    broker.seek()
    dead_letter(pubhouse, broker)
    assert counts(pubhouse.run("replay"))["skipped as duplicates"] == 1
    assert clickhouse.column("SELECT _publish_time FROM events") == [
        "2026-01-15 23:00:00.123456789"]


def test_a_dead_letter_with_a_date_is_stored_once(pubhouse, broker, clickhouse):
    pubhouse.settings.update(deduplicateMessages=True, timeZone="Asia/Tokyo", batchRowCount=1)
    create_table(clickhouse, "Date")
    clickhouse.create_dead_letter_table("_message_id String, _publish_time Date")
    for time in TIMES:
        broker.publish({"id": 300}, publish_time_ns=time)
    for _ in range(2):
        broker.seek()
        dead_letter(pubhouse, broker)
    assert clickhouse.count("dead_letters") == len(TIMES)
