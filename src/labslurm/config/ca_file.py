"""Reading a CA that the administrator gives."""

from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from labslurm.config.text_file import LARGEST_FILE
from labslurm.errors import InputError


def read_ca(path: Path, key: str) -> str:
    """The certificates in a PEM or DER file, and nothing else from it: the result goes to the hosts."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError(f"{path}: is larger than 1 MiB", f"Correct {key}.")
        is_pem = b"-----BEGIN" in content
        found = x509.load_pem_x509_certificates(content) if is_pem else [x509.load_der_x509_certificate(content)]
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}", f"Correct {key}.") from None
    except ValueError:
        raise InputError(f"{path}: holds no certificate", "Give the CA's certificate, as PEM or DER.") from None
    return "".join(certificate.public_bytes(serialization.Encoding.PEM).decode() for certificate in found)
