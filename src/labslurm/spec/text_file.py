"""Text files as editors on any system save them."""

import codecs
import os
import re
import stat
import tempfile
from pathlib import Path

from labslurm.errors import InputError

LARGEST_FILE = 1024 * 1024
UNREADABLE = "\ufffd"

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
# Bytes of a legacy encoding, and characters that parsers reject or take for a line break where editors show none.
_TROUBLESOME = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# Text pasted from a web page has no-break spaces in its indentation and around a key's colon.
_UP_TO_VALUE = re.compile(r"^[ \xa0]*(?:[\w.-]+[ \xa0]*[:=][ \xa0]*)?", re.MULTILINE)


def read_text(path: Path) -> str:
    """The file without its byte order mark. Line endings and bytes that are not UTF-8 survive a write."""
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}", "Check the path and its permissions.") from None
    if len(raw) > LARGEST_FILE:
        raise InputError(f"{path}: is larger than 1 MiB", "Check that this is the file you meant.")
    text = decode(raw, path)
    if text.lstrip().startswith("```"):
        raise InputError(f"{path}: starts with a Markdown code fence", "Remove the ``` lines at its top and bottom.")
    return text


def decode(raw: bytes, path: Path) -> str:
    mark, encoding = _encoding_of(raw)
    try:
        text = raw[len(mark) :].decode(encoding, "surrogateescape")
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path}: is not a text file", "Save it as plain text in UTF-8.")
    return text


def replace_text(path: Path, text: str) -> None:
    """Replace the file at once, keeping its encoding, mode and owner, and any link that leads to it."""
    target = path.resolve()
    try:
        before = target.stat()
        mark, encoding = _encoding_of(target.read_bytes())
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write(mark + text.encode(encoding, "surrogateescape"))
                file.flush()
                os.fchown(descriptor, before.st_uid, before.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
                os.fsync(descriptor)
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written: {error.strerror}",
            "Run this as the file's owner, with leave to write in its folder, or edit the file by hand.",
        ) from None


def for_parsing(text: str) -> str:
    """The text with what would trip a parser masked, character for character, so that positions still hold."""
    text = re.sub("[\x0b\x0c]", " ", _TROUBLESOME.sub(UNREADABLE, text))
    return _UP_TO_VALUE.sub(lambda start: start[0].replace("\xa0", " "), text)


def lines_of(text: str) -> list[str]:
    """Lines with their endings. Unlike str.splitlines, only CR and LF end one."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def line_ending(text: str) -> str:
    found = re.search(r"\r\n|\r|\n", text)
    return found[0] if found else "\n"


def place(path: Path | str, line: int | None) -> str:
    return f"{path}, line {line}" if line else str(path)


def _encoding_of(raw: bytes) -> tuple[bytes, str]:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return mark, encoding
    # UTF-16 without a mark: both files are mostly ASCII, so every other byte is zero.
    if raw[1::2].count(0) > len(raw) / 4:
        return b"", "utf-16-le"
    if raw[::2].count(0) > len(raw) / 4:
        return b"", "utf-16-be"
    return b"", "utf-8"
