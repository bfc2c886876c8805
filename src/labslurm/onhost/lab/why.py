"""Why a job waits, in plain words."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import fit, reserved, values, words
from .cards import closure, reserved_until
from .jobs import Job
from .nodes import Node, Partition
from .snapshot import Snapshot

_ASK = "Ask your administrator."
# Slurm has no estimate for a job behind one without a time limit, and says "in a year".
_NO_ESTIMATE_SECONDS = 300 * 86400
_IN_LINE = ("Resources", "Priority", "None")


class Why(NamedTuple):
    job: str
    reason: str  # Slurm's code
    explanation: str
    never: bool = False  # waiting will not help
    ahead: tuple[Job, ...] = ()  # those that want the same nodes, the first first
    starts: float | None = None  # an estimate: jobs may end early, and others may overtake it
    advice: str = ""  # the smallest change that would start it now, or what else to do
    command: str = ""  # which makes that change


def why(snapshot: Snapshot, job: Job) -> Why:
    if not job.is_waiting:
        return _answer(job, _not_waiting(snapshot, job))
    for pattern, explain in _EXPLAINERS:
        if re.fullmatch(pattern, job.reason) and (answer := explain(snapshot, job)):
            return answer
    for pattern, never, explanation, advice, command in _PLAIN:
        if re.fullmatch(pattern, job.reason):
            return _answer(job, explanation, never, advice, command.format(job=job.handle))
    return _answer(job, f"Slurm's reason is: {job.reason_text}.", advice="`man squeue` lists the reasons.")


def _answer(job: Job, explanation: str, never: bool = False, advice: str = "", command: str = "") -> Why:
    explanation = f"It can never start as it is. {explanation}" if never else explanation
    return Why(job.id, job.reason, explanation, never, advice=advice, command=command)


def _not_waiting(snapshot: Snapshot, job: Job) -> str:
    if job.state == "CONFIGURING":
        return f"It has been given {job.node_list}, and starts once that is awake and ready."
    if job.state == "RUNNING":
        return f"It does not wait: it has run on {job.node_list} for {words.span(snapshot.taken - (job.starts or 0))}."
    return f"It does not wait: it is {job.state.lower().replace('_', ' ')}."


def _for_room(snapshot: Snapshot, job: Job) -> Why:
    """Slurm's code says little here: it gives Priority to a job whose only node is drained, if another is ahead."""
    needs = [(node, fit.need_of(job, partition)) for node, partition in fit.places(snapshot, job)]
    able = [(node, need) for node, need in needs if fit.could_hold(node, need)]
    count = fit.node_count(job)
    if len(able) < count and not _may_spread(job):
        return _with_change(_too_large(snapshot, job, needs), snapshot, job)
    able = able or needs
    ahead = _ahead(snapshot, job, {node.name for node, _ in able})
    obstacles: dict[str, list[str]] = {}
    for node, need in able:
        obstacles.setdefault(_obstacle(snapshot, job, node, need), []).append(node.name)
    wants = f"It needs {able[0][1]}{f' on each of {count} nodes' if count > 1 else ''}." if able else ""
    answer = Why(job.id, job.reason, "", ahead=ahead, starts=_estimate(snapshot, job))
    if len(obstacles.pop("", ())) >= count:
        answer = answer._replace(explanation=f"{wants} {_despite_room(job, ahead)}")
    elif count == 1 and not ahead and (leaving := _borrowers_leave(snapshot, job)):
        return answer._replace(explanation=f"{wants} {leaving}", starts=None)
    else:
        told = "; ".join(_of_nodes(names, obstacle) for obstacle, names in list(obstacles.items())[:5])
        is_outage = sum(not node.outage for node, _ in able) < count
        answer = answer._replace(
            explanation=f"{wants[:-1]}, but {told}." if told else "It waits for nodes to come free.",
            advice="It starts once that is back in service, which is up to your administrator." if is_outage else "",
        )
    return _with_change(answer, snapshot, job)


def _obstacle(snapshot: Snapshot, job: Job, node: Node, need: fit.Need) -> str:
    """What keeps the job from the node now, as words that follow the node's name, or nothing."""
    if closed := closure(snapshot, node, job):
        return f"is {closed}"
    if lack := fit.lacks(node, need, job):
        return lack
    if lack := fit.lacks(reserved.left_to(snapshot, node, job), need, job):
        part = next(reserved.parts_of(snapshot, node))
        either = ", and a job runs either inside that or outside" if reserved.is_open_to(part, job) else ""
        return f"{lack} for it, being partly {reserved_until(snapshot, part)}{either}"
    if coming := reserved.next_in_the_way(snapshot, node, job):
        start = f"is {'partly ' * bool(coming.part_of)}reserved ({coming.name})"
        start += f" from {words.clock(coming.starts, snapshot.taken)}"
        if coming.admits(job.user, job.account):
            return f"{start}, which it may use then, but may not run into"
        return f"{start}, before the job's time limit would be over"
    return ""


def _borrowers_leave(snapshot: Snapshot, job: Job) -> str:
    for node, partition in fit.places(snapshot, job):
        borrowers = fit.borrowers_on(snapshot, node, partition)
        if borrowers and not _obstacle(
            snapshot, job, fit.without(snapshot, node, borrowers), fit.need_of(job, partition)
        ):
            whose = words.listed(f"job {it.id} of {it.user}" for it in borrowers)
            grace = words.span(snapshot.ownership.grace_seconds)
            return (
                f"{node.name} is its team's, and is lent to {whose}. "
                f"A borrower that is in the way gets {grace} to save its work, and then this job starts."
            )
    return ""


def _may_spread(job: Job) -> bool:
    """Slurm gives tasks, and the cards of --gpus, as many nodes as they take."""
    is_divisible = values.number(job.task_count) > 1 or sum(values.gpu_counts(job.tres_per_job).values()) > 1
    return is_divisible and job.reason in _IN_LINE


def _of_nodes(names: Sequence[str], obstacle: str) -> str:
    if len(names) > 1:
        obstacle = re.sub("^has", "each have" if "only" in obstacle else "have", re.sub("^is", "are", obstacle))
    return f"{words.listed(names)} {obstacle}"


def _despite_room(job: Job, ahead: Sequence[Job]) -> str:
    if job.reason == "None":
        return "Slurm has not looked at it yet, which takes a few seconds."
    if ahead:
        return "There is room for it, but Slurm keeps that for the jobs that are ahead of it."
    if job.reason == "Priority":
        return "There is room for it, but other jobs come first. Slurm looks for gaps every half minute or sooner."
    return f"There seems to be room for it, so it may start in a moment. Slurm's reason is: {job.reason_text}."


def _too_large(snapshot: Snapshot, job: Job, needs: Sequence[tuple[Node, fit.Need]]) -> Why:
    if not snapshot.nodes:
        return _answer(job, f"It waits for nodes, which Slurm does not show you. Its reason is: {job.reason_text}.")
    count = fit.node_count(job)
    for moved, change in fit.elsewhere(snapshot, job):
        able = [it.name for it, part in fit.places(snapshot, moved) if fit.could_hold(it, fit.need_of(moved, part))]
        if len(able) >= count:
            owners = words.listed(map(snapshot.ownership.owner_of, able))
            explanation = f"What it needs is only on {words.listed(able)}, of the team {owners}."
            advice = f"It can run with {change.words}:"
            return _answer(job, explanation, True, advice, f"scontrol update JobId={job.handle} {change.update}")
    what = needs[0][1] if needs else "the features that it asks for"
    subject = f"Fewer than {count} nodes that it may use have" if count > 1 else "No node that it may use has"
    return _answer(
        job, f"{subject} {what}.", True, "Submit it again with less: see `lab gpus`.", f"scancel {job.handle}"
    )


def _ahead(snapshot: Snapshot, job: Job, names: set[str]) -> tuple[Job, ...]:
    """Jobs that ask for the same are judged once, since a long queue is mostly copies."""
    verdicts: dict[tuple[str, ...], bool] = {}
    is_spare = snapshot.ownership.is_spare
    by_right = {node.name for node, part in fit.places(snapshot, job) if not is_spare(part.name)}

    def is_contested(node: Node, part: Partition, other: Job) -> bool:
        """A borrower is never ahead of an owner, nor is a job that a reservation keeps out."""
        is_outranked = is_spare(part.name) and node.name in by_right
        reservation = snapshot.reservation_on(node.name)
        is_kept_out = (
            reservation and reserved.is_open_to(reservation, job) and not reserved.is_open_to(reservation, other)
        )
        return node.name in names and not is_outranked and not is_kept_out

    def competes(other: Job) -> bool:
        if (verdict := verdicts.get(other.request)) is None:
            shared = ((node, part) for node, part in fit.places(snapshot, other) if is_contested(node, part, other))
            verdict = verdicts[other.request] = other.reason in _IN_LINE and any(
                fit.could_hold(node, fit.need_of(other, part)) or _may_spread(other) for node, part in shared
            )
        return verdict

    waiting = snapshot.waiting
    return tuple(filter(competes, waiting[: waiting.index(job)]))


def _estimate(snapshot: Snapshot, job: Job) -> float | None:
    starts = job.starts
    return starts if starts and 0 <= starts - snapshot.taken < _NO_ESTIMATE_SECONDS else None


def _with_change(answer: Why, snapshot: Snapshot, job: Job, most: int | None = None) -> Why:
    changes = fit.smallest_change(snapshot, job, answer.ahead, most)
    if not changes:
        return answer
    asked = words.listed(change.words for change in changes)
    options = " ".join(change.option for change in changes)
    advice = f"It could start now with {asked} ({options})."
    if all(change.update for change in changes):
        updates = " ".join(change.update for change in changes)
        return answer._replace(advice=advice, command=f"scontrol update JobId={job.handle} {updates}")
    return answer._replace(advice=f"{advice} Cancel it and submit it again.", command=f"scancel {job.handle}")


def _for_dependency(snapshot: Snapshot, job: Job) -> Why:
    items = re.findall(r"(\w+):([0-9][\w*]*)(?:\+\d+)?\((\w+)\)", job.dependency)
    release = f"scontrol update JobId={job.handle} Dependency="
    if job.reason == "DependencyNeverSatisfied":
        failed = [(kind, other) for kind, other, state in items if state == "failed"]
        outcome = "succeeded, and it was to run only after a failure" if failed[:1] and "notok" in failed[0][0] else ""
        others = words.listed(other for _, other in failed)
        explanation = (
            f"It depends on {f'job {others}' if others else 'a job'}, which {outcome or 'failed or was cancelled'}."
        )
        advice = f"Remove it with `scancel {job.handle}`, or let it run all the same:"
        return _answer(job, explanation, True, advice, release)
    others = words.listed(other for _, other, _ in items)
    awaited = f"job {others}" if others else "its owner's earlier jobs of the same name"
    return _answer(job, f"It depends on {awaited}, and waits for that.", False, "To run it without waiting:", release)


def _counted(snapshot: Snapshot, job: Job) -> dict[Job, int]:
    """The running jobs under the same limits, with how many each holds of what this job asks for."""
    is_exempt = snapshot.is_borrowing if snapshot.ownership.ignore_limits else lambda _: False
    alike = (it for it in snapshot.holding if it.qos == job.qos and not is_exempt(it))
    counts = {it: sum((it.shards if job.shards else it.gpus).values()) for it in alike}
    return {it: count for it, count in counts.items() if count}


def _for_user_limit(snapshot: Snapshot, job: Job) -> Why:
    own = {it: count for it, count in _counted(snapshot, job).items() if it.user == job.user}
    kind, amount = ("shard", words.shards) if job.shards else ("gpu", words.cards)
    limit = values.number(snapshot.user_limits.get(job.qos, {}).get(f"gres/{kind}", ""))
    held, asked = sum(own.values()), sum((job.shards or job.gpus).values())
    who = f"member of the team {job.account}" if job.account in snapshot.ownership.teams else "user"
    rule = f"The limit for one {who} is {amount(limit)} at once" if limit else f"There is a limit on one {who}'s GPUs"
    if asked > limit > 0 or (job.is_exclusive and not own):
        excess = "--exclusive takes all of a node's" if job.is_exclusive else f"it asks for {asked}"
        answer = _answer(job, f"{rule}, and {excess}.", True, "Submit it again with fewer.", f"scancel {job.handle}")
    elif own:
        first = min(own, key=lambda it: it.ends or float("inf"))
        jobs = words.listed(it.id for it in own)
        explanation = f"{rule}. {job.user} holds {held} (job {jobs}), and this job asks for {asked} more."
        answer = _answer(job, explanation, advice="It can start when enough of those have ended.")
        answer = answer._replace(starts=first.ends if held - own[first] + asked <= limit else None)
    else:
        answer = _answer(job, f"{rule}. {job.user}'s other jobs have just ended, so Slurm will look at it again.")
    return _with_change(answer, snapshot, job, limit - held) if limit else answer


def _for_team_limit(snapshot: Snapshot, job: Job) -> Why | None:
    if not (team := snapshot.ownership.teams.get(job.account)) or not team.max_gpus:
        return None
    by_user: dict[str, int] = {}
    for other, count in _counted(snapshot, job).items():
        by_user[other.user] = by_user.get(other.user, 0) + count
    rule = f"The team {team.name} may hold {words.cards(team.max_gpus)} at once{', or their shards' * bool(job.shards)}"
    if job.gpu_count > team.max_gpus:
        explanation = f"{rule}, and it asks for {job.gpu_count}."
        answer = _answer(job, explanation, True, "Submit it again with fewer.", f"scancel {job.handle}")
    else:
        holders = words.listed(f"{user} holds {count}" for user, count in by_user.items()) or "others hold them"
        explanation = f"{rule}: {holders}, and this job asks for {sum((job.shards or job.gpus).values())} more."
        answer = _answer(job, explanation, advice="It can start when enough of the team's jobs have ended.")
    left = team.max_gpus - sum(by_user.values())
    # Where Slurm hides the others' jobs, more may seem to be left than is.
    return _with_change(answer, snapshot, job, left) if left < job.gpu_count else answer


def _for_card_type(snapshot: Snapshot, job: Job) -> Why | None:
    if not (allowed := snapshot.ownership.gpu_types_of(job.account)):
        return None
    explanation = f"The team {job.account} may use only {words.listed(allowed)} cards, and it would get another."
    advice = (
        f"Submit it again with --gres=gpu:{allowed[0]}:{job.gpu_count or 1}{', and no --exclusive' * job.is_exclusive}."
    )
    return _answer(job, explanation, True, advice, f"scancel {job.handle}")


def _for_reservation(snapshot: Snapshot, job: Job) -> Why:
    own = next((it for it in snapshot.reservations if it.name == job.reservation), None)
    if not own or own.starts <= snapshot.taken:
        return _for_room(snapshot, job)
    explanation = f"It is to run in the reservation {own.name}, which begins {words.clock(own.starts, snapshot.taken)}."
    command = f"scontrol update JobId={job.handle} ReservationName="
    return _answer(job, explanation, False, "To run it outside the reservation:", command)._replace(starts=own.starts)


def _for_begin_time(snapshot: Snapshot, job: Job) -> Why:
    explanation = "It was told not to start yet, by --begin, or was put back in the queue and pauses for two minutes."
    if any(map(snapshot.ownership.is_spare, job.partitions)):
        explanation += " That happens to a job on a borrowed node when the owner needs the room."
    answer = _answer(job, explanation, False, "To start it now:", f"scontrol update JobId={job.handle} StartTime=now")
    return answer._replace(starts=_estimate(snapshot, job))


def _for_time_limit(snapshot: Snapshot, job: Job) -> Why:
    limits = [snapshot.partitions[name].max_seconds or 0 for name in job.partitions if name in snapshot.partitions]
    if not any(limits):
        return _answer(job, "It asks for more time than its partition allows.", True, "Submit it with less --time.")
    explanation = f"It asks for more time than its partition allows, which is {words.span(max(limits))}."
    command = f"scontrol update JobId={job.handle} TimeLimit={values.time_option(max(limits))}"
    return _answer(job, explanation, True, "Give it that limit:", command)


def _for_configuration(snapshot: Snapshot, job: Job) -> Why:
    answer = _for_room(snapshot, job)
    if answer.never:
        return answer
    explanation = f"Its partition does not allow or have what it asks for ({job.reason_text})."
    return _answer(
        job, explanation, True, "Submit it again with less, or to another partition.", f"scancel {job.handle}"
    )


# One that gives None leaves the reason to the table below.
_EXPLAINERS: tuple[tuple[str, Callable[[Snapshot, Job], Why | None]], ...] = (
    ("Resources|Priority|None|ReqNodeNotAvail|NodeDown", _for_room),
    ("Dependency|DependencyNeverSatisfied", _for_dependency),
    ("QOSMaxGRESPerUser", _for_user_limit),
    ("QOSGrpGRES", _for_team_limit),
    ("QOSMaxGRESPerJob", _for_card_type),
    ("Reservation", _for_reservation),
    ("BeginTime", _for_begin_time),
    ("PartitionTimeLimit", _for_time_limit),
    ("PartitionConfig|PartitionNodeLimit|BadConstraints|MaxMemPerLimit", _for_configuration),
)
# Slurm's code, whether waiting is in vain, the explanation, the advice and its command.
_PLAIN = (
    ("JobHeldUser", False, "It is on hold, until its owner releases it.", "Release it:", "scontrol release {job}"),
    ("JobHeldAdmin", False, "An administrator has put it on hold.", _ASK, ""),
    (
        "(?i).*requeued.held.*|JobHoldMaxRequeue|JobLaunchFailure",
        False,
        "It failed to start on a node, or was requeued, and stays on hold until it is released.",
        "If it is held again after this, tell your administrator:",
        "scontrol release {job}",
    ),
    (
        "JobArrayTaskLimit",
        False,
        "Its array already runs as many tasks at once as its % allows.",
        "To lift that limit:",
        "scontrol update JobId={job} ArrayTaskThrottle=0",
    ),
    (
        "PartitionDown|PartitionInactive",
        False,
        "Its partition is turned off, and starts no job until it is on.",
        _ASK,
        "",
    ),
    ("Prolog|Cleaning|SchedDefer", False, "Slurm is preparing it, or clearing up after its last run.", "", ""),
    ("Licenses", False, "The licences that it asks for are in use.", "", ""),
    ("MaxPoweredUpNodes", False, "It needs a node that is asleep, and no more may be woken now.", "", ""),
    ("InvalidAccount|InvalidQOS", False, "Slurm's database does not know its account or QOS now.", _ASK, ""),
    ("AccountNotAllowed|QOSNotAllowed", True, "Its partition does not take its account or QOS.", _ASK, ""),
    (
        "ReservationDeleted|ReservationInvalid",
        True,
        "Its reservation is gone.",
        "Submit it again without --reservation.",
        "scancel {job}",
    ),
    ("DeadLine", True, "It could not end before its --deadline.", "Submit it again.", "scancel {job}"),
    (
        r"(QOS|Assoc)Max\w+Per(Job|Node)\w*|QOSMin\w+",
        True,
        "It is outside a limit on what one job may ask for.",
        "Submit it again within the limits, which `sacctmgr show qos` lists.",
        "scancel {job}",
    ),
    (
        r"(QOS)?Max\w+PerUser\w*|AssocMaxJobsLimit",
        False,
        "Its owner's running jobs have reached a limit for one user.",
        "It can start when some of them have ended. `sacctmgr show qos` lists the limits.",
        "",
    ),
    (
        r"(QOS|Assoc)Grp\w+|Max\w+PerAccount",
        False,
        "The jobs of its account or QOS have together reached a limit.",
        "It can start when some of them have ended, or when your administrator raises the limit.",
        "",
    ),
)
