"""Simulating apt's work on each host, so that a conflict is named before the first change."""

from collections.abc import Mapping

from labslurm.checks.finding import Finding
from labslurm.checks.packages import check_simulation
from labslurm.engine.context import Context
from labslurm.facts.host import HostFacts
from labslurm.facts.output import Output
from labslurm.plan.model import Plan
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session


def check_packages(ctx: Context, facts: Mapping[str, HostFacts], plan: Plan) -> list[Finding]:
    wanted = _missing(facts, plan)
    found: dict[str, list[Finding]] = {}

    def simulate(hosts: list[str], refresh: bool) -> None:
        def ask(session: Session) -> list[Finding]:
            answer = run_script(session, "rehearse_apt", {"names": wanted[session.name], "refresh": refresh}, 900)
            # In the middle of someone's upgrade, anything may look broken. The role waits for its end.
            apt = Output(**answer["result"])
            return [] if answer["busy"] else list(check_simulation(session.name, apt, answer["update_errors"]))

        found.update(ctx.pool.each(hosts, ask))

    def fails(host: str) -> bool:
        return any(finding.severity == "fault" for finding in found[host])

    if not wanted:
        return []
    with ctx.report.phase("Simulating apt"):
        simulate(list(wanted), refresh=False)
        # Lists that are old, or were never fetched, prove nothing. Fetching is slow, so one host answers for its like.
        alike: dict[object, list[str]] = {}
        for host in filter(fails, wanted):
            alike.setdefault((facts[host].platform, facts[host].packages, *wanted[host]), []).append(host)
        simulate([first for first, *_ in alike.values()], refresh=True)
        found |= {host: [] for _, *others in alike.values() for host in others}
        simulate([host for first, *others in alike.values() if fails(first) for host in others], refresh=True)
    return [finding for findings in found.values() for finding in findings]


def _missing(facts: Mapping[str, HostFacts], plan: Plan) -> dict[str, list[str]]:
    names: dict[str, set[str]] = {job.host: set(job.packages) for job in plan.compiles}
    for todo in plan.todos:
        names.setdefault(todo.task.host, set()).update(
            todo.task.variables.get("packages_names", ()), todo.task.installs
        )
    for todo in plan.todos:
        if todo.task.may_set_up_apt:
            names.pop(todo.task.host, None)
    return {host: missing for host, own in names.items() if (missing := sorted(own - facts[host].packages))}
