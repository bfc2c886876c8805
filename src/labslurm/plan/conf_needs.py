"""What each slurm.conf key needs when it changes."""

from enum import IntEnum


class Need(IntEnum):
    NOTHING = 0
    RELOAD = 1
    RESTART = 2
    # A restart that running jobs would not survive.
    IDLE = 3
    # The queue would be lost, or the daemons would not start.
    REFUSED = 4


_KEYS = {
    Need.REFUSED: "ClusterName SelectType SlurmdSpoolDir SlurmdUser SlurmUser StateSaveLocation",
    # A running job's slurmstepd keeps the plugins, ports and controller that it started with.
    Need.IDLE: """
        AuthInfo AuthType CredType JobAcctGatherType JobContainerType NamespaceType ProctrackType
        SelectTypeParameters SlurmctldHost SlurmctldPort SlurmdPort SwitchType TaskPlugin
    """,
    Need.RELOAD: """
        BatchStartTimeout CompleteWait DebugFlags DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode
        DisableRootJobs EnforcePartLimits Epilog EpilogSlurmctld FairShareDampeningFactor HealthCheckInterval
        HealthCheckNodeState HealthCheckProgram InactiveLimit JobFileAppend JobRequeue KillOnBadExit KillWait
        MailDomain MailProg MaxArraySize MaxMemPerCPU MaxMemPerNode MaxStepCount MaxTasksPerNode MessageTimeout
        MinJobAge MpiDefault OverTimeLimit PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall
        PriorityMaxAge PriorityWeightAge PriorityWeightAssoc PriorityWeightFairshare PriorityWeightJobSize
        PriorityWeightPartition PriorityWeightQOS PriorityWeightTRES PrivateData Prolog PrologSlurmctld
        PropagateResourceLimits PropagateResourceLimitsExcept RebootProgram ResvOverRun ReturnToService
        SchedulerParameters SlurmctldDebug SlurmctldTimeout SlurmdDebug SlurmdTimeout SrunEpilog SrunPortRange
        SrunProlog TaskEpilog TaskProlog UnkillableStepProgram UnkillableStepTimeout WaitTime
    """,
}
_NEEDS = {key.lower(): need for need, keys in _KEYS.items() for key in keys.split()}


def need_of(key: str) -> Need:
    return _NEEDS.get(key.lower(), Need.RESTART)
