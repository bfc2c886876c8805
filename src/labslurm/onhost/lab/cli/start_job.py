"""`lab run` and `lab shell`."""

from __future__ import annotations

import os
import shlex
import shutil
from argparse import Namespace
from collections.abc import Sequence

from .. import site, slurm, submit
from ..errors import UsageError
from ..site import Site
from ..terms import may_borrow, terms
from . import asking, terminal

# Linux takes no longer argument, and sbatch gets the whole command as one.
_LONGEST_COMMAND = 120_000


def run(options: Namespace) -> int:
    program = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not program or not program[0] or program[0].startswith("-"):
        raise UsageError("there is nothing to run", "Put the command last, as in `lab run -- python train.py`.")
    if " " in program[0] and not os.path.exists(program[0]):
        raise UsageError(
            f"{program[0]!r} is one word, and no program has that name",
            "Leave out the quotes. For pipes and the like, write `lab run -- bash -c '...'`.",
        )
    name = submit.checked_name(options.name or submit.job_name(program))
    here, folder = site.load(), asking.current_folder()
    resources, now = asking.resources(options, here)
    program = _contained(options.image, program, resources, here, folder)
    if may_borrow(resources, now):
        # Slurm warns a job's steps that they must leave, and not its script.
        resources, program = [*resources, "--requeue"], ["srun", *program]
    line = f"exec {shlex.join(program)}"
    if len(os.fsencode(line)) > _LONGEST_COMMAND:
        raise UsageError(f"the command is longer than {_LONGEST_COMMAND} bytes", "Put it in a script, and run that.")
    command = ["sbatch", f"--job-name={name}", *resources, f"--output={name}-%j.out", "--wrap", line]
    if options.dry_run:
        print(terminal.command_line(command))
        return 0
    job = asking.sbatch(command)
    terminal.say(job)
    terminal.note(
        f"$ {terminal.command_line(command)}",
        f"Its output goes to {name}-{job}.out. `lab job {job}` shows it, `lab why {job}` says why if it waits, "
        f"and `scancel {job}` ends it.",
        *terms(resources, now, is_requeued=True),
    )
    asking.warn_if_not_shared(folder, now, here)
    return 0


def shell(options: Namespace) -> int:
    name = submit.checked_name(options.name or "shell")
    here, folder = site.load(), asking.current_folder()
    resources, now = asking.resources(options, here, asking.INTERACTIVE_SECONDS)
    own = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"] if options.image else None
    program = _contained(options.image, own or [os.environ.get("SHELL") or "/bin/bash"], resources, here, folder)
    command = ["srun", f"--job-name={name}", *resources, *(["--pty"] if os.isatty(0) else []), *program]
    if options.dry_run:
        print(terminal.command_line(command))
        return 0
    terminal.note(
        f"$ {terminal.command_line(command)}",
        "`exit` ends the job. If it waits, `lab why` in another window says why.",
        *terms(resources, now),
    )
    asking.warn_if_not_shared(folder, now, here)
    return asking.become(command, slurm.outside_any_job())


def _contained(image: str, program: Sequence[str], resources: Sequence[str], here: Site, folder: str) -> list[str]:
    if not image:
        return list(program)
    if not (here.has_containers or shutil.which("apptainer")):
        raise UsageError("this cluster has no containers", "Ask your administrator to set software.containers.")
    return submit.in_container(image, program, any(it.startswith("--gres") for it in resources), folder)
