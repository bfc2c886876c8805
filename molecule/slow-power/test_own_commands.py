"""Power saving by the administrator's own commands, which sometimes fail. The tests run in order."""

from functools import partial

import pytest
from lab import wait_until
from remedies import finding, follow

KEY = "sudo sha256sum /etc/munge/munge.key"


@pytest.fixture(scope="module")
def settings(strip):
    times = {"idle_minutes": 0.1, "shutdown_minutes": 1, "boot_minutes": 1}
    return {
        "power_saving": {**times, "method": "commands", "commands": strip.commands},
        "accounting": {"enabled": True},
        "directory": {"type": "managed"},
    }


def await_state(lab, node, flag):
    wait_until(lambda: flag in lab.on("control", f"scontrol show node {node} | grep ' State='"), 200, pause=1)


def test_a_job_runs_on_a_node_whose_shutdown_failed(lab, strip, settings):
    strip.broken.add("a.off")
    lab.configure(**settings)
    lab.labslurm("install")
    await_state(lab, "a", "+POWERING_DOWN")
    job = lab.submit("-w a --mem=100M --gres=gpu:1", "true")
    wait_until(lambda: lab.job_state(job) == "CONFIGURING" or lab.job_state(job) == "COMPLETED", 200)
    strip.broken.clear()
    wait_until(lambda: lab.job_state(job) == "COMPLETED")


def test_the_commands_power_a_node_off_and_wake_it(lab, strip):
    await_state(lab, "b", "+POWERED_DOWN")
    assert not strip.is_on("b")
    assert lab.on("control", "timeout 120 srun --quiet -w b --mem=100M hostname") == "b"


def test_a_command_that_fails_is_reported_until_it_next_succeeds(lab):
    lab.as_root("control", "mv /opt/strip /opt/unplugged")
    # Each look of doctor's is a login, which keeps a node on.
    failures = partial(lab.on, "control", "ls /var/lib/labslurm-power")
    wait_until(failures, 200)
    found = finding(lab, "power-failed")
    assert "No such file or directory" in follow(lab, found, host="control")
    lab.as_root("control", "mv /opt/unplugged /opt/strip")
    assert sorted(lab.on("control", "timeout 400 srun --quiet -N2 --mem=100M hostname").split()) == ["a", "b"]
    # A node that was left on needs no waking, so its next command is the next shutdown.
    wait_until(lambda: not failures(), 200)
    assert "power-failed" not in [it["id"] for it in lab.json("doctor", status=None)["findings"]]


@pytest.mark.parametrize(
    ("use", "said"),
    [("--uid admin sleep 3000", "(sleep) of uid 1000"), ("systemd-inhibit sleep 3000", "inhibits a shutdown")],
)
def test_the_command_cuts_no_power_while_the_node_is_in_use(lab, strip, use, said):
    def reasons():
        return lab.on("b", "sudo journalctl -b -o cat -t labslurm-power | grep '^staying on'; true")

    job = lab.submit("-w b --mem=100M")
    wait_until(lambda: lab.job_state(job) == "RUNNING", 200)
    lab.on("b", f"sudo systemd-run --collect --unit work {use}")
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.node("b").startswith("idle"))
    # Watched from the controller, as a login would itself keep the node on.
    answered = "sudo journalctl -o cat -t labslurm-power | grep -c '^b: power off'; true"
    before = lab.on("control", answered)
    lab.on("control", "sudo scontrol update NodeName=b State=POWER_DOWN")
    wait_until(lambda: lab.on("control", answered) != before, pause=1)
    assert strip.is_on("b")
    assert said in reasons()
    lab.on("b", "sudo systemctl stop work")


def test_a_node_that_does_not_wake_is_reported_and_its_job_waits(lab, strip, settings):
    strip.broken.add("a.on")
    await_state(lab, "a", "+POWERED_DOWN")
    job = lab.on("control", "sbatch --parsable -D /tmp -o /dev/null --mem=100M --gres=gpu:1 --wrap true")
    await_state(lab, "a", "State=DOWN")
    wait_until(lambda: lab.job_state(job) == "PENDING")
    findings = lab.json("doctor", status=1)["findings"]
    assert ("wake-failed", ["a"]) in [(finding["id"], finding["hosts"]) for finding in findings]

    lab.configure(**settings, slurm={"settings": {"MaxArraySize": 4321}})
    await_state(lab, "b", "+POWERED_DOWN")
    assert lab.json("plan", status=None)["behind"] == ["a"]
    output = lab.labslurm("install")
    assert "drain a (labslurm: behind)" in output
    assert "Warning: a is behind" in output
    assert "Waking b" in output
    strip.broken.clear()
    lab.sandbox("start", "a")
    wait_until(lambda: lab.node("a") == "drained labslurm: behind")
    lab.labslurm("install")
    lab.on("a", "grep -x MaxArraySize=4321 /etc/slurm/slurm.conf")
    wait_until(lambda: lab.job_state(job) == "COMPLETED", 240)


def test_a_persons_drain_keeps_its_reason_when_the_node_is_switched_on_by_hand(lab):
    reason = "Kim's fan [left] $(is) loud"
    await_state(lab, "b", "+POWERED_DOWN")
    lab.labslurm("drain", "b", "--reason", reason)
    lab.sandbox("start", "b")
    wait_until(lambda: lab.node("b").startswith(f"drained {reason}"))
    lab.labslurm("install")
    assert lab.node("b").startswith(f"drained {reason}")
    lab.labslurm("resume", "b")


def test_a_new_key_reaches_a_sleeping_node(lab):
    await_state(lab, "b", "+POWERED_DOWN")
    old = lab.on("control", KEY)
    assert "passed     a,b,control: munge refuses the old key" in lab.labslurm("rotate-key", "--yes")
    assert lab.on("b", KEY) == lab.on("control", KEY) != old


def test_uninstall_wakes_the_nodes_and_deletes_the_data_when_told(lab, strip):
    lab.labslurm("user", "add", "kim", typed="kim-pw-12345\n")
    await_state(lab, "b", "+POWERED_DOWN")
    lab.labslurm("uninstall", "--cluster", "lab", "--delete-state", "--delete-directory")
    for node in ("a", "b"):
        assert lab.on(node, "systemctl list-units --all --no-legend 'labslurm*'") == ""
    data = "/var/spool/slurmctld /var/lib/slurmdbd-mariadb /var/lib/ldap/labslurm /etc/labslurm-power"
    assert lab.on("control", f"sudo ls -d {data} 2>/dev/null; true") == ""
    lab.on("control", "sudo test -d /home/kim")


def test_a_cluster_of_another_name_starts_empty(lab):
    lab.configure(cluster="second", accounting={"enabled": True}, directory={"type": "managed"})
    assert "passed     a: accounting records a job" in lab.labslurm("install")
    assert lab.json("user", "list")["users"] == []
    lab.labslurm("uninstall", "--cluster", "second")
    lab.configure(cluster="third", accounting={"enabled": True})
    assert "passed     a: accounting records a job" in lab.labslurm("install", "--yes")
    assert lab.on("control", "sacctmgr -nP list cluster format=cluster") == "third"
