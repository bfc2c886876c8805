"""One command takes bare hosts to a cluster that runs GPU jobs. The tests run in order."""

import base64
import re
from pathlib import Path

import pytest
import testinfra
from lab import wait_until

HOSTS = ("control", "compute0", "compute1", "compute2")


@pytest.fixture(scope="module", autouse=True)
def installed(lab):
    return lab.labslurm("install", "--inventory", "hosts.ini", "-v")


def test_the_summary_shows_proofs_nodes_and_a_build_with_no_known_vulnerability(installed):
    assert "passed     compute[0-2]: srun from control as admin" in installed
    assert re.search(r"compute\[0-1\] .* 2 x rtx3090 +main +idle", installed)
    assert "srun --gres=gpu:rtx3090:1 nvidia-smi" in installed
    assert "runs Slurm 24.11." in installed
    assert "CVE-" not in installed
    assert "Warning" not in installed


def test_doctor_is_clean(lab):
    assert lab.json("doctor")["findings"] == []


@pytest.mark.parametrize("name", HOSTS)
def test_accounts_key_names_and_units(lab, name):
    options = {"ssh_identity_file": f"{lab.folder}/id_ed25519", "sudo": True}
    extra = f"-o UserKnownHostsFile={lab.folder}/known_hosts"
    host = testinfra.get_host(f"ssh://admin@{lab.hosts()[name]['address']}", ssh_extra_args=extra, **options)
    assert [(host.user(user).uid, host.user(user).gid) for user in ("munge", "slurm")] == [(991, 991), (990, 990)]
    assert (host.file("/etc/munge/munge.key").user, host.file("/etc/munge/munge.key").mode) == ("munge", 0o400)
    assert host.service("slurmctld" if name == "control" else "slurmd").is_enabled
    for other, facts in lab.hosts().items():
        assert host.check_output(f"getent hosts {other}").split()[0] == facts["address"]
    assert host.check_output("readlink -f /usr/local/bin/sinfo").startswith("/opt/slurm/24.11.")
    assert host.file("/usr/local/share/man/man1/sbatch.1").size > 0
    assert not host.package("python3-apt").is_installed
    assert ("local stratum 10" if name == "control" else "iburst") in host.check_output("chronyd -p")


def test_the_munge_key_is_nowhere_on_this_machine(lab, installed):
    key = lab.on("control", "sudo base64 -w0 /etc/munge/munge.key")
    paths = [*Path.home().glob(".cache/labslurm/*"), *Path.home().glob(".local/state/labslurm/logs/*")]
    files = [path for path in paths if path.is_file()]  # Another run may be downloading into a folder there.
    assert files
    for content in (installed.encode(), *(file.read_bytes() for file in files)):
        assert key[:40].encode() not in content
        assert base64.b64decode(key)[:30] not in content


def test_a_gpu_job_opens_its_own_card_and_no_other(lab):
    output = lab.on("control", "srun --gres=gpu:rtx3090:1 cat /dev/nvidia0 /dev/nvidia1", status=1)
    assert output.count("Operation not permitted") == 1
    assert output.count("No such device or address") == 1
    assert lab.open_cards("-w compute0") == []


def test_a_job_that_outgrows_its_memory_is_killed(lab):
    grow = "python3 -c 'len(b\"x\" * 300 * 2**20)'"
    lab.on("control", f"srun --mem=500M {grow}")
    assert "oom_kill" in lab.on("control", f"srun --mem=100M {grow} || true")


def test_jobs_that_name_only_a_gpu_share_a_node_fairly(lab):
    jobs = [lab.submit("-w compute0 --gres=gpu:1") for _ in range(2)]
    wait_until(lambda: all(lab.job_state(job) == "RUNNING" for job in jobs))
    node = dict(re.findall(r"(\w+)=(\d+)", lab.on("control", "scontrol show node compute0")))
    assert int(node["AllocMem"]) > 0.7 * int(node["RealMemory"])
    proofs = lab.json("verify")["proofs"]
    gpu_results = {(tuple(proof["hosts"]), proof["result"]) for proof in proofs if "rtx3090" in proof["claim"]}
    assert (("compute0",), "passed") not in gpu_results
    assert (("compute1",), "passed") in gpu_results
    assert any(proof["result"] == "not tested" and "compute0" in proof["hosts"] for proof in proofs)
    lab.on("control", f"scancel {' '.join(jobs)}")


def test_pmix_loads_and_the_daemons_log_no_name_errors(lab):
    assert len(lab.on("control", "srun --quiet --mpi=pmix -N3 hostname").split()) == 3
    assert "Lookup failed" not in lab.on("control", "sudo cat /var/log/slurm/slurmctld.log")


def test_logs_rotate_without_a_restart(lab):
    before = lab.daemon_starts("control")
    lab.on("control", "sudo logrotate --force /etc/logrotate.d/slurmctld && srun true")
    assert "_slurm_rpc_allocate_resources" in lab.on("control", "sudo cat /var/log/slurm/slurmctld.log")
    assert lab.daemon_starts("control") == before


def test_a_second_run_changes_restarts_and_submits_nothing(lab):
    before, last_job = lab.daemon_starts(*HOSTS), int(lab.on("control", "srun printenv SLURM_JOB_ID"))
    assert "No changes" in lab.labslurm("install")
    assert int(lab.on("control", "srun printenv SLURM_JOB_ID")) == last_job + 1
    assert lab.daemon_starts(*HOSTS) == before


def test_every_role_is_idempotent(lab):
    before = lab.daemon_starts(*HOSTS)
    output = lab.labslurm("install", "--full", "-v")
    assert "ok: [compute0]" in output
    # In a container systemd declines to start chrony, so Ansible tries again each time.
    changed = re.findall(r"TASK \[(.*?)\] \*+\n(?:ok: .*\n)*changed", output)
    assert set(changed) <= {"time_sync : Run the time service"}
    assert lab.daemon_starts(*HOSTS) == before


def test_the_cluster_comes_back_by_itself_after_a_reboot(lab):
    lab.sandbox("reboot")
    assert "RTX 3090" in lab.on("control", "timeout 120 srun -N2 --gres=gpu:rtx3090:2 nvidia-smi -L")
    assert "No changes" in lab.labslurm("install")


def test_a_dead_cluster_fails_verify_and_install_mends_it(lab):
    lab.on("control", "sudo systemctl stop slurmctld")
    lab.on("compute1", "sudo systemctl disable --now slurmd && sudo rm /usr/local/bin/srun /etc/munge/munge.key")
    assert "slurmctld does not answer" in lab.labslurm("verify", status=1)
    assert "passed     compute1: sbatch" in lab.labslurm("install")
    assert "failed" not in lab.labslurm("verify")
