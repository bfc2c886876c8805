"""The steps of `labslurm user align`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

from labslurm import slurm
from labslurm.checks.finding import refuse_faults
from labslurm.cluster.owners import Lab, human_users
from labslurm.cluster.record import Record
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation
from labslurm.errors import LabslurmError
from labslurm.facts.accounts import KINDS, Accounts, Kind
from labslurm.features.directory.align import elsewhere
from labslurm.features.directory.align.directory import look_up, wanted_source
from labslurm.features.directory.align.host import Done, carry_out, read_journal
from labslurm.features.directory.align.journal import Journal, directory_holders, journal_for
from labslurm.features.directory.align.planner import plan_alignment
from labslurm.features.directory.align.restraint import Activity, Waiting, reluctance, restrain
from labslurm.features.directory.align.use import read_use
from labslurm.features.directory.align.work import Work, after
from labslurm.features.directory.homes import accounts_of
from labslurm.features.directory.local_users import gather_lab
from labslurm.hostlist import fold
from labslurm.plan.situation import Situation
from labslurm.slurm.controller import require_safe_restart
from labslurm.transport.session import Session
from labslurm.workflows.waking import wake_powered_down


@dataclass(frozen=True)
class AlignPlan:
    situation: Situation
    lab: Lab  # as the interrupted work leaves it
    interrupted: Mapping[str, Journal]
    work: Mapping[str, Work]
    waiting: list[Waiting]
    obstacles: tuple[str, ...]
    left_over: tuple[str, ...]
    restarts: str | None  # the controller, if its Slurm daemons must look their users up again

    @property
    def has_work(self) -> bool:
        return bool(self.work or self.interrupted)


def make_plan(ctx: Context, contact: Contact, skip: Collection[str]) -> AlignPlan:
    situation = _gather(ctx, contact, skip)
    controller = situation.controller
    with ctx.report.phase("Comparing the accounts"):
        found = ctx.pool.each([name for name, it in situation.facts.items() if it.accounts.aligning], read_journal)
        interrupted = {host: journal for host, journal in found.items() if journal}
        hosts = {name: facts.accounts for name, facts in situation.facts.items()}
        hosts |= {host: after(hosts[host], it.work, it.primary_gids) for host, it in interrupted.items()}
        source = wanted_source(ctx, situation, ctx.pool[controller])
        names = elsewhere.host_names(situation.facts)
        activity = _activity(ctx, situation, names)
        # With a directory, that is where missing users belong.
        add_missing = not (ctx.spec.config.directory or situation.record.config.directory)
        offered: set[int] = set()
        while True:
            namesakes = look_up(ctx.pool[controller], source, hosts.values(), offered)
            lab = gather_lab(ctx, situation, hosts, namesakes, offered)
            alignment = plan_alignment(lab, partial(reluctance, lab, activity), add_missing)
            # A number that no host has may be someone's in a directory, which cannot always be listed.
            new = {move.new for it in alignment.work.values() for move in it.moves}
            if new <= offered:
                break
            offered |= {number + more for number in new for more in range(50)}
        work, waiting = restrain(lab, activity, alignment.work)
    begun = {host: journal.work for host, journal in interrupted.items()}
    left_over = tuple(line for it in (begun, work) for line in elsewhere.left_over(lab, activity.uses, it, names))
    moved = any(it.get(controller, Work()).moves for it in (begun, work))
    restarts = controller if moved and situation.facts[controller].units["slurmctld"].active else None
    return AlignPlan(situation, lab, interrupted, work, waiting, alignment.obstacles, left_over, restarts)


def _gather(ctx: Context, contact: Contact, skip: Collection[str]) -> Situation:
    situation = gather_situation(ctx.without_features(), contact, contact.record.config, contact.record, skip)
    situation = wake_powered_down(ctx, contact, situation)
    refuse_faults(
        replace(failure, remedy=f"{failure.remedy} Or leave it for later, with --skip {name}.")
        for name, failure in situation.unreachable.items()
    )
    return situation


def _activity(ctx: Context, situation: Situation, names: Mapping[str, str]) -> Activity:
    homes = {name: _own_homes(facts.accounts) for name, facts in situation.facts.items()}
    uses = ctx.pool.each(homes, lambda session: read_use(session, homes[session.name]))
    members = [name for name, facts in situation.facts.items() if facts.membership and facts.membership.cluster_id]
    return Activity(uses, _jobs(ctx, situation), names, members, _newcomers(situation))


def _newcomers(situation: Situation) -> set[str]:
    """Before an adoption, every host may be running jobs."""
    return situation.facts.keys() - situation.record.hosts.keys() if situation.record.installed else set()


def _own_homes(accounts: Accounts) -> dict[str, str]:
    return {name: accounts.users[name].home for name in human_users(accounts) if name in accounts.users}


def _jobs(ctx: Context, situation: Situation) -> dict[Kind, dict[int, str]]:
    name = situation.controller
    if not (situation.record.installed or situation.facts[name].units["slurmctld"].active):
        return {}
    slurm.require_answer(ctx.pool[name])
    jobs: dict[Kind, dict[int, str]] = {kind: {} for kind in KINDS}
    for line in ctx.pool[name].check_output("squeue", "--all", "--noheader", "--format=%A %U %G").splitlines():
        job, *numbers = line.split()
        for kind, number in zip(KINDS, numbers, strict=False):
            if number.isdecimal():
                jobs[kind].setdefault(int(number), job)
    return jobs


def _require_no_new_job(ctx: Context, plan: AlignPlan) -> None:
    """The question may have been open for long, and a job would keep a number that becomes someone else's."""
    jobs, newcomers = _jobs(ctx, plan.situation), _newcomers(plan.situation)
    for move in (move for host, work in plan.work.items() if host not in newcomers for move in work.moves):
        if job := jobs.get(move.kind, {}).get(move.old):
            cause = f"Slurm's job {job} has come with the {move.kind} of {move.name} (nothing was changed)"
            raise LabslurmError(cause, "Run this again.")


def _require_harmless_restart(controller: Session, record: Record) -> None:
    require_safe_restart(controller)
    if re.search(r"^HASH_VAL\s*= Different", controller.check_output("scontrol", "show", "config"), re.MULTILINE):
        raise LabslurmError(
            f"{controller.name}: slurmctld must be restarted, and would load another slurm.conf (nothing was changed)",
            "Run `labslurm refresh-gres` first." if record.installed else "Undo the edit, or have slurmctld load it.",
        )


def align(ctx: Context, plan: AlignPlan) -> dict[str, Done]:
    _require_no_new_job(ctx, plan)
    if plan.restarts:
        _require_harmless_restart(ctx.pool[plan.restarts], plan.situation.record)
    hosts = [host for host in plan.lab.hosts if host in plan.work or host in plan.interrupted]
    with ctx.report.phase("Renumbering accounts and their files", len(hosts)) as phase:

        def attempt(session: Session) -> Done | LabslurmError:
            """A host that fails must not interrupt the others."""
            try:
                done = _align_host(plan, session)
            except LabslurmError as error:
                return error
            phase.advance()
            return done

        results = ctx.pool.each(hosts, attempt)
        if failed := {host: it for host, it in results.items() if isinstance(it, LabslurmError)}:
            first, *others = failed.values()
            closed = [f"Until then, users who are being renumbered on {fold(failed)} may be unable to log in there."]
            raise LabslurmError(first.cause, first.remedy, [*first.evidence, *(it.cause for it in others), *closed])
    return {host: it for host, it in results.items() if isinstance(it, Done)}


def _align_host(plan: AlignPlan, session: Session) -> Done:
    host, done = session.name, Done()
    if journal := plan.interrupted.get(host):
        carry_out(session, journal, done)
    if work := plan.work.get(host):
        use = read_use(session, _own_homes(after(plan.lab.hosts[host], work)))
        homes = {name: it.path for name, it in accounts_of(session, *directory_holders(plan.lab, host, work)).items()}
        carry_out(session, journal_for(plan.lab, host, use, work, homes), done)
    return done
