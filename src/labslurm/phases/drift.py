"""For `doctor`: how a cluster has moved away from its record, as a plan towards that record shows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from labslurm.checks import hosts as host_checks
from labslurm.checks.finding import INSTALL, Finding
from labslurm.checks.installation import shown
from labslurm.cluster.new_defaults import with_defaults
from labslurm.cluster.record import Record
from labslurm.cluster.series_choice import named_series
from labslurm.cluster.upgrades import upgrades_of
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.phases.examine import gap
from labslurm.phases.planning import plan_towards
from labslurm.plan.diffs import setting_changes
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import UNTESTED
from labslurm.plan.tasks import Task
from labslurm.plan.unfinished import check_timeout, check_upgrade_finished
from labslurm.transport.session import Session


def check_record(ctx: Context, situation: Situation, with_features: bool) -> Iterator[Finding]:
    record, facts = situation.record, situation.facts
    yield from host_checks.check_ownership(facts, record)
    for finding in host_checks.check_ids(facts, record.ids, renumber=False):
        yield replace(finding, remedy="Run `labslurm install --renumber`.") if finding.id == "id-differs" else finding
    yield from _check_files(ctx, situation)
    if untested := tuple(name for name, host in facts.items() if UNTESTED in host.stamped):
        cause = "it had no room for a test job after its last change"
        yield Finding("node-untested", untested, cause, "Run `labslurm verify` once it has.", severity="warning")
    ctx = ctx if with_features else ctx.without_features()
    told: set[tuple[str, str]] = set()
    try:
        for feature in ctx.features:
            try:
                findings = list(feature.diagnose(ctx, situation))
            except LabslurmError as error:
                findings = [gap(error)]
            yield from findings
            # A feature's own words for a fault say more than that its role has work to do.
            faulty = {host for finding in findings if finding.severity == "fault" for host in finding.hosts}
            for host in faulty & facts.keys():
                told |= {(host, it.role) for it in feature.tasks(record, situation, host) if isinstance(it, Task)}
        yield from check_timeout(situation)
        yield from check_upgrade_finished(situation)
        if record.controller in facts:
            yield from () if upgrades_of(record).underway else _lacking_json(ctx.pool[record.controller], record)
            plan = plan_towards(ctx, situation, ChangeOptions("doctor", accept=frozenset()), record, frozenset()).plan
            # Without the features, the packages and ports that they add would seem to have drifted.
            told |= set() if with_features else {(host, role) for host in facts for role in ("packages", "firewall")}
            yield from _check_plan(plan, told)
            yield from _check_loaded(plan, situation)
    except LabslurmError as error:
        yield gap(error)


def _check_files(ctx: Context, situation: Situation) -> Iterator[Finding]:
    record = situation.record
    if absent := tuple(name for name in record.hosts if name not in situation.hosts):
        cause = "it is in the cluster but not in the inventory, so it was not examined"
        remedy = "Put it back in the inventory, or run `labslurm remove-node NAME`."
        yield Finding("not-in-inventory", absent, cause, remedy, severity="warning")
    if record.build and (named := named_series(ctx.spec.config)) not in (None, record.build.series):
        cause = f"labslurm.yml names Slurm {named}, but the cluster runs {record.build.version}"
        remedy = "Run `labslurm upgrade`, or remove slurm.version there."
        yield Finding("version-changed", (), cause, remedy, severity="warning")
    wanted = with_defaults(ctx.spec.config, record.defaults).model_copy(update={"doctor": record.config.doctor})
    changed, gone = setting_changes(record.config, wanted)
    if keys := tuple(dict.fromkeys(text.partition(": ")[0] for text in (*changed, *gone))):
        cause = "labslurm.yml differs from the settings that the cluster has"
        yield Finding("not-applied", (), cause, f"See `labslurm plan`. {INSTALL}", keys[:5], "warning")


def _check_plan(plan: Plan, told: set[tuple[str, str]]) -> Iterator[Finding]:
    yield from (replace(it, severity="fault") for it in plan.findings if it.id in ("state-lost", "spool-lost"))
    for diff in plan.diffs:
        if diff.edited_by_hand:
            keep = f"To keep the edit, first put this in labslurm.yml: {'; '.join(diff.keep_with)}"
            yield Finding(
                "config-edited",
                diff.hosts,
                f"its {PurePosixPath(diff.path).name} was edited by hand",
                f"{INSTALL} It undoes the edit. {keep if diff.keep_with else ''}".strip(),
                shown([f"{'found' if line[0] == '-' else 'wanted'}: {line[1:]}" for line in diff.lines]),
            )
    for todo in plan.todos:
        host, role = todo.task.host, todo.task.role
        if (host, role) not in told:
            cause = f"its {role.replace('_', ' ')} is not as labslurm set it up: {todo.why}"
            yield Finding(f"drifted-{role.replace('_', '-')}", (host,), cause, INSTALL)


def _check_loaded(plan: Plan, situation: Situation) -> Iterator[Finding]:
    """A plan also restarts daemons that have been cut off, which says nothing of what they have loaded."""
    if situation.slurm is None or any(todo.task.role == "munge" for todo in plan.todos):
        return
    restarts, silent = plan.restarts, {name for name, node in situation.slurm.nodes.items() if not node.registered}
    stale = [name for name in restarts.slurmds if name not in silent]
    if stale := stale + ([situation.controller] if restarts.slurmctld or restarts.reload else []):
        cause = "its daemon may not have loaded the configuration that is on disk"
        yield Finding("config-stale", tuple(dict.fromkeys(stale)), cause, INSTALL, severity="warning")


def _lacking_json(controller: Session, record: Record) -> Iterator[Finding]:
    """An earlier build has the plugin only if the host that compiled it happened to have json-c."""
    plugins = controller.run("ls", f"{record.prefix}/lib/slurm")
    if plugins.ok and "serializer_json.so" not in plugins.stdout.split():
        yield Finding(
            "build-lacks-json",
            (),
            f"this build of Slurm {record.chosen_build.version} cannot give `squeue --json` or `sinfo --json`",
            "If you need them, run `labslurm upgrade`. It rebuilds the same series, and jobs run on.",
            severity="warning",
        )
