"""Three busy nodes with a local apt repository, which offers a stand-in for NVIDIA's driver. The tests run in order."""

import pytest
from lab import wait_until
from local_repository import OFFER
from webhooks import Hooks

NODES = ("a", "b", "c")
UNHARMED = {"PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED"}


class Shop:
    def __init__(self, lab):
        self.lab = lab
        for node in NODES:
            lab.on(node, "sudo install /dev/stdin /usr/local/sbin/offer", typed=OFFER)
        self.offer(1)
        for node in NODES:
            packages = "labtool labplugin nvidia-utils-999" + " unattended-upgrades" * (node == "a")
            lab.as_root(node, f"apt-get -qq update; apt-get -qq install -y --no-install-recommends {packages}")
        # Debian's own updates would make the runs differ from week to week.
        for host in ("control", *NODES):
            lab.as_root(host, ": >/etc/apt/sources.list")

    def offer(self, version, broken="", nodes=NODES):
        """The plugin depends on the driver, so it must wait with that."""
        lines = f"offer labtool {version}; offer nvidia-utils-999 {version} '' {broken};"
        for node in nodes:
            self.lab.as_root(node, f"{lines} offer labplugin {version} 'nvidia-utils-999 (>= {version})'")

    def versions(self, package):
        return [self.lab.on(node, f"dpkg-query -Wf '${{Version}}' {package}") for node in NODES]


@pytest.fixture(scope="session")
def hooks(lab):
    with Hooks(lab) as server:
        yield server


@pytest.fixture(scope="session")
def settings(hooks):
    # A new user's fair share is 0 at first, and --nice needs some priority to take from.
    own = {"MinJobAge": 7200, "PriorityWeightJobSize": 10000}
    return {"notify": {"webhook": hooks.url("webhook")}, "slurm": {"settings": own}}


@pytest.fixture(scope="session")
def shop(lab, settings):
    lab.configure(**settings)
    lab.labslurm("install", "--yes")
    return Shop(lab)


@pytest.fixture(autouse=True)
def no_job_is_harmed(lab, shop):
    """A stream of short jobs runs through each test."""
    stream = lab.submit("-J load --array=1-1000 --mem=100M -t 5 --nice=100000", "sleep 8")
    yield
    states = f"squeue -ah -t all -j {stream} -o %T"
    wait_until(lambda: "COMPLETED" in lab.on("control", states))
    assert set(lab.on("control", states).split()) <= UNHARMED
    lab.on("control", f"scancel --state=PENDING {stream}")
