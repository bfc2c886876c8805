import base64
import io
import os

import pyrage
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labslurm.engine import encryption
from labslurm.engine.encryption import CHUNK, Unreadable, WrongPassphrase, decrypt, encrypt


def sealed(content, passphrase="pass phrase é"):
    return b"".join(encrypt(io.BytesIO(content), passphrase, cost=2))


def unsealed(content, passphrase="pass phrase é"):
    return b"".join(decrypt(io.BytesIO(content), passphrase))


CONTENT = b"secret! " * (3 * CHUNK // 8)
SEALED = sealed(CONTENT)
STEP = CHUNK + 16


@pytest.mark.parametrize("size", [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK])
def test_it_comes_back_whole(size):
    assert unsealed(sealed(CONTENT[:size])) == CONTENT[:size]


def test_nothing_shows_and_no_two_are_alike():
    assert b"secret!" not in SEALED
    assert sealed(CONTENT)[-100:] != SEALED[-100:]


def test_another_passphrase():
    with pytest.raises(WrongPassphrase):
        unsealed(SEALED, "pass phrase e")


@pytest.mark.parametrize(
    "content",
    [
        SEALED[:-1],
        SEALED[:-STEP],
        SEALED[: -3 * STEP],
        SEALED + b"\0",
        SEALED[: -3 * STEP] + SEALED[-2 * STEP : -STEP] + SEALED[-3 * STEP : -2 * STEP] + SEALED[-STEP:],
        SEALED.replace(b" 2\n", b" 40\n", 1),
        b"",
    ],
    ids=["a byte short", "a chunk short", "only a header", "longer", "reordered", "a cost of a terabyte", "empty"],
)
def test_damage(content):
    with pytest.raises(Unreadable):
        unsealed(content)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, len(SEALED) - 1))
def test_no_altered_byte_passes(place):
    altered = bytearray(SEALED)
    altered[place] ^= 0x20
    with pytest.raises((Unreadable, WrongPassphrase)):
        unsealed(bytes(altered))


def test_it_reads_as_it_goes():
    stream = io.BytesIO(SEALED)
    assert len(next(decrypt(stream, "pass phrase é"))) == CHUNK
    assert stream.tell() < len(SEALED)


def test_a_file_that_age_itself_wrote():
    written = base64.b64decode(
        "YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IHNjcnlwdCBUdGhDWHFTMUs2eHFGL2F5LzJBVTFnIDE4CktySGZTeW9yRzlmczVFYlFk"
        "NTVwcmpzTkMrVlFtemtka2VtZlU2WTN1MzAKLS0tIFVPRHZsM0tHajJrYS9PZmRWVlVtcTA4YWs3NjQrcWZGS08wTVpjZmNxd2cK"
        "1Y4fxi2Xt7jqfi+heZLPksDiFV9yTQdNiIONrJ2gC3jvsXRAbOfPfpqJyxMCwg=="
    )
    assert unsealed(written, "c0rrect {{ h }} $orse é") == b"written by age"


@pytest.mark.parametrize("size", [0, 1, encryption.CHUNK, encryption.CHUNK + 1])
def test_another_implementation_of_age_agrees_both_ways(size):
    plain = os.urandom(size)
    ours = b"".join(encryption.encrypt(io.BytesIO(plain), "pass phrase", cost=10))
    assert pyrage.passphrase.decrypt(ours, "pass phrase") == plain
    if size > encryption.CHUNK:  # Its own cost takes seconds.
        theirs = pyrage.passphrase.encrypt(plain, "pass phrase")
        assert b"".join(encryption.decrypt(io.BytesIO(theirs), "pass phrase")) == plain
