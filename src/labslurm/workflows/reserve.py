"""`labslurm reserve`: setting nodes or cards aside for a deadline, without ending a job."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from labslurm import slurm
from labslurm.catalog.series import SERIES
from labslurm.cluster.record import Record
from labslurm.config.spelling import nearest
from labslurm.engine.contact import Contact, make_contact
from labslurm.engine.context import Context, author
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.vitals import conf_value
from labslurm.features.reservations import TIMER, commands
from labslurm.features.reservations.choice import Choice, in_the_way, some_cards, whole_nodes
from labslurm.features.reservations.listing import AS_SECONDS, Listed, described, read_reservations
from labslurm.features.reservations.period import Period, period_of
from labslurm.hostlist import fold
from labslurm.onhost.lab import ownership, snapshot, words
from labslurm.onhost.lab.errors import LabError, SlurmError
from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.request import parse_gpus, resolve_type
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.onhost.reservation_flags import PREFIX
from labslurm.polling import poll
from labslurm.slurm import database
from labslurm.transport.session import Session

_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"


@dataclass(frozen=True)
class Wish:
    """As typed."""

    team: str | None
    people: Sequence[str]
    nodes: Sequence[str]
    gpus: str | None
    start: str
    until: str | None
    duration: str | None
    name: str | None

    def check(self, now: float) -> Period:
        """What needs no host."""
        if bool(self.team) == bool(self.people):
            raise InputError(
                "a reservation is either for a team or for people", "Give --team NAME, or --people ada,bob."
            )
        if not self.nodes and self.gpus is None:
            raise InputError("there is nothing to set aside", "Give --nodes, or --gpus such as a6000:2.")
        if self.name is not None and not re.fullmatch(_NAME, self.name):
            raise InputError(f"--name {self.name} is not a name", "Use up to 40 letters, digits, _ and -.")
        for name in self.people:
            if not re.fullmatch(r"\w[\w.@$+-]{0,254}", name):
                raise InputError(f"{name!r} is not a login name", "Write them as --people ada,bob.")
        return period_of(self.start, self.until, self.duration, now)


@dataclass(frozen=True)
class Proposal:
    name: str
    whom: str
    what: str
    period: Period
    in_the_way: list[Job]
    notes: list[str]


def list_reservations(ctx: Context) -> list[Listed]:
    return read_reservations(_connect(ctx, lock=None)[1])


def reserve(ctx: Context, wish: Wish, agree: Callable[[Proposal], bool]) -> Proposal | None:
    """`agree` sees the proposal before anything has changed. Without its yes, the result is None."""
    contact, controller = _connect(ctx, lock="reserve")
    record, now = contact.installed_record(), _look(controller)
    period = wish.check(now.taken)
    accounts = _accounts(controller, record, wish)
    choice = _choose(contact, now, wish, accounts, period)
    _require_ready(controller)
    cards = {node: {choice.gpu_type: number} for node, number in choice.cards.items()}
    proposal = Proposal(
        _free_name(wish, now),
        f"the team {wish.team}" if wish.team else words.listed(wish.people, most=99),
        described(choice.nodes, cards),
        period,
        in_the_way(now, choice, period),
        list(_notes(now, choice, accounts)),
    )
    if not agree(proposal):
        return None
    if wish.people and record.config.accounting.enabled:
        database.enrol(controller, wish.people, database.enforced(record.config))
    whom = f"Accounts={wish.team}" if wish.team else f"Users={','.join(wish.people)}"
    # The question may have waited for its answer.
    now = now._replace(taken=_time_on(controller))
    commands.create(controller, list(commands.creations(proposal.name, whom, choice, period, now)))
    _journal(controller, f"reserved {proposal.what} for {proposal.whom} {period} ({proposal.name})")
    return proposal


def end_reservation(ctx: Context, name: str) -> Listed:
    _, controller = _connect(ctx, lock=None)
    listed = {it.name: it for it in read_reservations(controller)}
    if not (found := listed.get(PREFIX + name) or listed.get(name)):
        raise InputError(f"there is no reservation {name}", f"There are: {', '.join(listed) or 'none'}.")
    if not found.is_ours:
        raise InputError(f"labslurm did not make {name}", f"End it with `scontrol delete ReservationName={name}`.")
    for part in found.parts:
        commands.end(controller, part.name)
    poll(lambda: all(it.name != found.name for it in read_reservations(controller)), 10)
    _journal(controller, f"ended the reservation {found.name}")
    return found


def _connect(ctx: Context, lock: str | None) -> tuple[Contact, Session]:
    contact = make_contact(ctx, lock=lock, only_controller=True)
    slurm.require_answer(ctx.pool[contact.controller])
    return contact, ctx.pool[contact.controller]


def _time_on(controller: Session) -> float:
    return float(controller.check_output("date", "+%s"))


def _look(controller: Session) -> Snapshot:
    def run(command: Sequence[str]) -> str:
        if not (output := controller.run(*AS_SECONDS, *command)).ok:
            raise SlurmError(f"{controller.name}: {command[0]} failed: {'; '.join(output.last_lines(2))}")
        return output.stdout

    try:
        taken = snapshot.take(run, with_waiting=False)
    except SlurmError as error:
        raise LabslurmError(error.cause, "Run `labslurm doctor` to learn why.") from None
    teams = controller.read(ownership.PATH)
    return taken._replace(taken=_time_on(controller), ownership=ownership.parse(teams or b""))


def _accounts(controller: Session, record: Record, wish: Wish) -> set[str]:
    """The teams for which their jobs count, with "" for someone who is in none."""
    teams = record.config.teams
    if wish.team:
        if wish.team not in teams:
            guess = nearest(wish.team, list(teams))
            known = f"The teams are: {', '.join(teams)}." if teams else "Install some under `teams`, or give --people."
            raise InputError(f"the cluster has no team {wish.team}", f"Did you mean {guess}?" if guess else known)
        return {wish.team}
    accounts = set()
    for name in wish.people:
        # `id` would also take a number for a uid.
        if controller.run("id", "--name", "--user", "--", name).stdout.strip() != name:
            raise InputError(f"{controller.name} knows no user {name}", "Give each person's login name.")
        groups = controller.run("id", "--name", "--groups", "--zero", "--", name).stdout.split("\0")
        accounts.add(next((key for key, team in teams.items() if name in team.members or team.group in groups), ""))
    return accounts


def _choose(contact: Contact, now: Snapshot, wish: Wish, accounts: set[str], period: Period) -> Choice:
    named = contact.find_nodes(wish.nodes)
    if absent := named - now.nodes.keys():
        raise LabslurmError(f"Slurm does not know {fold(absent)}", "Run `labslurm install`.")
    if wish.gpus is None:
        return whole_nodes(now, named, period)
    by_right = [name for name in now.nodes if {now.ownership.owner_of(name)} in ({""}, accounts)]
    nodes = [now.nodes[name] for name in sorted(named) or by_right]
    types = sorted({name for node in nodes for name in node.gpus})
    usable = [name for name in types if not _barred(now, accounts, name)]
    try:
        typed, number = parse_gpus(wish.gpus)
        if not number or not types:
            raise LabError(
                "there is no card to set aside" + " there" * bool(number), "Give --nodes alone for whole nodes."
            )
        if not typed and len(usable) != 1:
            raise LabError(
                "--gpus needs a type here", f"Write it as --gpus TYPE:{number}, with one of {', '.join(types)}."
            )
        gpu_type = resolve_type(typed, types) if typed else usable[0]
    except LabError as error:
        raise InputError(error.cause, error.next_step) from None
    if barred := _barred(now, accounts, gpu_type):
        raise InputError(
            f"the team {barred} may not use {gpu_type} cards", "Choose another type, or change its gpu_types."
        )
    choice = some_cards(now, nodes, gpu_type, number, period)
    if choice.cards:
        _require_card_reservations(contact.record, choice)
    return choice


def _barred(now: Snapshot, accounts: set[str], gpu_type: str) -> str:
    return next((it for it in sorted(accounts) if gpu_type not in (now.ownership.gpu_types_of(it) or [gpu_type])), "")


def _require_card_reservations(record: Record, choice: Choice) -> None:
    series = SERIES.get(record.config.slurm.version)
    cause = f"only some of the cards of {fold(choice.cards)} would be set aside"
    if series and not series.reserves_gpus:
        raise InputError(f"{cause}, which Slurm {series.name} cannot do", "Reserve whole --nodes, or upgrade Slurm.")
    if not record.config.accounting.enabled:
        raise InputError(f"{cause}, which needs accounting", "Reserve whole --nodes, or set accounting.enabled.")


def _require_ready(controller: Session) -> None:
    """By what is in force, whatever the record says."""
    overrun = conf_value(controller.check_output("scontrol", "show", "config"), "ResvOverRun")
    if overrun != "UNLIMITED":
        cause = "Slurm would kill the jobs in a reservation when that ends"
    elif not controller.run("systemctl", "is-active", "--quiet", TIMER).ok:
        cause = f"{TIMER} does not run, without which a reservation's waiting jobs are put on hold when it ends"
    else:
        return
    raise LabslurmError(
        f"{controller.name}: {cause}",
        "Set scheduling.reservations to true, with no ResvOverRun of your own, and run `labslurm install`.",
    )


def _free_name(wish: Wish, now: Snapshot) -> str:
    taken = {it.name.partition(".")[0] for it in now.reservations}
    if wish.name:
        if (name := PREFIX + wish.name.removeprefix(PREFIX)) in taken:
            raise InputError(f"there is a reservation {name} already", "Choose another --name.")
        return name
    stem = PREFIX + re.sub(r"[^A-Za-z0-9_-]", "-", wish.team or wish.people[0])[:40]
    return next(name for name in (f"{stem}-{number}".removesuffix("-1") for number in count(1)) if name not in taken)


def _notes(now: Snapshot, choice: Choice, accounts: set[str]) -> Iterator[str]:
    for name in choice.all_nodes:
        node = now.nodes[name]
        if (owner := now.ownership.owner_of(name)) and accounts != {owner}:
            yield f"{name} belongs to {owner}, who cannot take it back meanwhile. Others reach it with --spare."
        elif node.gpus and all(_barred(now, accounts, it) for it in node.gpus):
            yield f"{name} has no card of a type that they may use."
        if node.outage:
            yield f"{name} is {node.outage}"


def _journal(controller: Session, deed: str) -> None:
    controller.run("systemd-cat", "--identifier=labslurm", stdin=f"{author()} {deed}")
