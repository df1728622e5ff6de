"""A private certificate authority, and the good and bad certificates that it issues.

    authority = Authority(tmp_path)              # clients trust authority.cert_file
    good = authority.server()                    # for localhost, 127.0.0.1 and ::1
    misnamed = authority.server("other.test")
    expired = authority.server(expired=True)
    untrusted = Authority(tmp_path).server()
"""

import ipaddress
import ssl
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Identity:
    """A certificate and its private key, as PEM files."""

    cert_file: Path
    key_file: Path

    def server_context(self, clients: "Authority | None" = None) -> ssl.SSLContext:
        """For a TLS server that, given `clients`, demands a certificate from that authority."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_file, self.key_file)
        if clients:
            context.load_verify_locations(clients.cert_file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context


class Authority:
    """A new self-signed root. Its files, and those that it issues, go under `parent`."""

    def __init__(self, parent: Path) -> None:
        label = f"ca-{uuid.uuid4().hex[:8]}"
        self._folder = parent / label
        self._folder.mkdir(parents=True)
        self._name = _common_name(f"pubhouse test {label}")
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.cert_file = self._folder / "ca.pem"
        root = self._draft(self._name, self._key, expired=False).add_extension(
            x509.BasicConstraints(ca=True, path_length=None), critical=True
        )
        self._sign(root, self.cert_file)

    def server(self, *names: str, expired: bool = False) -> Identity:
        """Valid for the host names and addresses in `names`; by default, those of loopback."""
        alternatives = [_general_name(name) for name in names or LOOPBACK_NAMES]
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return self._issue("server", expired, purpose, x509.SubjectAlternativeName(alternatives))

    def client(self, name: str = "pubhouse", expired: bool = False) -> Identity:
        return self._issue(name, expired, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def _issue(self, name: str, expired: bool, *extensions: x509.ExtensionType) -> Identity:
        key = ec.generate_private_key(ec.SECP256R1())
        draft = self._draft(_common_name(name), key, expired)
        for extension in extensions:
            draft = draft.add_extension(extension, critical=False)
        stem = self._folder / uuid.uuid4().hex[:8]
        identity = Identity(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        self._sign(draft, identity.cert_file)
        identity.key_file.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )
        return identity

    def _draft(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, expired: bool
    ) -> x509.CertificateBuilder:
        now = datetime.now(timezone.utc)
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2))
            .not_valid_after(now + timedelta(days=-1 if expired else 30))
        )

    def _sign(self, draft: x509.CertificateBuilder, file: Path) -> None:
        certificate = draft.sign(self._key, hashes.SHA256())
        file.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
