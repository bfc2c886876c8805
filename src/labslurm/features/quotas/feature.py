"""Disk quotas."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from labslurm.catalog.digests import dependencies_digest
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.config import sizes
from labslurm.config.workspace import UNLIMITED, Quota
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.facts.text import printable
from labslurm.features.quotas.filesystems import Filesystem, check_filesystems, read_filesystems
from labslurm.onhost import quota_usage
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE, SERVICE = "quotas", "labslurm-quotas"
MAIL_ROLE, TIMER = "quota_mail", "labslurm-quota-mail.timer"
_PROGRAMS, _UNITS = "/usr/local/libexec/labslurm", "/etc/systemd/system"
_KEEPER = f"{_PROGRAMS}/keep-quotas"
_CODE = tuple(f"{_PROGRAMS}/onhost/quota_{name}.py" for name in ("keeper", "kernel", "policy", "usage"))


@dataclass(frozen=True)
class Seen:
    filesystems: Mapping[str, Filesystem]
    uids: Mapping[str, int | None]  # of the users with an exception


def _off(role: str) -> dict[str, bool]:
    return {f"{role}_enabled": False}


class QuotasFeature(Feature):
    name = "quotas"
    roles = (Role(ROLE, off=_off(ROLE), reloads_systemd="not for new settings"), Role(MAIL_ROLE, off=_off(MAIL_ROLE)))
    needs = ("storage",)

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        storage = situation.config.storage
        names = (session.name.lower(), situation.hosts[session.name].name.lower())
        if not storage.quotas or (storage.server or situation.controller).lower() not in names:
            return None
        users = sorted({name for quota in storage.quotas.values() for name in quota.users})
        answers = {name: session.run("id", "-u", "--", name).stdout.strip() for name in users}
        uids = {name: int(uid) if uid.isdecimal() else None for name, uid in answers.items()}
        return Seen(read_filesystems(session, list(storage.quotas)), uids)

    def _check(self, situation: Situation) -> Iterator[Finding]:
        for host, seen in situation.seen.get(self.name, {}).items():
            yield from check_filesystems(host, seen.filesystems)
            if unknown := [name for name, uid in seen.uids.items() if uid is None]:
                cause = f"storage.quotas makes an exception for {', '.join(unknown)}, but there is no such user"
                remedy = "Correct the name in labslurm.yml, or add the user, who then gets that limit."
                yield Finding("quota-user-unknown", (host,), cause, remedy, severity="warning")

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        return record, list(self._check(situation))

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        config, stamped = record.config, situation.facts[host].stamped
        if config.storage.quotas and host == record.file_server:
            yield _keeper_task(record, host)
        elif ROLE in stamped:
            yield Task(host, ROLE, _off(ROLE), undoes=True)
        if config.storage.quotas and config.notify.mail and host == record.controller:
            yield _mail_task(record, host)
        elif MAIL_ROLE in stamped:
            yield Task(host, MAIL_ROLE, _off(MAIL_ROLE), undoes=True)

    @at("planned")
    def explain(self, ctx: Change) -> None:
        quotas, before = ctx.record.config.storage.quotas, ctx.situation.record.config.storage.quotas
        seen = ctx.situation.seen.get(self.name, {}).get(ctx.record.file_server)
        changed = {folder: quota for folder, quota in quotas.items() if quota != before.get(folder)}
        for folder, quota in changed.items():
            ctx.add_to_plan(explanation(folder, quota, seen.filesystems.get(folder) if seen else None))
        if changed and not ctx.record.config.notify.mail:
            ctx.add_to_plan("Without notify.mail, nobody is warned before reaching a quota")
        for folder in sorted(before.keys() - quotas.keys()):
            ctx.add_to_plan(f"{folder}: the quotas that labslurm set are lifted")

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        record = verifier.record
        if not (record.config.storage.quotas and record.file_server in names):
            return
        server = verifier.ctx.pool[record.file_server]
        for folder, filesystem in read_filesystems(server, list(record.config.storage.quotas)).items():
            claim, hosts = f"a user cannot write beyond a quota in {folder}", (server.name,)
            if filesystem.state != "enforcing":
                # It waits for a reboot, which must not undo a change or keep a node drained.
                result = TestResult(claim, hosts, "failed", "its file system has no quotas; see `labslurm doctor`")
                yield replace(result, result="not tested") if verifier.ends_change else result
            elif not server.run("systemctl", "is-active", SERVICE).ok:
                yield TestResult(claim, hosts, "failed", f"{SERVICE}.service is not running, so new users get none")
            else:
                output = server.run(_KEEPER, "check", folder, timeout=90)
                yield TestResult(claim, hosts, "passed" if output.ok else "failed", "; ".join(output.last_lines(1)))

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        for finding in self._check(situation):
            yield replace(finding, severity="fault") if finding.id == "quota-not-enforced" else finding
        for host, seen in situation.seen.get(self.name, {}).items():
            for folder, quota in situation.config.storage.quotas.items():
                if quota.users and seen.filesystems[folder].state == "enforcing":
                    usage = quota_usage.decode(ctx.pool[host].read(f"{folder}/{quota_usage.NAME}") or b"")
                    yield from check_exceptions(host, folder, quota, seen, usage)


def check_exceptions(
    host: str, folder: str, quota: Quota, seen: Seen, usage: quota_usage.Usage | None
) -> Iterator[Finding]:
    by_hand = {uid for uid, use in usage.users.items() if use.by_hand} if usage else set()
    for name in quota.users:
        if seen.uids[name] in by_hand:
            cause = f"{name} has a quota in {folder} that was set by hand, and it counts instead of storage.quotas"
            remedy = f"To end it, run `setquota -u {name} 0 0 0 0 {seen.filesystems[folder].mount_point}` there."
            yield Finding("quota-set-by-hand", (host,), cause, printable(remedy), severity="warning")


def explanation(folder: str, quota: Quota, filesystem: Filesystem | None) -> str:
    wider = f", counted over all of {printable(filesystem.mount_point)}" if filesystem else ""
    wider = wider if filesystem and filesystem.mount_point != folder else ""
    limit = "any amount" if quota.limit == UNLIMITED else quota.limit
    grace = f"has {quota.grace_days} days to make room" if quota.grace_days else "can write no more, even in a job"
    exceptions = f" (exceptions: {len(quota.users)})" if quota.users else ""
    return f"{folder}: each user may keep {limit}{exceptions}{wider}. Whoever is above a new limit {grace}"


def _bytes(limit: str) -> int:
    return 0 if limit == UNLIMITED else sizes.megabytes(limit) * 2**20


def _keeper_task(record: Record, host: str) -> Task:
    folders = {
        folder: {
            **quota.model_dump(),
            "limit": _bytes(quota.limit),
            "users": {name: _bytes(limit) for name, limit in quota.users.items()},
        }
        for folder, quota in record.config.storage.quotas.items()
    }
    return Task(
        host,
        ROLE,
        {f"{ROLE}_folders": folders, f"{ROLE}_services": sorted(ids.uid for ids in record.ids.values())},
        watched=(_KEEPER, f"/etc/{SERVICE}.json", f"{_UNITS}/{SERVICE}.service", *_CODE),
        enables=(SERVICE,),
        service=SERVICE,
        depends_on=(dependencies_digest(ROLE),),  # The service holds the package onhost in memory.
        needs_test=True,
    )


def _mail_task(record: Record, host: str) -> Task:
    variables = {
        f"{MAIL_ROLE}_cluster": record.config.cluster,
        f"{MAIL_ROLE}_folders": list(record.config.storage.quotas),
    }
    units = (f"{_UNITS}/{TIMER}", f"{_UNITS}/{TIMER.replace('.timer', '.service')}")
    watched = (f"{_PROGRAMS}/mail-quotas", f"{_PROGRAMS}/onhost/quota_mail.py", *units)
    return Task(host, MAIL_ROLE, variables, watched=watched, enables=(TIMER,), service=TIMER)
