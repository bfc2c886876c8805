"""Making a roll, and steering it."""

import secrets
from collections.abc import Iterator

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.test_jobs import CARDS_JOB, JOB_MB
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Cluster
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context, author, now
from labslurm.engine.verifier import Verifier
from labslurm.errors import LabslurmError
from labslurm.features.updates import rolling
from labslurm.onhost.roll_state import CANCELLED, FAILED, RUNNING, WAITING, Member, Roll
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.workflows.updating.plan import UpdatePlan

ANSWER_SECONDS = 60


def start_roll(ctx: Context, situation: Situation, plan: UpdatePlan, command: str, user: str | None) -> Roll:
    record, controller = situation.record, ctx.pool[situation.controller]
    cluster, share = cluster_of(record), ctx.spec.config.updates.max_out_percent
    verifier = Verifier(ctx, record, cluster, situation.facts, user)
    options = [f"--mem={JOB_MB}", "--time=2", "--chdir=/tmp", "--cpus-per-task=1"]
    options += [option for feature in ctx.features for option in feature.job_options(verifier)]
    roll = Roll(
        id=secrets.token_hex(4),
        command=command,
        author=author(),
        started=now(),
        controller=situation.controller,
        record=paths.RECORD,
        lock=paths.LOCK,
        most_gpus=sum(len(node.offered) for node in cluster.nodes) * share // 100,
        most_nodes=len(cluster.nodes) * share // 100,
        test_job={"user": verifier.user, "options": options, "script": CARDS_JOB, "is_confined": cluster.confines_gpus},
        members=dict(_members(situation, cluster, set(plan.nodes), slurm.read_partitions(controller))),
    )
    with ctx.report.phase("Handing the roll to the controller", len(plan.nodes)) as phase:
        ctx.pool.each(plan.nodes, lambda session: rolling.give_order(session, roll, plan.hosts[session.name].waiting))
        rolling.start(controller, roll)
        phase.advance(len(plan.nodes))
    return roll


def _members(
    situation: Situation, cluster: Cluster, names: set[str], states: dict[str, str]
) -> Iterator[tuple[str, Member]]:
    plain = [it for it in cluster.partitions if it.is_plain and states.get(it.name) == "up"]
    partitions = {name: it.name for it in sorted(plain, key=lambda it: it.default) for name in it.nodes}
    for node in cluster.nodes:
        if node.name in names:
            topology, facts = situation.record.nodes[node.name].topology, situation.facts[node.name]
            kind = " ".join([facts.platform, f"{topology.sockets} sockets", *sorted(node.gpu_counts)])
            yield node.name, Member(kind, len(node.offered), partitions.get(node.name))


def steer(ctx: Context, wish: str) -> Roll:
    """It takes no lock, so that it works while another command waits for a node."""
    controller = ctx.pool[make_contact(ctx, lock=None, only_controller=True).controller]
    roll = rolling.unfinished_roll(controller)
    if roll is None:
        raise LabslurmError("no update or reboot is under way", "`labslurm update` starts one.")
    rolling.tell(controller, wish)

    def obeyed() -> Roll | None:
        seen = rolling.read_roll(controller)
        has_let_go = seen and seen.state == wish and not (wish != RUNNING and seen.at(WAITING))
        return seen if seen and (has_let_go or seen.state in (FAILED, CANCELLED) or seen.is_over) else None

    if seen := poll(obeyed, ANSWER_SECONDS):
        return seen
    cause = "the roll has been told, but waits for slurmctld, or for another run of labslurm to end"
    raise LabslurmError(cause, "`labslurm status` shows when it has obeyed.")


def find_unfinished(ctx: Context) -> Roll | None:
    return rolling.unfinished_roll(ctx.pool[make_contact(ctx, lock=None, only_controller=True).controller])


def follow(ctx: Context) -> Roll | None:
    controller = ctx.pool[make_contact(ctx, lock=None, only_controller=True).controller]
    told: dict[str, str] = {}

    def ended() -> Roll | None:
        roll = rolling.read_roll(controller)
        for name, member in roll.members.items() if roll and not roll.is_over else ():
            if told.get(name) != (line := f"{name}: {member}"):
                ctx.report.note(line)
                told[name] = line
        return roll if roll and roll.is_over else None

    return poll(ended, float("inf"), longest_pause=3)
