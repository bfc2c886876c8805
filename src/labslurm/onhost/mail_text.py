"""The words of job mail. Written by labslurm."""

from __future__ import annotations

import os
import re
import signal
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .mail import one_line
from .mail_jobs import seconds
from .mail_queue import Notice

MOST_LISTED = 50
FINISHED = "finished"
_OUTCOMES = {
    "COMPLETED": FINISHED,
    "FAILED": "failed",
    "CANCELLED": "was cancelled",
    "OUT_OF_MEMORY": "ran out of memory",
    "TIMEOUT": "reached its time limit",
    "PREEMPTED": "was preempted",
    "NODE_FAIL": "was stopped because a node failed",
    "BOOT_FAIL": "could not start because a node did not boot",
    "DEADLINE": "missed its deadline",
}
_EVENTS = {
    "Began": "started",
    "Reached time limit": _OUTCOMES["TIMEOUT"],
    "Invalid dependency": "can never start",
    "StageOut/Teardown": "has had its files staged out",
    **{f"Reached {share}% of time limit": f"has used {share}% of its time" for share in (50, 80, 90)},
}
_EXPLANATIONS = {
    _OUTCOMES["OUT_OF_MEMORY"]: "It needed more RAM than it had asked for. This is not about a GPU's memory.",
    _OUTCOMES["PREEMPTED"]: "A job with a prior claim needed its node.",
    _OUTCOMES["NODE_FAIL"]: "That is no fault of the job's.",
    _OUTCOMES["FAILED"]: "The end of its output should say why.",
    _EVENTS["Invalid dependency"]: "A job that it depends on did not end as --dependency asks.",
}


def outcome(notice: Notice) -> str:
    if not notice.is_end:
        return _EVENTS.get(notice.event, "has changed state")
    if notice.is_array:
        is_sound = notice.event == "Ended" and set(notice.task_states) <= {"COMPLETED"}
        return "has ended" if is_sound else "has ended, and not every task finished"
    return _OUTCOMES.get(notice.state, "was requeued" if notice.requeued else "has ended")


def _with_exit(notice: Notice) -> str:
    code, _, number = notice.exit_code.partition(":")
    if outcome(notice) != _OUTCOMES["FAILED"]:
        return outcome(notice)
    if name := {str(it.value): it.name for it in signal.Signals}.get(number):
        return f"was killed by {name}"
    return f"failed with exit code {code}" if code.strip("0") else outcome(notice)


def without_users_text(notice: Notice) -> Notice:
    return replace(notice, name="", folder="", output="")


def write(notices: Sequence[Notice], left: int, remarks: Iterable[str]) -> tuple[str, str]:
    """The subject and the body."""
    first = notices[0]
    subject, paragraphs = _single(first) if len(notices) == 1 else _digest(notices)
    if left > 1:
        paragraphs.append(_prose(f"Still waiting or running: {left} jobs. Their news will come in a few mails."))
    paragraphs += map(_prose, remarks)
    footer = f"-- \nSent by the cluster {first.cluster}, as {one_line(first.user)} asked with --mail-type.\n"
    return f"[{first.cluster}] {subject}", "\n\n".join([*filter(None, paragraphs), footer])


def _title(notice: Notice) -> str:
    name = one_line(notice.name, 60)
    return notice.job.removesuffix("_*") + (f' "{name}"' if name else "")


def _single(notice: Notice) -> tuple[str, list[str]]:
    subject = f"{'Job array' if notice.is_array else 'Job'} {_title(notice)} {_with_exit(notice)}"
    again = "It is back in the queue, and will start from the top of its script." if notice.requeued else ""
    # A name is never wrapped, so that no part of it begins a line.
    opening = f"{subject}.\n{_prose(' '.join(filter(None, [_EXPLANATIONS.get(outcome(notice)), again])))}".strip()
    facts = {
        "Waited": _duration(seconds(notice.queued_time)),
        "Ran for": _duration(seconds(notice.run_time)) if notice.nodes and not notice.is_array else "",
        "Time limit": _duration(notice.limit_seconds),
        "Nodes": "" if notice.is_array else notice.nodes,
        "Folder": one_line(notice.folder),
        "Output": one_line(_output(notice)),
    }
    table = "\n".join(f"{label + ':':<12}{value}" for label, value in facts.items() if value)
    used = _listing("What it used:" if notice.is_end else "What it has used so far:", notice.figures)
    return subject, [opening, _listing("Its tasks:", _task_counts(notice)), table, used, _advice(notice.advice)]


def _output(notice: Notice) -> str:
    if notice.is_array or notice.output in ("", "/dev/null"):
        return ""
    array, _, task = notice.job.partition("_")
    values = {"j": notice.own_id, "A": array, "a": task, "x": notice.name, "u": notice.user, "%": "%"}

    def expand(found: re.Match[str]) -> str:
        value = values.get(found[2]) or found[0]
        return value.zfill(min(10, int(found[1] or 0))) if value.isdecimal() else value

    return os.path.join(notice.folder, re.sub(r"%([0-9]*)(.)", expand, notice.output))


def _task_counts(notice: Notice) -> list[str]:
    counts = Counter({_OUTCOMES.get(state, state.lower()): count for state, count in notice.task_states.items()})
    lines = [f"{count} {_plural(words, count)}" for words, count in counts.most_common()]
    unknown = int(notice.task_count) - sum(counts.values()) if notice.task_count.isdecimal() else 0
    return [*lines, f"{unknown} of which Slurm has no record"] if lines and unknown > 0 else lines


def _digest(notices: Sequence[Notice]) -> tuple[str, list[str]]:
    # Of a job that has started and ended, only the end is news. A run that was cut short stays news.
    latest = {notice.job: notice for notice in sorted(notices, key=lambda it: (it.is_end, it.time))}
    news = [it for it in notices if it is latest[it.job] or it.requeued]
    if len(news) == 1:
        return _single(news[0])
    counts = Counter(map(outcome, news))
    tally = ", ".join(f"{count} {_plural(words, count)}" for words, count in counts.most_common())
    arrays = {job.partition("_")[0] for job in latest}
    what = "jobs"
    if len(arrays) == 1 and len(latest) > 1:
        what = f"tasks of job array {_title(replace(news[0], job=arrays.pop()))}"
    subject = f"{len(latest)} {what if len(latest) > 1 else 'job'}: {tally}"
    # What went wrong comes first, as the list is cut short.
    news.sort(key=lambda it: (not it.is_end, outcome(it) == FINISHED, [int(n) for n in re.findall(r"\d+", it.job)]))
    lines = [_line(notice) for notice in news[:MOST_LISTED]]
    lines += [f"and {len(news) - MOST_LISTED} more"] if len(news) > MOST_LISTED else []
    advice = Counter(note for notice in news for note in notice.advice)
    notes = [f"{count} of them: {note}" for note, count in advice.most_common(3)]
    return subject, [f"{subject}.", "\n".join(lines), _advice(notes)]


def _line(notice: Notice) -> str:
    parts = [f"{_title(notice)} {_with_exit(notice)}"]
    parts += [f"ran for {_duration(seconds(notice.run_time))}"] if notice.run_time and notice.nodes else []
    parts += [f"GPUs {notice.gpu_percent:.0f}% busy"] if notice.gpu_percent is not None else []
    parts += ["back in the queue"] if notice.requeued else []
    return "  " + ", ".join([*parts, *_task_counts(notice)])


def _plural(words: str, count: int) -> str:
    if count == 1:
        return words
    return re.sub(r"\b(was|has|its)\b", lambda it: {"was": "were", "has": "have", "its": "their"}[it[0]], words)


def _duration(total: int | None) -> str:
    """Its two largest units."""
    if total is None:
        return ""
    parts = [(total // 86400, "d"), (total // 3600 % 24, "h"), (total // 60 % 60, "min"), (total % 60, "s")]
    first = next((index for index, (amount, _) in enumerate(parts) if amount), 3)
    return " ".join(f"{amount} {unit}" for amount, unit in parts[first : first + 2] if amount) or "0 s"


def _prose(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 76, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def _listing(title: str, lines: Sequence[str]) -> str:
    return "\n  ".join([title, *lines]) if lines else ""


def _advice(notes: Sequence[str]) -> str:
    return _listing("Next time:", [_prose(f"- {note}", "    ") for note in notes])
