"""Looking for containers that a reload of systemd would take the GPUs from, on the hosts where a run may cause one."""

from collections.abc import Iterable, Mapping

from labslurm.checks.containers import exposed, loses_cards
from labslurm.checks.finding import Finding
from labslurm.engine.context import Context
from labslurm.facts.host import HostFacts
from labslurm.plan.model import Plan, Todo
from labslurm.plan.stamps import NEW_SETTINGS
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session


def reloading_hosts(ctx: Context, plan: Plan, controller: str) -> set[str]:
    def reloads(todo: Todo) -> bool:
        when = ctx.role(todo.task).reloads_systemd
        return when == "always" or (when != "never" and todo.why != NEW_SETTINGS)

    hosts = {todo.task.host for todo in plan.todos if reloads(todo)}
    return hosts.union(plan.removed, [controller] if plan.switch else ())


def check_containers(ctx: Context, facts: Mapping[str, HostFacts], hosts: Iterable[str]) -> list[Finding]:
    found = ctx.pool.each(with_cards(facts, hosts), exposed_containers)
    return [finding for findings in found.values() for finding in findings]


def with_cards(facts: Mapping[str, HostFacts], hosts: Iterable[str]) -> list[str]:
    return [name for name in hosts if name in facts and any(it.vendor == "0x10de" for it in facts[name].pci)]


def exposed_containers(session: Session) -> list[Finding]:
    scopes = run_script(session, "container_gpus", None, 60)
    return list(exposed(session.name, [name for name, it in scopes.items() if loses_cards(**it)]))
