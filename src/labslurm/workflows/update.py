"""`labslurm update` and `labslurm reboot`: what is safe goes in at once, and the controller rolls out the rest."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from labslurm import slurm
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.test_jobs import TestResult, require_passed
from labslurm.cluster.assemble import cluster_of
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.presence import gather_hosts, members, powered_down, why_away
from labslurm.engine.proxy import use_proxy
from labslurm.engine.verifier import Verifier
from labslurm.engine.workflow import Workflow
from labslurm.features.updates import kernels
from labslurm.features.updates.rolling import unfinished_roll
from labslurm.onhost.apt_upgrades import pinned
from labslurm.onhost.roll_state import Roll
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.transport.session import Session
from labslurm.workflows.updating import servers
from labslurm.workflows.updating.plan import (
    HostPlan,
    UpdatePlan,
    ask_apt,
    check_interactive_jobs,
    look_at_packages,
    who_is_affected,
)
from labslurm.workflows.updating.roll import start_roll
from labslurm.workflows.waking import wake_powered_down

SLURM_SECONDS = 180


@dataclass(kw_only=True)
class Update(Context):
    contact: Contact
    command: str
    named: frozenset[str]
    verify_as: str | None
    only_plan: bool = False
    situation: Situation = field(init=False)
    plan: UpdatePlan = field(init=False)
    # Until these are back, nothing is tested and no roll starts.
    rebooting: servers.Rebooting = field(default_factory=dict)
    tests: Collection[TestResult] = ()
    roll: Roll | None = None

    @property
    def has_work(self) -> bool:
        return not self.only_plan and bool(self.plan.at_once or self.plan.turns)


def update(ctx: Update, confirm: Callable[[Update], None]) -> None:
    Workflow[Update](
        before=(find_hosts, make_plan, confirm, check_reboots),
        change=(install_what_is_safe, prepare_turns, verify_and_roll),
    ).run(ctx)


def finish_after_reboots(ctx: Update, plan: UpdatePlan) -> None:
    poll(lambda: slurm.answers(ctx.pool[ctx.contact.controller]), SLURM_SECONDS)
    ctx.situation, ctx.plan = gather_hosts(ctx, ctx.contact), plan
    verify_and_roll(ctx)


def find_hosts(ctx: Update) -> None:
    controller = ctx.pool[ctx.contact.controller]
    slurm.require_answer(controller)
    if not ctx.only_plan and (roll := unfinished_roll(controller)):
        remedy = "Follow it with `labslurm update --wait`, or end it with `labslurm update --cancel`."
        refuse_faults([Finding("update-running", (), roll.summary, remedy)])
    ctx.situation = gather_hosts(ctx, ctx.contact)
    if not ctx.only_plan and (asleep := powered_down(ctx.situation)) and (not ctx.named or asleep & ctx.named):
        ctx.situation = wake_powered_down(ctx, ctx.contact, ctx.situation)


def make_plan(ctx: Update) -> None:
    situation, record = ctx.situation, ctx.contact.record
    wanted = [name for name in record.hosts if not ctx.named or name in ctx.named]
    present = set(members(situation))
    names = [name for name in wanted if name in present]
    away = {name: why_away(situation, name) for name in wanted if name not in present}
    if ctx.command == "update":
        use_proxy(ctx)
        hosts = look_at_packages(ctx, situation, names)
    else:
        hosts = dict.fromkeys(names, HostPlan(needs_reboot=True))
    ctx.plan = UpdatePlan(record, hosts, ctx.named, away, who_is_affected(ctx, record, names))


def check_reboots(ctx: Update) -> None:
    plan, record = ctx.plan, ctx.plan.record
    faults = [Finding("unreachable", (name,), why, "Bring it back.") for name, why in plan.away.items() if ctx.named]
    faults += check_interactive_jobs(ctx.pool[record.controller], record, plan.servers)
    # A kernel that comes with this update is for the first node to try.
    known = [name for name in plan.nodes if record.nodes[name].cards and not plan.hosts[name].waiting]
    for name, shown in ctx.pool.each(known, lambda it: it.run("sh", "-c", kernels.SHOW_BOOT).stdout).items():
        found = kernels.check_boot(name, shown, has_cards=True)
        faults += (replace(it, severity="fault") for it in found if it.id == "kernel-without-driver")
    refuse_faults(faults)


def install_what_is_safe(ctx: Update) -> None:
    """On one host first, so that a package that breaks something reaches no other."""
    hosts, names = dict(ctx.plan.hosts), sorted(ctx.plan.at_once, key=lambda name: name in ctx.plan.affected)

    def install(session: Session) -> None:
        plan = hosts[session.name]
        answer = ask_apt(session, pins=pinned(plan.safe), installs=True)
        # Only a host whose turn the plan showed is rebooted.
        if answer["needs_reboot"] and not plan.has_turn:
            ctx.report.note(f"{session.name} now asks for a reboot. `labslurm reboot {session.name}` gives it one.")

    for group in filter(None, (names[:1], names[1:])):
        with ctx.report.phase("Installing what is safe under running jobs", len(group)) as phase:
            ctx.pool.each(group, install)
            phase.advance(len(group))
        if group == names[:1] and names[1:]:
            _verify(ctx, group)


def prepare_turns(ctx: Update) -> None:
    """The nodes download now, as only this run has the proxy, and the mirror may drop a version within the week."""
    plan = ctx.plan

    def fetch(session: Session) -> None:
        ask_apt(session, pins=pinned(plan.hosts[session.name].waiting), installs=session.name in plan.servers)

    for title, names in (("Downloading the rest", plan.nodes), ("Installing the rest", plan.servers)):
        if wanting := [name for name in names if plan.hosts[name].waiting]:
            with ctx.report.phase(title, len(wanting)) as phase:
                ctx.pool.each(wanting, fetch)
                phase.advance(len(wanting))
    # Once more, as apt may have taken its time.
    refuse_faults(check_interactive_jobs(ctx.pool[plan.record.controller], plan.record, plan.servers), "not rebooted")
    ctx.rebooting = servers.reboot_soon(ctx, plan.servers)


def verify_and_roll(ctx: Update) -> None:
    if ctx.rebooting:
        return
    if changed := {*ctx.plan.at_once, *ctx.plan.servers}:
        _verify(ctx, changed)
    if ctx.plan.nodes:
        ctx.roll = start_roll(ctx, ctx.situation, ctx.plan, ctx.command, ctx.verify_as)


def _verify(ctx: Update, names: Collection[str]) -> None:
    record, states = ctx.situation.record, slurm.read_nodes(ctx.pool[ctx.contact.controller])
    serving = [name for name in record.nodes if name in ctx.situation.facts and not states[name].out_of_service]
    # A node that was unfit before, perhaps for want of this very reboot, says nothing of the packages.
    fit = [name for name in serving if name not in ctx.situation.gpu_faults]
    emptiest = sorted(fit, key=lambda name: states[name].cpus_used - states[name].cpus)[:3]
    verifier = Verifier(ctx, record, cluster_of(record), ctx.situation.facts, ctx.verify_as, ends_change=True)
    with ctx.report.phase("Verifying with real jobs") as phase:
        tests = verifier.verify_hosts(names)
        ctx.tests = tests + verifier.verify_nodes([name for name in fit if name in names] or emptiest, phase)
        require_passed(ctx.tests)
