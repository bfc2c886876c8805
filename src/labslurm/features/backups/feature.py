"""A backup every night, with an encrypted copy off the controller."""

import socket
from collections.abc import Collection, Iterator
from dataclasses import asdict

from labslurm.catalog import paths
from labslurm.checks.finding import INSTALL, Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.engine import backup_keys
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context, author
from labslurm.engine.data import DataSet, backup_items
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.text import printable
from labslurm.features.backups import findings, setup
from labslurm.features.backups.choice import Chosen, Key, choose_keeper, chosen_in, recipients_of, with_chosen
from labslurm.features.backups.setup import COPIES, NIGHTLY, OFF
from labslurm.onhost.backup_nightly import ERROR, PART, SINCE, STATE, SUCCEEDED
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Port, Requirement, Task
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

_CHECK_SECONDS = 150


class BackupsFeature(Feature):
    name = PART
    roles = (
        Role(COPIES, off=OFF[COPIES]),
        Role(NIGHTLY, off=OFF[NIGHTLY], reloads_systemd="not for new settings"),
    )

    def __init__(self) -> None:
        self._unsaved_key: bytes | None = None

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        config, before = record.config.backups, chosen_in(record)
        key = None if config.recipients else before.key
        if not config.nightly:
            return with_chosen(record, Chosen(key=key)), ()
        keeper = choose_keeper(record, before.keeper, situation.facts)
        if (keeper or config.folder) and not (key or config.recipients):
            key = Key(recipient=backup_keys.recipient_of(self._own_key()), made_by=author())
        chosen = Chosen(items=tuple(map(asdict, backup_items(ctx, record))), keeper=keeper, key=key)
        return with_chosen(record, chosen), list(_check_new_folder(ctx, situation, record))

    def _own_key(self) -> bytes:
        if keys := backup_keys.own_keys():
            return keys[0]
        self._unsaved_key = self._unsaved_key or backup_keys.new_key()
        return self._unsaved_key

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        stamped, chosen = situation.facts[host].stamped, chosen_in(record)
        if chosen.is_on and host == record.controller:
            yield Packages(["age"] if recipients_of(record, chosen) else [])
            yield setup.nightly_task(record, chosen)
        elif NIGHTLY in stamped:
            yield Task(host, NIGHTLY, OFF[NIGHTLY], undoes=True)
        if host == chosen.keeper:
            yield from (Port(setup.PORT), setup.copies_task(record, host))
        elif COPIES in stamped:
            yield Task(host, COPIES, OFF[COPIES], undoes=True)

    @at("planned")
    def say_where(self, ctx: Change) -> None:
        if _place(ctx.record) not in (None, _place(ctx.contact.record)):
            ctx.add_to_plan(f"{ctx.record.controller} backs itself up every night, {_place(ctx.record)}")

    @at("waking")
    def save_key(self, ctx: Change) -> None:
        if self._unsaved_key:
            backup_keys.save_key(self._unsaved_key)
            self._unsaved_key = None

    @at("verified")
    def try_the_way(self, ctx: Change) -> None:
        """Only a warning: a lab's own firewall must not undo an install for the sake of a default."""
        if ctx.todos(NIGHTLY, COPIES) and (why := _obstacle(ctx.controller, ctx.record, ctx.situation.facts)):
            ctx.report.warn(f"the nightly backups will have no copy until this is fixed: {why}")

    @at("finished")
    def tell_of_key(self, ctx: Change) -> None:
        previous, key = ctx.contact.record, chosen_in(ctx.record).key
        is_first = not any(host.verified for host in previous.hosts.values()) and len(previous.generations) <= 1
        if key and ctx.has_work and (is_first or key != chosen_in(previous).key):
            path = backup_keys.key_file()
            advice = (
                "That file would be lost with the controller: move it to your own machine or a password manager NOW."
                if _is_here(ctx.situation)
                else "Keep a copy of that file somewhere safe, and give it to any other administrator."
            )
            tell = ctx.notes.append if is_first else ctx.report.note
            tell(f"The controller is backed up every night. Only the key in {path} opens the copies. {advice}")

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        record = verifier.record
        if not verifier.ends_change and _can_be_tried(record, names):
            why = _obstacle(verifier.controller, record, names)
            claim = f"can back up {_place(record)}"
            yield TestResult(claim, (record.controller,), "failed" if why else "passed", why or "")

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        record, chosen = situation.record, chosen_in(situation.record)
        if record.config.backups.nightly and not chosen.is_on:
            yield Finding("backup-old", (record.controller,), "it has no nightly backup yet", INSTALL, (), "warning")
        if chosen.is_on and record.controller in situation.facts:
            yield from _last_night(ctx.pool[record.controller])
            if chosen.key and recipients_of(record, chosen):
                own = [backup_keys.recipient_of(key) for key in backup_keys.own_keys()]
                yield from findings.check_key(chosen.key, own, backup_keys.key_file(), _is_here(situation))

    def data(self, record: Record, is_controller: bool) -> Iterator[DataSet]:
        yield DataSet("encrypted copies of the backups", paths.BACKUP_COPIES)
        if is_controller and record.config.backups.folder:
            yield DataSet("the folder for the backups' copies", record.config.backups.folder)


def _place(record: Record) -> str | None:
    chosen, folder = chosen_in(record), record.config.backups.folder
    if not chosen.is_on:
        return None
    if folder or chosen.keeper:
        return f"with an encrypted copy {f'in {folder}' if folder else f'on {chosen.keeper}'}"
    return "to its own disk alone, as no other host stays on: backups.folder can name another disk"


def _is_here(situation: Situation) -> bool:
    """Whether labslurm itself runs on the controller."""
    name = situation.controller
    return situation.hosts[name].connection.local or (
        socket.gethostname().partition(".")[0] == situation.facts[name].hostname
    )


def _check_new_folder(ctx: Change, situation: Situation, record: Record) -> Iterator[Finding]:
    """Only when it is named, since a server that is down must not hold up other changes. This run may mount a share."""
    folder, shared = record.config.backups.folder, record.config.storage.shared
    is_shared = any(f"{folder}/".startswith(f"{it.path}/") for it in shared)
    if folder in (None, situation.record.config.backups.folder) or is_shared:
        return
    if why := run_script(ctx.pool[record.controller], "backup_folder", folder, _CHECK_SECONDS).get("error"):
        remedy = "Mount another disk or a server there, make the folder, and let root write to it."
        yield Finding("backup-folder-unusable", (record.controller,), f"backups.folder: {printable(why)}", remedy)


def _can_be_tried(record: Record, present: Collection[str]) -> bool:
    chosen = chosen_in(record)
    return bool(recipients_of(record, chosen)) and chosen.is_on and (chosen.keeper or record.controller) in present


def _obstacle(controller: Session, record: Record, present: Collection[str]) -> str | None:
    if not _can_be_tried(record, present):
        return None
    output = controller.run(setup.PROGRAM, "check", timeout=_CHECK_SECONDS)
    return None if output.ok else printable(" ".join(output.last_lines(1))) or "its check failed"


def _last_night(controller: Session) -> Iterator[Finding]:
    found = controller.call("fingerprints", paths=[f"{STATE}/{name}" for name in (SINCE, SUCCEEDED, ERROR)])
    times = {path.rpartition("/")[2]: it["modified"] / 1e9 for path, it in found.items()}
    if began := times.get(SUCCEEDED) or times.get(SINCE):
        error = (controller.read(f"{STATE}/{ERROR}") or b"").decode(errors="replace") if ERROR in times else None
        yield from findings.check_last_night(controller.name, controller.call("now") - began, SUCCEEDED in times, error)
