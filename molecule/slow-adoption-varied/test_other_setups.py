"""Two more clusters that labs have, each built from Debian's packages on wiped hosts."""

import os

import pytest
from by_hand import APT, LONG_JOB, as_root, await_idle, finish_both, names, on_all, program_of, put
from lab import wait_until

COMMON = """\
ClusterName=old
SlurmctldHost=control
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
ReturnToService=2
GresTypes=gpu
PartitionName=all Nodes=ALL Default=YES
"""
CONFIGLESS_WITH_ACCOUNTING = """\
SlurmUser=slurm
SlurmctldParameters=enable_configless
ProctrackType=proctrack/cgroup
TaskPlugin=task/affinity,task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=control
AccountingStorageEnforce=associations,limits
AccountingStorageTRES=gres/gpu
"""
WHOLE_NODES_AS_ROOT = "SlurmUser=root\nProctrackType=proctrack/linuxproc\nSelectType=select/linear\n"
SLURMDBD_CONF = """\
DbdHost=localhost
SlurmUser=slurm
PidFile=/run/slurmdbd.pid
LogFile=/var/log/slurm/slurmdbd.log
StorageType=accounting_storage/mysql
StorageUser=slurm
StoragePass=old-secret
"""
START_ACCOUNTING = f"""
{APT} mariadb-server slurmdbd >/dev/null
mariadb -e "create user slurm@localhost identified by 'old-secret'; grant all on slurm_acct_db.* to slurm@localhost"
{put("/etc/slurm/slurmdbd.conf", SLURMDBD_CONF)}
chown slurm: /etc/slurm/slurmdbd.conf; chmod 600 /etc/slurm/slurmdbd.conf; systemctl restart slurmdbd
for try in $(seq 60); do sacctmgr -n list cluster && break; sleep 1; done
sacctmgr -i add cluster old; sacctmgr -i add account lab; sacctmgr -i add user admin account=lab
"""
DAEMONS = {"control": "slurmctld", "node": "slurmd"}


@pytest.fixture
def build(lab):
    def build_cluster(settings, configless=False, before_start=""):
        for host in DAEMONS:
            lab.sandbox("wipe", host)
        (lab.folder / "labslurm.yml").unlink(missing_ok=True)
        key = put("/etc/munge/munge.key", os.urandom(1024))
        on_all(lab, lambda host: f"{APT} slurm-client {DAEMONS[host]}\n{names(lab)}{key}systemctl restart munge")
        shape = lab.on("node", "sudo nvidia-smi >/dev/null; /usr/sbin/slurmd -C").splitlines()[0]
        files = put("/etc/slurm/slurm.conf", f"{COMMON}{settings}{shape} Gres=gpu:2\n")
        files += put("/etc/slurm/gres.conf", "NodeName=node Name=gpu File=/dev/nvidia[0-1]\n")
        files += put("/etc/slurm/cgroup.conf", "ConstrainDevices=yes\nConstrainCores=yes\n")
        as_root(lab, "control", f"{files}{before_start}\nsystemctl restart slurmctld")
        wait_until(lambda: "UP" in lab.on("control", "scontrol ping", status=None))
        if configless:
            files = put("/etc/default/slurmd", 'SLURMD_OPTIONS="--conf-server control"\n')
            files += put("/etc/systemd/system/slurmd.service.d/configless.conf", "[Unit]\nConditionPathExists=\n")
        as_root(lab, "node", f"{files}systemctl daemon-reload; systemctl restart slurmd")
        await_idle(lab)

    return build_cluster


def start_two_jobs(lab, script=LONG_JOB):
    return lab.start_job("-c1 --gres=gpu:1", script), lab.submit("--mem=100M --gres=gpu:2", "true")


def recorded(lab, job):
    return lab.on("control", f"sacct -nX -j {job} -o state", status=None)


def test_configless_nodes_and_the_labs_own_slurmdbd(lab, build):
    build(CONFIGLESS_WITH_ACCOUNTING, configless=True, before_start=START_ACCOUNTING)
    running, waiting = start_two_jobs(lab)
    output = lab.labslurm("install", "--adopt")
    assert "your slurmdbd and its database go on as they are" in output
    assert "drain" not in output
    assert program_of(lab, "node", "slurmd").startswith("/opt/slurm/22.05")
    assert finish_both(lab, "node", running, waiting) == "step 0"
    wait_until(lambda: [recorded(lab, job) for job in (running, waiting)] == ["COMPLETED"] * 2)
    assert "No changes" in lab.labslurm("install")
    assert [it["id"] for it in lab.json("doctor")["findings"]] == ["slurm-vulnerable"]

    lab.labslurm("rotate-key", "--yes")
    lab.sandbox("reboot")
    await_idle(lab)
    job = lab.submit("--mem=100M --gres=gpu:1", "true")
    wait_until(lambda: recorded(lab, job) == "COMPLETED")
    assert "No changes" in lab.labslurm("install")


def test_whole_nodes_under_a_slurmctld_that_runs_as_root(lab, build):
    build(WHOLE_NODES_AS_ROOT)
    # Slurm's own fault, which the old cluster has too.
    assert "Invalid generic resource" in lab.on("control", "srun --gres=gpu:1 true", status=1)
    wait_until(lambda: lab.on("control", "squeue -h") == "")
    running, waiting = start_two_jobs(lab, "until [ -e /tmp/finish ]; do sleep 0.3; done")
    with lab.spawn("install", "--adopt", "--yes") as adoption:
        wait_until(lambda: lab.node("node").startswith("draining") or adoption.poll() is not None, 600)
        assert lab.job_state(running) == "RUNNING"
        lab.on("node", "touch /tmp/finish")
        output = adoption.communicate()[0]
    assert adoption.returncode == 0, output
    assert "SlurmUser=root: slurmctld runs as slurm" in output
    assert "with select/linear, Slurm 22.05 assigns no GPUs" in output
    assert "passed     node: a job has the whole node and sees every card" in output
    wait_until(lambda: (lab.job_state(running), lab.job_state(waiting)) == ("COMPLETED", "COMPLETED"))
    assert lab.on("control", "ps -o user= -C slurmctld") == "slurm"
    assert "No changes" in lab.labslurm("install")
    lab.labslurm("verify")
