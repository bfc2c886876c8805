"""`labslurm user remove` and `group remove`. The entry goes last, so the same command finishes an interrupted one."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from labslurm import slurm
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.errors import InputError, LabslurmError
from labslurm.features.directory.homes import Home, account_of
from labslurm.features.directory.import_plan import NO_LOGIN
from labslurm.features.directory.named_groups import uses_of
from labslurm.features.directory.source import EVERYONE, FIRST_ID, LOCKED
from labslurm.features.directory.users import UserManager
from labslurm.hostlist import fold
from labslurm.polling import poll
from labslurm.slurm import database
from labslurm.transport.session import Session

# A user's service manager stays for a while after their last logout.
_IDLE = {"systemd", "(sd-pam)"}
_ENROLLED = "/run/labslurm-enrol/known"


@dataclass(frozen=True)
class Removed:
    name: str
    uid: int | None
    homes: dict[str, list[str]]  # the hosts that have each folder
    local_accounts: list[str]  # the hosts where one stays, closed


def remove_user(manager: UserManager, name: str, from_domain: bool) -> Removed:
    ctx, backend = manager.ctx, manager.backend
    entry, name = backend.user(name), backend.spelt(name)
    if backend.source.kind == "ad" and not from_domain:
        raise InputError(
            f"this would delete {name} from the whole AD domain, for good",
            "Pass --from-domain. To keep them only off the cluster, use `labslurm group remove-member`.",
        )
    manager.refuse_own_account(name)
    accounts = ctx.pool.each(manager.local, partial(account_of, name))
    uid = entry.number("uidNumber") if backend.source.config.ids != "mapped" else _mapped_uid(manager, name, accounts)
    local = [host for host, on_host in manager.local.items() if uid and on_host.uids.get(name) == uid]
    if manager.away and backend.source.kind == "managed" and (local or (uid or 0) < FIRST_ID):
        raise LabslurmError(
            f"{fold(manager.away)} cannot be reached, and may have a local account of {name} (nothing was changed)",
            f"Bring it back, then run this again. Until then, `labslurm user lock {name}` closes the other hosts.",
        )
    theirs = {host: account.path for host, account in accounts.items() if account and account.uid == uid}
    refuse_faults([*_check_jobs(manager, name), *_check_processes(manager, name, uid)])
    homes: dict[str, list[str]] = {}
    for host, kept in ctx.pool.each(theirs, lambda it: it.run("test", "-d", theirs[it.name]).ok).items():
        if kept:
            homes.setdefault(theirs[host], []).append(host)

    manager.ids.save()
    # A local account stays, or useradd would give its uid to the next person.
    ctx.pool.each(local, lambda session: session.check_output("usermod", "-e", "1", "-s", NO_LOGIN, "--", name))
    ctx.pool.each(theirs, partial(_forget, name))
    if manager.record.config.accounting.enabled:
        _leave_accounting(ctx.pool[manager.record.controller], name)
    backend.remove_user(name)
    manager.show(lambda session: name in manager.local[session.name].uids or account_of(name, session) is None)
    return Removed(name, uid, homes, local)


def _mapped_uid(manager: UserManager, name: str, accounts: dict[str, Home | None]) -> int | None:
    return next((it.uid for host, it in accounts.items() if it and name not in manager.local[host].uids), None)


def _check_jobs(manager: UserManager, name: str) -> Iterator[Finding]:
    controller = manager.ctx.pool[manager.record.controller]
    slurm.require_answer(controller)
    if jobs := [str(job) for job in slurm.read_state(controller).jobs if job.user == name]:
        remedy = f"Let them end, or run `scancel --user={name}`. `labslurm user lock {name}` stops new logins."
        yield Finding("user-has-jobs", (), f"{name} has jobs that run or wait", remedy, tuple(jobs[:10]))


def _check_processes(manager: UserManager, name: str, uid: int | None) -> Iterator[Finding]:
    def programs(session: Session) -> set[str]:
        return set(session.run("ps", "-U", str(uid), "-o", "comm=").stdout.splitlines()) - _IDLE

    for host, running in manager.ctx.pool.each(manager.local if uid else (), programs).items():
        if running:
            remedy = f"Let them finish, or end them there with `pkill -U {uid}`."
            cause = f"{name} is logged in, or has programs running"
            yield Finding("user-has-processes", (host,), cause, remedy, (", ".join(sorted(running)[:10]),))


def _forget(name: str, session: Session) -> None:
    """What goes by the name, and so would pass to a later user of that name."""
    session.run("loginctl", "disable-linger", "--", name)
    session.run("rm", "-f", "--", f"{_ENROLLED}/{name}")


def _leave_accounting(controller: Session, name: str) -> None:
    """Their limits and rights go, and the history of their jobs stays."""
    if database.read_rules(controller) is None:
        cause = f"{controller.name}: the accounting database does not answer"
        raise LabslurmError(cause, "Run `labslurm install`, which starts it, and then this again.")
    # Only a name that the database lists is put in a command, where commas and quotes are syntax.
    if name in controller.check_output(*database.SHOW, "users", "format=user").splitlines():
        delete = (*database.CHANGE, "delete", "user", f"name={name}")
        # It refuses while they have a job, and hears of a job's end some seconds after slurmctld.
        if not poll(lambda: controller.run(*delete, timeout=120).ok, 20):
            controller.check_output(*delete, timeout=120)


def remove_group(manager: UserManager, name: str, from_domain: bool) -> None:
    """Its gid is never given out again, so only a group that nothing depends on may go."""
    backend = manager.backend
    entry, name = backend.group(name), backend.spelt(name)
    if backend.source.kind == "managed" and name in (EVERYONE, LOCKED):
        raise InputError(f"{name} is a group that labslurm needs", "Leave it.")
    if keys := [key for key, group in uses_of(manager.record.config) if backend.spelt(group) == name]:
        raise InputError(f"{keys[0]} names {name}", "Take it out of labslurm.yml, and run `labslurm install` first.")
    gid = entry.one("gidNumber")
    if gid and (owners := backend.with_primary_gid(gid, backend.source.user_name)):
        owner = owners[0].one(backend.source.user_name)
        raise InputError(f"{name} is the primary group of {owner}", "A user's own group goes with `user remove`.")
    if members := next(group.members for group in backend.listing()[1] if group.name == name):
        command = shlex.join(["labslurm", "group", "remove-member", name, *members])
        raise InputError(f"{name} has members, who would lose its files", f"To go on, first run `{command}`.")
    if backend.source.kind == "ad" and not from_domain:
        raise InputError(f"this would delete {name} from the whole AD domain, for good", "Pass --from-domain.")
    manager.ids.save()
    backend.ldap.delete(entry.dn)
    manager.show(lambda it: name in manager.local[it.name].gids or not it.run("getent", "group", "--", name).ok)
