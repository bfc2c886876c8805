"""send-job-mail: mail the notices that queue-mail leaves, for as long as it runs. Written by labslurm."""

from __future__ import annotations

import contextlib
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import mail, mail_jobs, mail_queue, mail_recipients, mail_text
from .mail_pace import Batch, Pace
from .mail_queue import Notice, Queue

ROUND_SECONDS = 2
# How often slurmctld is asked about a user whose notices are held back, and how long it is waited for.
LOOK_SECONDS, SILENT_SECONDS = 15, 120
FIRST_RETRY, LONGEST_RETRY = 10, 300
# A wrong password that is tried often locks its account.
REFUSED_RETRY = 900
KEEP_SECONDS = 3 * 86400
_DROPPED = "Some news of your jobs is missing, as too much was waiting to be sent."
_STRANGER = "Names and paths are left out, as this goes to an address that the cluster does not know."


@dataclass
class Retry:
    not_before: float = 0
    pause: float = 0

    def failed(self, now: float, least: float = FIRST_RETRY) -> None:
        self.pause = max(least, min(2 * self.pause, LONGEST_RETRY))
        self.not_before = now + self.pause


@dataclass
class Owner:
    pace: Pace = field(default_factory=Pace)
    retry: Retry = field(default_factory=Retry)
    looked_at: float = 0
    job_count: int = 0
    set_aside_until: float = 0


class Sender:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._owners: dict[str, Owner] = defaultdict(Owner)
        self._relay: mail.Relay | None = None
        self._retry = Retry()

    def work(self) -> None:
        waiting = defaultdict(list)
        for notice in self._queue.notices():
            if time.time() - notice.time < KEEP_SECONDS:
                waiting[notice.uid].append(notice)
            else:
                self._queue.remove([notice])
                print(f"gave up on the mail for job {notice.job}")
        if waiting:
            self._load_relay()
        for uid, notices in waiting.items():
            owner = self._owners[uid]
            try:
                if time.time() >= owner.set_aside_until:
                    self._serve(owner, notices)
            except Exception:  # Whatever is in one user's notices, the others get their mail.
                _note_failure(traceback.format_exc())
                owner.set_aside_until = time.time() + LONGEST_RETRY

    def _load_relay(self) -> None:
        """New settings are tried at once."""
        relay = None
        with contextlib.suppress(mail.MailError):
            relay = mail.load()
        if relay != self._relay:
            self._relay, self._retry = relay, Retry()

    def _may_send(self, owner: Owner) -> bool:
        return self._relay is not None and time.time() >= max(self._retry.not_before, owner.retry.not_before)

    def _serve(self, owner: Owner, notices: Sequence[Notice]) -> None:
        now = time.time()
        is_fresh = any(not notice.looked_up or now - notice.time < LOOK_SECONDS for notice in notices)
        # A long list of jobs is work for slurmctld.
        pause = min(LOOK_SECONDS, owner.job_count // 50) if is_fresh else LOOK_SECONDS
        if abs(now - owner.looked_at) < pause or not (is_fresh or self._may_send(owner)):
            return
        jobs = mail_jobs.in_queue(notices[0].uid)
        owner.looked_at, owner.job_count = now, len(jobs or ())
        if jobs is None and now - notices[0].time < SILENT_SECONDS:
            return
        for batch in owner.pace.due(self._look_up(notices, jobs or {}, now), jobs or {}, now):
            if self._relay and self._may_send(owner):
                self._send(owner, batch, self._relay)

    def _look_up(self, notices: Sequence[Notice], jobs: dict[str, mail_jobs.Job], now: float) -> list[Notice]:
        ripe = {it.file: it for it in notices if not (it.looked_up or mail_jobs.is_completing(it, jobs, now))}
        known = {**mail_jobs.in_accounting([it for it in ripe.values() if it.is_end and it.job not in jobs]), **jobs}
        for file, notice in ripe.items():
            ripe[file] = mail_jobs.look_up(notice, known)
            self._queue.update(ripe[file])
        return [ripe.get(notice.file, notice) for notice in notices]

    def _send(self, owner: Owner, batch: Batch, relay: mail.Relay) -> None:
        notices, first = batch.notices, batch.notices[0]
        about = f"{mail.one_line(first.user)}'s job {first.job}" + f" and {len(notices) - 1} more" * (len(notices) > 1)
        recipients, dropped = mail_recipients.choose(notices, relay), self._queue.dropped_mark(first.uid)
        remarks = [recipients.remark, _STRANGER * recipients.has_stranger, _DROPPED * dropped.exists()]
        if recipients.has_stranger:
            notices = [mail_text.without_users_text(notice) for notice in notices]
        try:
            if not recipients.addresses:
                raise mail.MailError("the directory has no address, and notify.mail no domain", True, True)
            answer = mail.send(relay, recipients.addresses, *mail_text.write(notices, batch.left, remarks))
        except mail.MailError as error:
            _note_failure(f"{about}: {error}")
            if not error.of_message:
                self._retry.failed(time.time(), REFUSED_RETRY if error.permanent else FIRST_RETRY)
                return
            if not error.permanent:
                owner.retry.failed(time.time())
                return
        else:
            print(f"{about}: sent to {', '.join(recipients.addresses)}: {answer}")
            self._retry, owner.retry = Retry(), Retry()
            dropped.unlink(missing_ok=True)
            mail_queue.LAST_FAILURE.unlink(missing_ok=True)
        self._queue.remove(notices)
        owner.pace.sent(batch, time.time())


def _note_failure(text: str) -> None:
    print(text)
    with contextlib.suppress(OSError):
        mail_queue.LAST_FAILURE.write_text(f"{text}\n", "utf-8")


def main() -> None:
    sender = Sender(Queue())
    while True:
        sender.work()
        sys.stdout.flush()
        time.sleep(ROUND_SECONDS)
