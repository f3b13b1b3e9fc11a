"""The OPC UA server's self-signed certificate, as OPC UA Part 6, 6.2.2 describes it."""

import logging
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from partsight.cache import replace_file
from partsight.permissions import make_private_file
from partsight.station.accounts.certificate import WILDCARDS, general_name, own_addresses

CERTIFICATE_FILE, KEY_FILE = "opcua-certificate.der", "opcua-key.pem"
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)  # a PLC whose clock was never set is decades behind
_LIFETIME = timedelta(days=50 * 365)


def ensure_certificate(folder: Path, host: str) -> str:
    """Make the certificate and its key in `folder` if needed, and return the application URI in it.

    One that still works is never replaced, since the line would stop until the PLC trusts the new one.
    """
    path, key, wanted = folder / CERTIFICATE_FILE, folder / KEY_FILE, _names(host)
    with suppress(OSError, ValueError, IndexError, x509.ExtensionNotFound):
        certificate = x509.load_der_x509_certificate(path.read_bytes())
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if key.exists() and datetime.now(UTC) < certificate.not_valid_after_utc:
            if len(wanted) == 1 and wanted[0] not in names:
                logging.getLogger(__name__).warning(
                    f"{path} does not name {host}, and ends on {certificate.not_valid_after_utc:%Y-%m-%d}. "
                    "At a planned stop, delete it, restart the station and let the PLC trust the new one."
                )
            return names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    uri = f"urn:{socket.gethostname()}:partsight"
    _create(path, key, uri, [*wanted, general_name(socket.gethostname())])
    return uri


def _create(path: Path, key: Path, uri: str, hosts: list[x509.GeneralName]) -> None:
    path.unlink(missing_ok=True)  # so that a crash cannot leave it beside a new key
    secret = cert_gen.generate_private_key()
    make_private_file(key)
    key.write_bytes(cert_gen.dump_private_key_as_pem(secret))
    # The library knows the extensions that OPC UA asks for, but always dates a certificate from now.
    draft = cert_gen.generate_self_signed_app_certificate(
        secret,
        uri[:64],  # the longest common name
        {"organizationName": "Partsight"},
        [x509.UniformResourceIdentifier(uri), *dict.fromkeys(hosts)],
        [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH],
    )
    valid = _VALID_FROM, datetime.now(UTC) + _LIFETIME
    certificate = x509.CertificateBuilder(
        draft.issuer, draft.subject, secret.public_key(), draft.serial_number, *valid, list(draft.extensions)
    ).sign(secret, hashes.SHA256())
    replace_file(path, certificate.public_bytes(Encoding.DER), durable=True)


def _names(host: str) -> list[x509.GeneralName]:
    """Return the names under which the endpoint is advertised: for a wildcard, all of the PC's addresses."""
    return [general_name(name) for name in (own_addresses() if host in WILDCARDS else [host])]
