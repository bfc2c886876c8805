"""Slurm's config from saved facts, with no host and no root."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from labslurm.atomic import replacing
from labslurm.catalog.paths import Layout
from labslurm.catalog.series import SERIES
from labslurm.cluster.build import build_cluster
from labslurm.cluster.display_cards import find_display_cards
from labslurm.cluster.doubts import doubts_about
from labslurm.cluster.hardware import Hardware
from labslurm.cluster.model import Cluster, Controller, Member
from labslurm.cluster.new_defaults import todays_defaults, with_defaults
from labslurm.cluster.partitions import empty_groups
from labslurm.cluster.series_choice import named_series, with_series
from labslurm.config.model import Config
from labslurm.engine.feature import Feature
from labslurm.errors import HardwareError, InputError
from labslurm.facts.folder import SLURMD_C, HostFacts, load_host_facts, load_identity
from labslurm.facts.gpus import read_gpus
from labslurm.facts.pci import gpu_sockets
from labslurm.facts.topology import parse_slurmd_c, reported_name
from labslurm.inventory.load import with_addresses
from labslurm.inventory.model import Host, Spec
from labslurm.phases.doubts import refuse
from labslurm.render.slurm import render_config


def render_saved_facts(
    spec: Spec, facts_dir: Path, out_dir: Path, features: Sequence[Feature] = ()
) -> tuple[Cluster, list[Path]]:
    if not facts_dir.is_dir():
        raise InputError(f"there is no folder {facts_dir}", "Save the hosts' facts with `labslurm facts --out DIR`.")
    in_slurm = (host.name for host in spec.inventory.hosts.values() if host.is_controller or host.is_compute)
    inventory = with_addresses(spec, [name for name in in_slurm if not load_identity(facts_dir, name).address])
    head = inventory.controller
    controller = Controller(*_identity(head, load_host_facts(facts_dir, head.name), facts_dir))
    config = with_defaults(_for_their_slurm(spec.config, inventory.compute, facts_dir), todays_defaults())
    members = _members(inventory.compute, config, facts_dir)
    empty = empty_groups(inventory.partitions, (member.partitions for member in members))
    cluster = build_cluster(config, controller, members, empty=empty)
    refuse(spec.config_path, doubts_about(config, cluster))
    more = [section for feature in features for section in feature.slurm_conf(config, cluster)]
    return cluster, _write(render_config(cluster, Layout(), more), out_dir)


def _for_their_slurm(config: Config, hosts: Sequence[Host], facts_dir: Path) -> Config:
    """A daemon does not start with a key from a later series, and all hosts get the same files."""
    seen = [series for host in hosts if (series := load_host_facts(facts_dir, host.name).slurm_series)]
    if named_series(config) or not seen:
        return config
    oldest = min(seen)
    return with_series(config, max((name for name in SERIES if name <= oldest), default=min(SERIES)))


def _members(hosts: Sequence[Host], config: Config, facts_dir: Path) -> list[Member]:
    members, faults = [], []
    for host in hosts:
        try:
            members.append(_member(host, config, facts_dir))
        except HardwareError as error:
            faults.append(HardwareError(f"{host.name}: {error.cause}", error.remedy, error.evidence))
    if faults:
        first, *others = faults
        raise HardwareError(first.cause, first.remedy, [*first.evidence, *(f"also {other.cause}" for other in others)])
    return members


def _member(host: Host, config: Config, facts_dir: Path) -> Member:
    facts = load_host_facts(facts_dir, host.name)
    if facts.slurmd_c is None:
        raise InputError(
            f"{host.name}: there is no {facts_dir / host.name / SLURMD_C}",
            "Save the output of `slurmd -C` on that host there, or run `labslurm facts --out DIR`.",
        )
    topology = parse_slurmd_c(facts.slurmd_c)
    name, address, hostname = _identity(host, facts, facts_dir)
    cards = read_gpus(facts.smi, facts.pci, config.options_for(name).exclude_gpus).cards
    display_cards = tuple(card.uuid for card in find_display_cards(config, name, cards))
    hardware, sockets = Hardware(topology=topology, cards=cards), gpu_sockets(facts.pci or (), topology.sockets)
    return Member(name, address, hostname, hardware, host.partitions, display_cards, sockets)


def _identity(host: Host, facts: HostFacts, facts_dir: Path) -> tuple[str, str, str]:
    """Slurm's name for a host, its address and its own short name."""
    own_name = facts.identity.hostname or reported_name(facts.slurmd_c or "")
    name = facts.identity.name or host.slurm_name or own_name
    if name is None:
        raise InputError(
            f"{host.name}: the inventory has only its address, and {facts_dir / host.name} does not have its name",
            f"Write it as `NAME ansible_host={host.name}` in the inventory, or run `labslurm facts --out DIR`.",
        )
    return name, facts.identity.address or host.connection.address, facts.identity.hostname or name


def _write(files: Mapping[str, str], out_dir: Path) -> list[Path]:
    """All files are staged first, so that a full disk leaves no mix of old and new."""
    try:
        out_dir.mkdir(parents=True, exist_ok=True)
        with ExitStack() as staged:
            for name, text in files.items():
                if (out_dir / name).is_dir():
                    raise InputError(f"{out_dir / name} is a folder", "Choose another --out.")
                file = staged.enter_context(replacing(out_dir / name, 0o644))
                file.write(text.encode())
                file.flush()
    except OSError as error:
        raise InputError(f"cannot write to {out_dir}: {error.strerror}", "Choose another --out.") from None
    return [out_dir / name for name in files]
