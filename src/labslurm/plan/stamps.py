"""What a host says of its own state, and whether a role has work to do there.

A stamp holds the digest of a role's inputs and the fingerprints of its files, as of its last complete run.
"""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from labslurm.agent.known_texts import abridged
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
_LONG_TEXT = 500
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
    blocks: tuple[str, ...] = ()  # which may stand in the texts abridged

    def changed(self, stamp: Stamp, watched: Iterable[str], aspects: tuple[str, ...]) -> list[str]:
        def seen(fingerprints: Fingerprints, path: str) -> list[object]:
            return [fingerprints.get(path, {}).get(aspect) for aspect in aspects]

        return [path for path in watched if seen(self.fingerprints, path) != seen(stamp.fingerprints, path)]


class Observation:
    """The question to one host, and reading its answer. `earlier` and `earlier_block` are from the last change."""

    def __init__(self, tasks: Sequence[Task], earlier: Iterable[str] = (), earlier_block: str = "") -> None:
        self._blocks = tuple(filter(None, (earlier_block, *(task.block for task in tasks))))
        texts = (*earlier, *(text for task in tasks if not task.block for text in task.files.values()))
        self._texts = {
            abridged(text): text for text in (*texts, *self._blocks) if len(text) > _LONG_TEXT or text in self._blocks
        }
        self.request: dict[str, Any] = {
            "stamps": paths.STAMPS,
            "paths": sorted({path for task in tasks for path in task.watched}),
            "texts": sorted({path for task in tasks for path in task.files}),
            "units": sorted({unit for task in tasks for unit in task.enables}),
            "known": list(self._texts),
        }
        self._with_block = {path for task in tasks if task.block for path in task.files}

    def parse(self, raw: Mapping[str, Any]) -> Observed:
        stamps = {}
        for name, text in raw["stamps"].items():
            try:
                stamps[name] = Stamp(**json.loads(text))
            except (ValueError, TypeError):
                continue  # A damaged stamp is no stamp: its role runs again.
        # Equal texts of many hosts are kept once.
        texts = {
            path: text if path in self._with_block else text and (self._texts.get(text) or sys.intern(text))
            for path, text in raw["texts"].items()
        }
        return Observed(
            stamps, raw["fingerprints"], texts, parse_units(self.request["units"], raw["units"]), self._blocks
        )


def only_writes(task: Task, observed: Observed, on_new_host: bool) -> tuple[str, ...]:
    """The files to write, if they are plain ones and its role has no other work."""
    if on_new_host and task.plain_files == "alone":
        return tuple(task.files)
    differing = tuple(path for path, text in task.files.items() if observed.texts[path] not in (None, text))
    if not (task.plain_files and differing):
        return ()
    files = {path: text for path, text in task.files.items() if path not in differing}
    rest = replace(task, files=files, watched=tuple(path for path in task.watched if path not in differing))
    return () if why_run(rest, observed) else differing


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
