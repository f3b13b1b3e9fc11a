"""The self-signed certificate of a station that is open to a network and has been given none."""

import socket
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path

import ifaddr
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from partsight.cache import replace_file
from partsight.permissions import make_private_file

CERTIFICATE_FILE, KEY_FILE = "https-certificate.pem", "https-key.pem"
WILDCARDS = ("0.0.0.0", "::")
# RFC 5280's date for "never expires". Neither a wrong clock nor years of running may lock the plant out.
_VALID = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


def own_certificate(folder: Path, host: str) -> tuple[Path, Path]:
    """Return the certificate and key in `folder`. Clients pin them, so they stay while they name `host`."""
    certificate, key = folder / CERTIFICATE_FILE, folder / KEY_FILE
    with suppress(OSError, ValueError, x509.ExtensionNotFound):
        extensions = x509.load_pem_x509_certificate(certificate.read_bytes()).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if key.exists() and (host in WILDCARDS or general_name(host) in names):
            return certificate, key
    certificate.unlink(missing_ok=True)  # so that a crash cannot leave it beside a new key
    secret = ec.generate_private_key(ec.SECP256R1())
    make_private_file(key)
    key.write_bytes(
        secret.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    )
    replace_file(certificate, _signed(secret, host).public_bytes(serialization.Encoding.PEM), durable=True)
    return certificate, key


def fingerprint(certificate: Path) -> str:
    """Return the SHA-256 fingerprint that a browser shows for the certificate."""
    return x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(hashes.SHA256()).hex()


def _signed(secret: ec.EllipticCurvePrivateKey, host: str) -> x509.Certificate:
    hosts = {host, socket.gethostname(), "localhost", "127.0.0.1", "::1", *own_addresses()} - set(WILDCARDS)
    serial = x509.random_serial_number()
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"Partsight station {serial % 2**32:08x}")])
    return (
        x509.CertificateBuilder(subject, subject, secret.public_key(), serial, *_VALID)
        .add_extension(x509.SubjectAlternativeName(map(general_name, sorted(hosts))), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(secret.public_key()), critical=False)
        .sign(secret, hashes.SHA256())
    )


def own_addresses() -> list[str]:
    """Return the IP addresses of all the PC's adapters."""
    entries = (entry for adapter in ifaddr.get_adapters() for entry in adapter.ips)
    return [entry.ip if isinstance(entry.ip, str) else entry.ip[0] for entry in entries]


def general_name(host: str) -> x509.GeneralName:
    """Return an IP address or a host's name as a certificate holds it."""
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
