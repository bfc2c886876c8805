"""Which part of an alignment must wait, because it would pull an account from under something that uses it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from labslurm.cluster.owners import Copy, Lab
from labslurm.facts.accounts import Kind
from labslurm.features.directory.align.elsewhere import chown
from labslurm.features.directory.align.planner import RENUMBERING
from labslurm.features.directory.align.use import Use
from labslurm.features.directory.align.work import Move, NewAccount, Work, after


@dataclass(frozen=True)
class Activity:
    uses: Mapping[str, Use]
    # For each number that a job in Slurm's queue has, one such job.
    jobs: Mapping[Kind, Mapping[int, str]] = field(default_factory=dict)
    # Each host by the names that a mount could give it.
    names: Mapping[str, str] = field(default_factory=dict)
    members: Collection[str] = ()
    newcomers: Collection[str] = ()  # whose accounts no job can be using

    def running(self, host: str, kind: Kind, number: int) -> str | None:
        return self.uses[host].running.get(kind, {}).get(number)

    def share_files(self, one: str, other: str) -> bool:
        return other in self._servers(one) or one in self._servers(other)

    def _servers(self, host: str) -> set[str | None]:
        return {self.names.get(mount.server) for mount in self.uses[host].mounts if mount.is_remote}


@dataclass(frozen=True)
class Waiting:
    host: str
    name: str
    why: str


def reluctance(lab: Lab, activity: Activity, kind: Kind, copy: Copy) -> int:
    """How much worse than any other it is to renumber this account."""
    is_login = lab.logins.get(copy.host) == copy.name
    why = _in_use(lab, activity, copy.host, kind, copy.name, copy.number)
    if is_login and why:
        return RENUMBERING * 10**4  # The administrator may be sitting there.
    remote = activity.uses[copy.host].remote_home(copy.name)
    ranks = (
        (10**8, is_login or bool(remote and getattr(remote[0], kind) == copy.number)),
        (10**6, bool(why)),
        (10**4, copy.host in activity.members),
        (1, copy.host == next(iter(lab.hosts))),
    )
    return sum(weight for weight, holds in ranks if holds)


def _in_use(lab: Lab, activity: Activity, host: str, kind: Kind, name: str, number: int) -> str | None:
    if what := activity.running(host, kind, number):
        return f"{what} has its {kind}"
    if host not in activity.newcomers and (job := activity.jobs.get(kind, {}).get(number)):
        return f"Slurm's job {job} has its {kind}"
    remote = activity.uses[host].remote_home(name) if lab.logins.get(host) == name else None
    if remote and kind == "uid" and remote[0].uid == number:
        return f"labslurm logs in with it, and its keys are on {remote[1].source}; connect as another, with --user"
    return None


def restrain(lab: Lab, activity: Activity, work: Mapping[str, Work]) -> tuple[dict[str, Work], list[Waiting]]:
    """The work that can be done now, and why the rest cannot."""
    held: dict[tuple[str, Move], str] = {}
    every = [(host, move) for host, it in work.items() for move in it.moves]
    while more := {
        (host, move): why
        for host, move in every
        if (host, move) not in held and (why := next(_reasons(lab, activity, work, held, host, move), None))
    }:
        held |= more
    waiting = {(host, move.name): why for (host, move), why in reversed(held.items())}
    allowed = {}
    for host, it in work.items():
        moves = Work(tuple(move for move in it.moves if (host, move) not in held))
        faults = {new: _fault_of(lab, activity, host, moves, new) for new in it.new_accounts}
        waiting |= {(host, new.name): fault for new, fault in faults.items() if fault}
        allowed[host] = Work(moves.moves, tuple(new for new, fault in faults.items() if not fault))
    reasons = [Waiting(host, name, why) for (host, name), why in sorted(waiting.items())]
    return {host: it for host, it in allowed.items() if it}, reasons


def _reasons(
    lab: Lab, activity: Activity, work: Mapping[str, Work], held: Collection[tuple[str, Move]], host: str, move: Move
) -> Iterator[str]:
    use = activity.uses[host]
    if not use.has_every_id:
        yield "it is an unprivileged container; use usermod, groupmod and chown there"
    if move.kind == "uid" and (remote := use.remote_home(move.name)) and remote[0].uid == move.old:
        # They would lose their home to whoever gets the number next.
        mount = remote[1]
        if move not in work.get(activity.names.get(mount.server, ""), Work()).moves:
            yield f"its home is on {mount.source}; first run there: {chown(use, mount, move)}"
    if why := _in_use(lab, activity, host, move.kind, move.name, move.old):
        yield why
    holders = [name for name, number in lab.hosts[host].ids(move.kind).items() if number == move.new]
    if not holders and (what := activity.running(host, move.kind, move.new)):
        yield f"{what} has its new {move.kind}, {move.new}"
    if holders and move.new not in work[host].numbers(move.kind):
        yield f"{holders[0]} has its new {move.kind}, {move.new}"
    for there, other in held:
        if there != host:
            if other == move and activity.share_files(host, there):
                yield f"it must wait on {there}, which shares files with this host"
        elif (other.kind, other.old) == (move.kind, move.new):
            yield f"{other.name} still has its new {move.kind}, {move.new}"
        elif other.name == move.name or (other.kind, other.old) == (move.kind, move.old):
            yield f"the {other.kind} of {other.name} must wait"


def _fault_of(lab: Lab, activity: Activity, host: str, moves: Work, new: NewAccount) -> str | None:
    before = lab.hosts[host]
    then = after(before, moves)
    wanted: tuple[tuple[Kind, str, int], ...] = (("uid", new.name, new.uid), ("gid", new.group, new.user.gid))
    for kind, name, number in wanted:
        if then.ids(kind).get(name) == number:
            continue
        if name in then.ids(kind):
            return f"its group {name} must wait"
        if holders := [other for other, has in then.ids(kind).items() if has == number]:
            return f"{holders[0]} still has its {kind}, {number}"
        if number not in before.ids(kind).values() and (what := activity.running(host, kind, number)):
            return f"{what} has its {kind}, {number}"
    return None
