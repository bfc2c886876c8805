"""New people as the administrator gives them: names, SSH keys and a spreadsheet's CSV."""

import base64
import codecs
import csv
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from labslurm.errors import InputError

_HEAD_LINES = 10
_LARGEST_FILE = 2**22
_MOST_REPORTED = 20
_COLUMNS = {
    "name": ("username", "user", "login", "name"),
    "full_name": ("fullname", "displayname", "realname"),
    "password": ("password",),
    "keys": ("sshkey", "sshkeys", "key", "publickey", "sshpublickey"),
    "groups": ("groups", "group"),
}


@dataclass(frozen=True)
class NewUser:
    name: str
    full_name: str = ""
    password: str = field(default="", repr=False)
    keys: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    origin: str = ""  # The file and line, for messages.
    home: str = ""  # Empty for /home/NAME.


def name_fault(name: str) -> str | None:
    if re.fullmatch(r"[a-z_][a-z0-9_.-]{0,31}", name) and not name.endswith("."):
        return None
    return f"{name!r} is not a name: use a lower-case letter, then up to 31 of a-z, 0-9, '_', '.' and '-'"


def public_key(line: str) -> str | None:
    """The line in its plain form, if it is one whole public key without options."""
    words = line.split()
    try:
        kind, rest, parts = words[0], base64.b64decode(words[1], validate=True), []
        while rest:
            (length,) = struct.unpack(">I", rest[:4])
            parts.append(struct.unpack(f"{length}s", rest[4 : 4 + length])[0])
            rest = rest[4 + length :]
    except (IndexError, ValueError, struct.error):
        return None
    whole = len(parts) >= (3 if kind.startswith(("ssh-rsa", "ecdsa")) else 2) and parts[0] == kind.encode()
    return (
        " ".join(words[:2] + [word for word in words[2:] if word.isascii() and word.isprintable()]) if whole else None
    )


def read_keys(given: str) -> list[str]:
    """From a .pub file, or the key itself."""
    is_key = bool(re.match(r"(ssh|ecdsa|sk)-\S+ ", given))
    text = given if is_key else _read(Path(given))
    if "PRIVATE KEY" in text:
        raise InputError(f"{given}: is a private key", "Give the .pub file.")
    keys = [public_key(line) for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if not keys or None in keys:
        where = "--ssh-key" if is_key else given
        raise InputError(f"{where}: is not a whole public key", "Give a line such as `ssh-ed25519 AAAA... name`.")
    return list(filter(None, keys))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}", "Check the path and its permissions.") from None
    # Excel saves "Unicode text" as UTF-16, and plain CSV in the Windows code page.
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            text = raw.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text and len(raw) <= _LARGEST_FILE:
            return text
    raise InputError(f"{path}: is not a text file of up to 4 MiB", "Save it as CSV in UTF-8.")


def read_csv(path: Path) -> list[NewUser]:
    rows = list(_rows(_read(path), path))
    # A spreadsheet often has a title above the column names.
    start = next((at for at, (_, row) in enumerate(rows[:_HEAD_LINES]) if _names_users(_titles(row))), 0)
    (number, header), *rows = rows[start:] or [(1, [])]
    columns = _columns(header, f"{path}:{number}")
    users, faults = [], []
    for number, row in rows:
        cells = {key: row[at] if at < len(row) else "" for key, at in columns.items()}
        keys = [public_key(line) for line in cells.get("keys", "").splitlines() if line.strip()]
        if None in keys:
            faults.append(f"{path}:{number}: its SSH key is not a whole public key")
        if any(cell.strip() for cell in row[len(header) :]):
            faults.append(f"{path}:{number}: has more cells than there are column names")
        user = NewUser(
            name=cells["name"].strip(),
            full_name=" ".join(cells.get("full_name", "").split()),
            password=cells.get("password", ""),
            keys=tuple(dict.fromkeys(filter(None, keys))),
            groups=tuple(name.strip() for name in re.split("[,;]", cells.get("groups", "")) if name.strip()),
            origin=f"{path}:{number}: ",
        )
        users.append(user)
    if not users:
        raise InputError(f"{path}: lists nobody", "Put one user on each line below the column names.")
    refuse([*faults, *faults_of(users)])
    return users


def _rows(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    head = [line for line in text.splitlines() if line.strip()][:_HEAD_LINES] or [""]
    names = next((line for line in head if _names_users(_titles(re.split("[,;\t]", line)))), head[0])
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=names.count), strict=True)
    try:
        for row in reader:
            is_hint = reader.line_num == 1 and head[0].startswith("sep=")
            if any(cell.strip() for cell in row) and not is_hint:
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: is not CSV: {error}", "Look for a stray quote.") from None


def _titles(row: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", title.lower()) for title in row]


def _names_users(titles: list[str]) -> bool:
    """A bare `name` does not count: it may be a full name, or part of a title."""
    return bool(set(titles) & set(_COLUMNS["name"][:-1]))


def _columns(header: list[str], where: str) -> dict[str, int]:
    titles = _titles(header)
    spellings = dict(_COLUMNS)
    if _names_users(titles):
        spellings["full_name"] += ("name",)
    found = {key: next((word for word in words if word in titles), None) for key, words in spellings.items()}
    if found["name"] is None:
        remedy = "Name the columns in the first line: username, and any of full name, password, ssh key and groups."
        raise InputError(f"{where}: has no column `username`", remedy)
    if twice := [word for word in found.values() if word and titles.count(word) > 1]:
        raise InputError(f"{where}: has the column `{twice[0]}` twice", "Remove one.")
    return {key: titles.index(word) for key, word in found.items() if word}


def faults_of(users: list[NewUser]) -> Iterator[str]:
    seen = set()
    for user in users:
        if fault := name_fault(user.name):
            yield user.origin + fault
        elif user.name in seen:
            yield f"{user.origin}{user.name} is listed twice"
        if ":" in user.full_name or not user.full_name.isprintable():
            yield f"{user.origin}a full name cannot hold a colon or a control character"
        seen.add(user.name)


def refuse(faults: list[str]) -> None:
    if len(faults) == 1:
        raise InputError(f"{faults[0]} (nothing was changed)", "Correct that, then run this again.")
    if faults:
        cause = f"{len(faults)} things are wrong (nothing was changed)"
        raise InputError(cause, "Correct them, then run this again.", faults[:_MOST_REPORTED])
