"""How an adoption joins the one flow. Only `--adopt` adds this part to a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record
from labslurm.config.edit import ConfigEdit
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.verifier import choose_user
from labslurm.facts.slurm import NodeState
from labslurm.hostlist import fold
from labslurm.phases.adoption import blockers, differences, keys, switch
from labslurm.phases.adoption.carry import Carried
from labslurm.phases.adoption.found import Found
from labslurm.phases.adoption.old_config import OldConfig
from labslurm.phases.planning import Proposal
from labslurm.plan.conf_needs import Need
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task


class AdoptionFeature(Feature):
    name = "adoption"

    def __init__(self, found: Mapping[str, Found], old: OldConfig, carried: Carried, edit: ConfigEdit) -> None:
        self.found, self.old, self.carried, self.edit = found, old, carried, edit
        self.agreed: Proposal | None = None
        self.switched = False
        self._states: Mapping[str, NodeState] = {}
        self._unsafe: tuple[Record, dict[str, str]] | None = None

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        cluster, controller = cluster_of(record), ctx.pool[record.controller]
        findings = [] if options.accept_fewer_gpus else list(blockers.check_fewer_gpus(self.old, cluster))
        uid = situation.facts[record.controller].accounts.uids.get("slurm", record.ids["slurm"].uid)
        if uid != record.ids["slurm"].uid:
            cause = (
                f"its slurm account has the uid {uid}, which must stay under running jobs but is not free on all hosts"
            )
            remedy = "Take ids.slurm out of labslurm.yml, or leave the hosts that use that uid out of the inventory."
            findings.append(Finding("id-taken", (record.controller,), cause, remedy))
        if situation.slurm:
            self._states = situation.slurm.nodes
            findings += blockers.check_waiting_memory(controller.check_output(*blockers.SHOW_MEMORY), self.old, cluster)
            findings += self._check_user(ctx, situation, options)
        # They are in service, and stay so.
        serving = [name for name in self.old.nodes if name in self.found and self.found[name].runs("slurmd")]
        parts = {**record.parts, self.name: {"from": self.found[record.controller].version}}
        return record.with_hosts(serving, verified=True).but(parts=parts), findings

    def _check_user(self, ctx: Context, situation: Situation, options: ChangeOptions) -> Iterator[Finding]:
        if self.old.value("accountingstorageenforce").lower() not in ("", "0", "none"):
            login = next((name for name, host in situation.hosts.items() if host.is_login), situation.controller)
            user, _ = choose_user(ctx, situation.facts, options.verify_as, ctx.pool[login].user)
            asking = ("sacctmgr", "--noheader", "show", "associations", f"users={user}")
            if not ctx.pool[situation.controller].run(*asking).stdout.strip():
                cause = f"the test jobs would run as {user}, whom the accounting database does not know"
                yield Finding("user-not-enrolled", (), cause, "Name a user who may submit jobs with --as.")

    def unsafe_nodes(self, record: Record) -> dict[str, str]:
        """Why the jobs of a node could not survive the switch, either way."""
        if self._unsafe is None or self._unsafe[0] is not record:
            changed = differences.changed_keys(self.old, record.files, Need.IDLE)
            changed += ["SlurmUser"] if self.old.value("slurmuser") != "slurm" else []
            changed += self.carried.moved_folders.keys() & {"SlurmdSpoolDir"}
            reasons = {
                node.name: (f"{', '.join(changed)} changes" if changed else None)
                or differences.why_jobs_must_end(self.old.nodes[node.name], node)
                or differences.differs_as_loaded(self._states.get(node.name), node)
                or self._other_unit(node.name)
                for node in cluster_of(record).nodes
                if node.name in self.old.nodes
            }
            self._unsafe = record, {name: why for name, why in reasons.items() if why}
        return self._unsafe[1]

    def _other_unit(self, node: str) -> str | None:
        units = [it.service for it in self.found[node].daemons if it.name == "slurmd" and it.is_stray and it.service]
        return f"its slurmd runs under {units[0]}, which may take jobs with it when it stops" if units else None

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if self.found[host].version:
            why = self.unsafe_nodes(record).get(host)
            yield Task(
                host,
                switch.ROLE,
                switch.variables(record, situation, host, self.found[host], "aside"),
                fault=f"sets it aside in {paths.ADOPTED}" + (f", once empty: {why}" if why else ""),
                stage="own",
                needs_empty_node=why is not None,
            )

    def amend(self, proposal: Proposal) -> Plan:
        plan, target = proposal.plan, proposal.target
        nodes: dict[str, list[str]] = {}
        for node in (node for node in target.cluster.nodes if node.name in self.old.nodes):
            for line in differences.against_hardware(self.old.nodes[node.name], node):
                nodes.setdefault(line, []).append(node.name)
        refused = [
            Finding("setting-refused", (), f"{key} must stay as the old cluster has it", "Take it out of labslurm.yml.")
            for key in differences.changed_keys(self.old, target.record.files, Need.REFUSED)
            if key not in ("SlurmUser", "ClusterName", *self.carried.moved_folders)
        ]
        sections = {
            f"Adopt {self.found[target.record.controller].version}": (
                f"back up its config, programs, munge key and state in {paths.ADOPTED} on each host",
                *(f"move {key} from {old} to {new}" for key, (old, new) in self.carried.moved_folders.items()),
                f"write the settings below into {self.edit.path}",
            ),
            "Where the old config disagrees with the hardware": tuple(
                f"{fold(names)}: {line}" for line, names in nodes.items()
            ),
            "What changes for jobs": tuple(self.carried.changes),
            "What cannot be carried over": tuple(self.carried.left_behind),
        }
        return replace(
            plan,
            first_install=False,
            restarts=replace(plan.restarts, slurmctld=True, reload=False),  # It is stopped even in a run that resumes.
            sections=sections,
            loses_settings=bool(self.carried.left_behind),
            notes=(*plan.notes, *self._notes(target.record)),
            findings=(*plan.findings, *refused),
        )

    def _notes(self, record: Record) -> Iterator[str]:
        log_dir = record.layout.log_dir
        if any(not self.old.value(key).startswith(f"{log_dir}/") for key in keys.MOVED_LOGS):
            yield f"the daemons will log to {log_dir}"
        if "slurmdbd" in self.old.value("accountingstoragetype"):
            yield "your slurmdbd and its database go on as they are; labslurm neither manages them nor backs them up"
        if spank := [name for name, host in self.found.items() if host.has_spank_plugins]:
            yield f"{fold(spank)}: plugstack.conf is kept; its plugins may need rebuilding for this release"
        if strays := [name for name, host in self.found.items() if any(it.is_stray for it in host.daemons)]:
            yield f"{fold(strays)}: a daemon was not started by its unit; take it out of whatever starts it at boot"

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        if stage == "begin":
            self.edit.write()
            switch.back_up(ctx, proposal, self.found)
            self.agreed = proposal
        elif stage == "switching":
            self.agreed, self.switched = proposal, True
            switch.set_aside(ctx, proposal, self.found, self.carried.old_layout.state_dir)
        return False

    def summary(self, record: Record) -> Iterator[str]:
        yield f"The old Slurm is set aside in {paths.ADOPTED} on each host, and its settings are in {self.edit.path}."
