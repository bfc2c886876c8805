"""`lab why`."""

from __future__ import annotations

from argparse import Namespace

from .. import snapshot, words
from ..errors import LabError
from ..why import Why
from ..why import why as explain
from . import terminal

_MOST_JOBS, _MOST_AHEAD = 5, 5


def why(options: Namespace) -> int:
    now = snapshot.take_here()
    if options.job:
        job = now.find(options.job)
        if not job:
            raise LabError(f"job {options.job} is not in the queue", f"If it has ended, see `lab job {options.job}`.")
        jobs = [job]
    else:
        user = terminal.user_name()
        jobs = [job for job in now.waiting if job.user == user]
    answers = [explain(now, job) for job in jobs[:_MOST_JOBS]]
    if options.json:
        reports = [as_json(answer) for answer in answers]
        terminal.say_json(reports[0] if options.job else {"jobs": reports, "waiting": len(jobs)})
        return 0
    lines = [line for answer in answers for line in ("", *as_text(answer, now.taken))]
    if more := len(jobs) - len(answers):
        lines += ["", f"You have {words.counted(more, 'more job')} waiting. `lab why JOB` explains any of them."]
    terminal.say(*lines[1:] or ["None of your jobs is waiting. `lab job` shows your latest."])
    return 0


def as_json(answer: Why) -> dict[str, object]:
    return {
        "job": int(answer.job) if answer.job.isdecimal() else answer.job,
        "reason": answer.reason,
        "explanation": answer.explanation,
        "never": answer.never,
        "ahead": [{"job": job.id, "user": job.user} for job in answer.ahead],
        "may_start": terminal.iso(answer.starts),
        "advice": answer.advice or None,
        "command": answer.command or None,
    }


def as_text(answer: Why, now: float) -> list[str]:
    lines = [f"Job {answer.job}{'' if answer.reason == 'None' else f' ({answer.reason})'}: {answer.explanation}"]
    if answer.ahead:
        counts: dict[str, int] = {}
        for job in answer.ahead:
            counts[job.user] = counts.get(job.user, 0) + 1
        owners = words.listed((f"{count} of {user}" for user, count in counts.items()), _MOST_AHEAD)
        lines.append(f"Jobs ahead of it for the same nodes: {owners}. The first is job {answer.ahead[0].id}.")
    if answer.starts:
        when = f"{words.clock(answer.starts, now)}, in {words.span(answer.starts - now)}"
        lines.append(f"It may start {'at ' if when[2] == ':' else 'on '}{when}. That is an estimate, from time limits.")
    return [*lines, *filter(None, (answer.advice, answer.command and f"  {answer.command}"))]
