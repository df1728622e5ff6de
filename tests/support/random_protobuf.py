"""Random Protobuf schemas and messages, made with protoc and Google's Python library, and the
rows that they must become."""

import json
import math
import struct
import subprocess
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any, Callable

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor as Field
from google.protobuf.message import Message

from .pubsub_wire import varint

KEYS = ("int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32",
        "sfixed64", "bool", "string")
SCALARS = (*KEYS, "float", "double", "bytes")
WELL_KNOWN = ("Timestamp", "Duration", "Struct", "FieldMask", "DoubleValue", "FloatValue",
              "Int64Value", "UInt64Value", "Int32Value", "UInt32Value", "BoolValue", "StringValue",
              "BytesValue")
IMPORTS = ("timestamp", "duration", "struct", "field_mask", "wrappers")
DEFAULTS = {"bool": ["true"], "string": [r'"a\né" "\u00e9"', "''"], "bytes": [r'"\377\x00\'"'],
            "float": ["0.1", "-inf", "7"], "double": ["-1e-300", "nan", ".5"]}
COLUMNS = {Field.CPPTYPE_INT32: "Int32", Field.CPPTYPE_INT64: "Int64",
           Field.CPPTYPE_UINT32: "UInt32", Field.CPPTYPE_UINT64: "UInt64",
           Field.CPPTYPE_FLOAT: "Float32", Field.CPPTYPE_DOUBLE: "Float64",
           Field.CPPTYPE_BOOL: "Bool", Field.CPPTYPE_STRING: "String"}
LETTERS = "ab \"\\/\n\0é😀"

# Under these, ClickHouse.rows() gives what expected_row() does.
OUTPUT_SETTINGS = {"output_format_json_quote_denormals": 1, "output_format_json_quote_decimals": 1,
                   "output_format_decimal_trailing_zeros": 1}


# ---- Schemas ----

class SchemaWriter:
    """Writes .proto text. A message uses only those after it, so each has a Tuple type."""

    def __init__(self, random: Random, proto3: bool):
        self.random = random
        self.proto3 = proto3
        self.count = 0

    def file(self) -> str:
        lines = [f'syntax = "proto{3 if self.proto3 else 2}";', "package shop.v1; // a comment",
                 *(f'import "google/protobuf/{name}.proto";' for name in IMPORTS),
                 'option java_package = "shop";',
                 f"message Event {{\n{self.body(14, ['Item', 'v1.Item.Part', '.shop.v1.Item'])}}}",
                 f"message Item {{\n{self.body(4, ['Part'])}",
                 f"message Part {{ /* }} */\n{self.body(3, [])}}} }}",
                 "enum Kind { option allow_alias = true; NONE = 0; A = 1; B = 300; ALSO_B = 300;",
                 "LOW = -2147483648; }"]
        return self.random.choice(["\n", "\r\n"]).join(lines)

    def body(self, size: int, messages: list[str]) -> str:
        numbers = self.random.sample([*range(1, 3 * size), 2047, 2048, 2**29 - 1], size + 3)
        lines = [self.field(numbers.pop(), messages) for _ in range(size)]
        if self.random.random() < 0.7:
            members = (f"{self.type(messages)} {self.name()} = {number};" for number in numbers)
            lines.append(f"oneof {self.name()} {{ {' '.join(members)} }}")
        self.random.shuffle(lines)
        return "".join(f"  {line}\n" for line in lines)

    def name(self) -> str:
        self.count += 1
        return self.random.choice(["f{}", "user_id_{}", "pageURL{}", "a{}_b_c"]).format(self.count)

    def type(self, messages: list[str]) -> str:
        well_known = [f"google.protobuf.{name}" for name in WELL_KNOWN + WELL_KNOWN[:3] * 2]
        families = [SCALARS, SCALARS, SCALARS, ["Kind"], well_known, messages or SCALARS]
        return self.random.choice(self.random.choice(families))

    def field(self, number: int, messages: list[str]) -> str:
        kind, name, chance = self.type(messages), self.name(), self.random.random
        if chance() < 0.15:
            return f"map<{self.random.choice(KEYS)}, {kind}> {name} = {number};"
        label = self.random.choice(["repeated", "optional", "" if self.proto3 else "optional"])
        if not self.proto3 and messages and chance() < 0.1:
            return f"{label} group G{self.count} = {number} {{\n{self.body(2, [])}}}"
        options = [f'json_name = "#{name} é"'] if chance() < 0.15 else []
        if kind in (*SCALARS, "Kind"):
            if label == "repeated" and kind not in ("string", "bytes"):
                options.append(f"packed = {self.random.choice(['true', 'false'])}")
            elif label == "optional" and not self.proto3 and chance() < 0.5:
                options.append(f"default = {self.default(kind)}")
        brackets = f" [{', '.join(options)}]" if options else ""
        return f"{label} {kind} {name} = {number}{brackets};"

    def default(self, kind: str) -> str:
        signed = ["-5"] if kind.startswith(("int", "s")) else []
        return self.random.choice(
            ["LOW", "B"] if kind == "Kind" else DEFAULTS.get(kind, ["0x7F", "017", "9", *signed]))


class Schema:
    """A .proto file, its descriptor set, and the class of its first message."""

    def __init__(self, text: str, folder: Path):
        self.text_file, self.set_file = folder / "schema.proto", folder / "schema.pb"
        self.text_file.write_bytes(text.encode())
        subprocess.run(["protoc", f"-I{folder}", "-I/usr/include", "--include_imports",
                        f"-o{self.set_file}", self.text_file.name], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(self.set_file.read_bytes()).file
        pool = descriptor_pool.DescriptorPool()
        for file in files:
            pool.Add(file)
        name = f"{files[-1].package}.{files[-1].message_type[0].name}".lstrip(".")
        self.descriptor = pool.FindMessageTypeByName(name)
        self.new = message_factory.MessageFactory(pool).GetPrototype(self.descriptor)


def is_map(field: Field) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def well_known_name(message: Descriptor) -> str:
    return message.name if message.file.package == "google.protobuf" else ""


# ---- Messages ----

def draw_integer(random: Random, low: int, high: int) -> int:
    return random.choice([low, high, 0, 1, random.randint(low, high), random.randint(0, 300)])


def draw_text(random: Random) -> str:
    return "".join(random.choices(LETTERS, k=random.choice([0, 1, 5, 5, 200])))


def draw_json(random: Random, depth: int) -> Any:
    if depth and random.random() < 0.5:
        values = [draw_json(random, depth - 1) for _ in range(random.randint(1, 3))]
        return random.choice([values, {draw_text(random): value for value in values}])
    return random.choice([None, True, 3, random.random(), draw_text(random)])


def draw_scalar(random: Random, field: Field) -> Any:
    if field.enum_type:
        is_open = field.file.syntax == "proto3" and column_of_value(field) == "Int32"
        return random.choice([value.number for value in field.enum_type.values] + [77] * is_open)
    column = COLUMNS[field.cpp_type]
    if "Int" in column:
        bits = int(column[-2:])
        low = 0 if column.startswith("U") else -2**(bits - 1)
        return draw_integer(random, low, low + 2**bits - 1)
    if "Float" in column:
        return random.choice([0.0, 0.1, math.inf, math.nan, random.uniform(-1e30, 1e30), 1e-30])
    if column == "Bool":
        return random.random() < 0.5
    if field.type == Field.TYPE_BYTES:
        return random.randbytes(random.randrange(9))
    return draw_text(random)


def fill(random: Random, message: Message) -> None:
    """Sets a random part of the fields of an empty message."""
    message.SetInParent()
    name = well_known_name(message.DESCRIPTOR)
    if name == "Timestamp":  # within what DateTime64(9) holds
        message.FromNanoseconds(draw_integer(random, -2 * 10**18, 9 * 10**18))
    elif name == "Duration":
        message.FromNanoseconds(draw_integer(random, -3 * 10**20, 3 * 10**20))
    elif name == "Struct":
        for _ in range(random.randrange(3)):
            message[draw_text(random)] = draw_json(random, 2)
    elif name == "FieldMask":
        message.paths.extend(random.sample(["a", "user.display_name", "b_c"], random.randrange(3)))
    else:
        for field in random.sample(list(message.DESCRIPTOR.fields), len(message.DESCRIPTOR.fields)):
            if random.random() < 0.65:
                fill_field(random, message, field)


def fill_field(random: Random, message: Message, field: Field) -> None:
    value = getattr(message, field.name)
    if is_map(field):
        key_field, value_field = field.message_type.fields
        keys = [draw_scalar(random, key_field) for _ in range(random.randrange(4))]
        for key in dict.fromkeys(keys):
            if value_field.message_type:
                fill(random, value[key])
            else:
                value[key] = draw_scalar(random, value_field)
    elif field.label == Field.LABEL_REPEATED:
        for _ in range(random.randrange(4)):
            if field.message_type:
                fill(random, value.add())
            else:
                value.append(draw_scalar(random, field))
    elif field.message_type:
        fill(random, value)
    else:
        setattr(message, field.name, draw_scalar(random, field))


def draw_bytes(random: Random, schema: Schema) -> bytes:
    """Messages that follow each other are one, whose fields are repeated and out of order."""
    parts = [schema.new() for _ in range(random.choice([1, 1, 2, 3]))]
    for part in parts:
        fill(random, part)
    return b"".join(part.SerializeToString(deterministic=True) for part in parts)


def delimited(messages: list[bytes]) -> bytes:
    return b"".join(varint(len(message)) + message for message in messages)


# ---- Columns and rows ----

def structure(message: Descriptor) -> str:
    return ", ".join(f"{field.name} {column_of(field)}" for field in message.fields)


def column_of(field: Field) -> str:
    if is_map(field):
        return "Map({}, {})".format(*map(column_of_value, field.message_type.fields))
    column = column_of_value(field)
    if field.label == Field.LABEL_REPEATED:
        return f"Array({column})"
    return column if column.startswith("Tuple") else f"Nullable({column})"


def column_of_value(field: Field) -> str:
    if field.enum_type:
        return "Int32" if field.number % 3 == 0 else "String"
    if not field.message_type:
        return COLUMNS[field.cpp_type]
    name = well_known_name(field.message_type)
    if name.endswith("Value"):
        return column_of_value(field.message_type.fields[0])
    return {"Timestamp": "DateTime64(9, 'UTC')", "Duration": "Decimal(38, 9)",
            "Struct": "String"}.get(name) or f"Tuple({structure(field.message_type)})"


class Reads:
    """Equal to whatever `read` turns into `value`."""

    def __init__(self, read: Callable[[Any], Any], value: Any):
        self.read, self.value = read, value

    def __eq__(self, other: object) -> bool:
        return other is not None and self.read(other) == self.value

    def __repr__(self) -> str:
        return repr(self.value)


def expected_row(message: Message) -> tuple[Any, ...]:
    return tuple(expected_field(message, field) for field in message.DESCRIPTOR.fields)


def expected_field(message: Message, field: Field) -> Any:
    value = getattr(message, field.name)
    if is_map(field):
        return {key if isinstance(key, str) else json.dumps(key):
                expected_value(field.message_type.fields[1], value[key]) for key in value}
    if field.label == Field.LABEL_REPEATED:
        return [expected_value(field, element) for element in value]
    if field.has_presence and not message.HasField(field.name) and not field.has_default_value:
        return expected_missing(field)
    return expected_value(field, value)


def expected_missing(field: Field) -> Any:
    if field.label == Field.LABEL_REPEATED:
        return {} if is_map(field) else []
    if column_of_value(field).startswith("Tuple"):
        return {inner.name: expected_missing(inner) for inner in field.message_type.fields}
    return None


def expected_value(field: Field, value: Any) -> Any:
    column = column_of_value(field)
    if field.message_type:
        return expected_message(value)
    if field.enum_type and column == "String":
        return next(symbol.name for symbol in field.enum_type.values if symbol.number == value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if "Float" in column and not math.isfinite(value):
        return str(value)
    if "Float" in column:
        code = "f" if column == "Float32" else "d"
        return Reads(lambda number: struct.unpack(code, struct.pack(code, float(number)))[0], value)
    return value


def expected_message(message: Message) -> Any:
    name, fields = well_known_name(message.DESCRIPTOR), message.DESCRIPTOR.fields
    if name == "Timestamp":
        return f"{datetime(1970, 1, 1) + timedelta(seconds=message.seconds)}.{message.nanos:09}"
    if name == "Duration":
        nanos = message.seconds * 10**9 + message.nanos
        return f"{'-' * (nanos < 0)}{abs(nanos) // 10**9}.{abs(nanos) % 10**9:09}"
    if name == "Struct":
        return Reads(json.loads, json_format.MessageToDict(message))
    if name.endswith("Value"):
        return expected_value(fields[0], message.value)
    return dict(zip((field.name for field in fields), expected_row(message)))
