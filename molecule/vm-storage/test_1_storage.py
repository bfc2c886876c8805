"""What needs a kernel of the host's own: NFS, RAID, SMT and cgroup v2. The tests run in order."""

import subprocess

import pytest
from lab import wait_until

NO_DATABASE = {"enabled": False}  # An emulated machine takes minutes to make one.
SETTINGS = {
    "accounting": NO_DATABASE,
    "storage": {"shared": [{"path": "/home"}], "scratch": {"format": ["BLANK1", "BLANK2", "USED3"]}},
    "nodes": {"node": {"smt": False}},
}
USED_DISK = "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_USED3"
USED_DIGEST = f"sudo head -c 8M {USED_DISK} | md5sum"
THREADS = "cat /sys/devices/system/cpu/smt/control; sinfo -h -n node -o '%c %z'"
SCRATCH_DISKS = "lsblk -ndo SERIAL $(lsblk -lnpso NAME $(findmnt -no SOURCE /scratch)) | sort"


@pytest.fixture(scope="module")
def used_disk(lab):
    """A node that has been in use. Returns the digest of its disk that holds a file system."""
    lab.configure(accounting=NO_DATABASE)
    lab.labslurm("install")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", lab.folder / "own_key"], check=True)
    lab.on("node", "cat >>.ssh/authorized_keys", typed=(lab.folder / "own_key.pub").read_text())
    lab.configure(**SETTINGS)
    return lab.on("node", f"echo thesis >thesis.txt && sudo mkfs.ext4 -q {USED_DISK} && {USED_DIGEST}")


def as_alice(lab, line):
    return lab.on("control", "sudo -iu alice sh -e", typed=line)


def test_nothing_is_mounted_over_a_folder_in_use_or_while_uids_differ(lab, used_disk):
    lab.on("control", "sudo useradd -m -u 1500 alice")
    lab.on("node", "sudo useradd -u 1501 alice && sudo systemd-run -u forgotten --working-directory /home sleep 9999")
    output = lab.labslurm("install", "--yes", status=1)
    assert "alice is 1500 on control and 1501 on node" in output
    assert "node: /home is in use" in output
    assert "nothing was changed" in output
    lab.on("node", "sudo systemctl stop forgotten && sudo userdel alice && sudo useradd -u 1500 alice")


def test_homes_are_hidden_only_with_consent(lab):
    output = lab.labslurm("install", status=1)
    assert "--yes" in output
    assert "They stay at /home.local" in output
    assert "formats BLANK1, BLANK2 as /scratch" in output
    assert "is not formatted, because it has a signature of ext4" in output


def test_the_install_proves_each_part(lab):
    output = lab.labslurm("install", "--yes")
    for claim in ("a file that a job writes in /home is on control", "$TMPDIR is removed", "a core has one thread"):
        assert f"passed     node: {claim}" in output


def test_a_gpu_job_opens_only_its_own_card_under_cgroup_v2(lab):
    assert lab.on("node", "stat -fc %T /sys/fs/cgroup") == "cgroup2fs"
    assert len(lab.open_cards("--gres=gpu:1")) == 1
    assert lab.open_cards("") == []


def test_hidden_homes_and_the_keys_in_them_still_work(lab):
    trust = f"-oUserKnownHostsFile={lab.folder}/known_hosts"
    login = ["ssh", "-F", "none", "-oIdentitiesOnly=yes", "-oBatchMode=yes", trust, "-i", lab.folder / "own_key"]
    line = "test ! -e thesis.txt && cat /home.local/admin/thesis.txt"
    assert subprocess.check_output([*login, f"admin@{lab.hosts()['node']['address']}", line], text=True) == "thesis\n"


def test_only_the_cluster_may_mount_the_homes(lab):
    [export] = lab.on("control", "sudo exportfs -s").splitlines()
    assert export.split()[1].startswith(f"{lab.hosts()['node']['address']}(")
    assert {"secure", "root_squash"} <= set(export.split(","))


def test_slurmd_waits_for_a_server_that_boots_last(lab):
    lab.sandbox("stop", "node")
    lab.sandbox("stop", "control")
    lab.sandbox("start", "node")
    wait_until(lambda: "/home is not mounted" in lab.on("node", "sudo journalctl -b -u slurmd"), 300, pause=5)
    lab.on("node", "pgrep -x slurmd", status=1)
    lab.sandbox("start", "control")
    wait_until(lambda: lab.on("node", "pgrep -x slurmd || true"), 600, pause=10)
    job = "timeout 600 sbatch --quiet --wait -o job.out --wrap 'echo $SLURMD_NODENAME'"
    assert as_alice(lab, f"{job}; stat -c %U job.out; cat job.out").split() == ["alice", "node"]


def test_two_blank_disks_are_scratch_and_the_third_is_untouched(lab, used_disk):
    assert lab.on("node", SCRATCH_DISKS).split() == ["BLANK1", "BLANK2"]
    assert "raid0" in lab.on("node", "cat /proc/mdstat")
    assert lab.on("control", "srun --quiet sh -c 'findmnt -no TARGET -T $TMPDIR'") == "/scratch"
    assert lab.on("node", USED_DIGEST) == used_disk


def test_a_core_has_one_thread_after_the_reboot_too(lab):
    assert lab.on("node", THREADS).split() == ["off", "1", "1:1:1"]


def test_a_second_run_changes_nothing(lab):
    assert "No changes" in lab.labslurm("install")


def test_a_folder_comes_from_a_server_that_the_lab_already_has(lab):
    export = "/srv/nas *(rw,no_subtree_check)"
    lab.on("control", f"sudo install -d -o alice /srv/nas && echo '{export}' | sudo tee /etc/exports")
    lab.on("control", "sudo exportfs -a")
    data = {"path": "/data", "from": f"{lab.hosts()['control']['address']}:/srv/nas"}
    lab.configure(**{**SETTINGS, "storage": {**SETTINGS["storage"], "shared": [{"path": "/home"}, data]}})
    assert "passed     node: a job has /data mounted" in lab.labslurm("install", "--yes")
    assert as_alice(lab, "srun --quiet sh -c 'echo result >/data/out'; cat /srv/nas/out") == "result"


def test_turning_it_all_off_brings_back_the_homes_and_the_threads(lab):
    lab.configure(accounting=NO_DATABASE)
    lab.labslurm("install", "--yes")
    assert lab.on("node", f"cat thesis.txt; {THREADS}").split() == ["thesis", "on", "2", "1:1:2"]
    assert lab.on("node", "ls /etc/ssh/sshd_config.d | grep local-keys; ls -d /home*") == "/home"
    assert lab.on("node", SCRATCH_DISKS).split() == ["BLANK1", "BLANK2"]
    assert lab.on("node", "grep -w nfs4 /proc/mounts", status=1) == ""
    assert [line.split()[0] for line in lab.on("control", "sudo exportfs -s").splitlines()] == ["/srv/nas"]


def test_uninstall_undoes_the_mounts_and_smt_and_keeps_the_files(lab):
    lab.configure(**SETTINGS)
    lab.labslurm("install", "--yes")
    lab.on("node", "sudo touch /scratch/kept; sudo systemd-run -u forgotten --working-directory /home sleep 9999")
    assert "node: /home is in use" in lab.labslurm("uninstall", "--cluster", "lab", status=1)
    lab.on("node", "sudo systemctl stop forgotten")
    lab.labslurm("uninstall", "--cluster", "lab")
    left = "cat thesis.txt /sys/devices/system/cpu/smt/control; ls -d /home* /scratch/kept; grep -w nfs4 /proc/mounts"
    assert lab.on("node", left, status=1).split() == ["thesis", "on", "/home", "/scratch/kept"]
    assert [line.split()[0] for line in lab.on("control", "sudo exportfs -s").splitlines()] == ["/srv/nas"]
    assert as_alice(lab, "cat job.out") == "node"
