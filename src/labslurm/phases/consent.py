"""From a plan to its first change: asking, and recording what is ours."""

from labslurm.catalog import paths
from labslurm.checks.finding import refuse_faults
from labslurm.engine.change import Change
from labslurm.engine.contact import save_record
from labslurm.engine.verifier import choose_user
from labslurm.facts.host import Membership
from labslurm.plan.tasks import keeps_time
from labslurm.slurm.failed_jobs import read_failed


def confirm(ctx: Change) -> None:
    plan, asks = ctx.plan, not ctx.options.moves_controller
    if asks:
        ctx.report.show_plan(plan)
    refuse_faults(plan.findings)
    # A directory's users may not be on the hosts yet.
    if plan.has_work and ctx.options.verify_as and ctx.config.directory is None:
        choose_user(ctx, ctx.record.hosts.keys() & ctx.situation.facts.keys(), ctx.options.verify_as, "")
    if plan.has_work and asks:
        ctx.report.confirm("Go ahead?", plan.needs_yes)


def claim_hosts(ctx: Change) -> None:
    if not ctx.has_work:
        return
    previous, record, facts = ctx.contact.record, ctx.record, ctx.situation.facts
    # A new build is recorded only once it runs.
    claimed = previous if ctx.options.switch else previous.but(ids=record.ids, build=record.build)
    save_record(ctx, ctx.contact.controller, claimed)
    ctx.failed_before = read_failed(ctx.controller) if ctx.situation.slurm else None
    marks = {
        name: Membership(cluster_id=record.cluster_id, keeps_time=keeps_time(facts[name]))
        for name in facts.keys() & record.hosts.keys()
    }
    ctx.pool.each(
        (name for name, mark in marks.items() if facts[name].membership != mark),
        lambda session: session.write(paths.MEMBERSHIP, marks[session.name].model_dump_json().encode()),
    )
