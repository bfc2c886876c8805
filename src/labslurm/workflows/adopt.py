"""`install --adopt`: read the old cluster, then make the usual change with its settings."""

from dataclasses import replace

from labslurm.engine.change import Outcome
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.workflow import Workflow, features_at
from labslurm.phases.adoption.change import Adoption
from labslurm.phases.adoption.reading import read_old_cluster
from labslurm.phases.adoption.switch import back_up_old_slurm, give_back, set_old_slurm_aside
from labslurm.phases.commit import commit_generation, finish
from labslurm.phases.consent import claim_hosts, confirm
from labslurm.phases.daemons import check_config
from labslurm.phases.planning import gather_facts, plan_change, replan
from labslurm.phases.prepare import prepare_hosts
from labslurm.phases.run_test_jobs import mark_unverified, verify_and_resume
from labslurm.phases.switch import configure_hosts, drain_nodes, replan_and_drain, restart_daemons
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.workflows.install import preview

ADOPT = Workflow[Adoption](
    before=(read_old_cluster, gather_facts, plan_change, confirm, claim_hosts),
    change=(
        features_at("waking"), features_at("begin"), back_up_old_slurm, replan,
        prepare_hosts, replan, check_config,
        drain_nodes, features_at("drained"), replan_and_drain,
        features_at("switching"), set_old_slurm_aside, mark_unverified,
        configure_hosts, features_at("configured"),
        restart_daemons, features_at("started"),
        commit_generation, verify_and_resume, features_at("verified"), finish,
    ),
    on_failure=give_back,
)  # fmt: skip


def preview_adoption(ctx: Context, contact: Contact, options: ChangeOptions) -> Plan:
    read_old_cluster(adoption := Adoption(**ctx.shared(), contact=contact, options=options, config=ctx.spec.config))
    return preview(adoption)


def adopt_cluster(ctx: Context, contact: Contact, options: ChangeOptions) -> Outcome:
    done = ADOPT.run(Adoption(**ctx.shared(), contact=contact, options=options, config=ctx.spec.config))
    return replace(done.outcome, first_install=True)
