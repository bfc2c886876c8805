"""Carrying out a journal on its host. Every step can be repeated."""

from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import ValidationError

from labslurm.catalog import paths
from labslurm.cluster.owners import JOBS_ONLY_EXPIRY
from labslurm.errors import LabslurmError
from labslurm.facts.accounts import ALIGN_JOURNAL, KINDS
from labslurm.features.directory.align.journal import Journal, Step, Walk
from labslurm.features.directory.align.use import Use, read_use
from labslurm.slurm.controller import restart_controller
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

_MODE_NOTE = f"{paths.HOME}/align-mode.json"
_WALK_SECONDS = 48 * 3600
_AGAIN = "run `labslurm user align` again"


@dataclass
class Done:
    files: int = 0
    # Of the files that had no account: their new number, and some of them.
    ownerless: dict[str, list[str]] = field(default_factory=dict)


def read_journal(session: Session) -> Journal | None:
    content = session.read(ALIGN_JOURNAL)
    try:
        return None if content is None else Journal.model_validate_json(content)
    except ValidationError:
        raise LabslurmError(
            f"{session.name}: {ALIGN_JOURNAL} is damaged, or another release of labslurm wrote it",
            "Finish with the release that began it: it holds the numbers that files have in between.",
        ) from None


def carry_out(session: Session, journal: Journal, done: Done) -> None:
    def reached(step: Step) -> None:
        journal.step = step
        session.write(ALIGN_JOURNAL, journal.model_dump_json(indent=1).encode())

    if journal.step == "close":
        reached("close")
        _edit_accounts(session, expiries=dict.fromkeys(journal.expiries, "1"))
        if what := _intruder(journal, read_use(session, {})):
            _reopen(session, journal)
            raise LabslurmError(f"{session.name}: {what}, so nothing was changed there", f"Once it ends, {_AGAIN}.")
        reached("vacate")
    if journal.step == "vacate":
        _walk(session, journal, journal.vacate, done)
        reached("fill")
    if journal.step == "fill":
        _walk(session, journal, journal.fill, done)
        if journal.fill:
            _require_quiet(session, journal)
        reached("switch")
    _edit_accounts(
        session,
        uids=journal.work.names("uid"),
        gids=journal.work.names("gid"),
        primary_gids=journal.primary_gids,
        new=[{"name": it.name, **asdict(it.user), "expiry": JOBS_ONLY_EXPIRY} for it in journal.work.new_accounts],
        key_files=[file.model_dump() for file in journal.key_files],
    )
    _forget_old_numbers(session, journal)
    _reopen(session, journal)


def _intruder(journal: Journal, use: Use) -> str | None:
    for kind in KINDS:
        ownerless = [it.number for it in journal.vacate.ownerless if it.kind == kind]
        for number in (*journal.work.numbers(kind), *ownerless):
            if what := use.running.get(kind, {}).get(number):
                return f"{what} has begun with the {kind} {number}"
    return None


def _require_quiet(session: Session, journal: Journal) -> Use:
    use = read_use(session, {})
    if what := _intruder(journal, use):
        raise LabslurmError(f"{session.name}: {what}, whose files are being renumbered", f"End it, then {_AGAIN}.")
    return use


def _walk(session: Session, journal: Journal, walk: Walk, done: Done) -> None:
    if not walk:
        return
    use = _require_quiet(session, journal)
    mounts = [mount for mount in use.to_walk() if mount.in_memory or mount.path in journal.disks]
    if gone := sorted(set(journal.disks) - {mount.path for mount in mounts}):
        cause = f"{session.name}: {gone[0]} is no longer mounted for writing, and its files are being renumbered"
        raise LabslurmError(cause, f"Mount it, then {_AGAIN}.")
    request = {
        **walk.model_dump(),
        "mounts": [mount.path for mount in mounts],
        "skip": use.container_stores,
        "keep_owner": [file.path for file in journal.key_files],
        "note": _MODE_NOTE,
    }
    answer = run_script(session, "renumber_files", request, _WALK_SECONDS)
    if failures := [str(line) for line in answer["failures"]]:
        remedy = f"Fix that (`chattr -ia` frees a file that root may not change), then {_AGAIN}."
        raise LabslurmError(f"{session.name}: not every file could be renumbered", remedy, failures)
    done.files += int(answer["changed"]) if walk is journal.fill else 0
    done.ownerless |= {str(number): [*map(str, files)] for number, files in answer["ownerless"].items()}


def _edit_accounts(session: Session, **request: Any) -> None:
    if any(request.values()) and (failure := run_script(session, "edit_accounts", request, 300)):
        raise LabslurmError(
            f"{session.name}: its accounts could not be changed: {failure}", f"Fix that, then {_AGAIN}."
        )


def _forget_old_numbers(session: Session, journal: Journal) -> None:
    if journal.old_login_uid is not None:
        # Our own login started it, and the uid's next owner would get it with the administrator's groups.
        session.run("systemctl", "kill", f"user@{journal.old_login_uid}.service")
    # They look a user up once. Running jobs, of cron and of Slurm, go on.
    if not journal.work.moves:
        return
    for unit in ("cron", "slurmdbd"):
        if session.run("systemctl", "is-active", unit).ok:
            session.check_output("systemctl", "restart", unit, timeout=180)
    if session.run("systemctl", "is-active", "slurmctld").ok:
        restart_controller(session)


def _reopen(session: Session, journal: Journal) -> None:
    _edit_accounts(session, expiries=journal.expiries)
    session.call("remove", paths=[_MODE_NOTE, ALIGN_JOURNAL])
    session.run("rmdir", paths.HOME)  # It is empty before an install.
