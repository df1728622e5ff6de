"""The container files under AVRO_TEST_FILES, such as Apache Avro's and Arrow's test data, must give
the values that python3-avro reads."""

import base64
import json
import math
import os
import struct
import uuid
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import avro.datafile
import avro.io
import avro.schema
import pytest

from support.random_avro import EPOCH, UNITS

FOLDER = os.environ.get("AVRO_TEST_FILES", "")
SCALES = {unit: scale for scale, unit in UNITS.items()}


def has_ticks(text, logical, ticks):
    whole, _, fraction = text.removesuffix("Z").partition(".")
    seconds = int((datetime.fromisoformat(whole + "Z") - EPOCH).total_seconds())
    scale = SCALES[logical.rpartition("-")[2]]
    return (text.endswith("Z") != logical.startswith("local-")
            and seconds * 10**9 + int(fraction.ljust(9, "0")) == ticks * 10**(9 - scale))


def is_same_scalar(schema, datum, got):
    logical = schema.props.get("logicalType", "")
    if isinstance(datum, (date, time)):
        return type(datum).fromisoformat(got) == datum
    if "timestamp" in logical:
        return has_ticks(got, logical, datum)
    if logical == "duration":
        return got == dict(zip(["months", "days", "milliseconds"], struct.unpack("<3I", datum)))
    if isinstance(datum, bytes):
        return got == (str(uuid.UUID(bytes=datum)) if logical == "uuid"
                       else base64.b64encode(datum).decode())
    if isinstance(datum, float):
        layout = "<f" if schema.type == "float" else "<d"
        return (got == "NaN" if math.isnan(datum)
                else struct.pack(layout, float(got)) == struct.pack(layout, datum))
    return got == datum


def is_same(schema, datum, got):
    """Whether the JSON value `got` is python3-avro's `datum`."""
    if datum is None:
        return got is None
    if schema.type == "union":
        return any(avro.io.validate(branch, datum) and is_same(branch, datum, got)
                   for branch in schema.schemas)
    if schema.type == "array":
        return len(got) == len(datum) and all(
            is_same(schema.items, *pair) for pair in zip(datum, got))
    if schema.type in ("record", "map"):
        return list(got) == list(datum) and all(
            is_same(schema.values if schema.type == "map" else schema.fields_dict[key].type,
                    datum[key], got[key]) for key in datum)
    return is_same_scalar(schema, datum, got)


@pytest.mark.skipif(not FOLDER, reason="AVRO_TEST_FILES is not set")
@pytest.mark.filterwarnings("ignore::avro.errors.IgnoredLogicalType")
def test_every_file_gives_the_values_that_python_reads(cli, clickhouse):
    paths = sorted(Path(FOLDER).rglob("*.avro"))
    assert paths
    settings = cli.folder / "settings.yaml"
    settings.write_text("{payloadFormat: avro, payloadEncoding: container, splitMessages: true,"
                        " columns: {whole: record}}")
    for path in paths:
        with avro.datafile.DataFileReader(path.open("rb"), avro.io.DatumReader()) as reader:
            schema, data = avro.schema.parse(reader.schema), list(reader)
        process = cli.call("convert", "-c", settings, "--whole", "--structure=whole String", path)
        assert process.status == 0, path
        rows = clickhouse.column(
            f"SELECT * FROM format(RowBinary, 'whole String', unhex('{process.stdout.hex()}'))",
            max_query_size=10**8)
        assert len(rows) == len(data), path
        for datum, row in zip(data, rows):
            assert is_same(schema, datum, json.loads(row, parse_float=Decimal)), (path, datum, row)
