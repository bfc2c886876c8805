"""status, ssh and logs. The tests run in order."""

import subprocess

from lab import wait_until

STORE = "/var/log/labslurm-hosts"
SEND = """python3 <<END
import socket
socket.create_connection(("{}", 6816), 5, {}).send(b"<30>Jan 1 00:00:00 gpu x: {}\\n")
END
"""


def test_ssh(lab, clinic):
    assert lab.labslurm("ssh", "--", "hostname") == "control"
    assert lab.labslurm("ssh", "gpu", "--", "sh", "-c", 'echo "$0"; exit 7', "a  $b", status=7) == "a  $b"
    assert "is not a host" in lab.labslurm("ssh", "hostname", status=2)


def test_status_metrics_and_a_jobs_lines(lab, clinic):
    job, held = lab.start_job("--gres=gpu:1"), lab.submit("--hold")
    screen = lab.labslurm("status", COLUMNS="80", stderr=subprocess.PIPE)
    assert "1/2\N{NO-BREAK SPACE}rtx3090" in screen
    assert "Jobs: 1 running, 1 pending" in screen
    assert lab.json("status")["totals"]["gpus"] == {"rtx3090": {"used": 1, "total": 2}}
    clinic.root("control", "scontrol update NodeName=cpu State=DRAIN Reason=fans")
    metrics = lab.labslurm("status", "--prometheus", stderr=subprocess.PIPE) + "\n"
    assert 'labslurm_gpus_allocated{node="gpu",type="rtx3090"} 1\n' in metrics
    assert 'labslurm_finding{id="node-drained",severity="warning",host="cpu"} 1\n' in metrics
    lab.on("cpu", "apt-get -q download prometheus && dpkg --fsys-tarfile prometheus_*.deb | tar x ./usr/bin/promtool")
    assert lab.on("cpu", "usr/bin/promtool check metrics", typed=metrics) == ""
    clinic.root("control", f"scancel {job} {held}; scontrol update NodeName=cpu State=UNDRAIN")
    lines = lab.json("logs", "--job", job, "--since", "10m")
    assert {line["host"] for line in lines} == {"control", "gpu"}
    assert all(job in line["text"] for line in lines)
    assert [line["time"] for line in lines] == sorted(line["time"] for line in lines)


def test_the_controller_keeps_only_the_clusters_logs_from_its_own_hosts(lab, clinic):
    control = lab.hosts()["control"]["address"]
    clinic.root("control", SEND.format(control, "('127.0.0.9', 0)", "stranger"))
    clinic.root("cpu", "logger -t mail private-matter; " + SEND.format(control, None, "claims-to-be-gpu"))
    clinic.root("cpu", "logger -t labslurm-hook hook-marker")
    wait_until(lambda: "hook-marker" in clinic.root("control", f"cat {STORE}/cpu/*"), pause=1)
    assert "private-matter" in clinic.root("cpu", "cat /var/log/syslog")
    assert clinic.root("control", f"grep -rlE 'stranger|private-matter|claims-to-be' {STORE} || true") == ""
    clinic.root("control", f"cd {STORE}/cpu; touch -d '31 days ago' old.log; touch -d '29 days ago' young.log")
    kept = clinic.root("control", f"systemd-tmpfiles --clean labslurm-logs.conf; ls {STORE}/cpu").split()
    assert ("old.log" in kept, "young.log" in kept) == (False, True)


def test_the_last_lines_of_a_node_that_is_off(lab, clinic):
    lab.sandbox("stop", "cpu")
    output = lab.labslurm("logs", "cpu", "--since", "10m")
    assert "cpu: out of reach, so its lines are the copy on control" in output
    assert output.count("cpu slurmd: Slurmd shutdown completing") >= 1
    assert "cpu labslurm-hook: hook-marker" in output
    assert "Slurmd shutdown completing" in output.partition("hook-marker")[2]
    clinic.findings(("unreachable", "cpu"))
    lab.sandbox("start", "cpu")


def test_with_the_controller_off(lab, clinic):
    clinic.run_a_job()
    lab.sandbox("stop", "control")
    clinic.findings(("unreachable", "control"))
    lab.sandbox("start", "control")
    clinic.run_a_job()
