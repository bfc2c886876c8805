"""Jobs that write where a user's would."""

import secrets
from collections.abc import Iterator

from labslurm.checks.test_jobs import TestResult
from labslurm.engine.verifier import Verifier
from labslurm.features.storage import shared
from labslurm.hostlist import fold
from labslurm.polling import poll

_SCRATCH_JOB = 'touch "$TMPDIR/proof" && echo "$SLURMD_NODENAME $(stat -c "%u %a" "$TMPDIR") $TMPDIR"'
_REMOVAL_SECONDS = 60


def verify_shared(verifier: Verifier, names: list[str], path: str) -> TestResult:
    login, folder = verifier.logins[0], f"{path}/.labslurm-verify-{secrets.token_hex(4)}"
    # Only on its server is root sure to be root in a shared folder.
    server = verifier.record.file_server
    maker = (
        verifier.ctx.pool[server]
        if server in verifier.present and path in shared.served(verifier.record, server)
        else login
    )
    read_only = "ro" in shared.options(verifier.record).get(path, ())
    maker.on_disconnect(f"proof in {path}", ["timeout", "10", "rm", "-rf", folder])
    made = maker.run("install", "--directory", "--mode=0700", f"--owner={verifier.uid}", folder)

    def judge(_: str) -> str | None:
        absent = set(names) - set(login.run("ls", folder, user=verifier.user).stdout.split())
        return f"what {fold(absent)} wrote is not there" if absent else None

    if made.ok and not read_only and maker.run("test", "-w", folder, user=verifier.user).ok:
        claim = f"a file that a job writes in {path} is on {login.name}"
        test = verifier.job(claim, names, f'echo >"{folder}/$SLURMD_NODENAME"', judge)
    else:
        # A server may be read-only, or may not trust root, and a folder may be closed to this user.
        clients = " ".join(name for name in names if path in shared.sources(verifier.record, name))
        script = f'case " {clients} " in *" $SLURMD_NODENAME "*) findmnt -t nfs,nfs4 -M {path} || exit; esac'
        test = verifier.job(f"a job has {path} mounted", names, f"{script}; stat -f {path}", lambda _: None)
    maker.run("rm", "-rf", folder, timeout=10)
    maker.on_disconnect(f"proof in {path}")
    return test


def verify_squashed(verifier: Verifier, names: list[str], path: str) -> TestResult:
    """Root on these hosts tries to list a folder that is root's alone."""
    server, folder = verifier.ctx.pool[verifier.record.file_server], f"{path}/.labslurm-verify-{secrets.token_hex(4)}"
    server.on_disconnect(f"proof in {path}", ["rmdir", folder])
    server.check_output("mkdir", "--mode=0700", folder)
    tries = verifier.ctx.pool.each(names, lambda client: client.run("ls", folder))
    server.run("rmdir", folder)
    server.on_disconnect(f"proof in {path}")
    claim = f"root is nobody in {path}"
    if trusted := [name for name in names if tries[name].ok]:
        return TestResult(
            claim, tuple(trusted), "failed", f"see `exportfs -v` on {server.name}, then `labslurm install`"
        )
    if unclear := [name for name in names if "Permission denied" not in tries[name].stderr]:
        return TestResult(
            claim, tuple(unclear), "not tested", "; ".join(tries[unclear[0]].last_lines(1)) or "no answer"
        )
    return TestResult(claim, tuple(names), "passed")


def verify_scratch(verifier: Verifier, names: list[str], path: str) -> Iterator[TestResult]:
    folders: dict[str, str] = {}

    def judge(output: str) -> str | None:
        folders.update(private_folders(output, verifier.uid, path))
        without = set(names) - folders.keys()
        return f"it has none on {fold(without)}: {output.strip()[:200]}" if without else None

    test = verifier.job(f"a job has a private $TMPDIR under {path}", names, _SCRATCH_JOB, judge)
    yield test
    if test.result == "passed":
        present = [name for name in names if name in verifier.present]

        def left() -> list[str]:
            exists = verifier.ctx.pool.each(present, lambda node: node.run("test", "-e", folders[node.name]).ok)
            return [name for name in present if exists[name]]

        gone = poll(lambda: not left(), _REMOVAL_SECONDS)
        detail = "" if gone else f"it is still there on {fold(left())}"
        yield TestResult("$TMPDIR is removed when the job ends", tuple(present), "passed" if gone else "failed", detail)


def private_folders(output: str, uid: int, path: str) -> dict[str, str]:
    """Each node's $TMPDIR, if it is under `path` and the user's alone."""
    rows = [line.split() for line in output.splitlines()]
    private = [row for row in rows if len(row) == 4 and row[1:3] == [str(uid), "700"]]
    return {row[0]: row[3] for row in private if row[3].startswith(f"{path}/")}
