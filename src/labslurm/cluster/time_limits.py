"""A partition's time limits: its own, or else the cluster's."""

from labslurm.config import times
from labslurm.config.model import Config, Partition


def time_limits(config: Config, wanted: Partition) -> dict[str, str | None]:
    """As keys of a PartitionName= line. Where the two levels disagree, the cluster's limit gives way."""
    longest = wanted.max_time or max(
        config.scheduling.max_time or "INFINITE", wanted.default_time or "0", key=times.seconds
    )
    default = wanted.default_time or config.scheduling.default_time
    fits = default and times.seconds(default) <= times.seconds(longest)
    return {"MaxTime": longest, "DefaultTime": default if fits else None}


def has_endless_jobs(config: Config) -> bool:
    """Whether nobody has said how long a job may run that names no time."""
    partitions = list(config.partitions.values()) or [Partition()]
    is_said = config.scheduling.max_time or config.scheduling.default_time
    return not is_said and any(not (it.max_time or it.default_time) for it in partitions)
