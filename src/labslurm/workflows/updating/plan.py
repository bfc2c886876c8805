"""What an update or a reboot would do on each host."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.features.storage.shared import served
from labslurm.onhost.apt_upgrades import Upgrade
from labslurm.phases.containers import check_containers
from labslurm.plan.situation import Situation
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

APT_SECONDS = 7200
_SHOW_SOURCES = ("squeue", "--all", "--noheader", "--Format=JobID:|,UserName:|,BatchFlag:|,AllocNodes:|")


@dataclass(frozen=True)
class HostPlan:
    safe: tuple[Upgrade, ...] = ()  # under running jobs
    waiting: tuple[Upgrade, ...] = ()  # for an empty host, which is then rebooted
    kept_back: tuple[str, ...] = ()
    needs_reboot: bool = False

    @property
    def has_turn(self) -> bool:
        return bool(self.waiting) or self.needs_reboot


@dataclass(frozen=True)
class UpdatePlan:
    record: Record
    hosts: Mapping[str, HostPlan]
    named: frozenset[str]
    away: Mapping[str, str] = field(default_factory=dict)  # with why
    # Of each host that others depend on, what its reboot does to them.
    affected: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def turns(self) -> list[str]:
        return [name for name, it in self.hosts.items() if it.has_turn and name not in self.spared]

    @property
    def spared(self) -> list[str]:
        return [name for name in self.affected if self.hosts[name].has_turn and name not in self.named]

    @property
    def nodes(self) -> list[str]:
        return [name for name in self.turns if self.record.hosts[name].hardware]

    @property
    def servers(self) -> list[str]:
        """They run no jobs, so they need no roll."""
        return [name for name in self.turns if not self.record.hosts[name].hardware]

    @property
    def at_once(self) -> list[str]:
        return [name for name, it in self.hosts.items() if it.safe]


def ask_apt(session: Session, **request: object) -> Any:
    answer = run_script(session, "apt_upgrades", request, APT_SECONDS)
    if "error" in answer:
        remedy = "Fix that, then run the same command again."
        raise LabslurmError(f"{session.name}: apt failed", remedy, [answer["error"]])
    return answer


def look_at_packages(ctx: Context, situation: Situation, names: Collection[str]) -> dict[str, HostPlan]:
    with ctx.report.phase("Asking apt", len(names)) as phase:
        answers = ctx.pool.each(names, ask_apt)
        phase.advance(len(names))
    # Many packages reload systemd.
    fragile = {name for it in check_containers(ctx, situation.facts, names) for name in it.hosts}
    plans = {}
    for name, answer in answers.items():
        for line in answer["stale"]:
            ctx.report.warn(f"{name}: some of apt's lists are old ({line})")
        safe, waiting = (tuple(Upgrade(*it) for it in answer[key]) for key in ("safe", "waiting"))
        plan = HostPlan(safe, waiting, tuple(answer["kept_back"]), answer["needs_reboot"])
        plans[name] = replace(plan, safe=(), waiting=safe + waiting) if name in fragile else plan
    return plans


def who_is_affected(ctx: Context, record: Record, names: Collection[str]) -> dict[str, tuple[str, ...]]:
    def lines(session: Session) -> Iterator[str]:
        name, host = session.name, record.hosts[session.name]
        if host.is_controller:
            yield "running jobs go on, but until it is back no job starts, and an `srun` inside a job can fail"
        if folders := served(record, name):
            yield f"it serves {', '.join(folders)}: jobs and logins that use them stand still until it is back"
        if host.is_login or host.is_controller or folders:
            users = sorted({line.split()[0] for line in session.run("who").stdout.splitlines() if line.strip()})
            yield f"these people are logged out, and their programs ended: {', '.join(users) or 'nobody'}"

    return {name: it for name, it in ctx.pool.each(names, lambda session: tuple(lines(session))).items() if it}


def check_interactive_jobs(controller: Session, record: Record, servers: Collection[str]) -> Iterator[Finding]:
    """Such a job ends with the srun or salloc that started it. A node waits for them in the roll."""
    rows = [line.split("|") for line in controller.check_output(*_SHOW_SOURCES).splitlines()] if servers else []
    for name in servers:
        known_as = {name, record.hosts[name].hostname, record.hosts[name].address}
        if jobs := [f"job {id} of {user}" for id, user, batch, at, _ in rows if batch == "0" and at in known_as]:
            cause = "interactive jobs were started there, and a reboot would end them"
            yield Finding("jobs-running", (name,), cause, "Wait for them, or cancel them.", tuple(jobs[:10]))
