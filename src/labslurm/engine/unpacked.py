"""Packages that the role `packages` has unpacked in a folder, where no upgrade of the host reaches them."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from labslurm.transport.session import Session


def apt_offers_others(session: Session, root: str, packages: Collection[str]) -> bool:
    archives = set((session.read(f"{root}/unpacked") or b"").decode(errors="replace").split())
    policy = session.run("apt-cache", "policy", *packages, timeout=60).stdout
    candidates = re.findall(r"^(\S+):\n.*\n +Candidate: (\S+)", policy, re.MULTILINE)
    if set(candidates) <= {tuple(unquote(archive).split("_")[:2]) for archive in archives}:
        return False
    # Ten times as slow, but it leaves out a candidate that is installed and that no repository has.
    offered = session.run("apt-get", "download", "--print-uris", *packages, timeout=60).stdout
    return not set(re.findall(r"^'\S+ (\S+)", offered, re.MULTILINE)) <= archives
