"""Trying a change to how jobs start on one node, while all nodes are drained."""

from collections.abc import Mapping
from contextlib import nullcontext

from labslurm import slurm
from labslurm.checks.test_jobs import HELLO_JOB, judge_hello, require_passed, with_room
from labslurm.cluster.assemble import cluster_of
from labslurm.engine.change import Change, Proposal
from labslurm.engine.drains import StillBusy, drain_with_reasons, release
from labslurm.engine.verifier import Verifier
from labslurm.facts.slurm import NodeState
from labslurm.hostlist import fold
from labslurm.phases.command_gates import holding_steps
from labslurm.phases.daemons import await_slurmds
from labslurm.plan.job_start import Trial, new_task_prolog, trial_files
from labslurm.plan.service import TRYING
from labslurm.polling import poll
from labslurm.slurm.registration import await_registration
from labslurm.transport.session import Session

# On an empty node, not even a step of a running job meets the new settings.
EMPTY_SECONDS = 10


def wait_for_room(ctx: Change, trial: Trial) -> None:
    """The drains cost nothing meanwhile, as no node has room for anybody's job."""
    controller, proposal = ctx.controller, ctx.proposal
    if not _running(proposal, trial) or _with_room(controller, proposal, trial):
        return
    with ctx.report.phase("Waiting until a node has room for a test job"):
        if poll(lambda: _with_room(controller, proposal, trial), ctx.options.wait_seconds, longest_pause=3):
            return
        release(controller, [state for state in slurm.read_nodes(controller).values() if state.reason == TRYING])
        raise StillBusy(
            f"{fold(trial.nodes)} has no room for a job that tests {', '.join(trial.keys)}, which stays as it was",
            "Run the same command again, later or with a longer --wait-limit.",
        )


def try_on_one_node(ctx: Change, trial: Trial) -> None:
    """Where this fails, the node keeps the new files and its drain, for the run that goes back."""
    previous, wanted, controller, proposal = ctx.situation.record, ctx.record, ctx.controller, ctx.proposal
    if not trial.node_keys or not slurm.answers(controller):
        return
    with ctx.report.phase(f"Trying {', '.join(trial.node_keys)} on one node") as phase:
        poll(lambda: any(not it.cpus_used for it in _with_room(controller, proposal, trial).values()), EMPTY_SECONDS)
        if not (free := _with_room(controller, proposal, trial)):
            return
        # Users submit from a login host, and slurmctld shares its host's files.
        name = min(free, key=lambda it: (free[it].cpus_used, previous.hosts[it].is_login, it == previous.controller))
        phase.detail(name)
        # The users of a new directory are not known yet.
        user = None if wanted.config.directory and not previous.config.directory else ctx.options.verify_as
        verifier = Verifier(ctx, previous, cluster_of(previous), proposal.situation.facts, user)
        if prolog := new_task_prolog(previous.files, wanted.files):
            # As a job's own, it runs where no step of another job can meet it.
            _run_job(verifier, free, f"a job starts after {prolog}", f"--task-prolog={prolog}")
        if ctx.plan.switch:  # The old slurmd may not know the new settings, and no job starts before the new one.
            return
        node = ctx.pool[name]
        tried = trial_files(previous.files, wanted.files, trial.node_keys)
        for file, text in tried.items():
            _replace(node, f"{previous.layout.config_dir}/{file}", text)
        with holding_steps(ctx) if free[name].cpus_used else nullcontext():
            if not node.run("systemctl", "restart", "slurmd", timeout=120).ok:
                raise slurm.daemon_failure(node, "slurmd", "slurmd does not start")
        await_slurmds(ctx, controller, [name], free)
        verifier.logins = [node]  # Only there does srun have the new settings.
        _run_job(verifier, {name: slurm.read_nodes(controller)[name]}, "a job starts with the new settings")
        # An interrupted run may have left it the right files, and then the plan is not going to write them.
        for file in tried:
            _replace(node, f"{previous.layout.config_dir}/{file}", wanted.files[file])


def _running(proposal: Proposal, trial: Trial) -> list[str]:
    """slurmctld takes minutes to miss a slurmd, such as one that an interrupted run has left stopped."""
    facts = proposal.situation.facts
    return [name for name in trial.nodes if name in facts and facts[name].units["slurmd"].active]


def _with_room(controller: Session, proposal: Proposal, trial: Trial) -> dict[str, NodeState]:
    cluster = cluster_of(proposal.situation.record)
    usage = slurm.read_usage(controller, cluster)
    free = with_room(cluster, usage).intersection(_running(proposal, trial))
    return {name: it for name, it in usage.nodes.items() if name in free and it.registered and not it.held_by_person}


def _run_job(verifier: Verifier, states: Mapping[str, NodeState], claim: str, *options: str) -> None:
    names = list(states)
    with verifier.reserving(names, drain_unless_passed=True):
        slurm.resume(verifier.controller, states.values())
        await_registration(verifier.controller, names)
        with verifier.submitting(names):
            test = verifier.job(claim, names, HELLO_JOB, lambda said: judge_hello(names, verifier.uid, said), *options)
        require_passed([test])
        drain_with_reasons(verifier.ctx, verifier.record.controller, dict.fromkeys(names, TRYING))


def _replace(node: Session, path: str, text: str) -> None:
    node.write(f"{path}.new", text.encode())
    node.check_output("sh", "-c", 'chmod 644 "$1.new" && mv -f "$1.new" "$1"', "sh", path)
