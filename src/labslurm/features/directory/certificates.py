"""The managed directory's CA and server certificate, and reading a CA that the administrator gives."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from labslurm.config import ca_file

CA_DAYS, SERVER_DAYS, RENEW_DAYS = 30 * 365, 10 * 365, 365
_PEM = serialization.Encoding.PEM
_CA_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "labslurm directory CA")])


def read_ca(path: Path) -> str:
    return ca_file.read_ca(path, "directory.ca_cert")


def new_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def ca_certificate(ca_key: str) -> str:
    return _sign(ca_key, ca_key, _CA_NAME, CA_DAYS, x509.BasicConstraints(ca=True, path_length=0))


def server_certificate(ca_key: str, key: str, address: str, days: int = SERVER_DAYS) -> str:
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, address)])
    return _sign(ca_key, key, subject, days, x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]))


def serves(certificate: str, address: str) -> bool:
    """Whether it is for this address, and far from its end."""
    loaded = x509.load_pem_x509_certificate(certificate.encode())
    lasts = loaded.not_valid_after_utc > datetime.now(UTC) + timedelta(days=RENEW_DAYS)
    return lasts and loaded.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value == address


def _load(key: str) -> ec.EllipticCurvePrivateKey:
    loaded = serialization.load_pem_private_key(key.encode(), None)
    if not isinstance(loaded, ec.EllipticCurvePrivateKey):
        raise ValueError("not a key of ours")
    return loaded


def _sign(ca_key: str, key: str, subject: x509.Name, days: int, extension: x509.ExtensionType) -> str:
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=_CA_NAME,
        subject_name=subject,
        public_key=_load(key).public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=2),
        not_valid_after=now + timedelta(days=days),
    )
    builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(_load(ca_key), hashes.SHA256()).public_bytes(_PEM).decode()
