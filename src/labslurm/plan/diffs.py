"""Differences in files and settings, in the form that a plan shows."""

import difflib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from labslurm.agent.known_texts import abridged
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.config.redaction import without_secrets
from labslurm.plan.conf_hints import keep_hints
from labslurm.plan.model import FileDiff
from labslurm.plan.stamps import Observed
from labslurm.plan.tasks import Task, config_paths
from labslurm.render import accepted_gpus


def file_diffs(tasks: Sequence[Task], observed: Mapping[str, Observed], previous: Record) -> tuple[FileDiff, ...]:
    versions: dict[tuple[str, str, str, bool], list[str]] = defaultdict(list)
    ours = config_paths(previous)
    for task in (task for task in tasks if task.plain_files != "data"):
        host = observed[task.host]
        for path, text in task.files.items():
            current = host.texts[path]
            # The plan tells of the accepted cards in words, under "Hardware".
            if current == text or path.endswith(accepted_gpus.FILE_NAME):
                continue
            stamp = host.stamps.get(task.role)
            edited = bool(current and stamp and path in ours and host.changed(stamp, [path], ("digest",)))
            versions[path, *_to_compare(current or "", host.blocks, task, path), edited].append(task.host)
    diffs: dict[tuple[str, tuple[str, ...], bool], FileDiff] = {}
    for (path, current, text, edited), hosts in versions.items():
        lines = _changed_lines(current, text)
        hints = keep_hints(ours[path], current) if edited and path.endswith("/slurm.conf") else []
        same = diffs.get((path, lines, edited))
        diffs[path, lines, edited] = FileDiff(
            path, (*(same.hosts if same else ()), *hosts), lines, edited, tuple(hints)
        )
    return tuple(diffs.values())


def _to_compare(current: str, known_blocks: Sequence[str], task: Task, path: str) -> tuple[str, str]:
    """The old text and the new. Where only the block differs, that alone, which is the same pair on every host."""
    old = next((block for block in known_blocks if task.block and abridged(block) in current), None)
    if old is None:
        return current, task.text_of(path)
    if current.replace(abridged(old), abridged(task.block)) == task.files[path]:
        return old, task.block
    return current.replace(abridged(old), old, 1), task.text_of(path)


def _changed_lines(old: str, new: str) -> tuple[str, ...]:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm=""))[2:]
    return tuple(without_secrets(line).encode(errors="replace").decode() for line in lines if line[:2] != "@@")


def setting_changes(old: Config, new: Config) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The settings that are new or different, and those that are gone."""
    before, after = _settings(old), _settings(new)
    changed = tuple(without_secrets(text) for key, text in after.items() if before.get(key) != text)
    return changed, tuple(without_secrets(text) for key, text in before.items() if key not in after)


def _settings(config: Config) -> dict[str, str]:
    # These change nothing on the hosts, or only say where to find what is in the record.
    left_out: Any = {"slurm": {"version", "source"}, "ids": True, "groups": True, "network": True, "doctor": True}
    return dict(_leaves("", config.model_dump(exclude_defaults=True, exclude=left_out)))


def _leaves(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(f"{key}.{name}" if key else name, item)
    elif isinstance(value, list | tuple):
        yield from ((f"{key}: {_text(item)}",) * 2 for item in value)
    else:
        yield key, f"{key}: {_text(value)}"


def _text(value: object) -> str:
    # Two administrators keep the same file in different folders.
    text = json.dumps(value, ensure_ascii=False, default=lambda it: it.name if isinstance(it, Path) else str(it))
    return text.strip('"')
