"""Compressed files and Avro containers, as `convert`, `infer` and `load` all read them."""

import gzip
import random
import subprocess
import zlib

import pytest
import snappy

from support import random_avro
from support.compression import CODECS

SCHEMA = {"type": "record", "name": "R", "fields": [{"name": "id", "type": "long"}]}
CONTAINER = "--payloadFormat=avro", "--payloadEncoding=container", "--splitMessages"
SKIPPABLE = b"\x50\x2a\x4d\x18\x04\0\0\0\n\n\n\n"


def lines(ids):
    return b"".join(b'{"id":%d}\n' % number for number in ids)


def convert(cli, data, *options, structure="id UInt32"):
    (cli.folder / "in").write_bytes(data)
    process = cli.call("convert", f"--structure={structure}", *options, "in")
    return process.status, process.stdout, process.stderr


def convert_raw(cli, data):
    (cli.folder / "raw.yaml").write_text("payloadFormat: raw\ncolumns: {s: record}")
    return convert(cli, data, "-c", "raw.yaml", structure="s String")


def rows(ids):
    return b"".join(number.to_bytes(4, "little") for number in ids)


def in_streams(codec, text, size=60_000):
    return b"".join(CODECS[codec](text[at:at + size]) for at in range(0, len(text), size))


@pytest.mark.parametrize("codec", CODECS)
def test_lines_may_span_streams(cli, codec):
    assert convert(cli, in_streams(codec, lines(range(20_000)))) == (0, rows(range(20_000)), "")


@pytest.mark.parametrize("codec", ["gzip", "zlib", "zstd", "lz4"])
def test_a_stream_may_span_reads(cli, codec):
    ids = random.Random(1).sample(range(1 << 32), 50_000)
    assert convert(cli, CODECS[codec](lines(ids))) == (0, rows(ids), "")


def test_a_gzip_header_may_span_reads(cli):
    """It has an extra field, a name, a comment and a checksum."""
    plain = gzip.compress(lines([1]))
    header = (plain[:3] + b"\x1e" + plain[4:10] + b"\xff\xff" + bytes(0xffff)
              + 2 * (b"n" * 70_000 + b"\0"))
    data = header + zlib.crc32(header).to_bytes(4, "little")[:2] + plain[10:]
    assert convert(cli, 2 * data) == (0, rows([1, 1]), "")


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_skippable_frames_are_skipped(cli, codec):
    data = b"".join(SKIPPABLE + CODECS[codec](lines([number])) for number in (1, 2)) + SKIPPABLE
    assert convert(cli, data) == (0, rows([1, 2]), "")


@pytest.mark.parametrize("codec", CODECS)
def test_a_compressed_file_may_be_saved_as_people_do(cli, codec):
    text = b'\xef\xbb\xbf{"id":1}\r\n\r\n\xef\xbb\xbf{"id":2}'
    assert convert(cli, CODECS[codec](text)) == (0, rows([1, 2]), "")
    assert convert_raw(cli, CODECS[codec](b"\xef\xbb\xbfa\r\n\r\nb")) == (0, b"\1a\1b", "")


@pytest.mark.parametrize("text", [b"x^2 + 1", b"HK", b"8O"])
def test_text_that_begins_like_zlib_is_text(cli, text):
    assert convert_raw(cli, text + b"\n") == (0, bytes([len(text)]) + text, "")
    assert convert(cli, zlib.compress(lines([1]), 3)) == (0, rows([1]), "")


@pytest.mark.parametrize("codec", CODECS)
def test_a_truncated_file_gives_only_its_whole_lines(cli, codec):
    """Any beginning of one of these lines would be a good line too."""
    text = b"".join(b"%08d\n" % number for number in range(12_000))
    data = in_streams(codec, text)
    data = data[:len(data) * 3 // 4]
    status, out, error = convert_raw(cli, data)
    count = len(out) // 9
    assert count >= 6666 and out == b"".join(b"\x08%08d" % number for number in range(count))
    assert (status, error) == (1, f"in: line {count + 1}: cannot unpack {codec}: the data is "
                                  f"truncated at byte {len(data)}\n")


def test_a_wrong_checksum_is_an_error(cli):
    bad = bytearray(gzip.compress(lines([3, 4])))
    bad[-8] ^= 1
    status, out, error = convert(cli, gzip.compress(lines([1, 2])) + bad)
    assert (status, out) == (1, rows([1, 2]))
    assert error.startswith("in: line 3: cannot unpack gzip: the data is corrupt (wrong checksum)")
    assert "earlier lines" not in error
    bad = bytearray(gzip.compress(lines(range(50_000))))
    bad[-8] ^= 1
    assert "earlier lines may be damaged too" in convert(cli, bad)[2]


@pytest.mark.parametrize("codec", CODECS)
def test_bytes_after_the_last_stream_are_an_error(cli, codec):
    status, out, error = convert(cli, CODECS[codec](lines([1])) + lines([2]))
    assert (status, out) == (1, rows([1])) and error.startswith("in: line 2: cannot unpack")


def test_a_window_has_to_fit_the_budget(cli):
    data = subprocess.run(["zstd", "-c", "--long=26"], input=lines([1]), capture_output=True,
                          check=True).stdout
    status, _, error = convert(cli, data)
    assert status == 1 and "window is too large for a quarter of maxBufferedBytes" in error
    assert convert(cli, data, "--maxBufferedBytes=256MiB") == (0, rows([1]), "")


def test_compressed_utf_16_is_named(cli):
    assert convert(cli, gzip.compress('{"id":1}\n{"id":2}'.encode("utf-16"))) == (
        1, b"", "in: line 1: the message is in UTF-16, not UTF-8\n")


@pytest.mark.parametrize("size", [0, 23, 31, 110])
def test_snappy_takes_a_bare_block(cli, size):
    """The first begins as a zlib stream does."""
    block = snappy.compress(b'{"id":1}' + b" " * size)
    assert convert(cli, block, "--whole", "--payloadCompression=snappy") == (0, rows([1]), "")


# ---- Containers ----

def container(count, codec="null"):
    return random_avro.container(SCHEMA, ({"id": number} for number in range(count)), codec)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_a_container_is_read_by_blocks(cli, codec):
    assert convert(cli, container(9000, codec), *CONTAINER) == (0, rows(range(9000)), "")


def test_a_container_may_be_compressed_or_empty(cli):
    assert convert(cli, gzip.compress(container(7)), *CONTAINER) == (0, rows(range(7)), "")
    assert convert(cli, container(0), *CONTAINER) == (0, b"", "")


def test_a_record_of_a_container_is_named_by_its_block(cli):
    status, _, error = convert(cli, container(129), *CONTAINER, structure="id Int8")
    assert status == 1 and error.startswith('block 43, record 2: column "id"')


@pytest.mark.parametrize("damage, ids, cause", [
    (lambda data: data[:-1], 6, "block 3: the data ends too early"),
    (lambda data: data[:-1] + bytes([data[-1] ^ 1]), 6,
     "block 3: the sync marker is not the header's"),
    (lambda data: data[:20], 0, "the Avro container's header: the data ends too early"),
    (lambda data: lines([1]), 0, 'not an Avro container file, which begins with "Obj" and byte 1'),
])
def test_a_damaged_container_gives_the_blocks_before(cli, damage, ids, cause):
    assert convert(cli, damage(container(9)), *CONTAINER) == (1, rows(range(ids)), f"in: {cause}\n")


def test_a_container_is_not_taken_for_lines(cli):
    status, out, error = convert(cli, container(3))
    assert (status, out) == (1, b"") and "payloadEncoding: container" in error


def test_infer_reads_them_too(cli):
    for data, options in (gzip.compress(lines(range(30))), ()), (container(30), CONTAINER):
        process = cli.call("infer", *options, "-", stdin=data)
        assert process.status == 0 and b"`id` Int64" in process.stdout
