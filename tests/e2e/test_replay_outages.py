"""A replay waits out an outage, and says how to go on if it is interrupted."""

import signal

import pytest

from support.network import Reply
from support.patterns import find
from support.proxy import answer, cut, server_error
from support.replays import add_dead_letters, counts, reads
from support.subscription import numbered


def add_many(clickhouse, count):
    """One a second, and far more than fit the least budget."""
    clickhouse.execute(
        "INSERT INTO dead_letters (raw_message, failed_at) SELECT concat('{\"id\":',"
        " toString(number), ',\"text\":\"', repeat('x', 100000), '\"}'), 1e9 + number"
        f" FROM numbers({count})")


@pytest.mark.parametrize("failed_at", ["2026-01-15 12:00:00", "1970-01-01 00:00:00"])
def test_a_read_that_keeps_breaking_off_takes_each_row_once(pubhouse, proxy, clickhouse, failed_at):
    def break_off(request, forward):
        start = forward(request).body[:next(sizes)]
        return Reply(200, start + b"\r\n__exception__\r\nCode: 241. " + b"x" * 99)

    sizes = iter([200, 300, 450, 130])
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, [*numbered(4)] * 3, failed_at=failed_at)
    proxy.inject(break_off, reads, times=4)
    process = pubhouse.run("replay", "--delete")
    assert (process.status, clickhouse.ids()) == (0, sorted([0, 1, 2, 3] * 3))
    assert (counts(process)["dead letters read"], clickhouse.count("dead_letters")) == (12, 0)


@pytest.mark.parametrize("fault", [cut, answer(503), server_error(202)])
def test_a_failed_read_is_tried_again(pubhouse, proxy, clickhouse, fault):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, numbered(3))
    proxy.inject(fault, reads, times=2)
    assert (pubhouse.run("replay").status, clickhouse.ids()) == (0, [0, 1, 2])


def test_it_waits_for_a_target_that_is_down(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, numbered(3))
    proxy.inject(cut)
    process = pubhouse.spawn("replay", maxRetries=0)
    process.wait_event("stalled")
    proxy.heal()
    assert (process.wait(), clickhouse.ids()) == (0, [0, 1, 2])


@pytest.mark.heavy
def test_it_outlasts_the_server(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    add_many(clickhouse, 1000)
    clickhouse.execute("ALTER TABLE events MODIFY SETTING parts_to_throw_insert = 1")
    clickhouse.execute("INSERT INTO events VALUES (1000)")
    process = pubhouse.spawn("replay", maxBufferedBytes="32MiB")
    process.wait_event(msg="replaying")
    clickhouse.kill()
    clickhouse.start()
    clickhouse.execute("ALTER TABLE events RESET SETTING parts_to_throw_insert")
    assert (process.wait(), clickhouse.ids()) == (0, list(range(1001)))
    assert process.events("cannot read the dead letters")


@pytest.mark.parametrize("arguments", [[], ["--delete"]])
def test_after_an_interruption_the_advice_leads_to_the_end(pubhouse, proxy, clickhouse, arguments):
    clickhouse.create_table("id UInt64")
    add_many(clickhouse, 500)
    gate = proxy.hold()
    process = pubhouse.spawn("replay", *arguments, maxBufferedBytes="32MiB")
    process.wait_until(lambda: gate.arrived)
    process.signal(signal.SIGINT)
    process.wait_event(msg="stopping")
    gate.open()
    assert process.wait() == 1 and 0 < clickhouse.count() < 500
    advice = find(r"run the same command again(?: with (.*))?", process.output)[1] or ""
    assert pubhouse.run("replay", *arguments, *advice.split()).status == 0
    assert clickhouse.ids() == list(range(500))


def test_a_stop_does_not_wait_for_a_target_that_is_down(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, numbered(3))
    proxy.inject(cut)
    process = pubhouse.spawn("replay", "--delete", maxRetries=0, shutdownSeconds=600)
    process.wait_event("stalled")
    assert (process.stop(), clickhouse.count("dead_letters")) == (1, 3)
    assert process.events("incomplete")


def test_a_second_signal_is_a_failure_too(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    add_dead_letters(clickhouse, numbered(3))
    gate = proxy.hold()
    process = pubhouse.spawn("replay")
    process.wait_until(lambda: gate.arrived)
    process.signal(signal.SIGINT)
    process.wait_event(msg="stopping")
    assert process.stop() == 1


def test_a_read_that_cannot_succeed_ends_with_its_fix(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    proxy.inject(server_error(60), reads)
    process = pubhouse.run("replay")
    failure, = process.events("the replay is incomplete")
    assert process.status == 1 and "clickHouseDeadLetterTable" in failure["fix"]
