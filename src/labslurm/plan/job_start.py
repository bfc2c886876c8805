"""Changes to how jobs start. A wrong one fails every job that starts under it, so it is tried first."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from labslurm.facts.vitals import conf_value
from labslurm.plan.conf_changes import ConfChange
from labslurm.plan.restarts import Restarts

# slurmd and srun read these by themselves, so one node can have them before the controller does.
_OF_A_NODE = re.compile(
    r"(Task|Srun)?(Prolog|Epilog)|Mpi(Default|Params)|PlugStackConfig|Propagate\w+|UsePAM|TmpFS|TaskPluginParam"
    r"|CliFilterPlugins|cgroup\.conf",
    re.IGNORECASE,
)
_WITH_THE_CONTROLLER = re.compile(
    r"Prolog(Slurmctld|Flags|EpilogTimeout|Timeout)|LaunchParameters|PluginDir|AcctGather\w+Type", re.IGNORECASE
)


@dataclass(frozen=True)
class Trial:
    """New jobs wait until test jobs have passed under the new settings."""

    keys: tuple[str, ...]
    nodes: tuple[str, ...]

    @property
    def node_keys(self) -> tuple[str, ...]:
        return tuple(filter(_OF_A_NODE.fullmatch, self.keys))


def plan_trial(change: ConfChange, serving: Collection[str], switching: bool = False) -> Trial | None:
    """When `switching` builds, cgroup.conf is written for the new one, and is tested along with it."""
    changed = (key for key in change.keys if not (switching and key == "cgroup.conf"))
    keys = tuple(key for key in changed if _OF_A_NODE.fullmatch(key) or _WITH_THE_CONTROLLER.fullmatch(key))
    return Trial(keys, tuple(serving)) if keys and serving else None


def exposed_by_restarts(restarts: Restarts, serving: Collection[str], files: Mapping[str, str]) -> tuple[str, ...]:
    """With PrologFlags a job starts by two messages, and a slurmd that restarts between them cancels it."""
    is_split = not restarts.slurmctld and conf_value(files["slurm.conf"], "PrologFlags")
    return tuple(name for name in serving if name in restarts.slurmds) if restarts.controller_first or is_split else ()


def trial_files(old: Mapping[str, str], new: Mapping[str, str], keys: Collection[str]) -> dict[str, str]:
    """The files of the node that goes first: the old ones, with these keys as the new ones have them."""
    files = {key: new[key] for key in keys if key in new}
    if settings := [re.escape(key) for key in keys if key not in new]:
        line = re.compile(rf"^(?:{'|'.join(settings)})=.*\n", re.IGNORECASE | re.MULTILINE)
        files["slurm.conf"] = line.sub("", old["slurm.conf"]) + "".join(line.findall(new["slurm.conf"]))
    return files


def new_task_prolog(old: Mapping[str, str], new: Mapping[str, str]) -> str | None:
    before, after = (conf_value(files["slurm.conf"], "TaskProlog") for files in (old, new))
    return after if after != before else None
