"""From a situation to a plan. Nothing here changes a host."""

from dataclasses import dataclass, replace

from labslurm.checks.finding import merged, refuse_faults
from labslurm.checks.vulnerabilities import check_munge, check_slurm
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.partitions import empty_groups
from labslurm.cluster.record import Build, Record
from labslurm.cluster.series_choice import with_series
from labslurm.operations.apt_preflight import check_packages
from labslurm.operations.containers import check_containers, reloading_hosts
from labslurm.operations.doubts import check_change
from labslurm.operations.liveness import with_liveness
from labslurm.operations.ports import check_ports
from labslurm.operations.prepare import archives_of
from labslurm.operations.proxy import use_proxy
from labslurm.operations.run import Run
from labslurm.operations.sources import choose_source
from labslurm.plan.intent import Intent
from labslurm.plan.make import Target, make_plan
from labslurm.plan.model import Plan
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import Observed, observe_request, parse_observed
from labslurm.plan.steps import Additions, Step, steps_for
from labslurm.plan.wanted import want
from labslurm.remote.session import Session
from labslurm.render.slurm import render_config


@dataclass(frozen=True)
class Proposal:
    situation: Situation
    target: Target
    plan: Plan


def propose(run: Run, situation: Situation, intent: Intent, build: Build | None = None) -> Proposal:
    """`build` is given when a run plans a second time, and has already been through the preflight."""
    use_proxy(run)
    situation = with_liveness(run, situation)
    wanted = want(situation, intent)
    findings = list(wanted.findings)
    if build is None and all(host.address for host in wanted.record.hosts.values()):
        new = situation.facts.keys() - situation.record.hosts.keys()
        without_firewall = [name for name, host in situation.facts.items() if not host.firewall]
        findings += check_ports(run, wanted.record, new, without_firewall)
    in_groups = (host.partitions for host in wanted.record.hosts.values() if host.hardware)
    record = wanted.record.but(empty_partition_groups=empty_groups(run.spec.inventory.partitions, in_groups))
    previous = situation.record
    is_new = not (previous.installed or intent.adopt)
    if not any(finding.severity == "fault" for finding in findings):
        # Before the parts, as a new cluster's series is that of the source which can be had.
        chosen = build or (previous.chosen_build if previous.installed else choose_source(run, situation, is_new))
        situation = replace(situation, config=with_series(situation.config, chosen.series))
        record = record.but(build=chosen, config=situation.config)
        findings += check_slurm(chosen, situation.config, situation.facts, is_new)
        findings += check_munge({it: host for it, host in situation.facts.items() if "munge" in host.stamped}, True)
        for part in run.parts:
            record, found = part.settle(run, situation, intent, record)
            findings += found
    refuse_faults(findings, "nothing was changed" if build is None else "found while preparing the hosts")
    findings += check_change(run.spec.config_path, previous, record, intent.command)
    cluster = cluster_of(record)
    more = [section for part in run.parts for section in part.slurm_settings(record.config, cluster)]
    shares = {*record.share_partitions, *(partition.name for partition in cluster.partitions if partition.is_share)}
    record = record.but(files=render_config(cluster, record.layout, more), share_partitions=tuple(sorted(shares)))
    proposal = plan_towards(run, situation, intent, record, wanted.in_doubt)
    for part in run.parts:
        proposal = replace(proposal, plan=part.amend(proposal))
    if build is None:
        facts = situation.facts
        findings += check_packages(run, facts, proposal.plan)
        findings += check_containers(run, facts, reloading_hosts(proposal.plan, situation.controller))
    return replace(proposal, plan=replace(proposal.plan, findings=tuple(merged([*findings, *proposal.plan.findings]))))


def plan_towards(run: Run, situation: Situation, intent: Intent, record: Record, in_doubt: frozenset[str]) -> Proposal:
    cluster = cluster_of(record)
    more = {name: _additions(run, record, situation, name) for name in situation.facts if name in record.hosts}
    target = Target(record, cluster, steps_for(record, cluster, situation.facts, more), in_doubt)
    by_host: dict[str, list[Step]] = {}
    for step in target.steps:
        by_host.setdefault(step.host, []).append(step)

    def observe(session: Session) -> Observed:
        request = observe_request(by_host[session.name])
        return parse_observed(request, session.call("observe", **request))

    archives = archives_of(run, record)
    platforms = {host.platform for host in situation.facts.values()}
    built = [platform for platform in platforms if archives.has(record.chosen_build.archive(platform))]
    return Proposal(situation, target, make_plan(situation, intent, target, run.fleet.each(by_host, observe), built))


def _additions(run: Run, record: Record, situation: Situation, host: str) -> Additions:
    return Additions(
        packages=tuple(name for part in run.parts for name in part.packages(record, situation, host)),
        ports=tuple(port for part in run.parts for port in part.ports(record, host)),
        steps=tuple(step for part in run.parts for step in part.steps(record, situation, host)),
    )
