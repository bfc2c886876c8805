"""What the hosts cannot fetch for themselves, since they have no route out. Each is made once, under ~/.cache."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

CACHE = Path.home() / ".cache/labslurm-tests"
TORCH = "torch==2.13.0"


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


@pytest.fixture
def torch():
    """PyTorch's CPU build for Debian 12's Python, unpacked."""
    folder = CACHE / TORCH.replace("==", "-")
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        options = ["--quiet", "--no-compile", "--only-binary=:all:", "--python-version=3.11", f"--target={name}/all"]
        done = subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, f"{TORCH}+cpu"], capture_output=True, text=True
        )
        if "No matching distribution" in done.stderr:
            pytest.skip(f"pip's settings offer no CPU build of {TORCH}, and the CUDA build takes several GB")
        assert done.returncode == 0, done.stderr
        Path(name, "all").rename(folder)
    return folder
