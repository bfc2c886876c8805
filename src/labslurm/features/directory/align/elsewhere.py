"""Files that a renumbering cannot reach, and what to do about them."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from labslurm.cluster.owners import Lab
from labslurm.facts.host import HostFacts
from labslurm.features.directory.align.use import Mount, Use
from labslurm.features.directory.align.work import Move, Work


def host_names(facts: Mapping[str, HostFacts]) -> dict[str, str]:
    """Each host by every name and address that a mount could give it."""
    return {
        alias: name
        for name, host in facts.items()
        for alias in (name, host.hostname, host.fqdn or name, *(str(address.ip) for _, address in host.interfaces))
    }


def left_over(lab: Lab, uses: Mapping[str, Use], work: Mapping[str, Work], names: Mapping[str, str]) -> Iterator[str]:
    commands: dict[str, dict[str, None]] = {}
    for host, it in work.items():
        for mount in uses[host].mounts:
            server = lab.hosts.get(names.get(mount.server, ""))
            for move in it.moves if mount.is_remote else ():
                # One of our hosts renumbers its exports along with the account.
                if server is None or move.name not in server.ids(move.kind):
                    commands.setdefault(mount.source, {})[chown(uses[host], mount, move)] = None
        for mount in uses[host].out_of_reach() if it.moves else ():
            why = "is under another mount" if mount.covered else "is read-only"
            lines = commands.setdefault(f"{mount.path} on {host}, which {why},", {})
            lines |= dict.fromkeys(chown(uses[host], mount, move) for move in it.moves)
    for place, lines in commands.items():
        yield f"Files in {place} keep their old numbers. Run these there as root, on each owner's own folders:"
        yield from (f"  {line}" for line in lines)


def chown(use: Use, mount: Mount, move: Move) -> str:
    """One owner's folders at a time, since over a whole disk the second half of a swap would undo the first."""
    folder, remote = "FOLDER", use.remote_home(move.name)
    if remote and remote[1] == mount and ":/" in mount.source:
        exported = PurePosixPath("/", mount.source.partition(":/")[2])
        folder = shlex.quote(str(exported / PurePosixPath(remote[0].path).relative_to(mount.path)))
    colon = ":" if move.kind == "gid" else ""
    return f"chown -hR --from={colon}{move.old} {colon}{move.new} {folder}  # {move.name}"
