"""The converter's working memory is outside the budget, so it must fit the allowance beside it."""

import itertools
import string

import pytest

MIB = 1 << 20
SIZE = 9_990_000  # Pub/Sub takes 10 MB
COUNT = 4  # more than the budget holds


def filled(opening, part, closing):
    return opening + b",".join([part] * (SIZE // (len(part) + 1))) + closing


def shortest_keys():
    letters = (string.ascii_letters + string.digits + "!#$%&()*+,-./:;<=>?@[]^_`{|}~ '").encode()
    names = itertools.chain(*(itertools.product(letters, repeat=size) for size in (3, 4)))
    members = b",".join(b'"%s":1' % bytes(name) for name in itertools.islice(names, SIZE // 8))
    return members[:members.rindex(b',"', 0, SIZE)]


# The columns, a message, and whether that becomes a row.
WORST = {
    "padded keys": lambda: ("v Map(FixedString(12), UInt8)", b'{"v":{%s}}' % shortest_keys(), True),
    "fields": lambda: ("v Nullable(UInt8), _raw_message String", b"{%s}" % shortest_keys(), True),
    "nested": lambda: (
        "n Nested(b Nullable(UInt8), a FixedString(12))", filled(b'{"n":[', b'{"a":1}', b"]}"),
        True),
    "wide nested": lambda: (
        f"n Nested({', '.join(f'c{i} Nullable(UInt8)' for i in range(200))})",
        b'{"n":[%s],"_":"%s"}' % (b",".join([b"{}"] * 83_000), b"x" * (SIZE - 250_000)), True),
    "escapes": lambda: ("v String", filled(b'{"v":"\\n', b"text", b'"}'), True),
    "growth": lambda: ("v Array(FixedString(3))", filled(b'{"v":[', b"1", b"]}"), True),
    "too much growth": lambda: ("v Array(UInt64)", filled(b'{"v":[', b"1", b"]}"), False),
    "a misfit": lambda: ("v Map(String, UInt64)", b'{"v":{%s,"":"x"}}' % shortest_keys(), False),
}


@pytest.mark.parametrize("name", WORST)
def test_a_stream_of_the_worst_messages_stays_within_the_memory_bound(
        pubhouse, broker, clickhouse, release_binary, name):
    columns, message, fits = WORST[name]()
    clickhouse.create_table(columns, engine="Null")
    clickhouse.create_empty_view()
    pubhouse.binary = release_binary
    broker.publish_all([message] * COUNT)
    process = pubhouse.start(maxBufferedBytes="32MiB")
    broker.wait_acked(timeout=300)  # the slowest takes ten seconds of CPU
    assert clickhouse.count("dead_letters") == (0 if fits else COUNT)
    assert process.memory("VmHWM") < (32 + 48) * MIB
