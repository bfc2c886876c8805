"""New people as the administrator gives them: names, SSH keys and a spreadsheet's CSV."""

import base64
import csv
import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from labslurm.config.text_file import read_text
from labslurm.errors import InputError
from labslurm.features.directory import roster_columns

_HEAD_LINES = 10
_LARGEST_FILE = 2**22
_MOST_REPORTED = 20
_KEY_START = re.compile(r"(?:sk-)?(?:ssh-(?:rsa|dss|ed25519)|ecdsa-sha2-nistp)[\w@.-]{0,40}\s{1,80}AAAA")
_MAIL = re.compile(r"\w[\w.+'=-]{0,63}@[A-Za-z0-9][A-Za-z0-9.-]{0,189}", re.ASCII)
_QUOTED = re.compile(r'(?<![^,;\s])"([^"]*(?:""[^"]*)*)"')
# Not printable to Python, but part of ordinary spelling in Persian, Hebrew and the scripts of India.
_JOINERS_AND_MARKS = re.compile("[\u200c-\u200f\u061c]")


@dataclass(frozen=True)
class NewUser:
    name: str
    full_name: str = ""
    password: str = field(default="", repr=False)
    keys: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    origin: str = ""  # The file and line, for messages.
    home: str = ""  # Empty for /home/NAME.
    mail: str = ""


def name_fault(name: str) -> str | None:
    if re.fullmatch(r"[a-z_][a-z0-9_.-]{0,31}", name) and not name.endswith("."):
        return None
    return f"{name!r} is not a name: use a lower-case letter, then up to 31 of a-z, 0-9, '_', '.' and '-'"


def public_key(line: str) -> str | None:
    """The line in its plain form, if it is one whole public key without options."""
    words = line.split()
    if len(words) < 2 or words[0] == "ssh-dss" or "-cert-" in words[0]:  # Neither opens a login.
        return None
    try:
        load_ssh_public_key(" ".join(words[:2]).encode())
        base64.b64decode(words[1], validate=True)  # sshd would not pass over a stray character.
    except (ValueError, UnsupportedAlgorithm):
        return None
    return " ".join(words[:2] + [word for word in words[2:] if word.isascii() and word.isprintable()])


def _is_key(given: str) -> bool:
    return re.match(r"(ssh|ecdsa|sk)-\S+ ", given) is not None


def names_keys(given: str) -> bool:
    return _is_key(given) or os.path.exists(given)


def read_keys(given: str) -> list[str]:
    """From a .pub file, or the key itself."""
    is_key = _is_key(given)
    text = given if is_key else read_text(Path(given), _LARGEST_FILE)
    if "PRIVATE KEY" in text:
        raise InputError(f"{given}: is a private key", "Give the .pub file.")
    lines = "\n".join(line for line in text.splitlines() if not line.startswith("#"))
    keys = [public_key(line) for line in _key_lines(lines)]
    if not keys or None in keys:
        where = "--ssh-key" if is_key else given
        raise InputError(f"{where}: is not a whole public key", "Give a line such as `ssh-ed25519 AAAA... name`.")
    return list(filter(None, keys))


def read_csv(path: Path, warn: Callable[[str], None] = lambda _: None) -> list[NewUser]:
    """`warn` is told of the columns that are not read."""
    text = read_text(path, _LARGEST_FILE)
    rows = list(_rows(text, path)) or [(1, [])]
    # A spreadsheet often has a title above the column names.
    start = max(range(len(rows[:_HEAD_LINES])), key=lambda at: roster_columns.likeness(rows[at][1]))
    (number, header), *rows = rows[start:]
    columns = roster_columns.find(header, f"{path}:{number}")
    # Joined files and printed pages repeat them.
    titles = roster_columns.titles(header)
    rows = [(number, row) for number, row in rows if roster_columns.titles(row) != titles]
    in_quotes = {cell.replace('""', '"') for cell in _QUOTED.findall(text)}
    users, faults = [], []
    for number, row in rows:
        cells = {key: "\n".join(row[at] for at in places if at < len(row)) for key, places in columns.items()}
        keys = [public_key(line) for line in _key_lines(cells.get("keys", ""))]
        password = cells.get("password", "")
        if None in keys:
            faults.append(f"{path}:{number}: its SSH key is not a whole public key")
        if any(cell.strip() for cell in row[len(header) :]):
            faults.append(f"{path}:{number}: has more cells than there are column names")
        if roster_columns.is_header(row):
            faults.append(f"{path}:{number}: names the columns again, but differently")
        if password != password.strip() and password not in in_quotes:
            faults.append(f"{path}:{number}: its password starts or ends with a space; if it should, put it in quotes")
        mail = cells.get("mail", "").strip()
        if mail and not _MAIL.fullmatch(mail):
            warn(f"{path}:{number}: {mail[:80]!r} is not one mail address, and is left out")
            mail = ""
        user = NewUser(
            name=cells["name"].strip(),
            full_name=" ".join(cells.get("full_name", "").split()),
            password=password,
            keys=tuple(dict.fromkeys(filter(None, keys))),
            groups=tuple(name.strip() for name in re.split("[,;\r\n]", cells.get("groups", "")) if name.strip()),
            origin=f"{path}:{number}: ",
            mail=mail,
        )
        users.append(user)
    if not users:
        raise InputError(f"{path}: lists nobody", "Put one user on each line below the column names.")
    refuse([*faults, *faults_of(users)])
    filled = {at for _, row in rows for at, cell in enumerate(row) if cell.strip()}.difference(*columns.values())
    if filled:
        skipped = ", ".join(header[at].strip() or f"number {at + 1}" for at in sorted(filled)[:_MOST_REPORTED])
        warn(f"{path}: these columns are not read: {skipped}. Those that are read are {roster_columns.IN_WORDS}.")
    return users


def _key_lines(text: str) -> Iterator[str]:
    """One key each. On one line, a second key would become the first one's comment."""
    for line in text.splitlines():
        starts = [found.start() for found in _KEY_START.finditer(line)]
        parts = (line[start:end].strip().rstrip(",;|") for start, end in pairwise([0, *starts, len(line)]))
        yield from filter(None, parts)


def _rows(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    head = [line for line in text.splitlines() if line.strip()][:_HEAD_LINES] or [""]

    def merit(delimiter: str) -> tuple[object, ...]:
        ranks = [(roster_columns.likeness(line.split(delimiter)), line) for line in head]
        best = max(likeness for likeness, _ in ranks)
        return best, sum(delimiter in line for likeness, line in ranks if likeness == best)

    delimiter = max(",;\t", key=merit)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            is_hint = reader.line_num == 1 and head[0].startswith("sep=")
            if any(cell.strip() for cell in row) and not is_hint:
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: is not CSV: {error}", "Look for a stray quote.") from None


def faults_of(users: list[NewUser]) -> Iterator[str]:
    seen = set()
    for user in users:
        if fault := name_fault(user.name):
            yield user.origin + fault
        elif user.name in seen:
            yield f"{user.origin}{user.name} is listed twice"
        yield from detail_faults(user)
        seen.add(user.name)


def detail_faults(user: NewUser) -> Iterator[str]:
    if ":" in user.full_name or not _JOINERS_AND_MARKS.sub("", user.full_name).isprintable():
        yield f"{user.origin}a full name cannot hold a colon or a control character"
    if user.mail and not _MAIL.fullmatch(user.mail):
        yield f"{user.origin}{user.mail!r} is not a mail address such as ada@lab.example"


def refuse(faults: list[str]) -> None:
    if len(faults) == 1:
        raise InputError(f"{faults[0]} (nothing was changed)", "Correct that, then run this again.")
    if faults:
        cause = f"{len(faults)} things are wrong (nothing was changed)"
        raise InputError(cause, "Correct them, then run this again.", faults[:_MOST_REPORTED])
