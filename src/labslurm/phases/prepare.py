"""Bringing hosts to where they can run Slurm: accounts, packages, munge and the build."""

import operator
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from labslurm.catalog import paths
from labslurm.catalog.distributions import distribution_of
from labslurm.catalog.series import SERIES
from labslurm.cluster.record import Record, parse_record
from labslurm.engine.apply import Extras, apply_todos, clear_stamps, munge_key, run_work
from labslurm.engine.change import Change
from labslurm.engine.contact import save_record
from labslurm.engine.context import Context, Progress
from labslurm.errors import LabslurmError
from labslurm.phases.command_gates import holding_steps
from labslurm.plan.model import Compile, Plan, Todo
from labslurm.plan.restarts import DAEMONS, loaded_name
from labslurm.plan.situation import Situation
from labslurm.transport.alike import Work
from labslurm.transport.artifact_cache import ArtifactCache
from labslurm.transport.pool import in_parallel

_UP_TO_MUNGE = ("service_accounts", "hosts_file", "packages", "munge")
_BEFORE_SLURM = (*_UP_TO_MUNGE, "time_sync")
_BUILD_FOLDER = "/var/cache/private/labslurm-build"
_PROGRESS = f"cd {_BUILD_FOLDER} && cat stage && find source -name '*.o' | wc -l"


def prepare_hosts(ctx: Change) -> None:
    ctx.touched |= ctx.plan.touched
    if ctx.plan.preparations:
        _prepare(ctx, ctx.situation, ctx.record, ctx.plan)
        ctx.needs_replan = True


def _prepare(ctx: Change, situation: Situation, record: Record, plan: Plan) -> None:
    todos = list(plan.preparations)
    controller = ctx.pool[record.controller]
    build = record.chosen_build

    def extras(todo: Todo) -> Extras:
        if todo.task.role == "service_accounts":
            return {"service_accounts_renumber": ctx.options.renumber}
        if todo.task.role == "munge":
            return {"munge_key_base64": key}
        if todo.task.role == "slurm_install":
            name = build.archive(situation.facts[todo.task.host].platform)
            return {**packed[name], "slurm_install_replace": not todo.forced}
        return {}

    # A later plan, of this run or the next, must still know that these hosts' daemons must restart.
    outdated = {todo.task.host for todo in todos if todo.outdates_daemons}
    ctx.pool.each(outdated, lambda session: clear_stamps(session, map(loaded_name, DAEMONS)))
    key = munge_key(controller, situation.record)
    todos = _restart_munge_first(ctx, todos, extras)
    if plan.compiles:
        todos = _compile_while_preparing(ctx, record, plan.compiles, todos, partial(apply_todos, ctx, extras=extras))
    hosts = {todo.task.host for todo in todos}
    installing = {situation.facts[todo.task.host].platform for todo in todos if todo.task.role == "slurm_install"}
    packed = {name: _packed_build(ctx, record, name) for name in map(build.archive, installing)}
    if ctx.digests.items() - record.archives.items() and (stored := controller.read(paths.RECORD)):
        # Before any host has the build, so that a run which is interrupted goes on with the same one.
        save_record(ctx, record.controller, parse_record(stored))
    with ctx.report.phase("Installing Slurm" if plan.compiles else "Preparing hosts", len(hosts)) as phase:
        apply_todos(ctx, [todo for todo in todos if todo.task.stage == "prepare"], phase.detail, extras)
        unlinked: Work = {
            todo.task.host: {todo.task.role: {**todo.task.variables, **extras(todo), "slurm_install_link": False}}
            for todo in todos
            if todo.task.stage != "prepare"
        }
        run_work(ctx, unlinked, phase.detail)
        phase.advance(len(hosts))
    if packed:
        artifact_cache(ctx, record).share([build.source_sha256, *build.patch_sha256s, *packed])


def _restart_munge_first(ctx: Change, todos: list[Todo], extras: Callable[[Todo], Extras]) -> list[Todo]:
    """Apart from the rest where there are jobs, since their new steps wait meanwhile. Return what is left to do."""
    restarting = {
        todo.task.host for todo in todos if todo.task.role == "munge" and not (todo.forced or todo.on_new_host)
    }
    if not (restarting and ctx.situation.slurm and ctx.situation.slurm.jobs):
        return todos
    first = {todo.key: todo for todo in todos if todo.task.host in restarting and todo.task.role in _UP_TO_MUNGE}
    with ctx.report.phase("Restarting munge") as phase, holding_steps(ctx):
        apply_todos(ctx, list(first.values()), phase.detail, extras)
    return [todo for todo in todos if todo.key not in first]


def artifact_cache(ctx: Context, record: Record) -> ArtifactCache:
    return ArtifactCache(ctx.pool[record.controller], {**record.archives, **ctx.digests})


def _packed_build(ctx: Context, record: Record, name: str) -> Extras:
    path, digest = artifact_cache(ctx, record).checked(name)
    ctx.digests[name] = digest
    return {"slurm_install_archive": str(path), "slurm_install_sha256": digest}


def _compile_while_preparing(
    ctx: Context, record: Record, compiles: Sequence[Compile], todos: Sequence[Todo], apply: partial[None]
) -> list[Todo]:
    """Return what is left to do. A builder waits with the rest until its compile is over: apt runs one at a time."""
    builders = {job.host for job in compiles}
    early = [todo for todo in todos if todo.task.host not in builders and todo.task.role in _BEFORE_SLURM]
    # The accounts come first even there, or a build package could take their ids.
    first = [todo for todo in todos if todo.task.host in builders and todo.task.role == "service_accounts"]
    title = f"Compiling Slurm {record.chosen_build.version} on {', '.join(sorted(builders))}"
    with ctx.report.phase(title) as phase:

        def build() -> None:
            apply(first, on_task=phase.detail)
            _compile(ctx, record, compiles, phase)

        both: list[Callable[[], None]] = [build, partial(apply, early, on_task=lambda _: None)]
        in_parallel(operator.call, both, 2)
    done = {todo.key for todo in (*early, *first)}
    return [todo for todo in todos if todo.key not in done]


def _compile(ctx: Context, record: Record, compiles: Sequence[Compile], phase: Progress) -> None:
    archives, build = artifact_cache(ctx, record), record.chosen_build
    series = SERIES[build.series]
    # A result gets its real name only once it is whole.
    archives.folder.mkdir(parents=True, exist_ok=True)
    results = {job.host: archives.folder / f".partial-{ctx.pool.run_id}-{job.platform}" for job in compiles}
    work: Work = {
        job.host: {
            "packages": {"packages_names": job.packages},
            "slurm_build": {
                "slurm_build_source": str(archives.path(build.source_sha256)),
                "slurm_build_patches": [str(archives.path(digest)) for digest in build.patch_sha256s],
                "slurm_build_prefix": record.prefix,
                "slurm_build_options": [
                    f"--sysconfdir={record.layout.config_dir}",
                    *series.configure_options,
                    *distribution_of(job.platform.rpartition("-")[0]).configure_options(series.name),
                ],
                "slurm_build_required_files": series.required_files,
                "slurm_build_jobs": job.jobs,
                "slurm_build_result": str(results[job.host]),
            },
        }
        for job in compiles
    }
    ctx.pool.each(work, lambda session: session.on_disconnect("compile", ["systemctl", "stop", "labslurm-build"]))
    done = threading.Event()
    threading.Thread(target=_show_progress, args=(ctx, compiles[0], phase, done), daemon=True).start()
    try:
        run_work(ctx, work, phase.detail)
    finally:
        done.set()
    for job in compiles:
        name = build.archive(job.platform)
        ctx.digests[name] = archives.put_compiled(name, results[job.host].read_bytes())
        results[job.host].unlink()


def _show_progress(ctx: Context, job: Compile, phase: Progress, done: threading.Event) -> None:
    with suppress(LabslurmError):
        while not done.wait(3):
            session = ctx.pool[job.host]
            if session.run("systemctl", "is-active", "labslurm-build").ok:
                match session.run("sh", "-c", _PROGRESS).stdout.split():
                    case ["compiling", objects]:
                        phase.detail(f"compiling with {job.jobs} jobs: {objects} of about 750 files")
                    case [stage, _]:
                        phase.detail(stage)
