"""Random Avro schemas with a ClickHouse type that fits each, and random values of them."""

import io
import itertools
import json
import struct
import uuid
import warnings
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random
from typing import Any, Callable, Iterable

import avro.datafile
import avro.io
import avro.schema

from .random_types import LETTERS, literal

CODECS = ("null", "deflate", "snappy", "zstandard")
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
UNITS = {3: "millis", 6: "micros", 9: "nanos"}


def parse_schema(schema: Any) -> avro.schema.Schema:
    # python3-avro fails on a null in a union with a uuid.
    text = json.dumps(schema).replace(', "logicalType": "uuid"', "")
    with warnings.catch_warnings():  # of the logical types that it writes as their base type
        warnings.simplefilter("ignore")
        return avro.schema.parse(text)


def binary(schema: Any, datum: Any) -> bytes:
    out = io.BytesIO()
    avro.io.DatumWriter(parse_schema(schema)).write(datum, avro.io.BinaryEncoder(out))
    return out.getvalue()


def container(schema: Any, data: Iterable[Any], codec: str = "null") -> bytes:
    """An object container file with three records in a block."""
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        writer = avro.datafile.DataFileWriter(out, avro.io.DatumWriter(), parse_schema(schema),
                                              codec)
    writer.set_meta("avro.schema", json.dumps(schema).encode())  # with every logical type
    for number, datum in enumerate(data, 1):
        writer.append(datum)
        if number % 3 == 0:
            writer.flush()
    writer.flush()
    return out.getvalue()


@dataclass
class Value:
    datum: Any  # as python3-avro takes it
    json: Any  # in Avro's JSON encoding
    sql: str


@dataclass
class Type:
    schema: Any
    key: str  # in a union
    column: str
    draw_uncast: Callable[[], Value]

    def draw(self) -> Value:
        value = self.draw_uncast()
        column = literal(self.column)
        # The server cannot cast these to every type.
        value.sql = (f"defaultValueOfTypeName({column})" if value.sql in ("[]", "map()")
                     else f"CAST({value.sql}, {column})")
        return value


def _bytes_value(content: bytes) -> Value:
    return Value(content, content.decode("latin-1"), f"unhex('{content.hex()}')")


def _logical(base: str, name: str) -> dict[str, str]:
    return {"type": base, "logicalType": name}


class Types:
    """Each public method gives a type of its family."""

    def __init__(self, seed: int, has_zones: bool = True) -> None:
        self.zones = ["UTC", "Etc/GMT-3"] if has_zones else ["UTC"]
        self.random = Random(seed)
        self._numbers = itertools.count()

    def any(self, depth: int) -> Type:
        if depth == 0 or self.random.random() < 0.3:
            return self.random.choice([self.scalar] * 6 + [
                self.optional, self.optional, self.union, self.duration, self.linked_list])()
        nested: list[Callable[[int], Type]] = [self.array, self.map, self.record, self.pair]
        return self.random.choice(nested)(depth - 1)

    def scalar(self) -> Type:
        return self.random.choice([
            self.boolean, self.integer, self.floating, self.string, self.bytes, self.fixed,
            self.enum, self.decimal, self.big_decimal, self.uuid, self.date, self.time,
            self.timestamp])()

    def _named(self, kind: str, **rest: Any) -> tuple[dict[str, Any], str]:
        """A definition and its full name."""
        space, name = self.random.choice(["a", "a.b"]), f"T{next(self._numbers)}"
        naming = self.random.choice([{"name": f"{space}.{name}"},
                                     {"name": name, "namespace": space}])
        return {"type": kind, **naming, **rest}, f"{space}.{name}"

    def _between(self, least: int, most: int) -> int:
        anywhere = self.random.randint(least, most)
        small = max(least, anywhere >> self.random.randrange(most.bit_length()))
        return self.random.choice([least, most, anywhere, anywhere, small, small])

    def _text(self) -> str:
        return "".join(self.random.choices(LETTERS, k=self.random.choice([0, 1, 5, 70])))

    # ---- Types without a logical type ----

    def boolean(self) -> Type:
        def draw() -> Value:
            truth = self.random.random() < 0.5
            return Value(truth, truth, str(truth))
        return Type("boolean", "boolean", "Bool", draw)

    def integer(self) -> Type:
        name, bits = self.random.choice([("int", 32), ("long", 64)])

        def draw() -> Value:
            number = self._between(-2**(bits - 1), 2**(bits - 1) - 1)
            return Value(number, number, f"'{number}'")
        return Type(name, name, f"Int{bits * self.random.choice([1, 2])}", draw)

    def floating(self) -> Type:
        name, column, layout = self.random.choice([("float", "Float32", "<f"),
                                                   ("double", "Float64", "<d")])

        def draw() -> Value:
            packed = struct.pack(layout, self.random.choice([
                0.0, float("-inf"), self.random.uniform(-1, 1) * 10**self.random.randint(-30, 30)]))
            number, = struct.unpack(layout, packed)
            return Value(number, "-Infinity" if number == float("-inf") else number,
                         f"reinterpretAs{column}(unhex('{packed.hex()}'))")
        return Type(name, name, column, draw)

    def string(self) -> Type:
        def draw() -> Value:
            text = self._text()
            return Value(text, text, literal(text))
        return Type("string", "string", "String", draw)

    def bytes(self) -> Type:
        return Type("bytes", "bytes", "String",
                    lambda: _bytes_value(self.random.randbytes(self.random.choice([0, 3, 70]))))

    def fixed(self) -> Type:
        size = self.random.randint(1, 20)
        return Type(*self._named("fixed", size=size), f"FixedString({size})",
                    lambda: _bytes_value(self.random.randbytes(size)))

    def enum(self) -> Type:
        symbols = [f"S{number}" for number in range(self.random.choice([1, 3, 70]))]
        reversed_enum = f"Enum8({', '.join(map(literal, reversed(symbols)))})"

        def draw() -> Value:
            symbol = self.random.choice(symbols)
            return Value(symbol, symbol, literal(symbol))
        return Type(*self._named("enum", symbols=symbols),
                    self.random.choice(["String", reversed_enum]), draw)

    # ---- Logical types ----

    def decimal(self) -> Type:
        precision = self.random.choice([1, 9, 18, 38, 70])
        scale, spare = self.random.randint(0, precision), self.random.randint(0, 3)
        size = (10**precision).bit_length() // 8 + self.random.randint(1, 3)
        annotation = {"logicalType": "decimal", "precision": precision, "scale": scale}
        schema, key = self.random.choice([({"type": "bytes", **annotation}, "bytes"),
                                          self._named("fixed", size=size, **annotation)])

        def draw() -> Value:
            units = self._between(1 - 10**precision, 10**precision - 1)
            number = Decimal(f"{units}e-{scale}")
            return Value(number, units.to_bytes(size, "big", signed=True).decode("latin-1"),
                         f"'{number:f}'")
        return Type(schema, key, f"Decimal({precision + spare}, {scale + spare})", draw)

    def big_decimal(self) -> Type:
        def draw() -> Value:
            units, scale = self._between(-10**20, 10**20), self.random.randint(-5, 10)
            value = _bytes_value(binary("bytes", units.to_bytes(9, "big", signed=True))
                                 + binary("int", scale))
            value.sql = f"'{Decimal(f'{units}e{-scale}'):f}'"
            return value
        return Type(_logical("bytes", "big-decimal"), "bytes", "Decimal(38, 10)", draw)

    def uuid(self) -> Type:
        schema, key = self.random.choice([(_logical("string", "uuid"), "string"),
                                          self._named("fixed", size=16, logicalType="uuid")])

        def draw() -> Value:
            chosen = uuid.UUID(bytes=self.random.randbytes(16), version=4)
            if key == "string":
                return Value(str(chosen), str(chosen), f"'{chosen}'")
            return Value(chosen.bytes, chosen.bytes.decode("latin-1"), f"'{chosen}'")
        return Type(schema, key, self.random.choice(["UUID", "String"]), draw)

    def date(self) -> Type:
        def draw() -> Value:
            days = self._between(-25000, 120000)
            day = date(1970, 1, 1) + timedelta(days)
            return Value(day, days, f"'{day}'")
        return Type(_logical("int", "date"), "int", "Date32", draw)

    def time(self) -> Type:
        base, scale = self.random.choice([("int", 3), ("long", 6)])

        def draw() -> Value:
            ticks = self._between(0, 86400 * 10**scale - 1)
            of_day: time = (EPOCH + timedelta(microseconds=ticks * 10**(6 - scale))).time()
            return Value(of_day, ticks, f"'{of_day}'")
        return Type(_logical(base, f"time-{UNITS[scale]}"), base, "Time64(6)", draw)

    def timestamp(self) -> Type:
        scale = self.random.choice([3, 6, 9])
        prefix = self.random.choice(["", "local-"])
        # An instant is the same in any zone. A local time is in the zone of its column.
        zone = self.random.choice(self.zones)
        offset = 3 * 3600 if prefix and zone != "UTC" else 0

        def draw() -> Value:
            ticks = self._between(-2 * 10**(9 + scale), 9 * 10**(9 + scale))
            nanos = ticks * 10**(9 - scale)
            is_known = scale < 9 and not prefix  # to python3-avro
            return Value(EPOCH + timedelta(microseconds=nanos // 1000) if is_known else ticks,
                         ticks, f"fromUnixTimestamp64Nano(toInt64({nanos - offset * 10**9}))")
        return Type(_logical("long", f"{prefix}timestamp-{UNITS[scale]}"), "long",
                    f"DateTime64({self.random.randint(scale, 9)}, '{zone}')", draw)

    def duration(self) -> Type:
        def draw() -> Value:
            parts = tuple(self._between(0, 2**32 - 1) for _ in range(3))
            value = _bytes_value(struct.pack("<3I", *parts))
            value.sql = str(parts)
            return value
        return Type(*self._named("fixed", size=12, logicalType="duration"),
                    "Tuple(months UInt32, days UInt32, milliseconds UInt32)", draw)

    # ---- Types made of others ----

    def optional(self) -> Type:
        inner = self.scalar()

        def draw() -> Value:
            if self.random.random() < 0.3:
                return Value(None, None, "NULL")
            value = inner.draw()
            return Value(value.datum, {inner.key: value.json}, value.sql)
        return Type(self.random.sample(["null", inner.schema], 2), "",
                    f"Nullable({inner.column})", draw)

    def union(self) -> Type:
        """python3-avro chooses the branch by the value, so no two of these take the same."""
        record, name = self._named("record", fields=[{"name": "n", "type": "long"}])
        branches = ["null", "long", "string", {"type": "array", "items": "long"}, record]

        def draw() -> Value:
            number, text = self._between(-2**63, 2**63 - 1), self._text()
            return self.random.choice([
                Value(None, None, "NULL"),
                Value(number, {"long": number}, f"'{number}'"),
                Value(text, {"string": text}, literal(text)),
                Value([number], {"array": [number]}, f"'[{number}]'"),
                Value({"n": number}, {name: {"n": number}}, f"'{{\"n\":{number}}}'")])
        return Type(self.random.sample(branches, len(branches)), "", "Nullable(String)", draw)

    def linked_list(self) -> Type:
        schema, name = self._named("record")
        schema["fields"] = [{"name": "next", "type": ["null", name]}]

        def draw() -> Value:
            datum: Any = {"next": None}
            encoded = datum
            for _ in range(self.random.randrange(4)):
                datum, encoded = {"next": datum}, {"next": {name: encoded}}
            return Value(datum, encoded, literal(json.dumps(datum, separators=(",", ":"))))
        return Type(schema, name, "String", draw)

    def array(self, depth: int) -> Type:
        item = self.any(depth)

        def draw() -> Value:
            items = [item.draw() for _ in range(self.random.randrange(4))]
            return Value([each.datum for each in items], [each.json for each in items],
                         f"[{', '.join(each.sql for each in items)}]")
        return Type({"type": "array", "items": item.schema}, "array", f"Array({item.column})", draw)

    def map(self, depth: int) -> Type:
        item = self.any(depth)

        def draw() -> Value:
            entries = {self._text(): item.draw() for _ in range(self.random.randrange(4))}
            pairs = ", ".join(f"{literal(key)}, {each.sql}" for key, each in entries.items())
            return Value({key: each.datum for key, each in entries.items()},
                         {key: each.json for key, each in entries.items()}, f"map({pairs})")
        return Type({"type": "map", "values": item.schema}, "map", f"Map(String, {item.column})",
                    draw)

    def record(self, depth: int, size: int | None = None) -> Type:
        return self._record_of([self.any(depth) for _ in range(size or self.random.randint(1, 4))])

    def pair(self, depth: int) -> Type:
        """A record whose second field names the type that the first defines."""
        first = self.record(depth, 1)
        return self._record_of([first, Type(first.key, first.key, first.column, first.draw_uncast)])

    def _record_of(self, types: list[Type]) -> Type:
        fields = {f"f{number}": each for number, each in enumerate(types)}

        def draw() -> Value:
            values = {name: each.draw() for name, each in fields.items()}
            order = self.random.choice([list(values), self.random.sample(list(values), len(types))])
            return Value({name: each.datum for name, each in values.items()},
                         {name: values[name].json for name in order},
                         f"tuple({', '.join(each.sql for each in values.values())})")
        definitions = [{"name": name, "type": each.schema} for name, each in fields.items()]
        columns = ", ".join(f"{name} {each.column}" for name, each in fields.items())
        return Type(*self._named("record", fields=definitions), f"Tuple({columns})", draw)
