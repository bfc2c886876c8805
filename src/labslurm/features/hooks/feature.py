"""Hooks."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.cluster.source import sha256
from labslurm.config.hooks import PARTITION
from labslurm.engine.apply import apply_todos
from labslurm.engine.change import Change, Validated
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.host import HostFacts
from labslurm.features.hooks.scripts import Entry, entries_for, in_order, read_script
from labslurm.plan.model import Todo
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE = "hooks"
DONE = "/var/lib/labslurm/hooks/done"


class HooksFeature(Feature):
    name = "hooks"
    roles = (Role(ROLE),)

    def __init__(self) -> None:
        self._scripts: dict[Path, bytes] = {}
        self._ran: set[tuple[str, str]] = set()
        self._failed = False
        self._planned: tuple[Record, dict[str, list[Entry]]] | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> frozenset[str] | None:
        return _done(session) if ROLE in facts.stamped else None

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        parts = {name: kept for name, kept in record.parts.items() if name != self.name}
        if hooks := list(in_order(record.config.hooks)):
            partitions = [PARTITION + partition.name for partition in cluster_of(record).partitions]
            for stage, hook in hooks:
                if hook.on.startswith(PARTITION) and hook.on not in partitions:
                    raise InputError(
                        f"hooks.{stage}: {hook.script.name} is for {hook.on}, and there is no such partition",
                        f"Name one of these: {', '.join(partitions)}.",
                    )
                if hook.script not in self._scripts:
                    self._scripts[hook.script] = read_script(stage, hook.script)
            parts[self.name] = {"sha256s": [sha256(self._scripts[hook.script]) for _, hook in hooks]}
        return record.but(parts=parts), ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if entries := self._entries(record, host):
            due = [f"{entry.hook.script.name} ({entry.stage})" for entry in self._due(record, situation, host)]
            variables = {"hooks_kept": [entry.id for entry in entries]}
            first = any(entry.stage == "pre_install" for entry in self._due(record, situation, host))
            fault = f"runs {', '.join(due)}" if due else None
            yield Task(host, ROLE, variables, fault=fault, stage="own", may_set_up_apt=first)
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, {"hooks_kept": []}, stage="own", undoes=True)

    @at("begin")
    def run_pre_install(self, ctx: Change) -> None:
        ctx.needs_replan |= self._run(ctx, "pre_install")

    @at("drained")
    def run_pre_install_on_woken_nodes(self, ctx: Change) -> None:
        self._run(ctx, "pre_install")

    @at("started")
    def run_post_install(self, ctx: Change) -> None:
        self._run(ctx, "post_install")

    def _run(self, ctx: Change, stage: str) -> bool:
        todos = ctx.todos(ROLE)
        waiting = {todo.task.host: self._due(ctx.record, ctx.situation, todo.task.host) for todo in todos}
        # Going back after a hook has failed runs no script, but forgets that hook.
        due = {
            host: [entry for entry in entries if entry.stage == stage]
            for host, entries in waiting.items()
            if not (self._failed and entries)
        }
        # Going back after a failure, the record names scripts as they were, which nobody has any more.
        scripts = {sha256(content): content for content in self._scripts.values()}
        ready = [
            host
            for host, own in due.items()
            if (own or stage == "post_install") and all(e.sha256 in scripts for e in own)
        ]
        if not (todos := [todo for todo in todos if todo.task.host in ready]):
            return False

        def extras(todo: Todo) -> dict[str, Any]:
            return {"hooks_scripts": [_for_role(entry, scripts[entry.sha256]) for entry in due[todo.task.host]]}

        with ctx.report.phase(f"Running the {stage} hooks", len(todos)) as phase:
            try:
                # Hooks have time limits of their own, of up to a day.
                apply_todos(ctx, todos, phase.detail, extras, time_limit=False)
            except LabslurmError:
                self._failed = True
                raise
            phase.advance(len(todos))
        self._ran |= {(host, entry.id) for host, entries in due.items() for entry in entries}
        return True

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterable[TestResult]:
        def verify_one(session: Session) -> TestResult:
            done, entries = _done(session), self._entries(verifier.record, session.name)
            missing = ", ".join(entry.hook.script.name for entry in entries if entry.id not in done)
            detail = f"{missing} has not" if missing else ""
            return TestResult("its hooks have run", (session.name,), "failed" if missing else "passed", detail)

        hosts = [host for host in verifier.present if self._entries(verifier.record, host)]
        return verifier.ctx.pool.each(hosts, verify_one).values()

    def _due(self, record: Record, situation: Situation, host: str) -> list[Entry]:
        done = situation.seen.get(self.name, {}).get(host, ())
        return [e for e in self._entries(record, host) if e.id not in done and (host, e.id) not in self._ran]

    def _entries(self, record: Record, host: str) -> list[Entry]:
        if self.name not in record.parts:
            return []
        if self._planned is None or self._planned[0] is not record:
            sha256s, cluster = cast(list[str], record.parts[self.name]["sha256s"]), cluster_of(record)
            hooks = record.config.hooks
            self._planned = record, {n: entries_for(hooks, sha256s, _targets(record, cluster, n)) for n in record.hosts}
        return self._planned[1][host]


def _targets(record: Record, cluster: Cluster, name: str) -> set[str]:
    host = record.hosts[name]
    logs_in = host.is_login or (host.is_controller and not any(other.is_login for other in record.hosts.values()))
    kinds = {"all": True, "controller": host.is_controller, "compute": host.hardware is not None, "login": logs_in}
    partitions = {PARTITION + partition.name for partition in cluster.partitions if name in partition.nodes}
    return partitions | {kind for kind, holds in kinds.items() if holds}


def _done(session: Session) -> frozenset[str]:
    return frozenset(session.run("ls", DONE).stdout.split())


def _for_role(entry: Entry, script: bytes) -> dict[str, Any]:
    return {
        "id": entry.id,
        "name": entry.hook.script.name,
        "base64": base64.b64encode(script).decode(),
        "args": entry.hook.args,
        "seconds": entry.hook.timeout_seconds,
    }
