"""`lab job`."""

from __future__ import annotations

import os
import pwd
import time
from argparse import Namespace
from collections.abc import Iterator

from .. import report, slurm, words
from ..report import Report
from . import terminal

_MOST_CARDS = 16


def job(options: Namespace) -> int:
    found = report.read(slurm.run, options.job or report.latest(slurm.run, terminal.user_name()))
    if options.json:
        terminal.say_json(as_json(found, time.time()))
    else:
        terminal.say(*as_text(found, time.time()))
    return 0


def as_json(found: Report, now: float) -> dict[str, object]:
    job = found.job
    gpus: list[dict[str, object]] = [
        {
            "uuid": card.uuid,
            "utilization_percent": card.utilization_percent,
            "memory_peak_mib": card.memory_peak_mib,
            "memory_total_mib": card.memory_total_mib,
            "node": card.node,
            "model": card.model,
            "shards": card.shards,
        }
        for card in (found.summary.cards if found.summary else ())
    ]
    gpus += [
        {
            "uuid": it.uuid,
            "utilization_percent": None,
            "memory_peak_mib": it.memory_peak_mib,
            "memory_total_mib": it.memory_total_mib,
            "node": it.node,
            "model": it.model,
            "shards": 0,
        }
        for it in (found.summary.instances if found.summary else ())
    ]
    cpu_percent, peak = _cpu_percent(found, now), _memory_peak(found)
    return {
        "job": int(job.id) if job.id.isdecimal() else job.id,
        "state": job.state,
        "gpus": gpus,
        "name": job.name,
        "user": job.user,
        "nodes": list(job.nodes),
        "elapsed_seconds": found.elapsed(now),
        "cpu_percent": None if cpu_percent is None else round(cpu_percent, 1),
        "memory_peak_mib": peak,
        "exit_code": found.exit_code if found.has_ended else None,
        "ending": found.ending or None,
        "output": found.output or None,
        "advice": found.advice(now),
    }


def as_text(found: Report, now: float) -> list[str]:
    job = found.job
    lines = [f"Job {job.id} ({job.name[:60]}) of {job.user}: {job.state.lower().replace('_', ' ')}"]
    if job.is_waiting:
        lines.append(f"`lab why {job.handle}` says why.")
    elif found.ending:
        lines.append(found.ending + _canceller(found))
    lines += ["", *terminal.table(list(_rows(found, now)))]
    if advice := found.advice(now):
        lines += ["", "Next time:" if found.has_ended else "So far:", *(f"  {note}" for note in advice)]
    return lines


def _canceller(found: Report) -> str:
    if found.cancelled_by is None or (found.summary and found.summary.cancelled_as_idle):
        return ""
    try:
        return f" {pwd.getpwuid(found.cancelled_by).pw_name} did that."
    except KeyError:
        return ""


def _cpu_percent(found: Report, now: float) -> float | None:
    if found.summary and found.summary.until > found.summary.start:
        return found.summary.cpu_percent
    available = found.job.cpus * found.elapsed(now)
    return min(100, 100 * found.cpu_seconds / available) if available and found.cpu_seconds is not None else None


def _memory_peak(found: Report) -> int | None:
    return (found.summary and found.summary.ram_peak_mib) or found.memory_peak_mb


def _rows(found: Report, now: float) -> Iterator[tuple[str, str]]:
    job, limit = found.job, found.job.limit_seconds
    if job.nodes and job.starts:
        of_limit = f" of {words.span(limit)}" if limit else ", with no limit"
        yield (
            "Time",
            f"{words.span(found.elapsed(now))}{of_limit}, from {words.clock(job.starts, now)} on {job.node_list}",
        )
    yield from _card_rows(found)
    busy, peak = _cpu_percent(found, now), _memory_peak(found)
    yield "CPUs", f"{job.cpus}{'' if busy is None else f', busy {busy:.0f}% of the time'}"
    if held := job.memory_mb // max(1, len(job.nodes)):
        each = " on each node" if len(job.nodes) > 1 else ""
        yield "Memory", f"{f'at most {words.size(peak)} of ' if peak else ''}{words.size(held)}{each}"
    if found.output and found.output != os.devnull:
        is_elsewhere = job.nodes and not os.path.exists(found.output)
        yield "Output", f"{found.output}{f' (not on this host: look on {job.nodes[0]})' if is_elsewhere else ''}"
    elif found.folder:
        yield "Folder", found.folder


def _card_rows(found: Report) -> Iterator[tuple[str, str]]:
    cards = found.summary.cards if found.summary else ()
    for index, card in enumerate(cards[:_MOST_CARDS]):
        memory = words.size(card.memory_peak_mib) + (
            f" of {words.size(card.memory_total_mib)}" * bool(card.memory_total_mib)
        )
        where = f" on {card.node}" if len(found.job.nodes) > 1 else ""
        yield f"GPU {index}", f"{card.model}{where}, busy {card.utilization_percent:.0f}% of the time, at most {memory}"
        if card.shards:
            yield "", f"It had {words.shards(card.shards)}. Those figures are of all the jobs on that card together."
    instances = found.summary.instances if found.summary else ()
    for it in instances[:_MOST_CARDS]:
        yield (
            "MIG",
            f"{it.type or it.model}, at most {words.size(it.memory_peak_mib)} of {words.size(it.memory_total_mib)}",
        )
    if cards[_MOST_CARDS:]:
        yield "", f"and {len(cards) - _MOST_CARDS} more, which --json lists"
    if not cards and not instances and (found.job.gpus or found.job.shards):
        amount = words.cards if found.job.gpus else words.shards
        held = words.listed(amount(count, name) for name, count in (found.job.gpus or found.job.shards).items())
        yield "GPUs", f"{held}{'; no use has been measured' if found.job.nodes else ''}"
