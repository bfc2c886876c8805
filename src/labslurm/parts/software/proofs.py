"""Jobs that use the software as a user would."""

import shlex
from functools import partial

from labslurm.checks.proofs import Proof
from labslurm.hostlist import fold
from labslurm.operations.proofs import Prover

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
_MODULES = ". /usr/share/modules/init/sh && module purge"
_CONDA = "module load conda && . $CONDA_HOME/etc/profile.d/conda.sh && conda activate base"


def prove_modules(prover: Prover, names: list[str], conda: bool) -> Proof:
    line = " && ".join([_MODULES, *([_CONDA] if conda else ()), 'echo "ready $SLURMD_NODENAME"'])
    claim = "a job loads and activates conda" if conda else "a job has the module command"
    return prover.job(claim, names, f"bash -c {shlex.quote(line)}", partial(judge_ready, names))


def judge_ready(names: list[str], output: str) -> str | None:
    silent = [name for name in names if f"ready {name}" not in output.splitlines()]
    return f"no answer from {fold(silent)}" if silent else None


def prove_mpi(prover: Prover, names: list[str]) -> Proof:
    """The program travels inside the job's script, so it needs no shared folder."""
    login = prover.logins[0]
    claim = f"a program from mpicc on {login.name} runs under srun --mpi=pmix"
    if not prover.record.hosts[login.name].is_login:
        return Proof(claim, tuple(names), "not tested", "no login host is in reach")
    built = login.run("sh", "-c", _COMPILE, stdin=_MPI_SOURCE, user=prover.user, timeout=120)
    if not built.ok:
        return Proof(claim, (login.name,), "failed", "; ".join(built.last_lines(2)))
    script = f"{IN_A_NEW_FOLDER}echo {shlex.quote(built.stdout)} | base64 -d | gunzip >sum; chmod +x sum; ./sum"
    return prover.job(claim, names, script, partial(judge_ranks, len(names)), "--mpi=pmix")


def judge_ranks(count: int, output: str) -> str | None:
    """Without PMIx, every task starts a world of its own and counts one rank."""
    counted = [line for line in output.splitlines() if line.startswith("ranks ")]
    if counted == [f"ranks {count}"] * count:
        return None
    return f"{count} tasks did not find each other: {', '.join(counted[:4]) or 'no output'}"
