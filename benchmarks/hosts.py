"""The sandbox that is measured, and the two baselines."""

import compileall
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.timing import measure, median
from labslurm.catalog.distributions import DISTRIBUTIONS

NAME = f"{os.environ.get('SANDBOX_PREFIX', 'labslurm')}-bench"
FOLDER = f"/var/lib/labslurm-sandbox/{NAME}"
INVENTORY = f"{FOLDER}/hosts.ini"
RELEASE = "3d8f808"
DEBIAN = DISTRIBUTIONS["debian12"]
_FETCH = f"""set -e
    sed -n 's/^deb /deb-src /p' /etc/apt/sources.list | sudo tee /etc/apt/sources.list.d/source.list
    sudo apt-get -qq update
    apt-get -qq source --download-only slurm-wlm
    sudo apt-get -qq install --no-install-recommends --download-only \
        age chrony rsyslog {" ".join((*DEBIAN.runtime_packages, *DEBIAN.build_packages))}"""
_UNPACK = f"""set -e
    sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends {" ".join(DEBIAN.build_packages)}
    mkdir source
    tar --extract --strip-components=1 --directory source --file slurm-wlm_*.orig.tar.gz"""


def sandbox(verb, *arguments):
    return measure("labslurm", "sandbox", verb, "--name", NAME, *arguments)


def labslurm(command, *arguments, **options):
    return measure("labslurm", command, "--inventory", INVENTORY, *arguments, **options)


def node(number):
    """As in the default sandbox, two nodes in three have cards."""
    return f"compute{number}" + (":rtx3090,rtx3090" if number % 3 < 2 else "")


@contextmanager
def bare_hosts(count):
    sandbox("down")
    try:
        sandbox("up", *(f"--host={node(number)}" for number in range(count - 1)))
        # Other installers set up no accounting by default, and nor does a plain build.
        Path(FOLDER, "labslurm.yml").write_text("accounting: {enabled: false, sampling: false}\n")
        yield
    finally:
        sandbox("down")


def ping(runs):
    """With Ansible's defaults, so all but the first find their SSH connections open. That one is not counted."""
    with tempfile.TemporaryDirectory() as sockets:
        settings = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_SSH_CONTROL_PATH_DIR": sockets}

        def once():
            return measure("ansible", "all", "-i", INVENTORY, "-b", "-m", "ping", expect="pong", **settings)

        once()
        return median(once, runs)


def plain_apt():
    """What an install asks of apt, on all hosts at once."""
    names = " ".join((*DEBIAN.runtime_packages, "chrony", "rsyslog"))
    line = f"apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends {names}"
    return measure("ansible", "all", "-i", INVENTORY, "-b", "-f", 25, "-m", "raw", "-a", line, expect="munge")


@contextmanager
def released_version():
    """The variables with which `labslurm` is the last release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
        compileall.compile_dir(f"{folder}/src", quiet=1)
        yield {"PYTHONPATH": f"{folder}/src"}


def warm_package_cache():
    sandbox("ssh", "--", _FETCH)


def plain_build():
    """After `warm_package_cache`, which leaves the source on the controller."""
    sandbox("ssh", "--", _UNPACK)
    return sandbox("ssh", "--", "cd source && ./configure && make -j$(nproc) && sudo make install")
