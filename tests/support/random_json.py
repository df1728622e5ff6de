"""Objects whose few paths take values of every kind, and what counts as the same object."""

import json
from decimal import Decimal
from random import Random
from typing import Any

NAMES = ["a", "b", "c", "é", "long name"]
STRINGS = [
    "", "text", "7", "007", "1.50", "1e3", "true", "null", "[1]", "{}", "tab\t\"é\" \U0001f600",
    "1990-05-01", "1955-03-04", "2026-02-30", "2026-01-15 12:34:56", "2026-01-15T12:34:56.789Z",
    "2026-01-15T12:34:56.123456789+09:00", "2026/01/15", "12:34:56", "192.0.2.1",
    "7311d8a3-c2ce-4f44-bed4-d57b1e2feb89"]
NUMBERS = [
    "0", "-0", "1", "-1", "1.0", "-0.0", "1.50", "255", "1e2", "1E-7", "1e300", "5e-324",
    "0.30000000000000004", "1.7976931348623157e308", str(2**53), str(-2**53), "1e19"]
# The server stores these wrongly in some places, or in all.
RISKY_NUMBERS = [
    *map(str, [2**53 + 1, -2**53 - 1, 2**63 - 1, -2**63, 2**63, 2**64 - 1, 2**64, 10**30 + 1]),
    "9007199254740993.0", "0.1234567890123456789012", "1e-400", "1e999"]


def draw_scalar(random: Random, kind: float) -> str:
    if random.random() < 0.01:
        return random.choice(RISKY_NUMBERS)
    if kind < 0.35:
        return json.dumps(random.choice(STRINGS), ensure_ascii=random.random() < 0.5)
    if kind < 0.6:
        return random.choice(NUMBERS)
    if kind < 0.75:
        return repr(random.uniform(-1, 1) * 10 ** random.randint(-20, 20))
    return random.choice(["true", "false"]) if kind < 0.93 else "null"


def draw_value(random: Random, depth: int, kind: float | None = None) -> str:
    """Values of one `kind`, from 0 to 1.5, are alike. Containers are the kinds above 1."""
    if kind is None:
        kind = random.uniform(0, 1.5 if depth else 1)
    if kind < 1:
        return draw_scalar(random, kind)
    if kind > 1.35:
        return draw_object(random, depth - 1)
    shared = random.choice([None, random.uniform(0, 1.5 if depth > 1 else 1)])
    elements = (draw_value(random, depth - 1, shared) for _ in range(random.randrange(4)))
    return f"[{', '.join(elements)}]"


def draw_object(random: Random, depth: int = 3) -> str:
    names = random.sample(NAMES, random.randrange(4))
    return "{" + ",".join(f'"{name}": {draw_value(random, depth)}' for name in names) + "}"


def meaning(text: str) -> Any:
    """Without null members, empty objects, the order of names and the spelling of numbers."""
    return plain(json.loads(text, parse_float=Decimal))


def plain(value: Any) -> Any:
    if isinstance(value, bool):
        return ("boolean", value)  # Python takes True for 1
    if isinstance(value, list):
        return [plain(each) for each in value]
    if not isinstance(value, dict):
        return value
    paths = {}
    for name, member in zip(value, map(plain, value.values())):
        if isinstance(member, dict):
            paths.update({f"{name}.{path}": each for path, each in member.items()})
        elif member is not None:
            paths[name] = member
    return paths
