"""Runs ClickHouse's own server out of chdb's library: clickhouse_serve LIBRARY FOLDER."""

import ctypes
import sys

SERVER_MAIN = "_Z25mainEntryClickHouseServeriPPc"  # the main() of clickhouse-server
LISTEN_AND_IDLE = """
    SYSTEM START LISTEN TCP;
    SYSTEM START LISTEN HTTP;
    SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"""


def arguments(*words: str) -> tuple[int, ctypes.Array[ctypes.c_char_p]]:
    return len(words), (ctypes.c_char_p * (len(words) + 1))(*map(str.encode, words))


def serve(library: str, folder: str) -> str | int:
    """Returns only on failure, with the reason or the exit code."""
    chdb = ctypes.CDLL(library)
    config = f"--config-file={folder}/config.xml"
    if hasattr(chdb, SERVER_MAIN):
        return chdb[SERVER_MAIN](*arguments("clickhouse-server", config))
    # Later builds have only clickhouse-local, which can be told to listen.
    chdb.chdb_query_cmdline.restype = ctypes.c_void_p
    chdb.chdb_result_error.restype = ctypes.c_char_p
    result = chdb.chdb_query_cmdline(*arguments(
        "clickhouse", f"--path={folder}/data", config, f"--query={LISTEN_AND_IDLE}",
        "--log-level=warning"))  # it ignores the level in the file, and would log every trace
    return chdb.chdb_result_error(ctypes.c_void_p(result)).decode()


if __name__ == "__main__":
    sys.exit(serve(*sys.argv[1:]))
