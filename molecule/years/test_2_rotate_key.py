"""The munge key changes under running jobs."""

import base64
from pathlib import Path

from lab import wait_until

KEY = "/etc/munge/munge.key"
TIMEOUT = "scontrol show config | awk '/^SlurmdTimeout/ {print $3}'"
STUBBORN = "/run/systemd/system/munge.service.d"


def key_of(lab, host):
    return lab.on(host, f"sudo sha256sum {KEY}")


def until_file(path, then="sleep 0.3"):
    return f"while [ ! -e {path} ]; do {then}; done"


def recorded(lab, job):
    return lab.on("control", f"sacct -nX -j {job} -o state")


def test_jobs_run_start_steps_and_are_submitted_all_through_a_rotation(lab):
    for host in ("a", "control"):
        lab.on(host, f"sudo sh -c 'yes | head -c 4M >{KEY} && systemctl restart munge'")
    lab.on("control", f"sudo cp {KEY} /var/lib/labslurm/munge.key")
    old = key_of(lab, "a")
    # Side by side: a step that comes as slurmctld starts waits for two minutes, or until another step of its job ends.
    step = "srun --overlap true || touch /tmp/step-failed"
    script = f"{until_file('/tmp/rotated', f'({step}) & sleep 2')}; {step}; wait; test ! -e /tmp/step-failed"
    stepping = lab.start_job("--gres=gpu:1 -c1 --mem=400M", script)
    rotation = lab.spawn("rotate-key")
    submitted = []
    for line in rotation.stdout:
        if "Placing the new key" in line:
            submitted.append(lab.submit("--mem=100M", "true"))
        if "Putting the nodes back" in line:
            assert lab.job_state(stepping) == "RUNNING"
            lab.on("a", "touch /tmp/rotated")
        print(line, end="")
    assert rotation.wait() == 0
    assert key_of(lab, "a") == key_of(lab, "control") != old
    wait_until(lambda: not lab.on("control", f"squeue -h -j {stepping},{submitted[0]}"), 200)
    assert [lab.job_state(job) for job in (stepping, *submitted)] == ["COMPLETED"] * 2
    wait_until(lambda: [recorded(lab, job) for job in (stepping, *submitted)] == ["COMPLETED"] * 2, 60)
    assert "a new munge key" in lab.labslurm("history")
    assert lab.on("control", TIMEOUT) == "300"
    lab.labslurm("plan", "--check")


def test_the_key_is_in_no_file_of_the_administrators(lab):
    key = base64.b64decode(lab.on("control", f"sudo base64 -w0 {KEY}"))
    assert len(key) == 1024
    for file in filter(Path.is_file, [*Path.home().glob(".local/state/labslurm/logs/*"), *lab.folder.glob("*")]):
        content = file.read_bytes()
        assert key[:30] not in content
        assert base64.b64encode(key[:30]) not in content


def test_a_node_stuck_on_the_old_key_keeps_its_job_until_install_finishes_the_rotation(lab):
    job = lab.start_job("-c1", until_file("/tmp/cut-off"))
    old = key_of(lab, "control")
    assert f"job {job} of admin" in lab.labslurm("rotate-key", "--skip", "a", status=1)
    assert key_of(lab, "control") == old

    lab.on("a", f"sudo mkdir {STUBBORN} && sudo tee {STUBBORN}/stay.conf", typed="[Unit]\nRefuseManualStop=yes\n")
    lab.on("a", "sudo systemctl daemon-reload")
    assert "a: it may still have the old key" in lab.labslurm("rotate-key", status=1)
    wait_until(lambda: not lab.on("a", "pgrep -x munged || true"))
    lab.on("a", f"touch /tmp/cut-off; sudo rm -r {STUBBORN} && sudo systemctl daemon-reload")
    assert lab.on("control", TIMEOUT) == "0"
    assert "the munge key is being changed" in lab.node("a")

    new = key_of(lab, "control")
    assert "edited by hand" not in lab.labslurm("install")
    assert key_of(lab, "a") == key_of(lab, "control") == new
    wait_until(lambda: recorded(lab, job) == "COMPLETED", 60)
    assert lab.on("control", TIMEOUT) == "300"
    lab.labslurm("plan", "--check")


def test_a_node_that_is_away_catches_up(lab):
    wait_until(lambda: not lab.on("control", "squeue -h -w a"))
    assert "a is behind" in lab.labslurm("rotate-key", "--skip", "a")
    assert lab.node("a").endswith(" labslurm: behind")
    assert key_of(lab, "a") != key_of(lab, "control")
    assert "passed     a: sbatch" in lab.labslurm("install")
    assert key_of(lab, "a") == key_of(lab, "control")
    assert lab.node("a") == "idle none"
