"""Protobuf as Google's library writes it, against the rows that ClickHouse reads back."""

import json
import os
import subprocess
from random import Random

import pytest
from google.protobuf import json_format

from support import editions_judge
from support.random_protobuf import (OUTPUT_SETTINGS, Schema, SchemaWriter, delimited, draw_bytes,
                                     expected_row, fill, structure)

SEEDS = int(os.environ.get("PUBHOUSE_PROTOBUF_SEEDS", 12))
NEWER_PYTHON = os.environ.get("PROTOBUF_PYTHON", "")
SHOP = """syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
message Order { int32 count = 1; repeated Item items = 2; google.protobuf.Timestamp at = 3; }
message Item { string name = 1; }
"""


def convert(cli, columns, schema_file, payload, *options):
    return cli.call("convert", "--whole", "--payloadFormat=protobuf", f"--schemaFile={schema_file}",
                    f"--structure={columns}", "--missingField=typeDefault", *options,
                    stdin=payload)


def rows_of(clickhouse, columns, *processes):
    clickhouse.execute("DROP TABLE IF EXISTS events")
    clickhouse.create_table(columns, engine="Memory")
    assert [process.status for process in processes] == [0] * len(processes)
    clickhouse.execute("INSERT INTO events FORMAT RowBinary",
                       b"".join(process.stdout for process in processes))
    return clickhouse.rows("SELECT * FROM events", max_threads=1, **OUTPUT_SETTINGS)


def random_schema(random, seed, folder):
    return Schema(SchemaWriter(random, proto3=seed % 2 == 0).file(), folder)


@pytest.fixture
def shop(tmp_path):
    return Schema(SHOP, tmp_path)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_binary_messages_give_the_values_that_google_reads(cli, clickhouse, tmp_path, seed):
    random = Random(seed)
    schema = random_schema(random, seed, tmp_path)
    columns = structure(schema.descriptor)
    messages = [b"", *(draw_bytes(random, schema) for _ in range(25))]
    from_text, from_set = (
        convert(cli, columns, file, delimited(messages), "--payloadEncoding=delimited",
                "--splitMessages") for file in (schema.text_file, schema.set_file))
    assert rows_of(clickhouse, columns, from_text) == [
        expected_row(schema.new.FromString(message)) for message in messages]
    assert (from_set.status, from_set.stdout) == (0, from_text.stdout)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_json_messages_give_the_values_that_google_wrote(cli, clickhouse, tmp_path, seed):
    random = Random(seed)
    schema = random_schema(random, seed, tmp_path)
    columns = structure(schema.descriptor)
    messages, processes = [schema.new() for _ in range(4)], []
    for number, message in enumerate(messages):
        fill(random, message)
        text = json_format.MessageToJson(
            message, preserving_proto_field_name=number == 1, use_integers_for_enums=number == 2,
            ensure_ascii=number == 3)
        file = schema.set_file if number % 2 else schema.text_file
        processes.append(convert(cli, columns, file, text.encode(), "--payloadEncoding=json"))
    assert rows_of(clickhouse, columns, *processes) == list(map(expected_row, messages))


@pytest.mark.skipif(not NEWER_PYTHON, reason="PROTOBUF_PYTHON names no Python with grpcio-tools")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_editions_give_the_values_that_google_reads(cli, clickhouse, tmp_path, seed):
    printed = subprocess.check_output([NEWER_PYTHON, "-I", editions_judge.__file__, tmp_path,
                                       str(seed)])
    cases = [(encoding, bytes.fromhex(payload), wanted)
             for encoding, payload, wanted in map(json.loads, printed.splitlines())]
    refused = [payload for _, payload, wanted in cases if "refused" in wanted]
    binary, text = ([case for case in cases if case[0] == encoding and "refused" not in case[2]]
                    for encoding in ("binary", "json"))
    for file in (tmp_path / "schema.proto", tmp_path / "schema.pb"):
        rows = rows_of(clickhouse, "event String", *(
            convert(cli, "event String", file, payload, "--splitMessages", encoding)
            for payload, encoding in [
                (delimited([case[1] for case in binary]), "--payloadEncoding=delimited"),
                (b"\n".join(case[1] for case in text), "--payloadEncoding=json")]))
        assert [json.loads(event) for event, in rows] == [case[2] for case in binary + text]
        for payload in refused:
            assert "not valid UTF-8" in convert(cli, "event String", file, payload).stderr


def test_an_omitted_zero_is_zero_and_an_absent_message_is_null(cli, clickhouse, shop):
    columns = "count Nullable(UInt8) DEFAULT 5, at Nullable(DateTime)"
    processes = (convert(cli, columns, shop.text_file, b""),
                 convert(cli, columns, shop.text_file, b"{}", "--payloadEncoding=json"))
    assert rows_of(clickhouse, columns, *processes) == [(0, None), (0, None)]


def test_another_message_is_chosen_by_name(cli, shop):
    process = convert(cli, "name String", shop.set_file, b"\n\3pen", "--protobufMessage=shop.Item")
    assert (process.status, process.stdout) == (0, b"\3pen")


@pytest.mark.parametrize("payload, cause", [
    (b"\x12\x05\n", "$.items: its length reaches past the end"),
    (b"\x12\x00\x12\x03\n\x01\xff", "$.items[1].name: the string is not valid UTF-8"),
    (b"\x08\xac\x02", "300"),
], ids=["truncated", "not UTF-8", "too large for its column"])
def test_a_bad_message_is_refused_with_its_cause(cli, shop, payload, cause):
    process = convert(cli, "count UInt8", shop.text_file, payload)
    assert (process.status, process.stdout) == (1, b"")
    assert cause in process.stderr


def test_a_broken_schema_is_refused_with_its_line(cli, tmp_path):
    file = tmp_path / "broken.proto"
    file.write_text(SHOP.replace("repeated Item", "repeated Thing"))
    process = convert(cli, "count UInt8", file, b"")
    assert process.status != 0
    assert "line 4, column 34: field shop.Order.items: its type Thing is not" in process.stderr
