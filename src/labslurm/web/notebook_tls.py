"""A certificate for each notebook, by which nginx tells it from whoever takes its port later.

As a program, it makes the CA if there is none. That comes first, since the hub's HTTP client reads it on import.
"""

import os
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_CA, _CA_KEY = "notebook-ca.pem", "notebook-ca.key"
_CA_NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "labslurm notebooks")])
_PEM = serialization.Encoding.PEM


def name_of(job: str) -> str:
    return f"job{job}.notebook.invalid"


def make_ca(folder: Path) -> None:
    if (folder / _CA).exists() and (folder / _CA_KEY).exists():
        return
    key = ec.generate_private_key(ec.SECP256R1())
    only_signing = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    draft = _draft(_CA_NAME, key, years=50).add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    certificate = draft.add_extension(only_signing, critical=True).sign(key, hashes.SHA256())
    (folder / _CA).unlink(missing_ok=True)
    for name, content in ((_CA_KEY, _private(key)), (_CA, certificate.public_bytes(_PEM))):
        partial = folder / f"{name}.partial"
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / name)


def issue(folder: Path, job: str, address: str) -> str:
    """A new key and its certificate, as one PEM text."""
    ca_key = serialization.load_pem_private_key((folder / _CA_KEY).read_bytes(), password=None)
    assert isinstance(ca_key, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    names = x509.SubjectAlternativeName([x509.DNSName(name_of(job)), x509.IPAddress(ip_address(address))])
    certificate = (
        _draft(x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name_of(job))]), key, years=1)
        .add_extension(names, critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    return (_private(key) + certificate.public_bytes(_PEM)).decode()


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, years: int) -> x509.CertificateBuilder:
    now = datetime.now(timezone.utc)
    return (
        x509.CertificateBuilder(_CA_NAME, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365 * years))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _private(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


if __name__ == "__main__":
    make_ca(Path.cwd())
