-- The table for clickHouseDeadLetterTable. Create it in the database of the target table:
--     clickhouse-client --database DATABASE --queries-file dead-letters.sql
CREATE TABLE IF NOT EXISTS dead_letters
(
    raw_message   String,   -- the payload's exact bytes
    error_message String,   -- the column, the value and what is wrong with it
    stack_trace   String,   -- where it failed, which records failed, and where it came from
    failed_at     DateTime,

    -- Optional. With these, `pubhouse replay` restores all that the message carried, and
    -- deduplicateMessages covers dead letters and replays.
    _message_id   String,
    _publish_time DateTime64(6, 'UTC'),
    _ordering_key String,
    _attributes   Map(String, String)
)
ENGINE = MergeTree
PARTITION BY toYYYYMM(failed_at)
ORDER BY failed_at
-- So that a retried INSERT is stored once. Replicated tables do that by themselves.
SETTINGS non_replicated_deduplication_window = 1000;
