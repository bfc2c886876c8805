"""The tests that `doctor` makes on hosts and between them. Nothing here changes a host."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.checks.munge import ACCESS, FOLDERS
from labslurm.checks.network import JOB_PORT, Attempt
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.facts.output import Output
from labslurm.facts.vitals import (
    SHOW_PARENTS,
    Daemon,
    Disk,
    Vitals,
    parse_access,
    parse_disk,
    parse_parents,
    told_config,
)
from labslurm.phases.liveness import ASK_SLURMD, decode_credential, make_credential
from labslurm.plan.situation import Situation
from labslurm.transport.pool import in_parallel
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

Result = TypeVar("Result")
_RESOLVE = 'for name; do echo "$name" $(getent ahostsv4 -- "$name" | cut -d" " -f1); done'
_FOLDER_KEYS = {"slurmctld": ("StateSaveLocation", "SlurmctldLogFile"), "slurmd": ("SlurmdSpoolDir", "SlurmdLogFile")}

_PORT_KEYS = {"slurmctld": ("SlurmctldPort", "6817"), "slurmd": ("SlurmdPort", "6818"), "srun": ("SrunPortRange", "")}
# The tables of nftables that belong to iptables, and so to ufw, or to firewalld.
_MANAGED_TABLES = re.compile(r"ip6? (filter|nat|mangle|raw|security)|inet firewalld")


class Examiner:
    """A host that fails under a test costs a finding in `gaps`, and never the whole report."""

    def __init__(self, ctx: Context, situation: Situation) -> None:
        self.ctx, self.situation = ctx, situation
        self.gaps: list[Finding] = []

    def each(self, names: list[str], test: Callable[[Session], Result]) -> dict[str, Result]:
        def attempt(session: Session) -> list[Result]:
            try:
                return [test(session)]
            except LabslurmError as error:
                self.gaps.append(gap(error, session.name))
                return []

        return {name: found[0] for name, found in self.ctx.pool.each(names, attempt).items() if found}

    def vitals(self) -> dict[str, Vitals]:
        return self.each(list(self.situation.facts), self._vitals)

    def _vitals(self, session: Session) -> Vitals:
        situation, name = self.situation, session.name
        facts, host = situation.facts[name], situation.hosts[name]
        wanted = {"munge": True, "slurmctld": host.is_controller, "slurmd": host.is_compute}
        daemons = {daemon: _daemon(session, daemon) for daemon, needed in wanted.items() if needed}
        ours = f"{situation.record.layout.config_dir}/slurm.conf"
        told = [daemon.config for daemon in daemons.values() if daemon.config]
        path = ours if facts.membership else next(iter([*told, *facts.slurm_confs]), "/run/slurm/conf/slurm.conf")
        files = {file: _text(session, f"{os.path.dirname(path)}/{file}") for file in ("gres.conf", "cgroup.conf")}
        config = {file: text for file, text in {"slurm.conf": _text(session, path), **files}.items() if text}
        names = list(situation.facts) if host.is_controller else list(dict.fromkeys([name, situation.controller]))
        commands: dict[str, tuple[str, ...]] = {
            "version": ("sinfo", "--version"),
            "ping": ("scontrol", "ping"),
            "access": ("stat", "--dereference", "--format=%U %a %n", *ACCESS),
            "parents": ("sh", "-c", SHOW_PARENTS, "-", *FOLDERS),
            "names": ("sh", "-c", _RESOLVE, "-", *names),
        }
        if host.is_compute and daemons["slurmd"].running:
            commands["slurmd"] = ASK_SLURMD
        if "unattended-upgrades" in facts.packages:
            commands["apt"] = ("apt-config", "dump", "APT::Periodic", "Unattended-Upgrade")
        outputs = in_parallel(lambda argv: session.run(*argv, timeout=25), commands.values(), len(commands))
        said = dict(zip(commands, outputs, strict=True))
        if not all(said[test].ok for test in ("ping", "slurmd") if test in said):
            # A daemon that dies again and again may have been seen in its moment of life.
            daemons |= {daemon: _daemon(session, daemon) for daemon, state in daemons.items() if state.running}
        rows = [line.split() for line in said["names"].stdout.splitlines()]
        vitals = Vitals(
            daemons=daemons,
            config=config,
            config_path=path if "slurm.conf" in config else None,
            version=said["version"],
            ping=said["ping"],
            slurmd_answer=said.get("slurmd", Vitals.slurmd_answer),
            credential=make_credential(session),
            munge_access=parse_access(said["access"].stdout),
            munge_parents=parse_parents(said["parents"].stdout),
            resolved={row[0]: tuple(dict.fromkeys(row[1:])) for row in rows if row},
            apt_config=said["apt"].stdout if "apt" in said else "",
        )
        return replace(vitals, disks=_disks(session, vitals))

    def credentials(self, vitals: Mapping[str, Vitals]) -> dict[str, dict[str, Output]]:
        """What the hosts make of the controller's credential and, if one refuses it, of that one's."""
        working = [name for name, host in vitals.items() if host.credential.ok]

        def decode(maker: str, session: Session) -> Output:
            return decode_credential(session, self.ctx.pool[maker].check_output("munge", "--no-input"))

        if not working:
            return {}
        first = self.situation.controller if self.situation.controller in working else working[0]
        answers = {first: self.each(working, partial(decode, first))}
        if second := next((name for name, answer in answers[first].items() if not answer.ok and name != first), None):
            answers[second] = self.each(working, partial(decode, second))
        return answers

    def ports(self, vitals: Mapping[str, Vitals]) -> list[Attempt]:
        """Each way that Slurm's traffic takes, to the daemons that run and to a stand-in for srun."""
        hosts, record = self.situation.hosts, self.situation.record
        names = [name for name in vitals if vitals[name].config_path and (name in record.hosts or not record.installed)]
        hubs = [name for name in names if hosts[name].is_controller or hosts[name].is_login]
        nodes = [name for name in names if hosts[name].is_compute]
        ways = {(name, hub, "slurmctld") for hub in hubs if hosts[hub].is_controller for name in names}
        ways |= {(hub, node, "slurmd") for hub in hubs for node in nodes}
        ways |= {(first, second, "slurmd") for first, second in pairwise([*nodes, *nodes[:1]])}
        ways = {way for way in ways if vitals[way[1]].daemons[way[2]].running}
        ways |= {(node, hub, "srun") for hub in hubs for node in nodes}
        attempts: dict[str, list[Attempt]] = {}
        for source, target, service in sorted(ways):
            address, port = self._address(vitals, target), _port(vitals[target], service)
            if source != target and address and port:
                attempts.setdefault(source, []).append(Attempt(source, target, service, address, port))
        standing_in = {name: port for name in hubs if (port := _port(vitals[name], "srun"))}
        self.each(list(standing_in), lambda session: session.call("listen", ports=[standing_in[session.name]]))
        made = self._tap(attempts)
        self.each(list(standing_in), lambda session: session.call("listen", ports=[]))
        return made

    def job_ports(self, vitals: Mapping[str, Vitals]) -> list[Attempt]:
        """From each node to a stand-in for a job's process on the next."""
        hosts, record = self.situation.hosts, self.situation.record
        nodes = [name for name in vitals if (name in record.nodes if record.installed else hosts[name].is_compute)]
        if len(nodes) < 2:
            return []
        taken = self.each(nodes, lambda session: session.call("listen", ports=[JOB_PORT]))
        attempts = {
            source: [Attempt(source, target, "jobs", address, JOB_PORT)]
            for source, target in pairwise([*nodes, nodes[0]])
            if taken.get(target) == [] and (address := self._address(vitals, target))
        }
        made = self._tap(attempts)
        self.each(list(taken), lambda session: session.call("listen", ports=[]))
        return made

    def firewalls(self, attempts: Iterable[Attempt]) -> dict[str, list[str]]:
        """What filters packets at either end of those that failed."""

        def name(session: Session) -> list[str]:
            ours = self.situation.facts[session.name].firewall
            tables = re.findall(r"(?m)^table (.+)$", session.run("nft", "list", "tables").stdout)
            others = [f"nftables table {table}" for table in tables if not _MANAGED_TABLES.fullmatch(table)]
            if ours:
                return [ours, *others]
            drops = re.search(r"\b(DROP|REJECT)\b", session.run("iptables", "-S", "INPUT").stdout)
            return ["iptables", *others] if drops else others

        return self.each(sorted({host for one in attempts if one.failure for host in (one.source, one.target)}), name)

    def _tap(self, attempts: Mapping[str, list[Attempt]]) -> list[Attempt]:
        def tap(session: Session) -> list[Attempt]:
            own = attempts[session.name]
            failures = run_script(session, "tap", [(attempt.address, attempt.port) for attempt in own], 120)
            return [replace(attempt, failure=failure) for attempt, failure in zip(own, failures, strict=True)]

        return [attempt for own in self.each(list(attempts), tap).values() for attempt in own]

    def _address(self, vitals: Mapping[str, Vitals], name: str) -> str | None:
        if name in self.situation.record.hosts:
            return self.situation.record.hosts[name].address
        own = {str(interface.ip) for _, interface in self.situation.facts[name].interfaces if not interface.is_loopback}
        known = (address for host in vitals.values() for address in host.resolved.get(name, ()))
        return next((address for address in known if address in own), self.situation.facts[name].ssh_address)


def gap(error: LabslurmError, *hosts: str) -> Finding:
    return Finding("not-examined", hosts, "a test could not be made", error.remedy, (error.cause, *error.evidence))


def _text(session: Session, path: str) -> str:
    with suppress(LabslurmError):  # A process can end while it is being read.
        return (session.read(path) or b"").decode(errors="replace")
    return ""


def _daemon(session: Session, name: str) -> Daemon:
    shown = session.check_output("systemctl", "show", "--property=LoadState,ActiveState,MainPID", name)
    unit = dict(line.partition("=")[::2] for line in shown.splitlines())
    pid = unit.get("MainPID", "0")
    if pid == "0":  # It may have been started by hand, or by a unit of another name.
        pid = next(iter(session.run("pgrep", "--exact", name.replace("munge", "munged")).stdout.split()), "0")
    daemon = Daemon(exists=unit.get("LoadState") != "not-found", masked=unit.get("LoadState") == "masked")
    if pid != "0":
        program = session.run("readlink", f"/proc/{pid}/exe").stdout.strip()
        told = told_config(_text(session, f"/proc/{pid}/cmdline"), _text(session, f"/proc/{pid}/environ"))
        return replace(daemon, exists=True, program=program, config=told)
    # After a clean stop, the log tells only of old troubles.
    failed = unit.get("ActiveState") != "inactive"
    return replace(daemon, running=False, last_words=slurm.daemon_failure(session, name, "").evidence if failed else ())


def _disks(session: Session, vitals: Vitals) -> tuple[Disk, ...]:
    paths = [(key, vitals.setting(key)) for daemon in vitals.daemons for key in _FOLDER_KEYS.get(daemon, ())]
    folders = [os.path.dirname(path) if key.endswith("File") else path for key, path in paths if path]
    mounts = _text(session, "/proc/mounts")
    disks: dict[str, Disk] = {}
    for folder in dict.fromkeys([*folders, "/var/lib", "/var/log", "/etc", "/tmp"]):
        df = session.run("df", "-BM", "--output=size,avail,itotal,iavail,target", "--", folder, timeout=15)
        if disk := parse_disk(folder, df.stdout, mounts):
            disks.setdefault(disk.mount, disk)
    return tuple(disks.values())


def _port(vitals: Vitals, service: str) -> int | None:
    key, default = _PORT_KEYS[service]
    found = re.search(r"\d+$", vitals.setting(key) or default)
    return int(found[0]) if found and int(found[0]) < 2**16 else None
