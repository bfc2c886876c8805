"""Comparing the hosts' own users with each other and with the directory's, before a change."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from labslurm.checks.accounts import CONFLICTS, check_accounts, listed
from labslurm.checks.finding import Finding
from labslurm.cluster.owners import Lab, Namesakes, human_groups, human_users, missing_users
from labslurm.config.model import Config
from labslurm.engine.context import Context
from labslurm.facts.accounts import KINDS, Accounts, Kind, parse_ids
from labslurm.features.directory import client
from labslurm.features.directory.source import Source
from labslurm.hostlist import fold
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

_ALWAYS_REFUSED = ("install", "plan", "add-node")


def local_uids(situation: Situation) -> dict[str, Accounts]:
    return {host: facts.accounts for host, facts in situation.facts.items()}


def gather_lab(
    ctx: Context, situation: Situation, hosts: Mapping[str, Accounts], namesakes: Namesakes, also: Collection[int] = ()
) -> Lab:
    """A host may know names and numbers, and those in `also`, from a directory that is not ours."""
    logins = {host: ctx.pool[host].user for host in hosts}
    theirs = {
        "uid": {it for accounts in hosts.values() for it in human_users(accounts).items()},
        "gid": {it for host, accounts in hosts.items() for it in human_groups(accounts, logins[host], {}).items()},
    }

    def elsewhere(session: Session) -> dict[Kind, dict[str, int]]:
        found: dict[Kind, dict[str, int]] = {}
        for kind, database in zip(KINDS, ("passwd", "group"), strict=True):
            here = situation.facts[session.name].accounts.ids(kind)
            keys = {key for entry in theirs[kind] for key in entry}.union(also) - {*here, *here.values()}
            answer = session.run("getent", database, "--", *sorted(map(str, keys)), timeout=120).stdout if keys else ""
            found[kind] = {name: number for name, number in parse_ids(answer).items() if name not in here}
        return found

    answers = ctx.pool.each([host for host in hosts if client.ROLE not in situation.facts[host].stamped], elsewhere)
    foreign = {kind: {name: it for found in answers.values() for name, it in found[kind].items()} for kind in KINDS}
    known = {host: {*namesakes.get("uid", ()), *answers.get(host, {}).get("uid", ())} for host in hosts}
    return Lab(hosts, logins, {kind: {**foreign[kind], **namesakes.get(kind, {})} for kind in KINDS}, known)


def check_local_users(
    ctx: Context, situation: Situation, source: Source | None, namesakes: Namesakes
) -> Iterator[Finding]:
    lab = gather_lab(ctx, situation, local_uids(situation), namesakes)
    yield from check_accounts(lab.hosts, lab.logins, lab.namesakes)
    if missing := [f"{name}: not on {fold(hosts)}" for name, hosts in missing_users(lab).items()]:
        remedy = "Run `labslurm user align`, or set `directory: {type: managed}` and run `labslurm user import`."
        if source:
            is_ours = source.kind == "managed"
            remedy = "Run `labslurm user import`." if is_ours else "Have them use the directory's accounts."
        cause = "local users are missing on hosts, where their jobs fail"
        yield Finding("user-missing", (), cause, remedy, listed(missing), "warning")


def check_between_hosts(ctx: Context, situation: Situation) -> Iterator[Finding]:
    """All that can be said while the directory does not answer."""
    return check_accounts(local_uids(situation), {host: ctx.pool[host].user for host in situation.facts}, {})


def judged(ctx: Context, situation: Situation, options: ChangeOptions, findings: Iterable[Finding]) -> list[Finding]:
    """The findings, with each conflict of ids as this command must take it."""
    remedy = f"Run `{align_command(ctx, situation, options)}`, which shows what it would renumber and asks."
    logins = {host: ctx.pool[host].user for host in situation.facts}
    refuses = refuses_conflicts(situation, options, logins)
    if refuses and not refuses_conflicts(situation, ChangeOptions("refresh-gres"), logins):
        remedy += " Until it can, `labslurm refresh-gres` makes the repairs and changes that `install` would."
    return [
        replace(it, remedy=remedy, severity="fault" if refuses else "warning") if it.id in CONFLICTS else it
        for it in findings
    ]


def refuses_conflicts(situation: Situation, options: ChangeOptions, logins: Mapping[str, str]) -> bool:
    """A cluster that already has a conflict can be repaired, shrunk and upgraded, but nothing may spread it."""
    record = situation.record
    members = {name: it.accounts for name, it in situation.facts.items() if it.membership and name in record.hosts}
    newcomers = situation.facts.keys() - members.keys() - options.remove
    if not record.installed or newcomers - {situation.controller}:
        return True
    if newcomers:
        # A restore. The new controller can be aligned at once, unless the nodes disagree among themselves.
        return not any(check_accounts(members, logins, {}))
    if not _sharing(situation.config) <= _sharing(record.config):
        return True
    # `user align` needs the queue, so a controller that is down is started first.
    return options.command in _ALWAYS_REFUSED and situation.slurm is not None


def _sharing(config: Config) -> set[object]:
    """What makes one host's numbers count on another, beyond jobs."""
    directory = [(config.directory.type, config.directory.base)] if config.directory else []
    return {*directory, *(folder.path for folder in config.storage.shared)}


def align_command(ctx: Context, situation: Situation, options: ChangeOptions) -> str:
    """For the same hosts as this run, reached in the same way."""
    spec, access, words = ctx.spec, ctx.spec.access, ["labslurm", "user", "align"]
    inventory = spec.inventory.path
    valued = [
        ("--inventory", inventory.resolve() != Path("hosts.ini").resolve() and inventory),
        ("--config", spec.config_path != inventory.parent / "labslurm.yml" and spec.config_path),
        ("--user", access.user),
        ("--private-key", access.key_file),
        *(("--vault-password-file", file) for file in access.vault_password_files),
        ("--skip", options.skip and fold(options.skip)),
    ]
    # add-node has put its host last, and has not yet written it into the inventory.
    added = [host for name, host in situation.hosts.items() if name not in situation.record.hosts]
    for host in added[-1:] if options.command == "add-node" else ():
        valued += [
            ("--new-node", host.name),
            ("--address", host.connection.address != host.name and host.connection.address),
        ]
    asked = (("-k", access.password), ("-K", access.become_password), ("-J", access.vault_password))
    words += [word for flag, value in valued if value for word in (flag, str(value))]
    return shlex.join([*words, *(flag for flag, secret in asked if secret is not None)])
