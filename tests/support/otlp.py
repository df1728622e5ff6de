"""OpenTelemetry's logs and traces: schemas with its field numbers, in its layout of files, and
messages as its collector writes them, with the highest number first."""

import struct
from pathlib import Path
from typing import Any, Iterable

from .pubsub_wire import varint
from .random_protobuf import delimited

FOLDER = "opentelemetry-proto"
SEVERITIES = [f"{name}{step}" for name in "TRACE DEBUG INFO WARN ERROR FATAL".split()
              for step in ("", "2", "3", "4")]
ATTRIBUTES = "repeated common.v1.KeyValue attributes"


def _enum(name: str, prefix: str, members: Iterable[str]) -> str:
    return f"enum {name} {{ %s }}" % " ".join(f"{prefix}_{member} = {number};"
                                              for number, member in enumerate(members))


def _batch(kind: str, record: str, records: str) -> str:
    return f"""
        message {kind}Data {{ repeated Resources resource_{kind.lower()} = 1; }}
        message Resources {{ resource.v1.Resource resource = 1;
                             repeated Scopes scope_{kind.lower()} = 2; string schema_url = 3; }}
        message Scopes {{ common.v1.Scope scope = 1; repeated {record} {records} = 2;
                          string schema_url = 3; }}"""


_FILES: dict[str, tuple[list[str], str]] = {
    "common": ([], """
        message AnyValue { oneof value {
            string string_value = 1; bool bool_value = 2; int64 int_value = 3;
            double double_value = 4; Values array_value = 5; KeyValues kvlist_value = 6;
            bytes bytes_value = 7; } }
        message Values { repeated AnyValue values = 1; }
        message KeyValues { repeated KeyValue values = 1; }
        message KeyValue { string key = 1; AnyValue value = 2; int32 key_strindex = 3; }
        message Scope { string name = 1; string version = 2; repeated KeyValue attributes = 3;
                        uint32 dropped_attributes_count = 4; }"""),
    "resource": (["common"], f"""
        message Resource {{ {ATTRIBUTES} = 1; uint32 dropped_attributes_count = 2; }}"""),
    "logs": (["common", "resource"], f"""{_batch("Logs", "LogRecord", "log_records")}
        {_enum("SeverityNumber", "SEVERITY_NUMBER", ["UNSPECIFIED", *SEVERITIES])}
        message LogRecord {{
            fixed64 time_unix_nano = 1; SeverityNumber severity_number = 2;
            string severity_text = 3; common.v1.AnyValue body = 5; {ATTRIBUTES} = 6;
            uint32 dropped_attributes_count = 7; fixed32 flags = 8; bytes trace_id = 9;
            bytes span_id = 10; fixed64 observed_time_unix_nano = 11;
            string event_name = 12; }}"""),
    "trace": (["common", "resource"], f"""{_batch("Spans", "Span", "spans")}
        {_enum("Kind", "SPAN_KIND", "UNSPECIFIED INTERNAL SERVER CLIENT PRODUCER CONSUMER".split())}
        {_enum("Code", "STATUS_CODE", ["UNSET", "OK", "ERROR"])}
        message Status {{ string message = 2; Code code = 3; }}
        message Event {{ fixed64 time_unix_nano = 1; string name = 2; {ATTRIBUTES} = 3;
                         uint32 dropped_attributes_count = 4; }}
        message Link {{ bytes trace_id = 1; bytes span_id = 2; string trace_state = 3;
                        {ATTRIBUTES} = 4; uint32 dropped_attributes_count = 5; fixed32 flags = 6; }}
        message Span {{
            bytes trace_id = 1; bytes span_id = 2; string trace_state = 3; bytes parent_span_id = 4;
            string name = 5; Kind kind = 6; fixed64 start_time_unix_nano = 7;
            fixed64 end_time_unix_nano = 8; {ATTRIBUTES} = 9; uint32 dropped_attributes_count = 10;
            repeated Event events = 11; uint32 dropped_events_count = 12; repeated Link links = 13;
            uint32 dropped_links_count = 14; Status status = 15; fixed32 flags = 16; }}"""),
}


def write_schemas(folder: Path) -> None:
    """As a clone of the project's repository in that folder has them."""
    for name, (imports, text) in _FILES.items():
        file = folder / FOLDER / f"opentelemetry/proto/{name}/v1/{name}.proto"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'syntax = "proto3"; package opentelemetry.proto.{name}.v1;\n' + "".join(
            f'import "opentelemetry/proto/{each}/v1/{each}.proto";\n' for each in imports) + text)


class Time(int):
    """Nanoseconds, as a fixed64."""


def _field(number: int, value: Any) -> bytes:
    if isinstance(value, list):
        return b"".join(_field(number, each) for each in value)
    if isinstance(value, (Time, float)):
        return varint(number << 3 | 1) + struct.pack("<Q" if isinstance(value, Time) else "<d",
                                                     value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + delimited([data])


def message(fields: dict[int, Any]) -> bytes:
    return b"".join(_field(number, fields[number]) for number in sorted(fields, reverse=True))


def any_value(value: Any) -> bytes:
    if isinstance(value, list):
        return message({5: message({1: [any_value(each) for each in value]})})
    if isinstance(value, dict):
        return message({6: message({1: attributes(value)})})
    numbers = {str: 1, bool: 2, int: 3, float: 4, bytes: 7}
    return b"" if value is None else message({numbers[type(value)]: value})


def attributes(values: dict[str, Any]) -> list[bytes]:
    return [message({1: key, 2: any_value(value)}) for key, value in values.items()]


def batch(services: dict[str, list[bytes]]) -> bytes:
    """Of log records or of spans, by their service."""
    return message({1: [
        message({1: message({1: attributes({"service.name": name})}),
                 2: message({1: message({1: "app", 2: "1.2"}), 2: records})})
        for name, records in services.items()]})
