"""Random values of every type, in spellings that producers use.

A spelling says whether pubhouse should store what the server's own JSONEachRow does. If not, it
has the words with which docs/types.md lists that difference.
"""

import ipaddress
import json
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Iterator

LAX = "Values that do not fit"
ABSENT = "Null and empty values"
ORDER = "Dates that start with the day or month"
INCOMPLETE = "Incomplete dates"
ABBREVIATION = "A zone's abbreviation"
EPOCH = "Epoch numbers"
SYNTAX = "Invalid JSON"
BOOLEAN = "Booleans as floats"
OCTAL = "Leading zeros in an IPv4 address"
CLOCK = "Times of two parts"
ROUNDING = "Rounding"
CHOICE = "Variant and Dynamic"


@dataclass(frozen=True)
class Spelling:
    json: str
    difference: str | None = None


def _quoted(text: object, difference: str | None = None) -> Spelling:
    return Spelling(json.dumps(str(text)), difference)


def integers(random: Random, bits: int, is_signed: bool) -> Iterator[Spelling]:
    least = -2**(bits - 1) if is_signed else 0
    number = random.randrange(least, least + 2**bits)
    yield from (Spelling(str(number)), _quoted(number), _quoted(f"{number:+05}"))
    yield from (Spelling("true"), _quoted("false"))
    yield Spelling(str(least + 2**bits + random.randrange(9)), LAX)
    yield from (Spelling("null", ABSENT), _quoted("", ABSENT), Spelling("+1", SYNTAX))


def floats(random: Random) -> Iterator[Spelling]:
    number = random.randint(-2**20, 2**20) / 64
    yield from (Spelling(repr(number)), _quoted(number), Spelling(f"{int(number)}e1"))
    yield from map(_quoted, ("inf", "-Infinity", "nan", "+INF", ".5", "5."))
    yield from map(Spelling, ("NaN", "Infinity", "-Infinity"))
    yield Spelling("true", BOOLEAN)


def decimals(random: Random) -> Iterator[Spelling]:
    whole = random.randint(-10**6, 10**6)
    yield from (Spelling(f"{whole}.25"), _quoted(f"{whole}.5"), Spelling(f"{whole}e-2"))
    yield from (Spelling(f"{whole}.999", ROUNDING), _quoted("-", LAX))


def _moment(random: Random, first: int, last: int) -> datetime:
    return datetime(random.randint(first, last), 1, 2) + timedelta(
        seconds=random.randrange(360 * 86400), milliseconds=random.randrange(1000))


def dates(random: Random, first: int, last: int) -> Iterator[Spelling]:
    day = _moment(random, first, last)
    for pattern in ("%F", "%Y%m%d", "%Y/%m/%d", "%Y-%-m-%-d", "%Y.%m.%d", "%Y %m %d"):
        yield _quoted(day.strftime(pattern))
    yield _quoted(f"{day.year}-02-30", LAX)


def timestamps(random: Random, first: int, last: int) -> Iterator[Spelling]:
    moment = _moment(random, first, last)
    date = random.choice([
        "%F", "%Y/%m/%d", "%Y-%-m-%-d", "%Y.%m.%d", "%Y:%m:%d", "%Y%m%d", "%d %b %Y", "%-d %B %Y",
        "%b %-d, %Y", "%B %d %Y", "%a, %d %b %Y", "%A, %B %-d, %Y", "%d-%b-%Y", "%d/%b/%Y"])
    clock = random.choice(["%T", "%R", "%T.%f", "%-H:%-M:%-S", "%-I:%M:%S %p", "%I:%M %p"])
    hours = random.randint(1, 11)
    zone = random.choice(["", "Z", " UTC", " GMT", f"+{hours:02}:30", f" -{hours:02}00",
                          f"+{hours}", f" GMT+{hours}", f"-{hours}:00"])
    zone = " Z" if zone == "Z" and "%p" in clock else zone
    for pattern in (f"{date} {clock}{zone}", f"%FT%T.%f{zone}", f" {date} {clock} ", f"%T {date}",
                    "%a %b %e %T +0000 %Y", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d-%H%M%S",
                    "%FT%H", date):
        yield _quoted(moment.strftime(pattern))
    yield from (_quoted(moment.strftime("%d/%m/%Y"), ORDER),
                _quoted(moment.strftime("%d %b %y"), INCOMPLETE),
                _quoted(moment.strftime("%Y-%m"), INCOMPLETE),
                _quoted(moment.strftime("%F %T MSK"), ABBREVIATION),
                _quoted(moment.strftime("%F 24:00:00"), LAX))
    yield from (_quoted(random.randint(10**9, 4 * 10**9)), Spelling("86400", EPOCH))


def times(random: Random) -> Iterator[Spelling]:
    hours, minutes, seconds = random.randrange(1000), random.randrange(60), random.randrange(60)
    yield _quoted(f"{random.choice(['', '-'])}{hours:02}:{minutes:02}:{seconds:02}")
    yield from (_quoted(f"{minutes:02}:{seconds:02}", CLOCK), _quoted("00:61:00", LAX))


def identifiers(random: Random) -> Iterator[Spelling]:
    identifier = uuid.UUID(int=random.getrandbits(128))
    yield from map(_quoted, (identifier, identifier.hex, str(identifier).upper()))


def addresses(random: Random, version: int) -> Iterator[Spelling]:
    short = ipaddress.IPv4Address(random.getrandbits(32))
    long = ipaddress.IPv6Address(random.getrandbits(128) >> random.randrange(128))
    yield from map(_quoted, (short, f"::ffff:{short}"))
    yield _quoted("010.0.0.1", OCTAL)
    if version == 6:
        yield from map(_quoted, (long, long.exploded.upper()))


def spellings_by_type(seed: int) -> dict[str, list[Spelling]]:
    random = Random(seed)
    word = "".join(random.choices("ab\"\\\n é😀", k=random.randrange(4)))
    small = random.randrange(256)
    pair = f"[{small}, 0.5]"
    makers = {
        **{f"{'' if is_signed else 'U'}Int{bits}": integers(random, bits, is_signed)
           for bits in (8, 16, 32, 64, 128, 256) for is_signed in (False, True)},
        **{name: floats(random) for name in ("Float32", "Float64", "BFloat16")},
        **{f"Decimal({digits}, 2)": decimals(random) for digits in (9, 18, 38, 76)},
        "Date": dates(random, 1970, 2148),
        "Date32": dates(random, 1900, 2299),
        "DateTime": timestamps(random, 1970, 2105),
        "DateTime('Asia/Kolkata')": timestamps(random, 1970, 2105),
        "DateTime64(3)": timestamps(random, 1000, 9998),
        "DateTime64(9, 'Asia/Tokyo')": timestamps(random, 1678, 2261),
        "Time": times(random),
        "Time64(3)": times(random),
        "UUID": identifiers(random),
        "IPv4": addresses(random, 4),
        "IPv6": addresses(random, 6),
        "Bool": map(Spelling, ("true", "false", "0", "1")),
        "Enum8('a' = 1, '2' = 3)": map(Spelling, ('"a"', '"1"', '"2"', '"3"', "1", "3")),
        "String": [_quoted(word), *map(Spelling, ("1.50", "true", "[1,2]", '{"a":null}'))],
        "FixedString(12)": [_quoted(word)],
        "LowCardinality(Nullable(String))": [_quoted(word), Spelling("null")],
        "Array(UInt8)": [Spelling(f'[{small}, "7"]'), Spelling("null"), Spelling("[null]", ABSENT),
                         Spelling("[1,]", SYNTAX)],
        "Map(UInt8, Nullable(Date))": [Spelling(f'{{"{small}": null}}'), Spelling("null")],
        "Tuple(a UInt8, b Nullable(String))": [
            Spelling(f'{{"a": {small}, "c": 1}}'), Spelling(f'[{small}, "x"]'),
            Spelling("{}", ABSENT)],
        "Tuple(a Array(UInt8))": [Spelling("null")],
        "Polygon": [Spelling(f"[[{pair}, {pair}]]")],
        "Variant(String, UInt8)": [Spelling(str(small)), _quoted(word + "x"), _quoted("", CHOICE),
                                   Spelling("true", CHOICE)],
        "Dynamic": [Spelling(str(-small)), Spelling("0.5"), Spelling(str(2**70 + small), CHOICE),
                    _quoted("2026/01/15", CHOICE)],
        "JSON(a.b UInt8)": [Spelling(f'{{"a": {{"b": "{small}"}}, "c": [1, null]}}'),
                            Spelling('{"a": {"b": null}}'), Spelling('{"a.b": 1.9}', LAX)],
    }
    return {name: list(spellings) for name, spellings in makers.items()}
