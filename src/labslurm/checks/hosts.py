"""Whether hosts are fit to be in the cluster."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from statistics import median_high, median_low

from labslurm.catalog.distributions import DISTRIBUTIONS, nearest_distribution
from labslurm.checks.finding import Finding
from labslurm.cluster.ids import differs, holders
from labslurm.cluster.record import AccountIds, Record
from labslurm.facts.host import HostFacts
from labslurm.inventory.model import Connection

Facts = Mapping[str, HostFacts]
MOST_SKEW_SECONDS = 120
INSTALL_MB = {"/usr": 300, "/opt": 100, "/var/cache": 300}
RUNNING_MB = {"/etc": 10, "/var/lib": 50, "/var/spool": 50}
BUILD_MB = 1500
SET_ASIDE = "old_slurm"  # the role that has run on an adopted host
_SLURM_PACKAGE = re.compile(r"slurm(-wlm|-llnl|-client|-smd.*|d|ctld|dbd)")


def check_systems(facts: Facts, on_trial: Collection[str] = ()) -> Iterator[Finding]:
    """The hosts `on_trial` may have a release that is newer than the table knows."""
    supported = ", ".join(distribution.title for distribution in DISTRIBUTIONS.values())
    for name, host in facts.items():
        nearest = nearest_distribution(host.distribution)
        if nearest is None:
            cause = f"{host.distribution_title} is not supported"
            yield Finding("unsupported-os", (name,), cause, f"Install one of these on it: {supported}.")
        elif not host.systemd:
            yield Finding("no-systemd", (name,), "systemd is not running", "Boot it with systemd.")
        elif host.distribution not in DISTRIBUTIONS:
            cause = f"{host.distribution_title} is newer than this labslurm knows"
            if name in on_trial:
                yield Finding("untested-os", (name,), cause, f"It is treated as {nearest.title}.", severity="warning")
            else:
                remedy = f"Pass --allow-untested-os to treat it as {nearest.title}, or install one of: {supported}."
                yield Finding("untested-os", (name,), cause, remedy)


def check_clocks(facts: Facts) -> Iterator[Finding]:
    offsets = [host.clock_offset for host in facts.values()] or [0]
    # Of two that disagree, the one that is nearer to ours is taken to be right.
    usual = min(median_low(offsets), median_high(offsets), key=abs)
    for name, host in facts.items():
        skew = host.clock_offset - usual
        if abs(skew) > MOST_SKEW_SECONDS:
            yield Finding(
                "clock-skew",
                (name,),
                f"its clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} the other hosts'",
                f"munge needs the clocks to agree. Run `date --set='{-skew:+.0f} seconds'` there, once. "
                "Then see why its time service did not keep it.",
            )


def check_disks(facts: Facts) -> Iterator[Finding]:
    for name, host in facts.items():
        needs = RUNNING_MB | (INSTALL_MB if host.membership is None else {})
        short = [folder for folder, needed in needs.items() if host.free_mb[folder] < needed]
        if short:
            folder = max(short, key=needs.__getitem__)
            cause = f"too little disk: {folder} has {host.free_mb[folder]} MB free and needs {needs[folder]}"
            yield Finding("disk-full", (name,), cause, "Free some space there.")


def check_ownership(facts: Facts, record: Record, adopting: bool = False) -> Iterator[Finding]:
    for name, host in facts.items():
        if host.membership and host.membership.cluster_id not in (None, record.cluster_id):
            yield Finding(
                "other-cluster",
                (name,),
                "it belongs to a labslurm cluster with another controller",
                "Check [controller] in the inventory, or run `labslurm remove-node` in that cluster. To make "
                "this its controller, run `labslurm move-controller`. If its controller was lost,"
                " `labslurm restore` rebuilds it from a backup. If that cluster is gone for good, "
                "delete /var/lib/labslurm on this host.",
            )
        elif adopting:
            continue
        elif SET_ASIDE in host.stamped and "adoption" in record.parts and not record.installed:
            yield Finding("half-adopted", (name,), "its adoption was interrupted", "Run `labslurm install --adopt`.")
        elif traces := _foreign_slurm(host, record.layout.builds_dir):
            yield Finding(
                "foreign-slurm",
                (name,),
                "it has a Slurm that labslurm did not install",
                "Remove that Slurm, or leave the host out of the inventory."
                if record.installed
                else "To take that cluster over with its jobs, run `labslurm plan --adopt` and then "
                "`labslurm install --adopt`. Else remove that Slurm, or leave the host out of the inventory.",
                tuple(traces[:4]),
            )


def slurm_packages(host: HostFacts) -> list[str]:
    return sorted(filter(_SLURM_PACKAGE.fullmatch, host.packages))


def _foreign_slurm(host: HostFacts, builds_dir: str) -> list[str]:
    traces = [] if SET_ASIDE in host.stamped else [f"package {name}" for name in slurm_packages(host)]
    if host.membership:
        return traces + [path for path in host.slurm_programs if not path.startswith(f"{builds_dir}/")]
    units = [f"unit {unit}.service" for unit in ("slurmctld", "slurmd") if host.units[unit].exists]
    return [*traces, *host.slurm_programs, *host.slurm_confs, *units]


def check_ids(facts: Facts, ids: Mapping[str, AccountIds], renumber: bool) -> Iterator[Finding]:
    for name, host in facts.items():
        for account, wanted in ids.items():
            if taken := holders(account, wanted, host.accounts):
                yield Finding(
                    "id-taken",
                    (name,),
                    f"{account} needs the same ids on every host, but {' and '.join(taken)}",
                    "Give that account another id with usermod and groupmod; labslurm never touches it. "
                    f"Before the first install, ids.{account} in labslurm.yml can name a free id instead.",
                )
            elif differs(account, wanted, host.accounts) and not renumber:
                found = f"{host.accounts.uids.get(account, '-')}:{host.accounts.gids.get(account, '-')}"
                yield Finding(
                    "id-differs",
                    (name,),
                    f"its {account} account has the ids {found}, but the cluster's are {wanted.uid}:{wanted.gid}",
                    "Pass --renumber to change that account and its files.",
                )


def check_addresses(addresses: Mapping[str, str | None], network: object) -> Iterator[Finding]:
    sharing = defaultdict(list)
    for name, address in addresses.items():
        sharing[address].append(name)
    for address, names in sharing.items():
        if address is None:
            yield Finding(
                "no-address",
                tuple(names),
                f"it has no IPv4 address in {network}" if network else "it has no IPv4 address of its own",
                "Check `network` in labslurm.yml, and that the inventory does not name one machine twice.",
            )
        elif len(names) > 1:
            cause = f"they share the address {address}"
            yield Finding("same-address", tuple(names), cause, "Name each machine once in the inventory.")


def check_host_key_policy(connections: Mapping[str, Connection]) -> Iterator[Finding]:
    for name, connection in connections.items():
        if re.search(r"StrictHostKeyChecking[= ]+(no|off)", " ".join(connection.ssh_options), re.IGNORECASE):
            yield Finding(
                "host-keys-unchecked",
                (name,),
                "the inventory turns off the checking of SSH host keys",
                "Remove StrictHostKeyChecking from its SSH options, and run `labslurm trust`.",
                severity="warning",
            )
