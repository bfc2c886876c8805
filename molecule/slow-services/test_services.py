"""Hooks, forwarded logs, accounting and power saving, turned on and off on one cluster. The tests run in order."""

import re
from pathlib import Path

import pytest
import yaml
from lab import wait_until
from remedies import finding

from labslurm.sandbox import power, state

ODD = "a $(b) {{ c }}"
NOTE = '#!/bin/sh\nprintf "%s|" "$@" "$(command -v sinfo)" >>/root/hooks; echo "said $1"\n'
SINFO = "/usr/local/bin/sinfo"
STORE = "/var/log/labslurm-hosts"
NO_DATABASE = {"enabled": False}
GPU = "-c1 --mem=100M --gres=gpu:1"


def change(lab, **settings):
    """Keep the settings of the tests before. None takes a key out."""
    path = lab.folder / "labslurm.yml"
    merged = {**(yaml.safe_load(path.read_text()) if path.exists() else {}), **settings}
    lab.configure(**{key: value for key, value in merged.items() if value is not None})


def hooks(*post):
    return {"pre_install": [{"script": "note.sh", "args": ["pre"]}], "post_install": list(post)}


NOTING = {"script": "note.sh", "on": "compute", "args": [ODD, ""]}


def assert_kept_secret(lab, secret, *printed):
    logs = [path.read_text(errors="replace") for path in Path.home().glob(".local/state/labslurm/logs/*")]
    on_host = lab.on("control", "sudo journalctl -o json; sudo cat /var/lib/labslurm/record.json; ps -eo args")
    assert logs
    assert not any(secret in text for text in (*logs, on_host, *printed))


def test_a_failing_hook_stops_the_install_and_keeps_new_nodes_out_of_service(lab):
    (lab.folder / "note.sh").write_text(NOTE)
    (lab.folder / "slow.sh").write_text("#!/bin/sh\nseq 50; [ $LABSLURM_HOST = a ] && exit 3; sleep 600\n")
    lab.configure(
        accounting=NO_DATABASE, hooks=hooks(NOTING, {"script": "slow.sh", "on": "partition:main", "timeout_seconds": 5})
    )
    output = lab.labslurm("install", status=1)
    assert re.search(r"49\s+50\s+slow.sh failed with exit code 3", output)
    assert "slow.sh was stopped at its time limit of 5 s" in output
    assert lab.on("b", "pgrep -x sleep", status=1) == ""
    assert [lab.node(name).split()[0] for name in "ab"] == ["drained", "drained"]


def test_a_hook_runs_once_with_its_arguments_intact(lab):
    change(lab, hooks=hooks(NOTING))
    assert "passed     a,b,control: its hooks have run" in lab.labslurm("install")
    assert lab.on("a", "sudo cat /root/hooks") == f"pre||{ODD}||{SINFO}|"
    assert lab.on("control", "sudo cat /root/hooks") == "pre||"
    assert f"said {ODD}" in lab.on("b", "sudo journalctl -t labslurm-hook")


def test_a_flood_of_log_lines_stays_within_its_share_and_pushes_out_no_other(lab):
    def kept(pattern):
        return lab.on("control", f"sudo grep -rlE '{pattern}' {STORE} | cut -d/ -f5 | sort -u").split()

    change(lab, logs={"max_mb": 2})
    lab.labslurm("install")
    lab.on("a", "logger -t labslurm-hook from-a-user; srun -w a --mem=100M logger -t slurmd from-a-user")
    direct = f"echo 'none 2025-01-01T00:00:00Z slurmd: from-a-user' >/dev/tcp/{lab.hosts()['control']['address']}/6816"
    lab.on("a", direct)
    for host in "ab":
        lab.on(host, "sudo logger -t labslurm-hook before-the-flood")
    wait_until(lambda: kept("before-the-flood") == ["a", "b"], pause=1)
    lab.on("a", "{ seq -f '%01000g' 4000; echo end-of-the-flood; } | sudo tee -a /var/log/munge/munged.log >/dev/null")
    wait_until(lambda: kept("end-of-the-flood") == ["a"], pause=1)
    assert 2**19 < int(lab.on("control", f"sudo sh -c 'cat {STORE}/a/*' | wc -c")) <= 2**20
    assert (kept("before-the-flood"), kept("from-a-user")) == (["a", "b"], [])


@pytest.fixture(scope="module")
def saving(lab, bmcs):
    (lab.folder / "bmc.password").write_text(bmcs.password + "\n")
    return {
        "idle_minutes": 0.1,
        "ipmi": {"user": bmcs.user, "password": {"file": "bmc.password"}, "cipher_suite": 3},
        "bmcs": {node: {"address": f"127.0.0.1:{port}"} for node, port in bmcs.ports.items()},
    }


def test_accounting_and_power_saving_are_turned_on_beside_a_running_and_a_waiting_job(lab, bmcs, saving):
    lab.on("a", "sudo systemd-run --unit forgotten --uid admin sleep 3000")
    lab.on("a", "sudo systemd-run --unit training sleep 3001")
    lab.sandbox("gpu-process", "a", lab.on("a", "systemctl show --value -p MainPID training"))
    lab.on("control", "sudo useradd early")
    running = lab.start_job("-w b -c1")
    waiting = lab.on("control", f"sudo -u early sbatch --parsable -H -D /tmp -o /dev/null {GPU} --wrap 'sleep 3000'")
    change(lab, accounting={"enabled": True, "max_gpus_per_user": 1}, power_saving=saving)
    output = lab.labslurm("install")
    assert "drain" not in output
    assert "passed     a,b: its BMC answers the controller" in output
    assert_kept_secret(lab, bmcs.password, output)
    assert_kept_secret(lab, lab.on("control", "sudo cat /var/lib/labslurm/slurmdbd.password"), output)
    assert (lab.job_state(running), lab.job_state(waiting)) == ("RUNNING", "PENDING")
    lab.on("control", f"sudo scontrol release {waiting}")
    wait_until(lambda: lab.job_state(waiting) == "RUNNING")
    assert "gres/gpu=1" in lab.on("control", f"scontrol show job {waiting}")
    lab.on("control", f"sudo scancel {waiting}")
    listening = lab.on("control", "sudo ss -Hltnp")
    assert "mariadb" not in listening
    assert f"{lab.hosts()['control']['address']}:6819" in listening


def test_a_new_user_submits_at_once_and_is_held_to_one_gpu(lab):
    for host in ("control", "a"):
        lab.on(host, "sudo useradd --badname -u 2001 New.user")
    submit = "sudo setpriv --reuid 2001 --regid 100 --clear-groups sbatch --parsable -D /tmp -o /dev/null"
    first, second = (lab.on("control", f"{submit} {GPU} --wrap 'sleep 3000'") for _ in range(2))
    wait_until(lambda: lab.job_state(first) == "RUNNING")
    wait_until(lambda: lab.on("control", f"squeue -h -j {second} -o %r") == "QOSMaxGRESPerUser")
    assert "QOSMaxGRESPerUser" in lab.on("control", f"{submit} --gres=gpu:rtx3090:2 --wrap true", status=1)
    assert "Invalid qos" in lab.on("control", f"{submit} --qos=labslurm-verify --wrap true", status=1)

    def used():
        rows = lab.json("usage", "--by", "user,gpu")["rows"]
        return [row for row in rows if row["user"] == "New.user" and row["gpu_hours"] > 0]

    [row] = wait_until(used, pause=2)
    assert (row["gpu"], row["jobs"]) == ("rtx3090", 1)
    assert re.search(r"New.user +1 ", lab.labslurm("usage"))
    assert "billing=17" in lab.on("control", f"scontrol show job {first}")
    lab.on("control", f"sudo scancel {second} {first}")
    wait_until(lambda: lab.node("a").startswith("idle"))


def is_asleep(lab, bmcs, node):
    return not bmcs.is_on(node) and "+POWERED_DOWN" in lab.on("control", f"scontrol show node {node}")


def kept_on_by(lab, node):
    """Read from outside, as a login would itself keep the node on."""
    sandbox = state.load(lab.name)
    note = power.live_root(sandbox, sandbox.host(node)) / "run/labslurm-idle"
    return note.read_text() if note.exists() else ""


def test_a_node_stays_on_for_a_job_a_users_process_an_inhibitor_or_a_gpu_process(lab):
    wait_until(lambda: "(sleep) of uid 1000" in kept_on_by(lab, "a"))
    lab.on("a", "sudo systemd-run --unit backup systemd-inhibit --who=backup sleep 3000; sudo systemctl stop forgotten")
    wait_until(lambda: "backup inhibits a shutdown" in kept_on_by(lab, "a"))
    lab.on("a", "sudo systemctl stop backup")
    wait_until(lambda: "computes on a GPU" in kept_on_by(lab, "a"))
    assert lab.on("control", "squeue -h -w b -o %T") == "RUNNING"


def test_an_idle_node_powers_off_and_is_no_fault(lab, bmcs):
    lab.on("control", "scancel --me")
    wait_until(lambda: is_asleep(lab, bmcs, "b"), pause=1)
    output = lab.labslurm("install")
    assert "No changes" in output
    [warning] = [line for line in output.splitlines() if line.startswith("Warning")]
    assert "local users are missing" in warning  # `early`, who is on the controller alone
    assert (bmcs.is_on("a"), bmcs.is_on("b")) == (True, False)


def test_verify_passes_under_the_limit_and_leaves_its_user_held_to_it(lab):
    output = lab.labslurm("verify")
    assert re.search(r"not tested +b: runs jobs.*powered off", output)
    assert "passed     a: a job with gpu:rtx3090:2 opens" in output
    assert "passed     a: accounting records a job and its GPU" in output
    assert "passed     control: a job with 2 GPUs is refused" in output
    assert "Invalid qos" in lab.on("control", "sbatch --qos=labslurm-verify --wrap true", status=1)


def test_doctor_names_a_bmc_that_hangs(lab):
    lab.on("control", "sudo systemctl kill -s STOP bmc-a")
    found = finding(lab, "bmc-silent")
    lab.on("control", "sudo systemctl kill -s CONT bmc-a")
    assert found["hosts"] == ["a"]
    assert "bmc-silent" not in [it["id"] for it in lab.json("doctor", status=None)["findings"]]


def test_a_job_wakes_it(lab, bmcs):
    assert lab.on("control", "timeout 240 srun --quiet -w b --mem=100M hostname") == "b"
    wait_until(lambda: is_asleep(lab, bmcs, "b"), pause=1)


def test_a_drain_spares_the_job_that_is_waking_the_node(lab, bmcs):
    with bmcs.stuck_in_firmware:
        job = lab.submit("-w b --mem=100M", "true")
        wait_until(lambda: lab.job_state(job) == "CONFIGURING")
        drain = lab.spawn("drain", "b", "--wait")
        assert any("Waiting for b to boot" in line for line in drain.stdout)
    output = drain.communicate()[0]
    assert drain.returncode == 0, output
    assert lab.job_state(job) == "COMPLETED"
    wait_until(lambda: lab.node("b").startswith("drained "))
    lab.labslurm("resume", "b")
    wait_until(lambda: is_asleep(lab, bmcs, "b"), pause=1)


def test_all_are_turned_off_beside_two_jobs_and_a_sleeping_node(lab):
    running, waiting = lab.start_job(GPU), lab.submit(f"-H {GPU}", "true")
    lab.configure(accounting=NO_DATABASE)
    assert "first wakes b" in lab.labslurm("install", "--yes")
    assert lab.on("b", "grep -c -e Suspend -e Accounting /etc/slurm/slurm.conf", status=1) == "0"
    assert lab.node("b").startswith("idle")
    assert lab.job_state(running) == "RUNNING"
    lab.on("control", f"scontrol release {waiting}")
    wait_until(lambda: lab.job_state(waiting) == "COMPLETED")
    assert lab.on("control", "pgrep slurmdbd; pgrep mariadbd", status=1) == ""
    lab.on("control", "test -L /usr/local/bin/sbatch -a ! -e /etc/labslurm-power")
    lab.on("control", "sudo test -d /var/lib/slurmdbd-mariadb/data/slurm_acct_db")
    assert lab.on("b", "systemctl list-units --no-legend 'labslurm-idle*' 'labslurm-enrol*'") == ""
    assert "No changes" in lab.labslurm("install")
