"""`access.ssh_needs_job`: pam_slurm_adopt on the compute nodes that are not login hosts."""

from collections.abc import Iterable
from dataclasses import dataclass

from labslurm.checks.finding import Finding
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine import sshd
from labslurm.engine.apply import removing
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.login_guard import apply_guarded
from labslurm.facts.host import HostFacts
from labslurm.features.access import pam
from labslurm.features.access.rules import admin_groups, own_groups, ssh_needs_job
from labslurm.plan.model import Todo
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section
from labslurm.transport.session import Session

ROLE = "ssh_needs_job"
_OFF = {"ssh_needs_job_enabled": False}
_FILES = (pam.SSHD, pam.ACCOUNT, pam.SESSION)


@dataclass(frozen=True)
class Seen:
    account: str
    account_groups: frozenset[str]
    sshd: dict[str, str]
    stack: str


class AccessFeature(Feature):
    name = "access"
    roles = (Role(ROLE),)
    needs = ("directory",)

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        host = situation.hosts[session.name]
        wanted = situation.config.access.ssh_needs_job and host.is_compute and not host.is_login
        if not wanted and ROLE not in facts.stamped:
            return None
        stack = (session.read(pam.SSHD) or b"").decode(errors="replace")
        return Seen(session.user, own_groups(session), sshd.effective_settings(session), stack)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        findings: list[Finding] = []
        for host, seen in situation.seen.get(self.name, {}).items():
            if ssh_needs_job(record, host):
                findings += sshd.check_uses_pam(host, seen.sshd)
                if misfit := pam.misfit(seen.stack):
                    remedy = "Bring it back to the shape that openssh-server ships."
                    findings.append(Finding("pam-misfit", (host,), f"{pam.SSHD} {misfit}", remedy))
        if record.config.access.ssh_needs_job and not any(ssh_needs_job(record, host) for host in record.hosts):
            cause = "access.ssh_needs_job has no effect, as every compute node is a login host"
            findings.append(Finding("access-no-node", (), cause, "Take nodes out of [login].", severity="warning"))
        return record, findings

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        if config.access.ssh_needs_job:
            reasons = {"PrologFlags": "Each job gets a step that its owner's SSH sessions can join."}
            yield Section("SSH to a node needs a job there", {"PrologFlags": "Contain"}, reasons)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        seen: Seen | None = situation.seen.get(self.name, {}).get(host)
        if seen and ssh_needs_job(record, host):
            groups = admin_groups(record)
            # Named only where it must be, so that two administrators get the same plan.
            users = sorted({"root", *([] if seen.account_groups & set(groups) else [seen.account])})
            variables = {
                "ssh_needs_job_account_lines": pam.account_lines(record.prefix, host, users, groups),
                "ssh_needs_job_logind_condition": pam.logind_condition(users, groups),
            }
            yield Task(host, ROLE, variables, watched=(*_FILES, pam.COMMON_SESSION), stage="own")
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, stage="own", undoes=True)

    @at("started")
    def set_logins(self, ctx: Change) -> None:
        todos = {todo.task.host: todo for todo in ctx.todos(ROLE)}
        # Other roles of this run may have changed common-session, of which ours holds a copy.
        stale = {todo.task.host for todo in ctx.todos("sssd_client", "packages")}
        for task in ctx.proposal.target.tasks:
            if task.role == ROLE and task.host in stale:
                todos.setdefault(task.host, Todo(task, "PAM may have changed"))
        apply_guarded(ctx, ctx.record, "Setting who may SSH to nodes", list(todos.values()), _FILES)

    def remove(self, ctx: Context, removal: Removal) -> Iterable[Task]:
        todos = removing(Task(host, ROLE, _OFF) for host in removal.having(ROLE))
        apply_guarded(ctx, removal.record, "Opening SSH to users without a job", todos, _FILES)
        return ()
