"""Cards that several jobs share by shards. MIG instances need no feature: to Slurm they are GPUs like any other."""

from collections.abc import Iterator, Sequence
from functools import partial

from labslurm import slurm
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.test_jobs import CARDS_JOB, GIVEN_CARDS_JOB, NO_ROOM, TestResult, judge_cards, judge_given_cards
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import SHARD_GRES, Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.change import Change, Validated
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.slurm import Job
from labslurm.hostlist import fold
from labslurm.plan.situation import Situation
from labslurm.render.settings import Section


class SplitCardsFeature(Feature):
    name = "split_cards"

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        if types := sorted(cluster.shards_per_card):
            counted = ",".join([f"gres/{SHARD_GRES}", *(f"gres/{SHARD_GRES}:{name}" for name in types)])
            accounting = {"AccountingStorageTRES": counted} if config.accounting.enabled else {}
            yield Section("Shards", {"GresTypes": SHARD_GRES, **accounting})

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        if not (situation.slurm and _has_shards(situation.record)):
            return record, ()
        return record, list(check_waiting_jobs(situation.slurm.jobs, cluster_of(situation.record), cluster_of(record)))

    @at("planned")
    def explain(self, ctx: Change) -> None:
        before, after = _sharded(ctx.situation.record), _sharded(ctx.record)
        if names := after - before:
            ctx.add_to_plan(
                f"{fold(names)}: jobs that ask for --gres={SHARD_GRES}:N will share a card. "
                "Its memory is not fenced, so one of them can take it all"
            )

    @at("drained")
    def check_queue_again(self, ctx: Change) -> None:
        """Jobs for a node's shards pile up while it is drained."""
        before = ctx.situation.record
        if ctx.plan.drains and ctx.situation.slurm and _has_shards(before):
            jobs = slurm.read_state(ctx.controller).jobs
            refuse_faults(check_waiting_jobs(jobs, cluster_of(before), cluster_of(ctx.record)), "found after the drain")

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        for node in (node for node in nodes if node.shards):
            state = slurm.read_nodes(verifier.controller)[node.name]
            for gpu_type in node.shard_counts:
                gres = f"{SHARD_GRES}:{gpu_type}:1"
                claim = f"a job with {gres} opens one card and no other"
                script, judge = CARDS_JOB, partial(judge_cards, node, gpu_type, 1)
                if not verifier.cluster.confines_gpus:
                    claim = f"a job with {gres} gets a card, though nothing keeps it from the others"
                    script, judge = GIVEN_CARDS_JOB, partial(judge_given_cards, node, 1)
                if state.has_free_shard(gpu_type):
                    yield verifier.job(claim, [node.name], script, judge, f"--gres={gres}")
                else:
                    yield TestResult(claim, (node.name,), "not tested", NO_ROOM)


def check_waiting_jobs(jobs: Sequence[Job], before: Cluster, after: Cluster) -> Iterator[Finding]:
    """Once no node has shards, slurmctld drops them from a waiting job's request, and starts it with no card."""
    stranded = [job for job in jobs if job.state == "PENDING" and _fits(job, before) and not _fits(job, after)]
    if stranded:
        fate = "wait for ever" if after.shards_per_card else "start without a GPU"
        ids = " ".join(dict.fromkeys(job.id.partition("_")[0] for job in stranded))
        yield Finding(
            "shards-in-use",
            (),
            f"waiting jobs ask for shards that no card will have, and would {fate}",
            f"Wait until they have started, or end them with `scancel --state=PENDING {ids}`. Then run this again.",
            tuple(map(str, stranded)),
        )


def _fits(job: Job, cluster: Cluster) -> bool:
    return bool(job.shards) and all(
        any(node.shards >= count and gpu_type in ("", *node.shard_counts) for node in cluster.nodes)
        for gpu_type, count in job.shards
    )


def _has_shards(record: Record) -> bool:
    return bool(record.nodes) and any(options.shards for options in record.config.nodes.values())


def _sharded(record: Record) -> set[str]:
    return {node.name for node in cluster_of(record).nodes if node.shards} if _has_shards(record) else set()
