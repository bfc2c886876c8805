"""A change as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labslurm.checks.finding import Finding
from labslurm.cluster.upgrades import Switch
from labslurm.facts.slurm import Job
from labslurm.plan.job_start import Trial
from labslurm.plan.restarts import Restarts
from labslurm.plan.tasks import Task


@dataclass(frozen=True)
class Todo:
    task: Task
    why: str
    forced: bool = False  # by --full or a dependency, and so without a restart
    only_writes: tuple[str, ...] = ()  # the files that are all its work, so that its role need not run
    on_new_host: bool = False  # which has no job of this cluster's yet

    @property
    def key(self) -> tuple[str, str]:
        return self.task.host, self.task.role

    @property
    def outdates_daemons(self) -> bool:
        """Slurm's daemons look their account up once, and are slow to find a munged that has been away."""
        return not self.forced and (self.task.role == "munge" or (self.task.fault or "").count("renumbers") > 0)


@dataclass(frozen=True)
class FileDiff:
    path: str
    hosts: tuple[str, ...]
    lines: tuple[str, ...]
    edited_by_hand: bool = False
    keep_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compile:
    platform: str
    host: str
    jobs: int
    packages: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    first_install: bool = False
    switch: Switch | None = None
    todos: tuple[Todo, ...] = ()
    compiles: tuple[Compile, ...] = ()
    diffs: tuple[FileDiff, ...] = ()
    restarts: Restarts = field(default_factory=Restarts)
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)  # the new name of each old one
    hardware: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    settings: tuple[str, ...] = ()
    turned_off: tuple[str, ...] = ()
    # Nodes that must be empty before the change, with the jobs to wait for.
    drains: tuple[str, ...] = ()
    jobs: tuple[Job, ...] = ()
    # Nodes to drain without waiting, by reason: they are away, or their cards are in doubt.
    holds: Mapping[str, str] = field(default_factory=dict)
    trial: Trial | None = None
    behind: tuple[str, ...] = ()
    # Nodes to test with real jobs and then put in service.
    resume: tuple[str, ...] = ()
    # Hosts of an earlier change that was interrupted, failed or found them full, before a job had run.
    unproven: tuple[str, ...] = ()
    # What an adoption has to say, by heading, and whether it gives up any of the old settings.
    sections: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    loses_settings: bool = False
    hides_files: bool = False  # under a shared folder
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def has_work(self) -> bool:
        hosts = self.added or self.removed or self.renamed or self.hardware
        service = self.drains or self.holds or self.resume or self.unproven
        return any((hosts, service, self.todos, self.restarts, self.switch, self.settings, self.turned_off))

    @property
    def preparations(self) -> tuple[Todo, ...]:
        """What can be done while jobs run. A build that is linked only at the switch is unpacked now."""
        return tuple(todo for todo in self.todos if todo.task.stage == "prepare" or todo.task.role == "slurm_install")

    @property
    def touched(self) -> set[str]:
        """The hosts to test afterwards."""
        return {todo.task.host for todo in self.todos if todo.task.needs_test}.union(self.unproven)

    @property
    def needs_yes(self) -> bool:
        """Whether it does more than add and restart."""
        return bool(self.drains or self.removed or self.turned_off or self.loses_settings or self.hides_files)
