"""What an adoption asks of later runs."""

from collections.abc import Collection, Mapping

from labslurm.checks.hosts import SET_ASIDE
from labslurm.cluster.record import Record
from labslurm.engine.feature import Feature
from labslurm.transport.roles import Work


class AdoptedFeature(Feature):
    name = "adopted"

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        """Else the old packages would be left held, with links to a build that is gone for programs."""
        adopted = [host for host, roles in stamped.items() if SET_ASIDE in roles]
        return {
            host: {SET_ASIDE: {"old_slurm_state": "released", "old_slurm_prefix": record.prefix}} for host in adopted
        }
