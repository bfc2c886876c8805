"""Fetching wheels for another machine, with this machine's pip and its settings."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from labslurm.config.redaction import without_tokens
from labslurm.errors import LabslurmError

_SECONDS = 1800


def download(pins: Sequence[str], python: str, platforms: Sequence[str], to: Path, proxy: Mapping[str, str]) -> None:
    argv = [sys.executable, "-m", "pip", "download", "--quiet", "--no-input", "--no-deps", "--only-binary=:all:"]
    argv += [f"--dest={to}", f"--python-version={python}", "--implementation=cp"]
    argv += [*(f"--platform={platform}" for platform in platforms), "--", *pins]
    # The administrator's own constraints are for this machine's packages.
    environment = {**os.environ, **proxy, "PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_VIRTUALENV": "0"}
    try:
        done = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=_SECONDS, check=False)
        said = (done.stderr.splitlines()[-3:] or [f"exit code {done.returncode}"]) if done.returncode else []
    except subprocess.TimeoutExpired:
        said = [f"pip had not finished after {_SECONDS // 60} minutes"]
    if said:
        raise LabslurmError(
            f"JupyterHub's wheels for Python {python} cannot be fetched on this machine (nothing was changed)",
            "Give this machine a way to PyPI, by `proxy` in labslurm.yml or pip's own settings, and run this again.",
            [" ".join(without_tokens(word) if "://" in word else word for word in line[:300].split()) for line in said],
        )
