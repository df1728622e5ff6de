"""Runs ClickHouse's own server out of libchdb: clickhouse_serve.py LIBCHDB FOLDER."""

import ctypes
import sys

LISTEN_AND_IDLE = """
    SYSTEM START LISTEN TCP;
    SYSTEM START LISTEN HTTP;
    SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"""


def serve(library: str, folder: str) -> str:
    """Returns only on failure, with the reason."""
    chdb = ctypes.CDLL(library)
    chdb.chdb_query_cmdline.restype = ctypes.c_void_p
    chdb.chdb_result_error.restype = ctypes.c_char_p
    words = ["clickhouse", f"--path={folder}/data", f"--config-file={folder}/config.xml",
             f"--query={LISTEN_AND_IDLE}"]
    argv = (ctypes.c_char_p * len(words))(*map(str.encode, words))
    result = chdb.chdb_query_cmdline(len(words), argv)
    return chdb.chdb_result_error(ctypes.c_void_p(result)).decode()


if __name__ == "__main__":
    sys.exit(serve(*sys.argv[1:]))
