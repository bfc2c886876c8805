"""Asking the hosts about their own users, to compare them."""

from collections.abc import Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.facts.accounts import parse_ids
from labslurm.operations.run import Run
from labslurm.parts.directory.local_accounts import check_agreement, check_collisions, people
from labslurm.parts.directory.source import Source
from labslurm.plan.situation import Situation
from labslurm.remote.session import Session


def local_uids(situation: Situation) -> dict[str, Mapping[str, int]]:
    return {host: facts.accounts.uids for host, facts in situation.facts.items()}


def check_local_users(
    run: Run, situation: Situation, source: Source | None, namesakes: Mapping[str, int | None]
) -> Iterator[Finding]:
    uids = local_uids(situation)
    yield from check_collisions(uids, namesakes)
    excused = {*namesakes, *(run.fleet[host].user for host in uids)}
    everyone = {name for on_host in uids.values() for name in people(on_host)} - excused

    def elsewhere(session: Session) -> dict[str, int]:
        """A host may know a name from a directory that is not ours."""
        return parse_ids(session.run("getent", "passwd", "--", *sorted(everyone - uids[session.name].keys())).stdout)

    found = run.fleet.each([host for host in uids if everyone - uids[host].keys()], elsewhere)
    remedy = "Give each one uid on all hosts, or set `directory: {type: managed}` and run `labslurm user import`."
    if source:
        remedy = (
            "Run `labslurm user import`." if source.kind == "managed" else "Have them use the directory's accounts."
        )
    yield from check_agreement({host: {**found.get(host, {}), **uids[host]} for host in uids}, excused, remedy)
