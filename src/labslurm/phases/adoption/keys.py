"""What becomes of each key of an old slurm.conf. Keys are in lower case."""

import re


def _table(text: str) -> dict[str, str]:
    return {key.lower(): value for key, _, value in (pair.partition("=") for pair in text.split())}


# The inventory, the units and the record have these.
ABSORBED = frozenset(
    """clustername slurmctldhost controlmachine controladdr backupcontroller backupaddr slurmctldpidfile slurmdpidfile
    grestypes""".split()  # noqa: SIM905
)
MOVED_LOGS = ("slurmctldlogfile", "slurmdlogfile")
# Slurm's own defaults, which its configurator spells out.
SLURM_DEFAULTS = _table("""
    AccountingStorageType=accounting_storage/none AuthType=auth/munge CredType=cred/munge InactiveLimit=0
    JobAcctGatherFrequency=30 JobAcctGatherType=jobacct_gather/none JobCompType=jobcomp/none KillWait=30
    MinJobAge=300 MpiDefault=none ProctrackType=proctrack/cgroup SlurmctldDebug=info SlurmctldPort=6817
    SlurmctldTimeout=120 SlurmdDebug=info SlurmdPort=6818 SlurmdSpoolDir=/var/spool/slurmd SlurmdTimeout=300
    SlurmdUser=root SlurmUser=root StateSaveLocation=/var/spool SwitchType=switch/none TaskPlugin=task/none WaitTime=0
""")
PARTITION_DEFAULTS = _table("State=UP MaxTime=INFINITE DefaultTime=NONE AllowGroups=ALL Default=NO")
# Ours would change what jobs get, or who is told of them. Where the old config left one to Slurm, so does the new.
LEFT_TO_SLURM = (
    *("SelectType", "SelectTypeParameters", "TaskPlugin", "EnforcePartLimits", "MailProg"),
    *("DefMemPerCPU", "DefCpuPerGPU"),
)
_NOT_BUILT = re.compile(r"\b(lua|jwt|ipmi|xcc|hdf5|influxdb|ofed|elasticsearch|kafka|rrd|nvml|datawarp)\b")
_NAMES_PLUGINS = re.compile(r".*(type|types|plugins)")


def why_not_carried(key: str, value: str) -> str | None:
    if _NAMES_PLUGINS.fullmatch(key) and (plugin := _NOT_BUILT.search(value.lower())):
        return f"labslurm's build has no {plugin[0]} plugin"
    if (key, value) == ("fastschedule", "1"):
        return "Slurm has long ignored it"
    if key == "plugindir":
        return "plugins come from labslurm's build"
    if (key, value.lower()) == ("jobcomptype", "jobcomp/mysql"):
        return "it needs a password, which labslurm.yml must not hold"
    if key == "slurmuser" and value != "slurm":
        return "slurmctld runs as slurm"
    return None


def same(one: str, other: str) -> bool:
    """Whether Slurm reads two values alike. It lets lists come in any order, and a plugin go without its kind."""

    def items(value: str) -> set[str]:
        if value.startswith("/"):
            return {value.rstrip("/")}
        return set(re.sub(r"\btask/", "", value.strip('"').lower()).replace("unlimited", "infinite").split(","))

    return items(one) == items(other)
