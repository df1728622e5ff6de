"""What attributes decide before a payload is read: its codec, and whether it is dropped."""

import gzip
import zlib

import pytest

PACKED = gzip.compress(b"text")
FOREIGN = {"when": {"attribute:kind": ["trace", {"matches": "metric*"}]}, "drop": True}


@pytest.mark.parametrize("payload, options, wanted", [
    (PACKED, ["--attribute=content-encoding=gzip"], b"text"),
    (PACKED, ["--attribute=Content-Encoding=X-GZip"], b"text"),
    (zlib.compress(b"text"), ["--attribute=content-encoding=deflate"], b"text"),
    (b"\x28\xb5\x2f\xfd\x20\x04\x21\0\0text", ["--attribute=content-encoding=zstd"], b"text"),
    (b"text", ["--attribute=content-encoding=gzip"], b"text"),
    (b"", ["--attribute=content-encoding=gzip"], b""),
    (PACKED, [], PACKED),
    (PACKED, ["--attribute=content-encoding=zstd"], PACKED),
    (PACKED, ["--attribute=content-encoding=br"], PACKED),
    (PACKED, ["--attribute=content-encoding=gzip", "--payloadCompression=none"], PACKED),
], ids=range(10))
def test_the_attribute_and_the_first_bytes_must_agree(cli, tmp_path, payload, options, wanted):
    (tmp_path / "raw.yaml").write_text("{payloadFormat: raw, columns: {r: record}}")
    process = cli.call("convert", "-c", "raw.yaml", "--whole", "--structure=r String", *options,
                       stdin=payload)
    assert (process.status, process.stdout[1:]) == (0, wanted)


def test_a_packed_dead_letter_is_replayed(pubhouse, broker, clickhouse, tmp_path):
    (tmp_path / "s.proto").write_text("message M { optional uint32 id = 1; }")
    clickhouse.create_table("id UInt8")
    clickhouse.execute("ALTER TABLE dead_letters DROP COLUMN IF EXISTS _attributes")
    pubhouse.settings.update(payloadFormat="protobuf", schemaFile="s.proto")
    for payload in (gzip.compress(b"\x08\xac\x02"), PACKED[:-3]):
        broker.publish(payload, {"Content-Encoding": "gzip", "other": "x"})
    process = pubhouse.start()
    broker.wait_acked()
    process.stop()
    assert "cannot unpack gzip" in clickhouse.dead_letters()[PACKED[:-3]]
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    pubhouse.run("replay")
    assert clickhouse.ids() == [300]


def test_a_route_on_attributes_drops_any_payload(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt64")
    broker.publish(PACKED[:-3], {"kind": "trace", "env": "a"})
    broker.publish(b"[{}, {}, {}]", {"kind": "metrics", "env": "a"})
    broker.publish(b"\x02", {**broker.schemas.add_avro("{}").attributes(), "kind": "trace"})
    broker.publish(b"broken", {"kind": "log"})
    broker.publish({"id": 1}, {"kind": "log", "env": "a"})
    process = pubhouse.start(splitMessages=True, batchRowCount=1, routes=[
        FOREIGN, {"when": {"attribute:kind": "log", "attribute:env": None}, "drop": True}])
    broker.wait_acked()
    process.stop()
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1], 0)
    assert process.events(" records-dropped=4 ") and not broker.calls_of("GetSchema")


@pytest.mark.parametrize("first", [{"when": {"/id": 1}, "drop": True},
                                   {"when": {"attribute:kind": "trace", "attribute:env": "a"},
                                    "table": "events"}], ids=["a field", "a table"])
def test_another_kind_of_route_before_it_needs_the_payload(pubhouse, broker, clickhouse, first):
    clickhouse.create_table("id UInt64")
    broker.publish(b"broken", {"kind": "trace"})
    pubhouse.start(routes=[first, FOREIGN])
    broker.wait_acked()
    assert list(clickhouse.dead_letters()) == [b"broken"]


def test_a_replay_drops_a_dead_letter_that_lists_records(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8")
    broker.publish(b'[{"id": 1}, {"id": 300}, {"id": 301}]', {"kind": "trace"})
    pubhouse.settings["splitMessages"] = True
    process = pubhouse.start(batchRowCount=1, routes=[{"when": {"attribute:kind": "x"},
                                                       "drop": True}])
    broker.wait_acked()
    process.stop()
    assert pubhouse.run("replay", "--delete", routes=[FOREIGN]).status == 0
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1], 0)
