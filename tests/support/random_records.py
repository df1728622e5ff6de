"""Random JSON records with awkward names and values, whose fields mostly keep to one kind."""

import json
import uuid
from random import Random
from typing import Callable

Draw = Callable[[], str]  # gives JSON text, so that numbers keep their spelling

PLAIN_NAMES = ("id ts created_at price count type labels payload user_id userId name a b n size "
               "keys values seconds nanos day ip").split()
ODD_NAMES = ["", " ", "a.b", "a.c", "a.b.c", "a.null", "a.size", "a.size0", "n.keys", ".", "a.",
             ".a", "null", "size0", "1", "A", "é", "東京", "a`b", "a\\", "a'b\"", "x\ny", "\0",
             "-- x", "/* x", "); DROP TABLE events; --", "{x:String}", "INDEX", "select", "@type",
             "_message_id", "_publish_time", "_publish_time.null", "_raw_message", "_record_index",
             "_attributes", "_part", "_row_exists", "_block_number", "_partition_id", "_table",
             "a/b", "%s", "x" * 99, "y" * 300]
NUMBERS = ["0", "-0", "-1", "255", "1.0", "1e3", "-1.5E-7", "9223372036854775807",
           "9223372036854775808", "-9223372036854775809", "18446744073709551616", "1" + "0" * 40,
           "9" * 90, "0.1234567890123456789012345", "1e999", "1e-999", "9007199254740993",
           "1768480496", "1768480496789", "1768480496.789", "0.30000000000000004"]
TEXTS = ["", "x", "007", "12", "1.50", "true", "2026-01-15", "1815-12-10", "9999-12-31",
         "2026-01-15T12:34:56Z", "2026-01-15 12:34:56.123456789+01:00", "0001-01-01T00:00:00Z",
         "2300-01-01T00:00:00.123456789Z", "Thu, 15 Jan 2026 12:34:56 GMT", "20260115", "192.0.2.1",
         "2001:db8::1", "0.012s", '{"a":1}', "a\nb\0", "\ud800"]


class Records:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.oddness = self.random.choice([0, 0.1, 0.5])
        self._draw = self._object(3, self.random.randint(4, 24))

    def sample(self) -> list[bytes]:
        return [self._draw().encode() for _ in range(self.random.choice([1, 3, 40]))]

    def small_object(self) -> Draw:
        return self._object(3, 3)

    def _name(self) -> str:
        is_odd = self.random.random() < self.oddness
        return json.dumps(self.random.choice(ODD_NAMES if is_odd else PLAIN_NAMES))

    def _some(self, texts: list[str]) -> Draw:
        chosen = self.random.sample(texts, self.random.choice([1, 1, 2, 4]))
        return lambda: self.random.choice(chosen)

    def _scalar(self) -> Draw:
        random = self.random
        return random.choice([
            self._some(NUMBERS), self._some([json.dumps(text) for text in TEXTS]),
            self._some([json.dumps(text) for text in TEXTS]),
            lambda: random.choice(["true", "false"]), lambda: "null",
            lambda: str(random.randrange(1000)), lambda: repr(random.uniform(-9, 9)),
            lambda: f'"{uuid.UUID(int=random.getrandbits(128))}"'])

    def _array(self, depth: int) -> Draw:
        element = self._value(depth - 1)
        return lambda: "[" + ",".join(element() for _ in range(self.random.randrange(4))) + "]"

    def _object(self, depth: int, size: int) -> Draw:
        """A name may come twice."""
        fields = [(self._name(), self._value(depth - 1), self.random.choice([1, 1, 1, 0.7, 0.1]))
                  for _ in range(size)]
        return lambda: "{" + ",".join(f"{name}:{draw()}" for name, draw, share in fields
                                      if self.random.random() < share) + "}"

    def _dictionary(self, depth: int) -> Draw:
        value = self._value(depth - 1)
        return lambda: "{" + ",".join(
            f"{self._name()}:{value()}" for _ in range(self.random.randrange(4))) + "}"

    def _mixed(self, depth: int) -> Draw:
        usual = self._value(depth)
        rare: Draw = self.random.choice([self._value(depth), lambda: "null"])
        return lambda: rare() if self.random.random() < 0.2 else usual()

    def _value(self, depth: int) -> Draw:
        choice = self.random.random()
        if choice < 0.15:
            return self._mixed(depth)
        if depth <= 0 or choice < 0.6:
            return self._scalar()
        if choice < 0.75:
            return self._array(depth)
        if choice < 0.82:
            return self._dictionary(depth)
        return self._object(depth, self.random.randrange(5))
