"""ClickHouse's HTTP interface for a build that cannot listen: clickhouse_front LIBRARY FOLDER.

The engine is real: it parses the rows, applies the settings, and words the errors. Each request
gets a session of its own. What differs from a server:

- There are no users. Whoever logs in has every grant, and no profile.
- Query ids stop at the front, which refuses one that is in use.
- There is no native protocol, and so no remote shard.
- The engine reads a body from a file, once all of it has come. So input() becomes file().
- A DROP goes without SYNC, for which 26.3 would wait forever.
- Every error has the status 500. Where a build does not count the rows that it wrote, the
  summary gives those that it read.
"""

import contextlib
import importlib.util
import json
import re
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from .clickhouse import quote_name
from .network import Listener, Reply
from .proxy import Request, format_reply, read_request
from .random_types import literal

NOT_SETTINGS = {"query", "query_id", "database", "default_format", "wait_end_of_query"}
WORDS = rb"(?:`(?:\\.|[^`\\])*`|'(?:\\.|[^'\\])*'|[^`'])*?"  # never ends within quotes
INSERT_WITH_DATA = re.compile(
    rb"(?P<start>\s*INSERT INTO %s)(?: FROM input\((?P<rest>%s))?? FORMAT (?P<format>\w+)\n"
    % (WORDS, WORDS), re.DOTALL)
SETTINGS_CLAUSE = re.compile(rb"(%s)((?: SETTINGS .*)?)\Z" % WORDS, re.DOTALL)
WRAPPED_ERROR = re.compile(r"\ACode: \d+\. DB::Exception: (Code: .*)\. \(\w+\)\Z", re.DOTALL)


def form_of(request: Request) -> dict[str, bytes]:
    """The parts of a multipart body. Those of one name are joined."""
    _, found, boundary = request.headers.get("content-type", "").partition("boundary=")
    parts = (b"\r\n" + request.body).split(f"\r\n--{boundary}".encode())[1:-1] if found else []
    form: dict[str, bytes] = {}
    for head, content in (part.split(b"\r\n\r\n", 1) for part in parts):
        name = head.decode().split(' name="')[1].split('"')[0]
        form[name] = form.get(name, b"") + content
    return form


def failure(text: str) -> Reply:
    text = WRAPPED_ERROR.sub(r"\1", text)
    code = re.match(r"Code: (\d+)\.", text)
    return Reply(500, text.encode(errors="surrogateescape") + b"\n",
                 {"x-clickhouse-exception-code": code[1] if code else "1001"})


def run(session: Any, text: bytes, output_format: str = "TabSeparated") -> Any:
    """The engine takes only SQL, so the data of an INSERT goes through a file."""
    if not (insert := INSERT_WITH_DATA.match(text)):
        return session.query(text, output_format)
    with tempfile.NamedTemporaryFile(dir=".", buffering=0) as data:
        data.write(text[insert.end():])
        path, data_format = literal(data.name).encode(), insert["format"]
        if insert["rest"]:
            return session.query(
                b"%s FROM file(%s, %s, %s" % (insert["start"], path, data_format, insert["rest"]))
        (start, settings), *_ = SETTINGS_CLAUSE.findall(insert["start"])
        return session.query(
            b"%s FROM INFILE %s%s FORMAT %s" % (start, path, settings, data_format))


def execute(session: Any, request: Request) -> Reply:
    form = form_of(request)
    fields = {**{name: value.encode() for name, value in request.params.items()}, **form}
    tables = {name: (fields.pop(f"{name}_structure"), fields.pop(f"{name}_format"))
              for name in form if f"{name}_structure" in fields}
    settings = [f"{name} = {literal(value.decode())}" for name, value in fields.items()
                if name not in NOT_SETTINGS and name not in tables]
    session.query("USE " + quote_name(request.params.get("database", "default")))
    if settings:
        session.query("SET " + ", ".join(settings))
    for name, (structure, data_format) in tables.items():
        run(session, b"CREATE TEMPORARY TABLE %s (%s)" % (name.encode(), structure))
        run(session, b"INSERT INTO %s FORMAT %s\n%s" % (name.encode(), data_format, form[name]))

    text = fields.get("query", b"") + b"\n" + (b"" if form else request.body)
    text = re.sub(rb"\A(\s*DROP .*) SYNC\Z", rb"\1", text)
    result = run(session, text, request.params.get("default_format", "TabSeparated"))
    read = max(result.rows_read(), result.storage_rows_read())
    counts = {"read_rows": read, "written_rows": getattr(result, "rows_written", lambda: read)()}
    summary = json.dumps({name: str(count) for name, count in counts.items()},
                         separators=(",", ":"))
    return Reply(200, result.bytes(), {"x-clickhouse-summary": summary})


class Front(Listener):
    def __init__(self, library: str, folder: Path) -> None:
        spec = importlib.util.spec_from_file_location("_chdb", library)
        assert spec
        self._engine = importlib.util.module_from_spec(spec)
        self._address = f"file:{folder}/data?config-file={folder}/config.xml"
        self._first_session = self._engine.connect(self._address)  # the engine ends with its last
        self._running: dict[str | None, Request] = {}
        super().__init__(int(ElementTree.parse(folder / "config.xml").findtext("http_port", "")))

    def serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as reader, contextlib.suppress(EOFError):
            while True:
                connection.sendall(format_reply(self._answer(read_request(reader))))

    def _answer(self, request: Request) -> Reply:
        if request.path == "/ping":
            return Reply(200, b"Ok.\n")
        query_id = request.params.get("query_id")
        if query_id and self._running.setdefault(query_id, request) is not request:
            return failure(f"Code: 216. DB::Exception: Query with id = {query_id} is already"
                           " running. (QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING)")
        try:
            with contextlib.closing(self._engine.connect(self._address)) as session:
                return execute(session, request)
        except UnicodeDecodeError as error:  # an error that quotes bytes which are not UTF-8
            return failure(error.object.decode(errors="surrogateescape"))
        except RuntimeError as error:
            return failure(str(error))
        finally:
            self._running.pop(query_id, None)


if __name__ == "__main__":
    Front(sys.argv[1], Path(sys.argv[2]))
    threading.Event().wait()
