"""`labslurm rotate-key`: a new munge key on every host, under running jobs."""

from collections.abc import Callable

from labslurm.engine.change import Outcome
from labslurm.engine.workflow import Workflow
from labslurm.phases.key_rotation import (
    KeyRotation,
    check_controller,
    check_hosts,
    commit_to_new_key,
    hold_back_jobs,
    switch_to_new_key,
    verify_new_key,
)
from labslurm.workflows.waking import wake_nodes


def rotate_key(ctx: KeyRotation, confirm: Callable[[KeyRotation], None]) -> Outcome:
    workflow = Workflow[KeyRotation](
        before=(check_controller, check_hosts, confirm),
        change=(wake_nodes, hold_back_jobs, commit_to_new_key, switch_to_new_key, verify_new_key),
    )
    return workflow.run(ctx).outcome
