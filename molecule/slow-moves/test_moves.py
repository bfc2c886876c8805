"""A lab behind a proxy gets a second network, new names and a new controller. The tests run in order."""

import os
import re
import signal
from pathlib import Path

import pytest
from lab import wait_until
from remedies import finding, follow

from labslurm.sandbox import package_cache, state

APT_PROXY = "/etc/apt/apt.conf.d/proxy"
PASSWORD = "s3cret p@ss/word"
SETTINGS = {"directory": {"type": "managed"}, "hooks": {"post_install": [{"script": "hook.sh", "on": "controller"}]}}
SHOW = "sh -c 'echo $SLURMD_NODENAME ${NCCL_SOCKET_IFNAME-none} ${OMPI_MCA_btl_tcp_if_include-none}'"
PATIENT = "until test -e /tmp/finish; do sleep 0.5; done"


@pytest.fixture(scope="module", autouse=True)
def proxy(lab):
    """The sandbox's only way out, which apt is made to forget."""
    url = f"http://{state.load(lab.name).bridge_address}:{package_cache.PORT}"
    for host in lab.hosts():
        lab.on(host, f"sudo sed -i /Proxy/d {APT_PROXY}")
    lab.variables["LAB_PROXY"] = PASSWORD
    SETTINGS["proxy"] = {"url": url, "user": "lab", "password": {"env": "LAB_PROXY"}}
    return url


@pytest.fixture(scope="module")
def job(lab):
    return lab.start_job("-w a --gres=gpu:1", f"{PATIENT}; srun touch /tmp/finished")


def edit_inventory(lab, pattern, replacement):
    text, count = re.subn(pattern, replacement, lab.inventory.read_text(), flags=re.MULTILINE)
    assert count
    lab.inventory.write_text(text)


def test_hosts_whose_only_way_out_is_a_proxy_are_installed(lab, proxy):
    assert "name a `proxy`" in lab.labslurm("plan", status=1, http_proxy="", https_proxy="http://127.0.0.1:1")
    (lab.folder / "hook.sh").write_text("#!/bin/sh\ncd /var/tmp && apt-get -qq update && apt-get -qq download hello\n")
    lab.configure(**SETTINGS)
    output = lab.labslurm("install", "-v", XDG_STATE_HOME=str(lab.folder / "state"))
    assert f"downloads go through {proxy}" in output
    assert "passed     a,b: a job with gpu:rtx3090:1" in output
    lab.on("control", "ls /var/tmp/hello_*")
    logs = "".join(path.read_text() for path in (lab.folder / "state").rglob("*.log"))
    assert "PLAY RECAP" in logs
    assert "s3cret" not in output + logs
    assert (
        lab.on("control", "sudo sh -c 'journalctl; grep -ra . /var/lib/labslurm /etc/apt' | grep -ac s3cret", 1) == "0"
    )
    assert "No changes" in lab.labslurm("install")
    assert lab.json("doctor", LAB_PROXY="")["findings"] == []


def test_a_job_on_the_fast_network_is_pointed_at_it(lab, job):
    lab.cable_fast_network()
    lab.configure(**SETTINGS, fast_network="10.77.0.0/24")
    output = lab.labslurm("install")
    assert "on the fast network 10.77.0.0/24: a,b" in output
    assert "passed     a,b: a job's processes are pointed at the fast network" in output
    assert "No changes" in lab.labslurm("install")

    def shown(line):
        return sorted(lab.on("control", line).splitlines())

    assert shown(f"srun -Q -N2 --mem=100M {SHOW}") == ["a =fast1 10.77.0.0/24", "b =fast2 10.77.0.0/24"]
    assert shown(f"srun -Q -w b --mem=100M {SHOW}") == ["b none none"]
    assert shown(f"NCCL_SOCKET_IFNAME=own srun -Q -N2 --mem=100M {SHOW}")[1] == "b own 10.77.0.0/24"
    lab.on("control", "sbatch -Q --wait -N2 --mem=100M -o /tmp/inner", typed=f"#!/bin/sh\nsrun {SHOW}\n")
    assert lab.on("a", "sort /tmp/inner").splitlines() == ["a =fast1 10.77.0.0/24", "b =fast2 10.77.0.0/24"]


def test_a_dead_link_is_named_and_the_fast_network_is_turned_off_under_a_job(lab, job):
    lab.on("b", "sudo ip link set fast2 down")
    found = finding(lab, "fast-network-down")
    lab.on("b", "sudo ip link set fast2 up")
    follow(lab, found)
    assert lab.json("doctor")["findings"] == []
    lab.configure(**SETTINGS)
    lab.labslurm("install", "--yes")
    assert lab.on("control", f"srun -Q -N2 --mem=100M {SHOW} | sort").splitlines() == ["a none none", "b none none"]
    assert (lab.on("a", "ls /etc/slurm/task-prolog.d"), lab.job_state(job)) == ("", "RUNNING")


def test_a_node_is_renamed_and_waiting_jobs_follow_it(lab, job):
    later = "--mem=100M --begin=now+1day"
    naming, pair = lab.submit(f"{later} -w b", "true"), lab.submit(f"{later} -N2 -w b", "true")
    held = lab.submit("--mem=100M --hold --exclude=b --array=1-3", "true")
    edit_inventory(lab, r"^b ", "gpu2 ")
    lab.configure(**SETTINGS, nodes={"b": {"features": ["fast"]}})
    assert "labslurm.yml still has that name in nodes.b" in lab.labslurm("install", "--yes", status=1)
    SETTINGS.update(nodes={"gpu2": {"features": ["fast"]}})
    lab.configure(**SETTINGS)
    output = lab.labslurm("install", "--yes")
    assert "rename b to gpu2" in output
    assert "passed     gpu2: a job with gpu:rtx3090:2" in output
    assert lab.on("control", f"squeue -h -j {naming},{pair},{held} -S i -o '%D %n %x %r'").splitlines() == [
        "1 gpu2  BeginTime",
        "2 gpu2  BeginTime",
        "1  gpu2 JobHeldUser",
    ]
    lab.on("control", f"scancel {pair} {held}; sudo scontrol update JobId={naming} StartTime=now")
    wait_until(lambda: lab.job_state(naming) == "COMPLETED")
    assert "No changes" in lab.labslurm("install")
    assert lab.job_state(job) == "RUNNING"


def test_a_move_that_dies_before_the_hand_over_leaves_the_old_controller_at_work(lab, job):
    lab.labslurm("user", "add", "mia", typed="mia-pw-12345\n")
    new = f"new ansible_host={lab.hosts()['new']['address']}"
    edit_inventory(lab, r"^\[controller\]\n", f"[controller]\n{new}\n\n[login]\n")
    assert "labslurm move-controller" in lab.labslurm("install", "--yes", status=1)
    kill_after(lab, "Stopping slurmctld on control")
    wait_until(lambda: "UP" in lab.on("new", "scontrol ping", status=None))
    assert "at control is UP" in lab.on("a", "scontrol ping")
    assert lab.job_state(job) == "RUNNING"


def kill_after(lab, phase):
    with lab.spawn("move-controller", "--yes") as process:
        seen = []
        for line in process.stdout:
            seen.append(line)
            if line.startswith(f"ok   {phase}"):
                os.killpg(process.pid, signal.SIGKILL)
                return
    pytest.fail("".join(seen))


def test_the_controller_moves_while_a_job_runs_and_the_job_ends_well(lab, job):
    batch = "sudo -u mia sbatch --parsable -D /tmp -o /dev/null --mem=100M"
    waiting = lab.on("control", f"{batch} -w a -d afterok:{job} --wrap 'id -un >/tmp/ran'")
    interactive = lab.spawn("sandbox", "ssh", "control", "--", f"srun -Q -w gpu2 --mem=100M sh -c '{PATIENT}'")
    wait_until(lambda: lab.on("control", "squeue -h -w gpu2 -t running"))
    kill_after(lab, "Unpacking the backup")
    lab.on("control", "sudo systemctl start slurmctld; ! systemctl is-active slurmctld")
    assert "the move to it has not finished" in lab.labslurm("install", "--yes", status=1)
    assert "new is the controller" in lab.labslurm("move-controller")
    assert "at new is UP" in lab.on("a", "scontrol ping")
    assert (lab.job_state(job), lab.job_state(waiting)) == ("RUNNING", "PENDING")
    assert lab.on("control", "pidof slurmctld slurmdbd mariadbd slapd", status=1) == ""
    assert "No changes" in lab.labslurm("install")
    assert lab.json("doctor")["findings"] == []
    assert f"job {job} of admin" in lab.labslurm("remove-node", "control", "--yes", status=1)
    for node in "ab":
        lab.on(node, "touch /tmp/finish")
    assert interactive.wait(120) == 0, interactive.stdout.read()
    wait_until(lambda: lab.on("new", "squeue -h") == "")
    assert lab.on("a", "ls /tmp/finished; cat /tmp/ran").split() == ["/tmp/finished", "mia"]
    states = f"sacct -anXP -j 1,{job},{waiting} -o state"
    wait_until(lambda: lab.on("new", states).split() == ["COMPLETED"] * 3)


def test_the_old_controller_leaves(lab):
    lab.labslurm("remove-node", "control", "--yes")
    assert (
        lab.on(
            "control", "sudo ss -Hltn sport = :6817; sudo ls /etc/munge /etc/systemd/system | grep -e slurm -e key", 1
        )
        == ""
    )
    assert [user["name"] for user in lab.json("user", "list")["users"]] == ["mia"]


def test_a_node_gets_another_address_under_its_job(lab):
    old = lab.hosts()["b"]["address"]
    new = f"{old.rpartition('.')[0]}.99"
    batch = "sbatch --parsable -D /tmp -o /dev/null --mem=100M -w gpu2"
    job = lab.on("new", f"{batch} --wrap 'until test -e /tmp/again; do sleep 0.5; done'")
    wait_until(lambda: lab.on("new", f"squeue -h -j {job} -o %T") == "RUNNING")
    link = lab.on("b", f"ip -o -4 address show to {old}").split()[1]
    swap = f"ip address del {old}/24 dev {link}; ip address add {new}/24 dev {link}"
    lab.on("b", f"sudo systemd-run --on-active=1 --timer-property=AccuracySec=1ms sh -c '{swap}'")
    edit_inventory(lab, re.escape(old), new)
    known = Path(lab.folder / "known_hosts")
    wait_until(lambda: "Error" not in lab.labslurm("trust", "--yes", status=None))
    assert new in known.read_text()
    assert "passed     gpu2: sbatch" in follow(lab, finding(lab, "address-changed"))
    lab.on("new", "srun -Q -w gpu2 --mem=100M touch /tmp/again")
    wait_until(lambda: lab.on("new", f"squeue -h -t all -j {job} -o %T") == "COMPLETED")
    assert lab.json("doctor")["findings"] == []
