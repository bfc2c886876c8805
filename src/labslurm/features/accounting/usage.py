"""Job records to GPU-hours and CPU-hours."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from statistics import fmean

from labslurm.errors import InputError
from labslurm.onhost import job_summary
from labslurm.onhost.shard_use import UNTYPED, cards_held

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
GROUPINGS = ("user", "gpu", *PERIODS)
FIELDS = "JobIDRaw,User,Start,End,ElapsedRaw,AllocTRES,AdminComment"
NO_GPU = "none"
DEFAULT_DAYS = 30
_EARLIEST = date(2000, 1, 1)
# A lab's own AdminComment may have several lines.
_NEXT_JOB = re.compile(r"\n(?=\d+\|)")


@dataclass(frozen=True)
class Allocation:
    """One run of a job. `active` is the part of its time in which it was not suspended."""

    job: str
    user: str
    start: float
    end: float
    active: float
    cpus: int
    gpus: dict[str, float]  # shards are parts of a card
    sampled: dict[str, tuple[float, float]]  # by type of card: the share of its time that was sampled, and the mean use


@dataclass
class Total:
    gpu_hours: float = 0
    gpu_hours_sampled: float = 0
    gpu_hours_used: float = 0  # of those that were sampled
    cpu_hours: float = 0
    jobs: set[str] = field(default_factory=set)


def parse_groupings(text: str) -> list[str]:
    groupings = list(dict.fromkeys(word.strip().lower() for word in text.split(",")))
    if not set(groupings) <= set(GROUPINGS):
        raise InputError(f"--by {text}: no such grouping", f"Join some of these with commas: {', '.join(GROUPINGS)}.")
    return groupings


def parse_days(since: str | None, until: str | None, today: date) -> tuple[date, date]:
    """The first and the last day, both included."""

    def day(flag: str, text: str) -> date:
        try:
            found = date.fromisoformat(text)
        except ValueError:
            raise InputError(f"{flag} {text}: not a date", f"Write it like {today}.") from None
        if found < _EARLIEST:
            raise InputError(f"{flag} {text}: too long ago", f"Name a day since {_EARLIEST}.")
        return found

    last = min(day("--until", until), today) if until else today
    first = day("--since", since) if since else last - timedelta(DEFAULT_DAYS - 1)
    if first > last:
        raise InputError(f"--since {first} is after the last day, {last}", "Name an earlier day.")
    return first, last


def midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def parse_comments(text: str) -> dict[str, str]:
    """Lines of a raw job id, a bar and its AdminComment."""
    return {job: comment for job, _, comment in (row.partition("|") for row in _NEXT_JOB.split(text))}


def parse_allocations(
    text: str, now: float, running: Mapping[str, str] | None = None, shards_per_card: Mapping[str, int] | None = None
) -> Iterator[Allocation]:
    """sacct's FIELDS with times in seconds. A job that never started is left out, and one that runs ends `now`.

    The database gets a job's comment only as it ends, so `running` has those of the others.
    """
    for row in _NEXT_JOB.split(text):
        if found := re.match(r"(?s)(\d+)\|([^|]*)\|(\d+)\|(\d+|Unknown)\|(\d+)\|([^|\n]+)(.*)", row):
            job, user, start, end, elapsed, resources, comment = found.groups()
            comment = running.get(job, "") if running and end == "Unknown" else comment
            counts = {name: int(count) for name, count in re.findall(r"([^,=]+)=(\d+)(?=,|$)", resources)}
            began, ended = int(start), now if end == "Unknown" else int(end)
            active = min(1, int(elapsed) / (ended - began)) if ended > began else 1
            summary = job_summary.parse(comment, began)
            gpus = cards_held(counts, summary, shards_per_card or {})
            sampled = _sampled(summary, gpus, int(elapsed))
            yield Allocation(job, user, began, max(began, ended), active, counts.get("cpu", 0), gpus, sampled)


def _sampled(
    summary: job_summary.Summary | None, gpus: Mapping[str, float], elapsed: int
) -> dict[str, tuple[float, float]]:
    by_type = defaultdict(list)
    for card in summary.cards if summary else ():
        by_type[card.type if card.type in gpus else UNTYPED].append(card)
    return {
        gpu_type: (
            min(1, (fmean(card.seconds for card in cards) + job_summary.STALE_SECONDS) / max(1, elapsed)),
            fmean(card.utilization_percent for card in cards) / 100,
        )
        for gpu_type, cards in by_type.items()
    }


def add_up(
    allocations: Iterable[Allocation], first: date, last: date, groupings: Sequence[str]
) -> dict[tuple[str, ...], Total]:
    """A job's time is split at each midnight, and its CPUs among its GPU types by their numbers."""
    totals: dict[tuple[str, ...], Total] = defaultdict(Total)
    for run in allocations:
        cards = sum(run.gpus.values())
        for day, hours in _days(run, first, last):
            for gpu_type, count in run.gpus.items() if cards else [(NO_GPU, 0)]:
                labels = {"user": run.user, "gpu": gpu_type}
                total = totals[tuple(labels[by] if by in labels else day.strftime(PERIODS[by]) for by in groupings)]
                total.gpu_hours += hours * count
                share, busy = run.sampled.get(gpu_type, (0, 0))
                total.gpu_hours_sampled += hours * count * share
                total.gpu_hours_used += hours * count * share * busy
                total.cpu_hours += hours * run.cpus * (count / cards if cards else 1)
                total.jobs.add(run.job)

    def order(key: tuple[str, ...]) -> tuple[object, ...]:
        periods = [label for by, label in zip(groupings, key, strict=True) if by in PERIODS]
        return periods, -totals[key].gpu_hours, -totals[key].cpu_hours, key

    return {key: totals[key] for key in sorted(totals, key=order)}


def _days(run: Allocation, first: date, last: date) -> Iterator[tuple[date, float]]:
    day = max(first, date.fromtimestamp(run.start))
    while day <= min(last, date.fromtimestamp(max(run.start, run.end - 1))):
        following = day + timedelta(1)
        yield day, (min(run.end, midnight(following)) - max(run.start, midnight(day))) * run.active / 3600
        day = following
