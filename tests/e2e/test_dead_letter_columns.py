"""An optional column of the dead-letter table never keeps a dead letter from being stored."""

import pytest

NOT_FOR_JSON = [
    b"", b"not JSON", b"[1]", b"\xff\xfe", b'{"a": 1} x', b'{"a": 1, "a": 2}',
    b'{"a.b": 1, "a": {"b": 2}}', b'{"a": [{"b": 1, "b": 2}]}', b'{"a": 1e999}', b'{"a": NaN}',
    b'{"a": 123456789012345678901234567890}', b'{"typed": "x"}',
    b'{"a":' + b"[" * 400 + b"1" + b"]" * 400 + b"}",
    b'{"kept": 1, "a": [18446744073709551615, -9223372036854775808, 1e-999]}',
]
FOR_JSON = [
    b'\xef\xbb\xbf {"kept": 1}', b'{"kept": 1, "a": "\\ud800"}',
    b'{"kept": 1, "a": [1, "x", {}, [2]]}',
    b'{"kept": 1, "": {"": 1}, "..": 2}', b'{"kept": 1, "a": [{"b": 1}, {"b": {"c": 2}}]}',
    b'{"kept": 1, "a": 18446744073709551615, "b": -9223372036854775808}',
]


@pytest.fixture(autouse=True)
def table(clickhouse):
    clickhouse.create_table("id UInt64")


def test_a_payload_that_a_json_column_cannot_hold_leaves_it_empty(pubhouse, broker, clickhouse):
    clickhouse.create_dead_letter_table("_raw_message JSON(typed UInt8)")
    pubhouse.start()
    broker.publish_all(NOT_FOR_JSON + FOR_JSON, {"name": "value"})
    broker.wait_acked()
    stored = clickhouse.rows(
        "SELECT hex(raw_message), _raw_message.kept IS NOT NULL FROM dead_letters")
    assert {bytes.fromhex(payload): kept for payload, kept in stored} == {
        payload: payload in FOR_JSON for payload in NOT_FOR_JSON + FOR_JSON}


def test_a_narrow_column_gets_its_default_or_zero(pubhouse, broker, clickhouse):
    clickhouse.create_dead_letter_table(
        "_message_id UUID, _ordering_key FixedString(1) DEFAULT '?', "
        "_attributes Map(String, UInt8)")
    pubhouse.start()
    broker.publish(b"a", {"n": "1"}, ordering_key="k")
    broker.publish(b"b", {"n": "x"}, ordering_key="long")
    broker.wait_acked()
    assert clickhouse.rows("SELECT empty(_message_id), _ordering_key, _attributes "
                           "FROM dead_letters ORDER BY raw_message") == [
        (1, "k", {"n": 1}), (1, "?", {})]
