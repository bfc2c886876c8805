"""Jobs that use the software as a user would."""

import shlex
from functools import partial

from labslurm.checks.test_jobs import TestResult
from labslurm.engine.verifier import Verifier
from labslurm.hostlist import fold

_MPI_SOURCE = """
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int one = 1, ranks;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("ranks %d\\n", ranks);
    return MPI_Finalize();
}
"""
# The first place that is not mounted noexec, as /tmp is on a hardened server.
IN_A_NEW_FOLDER = (
    """set -e; for place in "${TMPDIR:-/tmp}" /var/tmp /dev/shm "$HOME"; do"""
    """ findmnt -no OPTIONS -T "$place" | grep -qw noexec || break; done;"""
    """ folder=$(mktemp -d -p "$place"); trap 'rm -r "$folder"' EXIT; cd "$folder"; """
)
_COMPILE = IN_A_NEW_FOLDER + "cat >sum.c; mpicc -s -o sum sum.c; gzip <sum | base64 -w0"
# The image is empty, and borrows the node's own programs.
IN_A_CONTAINER = IN_A_NEW_FOLDER + (
    "mkdir -p image/etc image/dev image/proc image/sys image/tmp image/var/tmp; binds=;"
    ' for it in /usr /bin /lib /lib64; do if [ -d $it ]; then mkdir image$it; binds="$binds --bind $it"; fi; done;'
    """ apptainer --silent exec --no-home --pwd / $binds image /bin/sh -c"""
    """ '[ ! -e /etc/slurm ] && echo "ready $SLURMD_NODENAME"'"""
)
_MODULES = ". /usr/share/modules/init/sh && module purge"
_CONDA = "module load conda && . $CONDA_HOME/etc/profile.d/conda.sh && conda activate base"


def verify_modules(verifier: Verifier, names: list[str], conda: bool) -> TestResult:
    line = " && ".join([_MODULES, *([_CONDA] if conda else ()), 'echo "ready $SLURMD_NODENAME"'])
    claim = "a job loads and activates conda" if conda else "a job has the module command"
    return verifier.job(claim, names, f"bash -c {shlex.quote(line)}", partial(judge_ready, names))


def judge_ready(names: list[str], output: str) -> str | None:
    silent = [name for name in names if f"ready {name}" not in output.splitlines()]
    return f"no answer from {fold(silent)}" if silent else None


def verify_mpi(verifier: Verifier, names: list[str]) -> TestResult:
    """The program travels inside the job's script, so it needs no shared folder."""
    login = verifier.logins[0]
    claim = f"a program from mpicc on {login.name} runs under srun --mpi=pmix"
    if not verifier.record.hosts[login.name].is_login:
        return TestResult(claim, tuple(names), "not tested", "no login host is in reach")
    built = login.run("sh", "-c", _COMPILE, stdin=_MPI_SOURCE, user=verifier.user, timeout=120)
    if not built.ok:
        return TestResult(claim, (login.name,), "failed", "; ".join(built.last_lines(2)))
    script = f"{IN_A_NEW_FOLDER}echo {shlex.quote(built.stdout)} | base64 -d | gunzip >sum; chmod +x sum; ./sum"
    return verifier.job(claim, names, script, partial(judge_ranks, len(names)), "--mpi=pmix")


def judge_ranks(count: int, output: str) -> str | None:
    """Without PMIx, every task starts a world of its own and counts one rank."""
    counted = [line for line in output.splitlines() if line.startswith("ranks ")]
    if counted == [f"ranks {count}"] * count:
        return None
    return f"{count} tasks did not find each other: {', '.join(counted[:4]) or 'no output'}"
