"""Google credentials, against token servers that check what they are sent.

Every test also checks that no request was malformed and that no secret reached the log.
"""

import base64
import json
import re
import signal
import time
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.auth_mocks import (FEDERATED, IMPERSONATED, KEY_OWNER, MACHINE, SILENCE, USER,
                                WORKFORCE_POOL, AuthMock, Reply, api_error)
from support.certificates import Authority
from support.network import reserve_port
from support.patterns import find
from support.pubhouse import NOWHERE

GCLOUD_FILE = "application_default_credentials.json"
GUIDE = (Path(__file__).parents[2] / "docs/google-cloud.md").read_text()
OTHER_OWNER = "other@test.iam.gserviceaccount.com"
SECRET = "a-secret-that-no-log-may-show"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def google(request, pubhouse, broker, clickhouse, authority):
    """The token servers. The broker has TLS, and takes only the tokens that they vouch for."""
    identity = authority.server()
    mock = AuthMock(identity.server_context() if getattr(request, "param", "") == "tls" else None)
    broker.use_tls(identity.cert_file, identity.key_file)
    broker.accepts_token = mock.accepts
    clickhouse.create_table("id UInt64")
    pubhouse.settings.update(pubsubEndpoint=broker.address, pubsubCaFile=authority.cert_file,
                             batchRowCount=1, logLevel="debug")
    yield mock
    pubhouse.finish()
    mock.close()
    assert not mock.violations
    for process in pubhouse.processes:
        assert not [secret for secret in (*mock.secrets, SECRET) if secret in process.output]


@pytest.fixture
def use(pubhouse, tmp_path):
    """Makes a mapping, or bytes, the credentialsFile."""
    def write(contents):
        pubhouse.settings["credentialsFile"] = save(tmp_path / "credentials.json", contents)
    return write


@pytest.fixture
def deliver(broker, clickhouse):
    """Sees one more message stored and acked."""
    def one_more():
        number = clickhouse.count()
        broker.publish({"id": number})
        broker.wait_acked()
        assert clickhouse.ids() == list(range(number + 1))
    return one_more


def save(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else json.dumps(contents).encode())
    return path


def without(fields, name):
    return {key: value for key, value in fields.items() if key != name}


def principals(google):
    return set(google.accepted.values())


def assert_start_fails(pubhouse, *words, **options):
    """One error line holds all the `words`."""
    process = pubhouse.run("run", **options)
    assert process.status == 1, process.stderr
    lines = [" ".join(event.values()) for event in process.events(level="error")]
    assert any(all(word in line for word in words) for line in lines), (words, process.stderr)


# ---- Each kind ----

FLOWS = {
    "service account": (KEY_OWNER, lambda g: g.service_account()),
    "user": (USER, lambda g: g.user()),
    "workload pool": (FEDERATED, lambda g: g.external_account()),
    "workload pool, impersonating": (IMPERSONATED, lambda g: g.external_account(
        service_account_impersonation_url=g.url("iam"))),
    "workforce pool": (FEDERATED, lambda g: g.external_account(
        audience=WORKFORCE_POOL, workforce_pool_user_project="payer")),
    "workforce pool with a client": (FEDERATED, lambda g: g.external_account(
        audience=WORKFORCE_POOL, workforce_pool_user_project="payer", client_id="client",
        client_secret=g.client_secret)),
    "workforce user": (FEDERATED, lambda g: g.workforce_user()),
    "another universe": (KEY_OWNER, lambda g: {**g.service_account(), "universe_domain": "a.test"}),
    "user, impersonating": (IMPERSONATED, lambda g: g.impersonated(g.user(), delegates=[])),
    "key, impersonating": (IMPERSONATED, lambda g: g.impersonated(g.service_account())),
    "workforce user, impersonating": (IMPERSONATED, lambda g: g.impersonated(g.workforce_user())),
    "impersonating twice": (IMPERSONATED, lambda g: g.impersonated(g.external_account(
        service_account_impersonation_url=g.url("iam")))),
}


@pytest.mark.parametrize("flow", FLOWS)
def test_each_kind_of_file_gives_access(pubhouse, google, broker, use, deliver, flow):
    principal, make = FLOWS[flow]
    use(make(google))
    pubhouse.start()
    deliver()
    assert list(google.accepted.values()) == [principal]  # one token serves every call
    assert not google.refused
    assert not any("x-goog-user-project" in call.metadata for call in broker.calls)


def test_a_key_saved_on_windows_signs_its_own_token(pubhouse, google, use, deliver):
    key = google.service_account()
    key["private_key"] = key["private_key"].replace("\n", "\r\n")
    use((json.dumps(key, indent=2) + "\n").replace("\n", "\r\n").encode("utf-8-sig"))
    process = pubhouse.start()
    deliver()
    assert not google.requests
    assert KEY_OWNER in process.stderr


def test_the_metadata_server_is_never_asked_through_a_proxy(pubhouse, google, clickhouse, deliver):
    pubhouse.start(clickHouseUrl=f"http://localhost:{clickhouse.port}", env={
        "GCE_METADATA_HOST": google.host, "http_proxy": NOWHERE, "no_proxy": "localhost"})
    deliver()
    assert principals(google) == {MACHINE}


@pytest.mark.parametrize("template, form", [
    ("{}\n", {}),
    ("\ufeff{}\r\n", {"format": {"type": "text"}}),
    ('{{"id": "{}"}}\n', {"format": {"type": "json", "subject_token_field_name": "id"}}),
], ids=["line", "windows", "json"])
def test_a_subject_token_file_is_read_anew_each_time(pubhouse, google, use, deliver, tmp_path,
                                                     template, form):
    file = save(tmp_path / "subject", template.format(google.subject_token).encode())
    use(google.external_account({"file": str(file), "url": google.url("subject"), **form}))
    pubhouse.start()
    google.subject_token = SECRET
    save(file, template.format(SECRET).encode())
    google.revoke_tokens()
    deliver()
    assert google.requests["sts"][-1].form["subject_token"] == SECRET
    assert not google.requests["subject"]


def test_impersonation_passes_on_delegates_and_lifetime(pubhouse, google, use):
    delegates = [f"projects/-/serviceAccounts/{OTHER_OWNER}"]
    source = google.external_account(service_account_impersonation_url=google.url("iam"),
                                     service_account_impersonation={"token_lifetime_seconds": 900})
    use(google.impersonated(source, delegates=delegates))
    pubhouse.start()
    bodies = [json.loads(request.body) for request in google.requests["iam"]]
    assert [(body["lifetime"], body.get("delegates")) for body in bodies] == [
        ("900s", None), ("3600s", delegates)]


@pytest.mark.parametrize("variable, expected", [(None, "in-file"), ("in-env", "in-env")])
def test_the_quota_project_goes_with_every_call(pubhouse, google, broker, use, deliver, variable,
                                                expected):
    use({**google.user(), "quota_project_id": "in-file"})
    pubhouse.start(env={"GOOGLE_CLOUD_QUOTA_PROJECT": variable})
    deliver()
    assert {call.metadata.get("x-goog-user-project") for call in broker.calls} == {expected}


def test_a_quota_project_that_cannot_be_sent_is_named(pubhouse, google, use):
    assert_start_fails(pubhouse, "GOOGLE_CLOUD_QUOTA_PROJECT", "character",
                       env={"GOOGLE_CLOUD_QUOTA_PROJECT": "payer\r"})
    use({**google.user(), "quota_project_id": "pay\ner"})
    assert_start_fails(pubhouse, "credentialsFile", "quota_project_id", "character")


@pytest.mark.parametrize("google", ["tls"], indirect=True)
def test_a_token_server_must_have_a_trusted_certificate(pubhouse, google, use, authority):
    use(google.user())
    assert_start_fails(pubhouse, google.url("oauth"), "certificate")
    assert not google.requests
    pubhouse.start(env={"SSL_CERT_FILE": authority.cert_file})
    assert principals(google) == {USER}


def test_the_guide_leads_to_a_row(pubhouse, google, broker, clickhouse, tmp_path):
    guide = GUIDE.replace("analytics", clickhouse.database)
    for table in re.findall(r"CREATE (TABLE .*?);", guide, re.DOTALL):
        clickhouse.execute(f"CREATE OR REPLACE {table}")
    clickhouse.add_user("pubhouse", SECRET, re.findall(r"GRANT (.*) TO pubhouse;", guide))
    save(tmp_path / "clickhouse-password", f"{SECRET}\n".encode())
    settings = yaml.safe_load(find(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    broker.subscription = settings["inputSubscription"]
    pubhouse.settings.update(settings, clickHouseUrl=clickhouse.url, clickHousePassword=None)
    pubhouse.env.update(GCE_METADATA_HOST=google.host, CREDENTIALS_DIRECTORY=tmp_path)
    assert pubhouse.run("check").status == 0
    pubhouse.start()
    broker.publish(find(r"--message='(.*)'", guide)[1])
    broker.wait_acked()
    assert clickhouse.rows("SELECT id, name, at > 0 FROM events") == [(1, "hello", 1)]


def test_the_guides_key_file_has_one_name_for_systemd_and_by_hand(pubhouse, google, tmp_path):
    name, path = find(r"LoadCredential=(.*):/etc/pubhouse/(.*)", GUIDE).groups()
    assert name == path
    save(tmp_path / path, google.service_account())
    check = pubhouse.run("check", credentialsFile=find(r"`credentialsFile: (.*?)`", GUIDE)[1],
                         env={"CREDENTIALS_DIRECTORY": tmp_path})
    assert check.status == 0


# ---- The search ----

def test_the_search_follows_googles_order(pubhouse, google, tmp_path):
    def principal(**options):
        google.accepted.clear()
        assert pubhouse.start(**options).stop() == 0
        return principals(google)

    pubhouse.env.update(GCE_METADATA_HOST=google.host, GOOGLE_APPLICATION_CREDENTIALS="")
    assert principal() == {MACHINE}
    save(tmp_path / ".config/gcloud" / GCLOUD_FILE, google.user())
    assert principal() == {USER}
    pubhouse.env["CLOUDSDK_CONFIG"] = tmp_path / "sdk"
    save(tmp_path / "sdk" / GCLOUD_FILE, google.external_account())
    assert principal() == {FEDERATED}
    pubhouse.env["GOOGLE_APPLICATION_CREDENTIALS"] = save(tmp_path / "a", google.service_account())
    assert principal() == {KEY_OWNER}
    configured = save(tmp_path / "b", google.impersonated(google.user()))
    assert principal(credentialsFile=configured) == {IMPERSONATED}


@pytest.mark.slow
def test_without_credentials_the_error_says_where_it_looked(pubhouse, google, tmp_path):
    places = ("credentialsFile", "GOOGLE_APPLICATION_CREDENTIALS",
              f"{tmp_path}/.config/gcloud/{GCLOUD_FILE}", "metadata server")
    assert_start_fails(pubhouse, *places, NOWHERE)
    assert_start_fails(pubhouse, *places, "NO_GCE_CHECK",
                       env={"GCE_METADATA_HOST": google.host, "NO_GCE_CHECK": "True"})
    assert not google.requests


def test_an_unusable_file_ends_the_search(pubhouse, google, tmp_path):
    pubhouse.env["GCE_METADATA_HOST"] = google.host
    assert_start_fails(pubhouse, "GOOGLE_APPLICATION_CREDENTIALS", "absent.json", "No such file",
                       env={"GOOGLE_APPLICATION_CREDENTIALS": "absent.json"})
    save(tmp_path / ".config/gcloud" / GCLOUD_FILE, b"")
    assert_start_fails(pubhouse, GCLOUD_FILE, "empty")
    assert not google.requests


def test_a_key_in_place_of_its_path_is_not_logged(pubhouse, google):
    key = json.dumps(google.service_account())
    encoded = base64.b64encode(key.encode()).decode()
    google.secrets.append(encoded[:40])
    for value in (key, encoded):
        assert_start_fails(pubhouse, "GOOGLE_APPLICATION_CREDENTIALS", "path of a file",
                           env={"GOOGLE_APPLICATION_CREDENTIALS": value})


# ---- Failures at start-up ----

@pytest.mark.heavy
def test_a_malformed_or_unsupported_file_is_refused_with_the_cause(pubhouse, google, use):
    key, user, url = google.service_account(), google.user(), google.url("subject")
    external = google.external_account

    def elliptic_key(encryption):
        return ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode()

    for contents, cause in [
        (json.dumps(key).encode()[:900], "not valid JSON (line 1"),
        (f'{{\n"refresh_token" "{SECRET}"}}'.encode(), "not valid JSON (line 2"),
        (json.dumps(key).encode("utf-16"), "in UTF-16"),
        (b'{"account": "\xe9"}', "UTF-8"),
        (base64.b64encode(json.dumps(key, indent=2).encode()), "in base64"),
        (base64.b64encode(json.dumps(key).encode()), "in base64"),
        (key["private_key"].encode(), "bare PEM"),
        (b"\x30\x82\x09\xc8\x02\x01\x03", "P12"),
        ({**key, "private_key": key["private_key"].replace("\n", "\\n")}, "lost its line ends"),
        (json.dumps(json.dumps(key)).encode(), "not a JSON object"),
        (without(key, "type"), "type is missing"),
        ({"installed": {"client_secret": SECRET}}, "OAuth client"),
        ({"type": "gdch_service_account"}, "gdch_service_account are not supported"),
        (without(google.workforce_user(), "token_url"), "token_url is missing"),
        (without(key, "client_email"), "client_email is missing"),
        ({**key, "private_key": key["private_key"][:900]}, "private_key is not"),
        ({**key, "private_key": elliptic_key(serialization.NoEncryption())}, "RSA"),
        ({**key, "private_key": elliptic_key(serialization.BestAvailableEncryption(b"x"))},
         "unencrypted"),
        ({**user, "refresh_token": 7}, "refresh_token is empty or not a string"),
        ({**user, "token_uri": google.host}, "token_uri is not an http or https URL"),
        (external({"environment_id": "aws1", "url": url}), "aws1 is not supported"),
        (external({"executable": {"command": SECRET}}), "executable is not supported"),
        (external({}), "neither a file nor a url"),
        (external({"url": url, "format": {"type": "xml"}}), "xml is neither"),
        (external({"url": url, "format": {"type": "json"}}), "subject_token_field_name is missing"),
        (external({"url": url, "headers": {"X-Proof": 7}}), "X-Proof is not a string"),
        (without(external(), "audience"), "audience is missing"),
        (google.impersonated(google.impersonated(user)), "source_credentials: credentials of type"),
        (without(google.impersonated(user), "service_account_impersonation_url"), "url is missing"),
    ]:
        use(contents)
        assert_start_fails(pubhouse, "credentialsFile", "credentials.json", cause)
    assert not google.requests


def test_a_revoked_login_is_reported(pubhouse, google, use):
    use({**google.user(), "refresh_token": SECRET})
    assert_start_fails(pubhouse, "token server", "invalid_grant", "expired or revoked")


def test_a_deleted_key_is_reported(pubhouse, google, use):
    use(google.service_account())
    google.delete_keys()
    assert_start_fails(pubhouse, "UNAUTHENTICATED", "credentials")


def test_a_bad_subject_token_is_reported(pubhouse, google, use, tmp_path):
    file = tmp_path / "subject"
    use(google.external_account({"file": str(file)}))
    assert_start_fails(pubhouse, "subject token", str(file), "No such file")
    save(file, b"\n")
    assert_start_fails(pubhouse, "subject token", str(file), "empty")
    save(file, SECRET.encode())  # the service quotes it in its refusal
    assert_start_fails(pubhouse, "security token service", "invalid_grant", "stale to sign-in")


def test_a_token_server_that_is_down_is_named_without_the_secrets_in_its_url(pubhouse, google, use):
    use(google.external_account({"url": f"http://me:{SECRET}@{NOWHERE}/id?key={SECRET}"}))
    assert_start_fails(pubhouse, f"http://{NOWHERE}/id", "refused")


@pytest.mark.slow
def test_a_silent_token_server_is_given_up(pubhouse, google, use):
    use(google.user())
    google.broken["oauth"] = SILENCE
    assert_start_fails(pubhouse, google.url("oauth"), "timed out")


def test_a_bad_reply_is_reported_with_its_server_and_cause(pubhouse, google, use):
    use(google.impersonated(google.user()))
    denial = "Permission 'iam.serviceAccounts.getAccessToken' denied"
    for endpoint, reply, cause in [
        ("oauth", Reply(503, f"<html>{SECRET}</html>"), "HTTP 503"),
        ("oauth", Reply(302), "HTTP 302"),
        ("oauth", Reply(401, {"error": f"bad client {google.client_secret}"}), "bad client **"),
        ("oauth", Reply(200, f"access_token={SECRET}"), "not valid JSON"),
        ("oauth", Reply(200, {"id_token": SECRET}), "access_token is missing"),
        ("oauth", Reply(200, {"access_token": f"{SECRET}\r\nA: b"}), "cannot be sent in a header"),
        ("oauth", Reply(200, {"access_token": SECRET, "expires_in": 0}), "expired"),
        ("iam", api_error(403, "PERMISSION_DENIED", denial), denial),
        ("iam", Reply(200, {"accessToken": SECRET, "expireTime": "soon"}), "expireTime"),
        ("iam", Reply(200, {"accessToken": SECRET, "expireTime": "2020-01-01T09:00:00.5+09:00"}),
         "expired at 2020-01-01T00:00:00.000Z"),
    ]:
        google.broken = {endpoint: reply}
        assert_start_fails(pubhouse, google.url(endpoint), cause)


def test_a_machine_without_a_service_account_is_reported(pubhouse, google):
    google.broken["metadata"] = Reply(404, "Service account not enabled on this instance\n")
    assert_start_fails(pubhouse, "metadata server", "404: Service account not enabled",
                       env={"GCE_METADATA_HOST": google.host})


def test_a_transient_failure_does_not_end_start_up(pubhouse, google, deliver):
    google.next_replies["metadata"].extend([Reply(503), Reply(429)])
    pubhouse.start(env={"GCE_METADATA_HOST": google.host})
    deliver()
    assert len(google.requests["metadata"]) == 3


def test_a_metadata_server_that_comes_up_late_is_waited_for(pubhouse, google, broker, deliver):
    port = reserve_port()
    process = pubhouse.spawn("run", env={"GCE_METADATA_HOST": f"127.0.0.1:{port}"})
    process.wait_event("waiting for the metadata server.*refused")
    late = AuthMock(port=port)
    try:
        late.next_replies["metadata"].extend([Reply(503)] * 5)
        broker.accepts_token = late.accepts
        process.wait_event(msg="started")
        deliver()
    finally:
        late.close()
    assert principals(late) == {MACHINE}


# ---- While running ----

@pytest.mark.parametrize("flow, endpoint", [("user", "oauth"), ("key, impersonating", "iam")])
def test_a_short_lived_token_is_renewed_unasked(pubhouse, google, use, deliver, flow, endpoint):
    google.lifetime = 4
    use(FLOWS[flow][1](google))
    began = time.monotonic()
    process = pubhouse.start()
    process.wait_until(lambda: len(google.requests[endpoint]) >= 4, "three renewals")
    deliver()
    assert len(google.accepted) > 1
    assert not google.refused
    assert len(google.requests[endpoint]) <= 1 + time.monotonic() - began  # no hot loop


@pytest.mark.parametrize("flow", ["service account", "user"])
def test_a_refused_token_is_replaced(pubhouse, google, use, deliver, flow):
    use(FLOWS[flow][1](google))
    pubhouse.start()
    google.revoke_tokens()
    deliver()
    assert google.refused
    assert len(google.accepted) == 2


@pytest.mark.parametrize("fault", [Reply(500), SILENCE], ids=["failing", "silent"])
def test_a_valid_token_serves_while_renewal_fails(pubhouse, google, use, deliver, fault):
    use(google.user())
    process = pubhouse.start()
    google.broken["oauth"] = fault
    process.signal(signal.SIGHUP)  # which starts a renewal
    process.wait_until(lambda: len(google.requests["oauth"]) > 1, "a renewal")
    deliver()
    assert len(google.accepted) == 1


def test_it_outlasts_a_token_server_outage(pubhouse, google, broker, clickhouse, use):
    google.lifetime = 2
    use(google.user())
    process = pubhouse.start()
    google.broken["oauth"] = Reply(503, {"error": "temporarily_unavailable"})
    process.wait_event("token server.*503.*temporarily_unavailable")  # by now the token is over
    broker.publish({"id": 1})
    process.wait_until(clickhouse.count, "the row")
    google.lifetime = 3600
    google.broken.clear()
    broker.wait_acked()
    assert clickhouse.ids() == [1]
    assert not google.refused  # an expired token is never sent


def test_hup_replaces_a_deleted_key(pubhouse, google, broker, use, deliver):
    use(google.service_account())
    process = pubhouse.start()
    google.delete_keys()
    broker.end_streams()
    process.wait_event("UNAUTHENTICATED")
    use(google.service_account(OTHER_OWNER))
    process.signal(signal.SIGHUP)
    deliver()
    assert list(google.accepted.values())[-1] == OTHER_OWNER


def test_hup_keeps_the_credentials_if_the_new_file_is_bad(pubhouse, google, use, deliver):
    use(google.user())
    process = pubhouse.start()
    use(b"{")
    process.signal(signal.SIGHUP)
    process.wait_event("credentials.json.*not valid JSON")
    google.revoke_tokens()
    deliver()
    assert list(google.accepted.values()) == [USER, USER]
