"""Testing that Slurm holds a member to the terms of the team. The jobs are only offered, never queued."""

from collections.abc import Iterator

from labslurm.checks.test_jobs import JOB_MB, TestResult
from labslurm.cluster.gpu_limits import gpu_types
from labslurm.engine.verifier import Verifier
from labslurm.features.teams.people import find_people
from labslurm.features.teams.settings import settings_of
from labslurm.onhost.teams.settings import Team
from labslurm.slurm.database import SHOW


def verify_teams(verifier: Verifier) -> Iterator[TestResult]:
    config, login = verifier.record.config, verifier.logins[0]
    people = find_people(verifier.controller, config.teams.values())
    listing = verifier.controller.run(*SHOW, "associations", "format=user,maxsubmit").stdout
    stopped = {line.partition("|")[0] for line in listing.splitlines() if line.endswith("|0")}

    def can_submit(user: str) -> bool:
        """What keeps one person from Slurm is no fault of the team."""
        here, there = (host.run("id", "-u", "--", user) for host in (login, verifier.controller))
        return user == user.lower() and user not in stopped and here.ok and here.stdout == there.stdout

    for name, team in settings_of(config, verifier.cluster).teams.items():
        if member := next(filter(can_submit, people.members_of(config.teams[name])), None):
            yield from _verify_team(verifier, name, team, member)
        else:
            yield TestResult(f"the team {name} takes jobs", (login.name,), "not tested", "no member can submit there")


def _verify_team(verifier: Verifier, name: str, team: Team, member: str) -> Iterator[TestResult]:
    login, cluster = verifier.logins[0], verifier.cluster

    def offer(claim: str, refusal: str | None, *options: str) -> TestResult:
        job = ("--test-only", f"--account={name}", "--time=1", f"--mem={JOB_MB}", "--chdir=/tmp", *options)
        output = login.run("sbatch", *job, "--wrap=true", user=member, timeout=90)
        said = "; ".join(output.last_lines(2))
        if output.ok if refusal is None else refusal in output.stderr:
            return TestResult(claim, (login.name,), "passed")
        is_wrong = output.ok or "Invalid account" in said or "Invalid qos" in said
        return TestResult(claim, (login.name,), "failed" if is_wrong else "not tested", said)

    own = [f"--partition={name}"] if team.nodes else []
    yield offer(f"the team {name} takes a job of {member}{' on its own nodes' if own else ''}", None, *own)
    if limit := min(filter(None, (team.max_gpus, team.max_gpus_per_user)), default=None):
        cards = {node.name: len(node.offered) for node in cluster.nodes}
        reach = (it for it in cluster.partitions if it.name in team.partitions)
        if not team.gpu_types and any(sum(cards[node] for node in it.nodes) > limit for it in reach):
            yield offer(f"the team {name} is refused a job with {limit + 1} GPUs", "GRES", f"--gpus={limit + 1}")
    if forbidden := [it for it in gpu_types(cluster) if team.gpu_types and it not in team.gpu_types]:
        yield offer(f"the team {name} is refused {forbidden[0]}", "QOSMaxGRESPerJob", f"--gres=gpu:{forbidden[0]}:1")
