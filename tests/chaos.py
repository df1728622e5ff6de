"""Sends numbered records through two instances while processes are killed and connections cut,
then counts what was lost or repeated.

Each instance runs three pipelines. In `routed`, each message has four records as JSON lines, and
every other message is compressed. Routes send the records to a plain table, which hides no repeat,
to a table with a view, to two shards, and to a table whose views are added, dropped and made anew.
`moving` has two servers, of which the one in use is killed, and reloads change its settings.
Reloads also remove and add `fleeting`.

One instance is killed again and again. The other lives through every other fault, so that growth
of its memory or descriptors shows.

The run fails if a record is lost or in the wrong table, or if that instance grows by more than
8 MiB or four descriptors. With --deduplicate it also fails on a repeated row, except in the table
whose views change and in their target. It then waits for all acks after killing the server with
the views, since a kill of pubhouse before its retry does keep rows from a view.
"""

import argparse
import gzip
import json
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from support.broker import Broker
from support.clickhouse import DEAD_LETTER_COLUMNS, ClickHouse, ClickHouseError, Cluster
from support.network import Relay, fetch, reserve_port
from support.pubhouse import Process, Pubhouse
from support.workspace import workspace

ROUTES = ("plain", "viewed", "sharded", "changing")  # the table of each record in a message
# The other pipelines. Each has a table of its name, and one for dead letters.
SIDES = ("moving", "fleeting")
SIDE_SHARE = 5  # each gets a message of one record for so many of `routed`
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


def record(id: int, to: str = "") -> bytes:
    return b'{"id":%d,"quantity":%d,"to":"%s"}' % (id, 1 if id % BAD_EVERY else 256, to.encode())


def payload(number: int) -> bytes:
    lines = b"\n".join(record(id, to) for id, to in enumerate(ROUTES, number * len(ROUTES)))
    return gzip.compress(lines, 1) if number % 2 else lines


def add_second_front(cluster: Cluster) -> ClickHouse:
    server = ClickHouse(cluster.front.folder.with_name("second_front"))
    server.clusters = cluster.front.clusters
    cluster.servers.append(server)
    server.start()
    return server


def create_tables(cluster: Cluster, deduplicate: bool) -> None:
    front = cluster.front
    front.create_table(f"{COLUMNS}, {PROJECTION}", "plain", engine="MergeTree ORDER BY id")
    front.create_table(f"{COLUMNS}, {PROJECTION}", "viewed", deduplicating=True)
    front.create_table("id UInt64", "view_target", deduplicating=True)
    front.execute("CREATE MATERIALIZED VIEW copying TO view_target AS SELECT id FROM viewed")
    cluster.create_distributed_table(COLUMNS, "intHash32(id)", "sharded")
    cluster.create_distributed_table(COLUMNS, "intHash32(id)", "moving")
    for shard in cluster.shards:
        for table in "sharded_local", "moving_local":
            shard.execute(f"ALTER TABLE {table} ADD {PROJECTION}")
    front.create_table(f"{COLUMNS}, {PROJECTION}", "changing", deduplicating=True)
    if deduplicate:  # where a kill while a view's shard is down does keep rows from it
        front.create_table("id UInt64, is_extra Bool", "changing_target", deduplicating=True)
    else:
        cluster.create_distributed_table("id UInt64, is_extra Bool", "intHash32(id)",
                                         "changing_target")
    front.execute(STEADY_VIEW)
    front.create_table(f"{COLUMNS}, {PROJECTION}", "fleeting", engine="MergeTree ORDER BY id")
    front.create_dead_letter_table(IDENTITY)
    front.create_dead_letter_table(IDENTITY, "fleeting_dead")
    cluster.create_distributed_table(f"{DEAD_LETTER_COLUMNS}, {IDENTITY}",
                                     "cityHash64(_message_id)", "moving_dead")


class Chaos:
    victim: Process  # from when the faults begin

    def __init__(self, pubhouse: Pubhouse, cluster: Cluster, broker: Broker,
                 options: argparse.Namespace) -> None:
        self.pubhouse, self.cluster, self.broker = pubhouse, cluster, broker
        self.options = options
        self.random = random.Random(options.seed)
        self.to_clickhouse, self.to_pubsub = Relay(cluster.front.port), Relay(broker.port)
        self.fronts = [cluster.front, add_second_front(cluster)]
        self.brokers = {"routed": broker, **{name: broker.add_subscription(name) for name in SIDES}}
        self.status_port = reserve_port()  # the survivor's

        for each in self.brokers.values():
            each.record_calls = False
            each.response_messages = 100  # so that both instances get a share of each burst
        create_tables(cluster, options.deduplicate)
        pubhouse.use_clickhouse(cluster.front)
        pubhouse.use_pubsub(broker)
        pubhouse.env["PUBSUB_EMULATOR_HOST"] = self.to_pubsub.address
        self.pipelines: dict[str, dict[str, Any]] = {
            "routed": dict(
                inputSubscription=broker.subscription, clickHouseTable="plain",
                routes=[{"when": {"/to": table}, "table": table} for table in ROUTES[1:]]),
            **{name: self.side_settings(name) for name in SIDES}}
        self.pipelines["moving"]["clickHouseUrl"] = [front.url for front in self.fronts]
        pubhouse.settings.update(
            clickHouseUrl=f"http://{self.to_clickhouse.address}", pipelines=self.pipelines,
            inputSubscription=None, clickHouseTable=None, windowSeconds=1, batchRowCount=1000,
            ackDeadlineSeconds=10, insertTimeoutSeconds=10, maxBufferedBytes="32MiB",
            splitMessages=True, deduplicateMessages=options.deduplicate)
        self.survivor_settings: dict[str, Any] = {"metricsListen": f"127.0.0.1:{self.status_port}"}
        self.survivor = pubhouse.start(**self.survivor_settings)

    def side_settings(self, name: str) -> dict[str, Any]:
        return dict(inputSubscription=self.brokers[name].subscription, clickHouseTable=name,
                    clickHouseDeadLetterTable=f"{name}_dead")

    def status(self) -> dict[str, dict[str, Any]]:
        """Of the survivor's pipelines, by their names."""
        reply = json.loads(fetch(self.status_port, "GET", "/status").body)
        return {each["name"]: each for each in reply["pipelines"]}

    def publish_up_to(self, count: int) -> None:
        self.broker.publish_all(map(payload, range(len(self.broker.messages), count)))
        for side in map(self.brokers.__getitem__, SIDES):
            side.publish_all(map(record, range(len(side.messages), count // SIDE_SHARE)))

    def count_unacked(self) -> int:
        # An embedded shard can end when the server that it is answering is killed.
        self.cluster.start()
        return sum(self.brokers[name].unacked_count for name in self.pipelines)

    def settle(self) -> Footprint:
        """Waits for every ack, as long as they keep coming, and measures the survivor."""
        while left := self.count_unacked():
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
        server = self.random.choice([self.cluster.front, *self.cluster.shards])
        server.kill()
        self.restart(server)

    def kill_server_in_use(self) -> None:
        """It stays down until `moving` has stored rows through the other."""
        def moving() -> dict[str, Any]:
            return self.status()["moving"]

        in_use = moving()["server"]
        server, other = sorted(self.fronts, key=lambda front: front.url != in_use)
        assert server.url == in_use
        server.kill()
        side = self.brokers["moving"]

        def has_moved() -> bool:
            for shard in self.cluster.shards:  # as in count_unacked()
                shard.start()
            side.publish(record(len(side.messages)))
            return moving()["server"] == other.url

        def has_stored_from(first: int) -> bool:
            try:
                return has_moved() and other.value("SELECT max(id) FROM moving") >= first
            except ClickHouseError:  # a shard has ended since
                return False

        self.survivor.wait_until(has_moved, "a move to the other server")
        first = len(side.messages)
        self.survivor.wait_until(lambda: has_stored_from(first), "rows through the other server")
        self.restart(server)

    def restart(self, server: ClickHouse) -> None:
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

    def reload_one(self, process: Process, **settings: Any) -> None:
        """A reload fails if a pipeline cannot start, as when a shard has just ended."""
        def succeeds() -> bool:
            self.cluster.start()
            return self.pubhouse.reload(process, **settings) == 0

        process.wait_until(succeeds, "a reload to succeed")

    def reload(self) -> None:
        self.reload_one(self.survivor, **self.survivor_settings)
        self.reload_one(self.victim)
        self.survivor.wait_until(lambda: self.status().keys() == self.pipelines.keys(),
                                 "the pipelines of the new settings")

    def add_or_remove_pipeline(self) -> None:
        if not self.pipelines.pop("fleeting", None):
            self.pipelines["fleeting"] = self.side_settings("fleeting")
        self.reload()

    def change_pipeline(self) -> None:
        settings = self.pipelines["moving"]
        settings["batchRowCount"] = settings.get("batchRowCount", 500) + 1
        self.reload()

    def run_faults(self) -> None:
        kills = self.options.kills
        faults: list[Callable[[], None]] = (
            [self.kill_pubhouse] * kills + [self.kill_clickhouse] * (kills // 5 + 1)
            + [self.to_clickhouse.cut_connections, self.to_pubsub.cut_connections]
            * (kills // 4 + 1) + [self.add_or_drop_view, self.make_view_anew] * (kills // 8 + 1)
            + [self.kill_server_in_use, self.change_pipeline, self.add_or_remove_pipeline,
               self.add_or_remove_pipeline] * (kills // 10 + 1))
        self.random.shuffle(faults)
        print(f"{kills} kills of pubhouse, {faults.count(self.kill_clickhouse)} of ClickHouse, "
              f"{faults.count(self.kill_server_in_use)} more of the server in use, "
              f"{3 * faults.count(self.change_pipeline)} reloads, "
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

    def count_routed(self, table: str, route: str) -> tuple[int, int, int]:
        return self.count(table, self.options.messages * len(ROUTES),
                          f"{list(ROUTES)}[id % {len(ROUTES)} + 1] = '{route}'")

    def count(self, table: str, records: int, is_routed: str = "true") -> tuple[int, int, int]:
        """How many of the table's records are lost, repeated, or should not be there."""
        belongs = f"id % {BAD_EVERY} != 0 AND id < {records} AND {is_routed}"
        front = self.cluster.front
        wanted = front.value(f"SELECT countIf({belongs}) FROM (SELECT number AS id"
                             f" FROM numbers({records}))")
        (rows, distinct, strays), = front.rows(
            f"SELECT countIf({belongs}), uniqExactIf(id, {belongs}), countIf(NOT ({belongs}))"
            f" FROM {table}")
        return wanted - distinct, rows - distinct, strays

    def count_dead_letters(self, table: str, broker: Broker,
                           records_each: int) -> tuple[int, int, int]:
        wanted = {broker.messages[id // records_each].id
                  for id in range(0, len(broker.messages) * records_each, BAD_EVERY)}
        stored = self.cluster.front.column(f"SELECT _message_id FROM {table}")
        return len(wanted - set(stored)), len(stored) - len(set(stored)), len(set(stored) - wanted)

    def judge(self, start: Footprint, end: Footprint) -> list[str]:
        """Prints the result, and returns what is wrong with it."""
        counts = {table: self.count_routed(table, table) for table in dict.fromkeys(ROUTES)}
        counts["view_target"] = self.count_routed("view_target", "viewed")
        counts["changing_target"] = self.count_routed("changing_target WHERE NOT is_extra",
                                                      "changing")
        counts["dead_letters"] = self.count_dead_letters("dead_letters", self.broker, len(ROUTES))
        records = {"routed": self.options.messages * len(ROUTES)}
        for name in SIDES:
            records[name] = len(self.brokers[name].messages)
            counts[name] = self.count(name, records[name])
            counts[f"{name}_dead"] = self.count_dead_letters(f"{name}_dead", self.brokers[name], 1)
        print(f"\nrecords: {', '.join(f'{count} {name}' for name, count in records.items())};"
              f" one in {BAD_EVERY} bad\n"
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
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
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
