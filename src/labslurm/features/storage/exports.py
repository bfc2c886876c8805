"""What the cluster exports over NFS, to whom, and whom it trusts."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Address

from pydantic import TypeAdapter

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.facts.host import HostFacts
from labslurm.facts.text import printable
from labslurm.features.storage.seen import Seen, ask
from labslurm.features.storage.shared import options, served
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

EXPORTS = "/etc/exports.d/labslurm.exports"
FIRST_USER_PORT = 1024
# `secure` takes only source ports that need root, so that a user cannot speak NFS and claim another's uid.
_OPTIONS = "sync,no_subtree_check,sec=sys,secure"
_REPORT = TypeAdapter(dict[str, list[str]])
# By host and folder, what would fail if root were squashed there now.
AtWork = Mapping[tuple[str, str], Sequence[str]]


def parse(running: str, ours: str) -> dict[str, object]:
    """From the output of `exportfs -s` and the text of our file, their fields of `Seen`."""
    exported, ours_exported = (re.findall(r"^/\S*", text, re.MULTILINE) for text in (running, ours))
    trusted = defaultdict(list)
    for path, address in re.findall(r"^(/\S*)\s+([^\s(]+)\(\S*\bno_root_squash\b", running, re.MULTILINE):
        if path in ours_exported:
            trusted[address].append(path)
    return {"exported": exported, "ours_exported": ours_exported, "trusted": trusted}


def squashed(record: Record) -> list[str]:
    """The folders in which root on another host is to be nobody."""
    ours = served(record, record.file_server)
    return [folder.path for folder in record.config.storage.shared if folder.path in ours and not folder.trust_root]


def _still_trusted(record: Record, server: Seen) -> dict[str, list[str]]:
    wanted = squashed(record)
    found = {
        name: [it for it in server.trusted.get(host.address, ()) if it in wanted] for name, host in record.hosts.items()
    }
    return {name: paths for name, paths in found.items() if paths}


def root_at_work(
    ctx: Context, record: Record, server: Seen, present: Collection[str], skipped: Collection[str]
) -> AtWork:
    """Only hosts where root is still trusted are asked, so this costs nothing once it is squashed."""
    trusted = _still_trusted(record, server)

    def gather(session: Session) -> dict[str, list[str]]:
        program, address = "root_at_work.py", record.hosts[record.file_server].address
        return _REPORT.validate_python(ask(session, program, address, *trusted[session.name]))

    reports = ctx.pool.each([name for name in trusted if name in present], gather)
    reports |= {name: {path: ["it is skipped"] for path in trusted[name]} for name in trusted if name in skipped}
    return {
        (name, path): report[path] for name, report in reports.items() for path in trusted[name] if report.get(path)
    }


def check_root_at_work(at_work: AtWork) -> Iterator[Finding]:
    for (host, path), programs in at_work.items():
        cause = f"its root stays root in {path} for now, so that what runs there as root can finish"
        remedy = "Run `labslurm install` again once that has ended."
        yield Finding("nfs-root-trusted", (host,), cause, remedy, tuple(map(printable, programs[:8])), "warning")


def check_squashed(record: Record, server: Seen) -> Iterator[Finding]:
    for host, paths in _still_trusted(record, server).items():
        cause = f"its root is root in {', '.join(paths)} too"
        yield Finding("nfs-root-trusted", (host,), cause, "Run `labslurm install` while nothing works there as root.")


def check_addresses(record: Record, facts: Mapping[str, HostFacts]) -> Iterator[Finding]:
    """NFS knows a host by its address alone, and a campus lends public ones to any machine that is plugged in."""
    folders, own = served(record, record.file_server), record.config.storage.own_networks
    addresses = [(name, IPv4Address(it)) for name in record.hosts for it in _addresses(record, name)] if folders else []
    public = {name: it for name, it in addresses if it.is_global and not any(it in net for net in own)}
    if not public:
        return
    subnets = {it.ip: it.network for name in public if name in facts for _, it in facts[name].interfaces}
    networks = dict.fromkeys([*map(str, own), *(str(subnets.get(it, f"{it}/32")) for it in public.values())])
    yield Finding(
        "nfs-public",
        tuple(public),
        f"{', '.join(folders)} would be exported over public addresses, and any machine that takes one could read "
        "and change every user's files",
        "Name a private network of these hosts under `network`. If only the lab's own machines can join this one, "
        f"put `own_networks: [{', '.join(networks)}]` under `storage` in labslurm.yml.",
        tuple(f"{name} is {address}" for name, address in public.items())[:8],
    )


def _addresses(record: Record, name: str) -> list[str]:
    host, is_fast = record.hosts[name], record.hosts[record.file_server].fast_address is not None
    return list(dict.fromkeys([host.address, *([host.fast_address] if is_fast and host.fast_address else ())]))


def check_ports(host: str, seen: Seen) -> Iterator[Finding]:
    if seen.lowest_user_port < FIRST_USER_PORT:
        yield Finding(
            "nfs-low-ports",
            (host,),
            "its users may use ports below 1024, which lets them act as any other user in the shared folders",
            "Set the sysctl net.ipv4.ip_unprivileged_port_start back to 1024 there, and in /etc/sysctl.d.",
            severity="warning",
        )


def tasks(record: Record, host: str, seen: Seen, at_work: AtWork) -> Iterator[Task]:
    """A folder is exported before its clients mount it, and withdrawn only after they have let go of it."""
    folders = served(record, host)
    leaving = [path for path in seen.ours_exported if path not in folders]
    if leaving and not set(folders) <= set(seen.exported):
        meanwhile = _task(record, host, [*folders, *leaving], seen, at_work)
        yield replace(meanwhile, files={})
    yield replace(_task(record, host, folders, seen, at_work), stage="started" if leaving else "configure")


def _task(record: Record, host: str, folders: list[str], seen: Seen, at_work: AtWork) -> Task:
    squashing, others = squashed(record), {name: it.address for name, it in record.hosts.items() if name != host}

    def client(name: str, path: str) -> str:
        if path in served(record, host):
            trusted = path not in squashing or (name, path) in at_work
        else:  # It is on its way out, and stays as it is until then.
            trusted = path in seen.trusted.get(others[name], ())
        access = "ro" if "ro" in options(record).get(path, ()) else "rw"
        terms = f"({access},{_OPTIONS},{'no_root_squash' if trusted else 'root_squash'})"
        addresses = _addresses(record, name) if path in served(record, host) else [others[name]]
        return " ".join(address + terms for address in addresses)

    lines = [" \\\n    ".join([path, *(client(name, path) for name in others)]) + "\n" for path in folders]
    text = "".join(["# Written by labslurm: the cluster's hosts, and no others.\n", *lines]) if folders else ""
    trusting = _still_trusted(record, seen).items()
    closing = sorted({path for name, paths in trusting for path in paths if (name, path) not in at_work})
    work = {"exports": [path for path in folders if path not in seen.exported], "squashes root in": closing}
    return Task(
        host,
        "shared_exports",
        {"shared_exports_folders": folders, "shared_exports_text": text},
        files={EXPORTS: text} if text else {},
        enables=("nfs-server",),
        fault=", ".join(f"{verb} {', '.join(paths)}" for verb, paths in work.items() if paths) or None,
        undoes=not folders,
    )
