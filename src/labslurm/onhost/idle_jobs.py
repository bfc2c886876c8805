"""Warning the owners of jobs whose cards are idle, and cancelling those jobs where the lab has asked for that."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from . import mail, running_jobs
from .job_tally import Tally
from .running_jobs import SlurmError

# The longest that a warning waits so that it can share a mail, as the tasks of an array do, or for a relay that failed.
PAUSE_MINUTES = 10
MOST_LISTED = 50


@dataclass
class _Warning:
    """One that is on its way, to the owner of all these jobs."""

    tallies: list[Tally]
    time: float
    shown: list[Tally]  # the jobs in whose output or terminal it stands
    mailed: Future[bool]


class IdleJobs:
    def __init__(
        self, cluster: str, warn_minutes: float, cancel_minutes: float, mailer: Executor, save: Callable[[Tally], bool]
    ) -> None:
        """With `cancel_minutes` of 0, nothing is cancelled. `save` says whether the job still runs."""
        self._cluster, self._warn, self._cancel = cluster, warn_minutes, cancel_minutes
        self._mailer, self._save = mailer, save
        self._on_their_way: dict[str, _Warning] = {}
        self._last_warned: dict[str, float] = {}
        self._shown: dict[Tally, float] = {}

    def review(self, tallies: Sequence[Tally], clock: Callable[[], float]) -> None:
        self._note_deliveries(clock())
        self._shown = {it: self._shown[it] for it in tallies if it.busy_at < self._shown.get(it, 0)}
        to_warn: dict[str, list[Tally]] = {}
        cancelled: dict[str, list[Tally]] = {}
        for tally in tallies:
            limit, idle_minutes = self._limit(tally), tally.idle_seconds(clock()) / 60
            # A cancellation needs a warning that announced it, and no work since.
            if limit and (tally.idle_warning != limit or tally.busy_at > tally.warned_at):
                tally.idle_warning = None
            if tally.idle_warning is None:
                if idle_minutes >= self._warn:
                    to_warn.setdefault(tally.job.user, []).append(tally)
            elif limit and idle_minutes >= limit and clock() - tally.warned_at >= 60 * (limit - self._warn):
                cancelled.setdefault(tally.job.user, []).extend(self._end(tally))
        for user, idle in to_warn.items():
            self._send_warning(user, idle, clock())
        for user, ended in cancelled.items():
            if ended:
                subject = f"{self._cluster}: {_named(ended)} cancelled, with idle GPUs"
                text = f"As announced, this was cancelled after {_minutes(self._cancel)} with idle GPUs:"
                self._mailer.submit(_mail, user, subject, f"{text}\n\n{_listed(ended)}")

    def _limit(self, tally: Tally) -> float:
        """One component of a heterogeneous job says nothing of the others."""
        return 0 if "+" in tally.job.id else self._cancel

    def _send_warning(self, user: str, tallies: list[Tally], now: float) -> None:
        if user in self._on_their_way or 0 <= now - self._last_warned.get(user, 0) < 60 * min(
            self._warn, PAUSE_MINUTES
        ):
            return
        for tally in tallies:
            if tally not in self._shown:
                with contextlib.suppress(SlurmError):
                    text = f"The GPUs of job {tally.job.id} have been idle for {_minutes(self._warn)}."
                    running_jobs.notify(tally.job, f"{text} {self._outlook([tally])}")
                    self._shown[tally] = now
        body = (
            f"These GPUs have done nothing for {_minutes(self._warn)}, and nobody else can use them meanwhile:\n\n"
            f"{_listed(tallies)}\n{self._outlook(tallies)}\n"
        )
        mailed = self._mailer.submit(_mail, user, f"{self._cluster}: idle GPUs in {_named(tallies)}", body)
        self._on_their_way[user] = _Warning(tallies, now, [it for it in tallies if it in self._shown], mailed)
        self._last_warned[user] = now

    def _outlook(self, tallies: Sequence[Tally]) -> str:
        free = f"If you are done, free them: scancel {' '.join(it.job.id for it in tallies[:MOST_LISTED])}"
        if any(map(self._limit, tallies)):
            return f"A job whose GPUs stay idle for another {_minutes(self._cancel - self._warn)} is cancelled. {free}"
        return free

    def _note_deliveries(self, now: float) -> None:
        for user, warning in list(self._on_their_way.items()):
            if not warning.mailed.done():
                continue
            del self._on_their_way[user]
            if warning.mailed.exception():  # Where there is mail, only mail counts.
                continue
            for tally in warning.tallies if warning.mailed.result() else warning.shown:
                if not self._limit(tally) or tally.busy_at < warning.time:
                    tally.idle_warning, tally.warned_at = self._limit(tally), now
                    print(f"warned {user} that the GPUs of job {tally.job.id} are idle", flush=True)

    def _end(self, tally: Tally) -> list[Tally]:
        tally.cancelled_as_idle = True
        try:
            if not self._save(tally):
                return []
            running_jobs.cancel(tally.job)
        except SlurmError as error:
            tally.cancelled_as_idle = False
            print(f"job {tally.job.id} is idle, but was not cancelled: {error}", flush=True)
            return []
        print(f"cancelled job {tally.job.id} of {tally.job.user}, whose GPUs were idle", flush=True)
        return [tally]


def _mail(user: str, subject: str, body: str) -> bool:
    """False where mail is not set up, or the user has no address."""
    try:
        relay = mail.load()
        address = relay and mail.address_of(user, relay)
        if relay and address:
            mail.send(relay, [address], subject, body)
    except mail.MailError as error:
        print(f"no mail to {user} about idle GPUs: {error}", flush=True)
        raise
    return bool(address)


def _named(tallies: Sequence[Tally]) -> str:
    return f"job {tallies[0].job.id}" if len(tallies) == 1 else f"{len(tallies)} jobs"


def _listed(tallies: Sequence[Tally]) -> str:
    def line(tally: Tally) -> str:
        count = sum(len(share.gpus) for share in tally.shares.values())
        part = "shards of " if any(share.shards for share in tally.shares.values()) else ""
        return f"  job {tally.job.id}: {part}{count} GPU{'s' * (count > 1)} on {tally.job.nodes}\n"

    more = len(tallies) - MOST_LISTED
    return "".join(map(line, tallies[:MOST_LISTED])) + (f"  and {more} more\n" if more > 0 else "")


def _minutes(minutes: float) -> str:
    count, unit = (minutes / 60, "hour") if minutes % 60 == 0 else (round(minutes, 1), "minute")
    return f"{count:g} {unit}{'s' * (count != 1)}"
