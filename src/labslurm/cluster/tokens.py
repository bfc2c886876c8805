"""Passwords between the cluster's own services, which every administrator derives alike and nobody has to keep."""

import hmac

from labslurm.cluster.record import Record


def token(record: Record, purpose: str) -> str:
    """It tells a host's root from its users, who cannot read the cluster's random id."""
    return hmac.new(record.cluster_id.encode(), purpose.encode(), "sha256").hexdigest()[:32]
