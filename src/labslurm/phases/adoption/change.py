"""What an adoption adds to the plan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.checks.hosts import SET_ASIDE, slurm_packages
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record
from labslurm.config.edit import ConfigEdit
from labslurm.engine.change import Change, Proposal, Validated
from labslurm.engine.verifier import choose_user
from labslurm.facts.slurm import NodeState
from labslurm.hostlist import fold
from labslurm.phases.adoption import blockers, differences, keys
from labslurm.phases.adoption.carry import Carried
from labslurm.phases.adoption.found import Found
from labslurm.phases.adoption.old_config import OldConfig
from labslurm.plan.conf_needs import Need
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task

RECORD_KEY = "adoption"
State = Literal["copied", "aside", "restored"]


@dataclass(kw_only=True)
class Adoption(Change):
    found: Mapping[str, Found] = field(init=False)
    old: OldConfig = field(init=False)
    carried: Carried = field(init=False)
    edit: ConfigEdit = field(init=False)
    begun: Proposal | None = None  # from when there is something to give back
    switched: bool = False
    _states: Mapping[str, NodeState] = field(default_factory=dict)
    _unsafe: tuple[Record, dict[str, str]] | None = None

    def validate(self, situation: Situation, record: Record) -> Validated:
        cluster, controller = cluster_of(record), self.pool[record.controller]
        findings = [] if self.options.accept_fewer_gpus else list(blockers.check_fewer_gpus(self.old, cluster))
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
            findings += self._check_user(situation)
        # They are in service, and stay so.
        serving = [name for name in self.old.nodes if name in self.found and self.found[name].runs("slurmd")]
        parts = {**record.parts, RECORD_KEY: {"from": self.found[record.controller].version}}
        return record.with_hosts(serving, verified=True).but(parts=parts), findings

    def _check_user(self, situation: Situation) -> Iterator[Finding]:
        if self.old.value("accountingstorageenforce").lower() not in ("", "0", "none"):
            login = next((name for name, host in situation.hosts.items() if host.is_login), situation.controller)
            user, _ = choose_user(self, situation.facts, self.options.verify_as, self.pool[login].user)
            asking = ("sacctmgr", "--noheader", "show", "associations", f"users={user}")
            if not self.pool[situation.controller].run(*asking).stdout.strip():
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
                SET_ASIDE,
                role_variables(record, situation, host, self.found[host], "aside"),
                fault=f"sets it aside in {paths.ADOPTED}" + (f", once empty: {why}" if why else ""),
                stage="own",
                needs_empty_node=why is not None,
            )

    def amend_plan(self) -> None:
        plan, target = self.plan, self.proposal.target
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
        plan = replace(
            plan,
            first_install=False,
            restarts=replace(plan.restarts, slurmctld=True, reload=False),  # It is stopped even in a run that resumes.
            sections=sections,
            loses_settings=bool(self.carried.left_behind),
            notes=(*plan.notes, *self._notes(target.record)),
            findings=(*plan.findings, *refused),
        )
        self.amend(plan)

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


def role_variables(record: Record, situation: Situation, host: str, found: Found, state: State) -> dict[str, Any]:
    wanted = {"slurmctld": host == record.controller, "slurmd": host in record.nodes}
    values = {
        "state": state,
        "folder": paths.ADOPTED,
        "conf": found.conf or "",
        "config_dir": record.layout.config_dir,
        "prefix": record.prefix,
        "new_files": record.files,
        "packages": slurm_packages(situation.facts[host]),
        "unwanted_daemons": [daemon for daemon, runs in wanted.items() if not runs],
    }
    return {f"{SET_ASIDE}_{key}": value for key, value in values.items()}
