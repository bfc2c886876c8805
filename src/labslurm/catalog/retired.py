"""Settings that a series of Slurm no longer has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Retired:
    file: str
    key: str
    since: str
    # Whether the daemons refuse to start. Otherwise they log an error and go on.
    fatal: bool
    value: str | None = None  # Where only this value is gone, and the key stays.
    instead: str | None = None


def _keys(file: str, keys: str, since: str, *, fatal: bool) -> list[Retired]:
    return [Retired(file, key, since, fatal) for key in keys.split()]


_SLURM, _CGROUP = "slurm.conf", "cgroup.conf"

RETIRED = (
    Retired(_SLURM, "FastSchedule", "22.05", fatal=True),
    Retired(_SLURM, "AccountingStorageLoc", "22.05", fatal=True),
    Retired(_SLURM, "AccountingStoreJobComment", "22.05", fatal=True, instead="AccountingStoreFlags: job_comment"),
    Retired(_SLURM, "SallocDefaultCommand", "22.05", fatal=True, instead="LaunchParameters: use_interactive_step"),
    Retired(_CGROUP, "CgroupReleaseAgentDir", "22.05", fatal=True),
    Retired(_SLURM, "SlurmctldPlugstack", "23.02", fatal=True),
    Retired(_SLURM, "SelectType", "23.11", fatal=True, value="select/cons_res", instead="select/cons_tres"),
    Retired(_SLURM, "TopologyPlugin", "23.11", fatal=True, value="topology/hypercube"),
    *_keys(_CGROUP, "ConstrainKmemSpace AllowedKmemSpace MaxKmemPercent MinKmemSpace", "23.11", fatal=True),
    Retired(_CGROUP, "RootOwnedCgroups", "23.11", fatal=True),
    Retired(_CGROUP, "CgroupAutomount", "23.11", fatal=False),
    *_keys(_SLURM, "JobCredentialPrivateKey JobCredentialPublicCertificate", "23.11", fatal=False),
    *_keys(_SLURM, "ExtSensorsType ExtSensorsFreq", "23.11", fatal=False),
    Retired(_SLURM, "SchedulerAuth", "24.05", fatal=True),
    *_keys(_SLURM, "CoreSpecPlugin PowerPlugin PowerParameters", "24.05", fatal=False),
    Retired(_SLURM, "FrontendName", "25.05", fatal=True),
    Retired(_SLURM, "TopologyPlugin", "25.05", fatal=True, value="topology/3d_torus"),
    Retired(_SLURM, "GetEnvTimeout", "25.05", fatal=False),
    Retired(_CGROUP, "CgroupPlugin", "25.05", fatal=False, value="cgroup/v1", instead="cgroup/v2"),
    Retired(_SLURM, "NodeFeaturesPlugins", "25.11", fatal=True, value="node_features/knl_generic"),
    Retired(_SLURM, "AccountingStorageUser", "25.11", fatal=False),
    Retired(_SLURM, "JobContainerType", "25.11", fatal=False, instead="NamespaceType"),
)
