"""Whether a user of the directory is the same person on every host."""

import copy
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from labslurm.checks.finding import Finding
from labslurm.checks.proofs import HELLO_JOB, Proof, judge_hello
from labslurm.cluster.model import Node
from labslurm.operations.proofs import Prover
from labslurm.operations.reservation import RESERVATION
from labslurm.operations.run import Run, poll
from labslurm.parts.accounting import database
from labslurm.parts.accounting.setup import enforced
from labslurm.parts.directory.local_accounts import describe, holders
from labslurm.parts.directory.source import LOCKED, Source
from labslurm.remote.session import Session

_CANDIDATES = 5


def _members(session: Session, *groups: str) -> set[str]:
    lines = session.run("getent", "group", "--", *groups, timeout=60).stdout.splitlines() if groups else []
    return {name for line in lines for name in line.rpartition(":")[2].split(",") if name}


def _account(user: str, session: Session) -> tuple[int, str] | None:
    """The uid and home."""
    fields = session.run("getent", "passwd", "--", user, timeout=60).stdout.split(":")
    return (int(fields[2]), fields[5]) if len(fields) == 7 else None


def sample_user(session: Session, source: Source) -> tuple[str, int] | None:
    """Someone who may log in, and is not also a local account there."""
    locked = _members(session, LOCKED) if source.kind == "managed" else set()
    local = {line.partition(":")[0] for line in session.must("cat", "/etc/passwd").splitlines()}
    for user in sorted(_members(session, *source.allowed) - locked - local)[:_CANDIDATES]:
        if account := _account(user, session):
            return user, account[0]
    return None


def prove_job(prover: Prover, source: Source, nodes: Sequence[Node]) -> Iterator[Proof]:
    if sample := sample_user(prover.logins[0], source):
        theirs = copy.copy(prover)
        theirs.user, theirs.uid = sample
        # The test jobs' options can need rights of the user's own, which a part lends when it is asked for them.
        for part in prover.run.parts:
            part.job_options(theirs)
        _admit_to_reservation(prover, theirs.user)
        names = [node.name for node in nodes]
        claim = f"srun as {theirs.user}, a user of the directory"
        yield theirs.job(claim, names, HELLO_JOB, partial(judge_hello, names, theirs.uid))


def _admit_to_reservation(prover: Prover, user: str) -> None:
    """There is one for new nodes, and where jobs are waiting."""
    controller, named = prover.controller, f"ReservationName={RESERVATION}"
    if named in controller.run("scontrol", "show", "reservations").stdout.split():
        if prover.record.config.accounting.enabled:
            # It can name only a user whom the database knows, and this one may never have run a job.
            database.enrol(controller, [user], enforced(prover.record.config))
        poll(lambda: controller.run("scontrol", "update", named, f"Users+={user}").ok, 5)


def check_user(run: Run, source: Source, hosts: Collection[str]) -> Iterator[Finding]:
    samples = (sample_user(run.fleet[host], source) for host in list(hosts)[:2])
    user, _ = next(filter(None, samples), (None, 0))
    if user is None:
        return
    accounts = run.fleet.each(hosts, partial(_account, user))
    if unknown := tuple(host for host, account in accounts.items() if account is None):
        remedy = "Run `labslurm install`, and see /var/log/sssd there."
        yield Finding("directory-user-unknown", unknown, f"it does not know the directory's user {user}", remedy)
    known = {host: account for host, account in accounts.items() if account}
    uids = {host: {user: uid} for host, (uid, _) in known.items()}
    if len(holders(uids, user)) > 1:
        remedy = "Remove the local account of that name, or give every host's sssd the same id settings."
        yield Finding("directory-uid-differs", (), f"the uid of {user} is {describe(uids, user)}", remedy)

    def owner(session: Session) -> str:
        return session.run("stat", "-Lc", "%u", "--", known[session.name][1], timeout=10).stdout.strip()

    for host, found in run.fleet.each(known, owner).items():
        uid, home = known[host]
        if found not in ("", str(uid)):
            cause = f"{home} belongs to uid {found}, but {user} is {uid}"
            yield Finding("directory-home-owner", (host,), cause, f"If it is theirs, chown it to {user}.")
