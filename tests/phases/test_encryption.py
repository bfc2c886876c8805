import base64
import io
import os

import pyrage
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labslurm.config import age_keys
from labslurm.engine import backup_keys, encryption
from labslurm.engine.encryption import CHUNK, Secrets, Unreadable, WrongKey, WrongPassphrase, decrypt, encrypt


def sealed(content, passphrase="pass phrase é"):
    return b"".join(encrypt(io.BytesIO(content), passphrase, cost=2))


def unsealed(content, passphrase="pass phrase é"):
    return b"".join(decrypt(io.BytesIO(content), Secrets(lambda: passphrase)))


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
    assert len(next(decrypt(stream, Secrets(lambda: "pass phrase é")))) == CHUNK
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
        assert unsealed(theirs, "pass phrase") == plain


def for_keys(content, *keys):
    return pyrage.encrypt(content, [pyrage.x25519.Recipient.from_str(backup_keys.recipient_of(key)) for key in keys])


def opened_with(content, *keys):
    return b"".join(decrypt(io.BytesIO(content), Secrets(lambda: pytest.fail("it asked for one"), lambda: keys)))


ADA, BOB, EVE = (bytes([number]) * 32 for number in (8, 16, 24))
FOR_TWO = for_keys(CONTENT, ADA, BOB)


@pytest.mark.parametrize("keys", [[ADA], [BOB], [EVE, BOB]])
def test_either_recipient_opens_what_another_implementation_wrote(keys):
    assert opened_with(FOR_TWO, *keys) == CONTENT


@pytest.mark.parametrize("keys", [[], [EVE]])
def test_another_key(keys):
    with pytest.raises(WrongKey):
        opened_with(FOR_TWO, *keys)


@given(st.integers(0, FOR_TWO.index(b"\n--- ") + 80))
def test_no_altered_byte_passes_with_a_key(place):
    altered = bytearray(FOR_TWO)
    altered[place] ^= 0x20
    with pytest.raises((Unreadable, WrongKey)):
        opened_with(bytes(altered), ADA)


@pytest.mark.parametrize("filler", [b"A", b"-> X25519 A\nA\n", b"\n"])
def test_a_header_without_an_end_is_not_read_to_the_end(filler):
    stream = io.BytesIO(encryption.MAGIC + b"-> x\n" + filler * 10**6)
    with pytest.raises(Unreadable):
        next(decrypt(stream, Secrets(str)))
    assert stream.tell() < 10**5


@given(st.binary(min_size=32, max_size=32))
def test_keys_are_written_as_another_implementation_writes_them(key):
    text = age_keys.encode(age_keys.SECRET, key)
    assert str(pyrage.x25519.Identity.from_str(text).to_public()) == backup_keys.recipient_of(key)
    assert backup_keys.parse_keys(f"# a comment\r\n{text}\r\n") == [key]


@given(st.integers(0, 61), st.sampled_from("qpzry9x8A1b \n"))
def test_a_slip_in_a_public_key_shows(place, typed):
    right = backup_keys.recipient_of(ADA)
    text = right[:place] + typed + right[place + 1 :]
    assert (age_keys.decode(age_keys.PUBLIC, text) is not None) == (text == right)
