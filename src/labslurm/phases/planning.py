"""From a situation to a plan. Nothing here changes a host."""

from dataclasses import dataclass, replace

from labslurm.checks.finding import merged, refuse_faults
from labslurm.checks.vulnerabilities import check_munge, check_slurm
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.partitions import empty_groups
from labslurm.cluster.record import Build, Record
from labslurm.cluster.series_choice import with_series
from labslurm.engine.context import Context
from labslurm.engine.proxy import use_proxy
from labslurm.phases.apt_preflight import check_packages
from labslurm.phases.containers import check_containers, reloading_hosts
from labslurm.phases.doubts import check_change
from labslurm.phases.liveness import with_liveness
from labslurm.phases.ports import check_ports
from labslurm.phases.prepare import artifact_cache
from labslurm.phases.sources import choose_source
from labslurm.plan.make import Target, make_plan
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import Observed, observe_request, parse_observed
from labslurm.plan.tasks import Additions, Task, tasks_for
from labslurm.plan.wanted import want
from labslurm.render.slurm import render_config
from labslurm.transport.session import Session


@dataclass(frozen=True)
class Proposal:
    situation: Situation
    target: Target
    plan: Plan


def propose(ctx: Context, situation: Situation, options: ChangeOptions, build: Build | None = None) -> Proposal:
    """`build` is given when a run plans a second time, and has already been through the preflight."""
    use_proxy(ctx)
    situation = with_liveness(ctx, situation)
    wanted = want(situation, options)
    findings = list(wanted.findings)
    if build is None and all(host.address for host in wanted.record.hosts.values()):
        new = situation.facts.keys() - situation.record.hosts.keys()
        without_firewall = [name for name, host in situation.facts.items() if not host.firewall]
        findings += check_ports(ctx, wanted.record, new, without_firewall)
    in_groups = (host.partitions for host in wanted.record.hosts.values() if host.hardware)
    record = wanted.record.but(empty_partition_groups=empty_groups(ctx.spec.inventory.partitions, in_groups))
    previous = situation.record
    is_new = not (previous.installed or options.adopt)
    if not any(finding.severity == "fault" for finding in findings):
        # Before the parts, as a new cluster's series is that of the source which can be had.
        chosen = build or (previous.chosen_build if previous.installed else choose_source(ctx, situation, is_new))
        situation = replace(situation, config=with_series(situation.config, chosen.series))
        record = record.but(build=chosen, config=situation.config)
        findings += check_slurm(chosen, situation.config, situation.facts, is_new)
        findings += check_munge({it: host for it, host in situation.facts.items() if "munge" in host.stamped}, True)
        for feature in ctx.features:
            record, found = feature.validate(ctx, situation, options, record)
            findings += found
    refuse_faults(findings, "nothing was changed" if build is None else "found while preparing the hosts")
    findings += check_change(ctx.spec.config_path, previous, record, options.command)
    cluster = cluster_of(record)
    more = [section for feature in ctx.features for section in feature.slurm_settings(record.config, cluster)]
    shares = {*record.share_partitions, *(partition.name for partition in cluster.partitions if partition.is_share)}
    record = record.but(files=render_config(cluster, record.layout, more), share_partitions=tuple(sorted(shares)))
    proposal = plan_towards(ctx, situation, options, record, wanted.in_doubt)
    for feature in ctx.features:
        proposal = replace(proposal, plan=feature.amend(proposal))
    if build is None:
        facts = situation.facts
        findings += check_packages(ctx, facts, proposal.plan)
        findings += check_containers(ctx, facts, reloading_hosts(proposal.plan, situation.controller))
    return replace(proposal, plan=replace(proposal.plan, findings=tuple(merged([*findings, *proposal.plan.findings]))))


def plan_towards(
    ctx: Context, situation: Situation, options: ChangeOptions, record: Record, in_doubt: frozenset[str]
) -> Proposal:
    cluster = cluster_of(record)
    more = {name: _additions(ctx, record, situation, name) for name in situation.facts if name in record.hosts}
    target = Target(record, cluster, tasks_for(record, cluster, situation.facts, more), in_doubt)
    by_host: dict[str, list[Task]] = {}
    for task in target.tasks:
        by_host.setdefault(task.host, []).append(task)

    def observe(session: Session) -> Observed:
        request = observe_request(by_host[session.name])
        return parse_observed(request, session.call("observe", **request))

    archives = artifact_cache(ctx, record)
    platforms = {host.platform for host in situation.facts.values()}
    built = [platform for platform in platforms if archives.has(record.chosen_build.archive(platform))]
    return Proposal(situation, target, make_plan(situation, options, target, ctx.pool.each(by_host, observe), built))


def _additions(ctx: Context, record: Record, situation: Situation, host: str) -> Additions:
    return Additions(
        packages=tuple(name for feature in ctx.features for name in feature.packages(record, situation, host)),
        ports=tuple(port for feature in ctx.features for port in feature.ports(record, host)),
        tasks=tuple(task for feature in ctx.features for task in feature.tasks(record, situation, host)),
    )
