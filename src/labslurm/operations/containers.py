"""Looking for containers that a reload of systemd would take the GPUs from, on the hosts where a run may cause one."""

from collections.abc import Iterable, Mapping

from labslurm.checks.containers import exposed, loses_cards
from labslurm.checks.finding import Finding
from labslurm.facts.host import HostFacts
from labslurm.operations.run import Run
from labslurm.plan.model import Plan
from labslurm.remote.errands import run_errand
from labslurm.remote.session import Session

# They add no unit and no package. So a node joins, or a card is swapped, whatever runs on the other hosts.
_NO_RELOAD = ("hosts_file", "slurm_config", "firewall", "health_check", "modules", "accounting_rules")
# These reload only as they are first set up, and their settings name every host.
_RELOAD_AT_FIRST = ("hosts_at_boot", "time_sync")


def reloading_hosts(plan: Plan, facts: Mapping[str, HostFacts], controller: str) -> set[str]:
    steps = [todo.step for todo in plan.todos if todo.step.role not in _NO_RELOAD]
    steps = [step for step in steps if not (step.role in _RELOAD_AT_FIRST and step.role in facts[step.host].stamped)]
    return {*(step.host for step in steps), *plan.removed, *([controller] if plan.switch else ())}


def check_containers(run: Run, facts: Mapping[str, HostFacts], hosts: Iterable[str]) -> list[Finding]:
    found = run.fleet.each(with_cards(facts, hosts), exposed_containers)
    return [finding for findings in found.values() for finding in findings]


def with_cards(facts: Mapping[str, HostFacts], hosts: Iterable[str]) -> list[str]:
    return [name for name in hosts if name in facts and any(it.vendor == "0x10de" for it in facts[name].pci)]


def exposed_containers(session: Session) -> list[Finding]:
    scopes = run_errand(session, "container_gpus", None, 60)
    return list(exposed(session.name, [name for name, it in scopes.items() if loses_cards(**it)]))
