"""What `labslurm init` must know of the hosts."""

from labslurm.catalog import paths
from labslurm.cluster.record import parse_record
from labslurm.config.scheduling import Scheduling
from labslurm.facts.host import SLURM_CONFS
from labslurm.transport.session import Session


def existing_limits(controller: Session) -> Scheduling | None:
    """None where there is no cluster yet. One that labslurm did not make has its limits in its partitions."""
    if (stored := controller.read(paths.RECORD)) is not None and (record := parse_record(stored)).installed:
        return record.config.scheduling
    return Scheduling() if any(controller.read(path) is not None for path in SLURM_CONFS) else None
