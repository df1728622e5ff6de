"""`pubhouse load`: files go through the same pipeline as a subscription's messages."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import os
import pty
import re
import signal
import subprocess
import tarfile
import zipfile
import zlib

import lz4.frame
import pytest
import zstandard

from support import random_avro
from support.proxy import lose_reply, server_error
from support.replays import IDENTITY, add_dead_letters, counts, run_with_peak_memory
from support.waiting import wait_until

MIB = 1 << 20
TIME = 1_600_000_000_123_456_000
COLUMNS = f"id UInt64, {IDENTITY}"
SCHEMA = {"type": "record", "name": "R", "fields": [{"name": "id", "type": "long"}]}
CONTAINER = {"payloadFormat": "avro", "payloadEncoding": "container", "splitMessages": True}


@pytest.fixture(autouse=True)
def settings(pubhouse, clickhouse):
    """No subscription, no Pub/Sub that answers, and a window that nobody would wait out."""
    pubhouse.settings.update(inputSubscription=None, windowSeconds=600)
    pubhouse.env = {}


def lines(ids):
    return b"".join(b'{"id":%d}\n' % number for number in ids)


def save(pubhouse, data, name="in", time=TIME):
    (pubhouse.folder / name).write_bytes(data)
    os.utime(pubhouse.folder / name, ns=(time, time))
    return name


def load(pubhouse, data, *options, **settings):
    return pubhouse.run("load", *options, save(pubhouse, data), **settings)


def incomplete(process):
    assert process.status == 1
    return process.events(msg="the load is incomplete")[0]


def test_files_and_the_standard_input_are_stored_with_defaults(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, plan String DEFAULT 'free', region String")
    names = save(pubhouse, lines([0, 1])), save(pubhouse, gzip.compress(lines([2])), "b.gz"), "-"
    process = pubhouse.run("load", "--attribute", "region=eu", *names, stdin=lines([3]),
                           columns={"region": "attribute:region"})
    assert (process.status, counts(process)) == (
        0, {"messages read": 4, "inserted": 4, "dead letters": 0})
    assert clickhouse.rows("SELECT * FROM events ORDER BY id") == [
        (number, "free", "eu") for number in range(4)]
    assert "\r" not in process.stderr


def test_routes_new_tables_and_new_columns(pubhouse, clickhouse):
    records = [{"id": 1, "type": "a", "price": 2}, {"id": 2, "type": "b"}, {"id": 3, "type": "x"}]
    process = load(pubhouse, json.dumps(records, indent=1).encode(), "--whole", splitMessages=True,
                   clickHouseTable="events_{/type}", createTable=True, unknownFields="addColumn",
                   routes=[{"when": {"/type": "x"}, "drop": True}])
    assert (process.status, counts(process)["dropped"]) == (0, 1)
    assert clickhouse.rows("SELECT id, price FROM events_a") == [(1, 2)]
    assert clickhouse.ids("events_b") == [2]


def test_it_takes_one_of_several_pipelines(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64", "b")
    several = {"pipelines": {name: {"clickHouseTable": name} for name in "ab"}}
    assert load(pubhouse, lines([1]), **several).status == 2
    assert load(pubhouse, lines([1]), "--pipeline=b", **several).status == 0
    assert clickhouse.ids("b") == [1]


def test_a_lost_reply_is_stored_once(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64", deduplicating=True)
    proxy.inject(lose_reply, times=1)
    assert load(pubhouse, lines(range(5))).status == 0
    assert (len(proxy.inserts()), clickhouse.ids()) == (2, list(range(5)))


@pytest.mark.parametrize("arguments, settings, cause", [
    ((), {}, "needs a file"),
    (("in", "absent"), {}, "cannot read absent: No such file"),
    (("in", "."), {}, "cannot read .: Is a directory"),
    (("in", "-"), {"deduplicateMessages": True}, "-: deduplicateMessages needs a file"),
    (("in",), {"clickHouseDeadLetterTable": None}, "bad messages need somewhere to go"),
])
def test_a_wrong_call_stores_nothing(pubhouse, clickhouse, arguments, settings, cause):
    clickhouse.create_table(COLUMNS)
    save(pubhouse, lines([1]))
    process = pubhouse.run("load", *arguments, **settings)
    assert (process.status, clickhouse.count()) == (2, 0) and cause in process.stderr


# ---- Dead letters ----

def test_a_dead_letter_names_its_line_and_can_be_replayed(pubhouse, broker, clickhouse):
    clickhouse.create_table("id UInt8")
    name = save(pubhouse, gzip.compress(lines([1]) + b"\n" + lines([300, 2])), "a\nat table x")
    process = pubhouse.run("load", name)
    assert (process.status, counts(process)["dead letters"], clickhouse.ids()) == (1, 1, [1, 2])
    assert process.events(msg="dead letter")[0]["input"] == "a\\nat table x: line 3"
    assert "\nat input a\\nat table x: line 3\n" in clickhouse.value(
        "SELECT stack_trace FROM dead_letters")
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id UInt16")
    assert pubhouse.run("replay", "--delete", inputSubscription=broker.subscription).status == 0
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 2, 300], 0)


def test_a_dead_letter_of_a_container_can_be_replayed(pubhouse, clickhouse):
    clickhouse.create_table("id Int8")
    pubhouse.settings.update(CONTAINER)
    process = load(pubhouse, random_avro.container(
        SCHEMA, ({"id": number} for number in range(130)), "deflate"))
    assert (process.status, counts(process)["dead letters"]) == (1, 2)
    assert process.events(msg="dead letter")[0]["input"] == "in: block 43"
    clickhouse.execute("ALTER TABLE events MODIFY COLUMN id Int16")
    assert pubhouse.run("replay").status == 0
    assert clickhouse.ids() == list(range(130))


@pytest.mark.parametrize("table", ["dead_letters", None])
def test_dead_letters_go_to_the_topic(pubhouse, broker, clickhouse, table):
    clickhouse.create_table("id UInt8")
    process = load(pubhouse, lines([1, 300]), env={"PUBSUB_EMULATOR_HOST": broker.address},
                   deadLetterTopic=broker.topic, clickHouseDeadLetterTable=table)
    assert (process.status, counts(process)["dead letters"]) == (1, 1)
    assert [message.data for message in broker.published] == [b'{"id":300}']
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1], int(bool(table)))


def test_a_dead_letter_that_nothing_takes_ends_it(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    clickhouse.execute("ALTER TABLE dead_letters ADD CONSTRAINT none CHECK raw_message = ''")
    process = load(pubhouse, lines([1, 300]))
    assert "none" in incomplete(process)["error"]
    assert counts(process)["messages not known to be stored"] == 1
    assert process.events("no destination takes this")[0]["input"] == "in: line 2"


# ---- Damaged files ----

def test_a_damaged_file_ends_it_after_its_whole_lines(pubhouse, clickhouse):
    clickhouse.create_table("_raw_message String")
    cut = gzip.compress(b"one\ntwo\nthree\n", 0)[:-12]
    names = [save(pubhouse, data, name) for name, data in (("a", b"a"), ("b", cut), ("c", b"c"))]
    process = pubhouse.run("load", *names, payloadFormat="raw")
    assert incomplete(process)["error"] == (
        f"b: line 3: cannot unpack gzip: the data is truncated at byte {len(cut)}")
    assert b"Incomplete: b: " in process.stdout
    assert sorted(clickhouse.column("SELECT * FROM events")) == ["a", "one", "two"]


@pytest.mark.parametrize("pack", [
    lambda text: gzip.compress(text, 0),
    lambda text: zlib.compress(text, 0),
    lambda text: lz4.frame.compress(text, content_checksum=True),
    zstandard.ZstdCompressor(-5, write_checksum=True).compress,
], ids=["gzip", "zlib", "lz4", "zstd"])
def test_no_line_of_a_stream_with_a_wrong_checksum_is_stored(pubhouse, clickhouse, pack):
    clickhouse.create_table("id UInt64")
    damaged = pack(lines([777777, *range(3, 50_000)])).replace(b'"id":7', b'"id":8', 1)
    error = incomplete(load(pubhouse, pack(lines([1, 2])) + damaged))["error"]
    assert error.startswith("in: line 3: cannot unpack") and "earlier lines" not in error
    assert clickhouse.ids() == [1, 2]


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_an_overlong_line_ends_it(pubhouse, clickhouse, end):
    clickhouse.create_table("id UInt64")
    process = load(pubhouse, lines([1]) + b'{"id":2}'.ljust(16 * MIB + 1) + end)
    assert incomplete(process)["error"] == "in: line 2: the message is larger than 16 MiB"
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1], 0)


# ---- Ids, and loading again ----

def stored(clickhouse):
    return clickhouse.rows("SELECT _message_id, toUnixTimestamp64Nano(_publish_time), _raw_message"
                           " FROM events ORDER BY 1")


def test_ids_stand_for_the_input_so_far_however_it_is_saved(pubhouse, clickhouse):
    clickhouse.create_table(f"_raw_message String, {IDENTITY}", deduplicating=True)
    assert load(pubhouse, b"{}\n{}\n").status == 0
    first = stored(clickhouse)
    assert first == [("694934163466759691", TIME, "{}"), ("9107491954890306196", TIME, "{}")]
    assert load(pubhouse, gzip.compress(b"\xef\xbb\xbf{}\r\n\r\n{}")).status == 0
    assert stored(clickhouse) == sorted(2 * first)


def test_without_deduplication_files_that_begin_alike_are_all_stored(pubhouse, clickhouse):
    clickhouse.create_table(COLUMNS, deduplicating=True)
    a, b = save(pubhouse, lines([1, 2]), "a"), save(pubhouse, lines([1, 3]), "b")
    assert pubhouse.run("load", a, a, b).status == 0
    assert clickhouse.ids() == [1, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("time", [TIME, 0])
def test_loading_again_repeats_nothing_but_a_copy_is_stored(pubhouse, clickhouse, time):
    clickhouse.create_table(f"id UInt8, {IDENTITY}", deduplicating=True)
    clickhouse.execute("DROP TABLE dead_letters")
    clickhouse.create_dead_letter_table(IDENTITY)
    pubhouse.settings["deduplicateMessages"] = True
    a = save(pubhouse, lines([1, 1, 300]), "a", time)
    other = save(pubhouse, lines([7]), "other", time)
    copy = save(pubhouse, lines([1, 1, 300]), "copy", time + 86400 * 10**9)
    assert counts(pubhouse.run("load", a, a))["skipped as duplicates"] == 3
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 1], 1)
    pubhouse.run("load", other, copy, a)
    assert (clickhouse.ids(), clickhouse.count("dead_letters")) == ([1, 1, 1, 1, 7], 2)

    clickhouse.create_table(f"id UInt8, {IDENTITY}", "second")
    pubhouse.run("load", a, clickHouseTable="second")
    assert clickhouse.count("dead_letters") == 3


@pytest.mark.heavy
def test_no_file_waits_for_a_window_before_the_next(pubhouse, clickhouse):
    """Two seconds for each would outlast the test's patience."""
    clickhouse.create_table(COLUMNS)
    names = [save(pubhouse, lines([number]), str(number)) for number in range(40)]
    assert pubhouse.run("load", *names, deduplicateMessages=True).status == 0
    assert clickhouse.ids() == list(range(40))


def test_loading_again_waits_for_the_insert_of_a_killed_load(pubhouse, clickhouse):
    clickhouse.create_table(f"{COLUMNS}, slow UInt8 MATERIALIZED sleepEachRow(1) + id * 0")
    pubhouse.settings["deduplicateMessages"] = True
    running = ("SELECT count() FROM system.processes WHERE query_kind = 'Insert'"
               " AND query_id LIKE 'pubhouse%'")
    killed = pubhouse.spawn("load", save(pubhouse, lines([1, 2])))
    killed.wait_until(lambda: clickhouse.value(running))
    killed.kill()
    process = pubhouse.run("load", "in")
    assert (process.status, counts(process)["skipped as duplicates"]) == (0, 2)
    wait_until(lambda: not clickhouse.value(running))
    assert clickhouse.ids() == [1, 2]


def as_tar(data):
    with io.BytesIO() as out, tarfile.open(fileobj=out, mode="w") as archive:
        member = tarfile.TarInfo("events.jsonl")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
        return out.getvalue()


def as_zip(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("events.jsonl", data)
    return out.getvalue()


@pytest.mark.parametrize("name, pack", {
    "bzip2": bz2.compress, "xz": lzma.compress, "zip": as_zip,
    "tar": lambda data: gzip.compress(as_tar(data))}.items())
def test_a_file_of_another_kind_is_not_cut_into_lines(pubhouse, clickhouse, name, pack):
    clickhouse.create_table("id UInt64")
    process = load(pubhouse, pack(lines(range(1000))))
    assert f" {name}" in incomplete(process)["error"]
    assert clickhouse.ids() == [] and not clickhouse.dead_letters()


def test_a_parquet_file_is_not_cut_into_lines(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    data = clickhouse.execute("SELECT 1 AS id FORMAT Parquet")
    assert "Parquet" in incomplete(load(pubhouse, data))["error"]
    assert clickhouse.ids() == [] and not clickhouse.dead_letters()


@pytest.mark.parametrize("text", [
    b'[\n{"id":1},\n{"id":2}\n]', b'\xef\xbb\xbf[{\r\n "id": 1\r\n}]', b'[{"id":1},\n{"id":2}]',
    b'\n{\n  "id": 1\n}\n'])
def test_a_value_of_several_lines_asks_for_whole(pubhouse, clickhouse, text):
    clickhouse.create_table("id UInt64")
    assert "add --whole" in incomplete(load(pubhouse, text, splitMessages=True))["error"]
    assert clickhouse.ids() == [] and not clickhouse.dead_letters()
    assert load(pubhouse, text, "--whole", splitMessages=True).status == 0


@pytest.mark.parametrize("first", [b"{", b'{"id":0,', b'[{"id":0}'])
def test_a_first_line_that_is_cut_short_fails_alone(pubhouse, clickhouse, first):
    clickhouse.create_table("id UInt64")
    assert counts(load(pubhouse, first + b"\n" + lines([1])))["dead letters"] == 1
    assert clickhouse.ids() == [1]


def test_a_file_that_shrinks_meanwhile_is_incomplete(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    line = b'{"id":1}'.ljust(1023) + b"\n"
    proxy.inject(server_error(252))
    process = pubhouse.spawn("load", save(pubhouse, line * 64 * 1024), maxRetries=0,
                             maxBufferedBytes="32MiB")
    process.wait_event("stalled")
    os.truncate(pubhouse.folder / "in", 48 * MIB)
    proxy.heal()
    process.wait()
    assert "became shorter" in incomplete(process)["error"]


def test_other_attributes_make_other_messages(pubhouse, clickhouse):
    clickhouse.create_table(f"{COLUMNS}, region String")
    for first, second in [("region=eu", "n=1"), ("region=us", "n=1"), ("n=1", "region=eu")]:
        process = load(pubhouse, lines([1]), "--attribute", first, "--attribute", second,
                       deduplicateMessages=True, columns={"region": "attribute:region"})
        assert process.status == 0
    assert clickhouse.rows("SELECT region FROM events ORDER BY 1") == [("eu",), ("us",)]


def test_it_names_an_attribute_that_is_read_and_not_given(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64, region String")
    pubhouse.settings.update(columns={"region": "attribute:region"},
                             routes=[{"when": {"attribute:env": "test"}, "drop": True}])
    notes = load(pubhouse, lines([1])).stderr
    assert 'a route reads the attribute "env"' in notes and 'column "region" reads' in notes
    given = load(pubhouse, lines([1]), "--attribute", "env=a", "--attribute", "region=b")
    assert "not given" not in given.stderr


# ---- Pipes, signals and terminals ----

def test_a_slow_fifo_is_stored_as_it_comes_and_a_signal_stops_it(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    os.mkfifo(pubhouse.folder / "fifo")
    process = pubhouse.spawn("load", save(pubhouse, lines([1])), "fifo", batchRowCount=1)
    process.wait_until(lambda: clickhouse.ids() == [1])
    with open(pubhouse.folder / "fifo", "wb", 0) as fifo:
        packer = zlib.compressobj(wbits=31)
        for byte in packer.compress(lines([2]) + b'{"id":3}') + packer.flush(zlib.Z_SYNC_FLUSH):
            fifo.write(bytes([byte]))
        process.wait_until(lambda: clickhouse.ids() == [1, 2])
        process.signal(signal.SIGINT)
        process.wait()
    assert incomplete(process)["reason"] == "it was stopped"
    assert counts(process)["inserted"] == 2 and b"Incomplete: fifo: " in process.stdout


def test_a_stop_in_an_outage_tells_what_is_not_stored(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    proxy.inject(server_error(252))
    process = pubhouse.spawn("load", save(pubhouse, lines([1, 2])), maxRetries=0)
    process.wait_event("stalled")
    process.stop()
    assert incomplete(process) and counts(process)["messages not known to be stored"] == 2


def on_terminal(pubhouse, *arguments):
    """All that was written, and the lines as they are left to see."""
    pubhouse.write_settings(pubhouse.folder / "settings.yaml")
    screen, terminal = pty.openpty()
    with subprocess.Popen([pubhouse.binary, *arguments, "-c", "settings.yaml"], stdout=terminal,
                          stderr=terminal, cwd=pubhouse.folder, env=pubhouse.environment()):
        os.close(terminal)
        written = b""
        with open(screen, "rb", 0) as shown, contextlib.suppress(OSError):
            while piece := shown.read(4096):
                written += piece
    return written.decode(), [line.rpartition("\r\x1b[K")[2]
                              for line in written.decode().split("\r\n")]


def test_a_terminal_gets_a_bar_that_leaves_the_log_whole(pubhouse, clickhouse):
    clickhouse.create_table("id UInt8")
    written, seen = on_terminal(pubhouse, "load", save(pubhouse, lines([1, 2, 300])))
    bar = seen.index(f"[{'#' * 24}] 100%  2 inserted, 1 failed")
    assert "]   0%" in written and any('msg="dead letter"' in line for line in seen[:bar])
    assert all(re.match(r"time=\S+ level=", line) for line in seen[:bar])
    assert seen[bar + 1].endswith("3  messages read")

    add_dead_letters(clickhouse, [{"id": 3}])
    assert f"[{'#' * 24}] 100%  1 inserted, 1 failed" in on_terminal(pubhouse, "replay")[1]


# ---- Memory ----

def test_a_large_message_does_not_close_a_batch_at_each_of_its_rows(pubhouse, proxy, clickhouse):
    clickhouse.create_table("id UInt64")
    text = json.dumps([{"id": number} for number in range(50)]).encode().ljust(7 * MIB)
    assert load(pubhouse, text, splitMessages=True, maxBufferedBytes="32MiB").status == 0
    assert clickhouse.count() == 50 and len(proxy.inserts()) <= 2


def avro_long(number):
    number <<= 1
    out = b""
    while number > 127:
        out, number = out + bytes([number & 127 | 128]), number >> 7
    return out + bytes([number])


def blocks(size, count):
    """Of one string each."""
    schema = {"type": "record", "name": "R", "fields": [{"name": "s", "type": "string"}]}
    header = random_avro.container(schema, [])
    record = avro_long(size) + b"x" * size
    block = avro_long(1) + avro_long(len(record)) + record + header[-16:]
    return gzip.compress(header) + gzip.compress(block, 1) * count


def repeated(text, count):
    return gzip.compress(text, 1) * count


@pytest.mark.parametrize("make, settings, inserted, error", [
    (lambda: repeated(b'{"s":"%s"}\n' % (b"x" * 500) * 2000, 150), {}, 300_000, None),
    (lambda: repeated(b'{"s":"%s"}\n' % (b"x" * (8 * MIB - 8)), 16), {}, 16, None),
    (lambda: repeated(b"x" * MIB, 10_000), {}, 0, "line 1: the message is larger than 8 MiB"),
    (lambda: blocks(8 * MIB - 1000, 16), CONTAINER, 16, None),
    (lambda: blocks(100 * MIB, 1), CONTAINER, 0, "block 1: the message is larger than 8 MiB"),
], ids=["lines", "long lines", "a bomb", "large blocks", "a huge block"])
def test_memory_stays_within_the_promise(pubhouse, clickhouse, release_binary, make, settings,
                                         inserted, error):
    clickhouse.create_table("s String")
    pubhouse.binary = release_binary
    process, peak = run_with_peak_memory(pubhouse, save(pubhouse, make()), command="load",
                                         maxBufferedBytes="32MiB", **settings)
    assert (process.status, counts(process)["inserted"]) == (int(bool(error)), inserted)
    assert not error or error in incomplete(process)["error"]
    assert peak < (32 + 48) * MIB
