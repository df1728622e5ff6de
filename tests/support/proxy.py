"""An HTTP proxy in front of ClickHouse that records requests and injects faults.

A fault is a function of the request and of `forward`, which asks the real server. It returns the
reply to send, or None to cut the connection:

    def forget_a_format(request, forward):
        request.params["query"] = request.params["query"].replace(...)
        return forward(request)

    proxy.inject(forget_a_format, when=lambda request: "system.formats" in request.sql)
"""

import contextlib
import http.client
import io
import json
import math
import re
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

import zstandard

from .network import Listener, Reply, fetch

HOP_HEADERS = {"connection", "content-length", "expect", "keep-alive", "transfer-encoding"}


@dataclass(eq=False)
class Request:
    method: str
    path: str
    params: dict[str, str]
    headers: dict[str, str]  # names in lower case
    body: bytes  # decompressed
    time: float  # by time.monotonic()
    reply: Reply | None = None  # the real server's, if it was asked
    waited_until: float = 0  # for that

    @property
    def sql(self) -> str:
        return self.params.get("query") or self.body.decode(errors="replace")

    @property
    def token(self) -> str | None:
        return self.params.get("insert_deduplication_token")

    @property
    def is_insert(self) -> bool:
        return self.sql.lstrip().upper().startswith("INSERT")

    @property
    def is_look(self) -> bool:
        """Whether it asks for the definitions of tables."""
        return not self.is_insert and "system.tables" in self.sql

    @property
    def has_rows(self) -> bool:
        """Whether it is an INSERT with more than the type header, so no probe."""
        if not self.is_insert:
            return False
        body = io.BytesIO(self.body)
        if "query" not in self.params:  # a long statement is the body's first line
            body.readline()
        if "WithNamesAndTypes" in self.sql:
            for _ in range(2 * _read_length(body)):
                body.read(_read_length(body))
        return bool(body.read(1))

    @property
    def written_rows(self) -> int:
        if not self.reply or self.reply.status != 200:
            return 0
        return int(json.loads(self.reply.headers["x-clickhouse-summary"])["written_rows"])

    def names(self, table: str) -> bool:
        return table in self.params.values() or bool(
            re.search(rf"[.\s]`?{re.escape(table)}\b", self.sql))


Forward = Callable[[Request], Reply | None]
Fault = Callable[[Request, Forward], Reply | None]
Condition = Callable[[Request], bool]


def any_request(request: Request) -> bool:
    return True


def rows_for(table: str) -> Condition:
    return lambda request: request.has_rows and request.names(table)


def cut(request: Request, forward: Forward) -> None:
    """The server never sees the request."""


def lose_reply(request: Request, forward: Forward) -> None:
    """The server commits, and the client never learns of it."""
    forward(request)


def answer(status: int, text: str = "") -> Fault:
    """A reply from something other than ClickHouse, such as a load balancer."""
    return lambda request, forward: Reply(status, text.encode())


def server_error(code: int, text: str = "A scripted fault", status: int = 500) -> Fault:
    return lambda request, forward: Reply(
        status, f"Code: {code}. DB::Exception: {text}\n".encode(),
        {"x-clickhouse-exception-code": str(code)})


def drop_settings(request: Request, forward: Forward) -> Reply | None:
    """A gateway that passes on only a short list of URL parameters, as chproxy does."""
    request.params = {name: value for name, value in request.params.items()
                      if name in ("query", "database") or name.endswith(("_structure", "_format"))
                      and not name.startswith("input_")}
    return forward(request)


def delay(seconds: float) -> Fault:
    def fault(request: Request, forward: Forward) -> Reply | None:
        time.sleep(seconds)
        return forward(request)
    return fault


class Cache:
    """A fault that answers a repeated SELECT with its first reply, as chproxy does for a user with
    a `cache`. Leading comments, the query id and attached tables make no difference to it."""

    def __init__(self) -> None:
        self.hits = 0
        self._replies: dict[str, Reply] = {}

    def __call__(self, request: Request, forward: Forward) -> Reply | None:
        key = re.sub(r"\A(\s|/\*.*?\*/|--[^\n]*)*", "", request.sql, flags=re.DOTALL)
        if key in self._replies:
            self.hits += 1
            return self._replies[key]
        reply = forward(request)
        if reply and reply.status == 200 and key.upper().startswith(("SELECT", "WITH")):
            self._replies[key] = reply
        return reply


class Gate:
    """A fault that keeps requests waiting until open(), and then lets them meet `then`."""

    def __init__(self, then: Fault | None = None) -> None:
        self.arrived: list[Request] = []
        self._then = then
        self._opened = threading.Event()

    def open(self) -> None:
        self._opened.set()

    def __call__(self, request: Request, forward: Forward) -> Reply | None:
        self.arrived.append(request)
        self._opened.wait()
        return self._then(request, forward) if self._then else forward(request)


@dataclass
class Rule:
    fault: Fault
    when: Condition
    times: float


class Proxy(Listener):
    def __init__(self, server_port: int) -> None:
        self.requests: list[Request] = []
        self._server_port = server_port
        self._rules: list[Rule] = []
        self._lock = threading.Lock()
        self._tls: ssl.SSLContext | None = None
        super().__init__()

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{self.address}"

    def use_tls(self, certificate: Path, key: Path, client_ca: Path | None = None) -> None:
        """With `client_ca`, a client must show a certificate that it signed."""
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)
        if client_ca:
            self._tls.load_verify_locations(client_ca)
            self._tls.verify_mode = ssl.CERT_REQUIRED

    def inject(self, fault: Fault, when: Condition = rows_for("events"),
               times: float = math.inf) -> None:
        """Applies `fault` to matching requests, `times` times or until heal(). The first wins."""
        self._rules.append(Rule(fault, when, times))

    def hold(self, when: Condition = rows_for("events"), times: float = math.inf,
             then: Fault | None = None) -> Gate:
        """Matching requests wait at the returned gate. With then=cut they never get an answer."""
        gate = Gate(then)
        self.inject(gate, when, times)
        return gate

    def heal(self) -> None:
        """Ends every fault, refuse() included, and opens every gate."""
        rules, self._rules = self._rules, []
        for rule in rules:
            if isinstance(rule.fault, Gate):
                rule.fault.open()
        self.listen()

    def close(self) -> None:
        self.heal()
        self.refuse()

    def inserts(self, table: str = "events") -> list[Request]:
        """Every try to insert rows into `table`."""
        return list(filter(rows_for(table), self.requests))

    def seconds_to_first_insert(self, since: float) -> float:
        """Without those that the server has spent answering, which a busy machine stretches."""
        until, seconds = self.inserts()[0].time, 0.0
        for request in sorted(self.requests, key=lambda each: each.time):
            if request.time <= until:
                seconds += max(request.time - since, 0)
                since = max(since, request.time, request.waited_until)
        return seconds

    def serve(self, connection: socket.socket) -> None:
        if self._tls:
            connection = self._tls.wrap_socket(connection.dup(), server_side=True)
        with connection, connection.makefile("rb") as reader, contextlib.suppress(EOFError):
            while True:
                request = read_request(reader)
                self.requests.append(request)
                reply = self._fault_for(request)(request, self.forward)
                if not reply:
                    return
                connection.sendall(format_reply(reply))

    def _fault_for(self, request: Request) -> Fault:
        with self._lock:
            for rule in self._rules:
                if rule.times and rule.when(request):
                    rule.times -= 1
                    return rule.fault
        return lambda request, forward: forward(request)

    def forward(self, request: Request) -> Reply | None:
        headers = {name: value for name, value in request.headers.items()
                   if name not in HOP_HEADERS and name != "content-encoding"}
        with contextlib.suppress(OSError, http.client.HTTPException):
            request.reply = fetch(self._server_port, request.method,
                                  "/?" + urlencode(request.params), request.body, headers)
        request.waited_until = time.monotonic()
        return request.reply


def _read_length(stream: BinaryIO) -> int:
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 0x7f) << shift
        shift += 7
        if byte[0] < 0x80:
            break
    return value


def _read_line(reader: BinaryIO) -> str:
    line = reader.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return line.decode("latin-1").rstrip("\r\n")


def _read_exactly(reader: BinaryIO, size: int) -> bytes:
    data = reader.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _read_body(reader: BinaryIO, headers: dict[str, str]) -> bytes:
    if headers.get("transfer-encoding") != "chunked":
        return _read_exactly(reader, int(headers.get("content-length", 0)))
    chunks = []
    while size := int(_read_line(reader), 16):
        chunks.append(_read_exactly(reader, size))
        _read_line(reader)
    _read_line(reader)
    return b"".join(chunks)


def _decompress(data: bytes) -> bytes:
    """Stricter than ClickHouse, which takes a stream that ends within a frame."""
    frames: list[bytes] = []
    while data or not frames:
        frame = zstandard.ZstdDecompressor().decompressobj()
        frames.append(frame.decompress(data))
        assert frame.eof, "the body ends within a zstd frame"
        data = frame.unused_data
    return b"".join(frames)


def read_request(reader: BinaryIO) -> Request:
    method, target, _ = _read_line(reader).split(" ")
    headers = {}
    while line := _read_line(reader):
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip(" \t")
    body = _read_body(reader, headers)
    if headers.get("content-encoding") == "zstd":
        body = _decompress(body)
    url = urlsplit(target)
    return Request(method, url.path, dict(parse_qsl(url.query, keep_blank_values=True)), headers,
                   body, time.monotonic())


def format_reply(reply: Reply) -> bytes:
    lines = [f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, 'Unknown')}",
             *(f"{name}: {value}" for name, value in reply.headers.items()
               if name not in HOP_HEADERS),
             f"content-length: {len(reply.body)}", "", ""]
    return "\r\n".join(lines).encode("latin-1") + reply.body
