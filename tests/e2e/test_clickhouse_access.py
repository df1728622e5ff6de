"""Reaching ClickHouse: HTTPS, passwords, grants, and the habits of a hosted service."""

import base64
import signal
from urllib.parse import quote, quote_plus

import pytest

from support.certificates import Authority
from support.network import Listener
from support.proxy import any_request, delay

PASSWORDS = [
    "colon:and@sign",
    "  spaces around  ",
    "quotes'\"`\\ & %41 + $x #y",
    "pässwörd-密码-🔑",
    "line\r\nX-Break: inside",
]


@pytest.fixture(autouse=True)
def table(pubhouse, clickhouse):
    clickhouse.create_table("id UInt64")
    pubhouse.settings.update(batchRowCount=1, logLevel="debug")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def serve_tls(pubhouse, proxy):
    def serve(identity, clients=None):
        proxy.use_tls(identity.cert_file, identity.key_file, clients and clients.cert_file)
        pubhouse.settings["clickHouseUrl"] = proxy.url
    return serve


def assert_delivers(broker, clickhouse, number=1):
    broker.publish({"id": number})
    broker.wait_acked()
    assert clickhouse.ids().count(number) == 1


def assert_start_fails(pubhouse, pattern, **settings):
    process = pubhouse.run("run", **settings)
    assert process.status == 1, process.stderr
    assert process.events(pattern, level="error"), process.stderr
    return process


def assert_hidden(password, user, process, proxy):
    basic = base64.b64encode(f"{user}:{password}".encode()).decode()
    logged = " ".join(value for event in process.events() for value in event.values())
    urls = " ".join(text for request in proxy.requests
                    for text in (request.path, *request.params.values()))
    for form in (password.strip(), quote(password), quote_plus(password), basic):
        assert form not in process.output + logged + urls


# ---- HTTPS ----

def test_a_private_ca(pubhouse, broker, clickhouse, authority, serve_tls):
    serve_tls(authority.server())
    pubhouse.start(clickHouseCaFile=authority.cert_file)
    assert_delivers(broker, clickhouse)


def test_the_system_roots(pubhouse, broker, clickhouse, authority, serve_tls):
    serve_tls(authority.server())
    pubhouse.start(env={"SSL_CERT_FILE": authority.cert_file})
    assert_delivers(broker, clickhouse)


def test_a_private_ca_takes_the_place_of_the_system_roots(pubhouse, authority, serve_tls, tmp_path):
    serve_tls(authority.server())
    assert_start_fails(pubhouse, "certificate", clickHouseCaFile=Authority(tmp_path).cert_file,
                       env={"SSL_CERT_FILE": authority.cert_file})


def test_a_ca_file_saved_on_windows(pubhouse, broker, clickhouse, authority, serve_tls, tmp_path):
    serve_tls(authority.server())
    bundle = authority.cert_file.read_text() + Authority(tmp_path).cert_file.read_text()
    (tmp_path / "ca.pem").write_bytes(bundle.replace("\n", "\r\n").encode("utf-8-sig"))
    pubhouse.start(clickHouseCaFile=tmp_path / "ca.pem")
    assert_delivers(broker, clickhouse)


def test_a_bad_certificate_ends_start_up_before_anything_is_sent(pubhouse, proxy, authority,
                                                                 serve_tls):
    serve_tls(authority.server())
    assert_start_fails(pubhouse, "certificate.*issuer.*clickHouseCaFile")
    pubhouse.settings["clickHouseCaFile"] = authority.cert_file
    serve_tls(authority.server("other.test"))
    assert_start_fails(pubhouse, "certificate.*name.*127.0.0.1")
    serve_tls(authority.server(expired=True))
    assert_start_fails(pubhouse, "certificate has expired")
    assert not proxy.requests


def test_a_certificate_that_goes_bad_is_waited_out(pubhouse, broker, clickhouse, proxy, authority,
                                                   serve_tls):
    serve_tls(authority.server())
    process = pubhouse.start(clickHouseCaFile=authority.cert_file)
    serve_tls(authority.server(expired=True))
    proxy.cut_connections()
    broker.publish({"id": 1})
    process.wait_event("certificate has expired")
    serve_tls(authority.server())
    broker.wait_acked()
    assert clickhouse.ids() == [1]


def test_a_client_certificate(pubhouse, broker, clickhouse, authority, serve_tls, tmp_path):
    clients = Authority(tmp_path)
    serve_tls(authority.server(), clients)
    pubhouse.settings["clickHouseCaFile"] = authority.cert_file
    good, stranger = clients.client(), authority.client()
    assert_start_fails(pubhouse, "clickHouseCertFile")
    assert_start_fails(pubhouse, "clickHouseCertFile", clickHouseCertFile=stranger.cert_file,
                       clickHouseKeyFile=stranger.key_file)
    assert_start_fails(pubhouse, "clickHouseKeyFile", clickHouseCertFile=good.cert_file,
                       clickHouseKeyFile=stranger.key_file)
    pubhouse.start(clickHouseCertFile=good.cert_file, clickHouseKeyFile=good.key_file)
    assert_delivers(broker, clickhouse)


class PlainPort(Listener):
    """Stands for ClickHouse, whose embedded build can drop its next request after a TLS hello."""

    def serve(self, connection):
        while connection.recv(1 << 16):
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def test_https_to_a_plain_port_points_at_the_url(pubhouse):
    port = PlainPort()
    assert_start_fails(pubhouse, "clickHouseUrl", clickHouseUrl=f"https://{port.address}")
    port.refuse()


# ---- Passwords and grants ----

@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_may_hold_any_character(pubhouse, broker, clickhouse, proxy, tmp_path, password):
    clickhouse.add_user("loader", password)
    (tmp_path / "password").write_bytes(f"{password}\n".encode())
    for number, settings in enumerate([
        {"clickHousePassword": password},
        {"clickHousePassword": None, "clickHousePasswordFile": tmp_path / "password"},
    ]):
        process = pubhouse.start(clickHouseUsername="loader", **settings)
        assert_delivers(broker, clickhouse, number)
        assert process.stop() == 0
        assert_hidden(password, "loader", process, proxy)


def test_a_wrong_password_is_named_but_not_shown(pubhouse, proxy):
    process = assert_start_fails(pubhouse, "Authentication failed.*clickHousePassword",
                                 clickHousePassword="not-the-password")
    assert_hidden("not-the-password", "default", process, proxy)


def test_a_refused_password_is_read_again(pubhouse, broker, clickhouse, tmp_path):
    file = tmp_path / "password"
    file.write_text("the-first-password")
    clickhouse.add_user("loader", "the-first-password")
    pubhouse.start(clickHouseUsername="loader", clickHousePassword=None,
                   clickHousePasswordFile=file)
    file.write_text("the-second-password")
    clickhouse.add_user("loader", "the-second-password")
    assert_delivers(broker, clickhouse, 1)


def test_hup_rotates_the_password(pubhouse, broker, clickhouse, proxy, tmp_path):
    file = tmp_path / "password"
    file.write_bytes(b"the-first-password\r\n")
    clickhouse.add_user("loader", "the-first-password")
    process = pubhouse.start(clickHouseUsername="loader", clickHousePassword=None,
                             clickHousePasswordFile=file)

    file.unlink()
    process.signal(signal.SIGHUP)
    process.wait_event("password.*No such file")
    assert_delivers(broker, clickhouse, 1)

    clickhouse.add_user("loader", "the-second-password")
    broker.publish({"id": 2})
    process.wait_event("Authentication failed")
    file.write_text("the-second-password")
    process.signal(signal.SIGHUP)
    broker.wait_acked()
    assert clickhouse.ids() == [1, 2]
    assert not clickhouse.dead_letters()
    for password in ("the-first-password", "the-second-password"):
        assert_hidden(password, "loader", process, proxy)


def test_insert_is_the_only_grant_needed(pubhouse, broker, clickhouse):
    grants = [f"INSERT ON {clickhouse.database}.{name}" for name in ("events", "dead_letters")]
    clickhouse.add_user("writer", grants=grants)
    clickhouse.add_user("half_writer", grants=grants[:1])
    assert_start_fails(pubhouse, "privileges.*dead_letters", clickHouseUsername="half_writer")
    assert pubhouse.run("check", clickHouseUsername="writer").status == 0
    pubhouse.start(clickHouseUsername="writer")
    broker.publish(b"not JSON")
    assert_delivers(broker, clickhouse)
    assert list(clickhouse.dead_letters()) == [b"not JSON"]


# ---- Hosted services ----

@pytest.mark.parametrize("path", ["/team/clickhouse", "/team/clickhouse/"])
def test_the_url_may_have_a_path(pubhouse, broker, clickhouse, proxy, path):
    pubhouse.start(clickHouseUrl=proxy.url + path)
    assert_delivers(broker, clickhouse)
    assert {request.path.rstrip("/") for request in proxy.requests} == {"/team/clickhouse"}


@pytest.mark.slow
def test_start_up_waits_a_minute_for_a_service_to_wake(pubhouse, broker, clickhouse, proxy):
    proxy.inject(delay(62), when=any_request, times=1)
    process = pubhouse.spawn("run")
    process.wait_event(msg="started", timeout=120)
    assert_delivers(broker, clickhouse)


def test_a_stop_does_not_wait_for_a_service_to_wake(pubhouse, proxy):
    gate = proxy.hold(any_request)
    process = pubhouse.spawn("run")
    process.wait_until(lambda: gate.arrived, "the first query")
    assert process.stop() == 0
