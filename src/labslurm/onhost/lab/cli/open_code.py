"""`lab code`. ssh runs its part `connect` on the login host, Slurm `keep` as the job, and srun `visit` inside that."""

from __future__ import annotations

import json
import os
import shlex
import socket
from argparse import Namespace
from collections.abc import Sequence

from .. import site, slurm, ssh_keys, ssh_server, submit, words
from ..errors import LabError, UsageError
from ..request import parse_time
from ..site import PROGRAM, Site
from ..terms import terms
from . import asking, terminal


def code(options: Namespace) -> int:
    idle_seconds = parse_time("--idle", options.idle)
    if options.part == "keep":
        ssh_server.keep(idle_seconds)
    elif options.part == "visit":
        ssh_server.enter()
    elif options.part == "connect":
        _connect(options, site.load())
    else:
        _print_config(options, site.load(), idle_seconds)
    return 0


def _job_name(options: Namespace) -> str:
    return f"lab-code-{submit.checked_name(options.name)}" if options.name else "lab-code"


def _sbatch_line(options: Namespace, resources: Sequence[str]) -> list[str]:
    placing = ("--no-requeue", "--chdir=/", f"--output={os.devnull}")
    keeping = f"exec {PROGRAM} code --part=keep --idle={options.idle}"
    return ["sbatch", f"--job-name={_job_name(options)}", *resources, *placing, "--wrap", keeping]


def _print_config(options: Namespace, here: Site, idle_seconds: int) -> None:
    resources, now = asking.resources(options, here, asking.INTERACTIVE_SECONDS)
    command, way, name = _sbatch_line(options, resources), asking.way_here(options.via), _job_name(options)
    alias = f"{here.cluster}-{options.name or 'job'}"
    own = [f"--idle={options.idle}", *([f"--name={options.name}"] if options.name else ())]
    # Two shells read this line, one of which may be Windows', so it must need no quotes.
    remote = [
        PROGRAM,
        "code",
        "--part=connect",
        *(it.replace(" ", "") for it in asking.request_of(options).as_typed()),
        *own,
    ]
    if odd := [word for word in remote if shlex.quote(word) != word or "%" in word]:
        raise UsageError(f"{odd[0]} cannot be written in ~/.ssh/config", "Leave that option out.")
    with submit.one_at_a_time(ssh_keys.own_folder()):
        ssh_keys.load()
    terminal.note("Add this to ~/.ssh/config on your own computer:", "")
    terminal.say(
        f"Host {alias}",
        f"    User {terminal.user_name()}",
        f"    ProxyCommand {' '.join(['ssh', '-T', *way, *remote])}",
        f"    HostKeyAlias {here.cluster}-job-via-{socket.gethostname().partition('.')[0]}-{os.getuid()}",
        "    StrictHostKeyChecking accept-new",
    )
    terminal.note(
        "",
        f"Then connect to {alias} with VS Code's Remote-SSH, with PyCharm, or with `ssh {alias}`.",
        "The first connection submits this job, and later ones find it again:",
        f"$ {terminal.command_line(command)}",
        *terms(resources, now),
        f"It also ends {words.span(idle_seconds)} after the last connection, or by `scancel -n {name}`.",
    )


def _connect(options: Namespace, here: Site) -> None:
    """Standard output belongs to ssh from here on."""
    name = _job_name(options)
    with submit.one_at_a_time(ssh_keys.own_folder()):
        keys = ssh_keys.load()
        if not submit.own_job(name):
            command = _sbatch_line(options, asking.resources(options, here, asking.INTERACTIVE_SECONDS)[0])
            terminal.note(f"Submitted job {asking.sbatch(command)}: {terminal.command_line(command)}")
    job = asking.wait_until_running(name)
    if not job:
        raise LabError("the job ended before you were in it", "`lab job` on the login host says why.")
    environment = {**slurm.outside_any_job(), ssh_server.KEYS_VARIABLE: json.dumps(keys)}
    asking.become(submit.step_in(job, "code", "--part=visit"), environment)
