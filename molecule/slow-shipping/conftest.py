"""Administrators' machines: sandbox hosts that are handed what they would download, since they have no way out."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from labslurm.sandbox import access, state

CHECKOUT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labslurm"
GOODS = "/srv/goods"
# Python hides these by default. The one left off is ansible-runner's own: it forks a terminal, and we have threads.
WARNINGS = "always::DeprecationWarning,ignore:This process:DeprecationWarning:pty"


@pytest.fixture(scope="session")
def goods(tmp_path_factory):
    """The wheel, the sdist, the repository, and the newest dependencies for each Python."""
    folder = tmp_path_factory.mktemp("goods")

    def run(*argv):
        subprocess.run(argv, cwd=CHECKOUT, check=True, capture_output=True)

    run(sys.executable, "-m", "hatchling", "build", "--directory", folder / "dist")
    run("git", "bundle", "create", folder / "labslurm.bundle", "HEAD")
    [wheel] = folder.glob("dist/*.whl")
    download = (sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--dest", folder / "wheels")
    for python in ("3.11", "3.13"):
        run(*download, "--python-version", python, wheel, "hatchling", "pip", "setuptools", "wheel")
    (folder / "wheels" / wheel.name).unlink()
    folder.chmod(0o755)
    return folder


class Desk:
    """The account `ada` on one host. She has the sandbox's SSH key, and no sudo."""

    def __init__(self, lab, host, goods, packages):
        self.lab, self.host = lab, host
        lab.on(host, f"sudo apt-get -qq update && sudo apt-get -qq install --yes --no-install-recommends {packages}")
        lab.on(host, "sudo useradd --create-home --shell /bin/bash ada")
        self._carry(goods, GOODS)
        lab.on(host, "sudo tee /etc/pip.conf", typed=f"[global]\nno-index = true\nfind-links = {GOODS}/wheels\n")
        self.run("umask 077; mkdir .ssh; cat >.ssh/id_ed25519", typed=(lab.folder / "id_ed25519").read_text())
        # This only spares each desk a compile.
        if CACHE.is_dir():
            self._carry(CACHE, "/home/ada/.cache/labslurm")
        lab.on(host, f"sudo chown -R ada: /home/ada {GOODS}")

    def _ssh(self, line):
        sandbox = state.load(self.lab.name)
        return access.ssh_command(sandbox, sandbox.host(self.host), [line])

    def _carry(self, folder, place):
        archive = subprocess.run(["tar", "-c", "--exclude=.partial*", "-C", folder, "."], capture_output=True).stdout
        subprocess.run(self._ssh(f"sudo mkdir -p {place} && sudo tar -x -C {place}"), input=archive, check=True)

    def run(self, line, **options):
        return self.lab.on(self.host, f"cd /; sudo -Hu ada bash -lc {shlex.quote(f'cd; {line}')}", **options)

    def terminal(self):
        """Her login shell, on a real terminal."""
        ssh, *words = self._ssh("sudo -iu ada env TERM=xterm")
        words[-1] += " bash -l"
        terminal = pexpect.spawn(ssh, ["-tt", *words], encoding="utf-8", timeout=1200, dimensions=(40, 160))
        terminal.expect(r"ada@\S+\$ ")
        return terminal

    def install_cluster(self, labslurm, host_line, variables=""):
        """Make a cluster of one host, and see that neither Python nor Ansible warns."""
        name = host_line.split()[0]
        self.run("cat >hosts.ini", typed=f"[controller]\n{host_line}\n[compute]\n{name}\n[all:vars]\n{variables}\n")
        self.run(f"{labslurm} trust --yes")
        output = self.run(f"PYTHONWARNINGS='{WARNINGS}' {labslurm} install")
        assert "No changes" in self.run(f"{labslurm} install")
        assert "Nothing is wrong" in self.run(f"{labslurm} doctor")
        self.assert_no_warnings(output)
        return output

    def assert_no_warnings(self, output):
        said = output + self.run("cat .local/state/labslurm/logs/*")
        assert "PLAY RECAP" in said
        assert "$REDACTED$" not in said, "Ansible takes our variables for secrets, and would blank them out of errors"
        marks = ("deprecat", "[warning]", "futurewarning")
        assert [line for line in said.splitlines() if any(mark in line.lower() for mark in marks)] == []


@pytest.fixture(scope="session")
def desk_on(lab, goods):
    return lambda host, packages="python3-venv openssh-client": Desk(lab, host, goods, packages)
