"""PyTorch for hosts that have no route out."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path.home() / ".cache/labslurm-tests"
TORCH = "torch==2.13.0"
# The one folder of this machine that a host sees.
PYTHONPATH = "/run/simulated-hardware/torch"
# apt ends with an error on a host that has a broken package, so the import is what counts.
FROM_DEBIAN = """
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends python3-torch; python3 -c 'import torch'
"""


def give_pytorch(lab, hosts):
    """A job finds it with PYTHONPATH. Debian's is the second choice, as it brings 300 packages."""
    if wheel := _cpu_build():
        # Links spare copies of 700 MB.
        copy = os.link if wheel.stat().st_dev == lab.folder.stat().st_dev else shutil.copy
        for host in hosts:
            shutil.copytree(
                wheel, lab.folder / "hosts" / host / "hardware/torch", copy_function=copy, dirs_exist_ok=True
            )
    else:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda host: lab.as_root(host, FROM_DEBIAN.strip()), hosts))


def _cpu_build():
    """For Debian 12's Python, unpacked. None where pip's settings offer only the CUDA build, of several GB."""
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
            return None
        assert done.returncode == 0, done.stderr
        if not folder.exists():  # Another scenario may have been quicker.
            Path(name, "all").rename(folder)
    return folder
