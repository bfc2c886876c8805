"""`labslurm rotate-key`: a new munge key on every host, under running jobs."""

import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.munge import INVALID
from labslurm.checks.test_jobs import TestResult, require_passed
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record, Rotation
from labslurm.cluster.upgrades import upgrades_of
from labslurm.engine.context import Context, author, now
from labslurm.engine.gather import Contact, save_record
from labslurm.engine.presence import gather_hosts, members, powered_down, wake_powered_down, why_away
from labslurm.engine.slurmd_timeout import require_unedited
from labslurm.engine.verifier import Verifier, choose_user
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.phases.containers import check_containers
from labslurm.phases.key_switch import check_away, key_digest, read_launches, stop_launches, switch_keys
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.transport.session import Session
from labslurm.workflows.install import Outcome


@dataclass(frozen=True)
class KeyPlan:
    situation: Situation
    resumes: bool
    hosts: tuple[str, ...]
    asleep: tuple[str, ...]
    away: Mapping[str, str]  # with why


def plan_rotation(ctx: Context, contact: Contact) -> KeyPlan:
    record, controller = contact.installed_record(), ctx.pool[contact.controller]
    resumes = record.rotation is not None
    if upgrades_of(record).underway:
        raise LabslurmError(
            "an upgrade was interrupted (nothing was changed)", "Finish it with `labslurm upgrade --yes`."
        )
    require_unedited(controller, record)
    if resumes and controller.run("systemctl", "start", "munge", "slurmctld", timeout=120).ok:
        poll(lambda: slurm.answers(controller), 30)
    slurm.require_answer(controller)
    situation = gather_hosts(ctx, contact)
    present, asleep = members(situation), powered_down(situation)
    away = {name: why_away(situation, name) for name in record.hosts if name not in {*present, *asleep}}
    refuse_faults([*check_away(record, away, read_launches(controller)), *check_outside_slurmdbd(record)])
    refuse_faults(() if resumes else check_containers(ctx, situation.facts, [contact.controller]))
    return KeyPlan(situation, resumes, tuple(present), tuple(sorted(asleep)), away)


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


def rotate_key(ctx: Context, contact: Contact, plan: KeyPlan, verify_as: str | None) -> Outcome:
    record, controller = contact.record, ctx.pool[contact.controller]
    if verify_as:
        choose_user(ctx, plan.hosts, verify_as, "")
    present = members(wake_powered_down(ctx, contact, plan.situation))
    stop_launches(ctx, record, present, keys_agree=not plan.resumes)
    old_credential = None if plan.resumes else controller.check_output("munge", "--no-input", "--ttl=3600")
    rotation, record = (record.rotation, record) if record.rotation else _decide(ctx, record)
    switch_keys(ctx, record, present)
    record = record.with_hosts(set(present) - set(rotation.behind_before), behind=False)
    save_record(ctx, contact.controller, record)
    tests = _verify(ctx, record, present, verify_as, old_credential)
    record = record.but(rotation=None)
    save_record(ctx, contact.controller, record)
    if behind := [name for name, host in record.hosts.items() if host.behind]:
        ctx.report.warn(f"{fold(behind)} is behind, and catches up on the next `labslurm install` that reaches it.")
    return Outcome(True, False, record, cluster_of(record), slurm.read_state(controller), tuple(tests))


def _decide(ctx: Context, record: Record) -> tuple[Rotation, Record]:
    """One write commits the cluster to a new key. From then on any change finishes the rotation first."""
    old = ctx.pool[record.controller].read(paths.MASTER_MUNGE_KEY) or b""
    behind = tuple(name for name, host in record.hosts.items() if host.behind)
    rotation = Rotation(old_key_digest=key_digest(old), behind_before=behind)
    record = record.but(key_id=secrets.token_hex(8), rotation=rotation).with_hosts(record.hosts, behind=True)
    record = record.with_generation(now(), author(), "rotate-key", ("a new munge key",))
    save_record(ctx, record.controller, record)
    return rotation, record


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

    verifier = Verifier(ctx, record, cluster_of(record), present, user)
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
