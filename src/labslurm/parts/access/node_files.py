"""With `access.ssh_needs_job`, `labslurm-fetch` copies a user's files from a node where they have no job."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from labslurm.checks.proofs import Proof
from labslurm.cluster.record import Record
from labslurm.operations.part import Part
from labslurm.operations.proofs import Prover
from labslurm.parts.access.rules import ssh_needs_job
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote.fleet import in_parallel
from labslurm.remote.roles import Work

ROLE, UNIT, PORT = "node_files", "labslurm-files.socket", 6815
CLAIM = "a user without a job can fetch files, and no card"
_COMMAND = ("/usr/local/bin/labslurm-fetch", "/usr/local/libexec/labslurm/node-files")
_UNITS = (f"/etc/systemd/system/{UNIT}", "/etc/systemd/system/labslurm-files@.service")
_OFF = {f"{ROLE}_enabled": False}


class NodeFilesPart(Part):
    name = ROLE

    def packages(self, record: Record, situation: Situation, host: str) -> Iterable[str]:
        return ["openssh-client"] if record.config.access.ssh_needs_job else []

    def ports(self, record: Record, host: str) -> Iterable[str]:
        return [f"{PORT}/tcp"] if ssh_needs_job(record, host) else []

    def steps(self, record: Record, situation: Situation, host: str) -> Iterator[Step]:
        port = {f"{ROLE}_port": PORT}
        if ssh_needs_job(record, host):
            given = {**port, f"{ROLE}_address": record.hosts[host].address}
            yield Step(host, ROLE, given, watched=(*_COMMAND, *_UNITS), enables=(UNIT,), service=UNIT, needs_proof=True)
        elif record.config.access.ssh_needs_job:
            yield Step(host, ROLE, port, watched=_COMMAND)
        elif ROLE in situation.facts[host].stamped:
            yield Step(host, ROLE, _OFF, undoes=True)

    def verify_hosts(self, prover: Prover, names: Collection[str]) -> Iterable[Proof]:
        def fetch(name: str) -> Proof:
            output = prover.logins[0].run(_COMMAND[0], "-b", "-", name, stdin="ls -1 /dev\n", user=prover.user)
            failure = "; ".join(output.last_lines(2)) if "/dev/null" not in output.stdout else ""
            failure = failure or ("it shows the cards" if "/dev/nvidia" in output.stdout else "")
            return Proof(CLAIM, (name,), "failed" if failure or not output.ok else "passed", failure)

        closed = [name for name in sorted(names) if ssh_needs_job(prover.record, name)]
        return in_parallel(fetch, closed, prover.run.fleet.forks) if closed else []

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        return {host: {ROLE: _OFF} for host, roles in stamped.items() if ROLE in roles}
