"""Who gets a job's mail. --mail-user is a user's text, and may name anybody in the world. Written by labslurm."""

from __future__ import annotations

import pwd
import re
from collections.abc import Sequence
from dataclasses import dataclass

from . import mail
from .mail_queue import Notice

MOST = 3


@dataclass(frozen=True)
class Recipients:
    addresses: Sequence[str]
    # If one is neither a user nor at the lab's domain, the mail holds no text that the job's owner chose.
    has_stranger: bool = False
    remark: str = ""


def choose(notices: Sequence[Notice], relay: mail.Relay) -> Recipients:
    owner, asked = notices[0].user, {notice.mail_user for notice in notices}
    own = mail.address_of(owner, relay)
    if len(asked) > 1 and own:
        return Recipients([own], remark="This comes to you because these jobs differ in --mail-user.")
    words = list(dict.fromkeys(re.findall(r"[^,\s]+", notices[0].mail_user))) or [owner]
    named = [own if word == owner else _address(word, relay) for word in words[:MOST]]
    addresses = list(dict.fromkeys(filter(None, named)))
    remark = ""
    if len(words) > MOST or None in named:
        remark = f"Some of --mail-user was passed over. It takes up to {MOST} users or addresses, with commas between."
    at_home = (f"@{relay.domain}".lower(), f".{relay.domain}".lower())
    strangers = [word for word in addresses if word in words and word.lower() != (own or "").lower()]
    strangers = [word for word in strangers if not word.lower().endswith(at_home)]
    return Recipients(addresses or ([own] if own else []), bool(strangers), remark)


def _address(word: str, relay: mail.Relay) -> str | None:
    if "@" in word:
        return word if mail.is_address(word) else None
    try:
        return mail.address_of(pwd.getpwnam(word).pw_name, relay)
    except (KeyError, ValueError):
        return None
