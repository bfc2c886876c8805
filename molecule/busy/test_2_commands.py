"""Commands and features under a queue that never empties. After each test, no job of it may have failed."""

import base64
import hashlib
import re
import shutil
import signal

import pytest
from lab import wait_until

from labslurm.agent.sources import apt_source
from labslurm.sandbox import package_cache, state

LENT = "sinfo --noheader --partition=spare --format=%N"
FEATURES = {
    "storage": {"scratch": True},
    "directory": {"type": "managed"},
    "access": {"ssh_needs_job": True},
    # The hosts have no way out, so Apptainer comes through this machine's conda client.
    "software": {"modules": True, "lab_command": False, "containers": bool(shutil.which("micromamba"))},
    "web": {"enabled": True},
    "hooks": {"post_install": [{"script": "hook.sh"}]},
    "logs": {"forward": False},
    "power_saving": {"idle_minutes": 30, "method": "commands", "commands": {"on": "true"}},
    "backups": {"nightly": False},
    "monitoring": {"enabled": True},
    "idle_gpus": {"warn_minutes": 60},
    "fast_network": "10.77.0.0/24",
    "teams": {"vision": {"members": ["ada", "admin"], "owns": "a"}},
    "report": {"to": ["dean@lab.example"]},
    "scheduling": {"default_time": "1d", "max_time": "7d"},
}


@pytest.fixture(scope="module")
def sandbox(lab):
    return state.load(lab.name)


def test_test_jobs_go_ahead_of_the_queue(lab):
    assert "passed     a,b: srun from control" in lab.labslurm("verify")


def test_a_task_prolog_that_fails_meets_no_job(lab, load):
    output = load.install(status=1, settings={"TaskProlog": "/bin/false"})
    assert "verification failed (the cluster is as it was before)" in output
    assert "a job starts after /bin/false" in output


def test_a_prolog_that_fails_meets_no_job(lab, load):
    assert "(the cluster is as it was before)" in load.install(status=1, settings={"Prolog": "/bin/false"})
    assert "drain" not in lab.node("a") + lab.node("b")


def test_a_card_is_split_into_shards_behind_a_proxy(lab, load, sandbox):
    """The next change takes both away. This proxy serves only apt, and that one needs other downloads."""
    proxy = {"url": f"http://{sandbox.bridge_address}:{package_cache.PORT}"}
    assert "passed     b: a job with shard" in load.install(nodes={"b": {"shards": 2}}, proxy=proxy)


def test_features_are_turned_on(lab, load):
    lab.cable_fast_network()
    (lab.folder / "hook.sh").write_text("#!/bin/sh\n")
    notify = {"mail": {"relay": "127.0.0.1", "from": "cluster@lab.example", "tls": "none"}}  # No relay listens.
    output = load.install(**FEATURES, notify=notify, accounting={"enabled": True, "max_gpus_per_user": 2})
    assert "no longer nodes.b.shards" in output
    assert "on the fast network 10.77.0.0/24: a,b" in output
    assert "passed     a,b: a job has a private $TMPDIR" in output
    assert lab.on("control", f"squeue -hj {load.waiting} -o '%a %P'") == "vision vision,main"


def test_a_restart_that_would_end_jobs_is_refused(lab):
    lab.on("control", "sudo scontrol create PartitionName=mine Nodes=b")
    jobs = [lab.submit("-p mine --mem=100M --hold") for _ in range(2)]
    for command in ("rotate-key", "install"):
        output = lab.labslurm(command, "--yes", status=1)
        assert all(f"job {job} of admin" in output for job in jobs)
    assert f"`scontrol update JobId={','.join(jobs)} Partition=" in output.replace(",".join(jobs[::-1]), ",".join(jobs))
    lab.on("control", f"sudo scontrol update JobId={','.join(jobs)} Partition=main; scancel {' '.join(jobs)}")


def test_rotate_key_and_backup_and_neither_restore_nor_uninstall_goes_ahead(lab, load):
    assert "passed     a,b: srun from control" in lab.labslurm("rotate-key", "--yes")
    backup = lab.json("backup")["path"]
    assert "slurmctld still runs" in lab.labslurm("restore", backup, "--on-controller", "--yes", status=1)
    assert f"job {load.long} of ada" in lab.labslurm("uninstall", "--cluster", "lab", "--yes", status=1)


def test_a_node_is_reserved_and_given_back(lab, load):
    output = lab.labslurm("reserve", "--team", "vision", "--nodes", "a", "--for", "1h", "--yes")
    assert f"job {load.long} of ada" in output
    lab.labslurm("reserve", "--end", "vision", "--yes")


def test_another_user_is_renumbered(lab):
    for host, uid in (("control", 2002), ("a", 2002), ("b", 2003)):
        lab.on(host, f"sudo useradd --uid {uid} bo")
    assert "bo on b: uid 2003 -> 2002" in lab.labslurm("user", "align", "--yes")


def test_install_finishes_an_add_node_that_was_killed(lab):
    adding = lab.spawn("add-node", "-v", "new", "--address", lab.hosts()["new"]["address"])
    next(line for line in adding.stdout if "begin Configuring hosts" in line)
    adding.send_signal(signal.SIGKILL)
    adding.communicate()
    assert "passed     new: sbatch" in wait_until(
        lambda: "being changed by" not in (output := lab.labslurm("install", "--yes", status=None)) and output
    )


def test_a_node_is_updated_and_rebooted(lab):
    lab.on("new", "sudo touch /run/reboot-required")
    assert "new: done (it passed its test jobs)" in lab.labslurm("update", "new", "--yes", "--wait")


def test_a_card_is_swapped_and_a_node_is_drained_resumed_and_removed(lab):
    lab.labslurm("drain", "new", "--reason", "new card", "--wait")
    lab.sandbox("gpus", "new", "rtx4090")
    lab.labslurm("refresh-gres", "new", "--yes")
    assert "passed     new: a job with gpu:rtx4090:1" in lab.labslurm("resume", "new")
    lab.labslurm("remove-node", "new", "--yes")


def test_the_directory_stays_while_its_users_have_jobs(lab, load):
    lab.labslurm("user", "add", "mia", typed="a long enough password\n")
    job = lab.on("control", "sudo -u mia sbatch --parsable --hold -D /tmp -o /dev/null --wrap true")
    assert f"job {job} of mia" in load.install(status=1)
    lab.on("control", f"sudo scancel {job}")


def test_features_are_turned_off_and_rolled_back_to(lab, load):
    assert "no longer storage.scratch" in load.install(accounting={"enabled": False}, access={"gpus_need_job": False})
    assert lab.on("control", LENT) == ""
    assert "passed     a,b: a job has a private $TMPDIR" in lab.labslurm("rollback", "--yes")
    assert lab.on("control", LENT) == "a"


def test_slurm_is_rebuilt_and_goes_back(lab, load, sandbox):
    def build():
        return lab.on("a", "readlink /usr/local/sbin/slurmd")

    files = apt_source("slurm-wlm", [f"{sandbox.mirrors.main} trixie"], fetch=True)["files"]
    [archive] = [base64.b64decode(content) for name, content in files.items() if name.endswith(".orig.tar.gz")]
    (lab.folder / "slurm.tar.gz").write_bytes(archive)
    before = build()
    source = {"path": "slurm.tar.gz", "sha256": hashlib.sha256(archive).hexdigest()}
    load.configure(slurm={"version": "24.11", "source": source}, accounting={"enabled": False})
    # PrologFlags goes with it, so for a moment slurmctld and the slurmds differ on how a job starts.
    assert "drain a,b (labslurm: new jobs wait" in lab.labslurm("upgrade", "--yes")
    assert build() != before
    load.configure(accounting={"enabled": False})
    lab.labslurm("upgrade", "--back", "--yes")
    assert build() == before


def test_the_controller_moves(lab):
    new = f"new ansible_host={lab.hosts()['new']['address']}"
    lab.inventory.write_text(
        re.sub(r"\[controller\]\n", f"[controller]\n{new}\n\n[login]\n", lab.inventory.read_text())
    )
    inode = "stat -c %i $(dirname $(readlink /usr/local/bin/sinfo))/srun"
    before = lab.on("a", inode)
    assert "new is the controller" in lab.labslurm("move-controller", "--yes")
    assert lab.on("a", inode) == before  # The gate has gone, and no role unpacked the build over it.
    assert "No changes" in lab.labslurm("install")


def test_the_long_job_ends_well_and_the_waiting_one_runs(lab, load):
    lab.on("a", "touch /tmp/finish")
    lab.on("control", f"sudo scontrol update JobId={load.waiting} Nice=-100000")
    wait_until(lambda: (lab.job_state(load.long), lab.job_state(load.waiting)) == ("COMPLETED", "COMPLETED"), 240)
