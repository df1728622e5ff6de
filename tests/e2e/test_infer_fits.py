"""Whatever the sample, what infer prints runs in ClickHouse, and takes every sampled record."""

import json
import os
import re
from decimal import Decimal
from pathlib import Path
from random import Random

import pytest

from support import random_avro, random_protobuf
from support.random_records import Records

SEEDS = int(os.environ.get("PUBHOUSE_INFER_SEEDS", 12))
CONTAINER = {"payloadFormat": "avro", "payloadEncoding": "container", "splitMessages": True}
AVRO_FILES = os.environ.get("AVRO_TEST_FILES", "")


@pytest.fixture
def store(cli, clickhouse):
    """Infers a table, creates it and fills it. Returns the statement."""
    def infer_and_store(data, count, *options, **settings):
        cli.use_clickhouse(clickhouse)
        settings["unknownFields"] = "deadLetter"
        inferred = cli.run("infer", *options, "-", stdin=data, **settings)
        assert inferred.status == 0, inferred.stderr
        sql = inferred.stdout.decode()
        print(sql)
        clickhouse.execute("DROP TABLE IF EXISTS events SYNC")
        clickhouse.execute(sql)
        rows = cli.run("convert", *options, stdin=data, **settings)
        assert rows.status == 0, rows.stderr
        clickhouse.execute("INSERT INTO events FORMAT RowBinary", rows.stdout,
                           input_format_binary_read_json_as_string=1)
        assert len(clickhouse.rows("SELECT ignore(*) FROM events")) == (count or clickhouse.count())
        return sql
    return infer_and_store


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_json_fits(store, seed):
    records = Records(seed).sample()
    settings = [{}, {"missingField": "strict"}, {"emptyString": "missing", "epochUnit": "ms"},
                {"splitMessages": True}][seed % 4]
    sql = store(b"\n".join(records), len(records), **settings)
    assert "no narrower type" not in sql, "the first choice should have been right"


@pytest.mark.parametrize("seed", range(SEEDS // 6))
def test_json_columns_are_chosen_only_for_what_the_server_takes(store, seed):
    draws = [Records(100 * seed + n).small_object() for n in range(40)]
    records = ["{" + ",".join(f'"c{n}":{{"@type":"","a":{draw()}}}' for n, draw in enumerate(draws))
               + "}" for _ in range(3)]
    assert "` JSON," in store("\n".join(records).encode(), 3)


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_random_avro_fits(store, seed):
    record = random_avro.Types(seed).record(3)
    data = random_avro.container(record.schema, [record.draw().datum for _ in range(10)])
    assert "no narrower type" not in store(data, 10, "--whole", **CONTAINER)


def test_an_avro_decimal_gets_a_decimal_column(store):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
    schema = {"type": "record", "name": "Order", "fields": [{"name": "amount", "type": decimal}]}
    data = random_avro.container(schema, [{"amount": Decimal("19.99")}])
    statement = store(data, 1, "--whole", **CONTAINER)
    assert re.search(r"amount`? +Decimal\(12, 2\)", statement), statement


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_random_protobuf_fits(store, tmp_path, seed):
    random = Random(seed)
    text = random_protobuf.SchemaWriter(random, proto3=seed % 2 == 0).file()
    schema = random_protobuf.Schema(text, tmp_path)
    data = random_protobuf.delimited(
        [b"", *(random_protobuf.draw_bytes(random, schema) for _ in range(10))])
    store(data, 11, "--whole", payloadFormat="protobuf", payloadEncoding="delimited",
          splitMessages=True, schemaFile=schema.text_file)


@pytest.mark.skipif(not AVRO_FILES, reason="AVRO_TEST_FILES is not set")
def test_published_avro_files_fit(store, cli):
    stored = 0
    for file in sorted(Path(AVRO_FILES).rglob("*.avro")):
        data = file.read_bytes()
        if cli.run("convert", "--whole", "-q", "--structure=_message_id String", stdin=data,
                   **CONTAINER).status == 0:
            store(data, None, "--whole", **CONTAINER)
            stored += 1
    assert stored


def nested(depth):
    return {"a": [nested(depth - 1)]} if depth else 1


@pytest.mark.parametrize("records", [
    [{}],
    [{"": 1, "_message_id": 2}],
    [{f"field_{'x' * 80}_{n}": n for n in range(3000)}],
    [{f"k{n}": 1} for n in range(2000)],
    [{f"t{n}": {f"field_{letter}": "" for letter in "abcdefghijklmnop"} for n in range(300)}],
    [{"map": {str(n): n for n in range(30_000)}}],
    [{"a.null": [1], "b.size0": [1], "c.d": [1], "e": {"NULL": 1}, "f": 1, "f.g": 2}],
    [nested(200)],
    [{"at": f"{year}-01-01T00:00:00Z"} for year in range(1971, 2100)],
], ids=["no fields", "no usable name", "wide", "names that are data", "many tuples", "huge object",
        "subcolumns", "deep", "many months"])
def test_extreme_shapes_fit(store, records):
    store("\n".join(map(json.dumps, records)).encode(), len(records))
