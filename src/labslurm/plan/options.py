"""How one changing command differs from another."""

from dataclasses import dataclass

from labslurm.cluster.upgrades import Switch


@dataclass(frozen=True)
class ChangeOptions:
    command: str = "install"
    # The nodes whose changed hardware to accept; None for all. The others keep what the record has.
    accept: frozenset[str] | None = None
    remove: frozenset[str] = frozenset()
    skip: frozenset[str] = frozenset()
    adopt: bool = False
    moves_controller: bool = False  # which has been agreed to, and whose old slurmctld has stopped
    resume: bool = False
    full: bool = False
    renumber: bool = False
    accept_fewer_gpus: bool = False
    untested_os: bool = False
    roll_back: bool = True
    wait_seconds: float = 3600
    verify_as: str | None = None
    switch: Switch | None = None  # to another build of Slurm

    def accepts(self, node: str) -> bool:
        return self.accept is None or node in self.accept
