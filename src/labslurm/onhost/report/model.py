"""What a report says. None is a figure that is not known, and never stands for zero."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

# The upper ends of the ranges in which waits are counted. One more range has the longer waits.
WAIT_RANGES = (60, 600, 3600, 6 * 3600, 24 * 3600)
ANY_TYPE = "any"  # of a job that named no type, and never got one
# A type is full in an hour in which this much of what was in service was held.
FULL_PERCENT = 80
# It is short if it was full, with jobs waiting, in this many of the hours.
SHORT_PERCENT = 20


class ReportError(Exception):
    """Its arguments are the cause and the next step."""


@dataclass(frozen=True)
class Use:
    jobs: int
    cpu_hours: float
    gpu_hours: float
    gpu_hours_sampled: float | None
    gpu_hours_used: float | None  # of those that were sampled
    # Of the runs with GPUs that started in the month.
    wait_median_seconds: int | None
    wait_p90_seconds: int | None

    @property
    def busy(self) -> float | None:
        return (self.gpu_hours_used or 0) / self.gpu_hours_sampled if self.gpu_hours_sampled else None


@dataclass(frozen=True)
class Team(Use):
    name: str | None  # None for everyone who is in no team
    gpu_hours_owned: float | None
    gpu_hours_lent: float
    gpu_hours_borrowed: float
    preemptions: int


@dataclass(frozen=True)
class Person(Use):
    name: str
    team: str | None


@dataclass(frozen=True)
class GpuType(Use):
    name: str
    gpu_hours_in_service: float | None
    waits: list[int]  # how many in each of WAIT_RANGES
    still_waiting: int
    cancelled_waiting: int
    # Of the hours in which a card of this type was in service.
    queued_percent: float | None
    short_percent: float | None

    @property
    def is_short(self) -> bool | None:
        return None if self.short_percent is None else self.short_percent >= SHORT_PERCENT


@dataclass(frozen=True)
class Loan:
    lender: str | None  # None if no team owns the node today
    borrower: str | None
    gpu_hours: float


@dataclass(frozen=True)
class Outage:
    start: int
    end: int
    reason: str


@dataclass(frozen=True)
class Node:
    name: str
    team: str | None
    gpu_hours: float
    hours_out_of_service: float | None
    gpu_hours_out_of_service: float | None
    outages: list[Outage]
    gpu_kwh: float | None
    hours_metered: float | None


@dataclass(frozen=True)
class Day:
    date: str
    hours: float  # that have passed
    gpu_hours_by_team: dict[str, float]
    gpu_hours_by_type: dict[str, float]
    in_service_by_type: dict[str, float] | None
    waiting_by_type: dict[str, float]  # the mean number of jobs
    gpu_kwh: float | None


@dataclass(frozen=True)
class Report:
    cluster: str
    month: str
    time_zone: str
    start: int
    end: int
    until: int  # before the end, while the month lasts
    is_private: bool  # Slurm keeps users from seeing each other's jobs or usage
    total: Use
    gpu_hours_in_service: float | None
    gpu_hours_out_of_service: float | None
    gpu_kwh: float | None
    teams: list[Team] = field(default_factory=list)
    loans: list[Loan] = field(default_factory=list)
    people: list[Person] = field(default_factory=list)
    gpu_types: list[GpuType] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    days: list[Day] = field(default_factory=list)
    # Why a part is missing or incomplete, by part: teams, used, service, energy, jobs.
    gaps: dict[str, str] = field(default_factory=dict)
    for_team: str | None = None

    @property
    def is_blank(self) -> bool:
        """Slurm has no record at all of the month, which is not to say that nothing ran."""
        return not self.total.jobs and self.gpu_hours_in_service is None


def for_team(report: Report, team: str) -> Report:
    """A lead's copy names only the team's own people, and where usage is private, no other team."""
    report = replace(report, for_team=team, people=[it for it in report.people if it.team == team])
    if not report.is_private:
        return report

    def own(name: str | None) -> str | None:
        return team if name == team else None

    [row] = [it for it in report.teams if it.name == team]
    loans = [Loan(team, None, row.gpu_hours_lent), Loan(None, team, row.gpu_hours_borrowed)]
    return replace(
        report,
        teams=[row],
        loans=[it for it in loans if it.gpu_hours],
        nodes=[replace(it, team=own(it.team)) for it in report.nodes if own(it.team) or not it.team],
        days=[replace(it, gpu_hours_by_team={team: it.gpu_hours_by_team.get(team, 0)}) for it in report.days],
    )
