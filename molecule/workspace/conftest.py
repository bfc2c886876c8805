"""What the hosts cannot fetch for themselves, since they have no route out. Each is made once, under ~/.cache."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

CACHE = Path.home() / ".cache/labslurm-tests"


@pytest.fixture(scope="session")
def installer():
    """A real installer, made by the program that makes Miniforge's. None without micromamba."""
    installer = CACHE / "conda-installer.sh"
    if installer.exists():
        return installer
    if not shutil.which("micromamba"):
        return None
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        environment = {**os.environ, "MAMBA_ROOT_PREFIX": name, "CONDA_PKGS_DIRS": f"{name}/pkgs"}
        environment.pop("PYTHONPATH", None)
        create = ["micromamba", "create", "-qy", "--no-pyc", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "-p", folder / "tools", "constructor"], env=environment, check=True)
        subprocess.run([*create, "-p", folder / "base", "conda"], env=environment, check=True)
        recipe = {"name": "Lab", "version": "1", "installer_filename": installer.name, "environment": f"{name}/base"}
        (folder / "construct.yaml").write_text(yaml.safe_dump(recipe))
        construct = [folder / "tools/bin/constructor", "--cache-dir", folder / "cache", "--output-dir", folder, folder]
        subprocess.run(construct, env=environment, check=True)
        (folder / installer.name).rename(installer)
    return installer
