"""`lab notebook`. Slurm runs its part `keep` as the job, and srun `visit` inside that."""

from __future__ import annotations

import json
import shlex
import subprocess
import time
from argparse import Namespace

from .. import jupyter, site, slurm, ssh_keys, submit, words
from ..errors import LabError
from ..jobs import Job
from ..jupyter import Server
from ..site import PROGRAM, Site
from ..terms import terms
from . import asking, terminal


def notebook(options: Namespace) -> int:
    here = site.load()
    if options.part == "keep":
        return jupyter.keep(here)
    if options.part == "visit":
        print(jupyter.ask().decode())
        return 0
    name = f"lab-notebook-{submit.checked_name(options.name)}" if options.name else "lab-notebook"
    way = asking.way_here(options.via)
    with submit.one_at_a_time(ssh_keys.own_folder()):
        known = submit.own_job(name)
        number = known.id if known else _submit(options, name, here)
    if known:
        terminal.note(f"Your notebook is job {number} already. To start a second one, give it a --name.")
    job = asking.wait_until_running(name)
    server = _server_in(job) if job else None
    if not (job and server):
        raise LabError(f"JupyterLab did not start in job {number}", f"See its output, {name}-{number}.out.")
    target = f"[{server.address}]" if ":" in server.address else server.address
    until = f" until {words.clock(job.ends, time.time())}" if job.ends else ""
    terminal.say(
        f"JupyterLab runs in job {job.id} on {job.node_list}{until}. On your own computer, run this and leave it open:",
        f"  {shlex.join(['ssh', '-N', '-L', f'{server.port}:{target}:{server.port}', *way])}",
        "Then open this address. Whoever has it can act as you:",
        f"  http://localhost:{server.port}/lab?token={server.token}",
        f"`scancel {job.id}`, or Shut Down in its File menu, gives the cards back.",
    )
    return 0


def _submit(options: Namespace, name: str, here: Site) -> str:
    resources, now = asking.resources(options, here, asking.INTERACTIVE_SECONDS)
    if not (jupyter.find() or here.has_jupyter):
        raise LabError("there is no JupyterLab in your PATH, and the cluster has none", jupyter.HOW_TO_GET)
    keeping = f"exec {PROGRAM} notebook --part=keep"
    command = ["sbatch", f"--job-name={name}", *resources, "--no-requeue", "--output=%x-%j.out", "--wrap", keeping]
    asking.warn_if_not_shared(asking.current_folder(), now, here)
    number = asking.sbatch(command)
    terminal.note(
        f"$ {terminal.command_line(command)}",
        *terms(resources, now),
        f"Waiting for job {number}. After Ctrl-C, `lab notebook` finds it again.",
    )
    return number


def _server_in(job: Job) -> Server | None:
    command = submit.step_in(job, "notebook", "--part=visit")
    answer = subprocess.run(command, env=slurm.outside_any_job(), stdin=subprocess.DEVNULL, capture_output=True)
    # A site's prolog may print before it.
    lines = [line for line in answer.stdout.splitlines() if line.startswith(b'["')]
    return Server(*json.loads(lines[-1])) if lines else None
