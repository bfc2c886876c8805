"""Running Slurm's commands with one user's rights."""

import os
import pwd
import subprocess
from collections.abc import Sequence

from labslurm.onhost.lab import slurm
from labslurm.onhost.lab.errors import SlurmError

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SECONDS = 60


def run_as(user: str, command: Sequence[str], typed: str = "") -> str:
    """No shell, no profile and nothing of the hub's environment, so no program of the user's runs on this host."""
    account = pwd.getpwnam(user)
    environment = {"PATH": PATH, "HOME": account.pw_dir, "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
    environment |= {"SHELL": account.pw_shell, **({"SLURM_TIME_FORMAT": "%s"} if command[0] == "sacct" else {})}
    try:
        done = subprocess.run(
            command,
            input=typed.encode(),
            capture_output=True,
            timeout=_SECONDS,
            env=environment,
            cwd="/",
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(user, account.pw_gid),
        )
    except OSError as error:
        raise slurm.missing(command[0], error) from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} had no answer after {_SECONDS} s") from None
    if done.returncode:
        raise slurm.failure(command[0], done.stderr.decode(errors="replace"))
    return done.stdout.decode(errors="replace")
