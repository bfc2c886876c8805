"""The sandbox that is measured, and the two baselines."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.timing import measure, median
from labslurm.catalog.distributions import DISTRIBUTIONS

NAME = f"{os.environ.get('SANDBOX_PREFIX', 'labslurm')}-bench"
FOLDER = f"/var/lib/labslurm-sandbox/{NAME}"
INVENTORY = f"{FOLDER}/hosts.ini"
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


def warm_package_cache():
    sandbox("ssh", "--", _FETCH)


def plain_build():
    """After `warm_package_cache`, which leaves the source on the controller."""
    sandbox("ssh", "--", _UNPACK)
    return sandbox("ssh", "--", "cd source && ./configure && make -j$(nproc) && sudo make install")
