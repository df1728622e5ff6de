"""Avro as python3-avro writes it, against the rows that ClickHouse makes of the same values."""

import json
import os

import pytest

from support.random_avro import CODECS, Types, binary, container

SEEDS = int(os.environ.get("PUBHOUSE_AVRO_SEEDS", 16))
PERSON = {"type": "record", "name": "Person", "fields": [
    {"name": "name", "type": ["null", "string"]}, {"name": "age", "type": "int"}]}
ANN = binary(PERSON, {"name": "Ann", "age": 30})


def convert(cli, structure, payload, schema=None, encoding="binary"):
    options = ["--splitMessages"] if encoding == "container" else []
    if schema:
        file = cli.folder / "schema.avsc"
        file.write_text(json.dumps(schema))
        options.append(f"--schemaFile={file}")
    return cli.call("convert", "--whole", "--payloadFormat=avro", f"--payloadEncoding={encoding}",
                    f"--structure={structure}", *options, stdin=payload)


def row_binary(clickhouse, values):
    """RowBinary has no separators, so the tuples of one long row stand for many rows."""
    return clickhouse.execute(f"SELECT {', '.join(value.sql for value in values)} FORMAT RowBinary",
                              max_query_size=10**8, max_ast_elements=10**7)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_records_are_the_rows_that_the_server_makes(cli, clickhouse, seed):
    record = Types(seed).record(depth=seed % 3, size=10)
    structure = record.column.removeprefix("Tuple(").removesuffix(")")
    values = [record.draw() for _ in range(8)]
    first, first_row = values[0], row_binary(clickhouse, values[:1])

    file = container(record.schema, [value.datum for value in values], CODECS[seed % 4])
    process = convert(cli, structure, file, encoding="container")
    assert (process.status, process.stdout) == (0, row_binary(clickhouse, values))

    process = convert(cli, structure, binary(record.schema, first.datum), record.schema)
    assert (process.status, process.stdout) == (0, first_row)

    text = json.dumps(first.json, ensure_ascii=seed % 2 == 0)
    process = convert(cli, structure, text.encode(), record.schema, "json")
    assert (process.status, process.stdout) == (0, first_row)


@pytest.mark.parametrize("payload, cause", [
    (ANN[:-1], "$.age: the data ends too early"),
    (ANN + b"\0", "left over"),
    (binary(PERSON, {"name": "Ann", "age": 300}), "age"),
    (b"\xc3\x01" + bytes(8) + ANN, "single-object"),
    (b"\0\0\0\0\7" + ANN, "Confluent"),
    (container(PERSON, []), "payloadEncoding: container"),
], ids=["truncated", "left over", "too large", "single object", "Confluent", "container"])
def test_a_bad_record_is_refused_with_its_cause(cli, payload, cause):
    process = convert(cli, "name Nullable(String), age UInt8", payload, PERSON)
    assert (process.status, process.stdout) == (1, b"")
    assert cause in process.stderr
