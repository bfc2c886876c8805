"""Which nodes may sleep, how each is switched, and which of the powered-down nodes a change concerns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from labslurm.checks.finding import Finding
from labslurm.cluster.power import may_power_down
from labslurm.cluster.record import Record
from labslurm.errors import InputError
from labslurm.hostlist import expand, fold
from labslurm.inventory.model import Access
from labslurm.inventory.secret_source import read_secret
from labslurm.plan.diffs import setting_changes

_OUR_KEYS = ("suspendprogram", "resumeprogram", "suspendtime", "suspendtimeout", "resumetimeout")
_IPMI_PASSWORD_BYTES = 20


def check_names(record: Record) -> None:
    """A slip in `exclude` would power off the very node that it was to keep on."""
    power = record.config.power_saving
    known = {word.lower() for name, host in record.hosts.items() for word in (name, host.inventory_name)}
    if unknown := [name for name in expand(power.exclude or "") if name.lower() not in known]:
        raise InputError(
            f"power_saving.exclude names {fold(unknown)}, which is not in the cluster",
            f"Name some of these: {fold(record.nodes)}.",
        )


def check_bmcs(record: Record) -> None:
    power = record.config.power_saving
    bmcs = {name: power.bmc_of(name) for name in may_power_down(record)} if power.method == "ipmi" else {}
    for key in ("address", "user", "password"):
        if lacking := [name for name, bmc in bmcs.items() if getattr(bmc, key) is None]:
            raise InputError(
                f"power_saving: {fold(lacking)} has no BMC {key}",
                f"Set power_saving.ipmi.{key} or power_saving.bmcs.{lacking[0]}.{key}, or put it in "
                "power_saving.exclude; docs/features/power-saving.md has an example.",
            )
    sharing = defaultdict(list)
    for name, bmc in bmcs.items():
        sharing[str(bmc.address).lower().removesuffix(":623")].append(name)
    for address, names in sharing.items():
        if len(names) > 1:
            raise InputError(
                f"power_saving: {fold(names)} have the same BMC, {address}",
                "Put {node} in power_saving.ipmi.address, or give each its own under power_saving.bmcs.",
            )


def findings(record: Record) -> Iterator[Finding]:
    config = record.config
    theirs = [*config.slurm.settings, *(key for partition in config.partitions.values() for key in partition.settings)]
    for key in (key for key in theirs if key.lower() in _OUR_KEYS):
        cause = f"labslurm.yml sets {key}, which `power_saving` needs for itself"
        yield Finding("power-conflict", (), cause, "Remove one of the two.")
    if strangers := {name.lower() for name in config.power_saving.bmcs} - {name.lower() for name in record.nodes}:
        cause = f"power_saving.bmcs names {fold(strangers)}, which is not a node"
        yield Finding("power-unknown-node", (), cause, "Correct or remove that entry.", severity="warning")
    if not may_power_down(record):
        cause = "no node may power off: each is the controller, a login host, a file server or excluded"
        yield Finding("power-no-sleeper", (), cause, "Remove `power_saving`, or add a node.", severity="warning")


def switch_settings(record: Record) -> dict[str, Any]:
    """What the controller's program reads."""
    power = record.config.power_saving
    nodes: dict[str, dict[str, Any]] = {
        name: {"address": record.hosts[name].address} for name in may_power_down(record)
    }
    for name, node in nodes.items() if power.method == "ipmi" else ():
        bmc = power.bmc_of(name)
        host, _, port = str(bmc.address).partition(":")
        cipher = ["-C", str(bmc.cipher_suite)] if bmc.cipher_suite else []
        node["ipmitool"] = ["-H", host, "-p", port or "623", "-U", bmc.user, *cipher]
    return {"shutdown_seconds": power.shutdown_minutes * 60, "commands": power.commands.model_dump(), "nodes": nodes}


def passwords(record: Record, previous: Record, stored: Mapping[str, str], access: Access) -> dict[str, str]:
    """A password that the controller already has need not be at hand for every later run."""
    read = cache(lambda source: read_secret(source, access))
    found = {}
    for name in may_power_down(record):
        if source := record.config.power_saving.bmc_of(name).password:
            before = previous.config.power_saving.bmc_of(name).password
            try:
                password = read(source)
            except InputError as error:
                if not (before and before.label == source.label and name in stored):
                    raise InputError(f"the BMC password of {name}: {error.cause}", error.remedy) from None
                password = stored[name]
            if len(password.encode()) > _IPMI_PASSWORD_BYTES or not password.isprintable():
                raise InputError(
                    f"power_saving: {source.label} does not hold an IPMI password",
                    f"It must be one line of at most {_IPMI_PASSWORD_BYTES} bytes.",
                )
            found[name] = password
    return found


def concerns_nodes(previous: Record, wanted: Record) -> bool:
    """A sleeping node cannot be asked what it lacks, so every change counts unless it stays on the controller."""

    def shared(record: Record) -> object:
        hosts = {name: host.model_dump(exclude={"verified", "behind"}) for name, host in record.hosts.items()}
        return record.files, record.parts, record.build, hosts

    on_controller = ("accounting.max_gpus_per_user", "power_saving.ipmi.", "power_saving.bmcs.")
    settings = [line for lines in setting_changes(previous.config, wanted.config) for line in lines]
    return shared(previous) != shared(wanted) or any(not line.startswith(on_controller) for line in settings)
