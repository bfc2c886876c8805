"""Whether a user of the directory is the same person on every host, with a home of their own."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Node
from labslurm.engine.context import Context
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.directory import job_homes
from labslurm.features.directory.homes import Home, account_of, accounts_of, check_owners, read_folders, read_homes
from labslurm.features.directory.local_accounts import describe, holders
from labslurm.features.directory.source import LOCKED, Source
from labslurm.polling import poll
from labslurm.slurm import database
from labslurm.slurm.database import enforced
from labslurm.slurm.reservation import RESERVATION
from labslurm.transport.pool import in_parallel
from labslurm.transport.session import Session

_CANDIDATES = 5
_OUTPUT = ".labslurm-verify-%j.out"
_WRITES_AT_HOME = f'f={_OUTPUT.replace("%j", "$SLURM_JOB_ID")}; echo ok; grep -qx ok "$f"; s=$?; rm -f "$f"; exit $s'
_MAY_WRITE = 'f=$(mktemp "$HOME/.labslurm-XXXXXX") || exit; echo >"$f"; s=$?; rm "$f"; exit $s'


def _members(session: Session, *groups: str) -> set[str]:
    lines = session.run("getent", "group", "--", *groups, timeout=60).stdout.splitlines() if groups else []
    return {name for line in lines for name in line.rpartition(":")[2].split(",") if name}


def sample_users(session: Session, source: Source) -> dict[str, Home]:
    """A few who may log in, and are not also local accounts there."""
    locked = _members(session, LOCKED) if source.kind == "managed" else set()
    local = {line.partition(":")[0] for line in session.check_output("cat", "/etc/passwd").splitlines()}
    return accounts_of(session, *sorted(_members(session, *source.allowed) - locked - local)[:_CANDIDATES])


def verify_job(verifier: Verifier, source: Source, nodes: Sequence[Node]) -> Iterator[TestResult]:
    names = [node.name for node in nodes]
    present = [name for name in names if name in verifier.present]
    samples = sample_users(verifier.logins[0], source)
    makes_homes = job_homes.is_wanted(verifier.record.config)
    for user, account in samples.items():
        if all(verifier.ctx.pool.each(present, partial(_has_usable_home, user, account, makes_homes)).values()):
            yield from _run_as(verifier, user, account, nodes)
            return
    if samples:
        why = f"the homes of {', '.join(samples)} cannot be written; see `labslurm doctor`"
        yield TestResult("sbatch as a user of the directory", tuple(names), "not tested", why)


def _has_usable_home(user: str, account: Home, makes_homes: bool, session: Session) -> bool:
    """One person's full or misowned home is no fault of a node. A node that does not know them is to fail the job."""
    if account_of(user, session) is None:
        return True
    if not read_folders(session, [account.path]):
        return makes_homes
    return session.run("sh", "-c", _MAY_WRITE, user=user).ok


def _run_as(verifier: Verifier, user: str, account: Home, nodes: Sequence[Node]) -> list[TestResult]:
    theirs = copy.copy(verifier)
    theirs.user, theirs.uid = user, account.uid
    # The test jobs' options can need rights of the user's own, which a feature lends when it is asked for them.
    for part in verifier.ctx.features:
        part.job_options(theirs)
    _admit_to_reservation(verifier, user)
    claim = f"sbatch as {user}, a user of the directory, writes in their home"
    options = (f"--chdir={account.path}", f"--output={_OUTPUT}")

    def run(node: Node) -> TestResult:
        return theirs.submit_batch(claim, node, _WRITES_AT_HOME, *options)()

    return list(in_parallel(run, nodes, verifier.ctx.pool.forks))


def _admit_to_reservation(verifier: Verifier, user: str) -> None:
    """There is one for new nodes, and where jobs are waiting."""
    controller, named = verifier.controller, f"ReservationName={RESERVATION}"
    if named in controller.run("scontrol", "show", "reservations").stdout.split():
        if verifier.record.config.accounting.enabled:
            # It can name only a user whom the database knows, and this one may never have run a job.
            database.enrol(controller, [user], enforced(verifier.record.config))
        poll(lambda: controller.run("scontrol", "update", named, f"Users+={user}").ok, 5)


def check_users(ctx: Context, source: Source, facts: Mapping[str, HostFacts]) -> Iterator[Finding]:
    asked = next(((host, found) for host in list(facts)[:2] if (found := sample_users(ctx.pool[host], source))), None)
    host, samples = asked or (next(iter(facts)), {})
    if samples:
        user = next(iter(samples))
        yield from _check_same(user, ctx.pool.each(facts, partial(account_of, user)))
    elsewhere = [account.path for account in samples.values()]
    folders = ctx.pool.each(facts, lambda session: [*read_homes(session), *read_folders(session, elsewhere)])
    names = {PurePosixPath(folder.path).name for found in folders.values() for folder in found}
    accounts = accounts_of(ctx.pool[host], *sorted(names | {re.sub("-[0-9]+$", "", name) for name in names}))
    for name, on_host in folders.items():
        # A local account wins on its host.
        local = facts[name].accounts.uids.keys() | facts[host].accounts.uids.keys()
        yield from check_owners(name, on_host, {user: it for user, it in accounts.items() if user not in local})


def _check_same(user: str, accounts: Mapping[str, Home | None]) -> Iterator[Finding]:
    if unknown := tuple(host for host, account in accounts.items() if account is None):
        remedy = "Run `labslurm install`, and see /var/log/sssd there."
        yield Finding("directory-user-unknown", unknown, f"it does not know the directory's user {user}", remedy)
    uids = {host: {user: account.uid} for host, account in accounts.items() if account}
    if len(holders(uids, user)) > 1:
        remedy = "Run `labslurm user align`, or give every host's sssd the same id settings."
        yield Finding("directory-uid-differs", (), f"the uid of {user} is {describe(uids, user)}", remedy)
