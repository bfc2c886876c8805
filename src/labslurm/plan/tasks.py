"""Which roles each host needs, with their finished inputs."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from labslurm.agent.known_texts import abridged
from labslurm.catalog import paths
from labslurm.catalog.digests import digest_of
from labslurm.catalog.distributions import TIME_KEEPERS, distribution_of
from labslurm.catalog.series import SERIES
from labslurm.cluster.ids import differs
from labslurm.cluster.job_network import JOB_PORTS, job_peers
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.plan.job_scripts import TASK_PROLOG
from labslurm.plan.roles import JOB_SCRIPTS
from labslurm.render import accepted_gpus
from labslurm.render.hosts_file import entries_of, entry_line, with_entries


@dataclass(frozen=True)
class Task:
    host: str
    role: str
    variables: Mapping[str, Any] = field(default_factory=dict)
    # Variables that the stamp leaves out, because `files` or `fault` already tells whether they hold.
    unstamped: Mapping[str, Any] = field(default_factory=dict)
    # Files whose text we know, by path, and other paths that must stay as the role left them.
    files: Mapping[str, str] = field(default_factory=dict)
    watched: tuple[str, ...] = ()
    # It stands in those files abridged, as it is long and every host has it.
    block: str = ""
    # The files are root's, for all to read, and no service need hear of a change, so they can be written without the
    # role. Either it places them "alone", or they are "data" for its programs, whose lines a plan leaves out.
    plain_files: Literal[False, "alone", "data"] = False
    # Of those, the ones that its service reads only as it starts: put right again, they may still be wrong in memory.
    loads: tuple[str, ...] = ()
    enables: tuple[str, ...] = ()
    installs: tuple[str, ...] = ()  # Packages that the role installs itself.
    # A service that must be running, and that the role restarts when given <role>_restart.
    service: str | None = None
    fault: str | None = None
    # What else, besides its variables, makes the role run again when it changes.
    depends_on: tuple[str, ...] = ()
    # "prepare" comes before a new node's hardware is known, "configure" after any drain, "started" after the restarts
    # and "verified" after the test jobs. A feature or a phase runs its "own" tasks itself.
    stage: Literal["prepare", "configure", "started", "verified", "own"] = "configure"
    # Given the host's session as the role is about to run, the variables too secret or too long for a plan.
    secrets: Callable[[Any], Mapping[str, Any]] = field(default=lambda _: {}, compare=False, repr=False)
    needs_empty_node: bool = False
    needs_test: bool = False  # The host is verified after it has run.
    may_set_up_apt: bool = False  # It comes before the packages, and nobody knows what it does.
    undoes: bool = False  # It takes the role off the host, stamp and all.

    @property
    def digest(self) -> str:
        inputs = json.dumps([digest_of(self.role), self.variables, self.depends_on], sort_keys=True)
        return hashlib.sha256(inputs.encode()).hexdigest()

    def text_of(self, path: str) -> str:
        return self.files[path].replace(abridged(self.block), self.block, 1) if self.block else self.files[path]


def keeps_time(facts: HostFacts) -> bool:
    """Whether the clock is ours to keep, which it is only where nothing else did when we came."""
    if facts.membership and facts.membership.keeps_time:
        return True
    return not any(facts.units[name].active or facts.units[name].enabled for name in TIME_KEEPERS)


def _time_keeper(facts: HostFacts) -> str:
    """One that is installed but off is turned on, since apt would have to remove it to install another."""
    return next((name for name in TIME_KEEPERS if name in facts.packages and name != "ntp"), "chrony")


def config_paths(record: Record) -> dict[str, str]:
    return {f"{record.layout.config_dir}/{name}": text for name, text in record.files.items()}


@dataclass(frozen=True)
class Packages:
    """To install along with Slurm's own, in one run of apt."""

    names: Iterable[str]


@dataclass(frozen=True)
class Port:
    """A TCP port to open to the cluster's hosts."""

    number: int


Requirement = Task | Packages | Port


class Additions:
    """What the features want on one host."""

    def __init__(self, wanted: Sequence[Requirement] = ()) -> None:
        self.packages = [name for it in wanted if isinstance(it, Packages) for name in it.names]
        self.ports = tuple(f"{it.number}/tcp" for it in wanted if isinstance(it, Port))
        self.tasks = [it for it in wanted if isinstance(it, Task)]


def tasks_for(
    record: Record, cluster: Cluster, facts: Mapping[str, HostFacts], more: Mapping[str, Additions]
) -> list[Task]:
    accepted = {node.name: accepted_gpus.accepted_gpus(node) for node in cluster.nodes}
    return [
        task
        for name, host in facts.items()
        if name in record.hosts
        for task in (
            _hosts_file(name, record, host),
            *(replace(task, stage="prepare") for task in _preparing(name, record, host, more[name])),
            _build(name, record, host, more[name]),
            *_firewall(name, record, host, more[name].ports),
            *_slurm(name, record, accepted.get(name)),
            *more[name].tasks,
            *_job_scripts(name, host, more[name].tasks),
        )
    ]


def _preparing(name: str, record: Record, host: HostFacts, more: Additions) -> Iterator[Task]:
    yield _accounts(name, record, host)
    distribution = distribution_of(host.distribution)
    packages = [*distribution.runtime_packages, *([_time_keeper(host)] if keeps_time(host) else [])]
    packages = list(dict.fromkeys([*packages, *distribution.packages(more.packages)]))
    missing = [package for package in packages if package not in host.packages]
    faults = [f"needs {', '.join(missing)}"] if missing else []
    faults += [f"upgrades munge {host.leaking_munge}, which leaks its key"] if host.leaking_munge else []
    # A mirror without security updates would install one that leaks, so a bare host is held to this too.
    leaking = host.leaking_munge or (None if "munge" in host.packages else distribution.leaking_munge)
    newer = {"packages_newer_than": dict.fromkeys(("munge", "libmunge2") if leaking else (), leaking)}
    yield Task(name, "packages", {"packages_names": packages}, unstamped=newer, fault=", ".join(faults) or None)
    yield replace(munge_task(name, record), fault="munge is upgraded" if host.leaking_munge else None)
    if keeps_time(host):
        yield _time_sync(name, record, _time_keeper(host))


def munge_task(name: str, record: Record) -> Task:
    return Task(
        name,
        "munge",
        watched=("/etc/munge", paths.MUNGE_KEY),
        enables=("munge",),
        service="munge",
        loads=(paths.MUNGE_KEY,),
        needs_test=True,
        depends_on=(record.hosts[name].address, *([record.key_id] if record.key_id else ())),
    )


def _build(name: str, record: Record, host: HostFacts, more: Additions) -> Task:
    """Where another Slurm is in use, its commands stay until its daemons are about to be restarted."""
    has_another = any(not path.startswith(f"{record.prefix}/") for path in host.slurm_programs)
    programs = [f"/usr/local/{path}" for path in ("bin/srun", "bin/sbatch", "bin/sinfo", "bin/scontrol", "sbin/slurmd")]
    # A feature that wraps one of them looks after it.
    programs = [path for path in programs if not any(path in task.watched for task in more.tasks)]
    libraries = [f"{record.prefix}/{path}" for path in SERIES[record.chosen_build.series].required_files]
    return Task(
        name,
        "slurm_install",
        {"slurm_install_prefix": record.prefix},
        watched=(*programs, *libraries),
        depends_on=(host.platform,),  # A host that has moved to another release needs that release's build.
        stage="configure" if has_another else "prepare",
        needs_test=True,
    )


def _accounts(name: str, record: Record, host: HostFacts) -> Task:
    layout = record.layout
    folders = {
        "munge": ["/etc/munge", "/var/lib/munge", "/var/log/munge", "/run/munge"],
        "slurm": [layout.state_dir, layout.log_dir, layout.config_dir, "/var/lib/slurmdbd-mariadb"],
    }
    services = {"munge": ["munge"], "slurm": ["slurmctld", "slurmdbd", "slurmdbd-mariadb"]}
    accounts = [
        {"name": user, **ids.model_dump(), "folders": folders[user], "services": services[user]}
        for user, ids in record.ids.items()
    ]
    faults = [
        f"{'renumbers' if differs(user, ids, host.accounts) else 'creates'} {user} as {ids.uid}:{ids.gid}"
        for user, ids in record.ids.items()
        if (host.accounts.uids.get(user), host.accounts.gids.get(user)) != (ids.uid, ids.gid)
    ]
    return Task(name, "service_accounts", {"service_accounts_list": accounts}, fault=", ".join(faults) or None)


def _time_sync(name: str, record: Record, keeper: str) -> Task:
    if keeper != "chrony":
        return Task(name, "time_sync", {"time_sync_service": keeper}, enables=(keeper,), service=keeper)
    if record.hosts[name].is_controller:
        variables = {"time_sync_clients": _peers(name, record)}
    else:
        variables = {"time_sync_servers": [record.hosts[record.controller].address]}
    watched = ("/etc/chrony/conf.d/labslurm.conf",)
    return Task(name, "time_sync", variables, watched=watched, enables=("chrony",), service="chrony")


def _hosts_file(name: str, record: Record, host: HostFacts) -> Task:
    entries, address = entries_of(record), record.hosts[name].address
    # munged looks up its own address once, as it starts, so that must be right beforehand.
    own = f"\n{entry_line(address, entries.by_address[address])}\n"
    own_is_new = own not in host.hosts_block and own not in f"\n{host.hosts_file}\n"

    def encoded(_: object) -> dict[str, str]:
        text = with_entries(host.hosts_file, entries)
        return {"hosts_file_base64": base64.b64encode(text.encode(errors="surrogateescape")).decode()}

    return Task(
        name,
        "hosts_file",
        files={"/etc/hosts": with_entries(host.hosts_file, replace(entries, block=abridged(entries.block)))},
        block=entries.block,
        plain_files="alone",
        secrets=encoded,
        stage="prepare" if own_is_new else "configure",
    )


def _firewall(name: str, record: Record, host: HostFacts, more: tuple[str, ...]) -> Iterator[Task]:
    if host.firewall:
        ports = [f"{first}/tcp" if first == last else f"{first}-{last}/tcp" for first, last in record.ports(name)]
        ports += ["123/udp"] if record.hosts[name].is_controller and keeps_time(host) else []
        fast = [it.fast_address for other, it in record.hosts.items() if it.fast_address and other != name]
        variables = {
            "firewall_kind": host.firewall,
            "firewall_peers": list(dict.fromkeys([*_peers(name, record), *fast])),
            "firewall_ports": [*ports, *more],
            "firewall_job_peers": job_peers(record, name, host),
            "firewall_job_ports": [f"{JOB_PORTS}/tcp"],
        }
        rules = ("/etc/ufw/user.rules",) if host.firewall == "ufw" else ()
        yield Task(name, "firewall", variables, watched=rules)


def _peers(name: str, record: Record) -> list[str]:
    return [host.address for other, host in record.hosts.items() if other != name]


def _slurm(name: str, record: Record, accepted: str | None) -> Iterator[Task]:
    layout = record.layout
    accepted_path = f"{layout.config_dir}/{accepted_gpus.FILE_NAME}"
    files = {**config_paths(record), **({accepted_path: accepted} if accepted else {})}
    listed = [{"path": path, "content": text} for path, text in files.items()]
    yield Task(
        name,
        "slurm_config",
        unstamped={"slurm_config_files": listed},
        files=files,
        plain_files="alone",
        watched=tuple(files),
    )
    if record.hosts[name].is_controller:
        yield _daemon(name, "slurmctld", record, {"state_dir": layout.state_dir}, layout.state_dir)
    if accepted:
        own = {"node_name": name, "spool_dir": layout.spool_dir, "accepted_gpus": accepted_path}
        yield _daemon(name, "slurmd", record, own, layout.spool_dir, "/usr/local/libexec/labslurm/check-gpus")


def _daemon(name: str, daemon: str, record: Record, own: Mapping[str, str], *watched: str) -> Task:
    notifies = SERIES[record.chosen_build.series].notifies_systemd
    variables = {"prefix": record.prefix, "log_dir": record.layout.log_dir, "start": False, "notifies": notifies, **own}
    return Task(
        name,
        daemon,
        {f"{daemon}_{key}": value for key, value in variables.items()},
        watched=(
            f"/etc/systemd/system/{daemon}.service",
            *(f"/etc/systemd/system/{daemon}-log-size.{kind}" for kind in ("service", "timer")),
            f"/etc/logrotate.d/{daemon}",
            record.layout.log_dir,
            *watched,
        ),
        enables=(daemon,),
        needs_test=True,
    )


def _job_scripts(name: str, host: HostFacts, tasks: Sequence[Task]) -> Iterator[Task]:
    role = JOB_SCRIPTS.name
    users = [task for task in tasks if any(path.startswith(f"{TASK_PROLOG}.d/") for path in task.watched)]
    if any(not task.undoes for task in users):
        yield Task(name, role, {f"{role}_enabled": True}, watched=(TASK_PROLOG,), needs_test=True)
    elif users or role in host.stamped:
        # Jobs fail without their prolog, so it goes only once slurmd has stopped asking for it.
        yield Task(name, role, {f"{role}_enabled": False}, stage="started", undoes=True)
