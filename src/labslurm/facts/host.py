"""What the probe asks of a host, and its answer as typed values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Interface
from typing import Any

from pydantic import BaseModel, ValidationError

from labslurm.agent.known_texts import abridged
from labslurm.catalog import paths
from labslurm.catalog.distributions import TIME_KEEPERS
from labslurm.facts.accounts import ALIGN_JOURNAL, Accounts, parse_accounts
from labslurm.facts.gpus import SmiOutput
from labslurm.facts.munge import SHOW_MUNGE, leaking_version
from labslurm.facts.output import Output
from labslurm.facts.pci import PciDevice
from labslurm.facts.units import Unit, parse_units

SLURM_CONFS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf")
_TEXTS = ("/etc/os-release", "/etc/passwd", "/etc/group", "/etc/hosts", "/proc/meminfo", "/proc/net/route")
_UNITS = ("slurmctld", "slurmd", "firewalld", *TIME_KEEPERS)


class Membership(BaseModel):
    """Written on a host before its first change, so that a half-made install is known to be ours."""

    cluster_id: str | None  # None once it has left
    keeps_time: bool = False


@dataclass(frozen=True)
class HostFacts:
    hostname: str
    fqdn: str | None
    distribution: str
    distribution_title: str
    machine: str
    systemd: bool
    cores: int
    memory_mb: int
    available_mb: int
    free_mb: Mapping[str, int]
    clock_offset: float  # seconds ahead of the administrator's machine
    interfaces: tuple[tuple[str, IPv4Interface], ...]
    default_interface: str | None
    ssh_address: str | None
    hosts_file: str  # with `hosts_block` abridged
    accounts: Accounts
    packages: frozenset[str]
    units: Mapping[str, Unit]
    firewall: str | None
    membership: Membership | None
    slurm_programs: tuple[str, ...]
    slurm_confs: tuple[str, ...]
    stamped: frozenset[str]  # the roles that have run here
    job_steps: int
    smi: SmiOutput | None
    pci: tuple[PciDevice, ...]
    leaking_munge: str | None = None  # the version, if it gives its key away
    hosts_block: str = ""  # labslurm's lines in /etc/hosts, if they are those of the record

    @property
    def is_debian(self) -> bool:
        return self.distribution.startswith("debian")

    @property
    def platform(self) -> str:
        """Hosts of one platform share a build."""
        return f"{self.distribution}-{self.machine}"


def probe_request(accounts: Iterable[str], gpus: bool, known: Iterable[str] = ()) -> dict[str, Any]:
    return {
        "texts": [*_TEXTS, *SLURM_CONFS, paths.MEMBERSHIP, ALIGN_JOURNAL],
        "programs": ["slurmd", "slurmctld", "sinfo"],
        "folders": ["/etc", "/opt", "/usr", "/var/lib", "/var/spool", "/var/cache"],
        "accounts": list(accounts),
        "units": _UNITS,
        "stamps": paths.STAMPS,
        "gpus": gpus,
        "munge": SHOW_MUNGE,
        "known": [abridged(text) for text in known if text],
    }


def parse_probe(raw: Mapping[str, Any], ssh_connection: str, clock_offset: float, hosts_block: str = "") -> HostFacts:
    texts = {path: text or "" for path, text in raw["texts"].items()}
    outputs = {name: Output(**output) for name, output in raw["outputs"].items()}
    release = dict(re.findall(r"""^(\w+)=["']?(.*?)["']?\s*$""", texts["/etc/os-release"], re.MULTILINE))
    memory = {key: int(kb) // 1024 for key, kb in re.findall(r"^(\w+): +(\d+)", texts["/proc/meminfo"], re.MULTILINE)}
    default_route = re.search(r"^(\S+)\t0{8}\t", texts["/proc/net/route"], re.MULTILINE)
    hostname = raw["hostname"].partition(".")[0]
    units = parse_units(_UNITS, raw["units"])
    smi = outputs.get("nvidia-smi")
    return HostFacts(
        hostname=hostname,
        fqdn=_fqdn(hostname, outputs["fqdn"].stdout.strip(), raw["hostname"]),
        distribution=_word(release.get("ID", "unknown") + release.get("VERSION_ID", "")),
        distribution_title=release.get("PRETTY_NAME", "an unknown system"),
        machine=_word(raw["machine"]),
        systemd=raw["systemd"],
        cores=raw["cores"],
        memory_mb=memory.get("MemTotal", 0),
        available_mb=memory.get("MemAvailable", 0),
        free_mb={folder: free // 2**20 for folder, free in raw["free_bytes"].items()},
        clock_offset=clock_offset,
        interfaces=tuple((entry["interface"], IPv4Interface(entry["cidr"])) for entry in raw["addresses"]),
        default_interface=default_route[1] if default_route else None,
        ssh_address=ssh_connection.split()[2] if len(ssh_connection.split()) == 4 else None,
        hosts_file=texts["/etc/hosts"],
        hosts_block=hosts_block if abridged(hosts_block) in texts["/etc/hosts"] else "",
        accounts=parse_accounts(
            f"{texts['/etc/passwd']}\n{outputs['passwd'].stdout}",
            f"{texts['/etc/group']}\n{outputs['group'].stdout}",
            aligning=bool(texts.get(ALIGN_JOURNAL)),
        ),
        packages=frozenset(re.findall(r"^(\S+) installed$", outputs["packages"].stdout, re.MULTILINE)),
        units=units,
        firewall=_firewall(outputs["ufw"], units),
        membership=parse_membership(texts[paths.MEMBERSHIP]),
        slurm_programs=tuple(raw["programs"]),
        slurm_confs=tuple(path for path in SLURM_CONFS if raw["texts"][path] is not None),
        stamped=frozenset(raw["stamped"]),
        job_steps=raw["job_steps"],
        smi=SmiOutput(smi.code, smi.stdout, smi.stderr, raw.get("mig_minors")) if smi else None,
        pci=tuple(
            PciDevice(**{**it, "near_sockets": tuple(map(bool, it.get("near_sockets", ())))}) for it in raw["pci"]
        ),
        leaking_munge=leaking_version(outputs["munge"].stdout),
    )


def _word(text: str) -> str:
    """A platform is part of a file's name on the administrator's machine."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text[:60])


def _fqdn(hostname: str, *candidates: str) -> str | None:
    pattern = re.escape(hostname) + r"(\.[A-Za-z0-9_-]+)+"
    return next((name for name in candidates if re.fullmatch(pattern, name)), None)


def _firewall(ufw: Output, units: Mapping[str, Unit]) -> str | None:
    if ufw.stdout.startswith("Status: active"):
        return "ufw"
    return "firewalld" if units["firewalld"].active else None


def parse_membership(text: str) -> Membership | None:
    try:
        return Membership.model_validate_json(text)
    except ValidationError:
        return None
