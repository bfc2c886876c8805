"""Slurm takes one prolog of each kind. Ours run all scripts in a folder, which features and the lab share."""

from collections.abc import Iterable, Iterator

from labslurm.checks.finding import Finding
from labslurm.config.model import Config

TASK_PROLOG = "/etc/slurm/task-prolog"
DISPATCH = {"Prolog": "/etc/slurm/prolog.d/*", "Epilog": "/etc/slurm/epilog.d/*", "TaskProlog": TASK_PROLOG}


def check_prologs(config: Config, keys: Iterable[str], needed_by: str) -> Iterator[Finding]:
    for key in keys:
        if config.slurm.names(key) and config.slurm.setting(key) != DISPATCH[key]:
            folder = DISPATCH[key].removesuffix(".d/*") + ".d"
            remedy = f"Take it out of slurm.settings, and put your script in {folder} on each node, where it runs too."
            yield Finding("prolog-taken", (), f"{needed_by} needs {key}, which slurm.settings sets", remedy)
