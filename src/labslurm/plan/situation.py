"""Everything that is known about a cluster at the start of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.facts.gpus import GpuReport
from labslurm.facts.host import HostFacts
from labslurm.facts.slurm import SlurmState
from labslurm.inventory.model import Host


@dataclass(frozen=True)
class Situation:
    """Hosts go by their Slurm names."""

    config: Config
    record: Record
    hosts: Mapping[str, Host]
    facts: Mapping[str, HostFacts]
    # Why a host could not be reached, and why a node's cards could not be read.
    unreachable: Mapping[str, Finding] = field(default_factory=dict)
    gpu_faults: Mapping[str, Finding] = field(default_factory=dict)
    gpus: Mapping[str, GpuReport] = field(default_factory=dict)
    # The output of `slurmd -C`, which a node has only once Slurm is on it.
    slurmd_c: Mapping[str, str] = field(default_factory=dict)
    # The owners of GPU processes that Slurm did not start.
    foreign_processes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # What each feature gathered, by feature and then by host.
    seen: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    slurm: SlurmState | None = None  # None while the controller does not answer
    # A daemon on each of these hosts runs but does not answer.
    silent: Mapping[str, str] = field(default_factory=dict)
    # The hosts whose munged holds another key than the controller's.
    other_key: frozenset[str] = frozenset()

    @property
    def asleep(self) -> frozenset[str]:
        """The nodes that are out of reach because Slurm has powered them off, which is no fault."""
        states = self.slurm.nodes.values() if self.slurm else ()
        return frozenset(state.name for state in states if state.asleep and state.name not in self.facts)

    @property
    def controller(self) -> str:
        return next(name for name, host in self.hosts.items() if host.is_controller)
