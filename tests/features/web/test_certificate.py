import pytest
from cryptography.hazmat.primitives import serialization
from pydantic import ValidationError

from labslurm.config.web import Web
from labslurm.errors import InputError
from labslurm.features.web import certificate


@pytest.mark.parametrize(
    ("name", "covered"),
    [("a.lab.example", True), ("b.a.lab.example", False), ("lab.example", False), ("192.0.2.1", True), ("x", False)],
)
def test_the_names_that_a_certificate_covers(name, covered):
    made = certificate.parse(certificate.self_signed(["*.lab.example", "192.0.2.1"]).chain)
    assert certificate.covers(made, name) == covered


def test_a_key_that_cannot_be_used_is_explained():
    pair = certificate.self_signed(["a"])
    locked = serialization.load_pem_private_key(pair.key.encode(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"x")
    )
    for key, cause in ((locked.decode(), "has a passphrase"), (pair.chain, "is not a private key")):
        with pytest.raises(InputError, match=cause):
            certificate.paired(pair.chain, key)


def test_a_file_without_a_certificate_is_named(tmp_path):
    (tmp_path / "web.pem").write_text(certificate.self_signed(["a"]).key)
    with pytest.raises(InputError, match=r"web\.pem: holds no PEM certificate"):
        certificate.read_chain(tmp_path / "web.pem")


@pytest.mark.parametrize(
    "keys",
    [
        {"name": "https://a.example"},
        {"name": "a.example:8443"},
        {"name": "a; b"},
        {"key": "PEM"},
        {"key": {"env": "K"}},
    ],
)
def test_bad_keys_are_refused(keys):
    with pytest.raises(ValidationError):
        Web.model_validate(keys)
