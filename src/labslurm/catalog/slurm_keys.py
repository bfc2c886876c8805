"""The keys that Slurm's parser takes, with the kind of value and the first series of each.

It does not start with any other key. Those that later series dropped are here too, and in retired.py. Left out are the
keys that only labslurm sets.
"""

from dataclasses import dataclass
from typing import Literal

# A bit is 0 or 1, a short has 16 bits, and a size is in megabytes.
Kind = Literal["text", "boolean", "bit", "short", "number", "size", "decimal"]


@dataclass(frozen=True)
class Key:
    name: str
    kind: Kind
    since: str
    words: tuple[str, ...] = ()  # All that its value may list. Empty where that is not known.


_LOG_LEVELS = "quiet fatal error info verbose debug debug2 debug3 debug4 debug5"
_WORDS = {
    "AccountingStorageEnforce": "associations limits qos safe wckeys nojobs nosteps all 1 2",
    "EnforcePartLimits": "ALL ANY NO YES UP DOWN 0 1",
    "PreemptMode": "OFF CANCEL REQUEUE SUSPEND GANG WITHIN PRIORITY CLUSTER ON",
    "PrologFlags": "Alloc Contain DeferBatch ForceRequeueOnFail NoHold RunInJob Serial X11",
    **dict.fromkeys(("SlurmctldDebug", "SlurmdDebug", "SlurmctldSyslogDebug", "SlurmdSyslogDebug"), _LOG_LEVELS),
}
# From this series on, Slurm runs the program of each line with one of these keys. Before, only the last.
REPEATABLE = ("prolog", "epilog", "prologslurmctld", "epilogslurmctld")
REPEATABLE_SINCE = "24.05"


def _table(*rows: tuple[str, Kind, str]) -> dict[str, Key]:
    """By lower-case name, as Slurm ignores letter case."""
    return {
        name.lower(): Key(name, kind, since, tuple(_WORDS.get(name, "").split()))
        for since, kind, names in rows
        for name in names.split()
    }


SLURM_CONF = _table(
    ("22.05", "bit", "GroupUpdateForce JobFileAppend JobRequeue KillOnBadExit"),
    (
        "22.05",
        "boolean",
        "AccountingStoreJobComment AllowSpecResourcesUsage DisableRootJobs PriorityFavorSmall TrackWCKey UsePAM",
    ),
    (
        "22.05",
        "number",
        "DefCPUPerGPU EpilogMsgTime FirstJobId JobCompPort KeepAliveTime MaxArraySize MaxDBDMsgs MaxJobCount MaxJobId "
        "MaxNodeCount MaxStepCount MinJobAge PriorityWeightAge PriorityWeightAssoc PriorityWeightFairshare "
        "PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS SlurmdPort",
    ),
    (
        "22.05",
        "short",
        "AccountingStoragePort AcctGatherNodeFreq BatchStartTimeout CompleteWait EioTimeout ExtSensorsFreq "
        "FairShareDampeningFactor FastSchedule GetEnvTimeout GroupUpdateTime HealthCheckInterval InactiveLimit "
        "KillWait MaxTasksPerNode MessageTimeout OverTimeLimit PrologEpilogTimeout PropagatePrioProcess ResumeRate "
        "ResumeTimeout ResvOverRun ReturnToService SchedulerTimeSlice SlurmctldTimeout SlurmdTimeout "
        "SlurmSchedLogLevel SuspendRate SuspendTimeout TCPTimeout TreeWidth UnkillableStepTimeout VSizeFactor "
        "WaitTime",
    ),
    ("22.05", "size", "DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode"),
    (
        "22.05",
        "text",
        "AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost AccountingStorageHost "
        "AccountingStorageLoc AccountingStorageParameters AccountingStoragePass AccountingStorageTRES "
        "AccountingStorageType AccountingStorageUser AccountingStoreFlags AcctGatherEnergyType "
        "AcctGatherFilesystemType AcctGatherInfinibandType AcctGatherInterconnectType AcctGatherProfileType "
        "AuthAltParameters AuthAltTypes AuthInfo AuthType BcastExclude BcastParameters BurstBufferParameters "
        "BurstBufferType CliFilterPlugins CommunicationParameters CoreSpecPlugin CpuFreqDef CpuFreqGovernors CredType "
        "CryptoType DebugFlags DependencyParameters DownNodes EnforcePartLimits Epilog EpilogSlurmctld ExtSensorsType "
        "FederationParameters FrontendName GpuFreqDef GresTypes HealthCheckNodeState HealthCheckProgram "
        "InteractiveStepOptions JobAcctGatherFrequency JobAcctGatherParams JobAcctGatherType JobCompHost JobCompLoc "
        "JobCompParams JobCompPass JobCompType JobCompUser JobContainerType JobCredentialPrivateKey "
        "JobCredentialPublicCertificate JobSubmitPlugins LaunchParameters LaunchType Licenses LogTimeFormat "
        "MailDomain MailProg MCSParameters MCSPlugin MpiDefault MpiParams NodeFeaturesPlugins NodeSet PluginDir "
        "PlugStackConfig PowerParameters PowerPlugin PreemptExemptTime PreemptMode PreemptType PrEpParameters "
        "PrEpPlugins PriorityCalcPeriod PriorityDecayHalfLife PriorityFlags PriorityMaxAge PriorityParameters "
        "PrioritySiteFactorParameters PrioritySiteFactorPlugin PriorityType PriorityUsageResetPeriod "
        "PriorityWeightTRES PrivateData ProctrackType Prolog PrologFlags PrologSlurmctld PropagateResourceLimits "
        "PropagateResourceLimitsExcept RebootProgram ReconfigFlags RequeueExit RequeueExitHold ResumeFailProgram "
        "ResumeProgram ResvEpilog ResvProlog RoutePlugin SallocDefaultCommand SbcastParameters SchedulerAuth "
        "SchedulerParameters SchedulerType ScronParameters SelectType SelectTypeParameters SlurmctldAddr "
        "SlurmctldDebug SlurmctldLogFile SlurmctldParameters SlurmctldPidFile SlurmctldPlugstack SlurmctldPort "
        "SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg SlurmctldSyslogDebug SlurmdDebug SlurmdLogFile "
        "SlurmdParameters SlurmdPidFile SlurmdSpoolDir SlurmdSyslogDebug SlurmdUser SlurmSchedLogFile SlurmUser "
        "SrunEpilog SrunPortRange SrunProlog StateSaveLocation SuspendExcNodes SuspendExcParts SuspendProgram "
        "SuspendTime SwitchParameters SwitchType TaskEpilog TaskPlugin TaskPluginParam TaskProlog TmpFS TopologyParam "
        "TopologyPlugin UnkillableStepProgram X11Parameters",
    ),
    ("23.02", "number", "MaxBatchRequeue"),
    ("23.02", "text", "PreemptParameters SuspendExcStates"),
    ("24.05", "text", "HashPlugin TLSParameters TLSType"),
    ("24.11", "text", "CertmgrParameters CertmgrType DataParserParameters"),
    ("25.05", "short", "EpilogTimeout PrologTimeout"),
    ("25.05", "text", "CertgenParameters CertgenType"),
    ("25.11", "text", "CliFilterParameters HttpParserType JobCompPassScript MetricsType NamespaceType UrlParserType"),
    ("26.05", "short", "HealthCheckTimeout"),
    (
        "26.05",
        "text",
        "LicenseParameters MetricsAuthUsers MetricsParameters PowerAction SlurmctldHttpAuthParameters "
        "SlurmdHttpAuthParameters",
    ),
)
PARTITION = _table(
    ("22.05", "boolean", "DisableRootJobs ExclusiveUser Hidden LLN ReqResv RootOnly"),
    ("22.05", "number", "DefCPUPerGPU GraceTime MaxCPUsPerNode MaxNodes MinNodes"),
    ("22.05", "short", "Priority PriorityJobFactor ResumeTimeout SuspendTimeout"),
    ("22.05", "size", "DefMemPerCPU DefMemPerGPU DefMemPerNode MaxMemPerCPU MaxMemPerNode"),
    (
        "22.05",
        "text",
        "AllocNodes AllowAccounts AllowQos Alternate CpuBind DenyAccounts DenyQos OverSubscribe OverTimeLimit "
        "PreemptMode QOS SelectTypeParameters Shared State SuspendTime TRESBillingWeights",
    ),
    ("23.02", "boolean", "PowerDownOnIdle"),
    ("23.02", "number", "MaxCPUsPerSocket"),
    ("24.05", "boolean", "ExclusiveTopo"),
    ("25.05", "text", "Topology"),
    ("26.05", "text", "Exclusive"),
)
NODE = _table(
    ("22.05", "number", "Weight"),
    ("22.05", "short", "CoreSpecCount"),
    ("22.05", "size", "MemSpecLimit TmpDisk"),
    ("22.05", "text", "BcastAddr CpuBind CPUSpecList TRESWeights"),
    ("24.05", "short", "RestrictedCoresPerGPU"),
    ("25.05", "text", "Topology"),
    ("25.11", "text", "GresConf Parameters"),
    ("26.05", "text", "SuspendTime"),
)
CGROUP_CONF = _table(
    (
        "22.05",
        "boolean",
        "CgroupAutomount ConstrainCores ConstrainDevices ConstrainKmemSpace ConstrainRAMSpace ConstrainSwapSpace "
        "IgnoreSystemd IgnoreSystemdOnFailure MemoryLimitEnforcement",
    ),
    (
        "22.05",
        "decimal",
        "AllowedKmemSpace AllowedRAMSpace AllowedSwapSpace MaxKmemPercent MaxRAMPercent MaxSwapPercent "
        "MemoryLimitThreshold",
    ),
    ("22.05", "number", "MemorySwappiness"),
    ("22.05", "size", "MinKmemSpace MinRAMSpace"),
    ("22.05", "text", "AllowedDevicesFile CgroupMountpoint CgroupPlugin CgroupReleaseAgentDir"),
    ("23.02", "boolean", "EnableControllers RootOwnedCgroups"),
    ("23.11", "boolean", "SignalChildrenProcesses"),
    ("24.05", "number", "SystemdTimeout"),
    ("25.05", "text", "EnableExtraControllers"),
    ("25.11", "text", "CgroupSlice"),
    ("26.05", "boolean", "CgroupJobIdPaths"),
)
