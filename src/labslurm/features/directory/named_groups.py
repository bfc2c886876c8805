"""Whether the groups that labslurm.yml names exist. Slurm and PAM take a misspelt one for a group without members."""

import shlex
from collections.abc import Collection, Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.config.spelling import nearest
from labslurm.engine.context import Context
from labslurm.features.directory import client, server
from labslurm.features.directory.backends import DirectoryBackend
from labslurm.features.directory.ldap import DirectoryError, connect_any
from labslurm.features.directory.source import EVERYONE, LOCKED, Source
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

ADMINS, LOGINS = "access.admin_groups", "directory.allow_groups"
_MOST_COMPARED = 5000
# A key of labslurm.yml, and a group in it.
Use = tuple[str, str]


def uses_of(config: Config) -> list[Use]:
    keys = {f"partitions.{name}.allow_groups": partition.allow_groups for name, partition in config.partitions.items()}
    keys |= {ADMINS: config.access.admin_groups, LOGINS: config.directory.allow_groups if config.directory else ()}
    return [(key, group) for key, groups in keys.items() for group in groups if group != "ALL"]


def new_uses(before: Record, after: Config) -> list[Use]:
    """A group that has gone since it was named is for `doctor`, and holds up no repair."""
    old, new = (it.directory and (it.directory.type, it.directory.base) for it in (before.config, after))
    settled = uses_of(before.config) if before.installed and old == new else []
    return [use for use in uses_of(after) if use not in settled]


def _unknown_on_hosts(ctx: Context, situation: Situation, uses: Collection[Use], ask_our_sssd: bool) -> list[Use]:
    """slurmctld looks a partition's groups up on the controller, and each node its administrators'."""

    def knows(group: str, host: str) -> bool:
        facts = situation.facts[host]
        may_ask = ask_our_sssd or client.ROLE not in facts.stamped
        return group in facts.accounts.gids or (may_ask and ctx.pool[host].run("getent", "group", "--", group).ok)

    def is_known(key: str, group: str) -> bool:
        if key == ADMINS:
            return any(knows(name, host) for host in situation.facts for name in {group, group.lower()})
        return situation.controller not in situation.facts or knows(group, situation.controller)

    return [use for use in uses if not is_known(*use)]


def check_installed(ctx: Context, situation: Situation) -> Iterator[Finding]:
    """For a cluster whose directory, if it has one, answers."""
    config = situation.record.config
    uses = [use for use in uses_of(config) if use[0] != LOGINS]
    for use in _unknown_on_hosts(ctx, situation, uses, ask_our_sssd=True):
        yield missing(use, _local_groups(situation), config)


def check_new(
    ctx: Context, situation: Situation, config: Config, source: Source | None, directory_answers: bool
) -> Iterator[Finding]:
    uses = new_uses(situation.record, config)
    is_managed = source is not None and source.kind == "managed"
    made = {EVERYONE, LOCKED, *source.allowed} if source and is_managed else set()
    doubtful = _unknown_on_hosts(
        ctx, situation, [use for use in uses if use[1] not in made and use[0] != LOGINS], False
    )
    # The preflight of an outside directory looks for these itself.
    to_make = [use for use in uses if use[0] == LOGINS and is_managed]
    if not doubtful and not to_make:
        return
    controller, theirs = ctx.pool[situation.controller], set[str]()
    before = situation.record.config.directory
    if is_managed and not (situation.record.installed and before and before.type == "managed"):
        if controller.run("test", "-e", f"{server.DATA}/data.mdb").ok:
            return  # Its earlier groups come back once it runs again.
    elif source:
        found = _ask(controller, source, [group for _, group in (*doubtful, *to_make)]) if directory_answers else None
        if found is None:
            yield from map(_unchecked, doubtful)
            return
        present, theirs = found
        doubtful = [use for use in doubtful if use[1] not in present]
        # It would be made, empty, and shut out all who were meant.
        doubtful += [use for use in to_make if use[1] not in present and nearest(use[1], theirs, 0.8)]
    for use in doubtful:
        yield missing(use, {*_local_groups(situation), *theirs, *made} - {use[1]}, config)


def _ask(controller: Session, source: Source, groups: Collection[str]) -> tuple[set[str], set[str]] | None:
    """Which of these the directory has, and names to compare the others with. None if it does not answer."""
    try:
        with connect_any(controller, source) as ldap:
            present = set(filter(DirectoryBackend(ldap, source).find_group, groups))
            if present == set(groups):
                return present, set()
            entries = ldap.search(source.is_group, source.group_name, most=_MOST_COMPARED)
            return present, {entry.one(source.group_name) for entry in entries}
    except DirectoryError:
        return None


def _local_groups(situation: Situation) -> Mapping[str, int]:
    return {name: gid for facts in situation.facts.values() for name, gid in facts.accounts.gids.items()}


def missing(use: Use, known: Collection[str], config: Config) -> Finding:
    key, group = use
    make = f"make the group on {'the nodes' if key == ADMINS else 'the controller'}"
    if config.directory and config.directory.type == "managed":
        make = f"run `labslurm group add {shlex.quote(group)}` on a cluster that has the directory"
    elif config.directory:
        make = "have the directory's administrators add it"
    if group in known:
        return Finding("group-unknown", (), f"{key} names {group}, which the controller lacks", f"First {make}.")
    guess = f" Did you mean {meant}?" if (meant := nearest(group, known)) else ""
    cause = f"{key} names the group {group}, which does not exist"
    return Finding("group-unknown", (), cause, f"Correct labslurm.yml, or first {make}.{guess}")


def _unchecked(use: Use) -> Finding:
    cause = f"{use[0]} names the group {use[1]}, which cannot be looked up while the directory does not answer"
    return Finding(
        "group-unchecked", (), cause, "See `labslurm doctor`, and run this again when the directory is back."
    )
