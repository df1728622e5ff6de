"""Random ClickHouse types, and random values of them, each written as JSON and as SQL."""

import ipaddress
import json
import struct
import uuid
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from random import Random
from typing import Callable
from zoneinfo import ZoneInfo

from .clickhouse import quote_name

Value = tuple[str, str]  # JSON, SQL
ZONES = ("UTC", "Asia/Kolkata", "America/New_York", "Australia/Lord_Howe")
LETTERS = "ab ,)='\"`\\/\n\té😀"


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


@dataclass
class Type:
    name: str
    draw_uncast: Callable[[], Value]

    def draw(self) -> Value:
        text, sql = self.draw_uncast()
        # The server cannot cast these to every type.
        if sql in ("[]", "map()"):
            sql = f"defaultValueOfTypeName({literal(self.name)})"
        # It also mixes up constants that print alike, such as a Dynamic 1 and a Dynamic true.
        return text, f"CAST(materialize({sql}), {literal(self.name)})"


class Types:
    """Each public method gives a type of its family."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)

    def any(self, depth: int) -> Type:
        if depth == 0 or self.random.random() < 0.2:
            return self.random.choice([self.scalar, self.scalar, self.wrapped, self.dynamic])()
        return self.random.choice([self.array, self.map, self.tuple, self.variant])(depth - 1)

    def scalar(self) -> Type:
        return self.random.choice([
            self.integer, self.floating, self.decimal, self.boolean, self.string, self.fixed_string,
            self.enum, self.date, self.datetime, self.uuid, self.address])()

    # ---- Numbers ----

    def _between(self, least: int, most: int) -> int:
        anywhere = self.random.randint(least, most)
        small = max(least, anywhere >> self.random.randrange(most.bit_length()))
        return self.random.choice([least, most, anywhere, anywhere, small, small])

    def _bare_or_quoted(self, number: str) -> str:
        return self.random.choice([number, number, f'"{number}"'])

    def integer(self) -> Type:
        bits, signed = 8 << self.random.randrange(6), self.random.random() < 0.5
        least = -2**(bits - 1) if signed else 0

        def draw() -> Value:
            number = str(self._between(least, least + 2**bits - 1))
            ending = self.random.choice(["", "", ".0", ".00e0"])
            return self._bare_or_quoted(number + ending), literal(number)
        return Type(f"{'' if signed else 'U'}Int{bits}", draw)

    def floating(self) -> Type:
        name, code = self.random.choice([("Float32", "<f"), ("Float64", "<d")])

        def draw() -> Value:
            packed = struct.pack(code, self.random.gauss(0, 10.0**self.random.randint(-30, 30)))
            return (self._bare_or_quoted(repr(*struct.unpack(code, packed))),
                    f"reinterpretAs{name}(unhex('{packed.hex()}'))")
        return Type(name, draw)

    def decimal(self) -> Type:
        precision = self.random.randint(1, 76)
        scale = self.random.randint(0, precision)

        def draw() -> Value:
            ticks = self._between(1 - 10**precision, 10**precision - 1)
            whole, fraction = divmod(abs(ticks), 10**scale)
            plain = f"{'-' * (ticks < 0)}{whole}" + (f".{fraction:0{scale}}" if scale else "")
            to_round = f"{ticks * 10 + self.random.randint(-4, 4)}e-{scale + 1}"
            return self._bare_or_quoted(self.random.choice([plain, to_round])), literal(plain)
        return Type(f"Decimal({precision}, {scale})", draw)

    def boolean(self) -> Type:
        return Type("Bool", lambda: (self.random.choice(["true", "false"]),) * 2)

    # ---- Texts ----

    def _text(self, most: int) -> str:
        return "".join(self.random.choices(LETTERS, k=self.random.randint(0, most)))

    def _names(self) -> list[str]:
        return [f"{self._text(3)}{letter}" for letter in self.random.sample("uvwxyz", k=3)]

    def _json(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=self.random.random() < 0.5)

    def _textual(self, name: str, draw: Callable[[], object]) -> Type:
        return Type(name, lambda: (self._json(text := str(draw())), literal(text)))

    def string(self) -> Type:
        return self._textual("String", lambda: self._text(self.random.choice([5, 5, 200])))

    def fixed_string(self) -> Type:
        letters = self.random.randint(1, 5)
        return self._textual(f"FixedString({letters * 4})", lambda: self._text(letters))

    def enum(self) -> Type:
        bits, names = self.random.choice([8, 16]), self._names()
        values = self.random.sample(range(-2**(bits - 1), 2**(bits - 1)), k=len(names))
        members = ", ".join(f"{literal(name)} = {value}" for name, value in zip(names, values))
        return self._textual(f"Enum{bits}({members})", lambda: self.random.choice(names))

    def uuid(self) -> Type:
        return self._textual("UUID", lambda: uuid.UUID(int=self._between(0, 2**128 - 1)))

    def address(self) -> Type:
        if self.random.random() < 0.5:
            return self._textual("IPv4", lambda: ipaddress.IPv4Address(self._between(0, 2**32 - 1)))
        return self._textual("IPv6", lambda: ipaddress.IPv6Address(self._between(0, 2**128 - 1)))

    # ---- Times ----

    def date(self) -> Type:
        name, least, most = self.random.choice([("Date", 0, 65535), ("Date32", -25567, 120529)])

        def draw() -> Value:
            day = date(1970, 1, 1) + timedelta(self._between(least, most))
            form = self.random.choice(["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y-%j", "%G-W%V-%u"])
            return f'"{day:{form}}"', f"'{day}'"
        return Type(name, draw)

    def datetime(self) -> Type:
        zone, scale = self.random.choice(ZONES), self.random.choice([None, *range(10)])

        def draw() -> Value:
            seconds = self.random.randint(631152000, 4102444800)
            fraction = f".{self.random.randrange(10**9):09}"
            local = datetime.fromtimestamp(seconds, ZoneInfo(zone))
            away = local.astimezone(timezone(timedelta(minutes=self.random.randint(-720, 840))))
            forms = [f"{seconds}{fraction}", f"{seconds}{fraction[1:]}",
                     f'"{away:%Y-%m-%dT%H:%M:%S}{fraction}{away:%z}"']
            if not local.fold:
                forms.append(f'"{local:%Y-%m-%d %H:%M:%S}{fraction}"')
            utc = f"{local.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S}{fraction}"
            return self.random.choice(forms), f"toDateTime64('{utc}', {scale or 0}, 'UTC')"
        return Type(f"DateTime('{zone}')" if scale is None else f"DateTime64({scale}, '{zone}')",
                    draw)

    # ---- Types of other types ----

    def _or_null(self, name: str, draw: Callable[[], Value]) -> Type:
        return Type(name, lambda: ("null", "NULL") if self.random.random() < 0.25 else draw())

    def wrapped(self) -> Type:
        if self.random.random() < 0.7:
            inner = self.scalar()
            return self._or_null(f"Nullable({inner.name})", inner.draw)
        inner = self.random.choice([self.string, self.integer, self.date])()
        return self._or_null(f"LowCardinality(Nullable({inner.name}))", inner.draw)

    def array(self, depth: int) -> Type:
        inner = self.any(depth)

        def draw() -> Value:
            texts, sqls = _apart([inner.draw() for _ in range(self.random.randint(0, 3))])
            return f"[{texts}]", f"[{sqls}]"
        return Type(f"Array({inner.name})", draw)

    def map(self, depth: int) -> Type:
        key = self.random.choice([self.string, self.integer, self.enum, self.date, self.uuid])()
        inner = self.any(depth)

        def draw() -> Value:
            keys = {sql: text if text[0] == '"' else f'"{text}"'
                    for text, sql in (key.draw() for _ in range(self.random.randint(0, 3)))}
            texts, sqls = _apart([(f"{name}: {text}", f"{key_sql}, {sql}")
                                  for key_sql, name in keys.items()
                                  for text, sql in [inner.draw()]])
            return f"{{{texts}}}", f"map({sqls})"
        return Type(f"Map({key.name}, {inner.name})", draw)

    def fields(self, depth: int) -> dict[str, Type]:
        return {name: self.any(depth) for name in self._names()[:self.random.randint(1, 3)]}

    def draw_object(self, fields: dict[str, Type]) -> Value:
        """The JSON has its names in any order, one too many, and none for some of its nulls."""
        values = {name: field.draw() for name, field in fields.items()}
        members = [f"{self._json(name)}: {text}" for name, (text, _) in values.items()
                   if text != "null" or self.random.random() < 0.5] + ['"other": [{"u": 1}]']
        self.random.shuffle(members)
        return f"{{{', '.join(members)}}}", _apart(list(values.values()))[1]

    def tuple(self, depth: int) -> Type:
        fields, named = self.fields(depth), self.random.random() < 0.5

        def draw() -> Value:
            if named and self.random.random() < 0.7:
                text, sqls = self.draw_object(fields)
                return text, f"tuple({sqls})"
            texts, sqls = _apart([field.draw() for field in fields.values()])
            return f"[{texts}]", f"tuple({sqls})"
        unnamed = ", ".join(field.name for field in fields.values())
        return Type(f"Tuple({structure(fields) if named else unnamed})", draw)

    def variant(self, depth: int) -> Type:
        """Its members are of different JSON kinds, so that a value can mean only one."""
        members = self.random.sample([self.string(), self.boolean(), self._whole(),
                                      self.array(depth), self.map(depth)], k=3)
        return self._or_null(f"Variant({', '.join(member.name for member in members)})",
                             lambda: self.random.choice(members).draw())

    def dynamic(self) -> Type:
        members = [self.string(), self.boolean(), self._whole()]
        return self._or_null("Dynamic", lambda: self.random.choice(members).draw())

    def _whole(self) -> Type:
        return Type("Int64", lambda: (str(self._between(-2**63, 2**63 - 1)),) * 2)


def structure(fields: dict[str, Type]) -> str:
    return ", ".join(f"{quote_name(name)} {field.name}" for name, field in fields.items())


def _apart(values: list[Value]) -> Value:
    return ", ".join(text for text, _ in values), ", ".join(sql for _, sql in values)
