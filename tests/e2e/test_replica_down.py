"""One of two replicas is down. Only ./dev versions has servers that can write to one."""

import pytest

from support.clickhouse import DEAD_LETTER_COLUMNS
from support.replays import IDENTITY, add_dead_letters, allow_deletes
from support.subscription import numbered

pytestmark = pytest.mark.xdist_group("replicas")


def leave_dead_letters_on_first(replicas):
    replicas.create_table("id UInt8")
    for server in replicas.servers:
        allow_deletes(server)
        server.execute("DROP TABLE dead_letters SYNC")
        server.create_table(DEAD_LETTER_COLUMNS, "dead_letters", engine=(
            f"ReplicatedMergeTree('/{server.database}/dead_letters', '{{replica}}') ORDER BY ()"))
    add_dead_letters(replicas.first, numbered(3))
    replicas.second.execute("DETACH TABLE dead_letters")


def test_dead_letters_are_deleted_all_the_same(cli, replicas):
    leave_dead_letters_on_first(replicas)
    assert cli.run("replay", "--delete").status == 0
    assert (replicas.first.ids(), replicas.first.count("dead_letters")) == ([0, 1, 2], 0)


def test_a_delete_that_must_wait_for_all_blames_no_grant(cli, replicas):
    replicas.first.add_user("strict", settings={"lightweight_deletes_sync": 2},
                            locked=["lightweight_deletes_sync"])
    leave_dead_letters_on_first(replicas)
    process = cli.run("replay", "--delete", clickHouseUsername="strict")
    fix = process.events(msg="cannot start")[0]["fix"]
    assert "replica" in fix and "GRANT" not in fix and replicas.first.count() == 0


def test_a_lookup_says_that_it_waits_for_a_replica(cli, broker, replicas):
    replicas.create_table(f"id UInt8, {IDENTITY}")
    process = cli.start(deduplicateMessages=True, insertTimeoutSeconds=2, batchRowCount=1)
    replicas.first.execute("SYSTEM STOP FETCHES events")
    replicas.second.execute("INSERT INTO events (id) VALUES (1)")
    replicas.second.execute("DETACH TABLE events")
    replicas.first.execute("SYSTEM START FETCHES events")
    broker.publish({"id": 2})
    process.wait_event("another replica may be down.*insertQuorum")
    replicas.second.execute("ATTACH TABLE events")
    broker.wait_acked()
    assert replicas.first.ids() == [1, 2] and not process.events("Code: 216")
