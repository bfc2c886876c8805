"""From an unpatched 22.05 to Debian's, back, and then cold to 24.11. The tests run in order."""

import base64
import hashlib
import os
import re
import signal

import pytest
from lab import wait_until

from labslurm.agent.sources import apt_source
from labslurm.sandbox import state

ACCOUNTING = {"enabled": True}
# A job that goes on starting steps, as a script with a loop of srun does.
STEPS = "until [ -e /tmp/enough ]; do [ -e /tmp/pause ] || srun --mem=50M true || exit 1; sleep 2; done"


def builds(lab, *hosts):
    """The builds that the daemons run and the commands are."""
    line = "sudo sh -c 'for p in $(pgrep -x \"slurm(d|ctld|dbd)\"); do readlink /proc/$p/exe; done'"
    line += "; readlink /usr/local/bin/sinfo; grep -aho '^exec /opt/slurm/[^ ]*' /usr/local/bin/srun | cut -c6-"
    return {path.split("/")[3] for host in hosts for path in lab.on(host, line).splitlines()}


def started(lab, host, unit):
    return float(lab.on(host, f'date +%s.%N -d "$(systemctl show {unit} --timestamp=us -P ExecMainStartTimestamp)"'))


@pytest.fixture(scope="module")
def job(lab):
    return lab.start_job("-w gpu -c1 --gres=gpu:1", STEPS)


def test_an_install_from_the_unpatched_archive(lab):
    files = apt_source("slurm-wlm", [f"{state.load(lab.name).mirrors.main} bookworm"], fetch=True)["files"]
    [archive] = [base64.b64decode(content) for name, content in files.items() if name.endswith(".orig.tar.gz")]
    (lab.folder / "slurm.tar.gz").write_bytes(archive)
    source = {"path": "slurm.tar.gz", "sha256": hashlib.sha256(archive).hexdigest()}
    lab.configure(slurm={"version": "22.05", "source": source}, accounting=ACCOUNTING)
    output = lab.labslurm("install")
    assert "CVE-2023-41914" in output
    assert "`labslurm upgrade --to 24.11 --cold`" in lab.labslurm("doctor")


def test_a_rebuild_keeps_a_running_job_and_is_rolled_back(lab, job):
    hosts = ("control", "gpu", "noisy", "away")
    [old] = builds(lab, *hosts)
    waiting = lab.submit("--hold --mem=100M")
    lab.configure(accounting=ACCOUNTING)
    assert "No changes" in lab.labslurm("install")
    output = lab.labslurm("upgrade")
    assert "The backup is /" in output
    assert "CVE-2023-" not in output
    [new] = builds(lab, *hosts)
    assert new != old
    assert started(lab, "control", "slurmdbd") < started(lab, "gpu", "slurmd")
    assert output.index("restart slurmdbd") < output.index("restart slurmctld") < output.index("restart slurmd on")
    assert "= 300 sec" in lab.on("control", "scontrol show config | grep SlurmdTimeout")
    assert "No changes" in lab.labslurm("upgrade")

    assert "lacks the fixes for CVE-2023-41914" in lab.labslurm("rollback")
    assert builds(lab, *hosts) == {old}
    assert "No changes" in lab.labslurm("install")
    assert (lab.job_state(job), lab.job_state(waiting)) == ("RUNNING", "PENDING")
    lab.on("control", f"scancel {waiting}")


def test_a_build_that_does_not_start_is_undone(lab, job):
    lab.on("gpu", "touch /tmp/pause")  # No step can start on a node whose slurmd is down.
    [old] = builds(lab, "gpu")
    [new] = set(lab.on("gpu", "ls /opt/slurm").split()) - {old}
    drop_in = f"[Service]\nExecStartPre=/bin/sh -c '! grep -q {new} /etc/systemd/system/slurmd.service'\n"
    lab.on("gpu", "sudo install -D -m 644 /dev/stdin /etc/systemd/system/slurmd.service.d/no.conf", typed=drop_in)
    assert "the cluster is as it was before" in lab.labslurm("upgrade", status=1)
    lab.on("gpu", "sudo rm /etc/systemd/system/slurmd.service.d/no.conf; sudo systemctl daemon-reload")
    assert builds(lab, "control", "gpu", "noisy") == {old}
    assert lab.job_state(job) == "RUNNING"


def test_a_jump_is_refused_with_its_hops_and_install_never_upgrades(lab):
    refusal = lab.labslurm("upgrade", "--to", "24.11", "--yes", status=1)
    assert all(text in refusal for text in ("22.05, 23.11, 24.11", "--cold", "Job ids go on", "Accounting history"))
    lab.configure(slurm={"version": "24.11"}, accounting=ACCOUNTING)
    assert "labslurm upgrade" in lab.labslurm("install", status=1)
    assert "--yes" in lab.labslurm("upgrade", "--cold", status=1)
    lab.configure(accounting=ACCOUNTING)


def test_a_cold_upgrade_gives_up_on_a_queue_that_does_not_empty(lab, job):
    output = lab.labslurm("upgrade", "--to", "24.11", "--cold", "--yes", "--wait-limit", "3", status=1)
    assert f"job {job} of admin" in output
    assert lab.on("control", "sinfo -h -o %a; srun -Q -w noisy --mem=100M sinfo --version").split()[::2] == [
        "up",
        "22.05.8",
    ]


def read_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError("".join(lines))


def test_a_cold_upgrade_lets_the_queue_end_and_is_finished_after_a_power_cut(lab, job):
    pending = lab.submit("--mem=100M --gres=gpu:2", "touch /tmp/pending-ran")
    lab.labslurm("drain", "noisy", "--reason", "loud fan")
    lab.sandbox("stop", "away")
    process = lab.spawn("upgrade", "--to", "24.11", "--cold", "--yes")
    wait_until(lambda: lab.on("control", "sinfo -h -o %a") == "drain", 300)
    assert "not available" in lab.on("control", "sbatch --wrap true", status=1)
    lab.on("gpu", "touch /tmp/enough")
    read_until(process, "Setting the old state aside")
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    lab.sandbox("reboot", "control")
    lab.on("gpu", "test -e /tmp/pending-ran")
    assert "labslurm upgrade" in lab.labslurm("install", "--yes", status=1)
    assert "upgrade to Slurm 24.11" in lab.labslurm("doctor", status=1)

    output = lab.labslurm("upgrade", "--yes")
    assert "passed     gpu: a job with gpu:rtx3090:2 opens its own and no other" in output
    assert lab.node("noisy") == "drained loud fan"
    assert lab.node("away").endswith("labslurm: behind")
    told = lab.on("control", "srun -Q --mem=100M --gres=gpu:1 sh -c 'echo $SLURM_JOB_ID; sinfo -V; nvidia-smi -L'")
    number, version, card = told.splitlines()
    assert (int(number) > int(pending), version[:11], card[:5]) == (True, "slurm 24.11", "GPU 0")
    wait_until(lambda: number in lab.on("control", "sacct -nX -o jobid").split())

    history = lab.on("control", "sudo cat /var/lib/slurmdbd-mariadb/jobs-before-24.11.txt")
    assert all("|COMPLETED|" in line for line in history.splitlines() if line.split("|")[0] in (job, pending))
    assert {job, pending} <= {line.split("|")[0] for line in history.splitlines()}
    lab.on(
        "control", "sudo ls /var/spool/slurmctld/before-24.11/job_state /var/lib/slurmdbd-mariadb/before-24.11/ibdata1"
    )


def test_afterwards_a_host_catches_up_and_nothing_goes_back_to_22_05(lab):
    lab.sandbox("start", "away")
    lab.labslurm("resume", "noisy")
    assert re.search(r"passed +away\S*: sbatch as admin", lab.labslurm("install"))
    assert "No changes" in lab.labslurm("install")
    lab.labslurm("doctor")
    assert "no downgrade" in lab.labslurm("upgrade", "--to", "22.05", "--cold", "--yes", status=1)
    assert "no downgrade" in lab.labslurm("upgrade", "--back", status=1)
    lab.configure(slurm={"settings": {"MaxArraySize": 4321}}, accounting=ACCOUNTING)
    lab.labslurm("install")
    lab.labslurm("rollback", "1", "--yes")
    assert "4321" not in lab.on("control", "scontrol show config | grep MaxArraySize")
    [build] = builds(lab, "control", "gpu", "away")
    assert build.startswith("24.11.")


def test_24_11_changes_its_key_and_is_restored_under_a_running_job(lab):
    running, waiting = lab.start_job("-w gpu --gres=gpu:1"), lab.submit("--hold --mem=100M", "true")
    lab.labslurm("rotate-key", "--yes")
    path = lab.json("backup")["path"]
    lab.on("control", "sudo systemctl stop slurmctld; echo junk | sudo tee /var/spool/slurmctld/job_state{,.old}")
    lab.labslurm("restore", path, "--on-controller", "--yes", "--wait-limit", "5")
    assert (lab.job_state(running), lab.job_state(waiting)) == ("RUNNING", "PENDING")
    lab.on("control", f"scancel {running} {waiting}")
    wait_until(lambda: lab.on("control", "squeue -h") == "")


def test_the_cold_upgrades_backup_is_the_way_back(lab, job):
    path = lab.on("control", "sudo sh -c 'ls /var/backups/labslurm/*upgrade*.tar'").splitlines()[-1]
    lab.on("control", "sudo systemctl stop slurmctld")
    lab.labslurm("restore", path, "--on-controller", "--yes", "--wait-limit", "5")
    [build] = builds(lab, "control", "gpu", "noisy", "away")
    assert build.startswith("22.05.")
    assert lab.on("control", f"sacct -nX -j {job} -o state") == "COMPLETED"
    assert len(lab.open_cards("--gres=gpu:1")) == 1
    assert "No changes" in lab.labslurm("install")
