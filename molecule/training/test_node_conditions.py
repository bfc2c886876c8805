"""What a job can count on at its node: its limits, its shared memory, and cards that CUDA can use."""

import subprocess

import pytest
from lab import wait_until

CHECK = "/usr/local/libexec/labslurm/check-health"
SWEEP = "sudo systemctl start labslurm-sweep-ipc.service"
UID = 1717
AS_IVY = "cd /tmp; sudo -u ivy"
LEFT = "ls /dev/shm | grep ivy; ipcs -m -s | grep -c ivy; true"
FABRIC_MANAGER = "/etc/systemd/system/nvidia-fabricmanager.service"


@pytest.fixture
def ivy(lab):
    """A user whom none of the test's own logins keep logged in."""
    for host in ("control", "a"):
        lab.on(host, f"sudo useradd -m -u {UID} ivy && sudo cp -r .ssh ~ivy && sudo chown -R ivy: ~ivy")
    yield
    lab.on("control", "sudo scancel -u ivy")
    for host in ("control", "a"):
        wait_until(lambda host=host: "gone" in lab.on(host, "sudo userdel -r ivy && echo gone", status=None))


@pytest.fixture
def fixed(lab):
    yield
    lab.on("control", "scancel --me")
    lab.sandbox("mend", "a")
    check_health(lab)
    wait_until(lambda: lab.node("a").startswith("idle "))


def check_health(lab):
    # The pipe is open for as long as the check's child, which asks Slurm, lives.
    return lab.on("a", f"sudo sh -c '{CHECK} 3>&1 | cat'")


def faults(lab):
    found = lab.json("doctor", status=None)["findings"]
    return [(finding["id"], *finding["hosts"]) for finding in found if finding["severity"] == "fault"]


def test_a_job_has_the_nodes_limits_and_only_cudas_variable(lab):
    show = "ulimit -n; ulimit -l; ulimit -t; ulimit -s; env | grep -E 'VISIBLE_DEV|ZE_AFF|DEVICE_ORD'"
    low = "ulimit -Sn 1024; ulimit -Sl 64; ulimit -St 600; ulimit -Ss 9000"
    said = lab.on("control", f'{low}; srun -Q -I60 -w a --mem=100M --gres=gpu:1 sh -c "{show}"').split()
    slurmd = "sudo prlimit --noheadings --output=HARD --nofile --memlock --pid $(systemctl show -P MainPID slurmd)"
    files, memlock = lab.on("a", slurmd).split()
    memlock = str(int(memlock) // 1024) if memlock.isdigit() else memlock
    assert said == [files, memlock, "unlimited", "9000", "CUDA_VISIBLE_DEVICES=0"]
    assert "600 sec" in lab.on("control", "scontrol show config | grep UnkillableStepTimeout")


def test_shared_memory_outlives_a_logout_and_goes_after_a_killed_job(lab, ivy):
    script = "ipcmk -M 4096; ipcmk -S 1; mkdir /dev/shm/ivy; echo batch >/dev/shm/ivy/0; sleep 3000"
    job = lab.on("control", f"{AS_IVY} sbatch --parsable -w a --mem=100M -o /dev/null --wrap '{script}'")
    wait_until(lambda: lab.on("a", LEFT).split() == ["ivy", "2"])
    options = ("-F/dev/null", f"-i{lab.folder}/id_ed25519", f"-oUserKnownHostsFile={lab.folder}/known_hosts")
    login = ["ssh", *options, "-oBatchMode=yes", f"ivy@{lab.hosts()['a']['address']}", f"test -d /run/user/{UID}"]
    subprocess.run(login, check=True, stdin=subprocess.DEVNULL)
    wait_until(lambda: "ivy" not in lab.on("a", "loginctl list-users"), pause=2)
    assert lab.on("a", f"{SWEEP}; {LEFT}").split() == ["ivy", "2"]
    lab.on("control", f"sudo scancel --full --signal=KILL {job}")
    wait_until(lambda: lab.on("a", f"{SWEEP}; {LEFT}") == "0")
    assert "removed '/dev/shm/ivy'" in lab.on("a", "sudo journalctl -u labslurm-sweep-ipc")
    assert lab.on("a", "systemctl is-active labslurm-sweep-ipc.timer") == "active"


def test_an_unfit_card_drains_its_node_and_noise_does_not(lab, fixed):
    job = lab.start_job("-w a --gres=gpu:1")
    unfit = {"reset": "requires a reset", "recovery": "action Reset", "remap": "remap", "no-uvm": "uvm", "ecc": "ECC"}
    for fault, words in unfit.items():
        lab.sandbox("break", "a", fault)
        assert words in check_health(lab)
        assert lab.node("a").startswith("draining labslurm: GPU check: ")
    assert faults(lab) == [("gpu-unhealthy", "a")]
    lab.sandbox("break", "a", "noise")
    assert check_health(lab) == ""
    assert (lab.node("a").startswith("drain"), lab.job_state(job)) == (False, "RUNNING")
    lab.sandbox("break", "a", "ecc")
    check_health(lab)
    assert lab.node("a").startswith("draining")
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.node("a").startswith("drained"))
    lab.sandbox("break", "a", "noise")
    check_health(lab)
    wait_until(lambda: lab.node("a").startswith("idle "))
    assert "passed     a,b: a job with gpu:rtx3090:2" in lab.labslurm("verify")


def test_slurmd_readies_the_driver_and_doctor_names_what_is_left(lab, fixed):
    lab.sandbox("break", "a", "nvswitch")
    assert "NVSwitch" in check_health(lab)
    lab.on("a", f"sudo tee {FABRIC_MANAGER}", typed="[Service]\nExecStart=sleep infinity\n")
    override, reread = "/etc/systemd/logind.conf.d/zzz.conf", "sudo systemctl kill -s HUP systemd-logind"
    lab.on("b", f"sudo tee {override} && {reread} && sudo chmod g+w /var", typed="[Login]\nRemoveIPC=yes\n")
    try:
        assert faults(lab) == [("gpu-no-fabric-manager", "a"), ("logind-removes-ipc", "b"), ("munge-permissions", "b")]
        # As after a boot.
        lab.on("a", "sudo rm /dev/nvidia-uvm* && sudo systemctl restart slurmd && test -c /dev/nvidia-uvm")
        assert lab.on("a", "systemctl is-active nvidia-fabricmanager") == "active"
        wait_until(lambda: lab.node("a").startswith("idle "))
    finally:
        lab.on("b", f"sudo rm {override} && {reread} && sudo chmod g-w /var")
        lab.on("a", f"sudo systemctl stop nvidia-fabricmanager; sudo rm {FABRIC_MANAGER}")
