"""Consent to hiding a host's files under a shared folder. It is given with the plan, and never asked for later."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from labslurm.checks.finding import Finding
from labslurm.engine.change import Proposal
from labslurm.features.storage.shared import sources
from labslurm.hostlist import fold
from labslurm.plan.model import Plan

# The folders whose files a mount will hide, by host.
Hiding = Mapping[str, Sequence[str]]


class Consent:
    def __init__(self) -> None:
        self._asked: set[tuple[str, str]] = set()
        self._given = False

    def ask(self, proposal: Proposal, hiding: Hiding) -> Plan:
        """A sleeping node cannot be looked at before it is woken, so the plan speaks of what it may have."""
        if self._given:
            return proposal.plan
        previous, record, plan = proposal.situation.record, proposal.target.record, proposal.plan
        unseen = [
            (host, path)
            for host in sorted(proposal.situation.asleep & record.hosts.keys() & previous.hosts.keys())
            for path in sources(record, host)
            if path not in sources(previous, host) or previous.hosts[host].behind
        ]
        self._asked = {*unseen, *((host, path) for host, paths in hiding.items() for path in paths)}
        notes = [
            f"{fold(host for host, other in unseen if other == path)} is asleep: any files that it has in {path} "
            f"will be hidden, and stay at {path}.local"
            for path in dict.fromkeys(path for _, path in unseen)
        ]
        return replace(plan, hides_files=bool(self._asked), notes=(*plan.notes, *notes))

    def given(self) -> None:
        self._given = True

    def check(self, hiding: Hiding) -> Iterator[Finding]:
        for host, paths in hiding.items() if self._given else ():
            if new := [path for path in paths if (host, path) not in self._asked]:
                cause = f"it has files in {', '.join(new)}, which the plan did not say would be hidden"
                yield Finding("files-hidden", (host,), cause, "Run this again, and read the new plan.")
