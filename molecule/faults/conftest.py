import subprocess
import time

import pytest
from lab import QUICK_LOGIN, wait_until

# Health checks come quickly, so that no test waits minutes for one.
SETTINGS = {"slurm": {"settings": {"HealthCheckInterval": 5}}, "updates": {"hold_drivers": False}}


class Clinic:
    """What these tests keep asking of the cluster."""

    def __init__(self, lab):
        self.lab = lab
        self.addresses = {name: host["address"] for name, host in lab.hosts().items()}

    def configure(self, **more):
        self.lab.configure(**SETTINGS, **more)

    def root(self, host, script):
        """Plain ssh, which starts much quicker than labslurm does."""
        options = (
            "-F/dev/null",
            QUICK_LOGIN,
            f"-i{self.lab.folder}/id_ed25519",
            f"-oUserKnownHostsFile={self.lab.folder}/known_hosts",
        )
        argv = ["ssh", *options, "-oBatchMode=yes", f"admin@{self.addresses[host]}", "sudo timeout 200 sh -e"]
        done = subprocess.run(argv, input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def findings(self, *expected):
        """Doctor's findings, once they are exactly these (id, hosts). A daemon takes a moment to die."""
        deadline = time.monotonic() + 90
        while True:
            findings = self.lab.json("doctor", status=None)["findings"]
            named = [(finding["id"], ",".join(finding["hosts"])) for finding in findings]
            if named == list(expected):
                return findings
            assert time.monotonic() < deadline, findings

    def await_state(self, node, words):
        ask = f"sinfo -hN -n {node} -o '%T %E'"
        return wait_until(lambda: words in (state := self.root("control", ask)) and state, pause=2)

    def run_a_job(self):
        """On every node, once Slurm has heard from each."""
        self.root("control", 'until [ "$(sinfo -h -o %T)" = idle ]; do sleep 1; done')
        ran = self.root("control", "cd /tmp; runuser -u admin -- srun -Q -N2 --mem=100M hostname </dev/null")
        assert sorted(ran.split()) == ["cpu", "gpu"]


@pytest.fixture(scope="session")
def clinic(lab):
    clinic = Clinic(lab)
    clinic.configure()
    lab.labslurm("install", "--yes")
    return clinic
