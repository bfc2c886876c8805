"""From a situation to a plan. Nothing here changes a host."""

from dataclasses import replace

from labslurm.checks.finding import merged, refuse_faults
from labslurm.checks.vulnerabilities import check_munge, check_slurm
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.partitions import empty_groups
from labslurm.cluster.record import Build, Record
from labslurm.cluster.series_choice import with_series
from labslurm.engine.change import Change, Proposal
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation
from labslurm.engine.proxy import use_proxy
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.phases.apt_preflight import check_packages
from labslurm.phases.containers import check_containers, reloading_hosts
from labslurm.phases.doubts import check_change
from labslurm.phases.kept_state import check_kept_state
from labslurm.phases.key_switch import check_rotation
from labslurm.phases.liveness import with_liveness
from labslurm.phases.ports import check_ports
from labslurm.phases.prepare import artifact_cache
from labslurm.phases.sources import choose_source
from labslurm.plan.make import Target, make_plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import Observation, Observed
from labslurm.plan.tasks import Additions, Task, tasks_for
from labslurm.plan.unfinished import check_timeout, check_upgrade_finished, unfinished_tasks
from labslurm.plan.wanted import want
from labslurm.render.slurm import render_config
from labslurm.transport.session import Session


def gather_facts(ctx: Change) -> None:
    record, switch = ctx.contact.record, ctx.options.switch
    record = record.but(build=switch.new) if switch else record
    ctx.situation = gather_situation(ctx, ctx.contact, ctx.config, record, ctx.options.skip)


def plan_change(ctx: Change) -> None:
    _propose(ctx, ctx.situation)
    ctx.agreed = ctx.proposal


def replan(ctx: Change) -> None:
    """Prepared hosts can run `slurmd -C`, and a controller that was silent may answer now."""
    if not ctx.needs_replan:
        return
    ctx.needs_replan, before, chosen = False, ctx.proposal, ctx.record
    # Any rotation of the key has been finished by now.
    record = ctx.contact.record.but(ids=chosen.ids, build=chosen.build, rotation=None)
    situation = gather_situation(ctx, ctx.contact, before.situation.config, record, ctx.options.skip)
    # The plan that was agreed counts on them, so they cannot now be taken for away.
    if lost := before.situation.facts.keys() - situation.facts.keys() - ctx.options.remove:
        raise ctx.pool[min(lost)].lost()
    installed = {name for name, facts in situation.facts.items() if "slurm_install" in facts.stamped}
    if silent := (chosen.nodes.keys() & installed) - situation.slurmd_c.keys():
        said = ctx.pool[min(silent)].run(f"{chosen.prefix}/sbin/slurmd", "-C").last_lines()
        raise LabslurmError(f"{fold(silent)}: `slurmd -C` fails", "Fix that, then run this again.", said)
    _propose(ctx, situation, chosen.build)
    refuse_faults(ctx.plan.findings, "found while preparing the hosts")
    if (unagreed := set(ctx.plan.drains) - set(before.plan.drains)) and not ctx.report.assumes_yes:
        cause = f"{fold(unagreed)} must be drained too, which the plan could not know"
        raise LabslurmError(cause, "Run the same command with --yes.")


def _propose(ctx: Change, situation: Situation, build: Build | None = None) -> None:
    """`build` is given when a run plans a second time, and has already been through the preflight."""
    use_proxy(ctx)
    options, situation = ctx.options, with_liveness(ctx, situation)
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
        # Before the features, as a new cluster's series is that of the source which can be had.
        chosen = build or (previous.chosen_build if previous.installed else choose_source(ctx, situation, is_new))
        situation = replace(situation, config=with_series(situation.config, chosen.series))
        record = record.but(build=chosen, config=situation.config)
        findings += check_slurm(chosen, situation.config, situation.facts, is_new)
        findings += check_munge({it: host for it, host in situation.facts.items() if "munge" in host.stamped}, True)
        findings += [*(() if options.switch else check_upgrade_finished(situation)), *check_timeout(situation)]
        findings += [*check_rotation(ctx, situation), *check_kept_state(ctx, situation, record)]
        record = record.but(rotation=None)
        for feature in ctx.features:
            record, found = feature.validate(ctx, situation, record)
            findings += found
        record, found = ctx.validate(situation, record)
        findings += found
    refuse_faults(findings, "nothing was changed" if build is None else "found while preparing the hosts")
    findings += check_change(ctx.spec.config_path, previous, record, options.command)
    cluster = cluster_of(record)
    more = [section for feature in ctx.features for section in feature.slurm_conf(record.config, cluster)]
    shares = {*record.share_partitions, *(partition.name for partition in cluster.partitions if partition.is_share)}
    shares.update(record.config.team_partitions)
    record = record.but(files=render_config(cluster, record.layout, more), share_partitions=tuple(sorted(shares)))
    ctx.propose(plan_towards(ctx, situation, options, record, wanted.in_doubt))
    for feature in ctx.features:
        feature.act("planned", ctx)
    ctx.amend_plan()
    if build is None:
        findings += check_packages(ctx, situation.facts, ctx.plan)
        findings += check_containers(ctx, situation.facts, reloading_hosts(ctx, ctx.plan, situation.controller))
    ctx.amend(replace(ctx.plan, findings=tuple(merged([*findings, *ctx.plan.findings]))))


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
        facts = situation.facts[session.name]
        observation = Observation(by_host[session.name], situation.record.files.values(), facts.hosts_block)
        return observation.parse(session.call("observe", **observation.request))

    archives = artifact_cache(ctx, record)
    platforms = {host.platform for host in situation.facts.values()}
    built = [platform for platform in platforms if archives.has(record.chosen_build.archive(platform))]
    return Proposal(situation, target, make_plan(situation, options, target, ctx.pool.each(by_host, observe), built))


def _additions(ctx: Context, record: Record, situation: Situation, host: str) -> Additions:
    features = (it for feature in ctx.features for it in feature.tasks(record, situation, host))
    own = ctx.tasks(record, situation, host) if isinstance(ctx, Change) else ()
    return Additions([*features, *unfinished_tasks(situation, host), *own])
