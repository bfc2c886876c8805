"""What the core must know of a role, and its own roles in the order in which they run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Role:
    name: str
    # The variables with which it undoes its work on a host that leaves.
    off: Mapping[str, Any] | None = None
    # It runs before a new slurm.conf is written, since a program that is named there may need it.
    before_config: bool = False
    # It places Slurm's commands, which must not be newer than the daemons.
    places_commands: bool = False
    # Whether it may add a unit or a package, which takes the GPUs from some containers.
    reloads_systemd: Literal["always", "never", "not for new settings"] = "always"
    # New hosts that have the same variables may run it as one. So no task may use the host's name, or more of a result
    # than that something has changed, which is then true if it is of any of them.
    runs_alike: bool = False


FIRST_ROLES = (
    Role("service_accounts", runs_alike=True),
    Role("hosts_file", before_config=True, reloads_systemd="never"),
    Role("packages", runs_alike=True),
    Role("munge", runs_alike=True),
    Role("time_sync", reloads_systemd="not for new settings", runs_alike=True),
    Role("slurm_build"),
    Role("slurm_install", places_commands=True, runs_alike=True),
    Role("firewall", before_config=True, reloads_systemd="never"),
    Role("slurm_config", reloads_systemd="never"),
    *map(Role, ("slurmctld", "slurmd", "retire", "old_slurm")),
)
# After the features' roles, which place the scripts that it runs.
JOB_SCRIPTS = Role("job_scripts", off={"job_scripts_enabled": False}, reloads_systemd="never")
