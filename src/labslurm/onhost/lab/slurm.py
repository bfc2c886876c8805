"""Running Slurm's commands."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence

from .errors import SlurmError

# Gives a command's standard output, or raises SlurmError. Several threads may call it at once.
Run = Callable[[Sequence[str]], str]

_PATIENCE_SECONDS = 30
# With these a user changes what the commands list, and how.
_PREFERENCES = ("SQUEUE_", "SCONTROL_", "SACCT_", "SSTAT_", "SCANCEL_")
_UNREACHABLE = ("Unable to contact slurm controller", "Socket timed out", "Zero Bytes were transmitted")


def run(command: Sequence[str]) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_PREFERENCES)}
    # Without TZ, the C library looks at /etc/localtime anew for each time that it prints.
    return run_in({"TZ": ":/etc/localtime", **environment, "SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}, command)


def run_in(environment: Mapping[str, str], command: Sequence[str]) -> str:
    """The output goes to a file in memory: a pipe would wake this process hundreds of times for a long queue."""
    try:
        with open(os.memfd_create("output"), "rb", buffering=0) as output:
            done = subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=_PATIENCE_SECONDS,
            )
            output.seek(0)
            printed = output.read()
    except OSError as error:
        raise missing(command[0], error) from None
    except subprocess.TimeoutExpired:
        raise _silent(f"{command[0]} waited for {_PATIENCE_SECONDS} s") from None
    if done.returncode:
        raise failure(command[0], (done.stderr or printed).decode(errors="replace"))
    return printed.decode(errors="replace")


def outside_any_job() -> dict[str, str]:
    """The user's environment for a new job. With the variables of this one, srun would start a step of it."""
    is_in_job = "SLURM_JOB_ID" in os.environ
    of_a_job = ("SLURM_", "SLURMD_", "SRUN_DEBUG", "CUDA_VISIBLE_DEVICES", "TMPDIR") if is_in_job else ()
    return {name: value for name, value in os.environ.items() if name == "SLURM_CONF" or not name.startswith(of_a_job)}


def missing(program: str, error: OSError) -> SlurmError:
    return SlurmError(f"cannot run {program}: {error.strerror}", "Slurm's commands are in /usr/local/bin: check PATH.")


def failure(program: str, said: str) -> SlurmError:
    words = "; ".join(line.removeprefix(f"{program}: ").removeprefix("error: ") for line in said.strip().splitlines())
    if any(sign in words for sign in _UNREACHABLE):
        return _silent(words)
    return SlurmError(f"{program} says: {words or 'nothing, and failed'}")


def _silent(detail: str) -> SlurmError:
    return SlurmError(
        f"Slurm does not answer ({detail})",
        "Running jobs go on. Try again in a minute, and then tell your administrator.",
    )


def run_together(run: Run, commands: Sequence[Sequence[str]]) -> list[str]:
    """Plain threads, since importing concurrent.futures takes longer than the commands do."""
    answers = [""] * len(commands)
    errors: list[Exception] = []

    def ask(index: int) -> None:
        try:
            answers[index] = run(commands[index])
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=ask, args=(index,), daemon=True) for index in range(len(commands))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return answers
