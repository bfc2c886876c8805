"""From what a user asks for to the options of sbatch and srun."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from . import values, words
from .cards import Cards, cards_of
from .errors import UsageError
from .nodes import Partition
from .ownership import SPARE
from .site import Site
from .snapshot import Snapshot

_UNITS = {"d": 86400, "h": 3600, "m": 60, "min": 60}
_LONGEST_SECONDS = 364 * 86400
_NOT_IN_A_NUMBER = r"(?:(?<![0-9])|(?![0-9]))"
_SEE = "`lab gpus` lists the cards."


class Request(NamedTuple):
    """As typed. What is empty is left to the cluster, except the cards."""

    gpus: str = ""
    gpu_memory: str = ""
    time: str = ""
    cpus: str = ""
    memory: str = ""
    partition: str = ""
    node: str = ""
    shards: str = ""
    spare: bool = False

    def as_typed(self) -> list[str]:
        given = ((name.replace("_", "-"), value) for name, value in self._asdict().items() if value)
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given]


def slurm_options(request: Request, snapshot: Snapshot, site: Site, default_seconds: int = 0) -> list[str]:
    """It raises UsageError for what no node could give."""
    _check_name("partition", request.partition, list(snapshot.partitions))
    _check_name("node", request.node, list(snapshot.nodes))
    if request.shards and request.gpus:
        raise UsageError("--shards does not go with --gpus", "Ask for a part of one card, or for whole ones.")
    usual_account, snapshot = snapshot.viewer.account, _as_member(request.partition, snapshot)
    request = request._replace(partition=_partitions_for(request, snapshot, site))
    options = _card_options(request, snapshot, site)
    if request.cpus:
        if not re.fullmatch(r"[1-9][0-9]{0,4}", request.cpus):
            raise UsageError(f"--cpus {request.cpus} is not a number of CPUs", "Write it as --cpus 8.")
        options.append(f"--cpus-per-task={request.cpus}")
    if request.memory:
        options.append(f"--mem={values.size_option(parse_size('--memory', request.memory))}")
    limit = _time_limit(request, snapshot, default_seconds)
    named = (
        ("time", limit and values.time_option(limit)),
        ("partition", request.partition),
        ("account", snapshot.viewer.account != usual_account and snapshot.viewer.account),
        ("nodelist", request.node),
    )
    return [*options, *(f"--{name}={value}" for name, value in named if value)]


def parse_time(option: str, text: str) -> int:
    """Seconds, rounded up to minutes, from 90m, 2h or 1d12h, or from any of Slurm's forms."""
    digits = "([0-9]{1,6})"
    if re.fullmatch(r"(?:[0-9]{1,6}(?:\.[0-9]{1,6})?(?:d|h|min|m))+", text):
        total = sum(float(count) * _UNITS[unit] for count, unit in re.findall(r"([0-9.]+)(d|h|min|m)", text))
    elif found := re.fullmatch(f"{digits}-{digits}(?::{digits})?(?::{digits})?", text):
        total = sum(int(count or 0) * unit for count, unit in zip(found.groups(), (86400, 3600, 60, 1)))
    elif found := re.fullmatch(f"(?:{digits}:)??{digits}(?::{digits})?", text):
        total = sum(int(count or 0) * unit for count, unit in zip(found.groups(), (3600, 60, 1)))
    else:
        total = 0
    if not 0 < total <= _LONGEST_SECONDS:
        raise UsageError(f"{option} {text} is not a time between a minute and a year", "Write it as 30m, 8h or 2d.")
    return int(-(-total // 60) * 60)


def parse_size(option: str, text: str) -> int:
    """In megabytes. A bare number is refused: Slurm would take 40 for megabytes, and people mean gigabytes."""
    found = re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]{1,6})?) ?([MGT])(?:I?B)?", text.upper())
    if not found or not (size := values.megabytes(found[1] + found[2])):
        raise UsageError(f"{option} {text} is not a size", "Write it with its unit, as 40G or 500M.")
    return size


def parse_gpus(text: str, option: str = "--gpus") -> tuple[str, int]:
    """From 2, a6000:1 or a6000. A bare model such as 3090 is a type, since no node has that many."""
    found = re.fullmatch(r"([0-9]{1,2})|([A-Za-z0-9_.-]+)(?::([0-9]{1,3}))?", text)
    if not found:
        raise UsageError(
            f"{option} {text} is not a number of {'cards' if option == '--gpus' else 'shards'}",
            f"Write it as {option} 2, or as {option} a6000:1.",
        )
    return found[2] or values.ANY_TYPE, int(found[1] or found[3] or 1)


def resolve_type(typed: str, types: Sequence[str]) -> str:
    """People say a6000 for rtxa6000. A part of a name is taken only where it is no part of a number."""
    part = re.compile(rf"{_NOT_IN_A_NUMBER}{re.escape(typed)}{_NOT_IN_A_NUMBER}", re.IGNORECASE)
    matches = [name for name in types if name.lower() == typed.lower()] or [it for it in types if part.search(it)]
    if len(matches) > 1:
        raise UsageError(f"{typed} could be {words.listed(matches, joint='or')}", "Name one of them.")
    if not matches:
        raise UsageError(f"there is no GPU of the type {typed}", f"The types are {words.listed(types, 20)}.")
    return matches[0]


def _check_name(kind: str, name: str, known: Sequence[str]) -> None:
    if name and known and name not in known:
        raise UsageError(f"there is no {kind} called {name}", f"The {kind}s are {words.listed(known, 20)}.")


def _as_member(partition: str, snapshot: Snapshot) -> Snapshot:
    """A job in a team's partition counts for that team, also where it is not the user's first."""
    viewer = snapshot.viewer
    if partition in snapshot.ownership.teams and not viewer.is_in(partition):
        raise UsageError(
            f"{partition} is the partition of a team that you are not in", "Borrow its nodes with --spare."
        )
    teams = sorted(viewer.teams, key=lambda team: team.name != partition)
    return snapshot._replace(viewer=viewer._replace(teams=tuple(teams)))


def partitions_in(named: str, snapshot: Snapshot) -> list[Partition]:
    """Those of --partition, or else those that a job goes to by itself."""
    usual = snapshot.ownership.partitions_of(snapshot.viewer.account)
    names = named.split(",") if named else usual or [it.name for it in snapshot.partitions.values() if it.is_default]
    return [snapshot.partitions[name] for name in names if name in snapshot.partitions]


def _time_limit(request: Request, snapshot: Snapshot, default_seconds: int) -> int:
    limits = [it.max_seconds or _LONGEST_SECONDS for it in partitions_in(request.partition, snapshot)]
    longest = max(limits, default=_LONGEST_SECONDS)
    if not request.time:
        return min(default_seconds, longest)
    if (limit := parse_time("--time", request.time)) > longest:
        raise UsageError(
            f"--time {request.time} is more than a job may have there, which is {words.span(longest)}",
            "Ask for that much, and have your program save its work and go on in another job.",
        )
    return limit


def _partitions_for(request: Request, snapshot: Snapshot, site: Site) -> str:
    """Nothing if the usual ones have such cards, and else the first that does, one that is open to all if possible."""
    ownership = snapshot.ownership
    if request.spare:
        if not ownership.is_spare(SPARE):
            raise UsageError("there is nothing to borrow, since no team owns a node", "Leave out --spare.")
        return ",".join(dict.fromkeys([*(it.name for it in partitions_in(request.partition, snapshot)), SPARE]))
    if request.partition:
        return request.partition
    nodes = [node for node in snapshot.nodes.values() if request.node in ("", node.name)]
    if not (request.gpus or request.shards) and any(node.gpus for node in nodes):
        request = request._replace(gpus="1")

    def could_run(partitions: str) -> bool:
        names = {it.name for it in partitions_in(partitions, snapshot)}
        with suppress(UsageError):
            _card_options(request._replace(partition=",".join(names)), snapshot, site)
            return any(names.intersection(node.partitions) for node in nodes)
        return False

    others = (it for it in snapshot.partitions.values() if it.name not in ownership.teams)
    names = [it.name for it in sorted(others, key=lambda it: bool(it.groups)) if not ownership.is_spare(it.name)]
    if (
        (found := next(filter(could_run, ["", *names]), None)) is None
        and ownership.is_spare(SPARE)
        and could_run(SPARE)
    ):
        raise UsageError(
            "what you ask for is only on nodes that belong to other teams",
            "Add --spare to borrow one. The job then has to leave when the owner needs the room.",
        )
    return found or ""


def _card_options(request: Request, snapshot: Snapshot, site: Site) -> list[str]:
    named = set(request.partition.split(",")) - {""}
    rows = [
        row
        for row in cards_of(snapshot, site)
        if request.node in ("", row.node) and (named & set(snapshot.nodes[row.node].partitions) or not named)
        if named or row.access != "borrow"
    ]
    allowed, team = snapshot.viewer.gpu_types, snapshot.viewer.account
    typed, _ = parse_gpus(request.shards or request.gpus or "1", "--shards" if request.shards else "--gpus")
    if typed and rows and allowed and resolve_type(typed, _types(rows)) not in allowed:
        raise UsageError(f"the team {team} may use only {words.listed(allowed)} cards", _SEE)
    rows = [row for row in rows if row.access != "forbidden"]
    return (_shard_options if request.shards else _gpu_options)(request, rows, bool(allowed))


def _types(rows: Sequence[Cards]) -> list[str]:
    return list(dict.fromkeys(row.type for row in rows))


def _shard_options(request: Request, rows: Sequence[Cards], names_type: bool) -> list[str]:
    typed, count = parse_gpus(request.shards, "--shards")
    if not (rows := [row for row in rows if row.shards_per_card]):
        raise UsageError("no card to be had there is split into shards", f"Leave out --shards. {_SEE}")
    gpu_type = typed and resolve_type(typed, _types(rows))
    fitting = _large_enough([row for row in rows if gpu_type in ("", row.type)], request.gpu_memory)
    most = max(row.shards_per_card for row in fitting)
    if not 0 < count <= most:
        raise UsageError(
            f"a job can have 1 to {most} shards, all of one card", "For more, ask for whole cards with --gpus."
        )
    if names_type or len(fitting) < len(rows):
        gpu_type = max(fitting, key=lambda row: (row.shards_per_card >= count, row.free_shards)).type
    return [f"--gres=shard:{f'{gpu_type}:'.lstrip(':')}{count}"]


def _gpu_options(request: Request, rows: Sequence[Cards], names_type: bool) -> list[str]:
    """With `names_type`, since Slurm could give a job that names none a card that its team may not use."""
    typed, count = parse_gpus(request.gpus or ("1" if rows or request.gpu_memory else "0"))
    if not count:
        if request.gpu_memory:
            raise UsageError("--gpu-memory does not go with --gpus 0", "Leave one of them out.")
        return []
    if not rows:
        raise UsageError("there is no GPU to be had there", f"Give --gpus 0 for a job without one. {_SEE}")
    gpu_type = typed and resolve_type(typed, _types(rows))
    fitting = _large_enough([row for row in rows if gpu_type in ("", row.type)], request.gpu_memory)
    totals: dict[str, int] = {}
    for row in fitting:
        totals[row.node] = totals.get(row.node, 0) + row.total
    if count > (most := max(totals.values())):
        asked = words.cards(count, gpu_type) + (" of that size" if request.gpu_memory else "")
        raise UsageError(
            f"no node has {asked}: the most is {most}",
            "Ask for fewer, or write a job for several nodes with sbatch.",
        )
    if not gpu_type and names_type:
        gpu_type = max(fitting, key=lambda row: (row.total >= count, row.free >= count, row.access != "borrow")).type
    elif not gpu_type and len(fitting) < len(rows):
        gpu_type = _one_type(fitting, rows, count)
    too_small = dict.fromkeys(row.node for row in rows if row not in fitting and gpu_type in ("", row.type))
    return [
        f"--gres=gpu:{f'{gpu_type}:'.lstrip(':')}{count}",
        *([f"--exclude={','.join(too_small)}"] * bool(too_small)),
    ]


def _large_enough(rows: Sequence[Cards], gpu_memory: str) -> list[Cards]:
    """By whole gigabytes, as `lab gpus` shows them: a card of 24 GB may report a little less."""
    if not gpu_memory:
        return list(rows)
    least = parse_size("--gpu-memory", gpu_memory)
    sizes = [round((row.memory_mb or 0) / 1024) * 1024 for row in rows]
    if max(sizes) < least:
        largest = f"the largest has {words.size(max(sizes))}" if any(sizes) else "their sizes are not known here"
        raise UsageError(f"no such GPU has {words.size(least)} of memory: {largest}", _SEE)
    return [row for row, size in zip(rows, sizes) if size >= least]


def _one_type(fitting: Sequence[Cards], rows: Sequence[Cards], count: int) -> str:
    """Slurm takes one type or any. Any is better, but is safe only on nodes that have no smaller card."""
    mixed = {row.node for row in rows if row not in fitting}
    able = [row for row in fitting if row.total >= count] or fitting
    pure = [row for row in able if row.node not in mixed]
    best = max(able, key=lambda row: (row.free >= count, not row.out_of_service, row in pure, row.total))
    return values.ANY_TYPE if best in pure and len({row.type for row in fitting}) > 1 else best.type
