"""How the queue and the database of an uninstalled cluster join a first install."""

from collections.abc import Iterator

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record, parse_record
from labslurm.cluster.upgrades import upgrades_of
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.data import data_of
from labslurm.plan.situation import Situation

# The folder itself stays, as it may be a mount point.
_SET_ASIDE = 'install -d -m 700 "$2" && find "$1/" -mindepth 1 -maxdepth 1 -exec mv -t "$2" {} +'


def misfit(last: Record, cluster: str, series: str) -> str | None:
    """Why the new cluster's daemons would not start on the old one's state."""
    if not last.installed or upgrades_of(last).underway:
        return "an install or upgrade that was never finished"
    if last.config.cluster != cluster:
        return f"the cluster {last.config.cluster}"
    return None if last.chosen_build.series == series else f"Slurm {last.chosen_build.series}"


def check_kept_state(ctx: Context, situation: Situation, record: Record) -> Iterator[Finding]:
    if not ((last := _last_record(ctx, situation)) and (folders := _folders(ctx, record, situation.controller))):
        return
    if whose := misfit(last, record.config.cluster, record.config.slurm.version):
        cause = f"what `uninstall` kept is of {whose}, so it is set aside and this cluster starts empty"
        remedy = "To go on with it, give labslurm.yml the same `cluster` and `slurm.version` as before."
        lines = tuple(f"{folder} moves to {_aside(folder, last)}" for folder in folders)
    else:
        cause = "this cluster goes on with what `uninstall` kept, and jobs that were waiting then will start"
        remedy = f"To start empty, first run `labslurm uninstall --cluster {last.config.cluster} --delete-state`."
        lines = tuple(folders)
    yield Finding("kept-state", (situation.controller,), cause, remedy, lines, "warning")


def take_over_kept_state(ctx: Change) -> None:
    """By now the slurm account has its ids, which may be new."""
    record, controller = ctx.record, ctx.controller
    if last := _last_record(ctx, ctx.situation):
        for folder in _folders(ctx, record, record.controller):
            if misfit(last, record.config.cluster, record.chosen_build.series):
                controller.check_output("sh", "-c", _SET_ASIDE, "sh", folder, _aside(folder, last), timeout=3600)
            else:
                controller.check_output("chown", "-RhP", "slurm:", f"{folder}/", timeout=600)
        controller.call("remove", paths=[paths.LAST_RECORD])


def _last_record(ctx: Context, situation: Situation) -> Record | None:
    facts, ours = situation.facts[situation.controller], f"{situation.record.layout.builds_dir}/"
    # The state of another Slurm is that of one which is being adopted.
    if situation.record.installed or facts.slurm_confs or any(not it.startswith(ours) for it in facts.slurm_programs):
        return None
    content = ctx.pool[situation.controller].read(paths.LAST_RECORD)
    return parse_record(content) if content else None


def _folders(ctx: Context, record: Record, controller: str) -> list[str]:
    """Those that the new cluster would use, and that hold something."""
    folders = [it.folder for it in data_of(ctx, record) if it.kind == "state"]
    return ctx.pool[controller].run("find", "-H", *folders, "-maxdepth", "0", "!", "-empty").stdout.splitlines()


def _aside(folder: str, last: Record) -> str:
    return f"{folder}.{last.config.cluster}-{last.key_id[:6]}"
