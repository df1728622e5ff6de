#!/usr/bin/env python3
"""Seeded benchmark messages, one JSON object a line, and the table that they fill.

    workload.py events 200000 > events.ndjson
    workload.py events --structure
"""

import json
import random
import sys
import time
import uuid
from typing import Any, Iterator

START = 1_768_435_200  # 2026-01-15T00:00:00Z
WORDS = ("cart search product checkout home sale blue winter shoes "
         "café naïve 東京 gift card help").split()
AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) Mobile/15E148 Safari/604.1",
    "okhttp/4.12.0",
]
EVENT_COLUMNS = (
    "id UInt64, user_id UInt32, session String, event LowCardinality(String), ts DateTime, "
    "day Date, url String, referrer Nullable(String), user_agent String, "
    "country LowCardinality(String), price Float64, score Float32, quantity Int32, "
    "tags Array(String), props String"
)


def iso(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def events(rng: random.Random, n: int) -> dict[str, Any]:
    """A click event, about 440 bytes; every field has a column."""
    ts = iso(START + n // 100)
    path = "/".join(rng.choices(WORDS[:9], k=3))
    return {
        "id": n,
        "user_id": rng.randrange(10**7),
        "session": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "event": rng.choice(["view", "click", "add_to_cart", "purchase"]),
        "ts": ts,
        "day": ts[:10],
        "url": f"https://shop.example.com/{path}?item={rng.randrange(10**6)}",
        "referrer": rng.choice([None, "https://search.example.org/?q=" + rng.choice(WORDS)]),
        "user_agent": rng.choice(AGENTS),
        "country": rng.choice(["US", "DE", "JP", "BR", "IN"]),
        "price": round(rng.uniform(1, 500), 2),
        "score": round(rng.random(), 6),
        "quantity": rng.randrange(1, 20),
        "tags": rng.sample(WORDS, rng.randrange(5)),
        "props": {"ab": rng.choice("ABC"), "depth": rng.randrange(100), "new": rng.random() < 0.2},
    }


def messy(rng: random.Random, n: int) -> dict[str, Any]:
    """The same event in about 3 KB: shuffled keys, escapes, most bytes in fields with no column."""
    fields = list(events(rng, n).items())
    fields.append(("trace", [{"span": rng.getrandbits(48), "ms": rng.random() * 90,
                              "note": '"' + " ".join(rng.choices(WORDS, k=8)) + '"\n'}
                             for _ in range(rng.randrange(10, 30))]))
    rng.shuffle(fields)
    return dict(fields)


WORKLOADS = {"events": events, "messy": messy}


def messages(name: str, count: int, seed: int = 1) -> Iterator[bytes]:
    make, rng = WORKLOADS[name], random.Random(seed)
    is_messy = name == "messy"
    separators = None if is_messy else (",", ":")
    for n in range(count):
        yield json.dumps(make(rng, n), separators=separators, ensure_ascii=is_messy).encode()


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in WORKLOADS:
        sys.exit(f"usage: workload.py {'|'.join(WORKLOADS)} COUNT|--structure")
    if sys.argv[2] == "--structure":
        print(EVENT_COLUMNS)
    else:
        sys.stdout.buffer.writelines(m + b"\n" for m in messages(sys.argv[1], int(sys.argv[2])))
