"""The keys of age as text: 32 bytes in Bech32 (BIP 173), whose checksum catches a slip of the hand."""

import re

PUBLIC, SECRET = "age", "age-secret-key-"
_ALPHABET = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)
_DIGITS, _CHECK_DIGITS, _PADDING_BITS = 52, 6, 4


def encode(kind: str, key: bytes) -> str:
    digits = _split(int.from_bytes(key) << _PADDING_BITS, _DIGITS)
    prefix = [*(ord(it) >> 5 for it in kind), 0, *(ord(it) & 31 for it in kind)]
    digits += _split(_remainder([*prefix, *digits, *[0] * _CHECK_DIGITS]) ^ 1, _CHECK_DIGITS)
    text = f"{kind}1{''.join(_ALPHABET[it] for it in digits)}"
    return text.upper() if kind == SECRET else text


def decode(kind: str, text: str) -> bytes | None:
    found = re.fullmatch(f"{kind}1([{_ALPHABET}]{{{_DIGITS}}}).*", text.lower())
    if found is None:
        return None
    number = sum(_ALPHABET.index(it) << 5 * place for place, it in enumerate(reversed(found[1])))
    key = (number >> _PADDING_BITS).to_bytes(32)
    return key if encode(kind, key) == text else None


def _split(number: int, count: int) -> list[int]:
    return [number >> 5 * place & 31 for place in reversed(range(count))]


def _remainder(digits: list[int]) -> int:
    remainder = 1
    for digit in digits:
        top, remainder = remainder >> 25, (remainder & 0x1FFFFFF) << 5 ^ digit
        for bit, term in enumerate(_GENERATOR):
            remainder ^= term if top >> bit & 1 else 0
    return remainder
