"""What may stand between pubhouse and the broker: a proxy, a TLS server, an HTTP/2 front end."""

import socket
import ssl
from typing import Callable

from .certificates import Identity
from .network import Listener, Relay

DATA, HEADERS, RST_STREAM, SETTINGS = 0, 1, 3, 4
END_STREAM, END_HEADERS = 1, 4
PREFACE_SIZE = 24

Answer = Callable[[int], bytes]  # the frames for a stream's id


class Tunnel(Relay):
    """An HTTP proxy. Whatever CONNECT asks for, it leads to `target_port`."""

    def __init__(self, target_port: int) -> None:
        self.status = "200 OK"
        self.tls: ssl.SSLContext | None = None
        self.requests: list[list[str]] = []  # the lines of each
        super().__init__(target_port)

    def serve(self, connection: socket.socket) -> None:
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        with connection:
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
                head += byte
            self.requests.append(head.decode().splitlines())
            connection.sendall(f"HTTP/1.1 {self.status}\r\nContent-Length: 0\r\n\r\n".encode())
            if self.status.startswith("200"):
                super().serve(connection)


class Mute(Listener):
    """Accepts connections, under TLS if it has an identity, and says nothing."""

    def __init__(self, identity: Identity | None = None, protocol: str = "h2") -> None:
        self.names: list[str | None] = []  # by SNI
        self._tls = identity.server_context() if identity else None
        if self._tls:
            self._tls.set_alpn_protocols([protocol])
            self._tls.sni_callback = lambda _, name, __: self.names.append(name)
        super().__init__()

    def serve(self, connection: socket.socket) -> None:
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True)
        with connection:
            while connection.recv(4096):
                pass


class FrontEnd(Relay):
    """Passes connections on, except while it has an answer of its own for every request."""

    def __init__(self, target_port: int) -> None:
        self._answer: Answer | None = None
        super().__init__(target_port)

    def answer_with(self, answer: Answer | None) -> None:
        self._answer = answer
        self.cut_connections()

    def serve(self, connection: socket.socket) -> None:
        if not (answer := self._answer):
            return super().serve(connection)
        with connection.makefile("rb") as source:
            source.read(PREFACE_SIZE)
            connection.sendall(frame(SETTINGS, 0, 0))
            while len(head := source.read(9)) == 9:
                source.read(int.from_bytes(head[:3], "big"))
                if head[3] == HEADERS:
                    connection.sendall(answer(int.from_bytes(head[5:], "big")))


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    size = len(payload).to_bytes(3, "big")
    return size + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def response(status: int, body: bytes) -> Answer:
    """It ends with its body, so it has no gRPC status."""
    fields = b"\x08\x03%d" % status  # HPACK: the name at index 8, and a value of three bytes
    return lambda stream: (frame(HEADERS, END_HEADERS, stream, fields)
                           + frame(DATA, END_STREAM, stream, body))


def reset(code: int) -> Answer:
    return lambda stream: frame(RST_STREAM, 0, stream, code.to_bytes(4, "big"))
