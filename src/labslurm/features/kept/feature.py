"""How the queue and the database of an uninstalled cluster join a first install."""

from collections.abc import Sequence

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record, parse_record
from labslurm.cluster.upgrades import upgrades_of
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.facts.host import HostFacts
from labslurm.phases.planning import Proposal
from labslurm.plan.leftovers import slurm_data
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

# The folder itself stays, as it may be a mount point.
_SET_ASIDE = 'install -d -m 700 "$2" && find "$1/" -mindepth 1 -maxdepth 1 -exec mv -t "$2" {} +'


def misfit(last: Record, cluster: str, series: str) -> str | None:
    """Why the new cluster's daemons would not start on the old one's state."""
    if not last.installed or upgrades_of(last).underway:
        return "an install or upgrade that was never finished"
    if last.config.cluster != cluster:
        return f"the cluster {last.config.cluster}"
    return None if last.chosen_build.series == series else f"Slurm {last.chosen_build.series}"


class KeptFeature(Feature):
    name = "kept"

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Record | None:
        if situation.record.installed or session.name != situation.controller:
            return None
        ours = f"{situation.record.layout.builds_dir}/"
        if facts.slurm_confs or any(not path.startswith(ours) for path in facts.slurm_programs):
            return None  # The state is that of a Slurm which is being adopted.
        content = session.read(paths.LAST_RECORD)
        return parse_record(content) if content else None

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        last = self._last(situation)
        if not (last and (folders := _folders(ctx, record, situation.controller))):
            return record, ()
        if whose := misfit(last, record.config.cluster, record.config.slurm.version):
            cause = f"what `uninstall` kept is of {whose}, so it is set aside and this cluster starts empty"
            remedy = "To go on with it, give labslurm.yml the same `cluster` and `slurm.version` as before."
            lines = tuple(f"{folder} moves to {_aside(folder, last)}" for folder in folders)
        else:
            cause = "this cluster goes on with what `uninstall` kept, and jobs that were waiting then will start"
            remedy = f"To start empty, first run `labslurm uninstall --cluster {last.config.cluster} --delete-state`."
            lines = tuple(folders)
        return record, [Finding("kept-state", (situation.controller,), cause, remedy, lines, "warning")]

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        last, record = self._last(proposal.situation), proposal.target.record
        # By now the slurm account has its ids, which may be new.
        if last and stage == "drained":
            controller = ctx.pool[record.controller]
            for folder in _folders(ctx, record, record.controller):
                if misfit(last, record.config.cluster, record.chosen_build.series):
                    controller.check_output("sh", "-c", _SET_ASIDE, "sh", folder, _aside(folder, last), timeout=3600)
                else:
                    controller.check_output("chown", "-RhP", "slurm:", f"{folder}/", timeout=600)
            controller.call("remove", paths=[paths.LAST_RECORD])
        return False

    def _last(self, situation: Situation) -> Record | None:
        return situation.seen.get(self.name, {}).get(situation.controller)


def _folders(ctx: Context, record: Record, controller: str) -> list[str]:
    """Those that the new cluster would use, and that hold something."""
    data = [*slurm_data(record.layout, True), *(it for part in ctx.features for it in part.kept(record, True))]
    folders = [it.folder for it in data if it.kind == "state"]
    return ctx.pool[controller].run("find", "-H", *folders, "-maxdepth", "0", "!", "-empty").stdout.splitlines()


def _aside(folder: str, last: Record) -> str:
    return f"{folder}.{last.config.cluster}-{last.key_id[:6]}"
