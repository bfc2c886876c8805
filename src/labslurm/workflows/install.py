"""`labslurm install`, and with other options add-node, remove-node, refresh-gres and rollback."""

from labslurm.config.model import Config
from labslurm.engine.change import Change, Outcome
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.workflow import Workflow, features_at
from labslurm.phases.commit import commit_generation, finish
from labslurm.phases.consent import claim_hosts, confirm
from labslurm.phases.daemons import check_config, restore_slurmd_timeout
from labslurm.phases.kept_state import take_over_kept_state
from labslurm.phases.key_switch import finish_key_rotation
from labslurm.phases.planning import gather_facts, plan_change, replan
from labslurm.phases.prepare import prepare_hosts
from labslurm.phases.removal import remove_hosts
from labslurm.phases.renaming import hold_renamed_jobs, release_renamed_jobs
from labslurm.phases.roll_back import roll_back
from labslurm.phases.run_test_jobs import mark_unverified, verify_and_resume
from labslurm.phases.switch import configure_hosts, drain_nodes, replan_and_drain, restart_daemons
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions

PLAN = (gather_facts, plan_change)
CHANGE = Workflow[Change](
    before=(*PLAN, confirm, claim_hosts),
    change=(
        features_at("waking"), finish_key_rotation, features_at("begin"), replan,
        prepare_hosts, replan, check_config,
        drain_nodes, take_over_kept_state, features_at("drained"), replan_and_drain,
        features_at("switching"), hold_renamed_jobs, mark_unverified,
        configure_hosts, features_at("configured"),
        restart_daemons, features_at("started"), release_renamed_jobs, restore_slurmd_timeout,
        commit_generation, verify_and_resume, features_at("verified"),
    ),
    after=(remove_hosts, finish),
    on_failure=roll_back,
)  # fmt: skip


def change(ctx: Context, contact: Contact, options: ChangeOptions, config: Config) -> Outcome:
    return CHANGE.run(Change(**ctx.shared(), contact=contact, options=options, config=config)).outcome


def preview(ctx: Change) -> Plan:
    for phase in PLAN:
        phase(ctx)
    return ctx.plan
