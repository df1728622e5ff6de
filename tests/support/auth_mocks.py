"""Google's token servers on loopback, as one mock that checks all that it is sent.

It writes credentials that point at itself, and `accepts` checks the bearer tokens that Pub/Sub
is shown: its own while they last, and JWTs signed by a key that it issued.
"""

import base64
import functools
import json
import secrets
import ssl
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

Json = dict[str, Any]

PUBSUB_AUDIENCE = "https://pubsub.googleapis.com/"
PUBSUB_SCOPE = "https://www.googleapis.com/auth/pubsub"
CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
ACCESS_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:access_token"
JWT_TYPE = "urn:ietf:params:oauth:token-type:jwt"
WORKLOAD_POOL = (
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/q"
)
WORKFORCE_POOL = "//iam.googleapis.com/locations/global/workforcePools/p/providers/q"

# Whom a token can stand for
USER = "user@example.com"
FEDERATED = "federated@example.com"
MACHINE = "machine@test.iam.gserviceaccount.com"
KEY_OWNER = "key@test.iam.gserviceaccount.com"
IMPERSONATED = "target@test.iam.gserviceaccount.com"

PATHS = {
    "oauth": "/token",
    "workforce": "/v1/oauthtoken",
    "sts": "/v1/token",
    "subject": "/subject",
    "iam": f"/v1/projects/-/serviceAccounts/{IMPERSONATED}:generateAccessToken",
    "metadata": "/computeMetadata/v1/instance/service-accounts/default/token",
}


@dataclass(frozen=True)
class Reply:
    status: int
    body: Json | str = ""


SILENCE = Reply(0)  # the request is read, and never answered


@dataclass(frozen=True)
class Request:
    method: str
    headers: Message
    body: str

    @property
    def form(self) -> dict[str, str]:
        _expect(self.method, "POST")
        _expect(self.headers["Content-Type"], "application/x-www-form-urlencoded")
        return dict(parse_qsl(self.body, strict_parsing=True))


@dataclass(frozen=True)
class Grant:
    principal: str
    scope: str
    expiry: float


class AuthMock:
    """Its endpoints go by the names in PATHS."""

    def __init__(self, tls: ssl.SSLContext | None = None, port: int = 0) -> None:
        self.lifetime = 3600.0
        self.requests: dict[str, list[Request]] = defaultdict(list)
        self.next_replies: dict[str, deque[Reply]] = defaultdict(deque)  # each is given once
        self.broken: dict[str, Reply] = {}  # given until it is removed
        self.violations: list[str] = []  # requests that no correct client sends
        self.secrets: list[str] = []  # all that must stay out of a log
        self.accepted: dict[str, str] = {}  # by Pub/Sub: token -> principal, oldest first
        self.refused: list[str] = []
        self.client_secret = self._secret()
        self.refresh_token = self._secret()
        self.subject_token = self._secret()
        self.subject_header = self._secret()
        self._grants: dict[str, Grant] = {}
        self._revoked: set[str] = set()
        self._keys: dict[str, tuple[str, rsa.RSAPublicKey]] = {}
        self._server = _Server(self._answer, tls, port)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self._base = f"{'https' if tls else 'http'}://{self.host}"

    def close(self) -> None:
        self._server.close()

    def url(self, endpoint: str) -> str:
        return self._base + PATHS[endpoint]

    # ---- Credentials files ----

    def service_account(self, email: str = KEY_OWNER) -> Json:
        key, key_id = _rsa_key(email), secrets.token_hex(20)
        self._keys[key_id] = (email, key.public_key())
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()
        self.secrets += pem.splitlines()[1:-2]
        return {
            "type": "service_account",
            "private_key_id": key_id,
            "private_key": pem,
            "client_email": email,
            "token_uri": self.url("oauth"),
        }

    def user(self) -> Json:
        return {"type": "authorized_user", "token_uri": self.url("oauth"), **self._refresh_grant()}

    def workforce_user(self) -> Json:
        kind = "external_account_authorized_user"
        return {"type": kind, "token_url": self.url("workforce"), **self._refresh_grant()}

    def external_account(self, source: Json | None = None, **fields: Any) -> Json:
        """By default, the subject token comes from this mock too."""
        own_source = {"url": self.url("subject"), "headers": {"X-Proof": self.subject_header}}
        return {
            "type": "external_account",
            "audience": WORKLOAD_POOL,
            "subject_token_type": JWT_TYPE,
            "token_url": self.url("sts"),
            "credential_source": own_source if source is None else source,
            **fields,
        }

    def impersonated(self, source: Json, **fields: Any) -> Json:
        return {
            "type": "impersonated_service_account",
            "service_account_impersonation_url": self.url("iam"),
            "source_credentials": source,
            **fields,
        }

    def _refresh_grant(self) -> Json:
        return {
            "client_id": "client",
            "client_secret": self.client_secret,
            "refresh_token": self.refresh_token,
        }

    # ---- Checking tokens ----

    def accepts(self, token: str | None) -> bool:
        """Whether Pub/Sub would."""
        if token is None:
            self.violations.append("a call without a token")
            return False
        grant = self._grant_of(token)
        if grant and grant.scope in (PUBSUB_AUDIENCE, PUBSUB_SCOPE, CLOUD_SCOPE):
            self.accepted[token] = grant.principal
            return True
        self.refused.append(token)
        return False

    def revoke_tokens(self) -> None:
        """Those handed out or seen so far."""
        self._revoked.update(list(self._grants), list(self.accepted))

    def delete_keys(self) -> None:
        self._keys.clear()

    def _grant_of(self, token: str) -> Grant | None:
        grant = self._grants.get(token) or self._verify_jwt(token)
        valid = grant and token not in self._revoked and time.time() < grant.expiry
        return grant if valid else None

    def _verify_jwt(self, token: str) -> Grant | None:
        self.secrets.append(token)
        try:
            header, claims = (json.loads(_decode(part)) for part in token.split(".")[:2])
            _expect((header["alg"], header["typ"]), ("RS256", "JWT"))
            if header["kid"] not in self._keys:
                return None
            email, key = self._keys[header["kid"]]
            signed, signature = token.rsplit(".", 1)
            key.verify(_decode(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256())
            _expect((claims["iss"], claims["sub"]), (email, email))
            _expect(claims["exp"] - claims["iat"], 3600)
            _expect(claims["iat"] <= time.time(), True)
            _expect(len({"aud", "scope"} & set(claims)), 1)
        except (ValueError, KeyError, InvalidSignature) as fault:
            self.violations.append(f"bearer token: {fault!r}")
            return None
        return Grant(email, claims.get("aud") or claims["scope"], claims["exp"])

    # ---- Endpoints ----

    def _answer(self, path: str, request: Request) -> Reply:
        try:
            endpoint = {path: name for name, path in PATHS.items()}[path]
            self.requests[endpoint].append(request)
            if self.next_replies[endpoint]:
                return self.next_replies[endpoint].popleft()
            return self.broken.get(endpoint) or getattr(self, f"_serve_{endpoint}")(request)
        except (ValueError, KeyError) as fault:
            self.violations.append(f"{path}: {fault!r}")
            return Reply(400, {"error": "invalid_request"})

    def _serve_oauth(self, request: Request) -> Reply:
        form = request.form
        _expect((form["client_id"], form["client_secret"]), ("client", self.client_secret))
        return self._refresh(form, USER)

    def _serve_workforce(self, request: Request) -> Reply:
        self._expect_client(request)
        return self._refresh(request.form, FEDERATED)

    def _refresh(self, form: dict[str, str], principal: str) -> Reply:
        _expect(form["grant_type"], "refresh_token")
        if form["refresh_token"] != self.refresh_token:
            return _invalid_grant("Token has been expired or revoked.")
        return self._access_token(principal, CLOUD_SCOPE)

    def _serve_metadata(self, request: Request) -> Reply:
        _expect((request.method, request.headers["Metadata-Flavor"]), ("GET", "Google"))
        return self._access_token(MACHINE, CLOUD_SCOPE)

    def _serve_subject(self, request: Request) -> Reply:
        _expect((request.method, request.headers["X-Proof"]), ("GET", self.subject_header))
        return Reply(200, self.subject_token)

    def _serve_sts(self, request: Request) -> Reply:
        form = request.form
        _expect(form["grant_type"], "urn:ietf:params:oauth:grant-type:token-exchange")
        _expect(form["requested_token_type"], ACCESS_TOKEN_TYPE)
        _expect(form["subject_token_type"], JWT_TYPE)
        if "Authorization" in request.headers:
            self._expect_client(request)
            _expect(form.get("options"), None)
        elif form["audience"] == WORKFORCE_POOL:
            _expect(json.loads(form["options"]), {"userProject": "payer"})
        else:
            _expect((form["audience"], form.get("options")), (WORKLOAD_POOL, None))
        if form["subject_token"] != self.subject_token:
            return _invalid_grant(f"ID Token {form['subject_token']} is stale to sign-in.")
        return self._access_token(FEDERATED, form["scope"])

    def _serve_iam(self, request: Request) -> Reply:
        _expect((request.method, request.headers["Content-Type"]), ("POST", "application/json"))
        scheme, source_token = request.headers.get("Authorization", "").split(" ")
        _expect(scheme, "Bearer")
        source = self._grant_of(source_token)
        if not source:
            return api_error(401, "UNAUTHENTICATED", "Request had invalid credentials.")
        _expect(source.scope, CLOUD_SCOPE)
        body = json.loads(request.body)
        _expect(set(body) - {"delegates"}, {"scope", "lifetime"})
        _expect(body["lifetime"][-1], "s")
        (scope,) = body["scope"]
        lifetime = min(int(body["lifetime"][:-1]), self.lifetime)
        token = self._issue(IMPERSONATED, scope, lifetime)
        expiry = datetime.fromtimestamp(self._grants[token].expiry, timezone.utc)
        return Reply(200, {"accessToken": token, "expireTime": f"{expiry:%Y-%m-%dT%H:%M:%S.%fZ}"})

    def _expect_client(self, request: Request) -> None:
        pair = base64.b64encode(f"client:{self.client_secret}".encode()).decode()
        _expect(request.headers["Authorization"], f"Basic {pair}")

    def _access_token(self, principal: str, scope: str) -> Reply:
        token = self._issue(principal, scope, self.lifetime)
        reply = {"access_token": token, "expires_in": int(self.lifetime), "token_type": "Bearer"}
        return Reply(200, reply)

    def _issue(self, principal: str, scope: str, lifetime: float) -> str:
        token = f"ya29.{secrets.token_urlsafe(150)}"
        self.secrets.append(token)
        self._grants[token] = Grant(principal, scope, time.time() + lifetime)
        return token

    def _secret(self) -> str:
        """It has characters that a form must escape."""
        secret = f"{secrets.token_hex(12)}/+&=%{secrets.token_hex(12)}"
        self.secrets += secret.split("/+&=%")
        return secret


def api_error(code: int, status: str, message: str) -> Reply:
    return Reply(code, {"error": {"code": code, "status": status, "message": message}})


def _invalid_grant(description: str) -> Reply:
    return Reply(400, {"error": "invalid_grant", "error_description": description})


def _expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise ValueError(f"got {got!r}, wanted {wanted!r}")


def _decode(part: str) -> bytes:
    _expect(set(part) & set("+/="), set())
    return base64.urlsafe_b64decode(part + "==")


@functools.cache
def _rsa_key(owner: str) -> rsa.RSAPrivateKey:
    """One for each owner, since making a key is slow."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class _Server(ThreadingHTTPServer):
    def __init__(self, answer: Callable[[str, Request], Reply], tls: ssl.SSLContext | None,
                 port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request = Request(self.command, self.headers, body)
        reply = self.server.answer(urlsplit(self.path).path, request)
        if reply is SILENCE:
            self.server.closing.wait()
            return
        text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
        self.send_response(reply.status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
