"""Payloads as producers compress them, by the names that payloadCompression takes."""

import gzip
import subprocess
import zlib
from typing import Callable

import lz4.frame
import snappy


def zstd(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def _crc32c(data: bytes) -> int:
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82f63b78 if crc & 1 else 0)
    return crc ^ 0xffffffff


def framed_snappy(data: bytes) -> bytes:
    """One chunk, so at most 64 KiB. The framing of Debian's module fails on Python 3.11."""
    crc = _crc32c(data)
    masked = ((crc >> 15 | crc << 17) + 0xa282ead8) & 0xffffffff
    chunk = masked.to_bytes(4, "little") + snappy.compress(data)
    return b"\xff\x06\0\0sNaPpY\0" + len(chunk).to_bytes(3, "little") + chunk


CODECS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress, "zlib": zlib.compress, "zstd": zstd, "lz4": lz4.frame.compress,
    "snappy": framed_snappy}
