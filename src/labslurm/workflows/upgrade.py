"""`labslurm upgrade`: a change to another build of Slurm."""

from labslurm.cluster.upgrades import upgrades_of
from labslurm.config.model import Config
from labslurm.engine.change import Change, Outcome
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.workflow import Workflow, features_at
from labslurm.phases.commit import commit_generation, finish
from labslurm.phases.consent import claim_hosts, confirm
from labslurm.phases.daemons import check_config
from labslurm.phases.key_switch import finish_key_rotation
from labslurm.phases.planning import gather_facts, plan_change, replan
from labslurm.phases.prepare import prepare_hosts
from labslurm.phases.renaming import hold_renamed_jobs, release_renamed_jobs
from labslurm.phases.roll_back import roll_back
from labslurm.phases.run_test_jobs import mark_unverified, verify_and_resume
from labslurm.phases.switch import configure_hosts, drain_nodes, replan_and_drain, restart_daemons
from labslurm.plan.options import ChangeOptions
from labslurm.workflows.install import CHANGE
from labslurm.workflows.upgrading.change import Upgrade, back_up, convert_state, empty_the_queue, end_override, make_way

UPGRADE = Workflow[Upgrade](
    before=(gather_facts, plan_change, confirm, claim_hosts),
    change=(
        features_at("waking"), finish_key_rotation, features_at("begin"), replan,
        prepare_hosts, replan, check_config,
        empty_the_queue, drain_nodes, features_at("drained"), replan_and_drain,
        back_up, make_way, features_at("switching"), hold_renamed_jobs, mark_unverified,
        configure_hosts, convert_state, features_at("configured"),
        restart_daemons, end_override, features_at("started"), release_renamed_jobs,
        commit_generation, verify_and_resume, features_at("verified"),
    ),
    after=(finish,),
    on_failure=roll_back,
)  # fmt: skip


def context_for(ctx: Context, contact: Contact, options: ChangeOptions, config: Config) -> Change:
    """Where there is no other build to switch to, it is an ordinary change."""
    given = {**ctx.shared(), "contact": contact, "options": options, "config": config}
    if options.switch is None:
        return Change(**given)
    return Upgrade(**given, switch=options.switch, underway=upgrades_of(contact.record).underway)


def upgrade_or_change(ctx: Change) -> Outcome:
    return (UPGRADE.run(ctx) if isinstance(ctx, Upgrade) else CHANGE.run(ctx)).outcome
