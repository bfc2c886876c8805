"""`labslurm rotate-key`: a new munge key on every host, under running jobs."""

import secrets
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.munge import INVALID
from labslurm.checks.test_jobs import TestResult, require_passed
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record, Rotation
from labslurm.cluster.upgrades import upgrades_of
from labslurm.engine.change import Outcome
from labslurm.engine.contact import Contact, save_record
from labslurm.engine.context import Context, author, now
from labslurm.engine.presence import gather_hosts, members, powered_down, why_away
from labslurm.engine.slurmd_timeout import require_unedited
from labslurm.engine.verifier import Verifier, choose_user
from labslurm.engine.workflow import Workflow
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.phases import key_switch
from labslurm.phases.containers import check_containers
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.transport.session import Session
from labslurm.workflows.waking import wake_powered_down


@dataclass(kw_only=True)
class KeyRotation(Context):
    contact: Contact
    record: Record
    verify_as: str | None
    situation: Situation = field(init=False)
    old_credential: str | None = field(default=None, repr=False)
    outcome: Outcome = field(init=False)

    @property
    def resumes(self) -> bool:
        return self.contact.record.rotation is not None

    @property
    def controller(self) -> Session:
        return self.pool[self.contact.controller]

    @property
    def away(self) -> dict[str, str]:
        """With why."""
        counted_on = {*members(self.situation), *powered_down(self.situation)}
        return {name: why_away(self.situation, name) for name in self.record.hosts if name not in counted_on}


def rotate_key(ctx: KeyRotation, confirm: Callable[[KeyRotation], None]) -> Outcome:
    workflow = Workflow[KeyRotation](
        before=(check_controller, check_hosts, confirm),
        change=(wake_nodes, hold_back_jobs, commit_to_new_key, switch_to_new_key, verify_new_key),
    )
    return workflow.run(ctx).outcome


def check_controller(ctx: KeyRotation) -> None:
    if upgrades_of(ctx.record).underway:
        remedy = "Finish it with `labslurm upgrade --yes`."
        raise LabslurmError("an upgrade was interrupted (nothing was changed)", remedy)
    require_unedited(ctx.controller, ctx.record)
    if ctx.resumes and ctx.controller.run("systemctl", "start", "munge", "slurmctld", timeout=120).ok:
        poll(lambda: slurm.answers(ctx.controller), 30)
    slurm.require_answer(ctx.controller)


def check_hosts(ctx: KeyRotation) -> None:
    record, ctx.situation = ctx.record, gather_hosts(ctx, ctx.contact)
    refuse_faults(
        [
            *key_switch.check_away(record, ctx.away, key_switch.read_launches(ctx.controller)),
            *check_outside_slurmdbd(record),
        ]
    )
    refuse_faults(() if ctx.resumes else check_containers(ctx, ctx.situation.facts, [record.controller]))
    if ctx.verify_as:
        choose_user(ctx, members(ctx.situation), ctx.verify_as, "")


def wake_nodes(ctx: KeyRotation) -> None:
    ctx.situation = wake_powered_down(ctx, ctx.contact, ctx.situation)


def hold_back_jobs(ctx: KeyRotation) -> None:
    key_switch.stop_launches(ctx, ctx.record, members(ctx.situation), keys_agree=not ctx.resumes)


def commit_to_new_key(ctx: KeyRotation) -> None:
    """It takes one write. From then on any change finishes the rotation first."""
    if ctx.resumes:
        return
    ctx.old_credential = ctx.controller.check_output("munge", "--no-input", "--ttl=3600")
    record, old = ctx.record, ctx.controller.read(paths.MASTER_MUNGE_KEY) or b""
    behind = tuple(name for name, host in record.hosts.items() if host.behind)
    rotation = Rotation(old_key_digest=key_switch.key_digest(old), behind_before=behind)
    record = record.but(key_id=secrets.token_hex(8), rotation=rotation).with_hosts(record.hosts, behind=True)
    ctx.record = record.with_generation(now(), author(), "rotate-key", ("a new munge key",))
    save_record(ctx, record.controller, ctx.record)


def switch_to_new_key(ctx: KeyRotation) -> None:
    present, rotation = members(ctx.situation), ctx.record.rotation
    key_switch.switch_keys(ctx, ctx.record, present)
    ctx.record = ctx.record.with_hosts(set(present) - set(rotation.behind_before if rotation else ()), behind=False)
    save_record(ctx, ctx.record.controller, ctx.record)


def verify_new_key(ctx: KeyRotation) -> None:
    tests = tuple(_verify(ctx, ctx.record, members(ctx.situation), ctx.verify_as, ctx.old_credential))
    record = ctx.record.but(rotation=None)
    save_record(ctx, record.controller, record)
    if behind := [name for name, host in record.hosts.items() if host.behind]:
        ctx.report.warn(f"{fold(behind)} is behind, and catches up on the next `labslurm install` that reaches it.")
    ctx.outcome = Outcome(True, False, record, cluster_of(record), slurm.read_state(ctx.controller), tests)


def check_outside_slurmdbd(record: Record) -> Iterator[Finding]:
    """A slurmdbd of the lab's own shares the key, unless AccountingStoragePass names a second munged for it."""
    given = {key.lower(): value for key, value in record.config.slurm.settings.items() if value}
    if "slurmdbd" not in given.get("accountingstoragetype", "") or "accountingstoragepass" in given:
        return
    inside = {"localhost", "127.0.0.1"}
    for name, host in record.hosts.items():
        inside |= {it.lower() for it in (name, host.inventory_name, host.address, host.hostname, host.fqdn) if it}
    for key in ("accountingstoragehost", "accountingstoragebackuphost"):
        if (server := given.get(key, "localhost")).lower() not in inside:
            cause = f"slurmdbd runs on {server}, which is outside the cluster and would not get the new key"
            remedy = "Put that host under [login] in the inventory and run `labslurm install` first."
            yield Finding("slurmdbd-outside", (), cause, remedy)


def _verify(
    ctx: Context, record: Record, present: Collection[str], user: str | None, old_credential: str | None
) -> list[TestResult]:
    def refuses_old_key(session: Session) -> TestResult:
        claim, decoded = "munge refuses the old key", session.run("unmunge", "--no-output", stdin=old_credential or "")
        if decoded.code == INVALID:
            return TestResult(claim, (session.name,), "passed")
        return TestResult(
            claim, (session.name,), "failed", "it does not; see whether /etc/default/munge names another key"
        )

    verifier = Verifier(ctx, record, cluster_of(record), present, user, ends_change=True)
    with ctx.report.phase("Verifying with real jobs") as phase:
        tests = verifier.verify_hosts(present)
        tests += ctx.pool.each(present, refuses_old_key).values() if old_credential else ()
        states = slurm.read_nodes(verifier.controller)
        nodes = [name for name in record.nodes if name in present]
        out = [name for name in nodes if states[name].out_of_service]
        tests += [
            TestResult("runs jobs", (name,), "not tested", f"out of service: {states[name].reason}") for name in out
        ]
        tests += verifier.verify_nodes([name for name in nodes if name not in out], phase)
        require_passed(tests)
    return tests
