"""What a host says of its own state, and whether a role has work to do there.

A stamp holds the digest of a role's inputs and the fingerprints of its files, as of its last complete run.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath
from typing import Any

from labslurm.catalog import paths
from labslurm.catalog.digests import dependencies_digest
from labslurm.facts.units import Unit, parse_units
from labslurm.plan.tasks import Task

# Beside the stamps, from before a change is put in force until a job has run after it.
UNVERIFIED_STAMP = "unproven"
# On a node that had no room for that job.
UNTESTED = "untested"
NEW_SETTINGS = "its settings have changed"
NEW_DEPENDENCY = "a role that it uses has changed"
Fingerprints = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Stamp:
    inputs: str
    fingerprints: Fingerprints
    dependencies: str | None = None

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()


@dataclass(frozen=True)
class Observed:
    stamps: Mapping[str, Stamp]
    fingerprints: Fingerprints
    texts: Mapping[str, str | None]
    units: Mapping[str, Unit]

    def changed(self, stamp: Stamp, watched: Iterable[str], aspects: tuple[str, ...]) -> list[str]:
        def seen(fingerprints: Fingerprints, path: str) -> list[object]:
            return [fingerprints.get(path, {}).get(aspect) for aspect in aspects]

        return [path for path in watched if seen(self.fingerprints, path) != seen(stamp.fingerprints, path)]


def observe_request(tasks: Iterable[Task]) -> dict[str, Any]:
    tasks = list(tasks)
    return {
        "stamps": paths.STAMPS,
        "paths": sorted({path for task in tasks for path in task.watched}),
        "texts": sorted({path for task in tasks for path in task.files}),
        "units": sorted({unit for task in tasks for unit in task.enables}),
    }


def parse_observed(request: Mapping[str, Any], raw: Mapping[str, Any]) -> Observed:
    stamps = {}
    for name, text in raw["stamps"].items():
        try:
            stamps[name] = Stamp(**json.loads(text))
        except (ValueError, TypeError):
            continue  # A damaged stamp is no stamp: its role runs again.
    return Observed(stamps, raw["fingerprints"], raw["texts"], parse_units(request["units"], raw["units"]))


def why_run(task: Task, observed: Observed) -> str | None:
    """None where the role has nothing to do. A live check that fails outranks the stamp."""
    stamp = observed.stamps.get(task.role)
    if task.undoes:
        return task.fault or "turned off"
    if task.fault:
        return task.fault
    if differing := [path for path, text in task.files.items() if observed.texts[path] != text]:
        return f"writes {', '.join(PurePosixPath(path).name for path in differing)}"
    if stamp is None:
        return "not set up yet"
    if stamp.inputs != task.digest:
        return NEW_SETTINGS
    if changed := observed.changed(stamp, task.watched, ("digest", "access")):
        return f"{changed[0]} was changed or removed"
    if touched := observed.changed(stamp, task.loads, ("modified",)):
        return f"{task.service} may have loaded another {touched[0]}"
    if disabled := [name for name in task.enables if not observed.units[name].enabled]:
        return f"{disabled[0]} does not start at boot"
    if task.service and not (observed.units[task.service].active or observed.units[task.service].declined):
        return f"{task.service} is not running"
    return None if stamp.dependencies in (None, dependencies_digest(task.role)) else NEW_DEPENDENCY
