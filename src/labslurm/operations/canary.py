"""Trying a change to how jobs start on one node, while all nodes are drained."""

from collections.abc import Mapping

from labslurm.checks.proofs import HELLO_JOB, has_room, judge_hello, require_passed
from labslurm.cluster.assemble import cluster_of
from labslurm.facts.slurm import NodeState
from labslurm.hostlist import fold
from labslurm.operations.daemons import await_slurmds
from labslurm.operations.drains import StillBusy, hold, release
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.registration import await_registration
from labslurm.operations.run import Run, poll
from labslurm.plan.intent import Intent
from labslurm.plan.job_start import Trial, new_task_prolog, trial_files
from labslurm.plan.service import TRYING
from labslurm.remote import slurm
from labslurm.remote.session import Session

# On an empty node, not even a step of a running job meets the new settings.
EMPTY_SECONDS = 10


def wait_for_room(run: Run, intent: Intent, proposal: Proposal, trial: Trial) -> None:
    """The drains cost nothing meanwhile, as no node has room for anybody's job."""
    controller = run.fleet[proposal.target.record.controller]
    if not _running(proposal, trial) or _with_room(controller, proposal, trial):
        return
    with run.report.phase("Waiting until a node has room for a test job"):
        if poll(lambda: _with_room(controller, proposal, trial), intent.wait_seconds, longest_pause=3):
            return
        release(controller, [state for state in slurm.read_nodes(controller).values() if state.reason == TRYING])
        raise StillBusy(
            f"{fold(trial.nodes)} has no room for a job that tests {', '.join(trial.keys)}, which stays as it was",
            "Run the same command again, later or with a longer --wait-limit.",
        )


def try_on_one_node(run: Run, intent: Intent, proposal: Proposal, trial: Trial) -> None:
    """Where this fails, the node keeps the new files and its drain, for the run that goes back."""
    previous, wanted = proposal.situation.record, proposal.target.record
    controller = run.fleet[previous.controller]
    if not trial.node_keys or not slurm.answers(controller):
        return
    with run.report.phase(f"Trying {', '.join(trial.node_keys)} on one node") as phase:
        poll(lambda: any(not it.cpus_used for it in _with_room(controller, proposal, trial).values()), EMPTY_SECONDS)
        if not (free := _with_room(controller, proposal, trial)):
            return
        # Users submit from a login host, and slurmctld shares its host's files.
        name = min(free, key=lambda it: (free[it].cpus_used, previous.hosts[it].is_login, it == previous.controller))
        phase.detail(name)
        # The users of a new directory are not known yet.
        user = None if wanted.config.directory and not previous.config.directory else intent.verify_as
        prover = Prover(run, previous, cluster_of(previous), proposal.situation.facts, user)
        if prolog := new_task_prolog(previous.files, wanted.files):
            # As a job's own, it runs where no step of another job can meet it.
            _run_job(prover, free, f"a job starts after {prolog}", f"--task-prolog={prolog}")
        node = run.fleet[name]
        tried = trial_files(previous.files, wanted.files, trial.node_keys)
        for file, text in tried.items():
            _replace(node, f"{previous.layout.config_dir}/{file}", text)
        if not node.run("systemctl", "restart", "slurmd", timeout=120).ok:
            raise slurm.daemon_failure(node, "slurmd", "slurmd does not start")
        await_slurmds(run, controller, [name], free)
        prover.logins = [node]  # Only there does srun have the new settings.
        _run_job(prover, {name: slurm.read_nodes(controller)[name]}, "a job starts with the new settings")
        # An interrupted run may have left it the right files, and then no role is going to write them.
        if not any((todo.step.host, todo.step.role) == (name, "slurm_config") for todo in proposal.plan.todos):
            for file in tried:
                _replace(node, f"{previous.layout.config_dir}/{file}", wanted.files[file])


def _running(proposal: Proposal, trial: Trial) -> list[str]:
    """slurmctld takes minutes to miss a slurmd, such as one that an interrupted run has left stopped."""
    facts = proposal.situation.facts
    return [name for name in trial.nodes if name in facts and facts[name].units["slurmd"].active]


def _with_room(controller: Session, proposal: Proposal, trial: Trial) -> dict[str, NodeState]:
    states = slurm.read_nodes(controller)
    nodes = (node for node in cluster_of(proposal.situation.record).nodes if node.name in _running(proposal, trial))
    return {
        node.name: state
        for node in nodes
        if (state := states[node.name]).registered and not state.held_by_person and has_room(node, state)
    }


def _run_job(prover: Prover, states: Mapping[str, NodeState], claim: str, *options: str) -> None:
    names = list(states)
    with prover.reserving(names, drain_unless_passed=True):
        slurm.resume(prover.controller, states.values())
        await_registration(prover.controller, names)
        with prover.submitting(names):
            proof = prover.job(claim, names, HELLO_JOB, lambda said: judge_hello(names, prover.uid, said), *options)
        require_passed([proof])
        hold(prover.run, prover.record.controller, dict.fromkeys(names, TRYING))


def _replace(node: Session, path: str, text: str) -> None:
    node.write(f"{path}.new", text.encode())
    node.must("sh", "-c", 'chmod 644 "$1.new" && mv -f "$1.new" "$1"', "sh", path)
