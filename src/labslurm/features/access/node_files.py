"""With `access.ssh_needs_job`, `labslurm-fetch` copies a user's files from a node where they have no job."""

from collections.abc import Collection, Iterable, Iterator

from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.engine.feature import Feature
from labslurm.engine.verifier import Verifier
from labslurm.features.access.rules import ssh_needs_job
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Port, Requirement, Task
from labslurm.transport.pool import in_parallel

ROLE, UNIT, PORT = "node_files", "labslurm-files.socket", 6815
CLAIM = "a user without a job can fetch files, and no card"
_COMMAND = ("/usr/local/bin/labslurm-fetch", "/usr/local/libexec/labslurm/node-files")
_UNITS = (f"/etc/systemd/system/{UNIT}", "/etc/systemd/system/labslurm-files@.service")
_OFF = {f"{ROLE}_enabled": False}


class NodeFilesFeature(Feature):
    name = ROLE
    roles = (Role(ROLE, off=_OFF),)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        yield Packages(["openssh-client"] if record.config.access.ssh_needs_job else ())
        port = {f"{ROLE}_port": PORT}
        if ssh_needs_job(record, host):
            yield Port(PORT)
            given = {**port, f"{ROLE}_address": record.hosts[host].address}
            yield Task(host, ROLE, given, watched=(*_COMMAND, *_UNITS), enables=(UNIT,), service=UNIT, needs_test=True)
        elif record.config.access.ssh_needs_job:
            yield Task(host, ROLE, port, watched=_COMMAND)
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        def fetch(name: str) -> TestResult:
            output = verifier.logins[0].run(_COMMAND[0], "-b", "-", name, stdin="ls -1 /dev\n", user=verifier.user)
            failure = "; ".join(output.last_lines(2)) if "/dev/null" not in output.stdout else ""
            failure = failure or ("it shows the cards" if "/dev/nvidia" in output.stdout else "")
            return TestResult(CLAIM, (name,), "failed" if failure or not output.ok else "passed", failure)

        closed = [name for name in sorted(names) if ssh_needs_job(verifier.record, name)]
        return in_parallel(fetch, closed, verifier.ctx.pool.forks) if closed else []
