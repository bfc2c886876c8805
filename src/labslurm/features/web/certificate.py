"""The site's certificate: the administrator's own, or a self-signed one."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from labslurm.config.text_file import read_text
from labslurm.errors import InputError

DAYS = 820  # Safari refuses a certificate that is good for more than 825.
RENEW_DAYS = 30
_PEM = serialization.Encoding.PEM
_OURS = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "labslurm web site")])


@dataclass(frozen=True)
class Pair:
    chain: str
    key: str = field(repr=False)


def parse(text: str) -> x509.Certificate | None:
    """The first of a chain, which is the site's own."""
    try:
        return x509.load_pem_x509_certificates(text.encode())[0]
    except ValueError:
        return None


def read_chain(path: Path) -> str:
    """The certificates and nothing else from the file, which may hold the key too."""
    try:
        found = x509.load_pem_x509_certificates(read_text(path).encode())
    except ValueError:
        raise InputError(f"{path}: holds no PEM certificate", "Correct web.certificate in labslurm.yml.") from None
    return "".join(certificate.public_bytes(_PEM).decode() for certificate in found)


def paired(chain: str, key_text: str) -> Pair:
    try:
        key = serialization.load_pem_private_key(key_text.encode(), password=None)
    except TypeError:
        raise InputError("web.key has a passphrase", "Remove it with `openssl pkey -in OLD -out NEW`.") from None
    except (ValueError, UnsupportedAlgorithm):
        raise InputError("web.key is not a private key in PEM form", "Correct web.key in labslurm.yml.") from None
    if key.public_key() != x509.load_pem_x509_certificates(chain.encode())[0].public_key():
        raise InputError(
            "web.key is not the key of the first certificate in web.certificate",
            "Give the key that goes with it, and put the site's own certificate before those of its CAs.",
        )
    return Pair(
        chain, key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    )


def self_signed(names: Sequence[str], days: int = DAYS) -> Pair:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(_OURS, _OURS, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName([_general_name(name) for name in names]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Pair(certificate.public_bytes(_PEM).decode(), private.decode())


def is_ours(certificate: x509.Certificate) -> bool:
    return certificate.issuer == _OURS


def covers(certificate: x509.Certificate, name: str) -> bool:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, ValueError):
        return False
    return not {name, f"*.{name.partition('.')[2]}"}.isdisjoint(str(it.value).lower() for it in names)


def days_left(certificate: x509.Certificate) -> int:
    return (certificate.not_valid_after_utc - datetime.now(UTC)).days


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
