"""`pubhouse convert` with many records in a message, routes, compression and binary formats."""

import gzip
import json

import pytest

ROUTES = [{"when": {"/type": "ping"}, "drop": True}, {"when": {"/type": "t"}, "table": "tracks"}]
MIXED = b'{"a":1}\n[{"a":2,"type":"t"},{"type":"ping"},{"a":300,"type":"t"},{"a":-1}]\n'
TOO_LARGE = 'column "a" (UInt8) cannot take 300: it is outside the range 0 to 255'


def convert(cli, stdin, *arguments, **settings):
    process = cli.run("convert", "--structure", "a UInt8", *arguments, stdin=stdin, **settings)
    return process.status, process.stdout, process.stderr


def test_an_error_names_the_line_and_the_record(cli):
    assert convert(cli, b'[]\n{"a":1} {"a":300}\n[{"a":2},\n{"a":3}', splitMessages=True) == (
        1, b"\1\3", f"line 2, record 1: {TOO_LARGE}\n"
                    "line 3: invalid JSON at byte 9: it ends too early\n")


@pytest.mark.parametrize("name", ["tracks", "db.tracks"])
def test_table_chooses_whose_rows_are_written(cli, name):
    cli.settings.update(routes=ROUTES, splitMessages=True, clickHouseTable="events",
                        clickHouseDatabase="db", unknownFields="ignore")
    error = f"line 2, record 2: {TOO_LARGE}\n"
    assert convert(cli, MIXED, "--table", name) == (1, b"\2", error)
    assert convert(cli, MIXED, "--table", name, "--quiet") == (
        1, b"", error + "1 converted, 1 failed, 1 dropped, 2 for other tables\n")


@pytest.mark.parametrize("arguments, cause", [
    ([], "choose it with --table: tracks, events"),
    (["--table", "track"], "no record goes to track; the settings have tracks, events")])
def test_a_wrong_choice_of_table_lists_the_tables(cli, arguments, cause):
    status, rows, error = convert(cli, MIXED, *arguments, routes=ROUTES, clickHouseTable="events")
    assert (status, rows) == (2, b"") and cause in error


def test_quiet_checks_every_live_table(pubhouse, clickhouse):
    clickhouse.create_table("a Int8")
    clickhouse.create_table("a UInt8", "tracks")
    pubhouse.settings.update(routes=ROUTES, splitMessages=True)
    assert pubhouse.run("convert", "--quiet", stdin=MIXED).stderr == (
        f"line 2, record 2, table tracks: {TOO_LARGE}\n3 converted, 1 failed, 1 dropped\n")
    assert pubhouse.run("convert", stdin=MIXED).status == 2


@pytest.mark.parametrize("stdin, settings, is_suggested", [
    (b'[{"a":1}]', {}, True),
    (b'{"a":1} {"a":2}', {}, True),
    (b'{"a":1} {"a":2}', {"routes": [{"when": {"/a": 1}, "table": "t"}]}, True),
    (b'{"b":[{"a":1}]}', {"recordsAt": "/b"}, True),
    (b'{"b":{"a":1}} {"b":{"a":2}}', {"recordsAt": "/b"}, True),
    (b'{"a":1}}', {}, False),
    (b'[[[{"a":1}]]]', {"splitMessages": True}, False)])
def test_splitting_is_suggested_where_it_may_help(cli, stdin, settings, is_suggested):
    status, rows, error = convert(cli, stdin, **settings)
    assert (status, rows, "set splitMessages: true" in error) == (1, b"", is_suggested)


def envelope(k, records, padding, as_text):
    around = {"k": k, "unused": [1] * padding}
    return json.dumps({"b": [{"a": 7}] * records,
                       "x": json.dumps(around) if as_text else around}).encode()


def convert_envelopes(cli, stdin, **keys):
    return cli.run(
        "convert", "--structure", "a UInt8, x Tuple(k Nullable(UInt8))", stdin=stdin,
        splitMessages=True, recordsAt="/b", columns={"x": {"from": "message:/x", **keys}},
        clickHouseTable="events", routes=[{"when": {"message:/x": "other"}, "drop": True}])


@pytest.mark.parametrize("keys", [{}, {"as": "json"}], ids=["object", "text"])
def test_records_get_the_large_value_of_their_own_envelope(cli, keys):
    one, bad, two = (envelope(k, 2, 100, bool(keys)) for k in (1, 300, 2))
    process = convert_envelopes(cli, one + bad + two + b"\n" + two + b"\n" + one, **keys)
    assert process.stdout == b"".join(b"\7\0%c" % k * 2 for k in (1, 2, 2, 1))
    warning, *errors = process.stderr.splitlines()
    assert "field=message:x.unused" in warning
    first, second = (line.split(": ", 1) for line in errors)
    assert (first[0], second[0]) == ("line 1, record 2", "line 1, record 3")
    assert first[1] == second[1] and "outside the range 0 to 255" in first[1]


@pytest.mark.parametrize("keys", [{}, {"as": "json"}], ids=["object", "text"])
@pytest.mark.parametrize("k, cell", [(1, b"\0\1"), (300, b"\1")], ids=["fits", "dropped"])
def test_a_large_value_of_an_envelope_is_not_read_for_each_record(cli, keys, k, cell):
    """That would be 30 GB."""
    process = convert_envelopes(cli, envelope(k, 10_000, 1_000_000, bool(keys)),
                                onError="missing", **keys)
    assert (process.status, process.stdout) == (0, (b"\7" + cell) * 10_000)


def test_compressed_input_is_one_message_or_lines(cli):
    packed = gzip.compress(b'{"a":1}\n{"a":10}\n')
    assert convert(cli, packed, "--whole", splitMessages=True) == (0, b"\1\n", "")
    assert convert(cli, packed) == (0, b"\1\n", "")
    assert convert(cli, packed, payloadCompression="gzip") == (0, b"\1\n", "")


def test_only_the_binary_encodings_need_whole(cli):
    (cli.folder / "m.proto").write_text('syntax = "proto3"; message M { uint32 a = 1; }')
    cli.settings.update(payloadFormat="protobuf", schemaFile="m.proto")
    assert convert(cli, b"\x08\n", "--whole") == (0, b"\n", "")
    assert convert(cli, b'{}\n{"a":"2"}', "--attribute", "googclient_schemaencoding=JSON") == (
        0, b"\0\2", "")
    status, _, error = convert(cli, b"\x08\n")
    assert status == 2 and "add --whole" in error


def test_a_broken_schema_file_is_named(cli):
    (cli.folder / "m.proto").write_text("message M {")
    status, _, error = convert(cli, b"", "--whole", payloadFormat="protobuf", schemaFile="m.proto")
    assert status == 2 and error.startswith("schemaFile: m.proto: ")


def test_warnings_about_the_settings_are_printed(cli):
    status, _, error = convert(cli, b"", recordsAt="/")
    assert status == 0 and error.count("recordsAt: / is the field whose name is empty") == 1


def test_quiet_names_every_column_that_fails(cli):
    arguments = "convert", "--structure", "a UInt8, b UInt8, c Date"
    stdin = b'{"a": 300, "b": 1, "c": "x"}'
    assert cli.call(*arguments, stdin=stdin).stderr == f"line 1: {TOO_LARGE}\n"
    first, second, counts = cli.call(*arguments, "--quiet", stdin=stdin).stderr.splitlines()
    assert (first, counts) == (f"line 1: {TOO_LARGE}", "0 converted, 1 failed")
    assert second.startswith('line 1: column "c"')


def test_an_attribute_that_is_not_given_is_pointed_out(cli):
    cli.settings.update(columns={"a": "attribute:n"}, routes=[
        {"when": {"attribute:env": "test"}, "drop": True}, {"table": "t"}])
    assert convert(cli, b"{}", "--attribute", "n=7", "--attribute", "env=prod") == (0, b"\7", "")
    assert convert(cli, b"{}") == (0, b"\0", "".join(
        f'note: {reader} reads the attribute "{name}", which was not given; add --attribute '
        f"{name}=VALUE\n" for reader, name in [("a route", "env"), ('column "a"', "n")]))


def test_what_pub_sub_would_fill_is_zero(cli):
    process = cli.call("convert", "--structure", "_message_id String, _publish_time DateTime",
                       stdin=b"{}")
    assert process.stdout == bytes(5)


def test_the_records_own_bytes_are_written(cli):
    process = cli.call("convert", "--structure", "_raw_message String", stdin=b'{"a": 1}')
    assert process.stdout == b'\x08{"a": 1}'


def test_each_line_of_plain_text_is_a_message(cli):
    assert convert(cli, b"\xef\xbb\xbf1\r\n\r\n2\n", payloadFormat="raw",
                   columns={"a": "record"}) == (0, b"\1\2", "")
