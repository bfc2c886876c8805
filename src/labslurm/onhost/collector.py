"""collect-samples SETTINGS: match the nodes' samples to Slurm's jobs, and keep each job's summary in its AdminComment.

Written by labslurm. It runs on the controller, so that a job on several nodes has one writer. No job waits for it.
"""

from __future__ import annotations

import contextlib
import json
import socket
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import job_summary, running_jobs, sample_link
from .idle_jobs import IdleJobs
from .job_tally import Sample, Tally
from .running_jobs import Job, SlurmError

LISTENERS = 16
MOST_WAITING = 5000
# Between two listings of the queue: this long, or so many times what the last one took, up to a limit.
PAUSE_SECONDS, PAUSE_FACTOR, LONGEST_PAUSE_SECONDS = 3, 20, 15


class Collector:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._waiting: deque[Sample] = deque(maxlen=MOST_WAITING)
        self._tallies: dict[tuple[str, int], Tally] = {}
        self._on_node: dict[str, list[Tally]] = {}
        self._trouble: str | None = None
        self.pause: float = PAUSE_SECONDS
        warn, cancel = settings["warn_minutes"], settings["cancel_minutes"]
        self._idle = IdleJobs(settings["cluster"], warn, cancel, ThreadPoolExecutor(1), _save) if warn else None

    def respond(self, question: dict[str, Any]) -> dict[str, Any]:
        """Called by the listeners. It never waits for Slurm."""
        node, sample = question["node"], question["sample"]
        if sample:
            cards = {int(index): card for index, card in sample["cards"].items()}
            self._waiting.append(Sample(node, time.time() - sample["age"], cards, sample["jobs"]))
        held = [(it.job, it.shares.get(node)) for it in self._on_node.get(node, ())]
        jobs = [
            {"id": job.id, "user": job.user, "gpus": list(share.gpus)} for job, share in held if share and share.gpus
        ]
        return {"jobs": jobs, "trouble": self._trouble}

    def collect(self) -> None:
        # The samples first: a job that began before one, and still runs after it, held its cards when it was taken.
        samples = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not (samples or self._trouble) or not self._follow_queue():
            return
        for sample in samples:
            for tally in self._on_node.get(sample.node, ()):
                tally.add(sample)
        if self._idle:
            self._idle.review(list(self._tallies.values()), time.time)
        for tally in self._tallies.values():
            if tally.needs_saving():
                try:
                    _save(tally)
                except SlurmError as error:
                    print(f"the summary of job {tally.job.id} was not saved: {error}", flush=True)

    def _follow_queue(self) -> bool:
        began = time.monotonic()
        try:
            jobs = running_jobs.list_jobs()
        except SlurmError as error:
            if not self._trouble:
                print(error, flush=True)
            self._trouble = f"the collector cannot list the jobs: {error}"
            return False
        self._trouble = None
        self.pause = min(max(PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - began)), LONGEST_PAUSE_SECONDS)
        tallies = {}
        for job in jobs:
            with contextlib.suppress(SlurmError):  # It is asked about again next time.
                tallies[job.raw_id, job.start] = self._tally_of(job)
        on_node: dict[str, list[Tally]] = {}
        for tally in tallies.values():
            for node in tally.shares:
                on_node.setdefault(node, []).append(tally)
        self._tallies, self._on_node = tallies, on_node
        return True

    def _tally_of(self, job: Job) -> Tally:
        tally = self._tallies.get((job.raw_id, job.start))
        if tally is None:
            return Tally(job, running_jobs.shares_of(job))
        if tally.job.nodes != job.nodes:
            tally.shares = running_jobs.shares_of(job)
        tally.job = job
        return tally


def _save(tally: Tally) -> bool:
    """False if the job has ended. Its comment is read again, since an administrator may have just set it."""
    job = running_jobs.as_it_is_now(tally.job)
    if job:
        comment = job_summary.with_summary(job.admin_comment, tally.summary())
        running_jobs.set_admin_comment(job, comment)
        tally.job = replace(tally.job, admin_comment=comment)
    return job is not None


def listen(server: socket.socket, key: str, collector: Collector) -> None:
    while True:
        # A node of another version of labslurm may send what we cannot read.
        with contextlib.suppress(OSError, LookupError, TypeError, ValueError), server.accept()[0] as peer:
            sample_link.answer(peer, key, collector.respond)


def main() -> int:
    settings = json.loads(Path(sys.argv[1]).read_bytes())
    collector = Collector(settings)
    family = socket.AF_INET6 if ":" in settings["address"] else socket.AF_INET
    server = socket.create_server((settings["address"], settings["port"]), family=family, backlog=1024)
    for _ in range(LISTENERS):
        threading.Thread(target=listen, args=(server, settings["key"], collector), daemon=True).start()
    while True:
        time.sleep(collector.pause)
        collector.collect()
