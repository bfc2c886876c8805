"""Shared homes on a node whose root is not trusted, and a NAS. The tests run in order, on hosts with no cluster."""

import json
import subprocess

import pytest
from lab import wait_until
from remedies import finding, follow

from labslurm.catalog.paths import RECORD

SETTINGS = {
    "storage": {"shared": [{"path": "/home"}]},
    "directory": {"type": "managed"},
    "accounting": {"enabled": False},
}


def as_kim(lab, line):
    key = ("-oIdentitiesOnly=yes", "-oBatchMode=yes", "-i", lab.folder / "kim_key")
    login = ["ssh", "-F", "none", f"-oUserKnownHostsFile={lab.folder}/known_hosts", *key]
    return subprocess.check_output([*login, f"kim@{lab.hosts()['node']['address']}", line], text=True).strip()


def test_root_on_a_node_is_nobody_in_the_homes(lab):
    lab.on("control", "chmod 700 .")
    lab.configure(**SETTINGS)
    output = lab.labslurm("install", "--yes")
    assert "passed     node: root is nobody in /home" in output
    assert "passed     node: a file that a job writes in /home is on control" in output
    assert "Permission denied" in lab.on("node", "sudo cat /home/admin/.ssh/authorized_keys", status=1)
    assert "Permission denied" in lab.on("node", "sudo touch /home/planted", status=1)
    assert {"nosuid", "nodev"} <= set(lab.on("node", "findmnt -no OPTIONS -t nfs4 /home").split(","))


def test_a_new_user_has_a_home_that_a_job_writes_in(lab):
    assert "could be made" not in lab.labslurm("user", "add", "kim", typed="kim-pw-12345\n")
    job = "timeout 600 sbatch --quiet --wait --mem=100M -o job.out --wrap 'echo $SLURMD_NODENAME'"
    said = lab.on("control", "sudo -iu kim sh -e", typed=f"{job}; stat -c '%U %a' .; cat job.out")
    assert said.split() == ["kim", "700", "node"]


def test_sshd_on_the_node_reads_a_key_in_a_private_home(lab):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", lab.folder / "kim_key"], check=True)
    key = (lab.folder / "kim_key.pub").read_text()
    lab.on("control", "sudo -iu kim sh -c 'mkdir -m 700 .ssh; cat >.ssh/authorized_keys'", typed=key)
    assert as_kim(lab, "cat job.out") == "node"


def test_a_first_login_on_the_node_gets_its_home_from_the_server(lab):
    lab.on("control", "sudo useradd -u 1600 lee")
    lab.on("node", "sudo useradd -u 1600 lee")
    assert lab.on("node", "cd / && sudo su - lee -c pwd") == "/home/lee"
    assert lab.on("control", "stat -c '%U %a' /home/lee; sudo ls -A /home/.labslurm-new-homes") == "lee 700"


def test_an_export_that_trusted_root_is_closed_once_root_s_work_has_ended(lab):
    lab.on("control", "sudo sed -i s/root_squash/no_root_squash/ /etc/exports.d/labslurm.exports && sudo exportfs -ra")
    job = lab.on("control", "sbatch --parsable --mem=100M -o ticks --wrap 'while date; do sleep 2; done'")
    wait_until(lambda: lab.job_state(job) == "RUNNING", 300, pause=5)
    lab.on("node", "sudo systemd-run -u copying -p StandardOutput=file:/home/copy sleep 9999")
    output = lab.labslurm("plan")
    assert "node: its root stays root in /home for now" in output
    assert "squashes root" not in output
    lab.on("node", "sudo systemctl stop copying")
    output = lab.labslurm("install")
    assert "squashes root in /home" in output
    assert "drain" not in output
    assert "Permission denied" in lab.on("node", "sudo touch /home/planted", status=1)
    lines = int(lab.on("node", "wc -l <ticks"))
    wait_until(lambda: int(lab.on("node", "wc -l <ticks")) > lines, pause=3)
    assert lab.job_state(job) == "RUNNING"
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.job_state(job) == "CANCELLED", pause=3)


def with_nas(lab):
    """The controller stands in for it, with an export of its own."""
    nas = {"path": "/sets", "from": "control:/sets", "fast_from": "10.77.0.1:/sets", "options": "ro,vers=3,nconnect=2"}
    lab.configure(**{**SETTINGS, "storage": {"shared": ["/home", nas]}}, fast_network="10.77.0.0/24")


def add_addresses(lab, network):
    for number, host in enumerate(("control", "node"), 1):
        link = lab.on(host, f"ip -o -4 address show to {lab.hosts()[host]['address']}").split()[1]
        lab.on(host, f"sudo ip address add {network}.{number}/24 dev {link}")


def test_a_nas_on_which_users_would_own_each_others_folders_is_not_left_mounted(lab):
    add_addresses(lab, "10.77.0")
    lab.on("control", "sudo install -d -o lee /sets/kim && echo images | sudo tee /sets/index")
    lab.on("control", "echo '/sets 10.77.0.2(rw,no_subtree_check)' | sudo tee -a /etc/exports && sudo exportfs -ra")
    with_nas(lab)
    output = lab.labslurm("install", "--yes", "--no-rollback", status=1)
    assert "/sets/kim belongs to uid 1600 (lee), but kim is" in output
    assert lab.on("node", "findmnt /sets", status=1) == ""


def test_a_nas_is_mounted_with_its_options_and_both_folders_over_the_fast_network(lab):
    lab.on("control", "sudo chown kim /sets/kim")
    assert "passed     node: a job has /sets mounted" in lab.labslurm("install", "--yes")
    source, options = lab.on("node", "findmnt -no SOURCE,OPTIONS /sets").split()
    assert source == "10.77.0.1:/sets"
    assert {"ro", "vers=3", "nconnect=2", "nosuid"} <= set(options.split(","))
    assert lab.on("node", "findmnt -no SOURCE -t nfs4 /home") == "10.77.0.1:/home"
    said = lab.on("control", "srun -Q --mem=100M sh -c 'cat /sets/index; touch /sets/new'", status=1)
    assert said.startswith("images")
    assert "Read-only file system" in said
    assert "No changes" in lab.labslurm("install")


PORTS = "sysctl net.ipv4.ip_unprivileged_port_start"
TRUST = "sed -i s/root_squash/no_root_squash/ /etc/exports.d/labslurm.exports; exportfs -ra"


@pytest.mark.parametrize(
    ("id", "host", "plant", "by_hand"),
    [
        ("nfs-root-trusted", "control", TRUST, ""),
        ("nfs-low-ports", "node", f"{PORTS}=80", f"{PORTS}=1024"),
        ("nas-uid-taken", "control", "chown lee /sets/kim", "chown kim /sets/kim"),
        ("nas-uid-differs", "control", "chown 4321 /sets/kim", "chown kim /sets/kim"),
        ("nas-idmap", "control", "chown nobody /sets/kim", "chown kim /sets/kim"),
        ("not-mounted", "node", "umount /sets", ""),
        ("clock-skew", "node", "date --set='10 minutes'", ""),
    ],
)
def test_remedy(lab, id, host, plant, by_hand):
    lab.as_root(host, plant)
    found = finding(lab, id)
    if by_hand:
        lab.as_root(host, by_hand)
    follow(lab, found, unless=": ")
    wait_until(lambda: lab.json("doctor", status=None)["findings"] == [], 300, pause=5)
    assert lab.on("control", "srun -Q -I200 --mem=100M cat /sets/index") == "images"


def test_an_export_over_public_addresses_that_an_earlier_release_made(lab):
    """The addresses are on the sandbox's own cable, which has no route out."""
    public = "11.77.0.0/24"
    add_addresses(lab, "11.77.0")
    owned = {**SETTINGS, "storage": {"shared": "/home", "own_networks": [public]}, "fast_network": public}
    lab.configure(**owned)
    lab.labslurm("install", "--yes")
    record = json.loads(lab.as_root("control", f"cat {RECORD}"))
    del record["config"]["storage"]["own_networks"]
    lab.on("control", f"sudo tee {RECORD}", typed=json.dumps(record))
    lab.configure(**{**SETTINGS, "fast_network": public})
    assert f"`own_networks: [{public}]`" in finding(lab, "nfs-public")["remedy"]
    lab.configure(**owned)
    follow(lab, finding(lab, "not-applied"))
    assert lab.json("doctor")["findings"] == []
    assert lab.on("control", "srun -Q -I200 --mem=100M hostname") == "node"


def test_another_host_than_the_controller_serves_a_folder(lab):
    lab.configure(**{**SETTINGS, "storage": {"shared": "/home", "server": "node"}})
    assert "the files in /home are on control" in lab.labslurm("plan", status=1)
    lab.configure(**{**SETTINGS, "storage": {"shared": "/work", "server": "node"}})
    output = lab.labslurm("install", "--yes")
    assert "passed     node: a file that a job writes in /work is on control" in output
    assert "passed     control: root is nobody in /work" in output


def test_a_server_that_does_not_answer(lab):
    """Not that of the homes, without which a login hangs before `doctor` can look."""
    lab.as_root("node", "systemctl stop nfs-server")
    found = finding(lab, "server-silent")
    lab.as_root("node", "systemctl start nfs-server")
    follow(lab, found)
    wait_until(lambda: lab.json("doctor", status=None)["findings"] == [], 300, pause=5)
    assert lab.on("control", "ls /work && srun -Q -I200 --mem=100M hostname") == "node"


def test_uninstall_leaves_the_homes_and_nothing_of_its_own_there(lab):
    lab.labslurm("uninstall", "--cluster", "lab")
    assert lab.on("control", "sudo cat /home/kim/job.out; ls -A /home | grep labslurm", status=1) == "node"
    assert lab.on("control", "systemctl list-units --no-legend 'labslurm-homes*'") == ""
    assert [lab.on(host, "grep -w nfs4 /proc/mounts", status=1) for host in ("control", "node")] == ["", ""]
