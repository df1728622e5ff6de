"""Loopback ports, a small HTTP client, and a TCP relay that can cut or freeze connections."""

import contextlib
import http.client
import random
import socket
import threading
from dataclasses import dataclass, field

_reservations: list[socket.socket] = []


def reserve_port() -> int:
    """A port that stays this process's own, so that a server can stop and come back on it.

    It lies below the range that the kernel gives to clients, and an abstract socket named after
    it keeps other test processes away.
    """
    for port in random.SystemRandom().sample(range(12000, 32000), 100):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0pubhouse-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _reservations.append(claim)
            return port
    raise OSError("no free port on 127.0.0.1")


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case


def fetch(port: int, method: str, target: str, body: bytes | None = None,
          headers: dict[str, str] | None = None) -> Reply:
    """One HTTP request to 127.0.0.1."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as server:
        server.request(method, target, body, headers or {})
        reply = server.getresponse()
        return Reply(reply.status, reply.read(), {k.lower(): v for k, v in reply.getheaders()})


def hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath TLS, if there is any


class Listener:
    """Calls serve() on a thread for each connection to `port`."""

    def __init__(self, port: int = 0) -> None:
        self.port = port or reserve_port()
        self.address = f"127.0.0.1:{self.port}"
        self._connections: set[socket.socket] = set()
        self._socket: socket.socket | None = None
        self.listen()

    def serve(self, connection: socket.socket) -> None:
        raise NotImplementedError

    def bind(self) -> socket.socket:
        return socket.create_server(("127.0.0.1", self.port), backlog=128)

    def listen(self) -> None:
        if not self._socket:
            self._socket = self.bind()
            threading.Thread(target=self._accept, args=[self._socket], daemon=True).start()

    def refuse(self) -> None:
        """Cuts every connection and refuses new ones, until listen()."""
        if self._socket:
            hang_up(self._socket)
            self._socket.close()
            self._socket = None
        self.cut_connections()

    def cut_connections(self) -> None:
        for connection in list(self._connections):
            hang_up(connection)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self._connections.add(connection)
                threading.Thread(target=self._run, args=[connection], daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.serve(connection)
        self._connections.discard(connection)


class Relay(Listener):
    """Passes bytes between its own port and `target_port`."""

    def __init__(self, target_port: int) -> None:
        self._target_port = target_port
        self._frozen: set[socket.socket] = set()
        super().__init__()

    def freeze(self) -> None:
        """The open connections drop all bytes from now on, as behind a NAT that forgot them."""
        self._frozen = set(self._connections)

    def serve(self, connection: socket.socket) -> None:
        def pump(source: socket.socket, sink: socket.socket) -> None:
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 18):
                    if connection not in self._frozen:
                        sink.sendall(data)
            if source is connection or connection not in self._frozen:
                hang_up(sink)

        with socket.create_connection(("127.0.0.1", self._target_port)) as target:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=pump, args=[target, connection], daemon=True)
            replies.start()
            pump(connection, target)
            replies.join()
