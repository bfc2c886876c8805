"""The format age-encryption.org/v1: encrypting a stream with a passphrase, and decrypting with that or with a key."""

import base64
import hmac
import itertools
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

MAGIC = b"age-encryption.org/v1\n"
# The powers of two of scrypt's cost: 256 MB and about a second to write, and at most 1 GB to read.
COST, HIGHEST_COST = 18, 20
CHUNK, _TAG = 2**16, 16
_LONGEST_HEADER = 2**15
_BYTES_32 = rb"([A-Za-z0-9+/]{43})"
_HEADER = re.compile(rb"(%b((?:-> .*\n(?:[A-Za-z0-9+/]*\n)+)+)---) %b\n" % (re.escape(MAGIC), _BYTES_32))
_FOR_A_PASSPHRASE = re.compile(rb"-> scrypt ([A-Za-z0-9+/]{22}) ([1-9]\d?)\n%b\n" % _BYTES_32)
_FOR_A_KEY = re.compile(rb"^-> X25519 %b\n%b\n" % (_BYTES_32, _BYTES_32), re.MULTILINE)


class WrongPassphrase(Exception):
    pass


class WrongKey(Exception):
    pass


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Secrets:
    """Each is fetched only if the file needs it."""

    passphrase: Callable[[], str]
    keys: Callable[[], Sequence[bytes]] = tuple


def encrypt(stream: IO[bytes], passphrase: str, cost: int = COST) -> Iterator[bytes]:
    key, salt, nonce = (secrets.token_bytes(16) for _ in range(3))
    wrapped = _wrapper(passphrase, salt, cost).encrypt(bytes(12), key, None)
    header = MAGIC + b"-> scrypt %b %d\n%b\n---" % (_encoded(salt), cost, _encoded(wrapped))
    yield b"%b %b\n%b" % (header, _signature(key, header), nonce)
    cipher = ChaCha20Poly1305(_derived(key, nonce, b"payload"))
    for place, chunk in _chunks(stream, CHUNK):
        yield cipher.encrypt(place, chunk, None)


def decrypt(stream: IO[bytes], given: Secrets) -> Iterator[bytes]:
    """Each chunk is authentic when it is given. That none is missing is known only at the end."""
    header = b""
    while line := stream.readline(_LONGEST_HEADER - len(header)):
        header += line
        if line.startswith(b"---"):
            break
    if not (found := _HEADER.fullmatch(header)):
        raise Unreadable("its header is not that of an encrypted file")
    key = _file_key(found[2], given)
    if not hmac.compare_digest(_signature(key, found[1]), found[3]):
        raise Unreadable("its header has been altered")
    cipher = ChaCha20Poly1305(_derived(key, stream.read(16), b"payload"))
    for place, chunk in _chunks(stream, CHUNK + _TAG):
        try:
            yield cipher.decrypt(place, chunk, None)
        except InvalidTag:
            raise Unreadable("it has been altered or cut short") from None


def _file_key(stanzas: bytes, given: Secrets) -> bytes:
    if (found := _FOR_A_PASSPHRASE.fullmatch(stanzas)) and int(found[2]) <= HIGHEST_COST:
        wrapper = _wrapper(given.passphrase(), _decoded(found[1]), int(found[2]))
        try:
            return wrapper.decrypt(bytes(12), _decoded(found[3]), None)
        except InvalidTag:
            raise WrongPassphrase from None
    if not (offered := _FOR_A_KEY.findall(stanzas)):
        raise Unreadable("it is encrypted neither with a passphrase nor to a key of age's own")
    for secret, (share, wrapped) in itertools.product(map(X25519PrivateKey.from_private_bytes, given.keys()), offered):
        # ValueError is for a share that would give every key the same result.
        with suppress(InvalidTag, ValueError):
            shared = secret.exchange(X25519PublicKey.from_public_bytes(_decoded(share)))
            salt = _decoded(share) + secret.public_key().public_bytes_raw()
            wrapper = ChaCha20Poly1305(_derived(shared, salt, b"age-encryption.org/v1/X25519"))
            return wrapper.decrypt(bytes(12), _decoded(wrapped), None)
    raise WrongKey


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
