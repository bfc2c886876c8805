"""Packages that the role `packages` has unpacked in a folder, where no upgrade of the host reaches them."""

import re
from collections.abc import Iterable

from labslurm.transport.session import Session


def apt_offers_others(session: Session, root: str, packages: Iterable[str]) -> bool:
    offered = session.run("apt-get", "download", "--print-uris", *packages, timeout=60).stdout
    unpacked = (session.read(f"{root}/unpacked") or b"").decode(errors="replace").split()
    return not set(re.findall(r"^'\S+ (\S+)", offered, re.MULTILINE)) <= set(unpacked)
