"""What a job of a team's member leaves unsaid: its partitions, and its type of card.

Slurm has one default partition for everyone, and holds a job to a limit on a type only if the job names the type.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .settings import SPARE, Settings, qos_of

_GRES_OPTIONS = ("gres", "tres-per-task")
_GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task")
_PREFIXES = {"sbatch": "SBATCH", "salloc": "SALLOC", "srun": "SLURM"}
_GRES = r"(?P<before>(?:gres[:/])?(?:gpu|shard))(?::(?P<type>[^:=]+?))??(?P<after>[:=][0-9]+)?"
_GPUS = r"(?:(?P<type>[^:]+):)?(?P<after>[0-9]+)"


def from_environment(command: str, environment: Mapping[str, str]) -> dict[str, str]:
    names = ("account", "clusters", "partition", "qos", *_GRES_OPTIONS, *_GPU_OPTIONS)
    variables = {name: f"{_PREFIXES[command]}_{name.upper().replace('-', '_')}" for name in names}
    return {name: environment[variable] for name, variable in variables.items() if environment.get(variable)}


def additions(given: Mapping[str, str], account: str, settings: Settings) -> list[str]:
    team = settings.teams.get(account)
    partitions = team.partitions if team else settings.partitions
    # Slurm's own default is left to Slurm.
    is_default = partitions == settings.partitions[-1:]
    more = [] if "partition" in given or is_default else [f"--partition={','.join(partitions)}"]
    if allowed := _allowed_types(given, account, settings):
        for option in (*_GRES_OPTIONS, *_GPU_OPTIONS):
            typed = ",".join(_typed(option, item, allowed[0]) for item in given.get(option, "").split(","))
            more += [f"--{option}={typed}"] if typed != given.get(option, "") else []
    return more


def explanations(given: Mapping[str, str], account: str, settings: Settings) -> Iterator[str]:
    """Why Slurm is about to refuse the job, which it says only by a code."""
    team, named = settings.teams.get(account), given.get("partition", "").split(",")
    allowed = _allowed_types(given, account, settings)
    forbidden = [name for name in _named_types(given) if name.lower() not in map(str.lower, allowed)]
    if allowed and forbidden:
        yield f"The team {account} may use only {' and '.join(allowed)} cards, and this job asks for {forbidden[0]}."
    if all(name != account and name in settings.teams and settings.teams[name].nodes for name in named):
        yield f"The partition {named[0]} is for the jobs of that team. Borrow its nodes with --partition={SPARE}."
    if "partition" not in given and not (team.partitions if team else settings.partitions):
        yield f"Every node of the default partition belongs to a team. Borrow one with --partition={SPARE}."


def _allowed_types(given: Mapping[str, str], account: str, settings: Settings) -> list[str]:
    """Empty where any will do, as under a QOS that is not the team's."""
    is_bound = account in settings.teams and given.get("qos", qos_of(account)).lower() == qos_of(account)
    return settings.teams[account].gpu_types if is_bound else []


def _match(option: str, item: str) -> re.Match[str] | None:
    return re.fullmatch(_GRES if option in _GRES_OPTIONS else _GPUS, item)


def _typed(option: str, item: str, gpu_type: str) -> str:
    found = _match(option, item)
    if not found or found["type"] or (found["after"] or "").lstrip(":=") == "0":
        return item
    return f"{found['before']}:{gpu_type}{found['after'] or ':1'}" if option in _GRES_OPTIONS else f"{gpu_type}:{item}"


def _named_types(given: Mapping[str, str]) -> list[str]:
    items = ((option, item) for option in (*_GRES_OPTIONS, *_GPU_OPTIONS) for item in given.get(option, "").split(","))
    return [found["type"] for option, item in items if (found := _match(option, item)) and found["type"]]
