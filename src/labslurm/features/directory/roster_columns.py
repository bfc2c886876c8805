"""Which column of a list of users holds what."""

import re

from labslurm.errors import InputError

IN_WORDS = "username, full name, mail, password, ssh key and groups"

_MOST_KEY_COLUMNS = 10
# Where a table has several titles for one thing, the earliest here is read.
_NAMES = ("username", "user", "login", "loginname", "accountname")
_FULL_NAMES = ("fullname", "displayname", "realname")
_PASSWORD = re.compile(r"(initial|first|start|new|temp|temporary|default|login|user|unix)?(password|passwd|pwd)")
_KEYS = re.compile(r"(ssh|ssh(pub|public)|(pub|public)(ssh)?|authorized)?keys?[0-9]?")
_MAIL = re.compile(r"e?mail(address)?")
_GROUPS = re.compile(r"(unix|linux|user|extra|secondary)?groups?")


def titles(row: list[str]) -> list[str]:
    """Without remarks such as (optional), and without the empty cells at the end."""
    plain = [re.sub(r"\([^()]*\)|[\W_]", "", title.lower()) for title in row]
    while plain and not plain[-1]:
        plain.pop()
    return plain


def likeness(row: list[str]) -> tuple[bool, int, bool]:
    """Greatest for the row with the column names. A bare `name` does not count: it may be part of a title."""
    words = titles(row)
    names_users = any(word in _NAMES for word in words)
    return names_users, len(_candidates(words)) if names_users else 0, "username" in words


def is_header(row: list[str]) -> bool:
    """A user may be called `user`, with the password `password`."""
    names_users, known, is_certain = likeness(row)
    return is_certain or (names_users and known > 2)


def find(header: list[str], where: str) -> dict[str, list[int]]:
    """The positions of each thing. Only keys can be in several columns."""
    words = titles(header)
    found = _candidates(words)
    if "name" not in found:
        remedy = "Name the columns in the first line: username, and any of full name, password, ssh key and groups."
        raise InputError(f"{where}: has no column `username`", remedy)
    for key, (first, *_) in found.items():
        if key not in ("keys", "mail") and words.count(words[first]) > 1:
            raise InputError(f"{where}: has the column `{words[first]}` twice", "Remove one.")
    return {key: places[: _MOST_KEY_COLUMNS if key == "keys" else 1] for key, places in found.items()}


def _candidates(words: list[str]) -> dict[str, list[int]]:
    def named(*spellings: str) -> list[int]:
        return [words.index(word) for word in spellings if word in words]

    def matching(pattern: re.Pattern[str], *best: str) -> list[int]:
        return [*named(*best), *(at for at, word in enumerate(words) if word not in best and pattern.fullmatch(word))]

    logins = named(*_NAMES)
    keys = matching(_KEYS)
    found = {
        "name": logins or named("name"),
        "full_name": named(*_FULL_NAMES, *(["name"] if logins else [])),
        "mail": matching(_MAIL),
        "password": matching(_PASSWORD, "password"),
        # Beside a column of SSH keys, a bare `key` is likely that of a door.
        "keys": [at for at in keys if words[at] != "key"] or keys,
        "groups": matching(_GROUPS, "groups", "group"),
    }
    return {key: places for key, places in found.items() if places}
