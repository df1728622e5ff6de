"""Sends numbered messages through two instances while processes are killed and connections cut,
then counts what was lost or repeated.

One instance is killed again and again. The other lives through every other fault, so that growth
of its memory or descriptors shows. The table is a plain MergeTree, which hides no repeat.
"""

import argparse
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from support.broker import Broker
from support.clickhouse import ClickHouse
from support.network import Relay
from support.pubhouse import Process, Pubhouse
from support.workspace import workspace

BAD_EVERY = 1000  # one message in so many does not fit the table
IDENTITY = ("_message_id String, _publish_time DateTime64(6),"
            " PROJECTION ids (SELECT _publish_time, _message_id ORDER BY _publish_time)")
MIB = 1 << 20
# What the allocator and the pool of idle connections may keep, with no leak.
MEMORY_SLACK, DESCRIPTOR_SLACK = 8 * MIB, 4


@dataclass
class Footprint:
    memory: int
    descriptors: int

    @staticmethod
    def of(process: Process) -> "Footprint":
        return Footprint(process.memory(), process.descriptors())

    def __str__(self) -> str:
        return f"{self.memory / MIB:.1f} MiB resident, {self.descriptors} descriptors"


class Chaos:
    def __init__(self, pubhouse: Pubhouse, clickhouse: ClickHouse, broker: Broker,
                 options: argparse.Namespace) -> None:
        self.pubhouse, self.clickhouse, self.broker = pubhouse, clickhouse, broker
        self.options = options
        self.random = random.Random(options.seed)
        self.to_clickhouse, self.to_pubsub = Relay(clickhouse.port), Relay(broker.port)

        broker.record_calls = False
        broker.response_messages = 250  # so that both instances get a share of each burst
        clickhouse.create_table(f"id UInt64, quantity UInt8, {IDENTITY}",
                                engine="MergeTree ORDER BY id")
        clickhouse.create_dead_letter_table(IDENTITY)
        pubhouse.use_pubsub(broker)
        pubhouse.env["PUBSUB_EMULATOR_HOST"] = self.to_pubsub.address
        pubhouse.settings.update(
            clickHouseUrl=f"http://{self.to_clickhouse.address}", windowSeconds=1,
            batchRowCount=1000, ackDeadlineSeconds=10, insertTimeoutSeconds=10,
            maxBufferedBytes="32MiB", deduplicateMessages=options.deduplicate)
        self.survivor = pubhouse.start()

    def publish_up_to(self, count: int) -> None:
        self.broker.publish_all(
            b'{"id":%d,"quantity":%d}' % (number, number % 100 if number % BAD_EVERY else 256)
            for number in range(len(self.broker.messages), count))

    def settle(self) -> Footprint:
        """Waits for every ack, as long as they keep coming, and measures the survivor."""
        while left := self.broker.unacked_count:
            self.survivor.wait_until(lambda: self.broker.unacked_count < left,
                                     f"any of the last {left} acks", timeout=180)
            time.sleep(0.2)
        return Footprint.of(self.survivor)

    def warm_up(self) -> Footprint:
        """A backlog during an outage brings the survivor to its working size."""
        self.to_clickhouse.refuse()
        self.publish_up_to(self.options.messages // 5)
        time.sleep(2)
        self.to_clickhouse.listen()
        return self.settle()

    def kill_pubhouse(self) -> None:
        assert self.victim.running, f"an instance exited by itself:\n{self.victim.stderr}"
        self.victim.kill()
        self.victim = self.pubhouse.start()

    def kill_clickhouse(self) -> None:
        self.clickhouse.kill()
        self.clickhouse.start()

    def run_faults(self) -> None:
        kills = self.options.kills
        faults: list[Callable[[], None]] = (
            [self.kill_pubhouse] * kills + [self.kill_clickhouse] * (kills // 10 + 1)
            + [self.to_clickhouse.cut_connections, self.to_pubsub.cut_connections]
            * (kills // 4 + 1))
        self.random.shuffle(faults)
        print(f"{kills} kills of pubhouse, {faults.count(self.kill_clickhouse)} of ClickHouse, "
              f"{2 * faults.count(self.to_pubsub.cut_connections)} cuts", flush=True)

        self.victim = self.pubhouse.start()
        first = len(self.broker.messages)
        for done, fault in enumerate(faults, 1):
            self.publish_up_to(first + (self.options.messages - first) * done // len(faults))
            time.sleep(self.random.uniform(0, 0.06))  # while that burst is on its way
            fault()
            time.sleep(0.3)
            if done % 20 == 0:
                print(f"  {done} of {len(faults)} faults, {len(self.broker.acked)} messages acked",
                      flush=True)

    def judge(self, start: Footprint, end: Footprint) -> list[str]:
        """Prints the result, and returns what is wrong with it."""
        (stored, distinct, dead, misplaced), = self.clickhouse.rows(f"""
            SELECT count(), uniqExact(id), countIf(dead), countIf(dead != (id % {BAD_EVERY} = 0))
            FROM (SELECT id, false AS dead FROM events UNION ALL
                  SELECT JSONExtractUInt(raw_message, 'id'), true FROM dead_letters)""")
        lost, duplicated = self.options.messages - distinct, stored - distinct
        print(f"\npublished      {self.options.messages}\n"
              f"lost           {lost}\n"
              f"duplicated     {duplicated}\n"
              f"dead-lettered  {dead} (one message in {BAD_EVERY} is bad)\n"
              f"at the start   {start}\n"
              f"at the end     {end}")
        checks = {
            "messages were lost": lost,
            "rows were repeated": duplicated and self.options.deduplicate,
            "messages are in the wrong table": misplaced,
            "memory grew": end.memory > start.memory + MEMORY_SLACK,
            "descriptors grew": end.descriptors > start.descriptors + DESCRIPTOR_SLACK,
            f"Pub/Sub's rules were broken: {self.broker.violations[:3]}": self.broker.violations,
        }
        return [problem for problem, found in checks.items() if found]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--messages", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--kills", type=int, default=50, help="of pubhouse; default: %(default)s")
    parser.add_argument("--deduplicate", action="store_true",
                        help="set deduplicateMessages, and fail on a repeated row")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="for the order of the faults")
    options = parser.parse_args()

    with workspace(options.binary) as (pubhouse, clickhouse, cleanup):
        broker = Broker()
        cleanup.callback(broker.stop)
        print(f"{options.messages} messages, seed {options.seed}", flush=True)
        chaos = Chaos(pubhouse, clickhouse, broker, options)
        start = chaos.warm_up()
        chaos.run_faults()
        print("Waiting for the leases of killed instances to run out", flush=True)
        problems = chaos.judge(start, chaos.settle())
    print("FAILED: " + "; ".join(problems) if problems else "passed")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
