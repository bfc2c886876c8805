"""Fetching one conda package, with this machine's conda client and its settings."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from labslurm.catalog.apptainer import CONDA_CLIENTS, CondaPackage
from labslurm.config.redaction import without_tokens
from labslurm.errors import InputError

_SECONDS = 1200


def download(package: CondaPackage, folder: Path, proxy: Mapping[str, str], key: str) -> Path:
    """Into an empty folder. `key` is the section of labslurm.yml that can name the file instead."""
    by_hand = f"download {package.file_name} from {package.channel} and name it in {key}.path"
    # Where conda is a function of the shell, these variables have its program.
    names = (*CONDA_CLIENTS, *filter(None, map(os.environ.get, ("MAMBA_EXE", "CONDA_EXE"))))
    client = next(filter(None, map(shutil.which, names)), None)
    if client is None:
        raise InputError(
            f"{package.name} comes from {package.channel}, and this machine has no conda client to fetch it with",
            f"Install micromamba, mamba or conda, or {by_hand}.",
        )
    argv = [client, "create", "--quiet", "--yes", "--no-deps", "--download-only", f"--prefix={folder / 'unused'}"]
    argv += ["--override-channels", f"--channel={package.channel}", f"{package.name}={package.version}={package.build}"]
    environment = {**os.environ, **proxy, "CONDA_PKGS_DIRS": str(folder / "packages"), "CONDA_SUBDIR": package.subdir}
    try:
        done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        said = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()[-3:]
    except (OSError, subprocess.TimeoutExpired) as error:
        said = [str(error)]
    if fetched := next(folder.rglob(package.file_name), None):
        return fetched
    raise InputError(
        f"{Path(client).name} could not fetch {package.file_name}",
        f"Give this machine a way to {package.channel}, or {by_hand}.",
        [" ".join(without_tokens(word) if "://" in word else word for word in line[:300].split()) for line in said],
    )
