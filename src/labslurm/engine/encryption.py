"""Encrypting a stream with a passphrase, in the format age-encryption.org/v1, so that `age -d` opens it too."""

import base64
import hmac
import itertools
import re
import secrets
from collections.abc import Iterator
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

MAGIC = b"age-encryption.org/v1\n"
# The powers of two of scrypt's cost: 256 MB and about a second to write, and at most 1 GB to read.
COST, HIGHEST_COST = 18, 20
CHUNK, _TAG = 2**16, 16
_HEADER = re.compile(
    rb"(%b-> scrypt ([A-Za-z0-9+/]{22}) ([1-9]\d?)\n([A-Za-z0-9+/]{43})\n---) ([A-Za-z0-9+/]{43})\n" % re.escape(MAGIC)
)


class WrongPassphrase(Exception):
    pass


class Unreadable(Exception):
    pass


def encrypt(stream: IO[bytes], passphrase: str, cost: int = COST) -> Iterator[bytes]:
    key, salt, nonce = (secrets.token_bytes(16) for _ in range(3))
    wrapped = _wrapper(passphrase, salt, cost).encrypt(bytes(12), key, None)
    header = MAGIC + b"-> scrypt %b %d\n%b\n---" % (_encoded(salt), cost, _encoded(wrapped))
    yield b"%b %b\n%b" % (header, _signature(key, header), nonce)
    cipher = ChaCha20Poly1305(_derived(key, nonce, b"payload"))
    for place, chunk in _chunks(stream, CHUNK):
        yield cipher.encrypt(place, chunk, None)


def decrypt(stream: IO[bytes], passphrase: str) -> Iterator[bytes]:
    """Each chunk is authentic when it is given. That none is missing is known only at the end."""
    found = _HEADER.fullmatch(b"".join(stream.readline(100) for _ in range(4)))
    if not found or int(found[3]) > HIGHEST_COST:
        raise Unreadable("its header is not that of a file encrypted with a passphrase")
    try:
        key = _wrapper(passphrase, _decoded(found[2]), int(found[3])).decrypt(bytes(12), _decoded(found[4]), None)
    except InvalidTag:
        raise WrongPassphrase from None
    if not hmac.compare_digest(_signature(key, found[1]), found[5]):
        raise Unreadable("its header has been altered")
    cipher = ChaCha20Poly1305(_derived(key, stream.read(16), b"payload"))
    for place, chunk in _chunks(stream, CHUNK + _TAG):
        try:
            yield cipher.decrypt(place, chunk, None)
        except InvalidTag:
            raise Unreadable("it has been altered or cut short") from None


def _chunks(stream: IO[bytes], size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each with its nonce, which holds its number and whether it is the last."""
    chunk = stream.read(size)
    for number in itertools.count():
        following = stream.read(size)
        yield number.to_bytes(11) + (b"\0" if following else b"\1"), chunk
        if not following:
            return
        chunk = following


def _wrapper(passphrase: str, salt: bytes, cost: int) -> ChaCha20Poly1305:
    scrypt = Scrypt(b"age-encryption.org/v1/scrypt" + salt, 32, n=2**cost, r=8, p=1)
    return ChaCha20Poly1305(scrypt.derive(passphrase.encode()))


def _derived(key: bytes, salt: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt or None, purpose).derive(key)


def _signature(key: bytes, header: bytes) -> bytes:
    return _encoded(hmac.digest(_derived(key, b"", b"header"), header, "sha256"))


def _encoded(raw: bytes) -> bytes:
    return base64.b64encode(raw).rstrip(b"=")


def _decoded(text: bytes) -> bytes:
    return base64.b64decode(text + b"==")
