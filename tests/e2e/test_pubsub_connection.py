"""Reaching Pub/Sub: TLS, addresses and proxies."""

import base64
import socket
import time

import pytest

from support.auth_mocks import AuthMock
from support.certificates import Authority
from support.fronts import Mute, Tunnel
from support.network import reserve_port


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture(autouse=True)
def secure(pubhouse, broker, clickhouse, authority):
    google = AuthMock()
    broker.accepts_token = google.accepts
    serve(broker, authority.server())
    clickhouse.create_table("id UInt64")
    pubhouse.env["GCE_METADATA_HOST"] = google.host
    pubhouse.settings.update(pubsubEndpoint=broker.address, pubsubCaFile=authority.cert_file,
                             batchRowCount=1)
    yield
    pubhouse.finish()
    google.close()
    assert not google.violations


@pytest.fixture
def tunnel(broker):
    proxy = Tunnel(broker.port)
    yield proxy
    proxy.refuse()


@pytest.fixture
def mute(pubhouse):
    """Puts a server that says nothing in the broker's place."""
    servers = []

    def start(*arguments):
        servers.append(Mute(*arguments))
        pubhouse.settings["pubsubEndpoint"] = servers[-1].address
        return servers[-1]
    yield start
    for server in servers:
        server.refuse()


def serve(broker, identity):
    broker.use_tls(identity.cert_file, identity.key_file)


def assert_delivers(broker, clickhouse):
    broker.publish({"id": 1})
    broker.wait_acked()
    assert clickhouse.ids() == [1]


def assert_start_fails(pubhouse, pattern, **options):
    process = pubhouse.run("run", **options)
    assert process.status == 1, process.stderr
    assert process.events(pattern, level="error"), process.stderr
    return process


# ---- TLS ----

@pytest.mark.parametrize("listening, host", [
    ("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "localhost"), ("::1", "[::1]"), ("::1", "localhost")])
def test_names_and_addresses(pubhouse, broker, clickhouse, authority, listening, host):
    if listening == "::1":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6")
    broker.host = listening
    serve(broker, authority.server(host.strip("[]")))
    pubhouse.start(pubsubEndpoint=f"{host}:{broker.port}")
    assert_delivers(broker, clickhouse)


def test_the_system_roots_serve_unless_a_file_replaces_them(pubhouse, broker, clickhouse, authority,
                                                            tmp_path):
    pubhouse.env["SSL_CERT_FILE"] = authority.cert_file
    assert_start_fails(pubhouse, "not trusted", pubsubCaFile=Authority(tmp_path).cert_file)
    pubhouse.start(pubsubCaFile=None)
    assert_delivers(broker, clickhouse)


def test_a_ca_file_saved_on_windows(pubhouse, broker, clickhouse, authority):
    text = authority.cert_file.read_text()
    authority.cert_file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    pubhouse.start()
    assert_delivers(broker, clickhouse)


def test_an_unusable_ca_file(pubhouse, authority):
    assert_start_fails(pubhouse, "pubsubCaFile.*No such file|No such file.*pubsubCaFile",
                       pubsubCaFile="absent.pem")
    assert_start_fails(pubhouse, "PEM.*pubsubCaFile", pubsubCaFile=authority.server().key_file)


def test_a_bad_certificate_ends_start_up_before_the_token_is_sent(pubhouse, broker, authority):
    assert_start_fails(pubhouse, "not trusted.*issuer.*pubsubCaFile", pubsubCaFile=None)
    serve(broker, authority.server(expired=True))
    assert_start_fails(pubhouse, "certificate has expired")
    for host, other in [("localhost", "127.0.0.1"), ("127.0.0.1", "localhost")]:
        serve(broker, authority.server(other))
        assert_start_fails(pubhouse, "for another name.*pubsubEndpoint",
                           pubsubEndpoint=f"{host}:{broker.port}")
    assert not broker.calls


def test_a_certificate_that_goes_bad_is_waited_out(pubhouse, broker, clickhouse, authority):
    process = pubhouse.start()
    serve(broker, authority.server("other.test"))
    process.wait_event("for another name", level="warn")
    serve(broker, authority.server())
    assert_delivers(broker, clickhouse)


@pytest.mark.parametrize("host, name", [("localhost", "localhost"), ("127.0.0.1", None)])
def test_sni_is_for_names_and_alpn_must_give_http2(pubhouse, authority, mute, host, name):
    server = mute(authority.server(), "http/1.1")
    assert_start_fails(pubhouse, "HTTP/2 by ALPN.*pubsubEndpoint",
                       pubsubEndpoint=f"{host}:{server.port}")
    assert set(server.names) == {name}


def test_the_wrong_kind_of_port(pubhouse, broker, clickhouse):
    assert_start_fails(pubhouse, "refused.*pubsubEndpoint",
                       pubsubEndpoint=f"127.0.0.1:{reserve_port()}")
    assert_start_fails(pubhouse, "TLS handshake failed.*pubsubEndpoint",
                       pubsubEndpoint=f"127.0.0.1:{clickhouse.port}")
    assert_start_fails(pubhouse, "HTTP/2.*PUBSUB_EMULATOR_HOST",
                       env={"PUBSUB_EMULATOR_HOST": broker.address})


@pytest.mark.slow
def test_a_silent_peer_ends_start_up(pubhouse, authority, mute):
    processes = []
    for identity in (None, authority.server()):  # silent before the handshake, and after it
        processes.append((mute(identity).address, pubhouse.spawn("run")))
    for address, process in processes:
        assert process.wait() == 1
        assert process.events(f"{address}.*does not answer.*pubsubEndpoint", level="error")


def test_a_slow_refusal_still_ends_start_up(pubhouse, broker):
    broker.permissions = set()
    broker.on_call = lambda call: time.sleep(2 if call.method == "StreamingPull" else 0)
    assert_start_fails(pubhouse, "PERMISSION_DENIED.*roles/pubsub.subscriber")


# ---- Proxies ----

@pytest.mark.parametrize("variable", ["https_proxy", "HTTPS_PROXY"])
def test_a_proxy_is_asked_for_a_tunnel(pubhouse, broker, clickhouse, tunnel, variable):
    endpoint = f"localhost:{reserve_port()}"  # only the tunnel leads anywhere
    pubhouse.start(pubsubEndpoint=endpoint, env={variable: f"http://me:p%40ss@{tunnel.address}"})
    assert_delivers(broker, clickhouse)
    for lines in tunnel.requests:
        assert lines[0] == f"CONNECT {endpoint} HTTP/1.1"
        assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}" in lines


@pytest.mark.parametrize("env", [
    {"https_proxy": "{}", "no_proxy": "other.test, localhost"},
    {"https_proxy": "{}", "NO_PROXY": "*"},
    {"http_proxy": "{}", "no_proxy": "127.0.0.1"},
], ids=["no_proxy", "NO_PROXY", "http_proxy"])
def test_a_proxy_is_passed_by(pubhouse, broker, clickhouse, tunnel, env):
    pubhouse.start(pubsubEndpoint=f"localhost:{broker.port}",
                   env={name: value.format(tunnel.address) for name, value in env.items()})
    assert_delivers(broker, clickhouse)
    assert not tunnel.requests


def test_a_proxy_that_fails_is_named_without_its_password(pubhouse, tunnel, authority):
    def assert_fails(scheme, pattern, port=tunnel.port):
        process = assert_start_fails(pubhouse, f"{pattern}.*https_proxy", env={
            "https_proxy": f"{scheme}://me:hunter2@127.0.0.1:{port}"})
        assert "hunter2" not in process.output

    assert_fails("http", "refused", reserve_port())
    tunnel.status = "407 Proxy Authentication Required"
    assert_fails("http", "407")
    tunnel.status, tunnel.tls = "200 OK", authority.server().server_context()
    assert_fails("https", "not supported")
    assert_fails("htp", "proxy")
    assert_fails("http", "proxy", "port")
