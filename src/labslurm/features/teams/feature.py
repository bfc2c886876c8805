"""Teams that own nodes and lend them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.gpu_limits import refuse_unknown_types
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.verifier import Verifier
from labslurm.errors import LabslurmError
from labslurm.facts.host import HostFacts
from labslurm.features.teams import jobs, rules
from labslurm.features.teams.people import People, check_people, find_people, refuse_strangers
from labslurm.features.teams.settings import preemption_section, settings_of
from labslurm.features.teams.verify import verify_teams
from labslurm.onhost.teams.settings import PATH
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section
from labslurm.slurm import database
from labslurm.transport.session import Session

ROLE, RULES = "teams", "team_rules"
SERVICE, TIMER = "labslurm-teams.service", "labslurm-teams.timer"
_PROGRAM = "/usr/local/libexec/labslurm/teams/teams"
_CODE = "/usr/local/libexec/labslurm/teams/onhost/teams/main.py"
_OFF = {f"{ROLE}_enabled": False}
_SYNC_SECONDS = 630


@dataclass(frozen=True)
class Seen:
    people: People
    rules: rules.Rules | None  # None where the database does not answer
    sync_fails: bool


class TeamsFeature(Feature):
    name = "teams"
    roles = (Role(ROLE, off=_OFF, reloads_systemd="not for new settings"), Role(RULES, reloads_systemd="never"))
    needs = ("accounting",)

    def __init__(self) -> None:
        self._described: tuple[Record, str] | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        teams = [*situation.config.teams.values(), *situation.record.config.teams.values()]
        if not teams or session.name != situation.controller:
            return None
        has_database = situation.record.config.accounting.enabled and "slurmdbd" in facts.stamped
        found = rules.read_rules(session) if has_database else None
        has_failed = ROLE in facts.stamped and session.run("systemctl", "is-failed", SERVICE).ok
        # It also fails, and harms nobody, if it happens to run while Slurm restarts.
        sync_fails = has_failed and not session.run(_PROGRAM, "check", timeout=_SYNC_SECONDS).ok
        return Seen(find_people(session, teams), found, sync_fails)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        config, previous, seen = record.config, situation.record, self._seen(situation)
        if not (config.teams and seen):
            return record, ()
        cluster = cluster_of(record)
        refuse_strangers(previous, config, seen.people, situation.controller)
        for name, team in config.teams.items():
            before = previous.config.teams[name].gpu_types if name in previous.config.teams else ()
            refuse_unknown_types(cluster, team.gpu_types, before, f"teams.{name}.gpu_types")
        findings = list(check_people(config, seen.people, situation.controller))
        if situation.slurm and previous.installed and config.team_partitions:
            owners = {it for team in config.teams.values() if team.owns for it in seen.people.members_of(team)}
            findings += jobs.check_stranded(situation.slurm, cluster_of(previous), cluster, owners)
        return record, findings

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        return [preemption_section()] if config.team_partitions else []

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        """Only once slurmctld has started, since jobs are then sent to partitions that it must know."""
        if not record.config.teams:
            if ROLE in situation.facts[host].stamped:
                yield Task(host, ROLE, _OFF, stage="started", undoes=True)
            return
        follows = host == record.controller
        units = [f"/etc/systemd/system/{unit}" for unit in (SERVICE, TIMER) if follows]
        yield Task(
            host,
            ROLE,
            {f"{ROLE}_settings": self._settings_text(record), f"{ROLE}_follow_groups": follows},
            watched=(PATH, _PROGRAM, _CODE, *units),
            enables=(TIMER,) if follows else (),
            service=TIMER if follows else None,
            stage="started",
        )
        if follows and (seen := self._seen(situation)) and seen.rules:
            if wrong := rules.wrong_terms(seen.rules, rules.wanted_rules(record.config, cluster_of(record))):
                yield Task(host, RULES, fault=f"sets {', '.join(wrong)}", stage="own")
            elif seen.sync_fails:
                yield Task(host, RULES, fault=f"{SERVICE} has failed", stage="own")

    def _settings_text(self, record: Record) -> str:
        """Once for all hosts, since it takes a look at every node."""
        if self._described is None or self._described[0] is not record:
            self._described = record, settings_of(record.config, cluster_of(record)).text()
        return self._described[1]

    @at("configured")
    def prepare_database(self, ctx: Change) -> None:
        config, controller = ctx.record.config, ctx.controller
        if config.teams:
            wanted = rules.wanted_rules(config, ctx.proposal.target.cluster)
            for command in rules.missing_entries(_rules_now(controller), wanted, config.cluster):
                controller.check_output(*database.CHANGE, *command)
        elif ROLE in ctx.situation.facts[controller.name].stamped:
            _disband(ctx, controller)

    @at("started")
    def set_rules(self, ctx: Change) -> None:
        config, cluster, controller = ctx.record.config, ctx.proposal.target.cluster, ctx.controller
        if config.teams:
            with ctx.report.phase("Putting users in their teams"):
                for command in rules.wrong_terms(_rules_now(controller), rules.wanted_rules(config, cluster)).values():
                    controller.check_output(*database.CHANGE, *command)
                if not controller.run("systemctl", "restart", SERVICE, timeout=_SYNC_SECONDS).ok:
                    raise slurm.daemon_failure(controller, SERVICE, "users cannot be put in their teams")
        if config.teams or ctx.contact.record.config.teams or ctx.todos(ROLE):
            jobs.move_from_retired(controller, cluster, settings_of(config, cluster))

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        return verify_teams(verifier) if verifier.record.config.teams else ()

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        config, seen = situation.record.config, self._seen(situation)
        if config.teams and seen:
            yield from check_people(config, seen.people, situation.controller)
            if situation.slurm and any(team.gpu_types for team in config.teams.values()):
                yield from jobs.check_types(jobs.read_running(ctx.pool[situation.controller]), config)

    def remove(self, ctx: Context, removal: Removal) -> Iterable[Task | Leftovers]:
        """The database is kept, and a later cluster without teams would find their members shut out of `users`."""
        if removal.for_good and removal.record.controller in removal.having(ROLE):
            _disband(ctx, ctx.pool[removal.record.controller])
        return ()

    def _seen(self, situation: Situation) -> Seen | None:
        return situation.seen.get(self.name, {}).get(situation.controller)


def _rules_now(controller: Session) -> rules.Rules:
    if found := rules.read_rules(controller):
        return found
    raise LabslurmError(f"{controller.name}: the accounting database does not answer", "Run `labslurm doctor`.")


def _disband(ctx: Context, controller: Session) -> None:
    """A database that is down does not keep anyone from turning teams off."""
    controller.run("systemctl", "stop", TIMER, SERVICE)
    if not (output := controller.run(_PROGRAM, "disband", timeout=_SYNC_SECONDS)).ok:
        ctx.report.warn(f"{controller.name}: users stay in their teams' accounts: {' '.join(output.last_lines(1))}")
