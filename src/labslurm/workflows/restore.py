"""`labslurm restore`: rebuilding a lost controller from a backup."""

import time
from dataclasses import replace

from labslurm.catalog import paths
from labslurm.checks.finding import refuse_faults
from labslurm.checks.recovery import check_away
from labslurm.cluster.record import Restore
from labslurm.engine.change import Outcome
from labslurm.engine.contact import Contact, named_as_recorded
from labslurm.engine.context import Context
from labslurm.engine.restoring import Restoring
from labslurm.engine.workflow import Workflow, features_at
from labslurm.phases import restore_data as data
from labslurm.phases.commit import commit_generation, finish
from labslurm.phases.consent import claim_hosts, confirm
from labslurm.phases.daemons import check_config, restore_slurmd_timeout
from labslurm.phases.key_switch import finish_key_rotation
from labslurm.phases.planning import gather_facts, plan_change, replan
from labslurm.phases.prepare import prepare_hosts
from labslurm.phases.renaming import hold_renamed_jobs, release_renamed_jobs
from labslurm.phases.restore import Recovery, Source
from labslurm.phases.restore_checks import choose_key, clear_the_way, members_of, own_settings, refuse_second_controller
from labslurm.phases.roll_back import stop
from labslurm.phases.run_test_jobs import mark_unverified, verify_and_resume
from labslurm.phases.switch import configure_hosts, drain_nodes, replan_and_drain, restart_daemons
from labslurm.plan.options import ChangeOptions
from labslurm.workflows.install import change

RESTORE = Workflow[Recovery](
    before=(data.open_backup, gather_facts, plan_change, confirm, claim_hosts),
    change=(
        features_at("waking"), finish_key_rotation, features_at("begin"), data.unpack_backup, replan,
        prepare_hosts, replan, check_config,
        drain_nodes, features_at("drained"), data.clear_upset_nodes, replan_and_drain,
        features_at("switching"), hold_renamed_jobs, mark_unverified,
        # The directory and the database are back before slurmctld is.
        configure_hosts, features_at("configured"), data.reconcile_jobs, data.let_slurmctld_start,
        restart_daemons, features_at("started"), release_renamed_jobs, restore_slurmd_timeout,
        commit_generation, verify_and_resume, features_at("verified"),
    ),
    after=(finish,),
    on_failure=stop,
)  # fmt: skip


def restore(ctx: Context, contact: Contact, options: ChangeOptions, source: Source, kill_jobs: bool) -> Outcome:
    contact = named_as_recorded(ctx, contact, source.backup.record)
    backup, controller, found = source.backup, ctx.pool[contact.controller], contact.record
    taken = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(backup.manifest.time))
    ctx.report.note(f"This is the backup of the cluster {backup.record.config.cluster} from {taken}.")
    config = ctx.spec.config if ctx.spec.config_path else own_settings(backup.record)
    members = members_of(ctx, contact, backup.record)
    alive = controller.run("systemctl", "is-active", "slurmctld").ok
    begun = found.restore is not None and found.restore.backup_id == backup.id
    # The nodes keep the hardware that the backup has for them, but the controller may be another machine.
    options = replace(options, roll_back=False, accept=frozenset([contact.controller]))
    if not (begun and alive):
        refuse_second_controller(ctx, [name for name in members if name != contact.controller], controller, alive)
    if begun and alive and not found.restoring:
        outcome = change(ctx, contact, options, config)  # At most the test jobs are left to do.
    else:
        resuming = begun and found.restoring
        record = found if resuming else backup.record.but(restore=Restore(backup_id=backup.id))
        computing = {name for name, host in contact.hosts.items() if host.is_compute}
        away = (contact.failures.keys() & computing) | (record.nodes.keys() - contact.hosts.keys())
        refuse_faults(check_away(away, options.skip))
        if not resuming:
            clear_the_way(ctx, contact, source)
        record, key = choose_key(ctx, record.with_hosts([contact.controller], verified=False), backup, members)
        recovery = Recovery(
            **ctx.shared(),
            contact=replace(contact, record=record),
            options=options,
            config=config,
            restoring=Restoring(controller, backup),
            source=source,
            munge_key=key,
            displaced_record=None if resuming else controller.read(paths.RECORD),
            kill_jobs=kill_jobs,
        )
        outcome = RESTORE.run(recovery).outcome
    controller.check_output("rm", "-rf", paths.RESTORING, timeout=600)
    return replace(outcome, first_install=False)
