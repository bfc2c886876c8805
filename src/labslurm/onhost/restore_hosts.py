#!/usr/bin/python3 -IS
"""Put the cluster's block back in a hosts file, and take its names off loopback. Usage: restore-hosts BLOCK HOSTS"""

from __future__ import annotations

import os
import sys
from pathlib import Path

SET_ASIDE = "# labslurm set aside: "


def restored(text: str, block: str) -> str:
    begin, *entries, _ = block.splitlines()
    ours = {name.lower() for entry in entries for name in entry.split()[1:]}
    lines = text.removesuffix("\n").split("\n") if text else []
    result = []
    for line in lines:
        address, *names = line.partition("#")[0].split() or [""]
        others = [name for name in names if name.lower() not in ours]
        if others == names or not (address.startswith("127.") or address == "::1"):
            result.append(line)
            continue
        # With `manage_etc_hosts: localhost` the file is kept, and gets the same line again at every boot.
        result += [] if SET_ASIDE + line in lines else [SET_ASIDE + line]
        result += [f"{address}\t{' '.join(others)}"] if others else []
    return "".join(f"{line}\n" for line in result) + ("" if begin in lines else block)


def main(block: Path, hosts: Path) -> None:
    text = hosts.read_bytes().decode(errors="surrogateescape")
    if (wanted := restored(text, block.read_text("utf-8"))) != text:
        draft = hosts.with_name(".labslurm-hosts")
        draft.write_bytes(wanted.encode(errors="surrogateescape"))
        draft.chmod(0o644)
        os.replace(draft, hosts)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
