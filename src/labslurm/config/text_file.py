"""Text files as editors on any system save them."""

import codecs
import os
import re
import stat
from pathlib import Path

from labslurm.atomic import replacing
from labslurm.errors import InputError

LARGEST_FILE = 1024 * 1024
UNREADABLE = "\ufffd"

_SAVE_AS_UTF8 = "Save it as UTF-8: in an editor, choose that encoding under Save As; in Excel, the type CSV UTF-8."
# Characters that parsers reject or take for a line break where editors show none.
_TROUBLESOME = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
# Text pasted from a web page has no-break spaces in its indentation and around a key's colon.
_UP_TO_VALUE = re.compile(r"^[ \xa0]*(?:[\w.-]+[ \xa0]*[:=][ \xa0]*)?", re.MULTILINE)


def read_text(path: Path, largest: int = LARGEST_FILE) -> str:
    """The file without its byte order mark. Line endings survive a write."""
    try:
        with path.open("rb") as file:
            raw = file.read(largest + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}", "Check the path and its permissions.") from None
    if len(raw) > largest:
        raise InputError(f"{path}: is larger than {largest // 2**20} MiB", "Check that this is the file you meant.")
    text = decode(raw, path)
    if "\0" in text:
        raise InputError(f"{path}: is not a text file", _SAVE_AS_UTF8)
    if text.lstrip().startswith("```"):
        raise InputError(f"{path}: starts with a Markdown code fence", "Remove the ``` lines at its top and bottom.")
    return text


def decode(raw: bytes, path: Path) -> str:
    """Never a guess at a legacy encoding, which would spoil names in silence."""
    try:
        return raw.decode(_encoding_of(raw))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place(path, line)}: is not text in UTF-8 or UTF-16", _SAVE_AS_UTF8) from None


def replace_text(path: Path, text: str) -> None:
    """Replace the file at once, keeping its encoding, mode and owner, and any link that leads to it."""
    target = path.resolve()
    try:
        before, encoding = target.stat(), _encoding_of(target.read_bytes())
        with replacing(target, stat.S_IMODE(before.st_mode)) as file:
            file.write(text.encode(encoding))
            os.fchown(file.fileno(), before.st_uid, before.st_gid)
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


def _encoding_of(raw: bytes) -> str:
    if raw.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    return "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
