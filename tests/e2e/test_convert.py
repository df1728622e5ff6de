"""`pubhouse convert`: its input, its output, and what large messages cost."""

import json
import os
import pty
import struct
import subprocess
import zlib

import pytest

from support.pubsub_wire import varint

MIB = 1 << 20


def convert(cli, structure, stdin, *arguments):
    return cli.call("convert", "--structure", structure, *arguments, stdin=stdin)


def outcome(process):
    return process.status, process.stdout, process.stderr


@pytest.mark.parametrize("text", [
    b'{"a":1}\n{"a":2}\n',
    b'{"a":1}\n{"a":2}',
    b'\xef\xbb\xbf{"a":1}\r\n{"a":2}\r\n',
    b'\xef\xbb\xbf\r\n\n  {"a":1}\t\n \t\r\n{"a":2}\n\n ',
])
def test_a_file_as_people_save_it_gives_the_same_rows(cli, text):
    assert outcome(convert(cli, "a UInt8", text)) == (0, b"\1\2", "")


def test_empty_input_gives_nothing(cli):
    assert outcome(convert(cli, "a UInt8", b"")) == (0, b"", "")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_each_bad_message_gets_one_line_and_the_others_are_converted(cli, line_end):
    lines = [b'{"a":1}', b"", b'{"a":256}', b'{"a":"x', b'{"a":2}']
    assert outcome(convert(cli, "a UInt8", line_end.join(lines))) == (
        1, b"\1\2",
        'line 3: column "a" (UInt8) cannot take 256: it is outside the range 0 to 255\n'
        "line 4: invalid JSON at byte 7: it ends too early\n")


def test_a_file_in_utf_16_is_named_as_such(cli):
    process = convert(cli, "a UInt8", '{"a":1}\r\n'.encode("utf-16"))
    assert process.status == 1
    assert process.stderr.startswith("line 1: the message is in UTF-16, not UTF-8\n")


def test_lines_may_span_reads(cli):
    sizes = [number * 7919 % 200_000 for number in range(30)]
    text = b"".join(b'{"s":"%s"}\n' % (b"x" * size) for size in sizes)
    rows = b"".join(varint(size) + b"x" * size for size in sizes)
    assert outcome(convert(cli, "s String", text)) == (0, rows, "")


def test_whole_reads_one_message(cli):
    assert outcome(convert(cli, "a UInt8", b'{\r\n "a": 1\r\n}\r\n', "--whole")) == (0, b"\1", "")
    assert outcome(convert(cli, "a UInt8", b"", "--whole")) == (
        1, b"", "line 1: the message is empty\n")
    assert "more text follows" in convert(cli, "a UInt8", b'{"a":1}\n{"a":2}', "--whole").stderr


def test_quiet_writes_only_the_errors_and_a_count(cli):
    assert outcome(convert(cli, "a UInt8", b'{"a":1}\n[]\n{"a":2}', "--quiet")) == (
        1, b"", "line 2: the message is an array, not a JSON object; for several records in a "
                "message, set splitMessages: true\n2 converted, 1 failed\n")


def run_into(cli, stdout, **options):
    return subprocess.run([cli.binary, "convert", "--structure", "a UInt8"], input=b'{"a":65}',
                          stdout=stdout, stderr=subprocess.PIPE, env=cli.environment(), timeout=30,
                          **options)


def test_a_terminal_gets_no_binary(cli):
    screen, terminal = pty.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb", 0) as output:
        process = run_into(cli, output)
        output.write(b"$")
        assert shown.read(100) == b"$"
    assert (process.returncode, process.stderr) == (0, b"1 converted, 0 failed\n")


def test_rows_that_cannot_be_written_are_a_failure(cli):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as output:
        process = run_into(cli, output)
    assert (process.returncode, process.stderr) == (1, b"cannot write the rows: Broken pipe\n")


def test_a_closed_output_is_a_failure(cli):
    """A descriptor that libcurl opens would take its number, and the rows."""
    process = run_into(cli, None, preexec_fn=lambda: os.close(1))
    assert (process.returncode, process.stderr) == (
        1, b"cannot write the rows: Bad file descriptor\n")


def test_the_input_may_be_a_file(cli):
    (cli.folder / "my messages").write_text('{"a":1}\n')
    assert outcome(convert(cli, "a UInt8", b"", "my messages")) == (0, b"\1", "")
    assert outcome(convert(cli, "a UInt8", b'{"a":2}', "-")) == (0, b"\2", "")
    assert outcome(convert(cli, "a UInt8", b"", "absent")) == (
        2, b"", "cannot read absent: No such file or directory\n")
    assert outcome(convert(cli, "a UInt8", b"", ".")) == (2, b"", "cannot read .: Is a directory\n")


@pytest.mark.parametrize("structure, cause", [
    ("a", "--structure"),
    ("a Uint8x", "Uint8x"),
    ("a UInt8, s AggregateFunction(count)", 'column "s"'),
])
def test_a_wrong_structure_is_a_wrong_call(cli, structure, cause):
    process = convert(cli, structure, b'{"a":1}')
    assert (process.status, process.stdout) == (2, b"")
    assert cause in process.stderr


def test_settings_apply(cli):
    process = convert(cli, "a UInt8, t DateTime", b'{"t":2000}', "--missingField=typeDefault",
                      "--epochUnit=ms")
    assert outcome(process) == (0, b"\0\2\0\0\0", "")


@pytest.mark.parametrize("lacking", [b'{"a":2}', b'{"a":2,"plan":null}'])
def test_a_row_that_needs_a_default_is_not_written(cli, lacking):
    structure = "a UInt8, plan String DEFAULT 'free'"
    text = b'{"a":1,"plan":""}\n' + lacking + b'\n{"a":3,"plan":"x"}'
    assert outcome(convert(cli, structure, text)) == (
        1, b"\1\0\3\1x", 'line 2: it needs the DEFAULT of column "plan", which RowBinary cannot '
        "ask for; `pubhouse load` stores such a row, and --show prints it\n")
    assert outcome(convert(cli, structure, text, "--quiet")) == (0, b"", "3 converted, 0 failed\n")


def test_the_live_table_gives_the_columns(cli, clickhouse):
    clickhouse.create_table("id UInt8, plan UInt8 DEFAULT 9, twice UInt16 MATERIALIZED id * 2, "
                            "_message_id String, user UInt8, kind UInt8")
    cli.use_clickhouse(clickhouse)
    process = cli.run("convert", stdin=b'{"id":1,"plan":3,"u":{"id":2}}\n',
                      columns={"user": "/u/id", "kind": "attribute:kind"})
    assert outcome(process) == (
        0, b"\1\3\0\2\0", 'note: column "kind" reads the attribute "kind", which was not given; '
        "add --attribute kind=VALUE\n")
    assert clickhouse.count() == 0

    process = cli.run("convert", columns={"absent": "/a"})
    assert process.status == 2 and '"absent"' in process.stderr
    process = cli.run("convert", clickHouseTable="nowhere")
    assert process.status == 1 and "nowhere" in process.stderr


# ---- Limits ----

@pytest.fixture
def capped(cli, release_binary):
    """Limits that only work which is not linear can reach. Passing one ends the process."""
    cli.binary = release_binary
    cli.wrapper = ["prlimit", f"--data={128 * MIB}", "--cpu=10"]
    return cli


def repeated(part, count):
    return b",".join([part] * count)


def nested_variants(depth):
    """Both members of each level take the value's outside, and fail deep inside."""
    if depth == 0:
        return "UInt8"
    return f"Variant(Array({nested_variants(depth - 1)}), Tuple({nested_variants(depth - 1)}))"


def deep_dynamic():
    inner = b'"' + b"x" * (10 * MIB) + b'"'
    message = b'{"v":' + b"[" * 500 + inner + (b",null" * 127 + b"]") * 500 + b"}"
    row = (b"\x1e\x2b\x20\x80\1" * 8 + b"\x1e\x2b\x20\x80\x81\x80\0" * 492 + b"\x15" +
           varint(10 * MIB) + inner[1:-1] + bytes(127 * 500))
    return "v Dynamic", message, row


def many_columns(structure, message, row):
    names = [f"c{number}" for number in range(1000)]
    fields = ",".join(f'"{name}":1' for name in reversed(names)).encode()
    return structure % ", ".join(f"{name} UInt8" for name in names), message(b"{%s}" % fields), row


def many_keys(count):
    keys = b",".join(b'"%d":1' % number for number in range(count))
    row = b"".join(struct.pack("<IB", number, 1) for number in range(count))
    return "v Map(UInt32, UInt8)", b'{"v":{%s}}' % keys, varint(count) + row


def nested_in_several_passes():
    """The columns differ in width, and one of them comes from a field of its own."""
    widths, numbers = {"a": 3, "b": 3000, "own": 3, "c": 5000, "d": 900, "e": 3500}, range(1000)
    objects = [{name: f"{name[0]}{number % 97}" for name in widths} for number in numbers]
    message = {"n": objects, "n.own": [each["own"] for each in objects]}
    row = b"".join(varint(len(objects)) + b"".join(each[name].encode().ljust(width, b"\0")
                                                   for each in objects)
                   for name, width in widths.items())
    columns = ", ".join(f"{name} FixedString({width})" for name, width in widths.items())
    return f"n Nested({columns})", b"\n".join([json.dumps(message).encode()] * 2), row * 2


LARGE = {
    "the largest message": lambda: (
        "v String", b'{"v":"%s"}' % (b"x" * (16 * MIB - 8)),
        varint(16 * MIB - 8) + b"x" * (16 * MIB - 8)),
    "escapes": lambda: (
        "v String", b'{"v":"%s"}' % (b"\\n" * (5 * MIB)), varint(5 * MIB) + b"\n" * (5 * MIB)),
    "elements": lambda: (
        "v Array(UInt8)", b'{"v":[%s]}' % repeated(b"1", 5 * MIB),
        varint(5 * MIB) + b"\1" * (5 * MIB)),
    "a million digits": lambda: (
        "i Int8, f Float64, d Decimal(9, 1)",
        b'{"i":1.%s,"f":1.%s1,"d":0.%s}' % (b"0" * 10**6, b"0" * 10**6, b"9" * 10**6),
        struct.pack("<bdi", 1, 1.0, 10)),
    "repeated names": lambda: (
        "v Array(UInt8), w String",
        b'{"w":"%s",%s}' % (b"x" * MIB, repeated(b'"v":[1]', 10**6)),
        b"\1\1" + varint(MIB) + b"x" * MIB),
    "repeated keys": lambda: (
        "v Map(String, UInt8)", b'{"v":{%s}}' % repeated(b'"k":1', 10**6), b"\1\1k\1"),
    "distinct keys": lambda: many_keys(900_000),
    "a thousand columns": lambda: many_columns(
        "%s", lambda fields: b"\n".join([fields] * 1000), b"\1" * 10**6),
    "a thousand arrays of a Nested": lambda: many_columns(
        "n Nested(%s)", lambda fields: b'{"n":[%s]}' % repeated(fields, 1500),
        (varint(1500) + b"\1" * 1500) * 1000),
    "a Nested in several passes": nested_in_several_passes,
    "deep arrays in a Dynamic": deep_dynamic,
}


@pytest.mark.parametrize("name", LARGE)
def test_large_input_takes_linear_time_and_memory(capped, name):
    structure, message, row = LARGE[name]()
    process = convert(capped, structure, message)
    assert (process.status, process.stderr) == (0, "")
    assert zlib.crc32(process.stdout) == zlib.crc32(row)  # a diff of these would take minutes


OVER_A_LIMIT = {
    "size": lambda: ("v String", b'{"v":"%s"}' % (b"x" * (16 * MIB - 7)), "larger than 16 MiB"),
    "more than the memory": lambda: ("v String", b" " * (140 * MIB) + b"{}", "larger than 16 MiB"),
    "nesting": lambda: ("v Dynamic", b'{"v":' + b"[" * (10 * MIB), "more than 512 levels"),
    "row": lambda: (
        "v Array(FixedString(1000000))", b'{"v":[%s]}' % repeated(b"1", MIB), "maxBufferedBytes"),
    "row of keys": lambda: (
        "v Map(FixedString(100000), UInt8)", many_keys(100_000)[1], "maxBufferedBytes"),
    "digits": lambda: ("v Int256", b'{"v":%s}' % (b"9" * 10**6), "outside the range"),
    "nested Variants": lambda: (
        "v " + nested_variants(8), b'{"v":%s"x"%s}' % (b"[" * 8, b"]" * 8), "none of the Variant"),
}


@pytest.mark.parametrize("name", OVER_A_LIMIT)
def test_a_message_over_a_limit_is_refused_and_the_next_is_read(capped, name):
    structure, message, cause = OVER_A_LIMIT[name]()
    process = convert(capped, structure, message + b"\n{}\n", "--quiet",
                      "--maxBufferedBytes=32MiB", "--missingField=typeDefault")
    error, count = process.stderr.splitlines()
    assert error.startswith("line 1: ") and cause in error and len(error) < 400
    assert (process.status, count) == (1, "1 converted, 1 failed")


@pytest.mark.parametrize("column, source, warns", [
    ("user_id", "/user_id", False), ("user_id", "/userId", True), ("userId", "/userId", True)])
def test_a_pointer_that_never_resolves_is_pointed_out(cli, tmp_path, column, source, warns):
    """A pointer is exact, even where a column of the same name matches loosely."""
    (tmp_path / "s.yaml").write_text(f"fieldNames: loose\ncolumns: {{other: {source}}}")
    process = convert(cli, f"{column} UInt8, other Nullable(UInt8)", b'{"user_id": 1}\n' * 1000,
                      "-c", "s.yaml")
    assert (process.status, "has not occurred" in process.stderr) == (0, warns)
