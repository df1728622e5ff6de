"""Sends numbered records through two instances while processes are killed and connections cut,
then counts what was lost or repeated.

Each message has four records as JSON lines, and every other message is compressed. Routes send the
records to a plain table, which hides no repeat, to a table with a view, to two shards, and to a
table whose views are added, dropped and made anew.

One instance is killed again and again. The other lives through every other fault, so that growth
of its memory or descriptors shows.
"""

import argparse
import gzip
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from support.broker import Broker
from support.clickhouse import Cluster
from support.network import Relay
from support.pubhouse import Process, Pubhouse
from support.workspace import workspace

ROUTES = ("plain", "viewed", "sharded", "changing")  # the table of each record in a message
BAD_EVERY = 1001  # one record in so many does not fit its table
IDENTITY = "_message_id String, _publish_time DateTime64(6)"
COLUMNS = f"id UInt64, quantity UInt8, {IDENTITY}, _record_index UInt32"
PROJECTION = ("PROJECTION ids (SELECT _publish_time, _message_id, _record_index"
              " ORDER BY _publish_time)")
STEADY_VIEW = "CREATE MATERIALIZED VIEW steady TO changing_target AS SELECT id FROM changing"
# Its rows count for nothing. But in a Distributed table they can take the other view's token.
PASSING_VIEW = ("CREATE MATERIALIZED VIEW passing TO changing_target"
                " AS SELECT id, true AS is_extra FROM changing")
MAY_REPEAT = ("changing", "changing_target")  # since a batch is sent again after a change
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


def payload(number: int) -> bytes:
    ids = range(number * len(ROUTES), (number + 1) * len(ROUTES))
    lines = b"\n".join(
        b'{"id":%d,"quantity":%d,"to":"%s"}' % (id, 1 if id % BAD_EVERY else 256, to.encode())
        for id, to in zip(ids, ROUTES))
    return gzip.compress(lines, 1) if number % 2 else lines


def create_tables(cluster: Cluster, deduplicate: bool) -> None:
    front = cluster.front
    front.create_table(f"{COLUMNS}, {PROJECTION}", "plain", engine="MergeTree ORDER BY id")
    front.create_table(f"{COLUMNS}, {PROJECTION}", "viewed", deduplicating=True)
    front.create_table("id UInt64", "view_target", deduplicating=True)
    front.execute("CREATE MATERIALIZED VIEW copying TO view_target AS SELECT id FROM viewed")
    cluster.create_distributed_table(COLUMNS, "intHash32(id)", "sharded")
    for shard in cluster.shards:
        shard.execute(f"ALTER TABLE sharded_local ADD {PROJECTION}")
    front.create_table(f"{COLUMNS}, {PROJECTION}", "changing", deduplicating=True)
    if deduplicate:  # where a kill while a view's shard is down does keep rows from it
        front.create_table("id UInt64, is_extra Bool", "changing_target", deduplicating=True)
    else:
        cluster.create_distributed_table("id UInt64, is_extra Bool", "intHash32(id)",
                                         "changing_target")
    front.execute(STEADY_VIEW)
    front.create_dead_letter_table(IDENTITY)


class Chaos:
    victim: Process  # from when the faults begin

    def __init__(self, pubhouse: Pubhouse, cluster: Cluster, broker: Broker,
                 options: argparse.Namespace) -> None:
        self.pubhouse, self.cluster, self.broker = pubhouse, cluster, broker
        self.options = options
        self.random = random.Random(options.seed)
        self.to_clickhouse, self.to_pubsub = Relay(cluster.front.port), Relay(broker.port)

        broker.record_calls = False
        broker.response_messages = 100  # so that both instances get a share of each burst
        create_tables(cluster, options.deduplicate)
        pubhouse.use_clickhouse(cluster.front)
        pubhouse.use_pubsub(broker)
        pubhouse.env["PUBSUB_EMULATOR_HOST"] = self.to_pubsub.address
        pubhouse.settings.update(
            clickHouseUrl=f"http://{self.to_clickhouse.address}", clickHouseTable="plain",
            routes=[{"when": {"/to": table}, "table": table} for table in ROUTES[1:]],
            splitMessages=True, windowSeconds=1, batchRowCount=1000, ackDeadlineSeconds=10,
            insertTimeoutSeconds=10, maxBufferedBytes="32MiB",
            deduplicateMessages=options.deduplicate)
        self.survivor = pubhouse.start()

    def publish_up_to(self, count: int) -> None:
        self.broker.publish_all(map(payload, range(len(self.broker.messages), count)))

    def count_unacked(self) -> int:
        # An embedded shard can end when the server that it is answering is killed.
        self.cluster.start()
        return self.broker.unacked_count

    def settle(self) -> Footprint:
        """Waits for every ack, as long as they keep coming, and measures the survivor."""
        while left := self.broker.unacked_count:
            self.survivor.wait_until(lambda: self.count_unacked() < left,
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
        server = self.random.choice(self.cluster.servers)
        server.kill()
        self.cluster.start()
        if self.options.deduplicate and server is self.cluster.front:
            # A table may have a batch that its view lacks, and only a living instance knows that.
            self.settle()

    def add_or_drop_view(self) -> None:
        front = self.cluster.front
        front.execute("DROP VIEW passing" if "passing" in front.column("SHOW TABLES")
                      else PASSING_VIEW)

    def make_view_anew(self) -> None:
        self.cluster.front.execute("DROP VIEW steady")
        time.sleep(self.random.uniform(0, 1.5))  # in which some batch closes
        self.cluster.front.execute(STEADY_VIEW)
        time.sleep(1)

    def run_faults(self) -> None:
        kills = self.options.kills
        faults: list[Callable[[], None]] = (
            [self.kill_pubhouse] * kills + [self.kill_clickhouse] * (kills // 5 + 1)
            + [self.to_clickhouse.cut_connections, self.to_pubsub.cut_connections]
            * (kills // 4 + 1) + [self.add_or_drop_view, self.make_view_anew] * (kills // 8 + 1))
        self.random.shuffle(faults)
        print(f"{kills} kills of pubhouse, {faults.count(self.kill_clickhouse)} of ClickHouse, "
              f"{2 * faults.count(self.to_pubsub.cut_connections)} cuts, "
              f"{2 * faults.count(self.make_view_anew)} changes of views", flush=True)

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

    def count(self, table: str, route: str) -> tuple[int, int, int]:
        """How many of the table's records are lost, repeated, or should not be there."""
        belongs = (f"id % {BAD_EVERY} != 0 AND {list(ROUTES)}[id % {len(ROUTES)} + 1] = '{route}'")
        front, records = self.cluster.front, self.options.messages * len(ROUTES)
        wanted = front.value(f"SELECT countIf({belongs}) FROM (SELECT number AS id"
                             f" FROM numbers({records}))")
        (rows, distinct, strays), = front.rows(
            f"SELECT countIf({belongs}), uniqExactIf(id, {belongs}), countIf(NOT ({belongs}))"
            f" FROM {table}")
        return wanted - distinct, rows - distinct, strays

    def count_dead_letters(self) -> tuple[int, int, int]:
        wanted = {self.broker.messages[id // len(ROUTES)].id
                  for id in range(0, self.options.messages * len(ROUTES), BAD_EVERY)}
        stored = self.cluster.front.column("SELECT _message_id FROM dead_letters")
        return len(wanted - set(stored)), len(stored) - len(set(stored)), len(set(stored) - wanted)

    def judge(self, start: Footprint, end: Footprint) -> list[str]:
        """Prints the result, and returns what is wrong with it."""
        counts = {table: self.count(table, table) for table in dict.fromkeys(ROUTES)}
        counts["view_target"] = self.count("view_target", "viewed")
        counts["changing_target"] = self.count("changing_target WHERE NOT is_extra", "changing")
        counts["dead_letters"] = self.count_dead_letters()
        print(f"\n{self.options.messages * len(ROUTES)} records, one in {BAD_EVERY} bad\n"
              f"{'':16}{'lost':>8}{'repeated':>10}")
        for table, (lost, repeated, _) in counts.items():
            print(f"{table:16}{lost:8}{repeated:10}")
        print(f"at the start  {start}\nat the end    {end}")
        checks = {
            "records were lost": any(lost for lost, _, _ in counts.values()),
            "rows were repeated": self.options.deduplicate and any(
                counts[table][1] for table in counts if table not in MAY_REPEAT),
            "records are in the wrong table": any(strays for _, _, strays in counts.values()),
            "memory grew": end.memory > start.memory + MEMORY_SLACK,
            "descriptors grew": end.descriptors > start.descriptors + DESCRIPTOR_SLACK,
            f"Pub/Sub's rules were broken: {self.broker.violations[:3]}": self.broker.violations,
        }
        return [problem for problem, found in checks.items() if found]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--messages", type=int, default=250_000, help="default: %(default)s")
    parser.add_argument("--kills", type=int, default=50, help="of pubhouse; default: %(default)s")
    parser.add_argument("--deduplicate", action="store_true",
                        help="set deduplicateMessages, and fail on a repeated row")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="for the order of the faults")
    options = parser.parse_args()

    with workspace(options.binary) as (pubhouse, clickhouse, cleanup):
        clickhouse.kill()
        cluster = Cluster(pubhouse.folder / "cluster")
        cleanup.callback(cluster.kill)
        cluster.start()
        broker = Broker()
        cleanup.callback(broker.stop)
        print(f"{options.messages} messages, seed {options.seed}", flush=True)
        chaos = Chaos(pubhouse, cluster, broker, options)
        start = chaos.warm_up()
        chaos.run_faults()
        print("Waiting for the leases of killed instances to run out", flush=True)
        problems = chaos.judge(start, chaos.settle())
    print("FAILED: " + "; ".join(problems) if problems else "passed")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
