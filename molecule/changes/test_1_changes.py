"""Years of changes, under a GPU job that cannot be requeued. The tests run in order."""

import signal
import sys

import pytest
from lab import wait_until

BIG = {"main": {"default": True}, "big": {"gpus": "rtx3090", "max_time": "1:00:00", "priority": 5}}
# labslurm, with a bug that strikes once the new configuration is in force.
FAILING_ONCE = """
from labslurm.cli.main import main
from labslurm.phases import run_test_jobs
def fail(*_, real=run_test_jobs.Verifier, **__):
    run_test_jobs.Verifier = real
    raise KeyError("planted")
run_test_jobs.Verifier = fail
main()
"""


@pytest.fixture(scope="module")
def long_job(lab):
    job = lab.start_job("-w busy --gres=gpu:rtx3090:1", "sleep 30000")
    yield job, lab.on("busy", "pgrep -fx 'sleep 30000'")
    lab.on("control", f"scancel {job}")


@pytest.fixture(autouse=True)
def the_long_job_survives(lab, long_job):
    yield
    assert (lab.job_state(long_job[0]), lab.on("busy", "pgrep -fx 'sleep 30000'")) == ("RUNNING", long_job[1])


def card(lab, slot):
    return lab.hosts()["new"]["cards"][slot]


def slurm_conf(lab, host="control"):
    return lab.on(host, "cat /etc/slurm/slurm.conf")


def test_a_new_host_that_fails_late_leaves_cluster_and_inventory_as_they_were(lab):
    before = lab.inventory.read_bytes(), slurm_conf(lab), lab.on("busy", "cat /etc/hosts")
    drop_in = "/etc/systemd/system/slurmd.service.d/refuse.conf"
    lab.on("new", f"sudo install -D /dev/stdin {drop_in}", typed="[Service]\nExecStartPre=/bin/false\n")
    error = lab.labslurm("add-node", "new", "--address", lab.hosts()["new"]["address"], status=1)
    assert "new: slurmd does not start (the cluster is as it was before)" in error
    assert (lab.inventory.read_bytes(), slurm_conf(lab), lab.on("busy", "cat /etc/hosts")) == before
    lab.on("new", f"sudo test ! -e /etc/munge/munge.key && sudo rm {drop_in} && sudo systemctl daemon-reload")
    lab.labslurm("plan", "--check")


def test_a_second_administrator_adds_a_node_without_compiling(lab, tmp_path):
    before, address = lab.inventory.read_text(), lab.hosts()["new"]["address"]
    squatter = lab.on("new", "setsid sleep 30001 >/dev/null 2>&1 & echo $!")
    lab.sandbox("gpu-process", "new", squatter)
    output = lab.labslurm("add-node", "new", "--address", address, XDG_CACHE_HOME=str(tmp_path))
    assert "ompil" not in output
    assert "passed     new: a job with gpu:rtx3090:1 opens its own and no other" in output
    assert lab.inventory.read_text().replace(f"new ansible_host={address}\n", "") == before != lab.inventory.read_text()
    assert lab.node("new") == "drained labslurm: GPUs in use outside Slurm by admin"
    lab.labslurm("facts", "--out", tmp_path / "facts")
    assert "<pid>" not in (tmp_path / "facts/new/nvidia-smi.xml").read_text()
    lab.labslurm("render", "--facts", tmp_path / "facts", "--out", tmp_path / "rendered")
    assert (tmp_path / "rendered/slurm.conf").read_text().strip() == slurm_conf(lab, "new")
    lab.on("new", f"kill {squatter}")
    lab.labslurm("install")
    assert lab.node("new") == "idle none"


def test_a_swap_with_a_screwdriver(lab):
    old = card(lab, 1)
    lab.labslurm("drain", "new", "--wait", "--reason", "new card $(reboot)")
    waiting = lab.submit("-w new --mem=100M --gres=gpu:rtx3090:2")
    lab.sandbox("stop", "new")
    lab.sandbox("gpus", "new", "rtx3090", "rtxa6000", "--minors", "1,0")
    lab.sandbox("start", "new")
    wait_until(lambda: "/dev/nvidia0 is now" in lab.on("new", "sudo journalctl -b -u slurmd"))
    assert "refresh-gres new" in lab.labslurm("resume", "new", status=1)
    plan = lab.labslurm("plan", "--check", status=3)
    assert all(entry[key] in plan for entry in (old, card(lab, 1)) for key in ("uuid", "pci_address"))
    assert "--yes" in lab.labslurm("refresh-gres", "new", status=1)
    assert "a person drained it" in lab.labslurm("refresh-gres", "new", "--yes")
    assert lab.node("new") == "drained new card $(reboot)"
    output = lab.labslurm("refresh-gres", "new", "--resume")
    assert "passed     new: a job with gpu:rtxa6000:1 opens its own and no other" in output
    assert lab.open_cards("--gres=gpu:rtxa6000:1") == ["/dev/nvidia0"]
    [seen] = lab.on("control", "srun -Q --gres=gpu:rtxa6000:1 nvidia-smi -L").splitlines()
    assert card(lab, 1)["uuid"] in seen
    assert lab.job_state(waiting) == "PENDING"
    lab.on("control", f"scancel {waiting}")


def test_minors_that_change_in_a_reboot_keep_an_undrained_node_out(lab):
    lab.sandbox("stop", "new")
    lab.sandbox("gpus", "new", "rtx3090", "rtxa6000", "--minors", "0,1")
    lab.sandbox("start", "new")
    assert "/dev/nvidia" in wait_until(lambda: "labslurm: " in (state := lab.node("new")) and state)
    lab.on("control", "srun -I1 --gres=gpu:rtxa6000:1 true", status=1)
    lab.labslurm("refresh-gres", "--yes")
    assert lab.open_cards("--gres=gpu:rtxa6000:1") == ["/dev/nvidia1"]


def test_a_refresh_waits_for_the_nodes_job_and_a_dead_run_holds_no_lock(lab):
    job = lab.start_job("-w new --gres=gpu:rtx3090:1", "until test -e /tmp/finish; do sleep 0.3; done")
    waiting = lab.submit("--mem=100M --gres=gpu:rtxa6000:1 --begin=now+1day")
    lab.sandbox("gpus", "new", "rtx3090", "t4")
    error = lab.labslurm("refresh-gres", "new", "--yes", "--wait-limit", "1", status=1)
    assert f"job {job} of admin" in error
    assert f"job {waiting} of admin (pending) asks for rtxa6000" in error
    assert lab.node("new").startswith("draining labslurm: ")
    assert lab.node("busy").startswith(("mixed", "allocated"))

    def waits(process):
        assert any("Jobs to wait for" in line for line in process.stdout)
        return process

    doomed = waits(lab.spawn("refresh-gres", "new", "--yes", PYTHONUNBUFFERED="1"))
    assert "being changed by" in lab.labslurm("install", status=1)
    doomed.send_signal(signal.SIGKILL)
    doomed.communicate()
    refresh = waits(lab.spawn("refresh-gres", "new", "--yes", PYTHONUNBUFFERED="1"))
    assert lab.job_state(job) == "RUNNING"
    lab.on("new", "touch /tmp/finish")
    output = refresh.communicate(timeout=600)[0]
    assert refresh.returncode == 0, output
    assert (lab.job_state(job), lab.job_state(waiting)) == ("COMPLETED", "PENDING")
    assert lab.open_cards("--gres=gpu:t4:1") == ["/dev/nvidia1"]
    lab.on("control", f"scancel {waiting}")


def test_no_job_can_open_an_excluded_card(lab):
    lab.configure(nodes={"new": {"exclude_gpus": [card(lab, 1)["uuid"]]}})
    lab.labslurm("install", "--yes")
    assert lab.open_cards("-w new --gres=gpu:1") == ["/dev/nvidia0"]
    assert lab.open_cards("-w new --gres=nic:1") == []
    whole_node = lab.submit("-w new --exclusive --mem=100M", 'cat /dev/nvidia1 2>&1 | grep "not permitted"')
    wait_until(lambda: lab.job_state(whole_node) == "COMPLETED")
    (lab.folder / "labslurm.yml").unlink()
    assert "no longer nodes.new.exclude_gpus" in lab.labslurm("install", status=1)
    lab.labslurm("install", "--yes")


@pytest.mark.parametrize(
    ("fault", "word"), [("mismatch", "mismatch"), ("no-driver", "driver"), ("lost", "lost"), ("mig", "MIG")]
)
def test_a_broken_driver_is_never_no_gpus(lab, fault, word):
    before = slurm_conf(lab)
    lab.sandbox("break", "new", fault)
    error = lab.labslurm("refresh-gres", "--yes", "--accept-fewer-gpus", status=1).partition("Error: ")[2]
    lab.sandbox("mend", "new")
    assert error.startswith("new: ")
    assert word in error
    assert slurm_conf(lab) == before


def test_fewer_gpus_need_words_of_their_own(lab):
    lab.sandbox("gpus", "new", "rtx3090")
    assert "--accept-fewer-gpus" in lab.labslurm("refresh-gres", "new", "--yes", status=1)
    lab.labslurm("refresh-gres", "new", "--yes", "--accept-fewer-gpus")
    assert lab.on("control", "sinfo -h -n new -o %G").removesuffix("(S:0)") == "gpu:rtx3090:1"


def test_a_setting_that_is_fatal_to_slurmctld_is_undone(lab):
    before = slurm_conf(lab)
    lab.configure(slurm={"settings": {"NoSuchKey": 1}})
    assert "NoSuchKey" in lab.labslurm("install", status=2).partition("Error: ")[2]
    lab.configure(slurm={"settings": {"SlurmSchedLogLevel": 1}})
    assert "SlurmSchedLogFile" in lab.labslurm("install", status=1).partition("Error: ")[2]
    lab.configure(slurm={"settings": {"SchedulerType": "sched/none-such"}})
    error = lab.labslurm("install", status=1).partition("Error: ")[2]
    assert "slurmctld does not start (the cluster is as it was before)" in error
    assert "sched/none-such" in error
    assert slurm_conf(lab) == slurm_conf(lab, "busy") == before
    assert lab.on("control", "srun -Q -w spare hostname") == "spare"
    lab.labslurm("install", "--no-rollback", status=1)
    assert "none-such" in slurm_conf(lab)
    assert "remove slurm.settings.SchedulerType" in lab.labslurm("rollback")
    assert slurm_conf(lab) == before
    lab.configure()


def test_a_failed_change_that_leaves_slurm_conf_alone_is_undone(lab):
    (lab.folder / "fail.sh").write_text("#!/bin/sh\nexit 1\n")
    lab.configure(logs={"forward": False}, hooks={"post_install": [{"script": "fail.sh"}]})
    assert "(the cluster is as it was before)" in lab.labslurm("install", "--yes", status=1)
    assert lab.on("busy", "systemctl is-active labslurm-logs") == "active"
    lab.configure()
    lab.labslurm("plan", "--check")


def test_a_change_that_ends_in_an_unexpected_exception_is_undone(lab):
    before = slurm_conf(lab)
    lab.configure(slurm={"settings": {"MaxArraySize": 77}})
    install = lab.spawn("-c", FAILING_ONCE, "install", program=sys.executable)
    output = install.communicate(timeout=600)[0]
    assert (install.returncode, "Traceback" in output) == (1, False)
    assert "internal error: KeyError: 'planted' (the cluster is as it was before)" in output
    assert slurm_conf(lab) == slurm_conf(lab, "busy") == before
    lab.configure()


def test_a_hand_edit_is_shown_with_the_line_that_keeps_it(lab):
    lab.on("control", "echo MaxArraySize=5000 | sudo tee -a /etc/slurm/slurm.conf")
    assert "slurm.settings: {MaxArraySize: 5000}" in lab.labslurm("plan")
    assert "5000" in slurm_conf(lab)
    lab.configure(slurm={"settings": {"MaxArraySize": 5000}})
    lab.labslurm("install")
    assert lab.on("control", "scontrol show config | grep MaxArraySize").endswith("5000")


def test_a_partition_changes_while_a_node_is_off(lab):
    lab.sandbox("stop", "spare")
    lab.configure(slurm={"settings": {"MaxArraySize": 5000}}, partitions=BIG)
    before = lab.daemon_starts("control", "busy")
    assert "spare is behind" in lab.labslurm("install")
    assert lab.daemon_starts("control", "busy") == before
    assert lab.on("control", "sinfo -h -p big -o '%N %l'") == "busy,new 1:00:00"
    lab.sandbox("start", "spare")
    assert lab.node("spare").endswith("labslurm: behind")
    lab.labslurm("install")
    assert slurm_conf(lab, "spare") == slurm_conf(lab)
    assert lab.on("control", "srun -Q -w spare hostname") == "spare"


def test_rollback_spares_a_partition_with_jobs(lab):
    history = lab.json("history")["generations"]
    assert [history[0]["command"], history[1]["changes"]] == ["install", ["added new"]]
    job = lab.submit("-p big --mem=100M --begin=now+1day")
    assert "partition big still has jobs" in lab.labslurm("rollback", "--yes", status=1)
    lab.on("control", f"scancel {job}")
    lab.labslurm("rollback", "1", "--yes", "--skip", "new")
    assert lab.on("control", "sinfo -h -o '%P %N'") == "main* busy,new,spare"
    assert lab.node("new") == "drained labslurm: behind"
    lab.configure(nodes={"new": {"features": ["nvme"]}})
    lab.labslurm("install")


def test_a_persons_drain_outlasts_install(lab):
    lab.on("control", "sudo scontrol update nodename=spare state=drain reason=fan")
    assert "No changes" in lab.labslurm("install")
    assert lab.node("spare") == "drained fan"
    assert "passed     spare: sbatch" in lab.labslurm("resume", "spare", "--reason", "new fan")
    assert lab.node("spare") == "idle none"


def test_removing_a_node_and_a_dead_one(lab):
    shunning = lab.start_job("--exclude=new -w spare")
    assert f"job {shunning} of admin (running) names it" in lab.labslurm("remove-node", "new", "--yes", status=1)
    lab.on("control", f"scancel {shunning}")
    assert "--yes" in lab.labslurm("remove-node", "new", status=1)
    lab.labslurm("remove-node", "new", "--yes")
    lab.on("new", "sudo test ! -e /etc/munge/munge.key && ! pgrep -x 'slurmd|munged'")
    lab.sandbox("stop", "spare")
    assert "keeps the munge key" in lab.labslurm("remove-node", "spare", "--yes")
    assert lab.on("control", "sinfo -h -o %N") == "busy"
    assert "new" not in lab.inventory.read_text()
    assert "spare" not in lab.inventory.read_text() + lab.on("busy", "cat /etc/hosts")
    lab.labslurm("plan", "--check")


def test_slurm_takes_settings_as_people_type_them(lab):
    for host in ("control", "busy"):
        lab.on(host, "sudo useradd -u 4201 member && sudo useradd -u 4202 outsider")
        lab.on(host, "echo 'GPU Users:x:4200:member' | sudo tee -a /etc/group")
    (lab.folder / "labslurm.yml").write_text(
        "slurm: {settings: {DefMemPerCPU: 0.25G, JobRequeue: false, PrivateData: usage,users}}\n"
        "partitions: {main: {default: true}, gpu+long: {allow_groups: [GPU Users], max_time: 48h}}\n"
    )
    lab.labslurm("install", "--yes")
    shown = lab.on("control", "scontrol show config | tr -d ' '").splitlines()
    assert {"DefMemPerCPU=256", "JobRequeue=0", "PrivateData=usage,users"} <= set(shown)
    assert lab.on("control", "sudo sinfo -h -p gpu+long -o %l") == "2-00:00:00"
    asking = "sbatch --test-only -D /tmp -p gpu+long --wrap true"
    assert "in partition gpu+long" in lab.on("control", f"sudo -u member {asking}")
    assert "group not permitted" in lab.on("control", f"sudo -u outsider {asking}", status=1)
