"""`labslurm doctor`: look at everything, change nothing, and name each cause once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from labslurm import slurm
from labslurm.checks import cards, installation, munge, network, queue, vulnerabilities
from labslurm.checks import hosts as host_checks
from labslurm.checks.accounts import check_accounts
from labslurm.checks.causes import root_causes, split_silenced
from labslurm.checks.daemons import check_daemons
from labslurm.checks.finding import INSTALL, Finding
from labslurm.cluster.hardware import Hardware
from labslurm.cluster.new_defaults import Offer, offers
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation
from labslurm.errors import HardwareError, LabslurmError
from labslurm.facts.slurm import SlurmState
from labslurm.facts.topology import parse_slurmd_c
from labslurm.facts.vitals import SHOW_WAITING, StuckJob, Vitals, WaitingJob, parse_waiting
from labslurm.phases.containers import exposed_containers, with_cards
from labslurm.phases.drift import check_record
from labslurm.phases.examine import Examiner, gap
from labslurm.plan.situation import Situation
from labslurm.slurm.registration import read_settled_state
from labslurm.transport.session import Session


@dataclass(frozen=True)
class Diagnosis:
    situation: Situation
    findings: list[Finding]
    silenced: list[Finding]
    waiting: tuple[WaitingJob, ...]
    offers: list[Offer]
    stuck: tuple[StuckJob, ...] = ()

    @property
    def faults(self) -> int:
        return sum(finding.severity == "fault" for finding in self.findings)


def diagnose(ctx: Context, contact: Contact, known: Iterable[Finding] = ()) -> Diagnosis:
    situation, gaps = _gather(ctx, contact)
    record = situation.record
    # Also of the hosts that have yet to join, since `install` refuses those for their accounts.
    accounts = list(_check_accounts(ctx, situation))
    strangers = [name for name in situation.facts if _is_stranger(situation, name)]
    situation = replace(situation, facts={name: it for name, it in situation.facts.items() if name not in strangers})
    ours = record.installed or any(host.membership for host in situation.facts.values())
    install = INSTALL if ours else None
    examiner = Examiner(ctx, situation)
    with ctx.report.phase("Examining"):
        vitals = examiner.vitals()
        containers = examiner.each(with_cards(situation.facts, vitals), exposed_containers)
        answering = sorted((name for name in vitals if vitals[name].ping.ok), key=lambda it: it != contact.controller)
        asked = examiner.each(answering[:1], _ask_slurm)
        state, waiting, partitions, stuck = next(iter(asked.values()), (None, (), {}, ()))
        situation = replace(situation, slurm=state)
        between_jobs = examiner.job_ports(vitals)
        findings = [
            *known,
            *(failure for name, failure in situation.unreachable.items() if name not in situation.asleep),
            *(Finding("not-installed", (name,), "the cluster is not installed on it", INSTALL) for name in strangers),
            *_check_hosts(situation, vitals, install),
            *_check_nodes(situation, vitals),
            *accounts,
            *munge.check_credentials(examiner.credentials(vitals), install),
            *(finding.as_warning() for found in containers.values() for finding in found),
            *network.check_attempts(examiner.ports(vitals)),
            *network.check_job_attempts(between_jobs, examiner.firewalls(between_jobs)),
            *(
                check_record(ctx, situation, with_features=not gaps)
                if record.installed
                else _check_alike(situation, vitals)
            ),
        ]
    if state:
        findings += [finding for node in state.nodes.values() for finding in queue.check_node(node, install, waiting)]
        findings += [*queue.check_partitions(partitions, state), *queue.check_stuck(stuck)]
        findings += queue.check_waiting(state, waiting, record.config.highest_gpu_limit)
        findings += queue.check_idle_gpus(state, waiting)
    causes = root_causes([*findings, *gaps, *examiner.gaps], contact.controller)
    heard, silenced = split_silenced(causes, ctx.spec.config.doctor.silence)
    return Diagnosis(situation, heard, silenced, waiting, offers(ctx.spec.config, record), stuck)


def _gather(ctx: Context, contact: Contact) -> tuple[Situation, list[Finding]]:
    """The cluster is judged by the settings that it has, whatever labslurm.yml says now."""
    record = contact.record
    config = record.config if record.installed else ctx.spec.config
    try:
        return gather_situation(ctx if record.installed else ctx.without_features(), contact, config, record), []
    except LabslurmError as error:
        bare = gather_situation(ctx.without_features(), contact, config, record.but(build=None))
        return replace(bare, record=record), [gap(error)]


def _is_stranger(situation: Situation, name: str) -> bool:
    """A host of the inventory that the cluster has not reached yet, where every other test would fail."""
    facts = situation.facts[name]
    if situation.record.installed:
        return name not in situation.record.hosts
    return not (facts.membership or facts.slurm_programs or facts.slurm_confs or facts.units["slurmd"].exists)


def _ask_slurm(session: Session) -> tuple[SlurmState, tuple[WaitingJob, ...], dict[str, str], tuple[StuckJob, ...]]:
    state, waiting = read_settled_state(session), parse_waiting(session.check_output(*SHOW_WAITING))
    return state, waiting, slurm.read_partitions(session), slurm.read_stuck(session)


def _check_hosts(situation: Situation, vitals: Mapping[str, Vitals], install: str | None) -> Iterator[Finding]:
    facts, record, controller = situation.facts, situation.record, situation.controller
    yield from host_checks.check_clocks(facts)
    yield from vulnerabilities.check_munge(facts, holds_key=record.installed)
    if record.installed:
        yield from vulnerabilities.check_slurm(record.chosen_build, record.config, facts, is_new=False)
    yield from network.check_names(facts, vitals, record, install)
    yield from installation.check_versions(vitals, controller, record.build.version if record.build else None, install)
    for name, host in vitals.items():
        yield from munge.check_munged(name, host, install)
        yield from check_daemons(name, host, install)
        yield from installation.check_config_in_use(name, facts[name], host, install)
        yield from installation.check_space(name, host)


def _check_accounts(ctx: Context, situation: Situation) -> Iterator[Finding]:
    hosts = {name: facts.accounts for name, facts in situation.facts.items()}
    return check_accounts(hosts, {name: ctx.pool.sessions[name].user for name in hosts}, {})


def _check_nodes(situation: Situation, vitals: Mapping[str, Vitals]) -> Iterator[Finding]:
    yield from (fault for name, fault in situation.gpu_faults.items() if name in situation.facts)
    for name in situation.gpus.keys() & vitals.keys():
        seen = situation.gpus[name]
        yield from cards.check_foreign_processes(name, situation.foreign_processes.get(name, ()))
        if seen.cards:
            yield from cards.check_upgrades(name, situation.facts[name].packages, vitals[name].apt_config)
        if accepted := situation.record.nodes.get(name):
            try:
                described = situation.slurmd_c.get(name)
                topology = parse_slurmd_c(described) if described else accepted.topology
                yield from cards.check_hardware(name, accepted, Hardware(topology=topology, cards=seen.cards))
            except HardwareError as error:
                yield Finding.from_error("topology-unreadable", name, error)
        elif situation.slurm and name in situation.slurm.nodes:
            yield from cards.check_count(situation.slurm.nodes[name], seen)


def _check_alike(situation: Situation, vitals: Mapping[str, Vitals]) -> Iterator[Finding]:
    """Without a record, the hosts can only be compared with each other."""
    yield from installation.check_slurm_uid(situation.facts, situation.controller)
    yield from installation.check_configs_agree(vitals, situation.controller)
    for name, host in vitals.items():
        yield from installation.check_known_traps(name, host)
