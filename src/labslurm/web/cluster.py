"""The cluster as root sees it, and the part of that which Slurm would show to a user."""

import re
from dataclasses import dataclass, replace

from labslurm.onhost.lab import ownership, snapshot
from labslurm.onhost.lab.nodes import Partition
from labslurm.onhost.lab.slurm import Run as RunCommand
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.web import runs


@dataclass(frozen=True)
class Cluster:
    snapshot: Snapshot
    runs: list[runs.Run]
    private: frozenset[str] = frozenset()  # Slurm's PrivateData
    has_accounting: bool = False

    def shown_to(self, user: str) -> "Cluster":
        shown, own_runs = self.snapshot.seen_by(user), self.runs
        if "jobs" in self.private:
            shown = shown._replace(jobs=tuple(job for job in shown.jobs if job.user == user))
            own_runs = [run for run in own_runs if run.user == user]
        if "nodes" in self.private:
            shown = shown._replace(nodes={})
        if "reservations" in self.private:
            own = (it for it in shown.reservations if it.admits(user, shown.viewer.account))
            shown = shown._replace(reservations=tuple(own))
        if "partitions" in self.private:  # No page lists them, but a card is free only in one that is open.
            bare = {name: Partition(name, it.state, it.is_default) for name, it in shown.partitions.items()}
            shown = shown._replace(partitions=bare)
        return replace(self, snapshot=shown, runs=own_runs)


def read(run: RunCommand) -> Cluster:
    """The queue is read first, so that a job which ends meanwhile is in both lists and not in neither."""
    taken, started = snapshot.take(run)._replace(ownership=ownership.load()), runs.recent(run)
    settings = dict(re.findall(r"^(\w+) += (.*)$", run(["scontrol", "show", "config"]), re.MULTILINE))
    private = frozenset(settings["PrivateData"].lower().split(","))
    return Cluster(taken, started, private, "slurmdbd" in settings.get("AccountingStorageType", ""))
