"""The commands of docs/how-to/roles.md, as that page has them, make a cluster that runs a GPU job."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml
from lab import wait_until

CHECKOUT = Path(__file__).parents[2]


def test_the_roles_from_a_plain_playbook(lab, tmp_path):
    folder = shutil.copytree(CHECKOUT / "examples/ansible", tmp_path / "site")
    login = lab.inventory.read_text().partition("[all:vars]")[2]
    host = f"plain ansible_host={lab.hosts()['plain']['address']}"
    (folder / "hosts.ini").write_text(f"[controller]\n{host}\n[compute]\nplain\n[all:vars]{login}")
    (folder / "secrets.yml").write_text(yaml.dump({"munge_key_base64": base64.b64encode(os.urandom(128)).decode()}))
    lab.on("plain", "sudo sed -n 's/^deb /deb-src /w /etc/apt/sources.list.d/source.list' /etc/apt/sources.list")
    lab.on("plain", "sudo apt-get -qq update && apt-get -qq source --download-only slurm-wlm")
    (folder / "slurm-source.tar").write_bytes(base64.b64decode(lab.on("plain", "base64 slurm-wlm_*.orig.tar.gz")))

    def run(script):
        variables = {"CHECKOUT": str(CHECKOUT), "PATH": f"{lab.program.parent}:{os.environ['PATH']}"}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=inherited | variables, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "DEPRECATION" not in done.stderr
        return done.stdout

    [script] = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/how-to/roles.md").read_text(), re.DOTALL)
    run(script)
    job = "srun -I120 --mem=100M --gres=gpu:rtx3090:1 sh -c 'whoami; nvidia-smi -L'"
    assert re.fullmatch(r"admin\nGPU 0: .*RTX 3090.*", lab.on("plain", job))

    first, *_, last = script.splitlines()
    assert "changed=0" in run(f"{first}\n{last}")
    # A reboot takes the cards' device files away, and nothing but the unit is there to bring them back.
    lab.sandbox("reboot", "plain")
    wait_until(lambda: lab.on("plain", "systemctl is-active slurmd slurmctld", status=None) == "active\nactive")
    assert "RTX 3090" in lab.on("plain", job)
