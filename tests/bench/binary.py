"""The part that measures `pubhouse run` on Avro and Protobuf. ClickHouse writes the records."""

import io
from functools import partial
from typing import Any, Callable

from support.pubhouse import Pubhouse
from support.pubsub_wire import varint
from support.random_protobuf import delimited

from .converters import FORMATS, PROTO
from .pipelines import BACKLOG, LINES, PLAIN, report_kinds
from .report import Report
from .rig import Cost, Rig

SYNC_SIZE = 16


def read_varint(data: io.BytesIO) -> int:
    number = shift = 0
    while (byte := data.read(1)[0]) & 0x80:
        number, shift = number | (byte & 0x7f) << shift, shift + 7
    return number | byte << shift


def export(rig: Rig, name: str, **settings: Any) -> bytes:
    return rig.clickhouse.execute(f"SELECT * FROM events ORDER BY id FORMAT {name}",
                                  **FORMATS[name][1], **settings)


def protobuf_records(rig: Rig, count: int) -> list[bytes]:
    data = io.BytesIO(export(rig, "Protobuf"))
    return [data.read(read_varint(data)) for _ in range(count)]


def avro_records(rig: Rig) -> tuple[bytes, list[bytes]]:
    """The header of a container, and the records, of which each was a block by itself."""
    container = export(rig, "Avro", output_format_avro_sync_interval=32)
    sync = container[-SYNC_SIZE:]
    header, *blocks, _ = container.split(sync)
    records = []
    for block in map(io.BytesIO, blocks):
        assert read_varint(block) == 2  # one, in zigzag
        records.append(block.read(read_varint(block) // 2))
    return header + sync, records


def avro_schema(header: bytes) -> bytes:
    rest = io.BytesIO(header.partition(b"avro.schema")[2])
    return rest.read(read_varint(rest) // 2)


def container(header: bytes, records: list[bytes]) -> bytes:
    block = b"".join(records)
    return header + varint(2 * len(records)) + varint(2 * len(block)) + block + header[-SYNC_SIZE:]


def binary(rig: Rig) -> Report:
    """What do Avro and Protobuf messages cost?

    With the events and the settings of `messages`.
    """
    events = rig.events(BACKLOG)
    rig.move(rig.pubhouse, events)
    header, avro = avro_records(rig)
    protobuf = protobuf_records(rig, len(events))
    schema = rig.pubhouse.folder / "events.avsc"
    schema.write_bytes(avro_schema(header))

    def singly(records: list[bytes], **settings: Any) -> Callable[[Pubhouse], Cost]:
        return partial(rig.move, messages=rig.prepare(records), **PLAIN, **settings)

    def joined(records: list[bytes], join: Callable[[list[bytes]], bytes],
               **settings: Any) -> Callable[[Pubhouse], Cost]:
        return singly([join(records[at:at + LINES]) for at in range(0, len(records), LINES)],
                      records_each=LINES, splitMessages=True, **settings)

    costs = rig.beside_reference({
        "One event as JSON": partial(rig.move, messages=events, **PLAIN),
        "One as Avro": singly(avro, payloadFormat="avro", schemaFile=schema),
        "One as Protobuf": singly(protobuf, payloadFormat="protobuf", schemaFile=PROTO),
        f"{LINES} in an Avro container": joined(
            avro, partial(container, header), payloadFormat="avro", payloadEncoding="container"),
        f"{LINES} as delimited Protobuf": joined(
            protobuf, delimited, payloadFormat="protobuf", payloadEncoding="delimited",
            schemaFile=PROTO),
    })
    return report_kinds(costs)
