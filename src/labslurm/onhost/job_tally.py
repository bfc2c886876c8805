"""Adding up the samples of one run of a job."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from . import job_summary
from .job_summary import REFRESH_SECONDS, STALE_SECONDS, CardUse, InstanceUse, NodeUse, Summary
from .running_jobs import Job, Share

# Of a longer time between two samples, nothing is known.
GAP_SECONDS = 60
# Slurm refuses to change a job that has ended, so its comment must never be far from the truth.
TOLERANCE_PERCENT = 2


@dataclass(frozen=True)
class Sample:
    node: str
    time: float  # by the controller's clock, when the driver was asked
    cards: dict[int, list[Any]]  # UUID, model, percent, used and total MiB, by Slurm's index
    jobs: dict[str, list[Any]]  # CPU seconds and MiB, by raw id


@dataclass(frozen=True)
class _Last:
    """A card's last sample."""

    time: float
    used_mib: int
    idle_seconds: float


class Tally:
    """It goes on from the summary in the job's comment, so the collector keeps nothing on disk."""

    def __init__(self, job: Job, shares: dict[str, Share]) -> None:
        self.job, self.shares = job, shares
        kept = job_summary.parse(job.admin_comment)
        kept = kept if kept and kept.start == job.start else Summary(job.start, job.start, (), ())
        self._until = kept.until
        self._nodes = {node.name: node for node in kept.nodes}
        self._cards = {card.uuid: card for card in kept.cards}
        self._instances = {instance.uuid: instance for instance in kept.instances}
        self._cpu_seconds = {node.name: float(node.cpu_seconds) for node in kept.nodes}
        self._counters = dict(self._cpu_seconds)
        self._last: dict[tuple[str, int], _Last] = {}
        self._known_until = {(name, index): float(kept.until) for name, it in shares.items() for index in it.gpus}
        self.busy_at = 0.0  # when it last worked, or may have
        self.idle_warning, self.warned_at = kept.idle_warning, float(kept.until)
        self.cancelled_as_idle = False

    def add(self, sample: Sample) -> None:
        """The job must have been seen to run after the sample was taken."""
        share = self.shares.get(sample.node)
        # Its start is rounded down, and what came before it is the last job's.
        if share is None or sample.time < self.job.start + 1:
            return
        self._until = max(self._until, int(sample.time))
        self._add_node(sample, share)
        for index, gpu_type in share.gpus.items():
            if index in sample.cards and sample.cards[index][0].startswith("MIG-"):
                self._add_instance(sample, index, gpu_type)
            elif index in sample.cards:
                self._add_card(sample, index, gpu_type, share.shards.get(index, 0))

    def _add_node(self, sample: Sample, share: Share) -> None:
        # A job has no cgroup between its steps, and the next one counts from nought.
        name, (counter, ram) = sample.node, sample.jobs.get(self.job.raw_id, (0, 0))
        self._cpu_seconds[name] = self._cpu_seconds.get(name, 0) + max(0, counter - self._counters.get(name, 0))
        self._counters[name] = counter
        peak = max(ram, self._nodes[name].ram_peak_mib) if name in self._nodes else ram
        self._nodes[name] = NodeUse(name, share.cpus, round(self._cpu_seconds[name]), peak, share.ram_mib)

    def _add_instance(self, sample: Sample, index: int, gpu_type: str) -> None:
        """Nothing tells whether it works, so its job is never taken for idle."""
        uuid, model, _, used, total = sample.cards[index]
        peak = max(int(used or 0), self._instances[uuid].memory_peak_mib if uuid in self._instances else 0)
        self._instances[uuid] = InstanceUse(sample.node, uuid, model, peak, int(total or 0), gpu_type)

    def _add_card(self, sample: Sample, index: int, gpu_type: str, shards: int) -> None:
        """A job with shards is idle only while all the jobs on its card are."""
        uuid, model, percent, used, total = sample.cards[index]
        last, used = self._last.pop((sample.node, index), None), int(used or 0)
        if percent is None:
            return
        gap = sample.time - (last.time if last else self.job.start)
        follows = 0 <= gap <= GAP_SECONDS
        weight = max(1, round(gap)) if follows else 1
        card = self._cards.get(uuid, CardUse(sample.node, uuid, model, 0, 0, int(total or 0), 0, gpu_type, shards))
        self._cards[uuid] = replace(
            card,
            utilization_percent=(card.utilization_percent * card.seconds + percent * weight) / (card.seconds + weight),
            memory_peak_mib=max(card.memory_peak_mib, used),
            seconds=card.seconds + weight,
        )
        unseen = sample.time - self._known_until.get((sample.node, index), 0) > STALE_SECONDS
        self._known_until[sample.node, index] = sample.time
        busy = percent > 0 or unseen or (last is not None and used != last.used_mib)
        if busy:
            self.busy_at = sample.time
        idle = last.idle_seconds + gap if last and follows and not busy and self.busy_at < last.time else 0
        self._last[sample.node, index] = _Last(sample.time, used, idle)

    def idle_seconds(self, now: float) -> float:
        """For how long every one of its cards has been seen to do nothing, up to now."""
        lasts = [self._last.get((node, index)) for node, share in self.shares.items() for index in share.gpus]
        return min((it.idle_seconds if it and abs(now - it.time) <= GAP_SECONDS / 2 else 0 for it in lasts), default=0)

    def summary(self) -> Summary:
        nodes, cards = tuple(self._nodes.values()), tuple(self._cards.values())
        idle = self.idle_warning, self.cancelled_as_idle
        return Summary(self.job.start, self._until, nodes, cards, *idle, tuple(self._instances.values()))

    def needs_saving(self) -> bool:
        # Both as they are read back, since the summary of a very large job is cut short.
        new = job_summary.parse(job_summary.with_summary("", self.summary()))
        old = job_summary.parse(self.job.admin_comment)
        if not new or not new.nodes:
            return False
        if not old or _outline(old) != _outline(new):
            return True
        if new.until - old.until >= min(REFRESH_SECONDS, max(1, (old.until - old.start) / 2)):
            return True
        before = {card.uuid: card for card in old.cards}
        means = [(before[it.uuid].utilization_percent, it.utilization_percent) for it in new.cards]
        peaks = [(before[it.uuid].memory_peak_mib, it.memory_peak_mib) for it in new.cards]
        instances = {it.uuid: it.memory_peak_mib for it in old.instances}
        peaks += [(instances.get(it.uuid, 0), it.memory_peak_mib) for it in new.instances]
        return any(abs(a - b) >= TOLERANCE_PERCENT for a, b in [*means, (old.cpu_percent, new.cpu_percent)]) or any(
            b > a * (1 + TOLERANCE_PERCENT / 100) for a, b in [*peaks, (old.ram_peak_mib, new.ram_peak_mib)]
        )


def _outline(summary: Summary) -> tuple[object, ...]:
    names = {node.name for node in summary.nodes}, {it.uuid for it in summary.cards}, len(summary.instances)
    return summary.start, summary.idle_warning, summary.cancelled_as_idle, names
