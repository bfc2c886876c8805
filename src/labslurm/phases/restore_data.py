"""The phases that bring a backup's data and queue back."""

from collections.abc import Collection
from pathlib import PurePosixPath

from labslurm.cluster.backup import BUILDS
from labslurm.cluster.source import sha256
from labslurm.engine.apply import clear_stamps
from labslurm.engine.data import data_of
from labslurm.phases.restore import GUARD, Recovery
from labslurm.phases.restore_jobs import clear_nodes, reconcile_queue
from labslurm.plan.restarts import loaded_name
from labslurm.transport.artifact_cache import ArtifactCache, is_build


def open_backup(ctx: Recovery) -> None:
    saved, cache = ctx.restoring.backup, ArtifactCache(ctx.controller)
    # So that the plan knows of no compile.
    for name, content in saved.contents.items():
        folder, _, archive = name.partition("/")
        if folder == BUILDS:
            cache.put(digest := sha256(content), content)
            if is_build(archive) and archive not in saved.record.archives:
                ctx.digests[archive] = digest
    ctx.stores = [store for data in data_of(ctx, saved.record) for store in data.restore(ctx.restoring)]


def unpack_backup(ctx: Recovery) -> None:
    with ctx.report.phase("Unpacking the backup"):
        if not ctx.restoring.waits(""):
            ctx.unpack(ctx.record)
        ctx.place(ctx.record)
    # A slurmd that is restarted registers at once, and so says which jobs it has.
    ctx.pool.each(ctx.views, lambda session: clear_stamps(session, [loaded_name("slurmd")]))
    ctx.needs_replan = True


def clear_upset_nodes(ctx: Recovery) -> None:
    """Those that the change itself would upset come first. For the rest, logins work again meanwhile."""
    if _is_guarded(ctx):
        _clear(ctx, ctx.upset(ctx.record, ctx.situation).union(ctx.plan.drains) & ctx.views.keys())


def reconcile_jobs(ctx: Recovery) -> None:
    if _is_guarded(ctx):
        _clear(ctx, ctx.views.keys())
        surviving = ctx.survivors(ctx.record, ctx.situation, ctx.plan.drains)
        reconcile_queue(ctx, ctx.record, ctx.restoring.backup.manifest, ctx.views.keys(), surviving)


def let_slurmctld_start(ctx: Recovery) -> None:
    if _is_guarded(ctx):
        ctx.controller.call("remove", paths=[GUARD])
        ctx.controller.run("rmdir", str(PurePosixPath(GUARD).parent))
        ctx.controller.check_output("systemctl", "daemon-reload")


def _is_guarded(ctx: Recovery) -> bool:
    return ctx.controller.run("test", "-e", GUARD).ok


def _clear(ctx: Recovery, nodes: Collection[str]) -> None:
    surviving = ctx.survivors(ctx.record, ctx.situation, ctx.plan.drains)
    clear_nodes(ctx, nodes, surviving, None if ctx.kill_jobs else ctx.options.wait_seconds)
