"""Moving the controller to another machine, with its queue and under running jobs.

The new machine first joins as an ordinary host. Then the old slurmctld stops, and a backup of its last state is
restored on the new one. Until the file MOVED is on the old machine, a run that dies starts that slurmctld again. From
then on it cannot start, and the same command finishes the move.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.recovery import check_room
from labslurm.cluster import backup
from labslurm.cluster.record import Record, Restore, parse_record
from labslurm.engine.apply import run_work
from labslurm.engine.backup_files import LONGEST_SECONDS, check
from labslurm.engine.change import Change, Outcome
from labslurm.engine.contact import Contact, named_as_recorded
from labslurm.engine.context import Context
from labslurm.engine.drains import drain_with_reasons, wait_until_empty
from labslurm.engine.restoring import Restoring
from labslurm.engine.workflow import Workflow, features_at
from labslurm.errors import InputError, LabslurmError
from labslurm.phases.backup import take_backup
from labslurm.phases.command_gates import COMMANDS, close_gates, keep_gates, open_gates
from labslurm.phases.commit import commit_generation, finish
from labslurm.phases.consent import claim_hosts, confirm
from labslurm.phases.daemons import check_config, restore_slurmd_timeout
from labslurm.phases.key_switch import finish_key_rotation
from labslurm.phases.planning import gather_facts, plan_change, replan
from labslurm.phases.prepare import prepare_hosts
from labslurm.phases.restore import Recovery, Source
from labslurm.phases.restore_data import let_slurmctld_start, open_backup, unpack_backup
from labslurm.phases.roll_back import stop
from labslurm.phases.run_test_jobs import mark_unverified, verify_and_resume
from labslurm.phases.switch import configure_hosts, drain_nodes, replan_and_drain, restart_daemons
from labslurm.plan.options import ChangeOptions
from labslurm.plan.service import CHANGING
from labslurm.plan.situation import Situation
from labslurm.render.accepted_gpus import FILE_NAME
from labslurm.slurm.controller import require_safe_restart
from labslurm.transport.session import Session
from labslurm.transport.transfer import as_stream, download
from labslurm.workflows.install import CHANGE, change, preview

MOVED = f"{paths.HOME}/moved"  # holds the path of the last backup
_GUARD = "/etc/systemd/system/slurmctld.service.d/labslurm-moved.conf"
_GUARD_TEXT = f"# Two controllers would end each other's jobs.\n[Unit]\nConditionPathExists=!{MOVED}\n"
_CONTROLLERS_OWN = ("record.json", "record.json.previous", "munge.key", "directory.json", "slurmdbd.password")
# What describes one host, and not the cluster.
_HOSTS_OWN = (FILE_NAME, "required-mounts", "watched-folders", "shared-folders.json")
_COPY_MISSING = """
cd "$0" && to=$1 && shift && rm -f -- "$@" || exit
for name in *; do [ ! -e "$name" ] || [ -e "$to/$name" ] || cp --archive -- "$name" "$to/" || exit; done
"""


@dataclass(kw_only=True)
class Move(Recovery):
    """The state is that of a slurmctld which has just stopped, so the nodes have no job that it does not know."""

    replaces_config = False

    def nodes_to_ask(self, situation: Situation) -> list[str]:
        return []

    def amend_plan(self) -> None:
        """A gate is no damage to the build, and mending that would let jobs' steps through too early."""
        gates = tuple(f"/usr/local/bin/{command} " for command in COMMANDS)
        self.amend(replace(self.plan, todos=tuple(it for it in self.plan.todos if not it.why.startswith(gates))))

    def place_config(self, record: Record) -> None:
        """Only the administrator's own files are missing here, and jobs may be reading the others."""
        if self.restoring.waits(backup.CONFIG):
            folders = self.restoring.path(backup.CONFIG), record.layout.config_dir
            self.restoring.controller.check_output("sh", "-c", _COPY_MISSING, *folders, *_HOSTS_OWN, timeout=600)
            self.restoring.done(backup.CONFIG, record.layout.config_dir)


def let_commands_through(ctx: Move) -> None:
    open_gates(ctx, ctx.record)


TAKE_OVER = Workflow[Move](
    before=(open_backup, gather_facts, plan_change, confirm, claim_hosts),
    change=(
        features_at("waking"), finish_key_rotation, features_at("begin"), unpack_backup, replan,
        prepare_hosts, replan, check_config, drain_nodes, features_at("drained"), replan_and_drain,
        features_at("switching"), mark_unverified, configure_hosts, features_at("configured"), let_slurmctld_start,
        restart_daemons, features_at("started"), restore_slurmd_timeout, let_commands_through,
        commit_generation, verify_and_resume, features_at("verified"),
    ),
    after=(finish,),
    on_failure=stop,
)  # fmt: skip


def move_controller(ctx: Context, contact: Contact, options: ChangeOptions) -> tuple[Outcome, str]:
    """Return the former controller too."""
    old, moving = _find_old(ctx, contact), replace(options, moves_controller=True, roll_back=False)
    if old.read(MOVED) is None:
        record = parse_record(old.read(paths.RECORD) or b"")
        contact = named_as_recorded(ctx, contact, record)
        refuse_faults(_check(record.but(config=ctx.spec.config), contact.controller))
        hosts = {name: replace(host, is_controller=name == old.name) for name, host in contact.hosts.items()}
        record = change(ctx, Contact(record, hosts, contact.failures), options, ctx.spec.config).record
        _get_ready(ctx, replace(contact, record=record), moving)
        _hand_over(ctx, old, ctx.pool[contact.controller], record)
    return _take_over(ctx, contact, moving, old), old.name


def _find_old(ctx: Context, contact: Contact) -> Session:
    others = contact.hosts.keys() & ctx.pool.sessions.keys() - {contact.controller}
    marks = (MOVED, *(() if contact.record.installed else (paths.RECORD,)))
    marked = ctx.pool.each(others, lambda session: any(session.read(path) for path in marks))
    if (old := next((name for name in sorted(others) if marked[name]), None)) is not None:
        return ctx.pool[old]
    if contact.record.installed:
        raise InputError(
            f"{contact.controller} is the controller already",
            "In the inventory, put the new machine under [controller] and this one under [login] or [compute].",
        )
    raise LabslurmError(
        "no host that can be reached is a controller",
        "List the old one under [login] or [compute]. If it is lost, use `labslurm restore`.",
        [str(failure) for failure in contact.failures.values()],
    )


def _check(record: Record, new: str) -> Iterator[Finding]:
    old, config = record.controller, record.config
    if not config.storage.server and (served := [it.path for it in config.storage.shared if not it.origin]):
        cause = f"it serves {', '.join(served)}, and those files do not move to {new}"
        remedy = f"Put `server: {old}` under `storage` in labslurm.yml, so that it goes on serving them."
        yield Finding("server-changed", (old,), cause, remedy)
    if "slurmdbd" in (config.slurm.setting("AccountingStorageType") or ""):
        host = config.slurm.setting("AccountingStorageHost") or "localhost"
        if host in ("localhost", "127.0.0.1"):
            remedy = f"Set AccountingStorageHost to {old} in slurm.settings, and have that slurmdbd listen there."
            yield Finding("accounting-conflict", (old,), "your own slurmdbd is named as localhost", remedy)


def _moved(record: Record, new: str, backup_id: str, time: int) -> Record:
    old = record.controller
    former = {name: at for name, at in {**record.former_controllers, old: time}.items() if name != new}
    record = record.with_hosts([old], is_controller=False).with_hosts([new], is_controller=True)
    return record.but(former_controllers=former, restore=Restore(backup_id=backup_id, moved_from=old))


def _get_ready(ctx: Context, contact: Contact, options: ChangeOptions) -> None:
    """All that can fail, or take long, while the old slurmctld still runs."""
    old, new, record = contact.record.controller, contact.controller, contact.record
    slurm.require_answer(ctx.pool[old])
    moved = replace(contact, record=_moved(record, new, "none", 0))
    plan = preview(Change(**ctx.shared(), contact=moved, options=options, config=ctx.spec.config))
    summary = (
        f"stop slurmctld on {old}; until {new} has started, jobs' steps wait and other Slurm commands may fail",
        f"carry the queue, the accounting and the managed directory to {new}",
        f"have {old} pass on what jobs that run now send to it",
    )
    jobs = tuple(slurm.read_state(ctx.pool[old]).jobs_on(plan.drains))
    ctx.report.show_plan(replace(plan, sections={f"Move the controller from {old} to {new}": summary}, jobs=jobs))
    refuse_faults(plan.findings)
    ctx.report.confirm("Move the controller?", needs_yes=True)
    for todo in (todo for todo in plan.todos if (todo.task.host, todo.task.role) == (new, "packages")):
        # slapd would start a server of its own, which the directory prevents when its turn comes.
        names = [name for name in todo.task.variables["packages_names"] if name != "slapd"]
        with ctx.report.phase(f"Installing packages on {new}") as phase:
            run_work(ctx, {new: {"packages": {"packages_names": names}}}, phase.detail)
    if plan.drains:
        drain_with_reasons(ctx, old, dict.fromkeys(plan.drains, CHANGING))
        wait_until_empty(ctx, old, plan.drains, options.wait_seconds)


def _hand_over(ctx: Context, old: Session, new: Session, record: Record) -> None:
    units = ["slurmctld", *(["slurmdbd"] if record.config.accounting.enabled else ())]
    require_safe_restart(old)
    with ctx.report.phase(f"Stopping slurmctld on {old.name}"):
        old.check_output("install", "-d", str(PurePosixPath(_GUARD).parent))
        old.write(_GUARD, _GUARD_TEXT.encode())
        old.check_output("chmod", "644", _GUARD)
        old.check_output("systemctl", "daemon-reload")
        close_gates(ctx, record)
        old.on_disconnect("move", *(["systemctl", "start", unit] for unit in reversed(units)))
        for unit in units:
            old.check_output("systemctl", "stop", unit, timeout=300)
    path = take_backup(ctx, record, "move")
    free = int(new.check_output("df", "--output=avail", "--block-size=1", "/var/lib").split()[-1])
    refuse_faults(
        check_room(new.name, free, int(old.check_output("stat", "--format=%s", path))), "slurmctld starts again"
    )
    keep_gates(ctx, record)
    old.write(MOVED, path.encode())
    old.on_disconnect("move")


def _take_over(ctx: Context, contact: Contact, options: ChangeOptions, old: Session) -> Outcome:
    path = (old.read(MOVED) or b"").decode(errors="replace")
    # Without a record, no command takes it for the controller.
    old.call("remove", paths=[paths.RECORD])
    with ctx.report.phase("Checking the backup"):
        last = check(as_stream(download(old, path)), f"{old.name}:{path}")
    contact = named_as_recorded(ctx, contact, last.record)
    record = contact.record
    if not (record.restore and record.restore.backup_id == last.id):
        record = _moved(last.record, contact.controller, last.id, last.manifest.time)
    given = {**ctx.shared(), "contact": replace(contact, record=record), "options": options, "config": ctx.spec.config}
    source = Source(last, lambda: closing(as_stream(download(old, path))))
    restoring, key = Restoring(ctx.pool[contact.controller], last), last.contents[backup.MUNGE_KEY]
    try:
        if record.restoring:
            outcome = TAKE_OVER.run(Move(**given, restoring=restoring, source=source, munge_key=key)).outcome
        else:
            outcome = CHANGE.run(Change(**given)).outcome
    except LabslurmError as error:
        remedy = f"{error.remedy} The move is half done and jobs run on: `labslurm move-controller` finishes it."
        raise LabslurmError(error.cause, remedy, error.evidence) from None
    open_gates(ctx, outcome.record)
    ctx.pool[contact.controller].check_output("rm", "-rf", paths.RESTORING, timeout=LONGEST_SECONDS)
    old.call("remove", paths=[*(f"{paths.HOME}/{name}" for name in _CONTROLLERS_OWN), MOVED])
    return replace(outcome, first_install=False)
