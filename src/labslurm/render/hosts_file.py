"""/etc/hosts with the cluster's names in it."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from labslurm.cluster.record import HostRecord, Record, once_per_record
from labslurm.hostlist import is_plain_name

BEGIN = "# BEGIN labslurm: edits up to the END line are overwritten"
END = "# END labslurm"
SET_ASIDE = "# labslurm set aside: "


def host_entries(hosts: Mapping[str, HostRecord]) -> dict[str, list[str]]:
    """The names of each address. The full name comes first, so that `hostname --fqdn` stays as it was."""
    own_names = Counter(host.hostname.lower() for host in hosts.values())
    slurm_names = {name.lower() for name in hosts}
    entries = {}
    for name, host in hosts.items():
        own = host.hostname.lower()
        unique = own == name.lower() or (own_names[own] == 1 and own not in slurm_names)
        names = [host.fqdn, host.hostname] if unique and own != "localhost" else []
        names += [name, host.inventory_name if host.inventory_name.startswith(f"{name}.") else None]
        entries[host.address] = [name for name in dict.fromkeys(names) if name and is_plain_name(name)]
    return entries


def entry_line(address: str, names: list[str]) -> str:
    return f"{address}\t{' '.join(names)}"


@dataclass(frozen=True)
class Entries:
    by_address: Mapping[str, list[str]]
    names: frozenset[str]  # in lower case
    block: str


def as_entries(by_address: Mapping[str, list[str]]) -> Entries:
    lines = [BEGIN, *(entry_line(address, names) for address, names in by_address.items()), END]
    names = frozenset(name.lower() for names in by_address.values() for name in names)
    return Entries(by_address, names, "\n".join(lines) + "\n")


@once_per_record
def entries_of(record: Record) -> Entries:
    return as_entries(host_entries(record.hosts))


def with_entries(text: str, entries: Entries) -> str:
    """Keeps every line of the administrator's, except that no name of the cluster stays on a loopback address."""
    ours, block = entries.names, entries.block.splitlines()
    lines = text.removesuffix("\n").split("\n") if text else []
    start, stop = _block(lines)
    before, after = (
        [new for line in part if line.rstrip() not in (BEGIN, END) for new in _off_loopback(line, ours)]
        for part in (lines[:start], lines[stop:])
    )
    return "\n".join([*before, *block, *after]) + "\n"


def without_entries(text: str) -> str:
    """As it was before `with_entries`, with what the administrator has changed since."""
    lines = text.split("\n")
    start, stop = _block(lines)
    restored: list[str] = []
    # From the end, as a line that stands in for one set aside may have been set aside in its turn.
    for line in reversed([*lines[:start], *lines[stop:]]):
        original = line.removeprefix(SET_ASIDE)
        if original != line and restored and _stands_in_for(restored[-1], original):
            restored.pop()
        if line.rstrip() not in (BEGIN, END):
            restored.append(original)
    return "\n".join(reversed(restored))


def _block(lines: list[str]) -> tuple[int, int]:
    marks = [line.rstrip() for line in lines]
    if END in marks and BEGIN in marks[: marks.index(END)]:
        stop = marks.index(END) + 1
        return max(index for index in range(stop) if marks[index] == BEGIN), stop
    return len(lines), len(lines)


def _stands_in_for(line: str, original: str) -> bool:
    address, *names = original.partition("#")[0].split() or [""]
    kept = line.split()[1:]
    return bool(kept) and set(kept) < set(names) and line == entry_line(address, kept)


def _off_loopback(line: str, ours: Collection[str]) -> list[str]:
    address, *names = line.partition("#")[0].split() or [""]
    others = [name for name in names if name.lower() not in ours]
    if others == names or not (address.startswith("127.") or address == "::1"):
        return [line]
    return [SET_ASIDE + line, *([entry_line(address, others)] if others else [])]
