import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from lab import wait_until

CACHE = Path.home() / ".cache/labslurm-tests"
JUPYTERLAB = "jupyterlab==4.7.0"


class Student:
    """A user of the directory, at their own computer with OpenSSH's client."""

    def __init__(self, lab, name):
        self.name, self.key, self.config = name, lab.folder / f"{name}_key", lab.folder / f"{name}_ssh_config"
        if not self.key.exists():
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.key], check=True)
        self.login = lab.hosts()["control"]["address"]
        self.own_settings = (
            f"Host *\n  User {name}\n  IdentityFile {self.key}\n  IdentitiesOnly yes\n  BatchMode yes\n"
            f"  UserKnownHostsFile {lab.folder / 'known_hosts'}\n"
        )
        self.config.write_text(self.own_settings)

    def ssh(self, *arguments, status=0, typed=""):
        argv = ["ssh", "-F", self.config, *arguments]
        done = subprocess.run(argv, input=typed, capture_output=True, text=True, timeout=300, check=False)
        assert status in (None, done.returncode), f"{arguments} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def types(self, line, status=0):
        """On the login host."""
        return self.ssh(self.login, line, status=status)

    def json(self, line):
        return json.loads(self.types(f"{line} --json").stdout)

    def submit(self, line):
        return self.types(line).stdout.split()[0]

    def state(self, job):
        return self.types(f"squeue -h -t all -j {job} -o %T").stdout.strip()

    def wait_for(self, job, state):
        found = wait_until(lambda: (it := self.state(job)) in (state, "FAILED", "CANCELLED") and it, 180)
        assert found == state
        return job


@pytest.fixture(scope="session")
def settings():
    return {
        "directory": {"type": "managed"},
        "accounting": {"max_gpus_per_user": 1},
        "idle_gpus": {"warn_minutes": 600},
        # The sandbox's hosts have no way out, so this machine's conda client fetches it.
        "software": {"containers": bool(shutil.which("micromamba"))},
        "slurm": {"settings": {"SchedulerParameters": "bf_interval=2,sched_interval=2"}},
    }


@pytest.fixture(scope="session")
def students(lab, settings):
    people = [Student(lab, name) for name in ("ada", "bob")]
    lab.configure(**settings)
    lab.labslurm("install")
    rows = "".join(f"{it.name},{it.key.with_suffix('.pub').read_text()}" for it in people)
    (lab.folder / "class.csv").write_text(f"Username,SSH key\n{rows}")
    (lab.folder / "passwords.csv").unlink(missing_ok=True)
    lab.labslurm("user", "add", "--csv", "class.csv", "--passwords-to", "passwords.csv")
    return people


@pytest.fixture
def ada(lab, students):
    """She finds the queue empty."""
    lab.on("control", "squeue -ho %i | xargs -r sudo scancel")
    wait_until(lambda: not lab.on("control", "squeue -h"))
    return students[0]


@pytest.fixture
def bob(students, ada):
    return students[1]


@pytest.fixture(scope="session")
def environment(lab):
    """What activates an environment with JupyterLab on either host."""
    folder = CACHE / JUPYTERLAB.replace("==", "-")
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            options = [
                "--quiet",
                "--no-compile",
                "--only-binary=:all:",
                "--python-version=3.11",
                f"--target={name}/all",
            ]
            variables = {**os.environ, "PIP_CONSTRAINT": os.devnull}
            subprocess.run([sys.executable, "-m", "pip", "install", *options, JUPYTERLAB], env=variables, check=True)
            program = Path(name, "all/bin/jupyter-lab")
            program.write_text("#!/usr/bin/python3\n" + program.read_text().partition("\n")[2])
            Path(name, "all").rename(folder)
    copy = os.link if folder.stat().st_dev == lab.folder.stat().st_dev else shutil.copy
    for host in ("control", "gpu"):
        # The one folder of this machine that a host sees.
        if not (there := lab.folder / "hosts" / host / "hardware/jupyter").exists():
            shutil.copytree(folder, there, copy_function=copy)
    prefix = "/run/simulated-hardware/jupyter"
    return f"export PATH={prefix}/bin:$PATH PYTHONPATH={prefix} JUPYTERLAB_DIR={prefix}/share/jupyter/lab"
