"""Slurm does not need monitoring, and monitoring leaves nothing behind but its metrics."""

from lab import wait_until
from remedies import assert_well, finding, follow

UNITS = "'labslurm-node-exp*' 'labslurm-host-m*' 'labslurm-prom*' 'labslurm-alert*' 'labslurm-notif*' 'labslurm-sampl*'"
OTHERS = "'labslurm-collect*' 'labslurm-mail*'"
HOSTS = ("control", "gpu", "cpu")


def test_with_every_unit_stopped_jobs_start_and_end_and_the_remedy_works(lab, watched):
    for host in HOSTS:
        lab.on(host, f"sudo systemctl stop {UNITS} {OTHERS}")
    job = lab.submit("--mem=100M --gres=gpu:1 --mail-type=ALL", "srun true")
    wait_until(lambda: lab.job_state(job) == "COMPLETED")
    assert "monitoring does not work" in lab.labslurm("alerts", status=1)
    lab.on("control", "sudo systemctl start labslurm-alertmanager; sudo systemctl kill -s STOP labslurm-alertmanager")
    assert "passed     control: Prometheus has its rules" in follow(lab, finding(lab, "monitoring-down"))
    assert_well(lab)


def test_a_blocked_exporter_is_found(lab, watched):
    rule = f"to {lab.hosts()['cpu']['address']} ipproto tcp dport 291 prohibit"
    lab.on("control", f"sudo ip rule add {rule}")
    found = finding(lab, "metrics-unread")
    lab.on("control", f"sudo ip rule del {rule}")
    assert found["hosts"] == ["cpu"]
    assert "No changes" in follow(lab, found)


def test_turning_it_off_drains_nothing_and_leaves_only_the_metrics(lab, watched):
    job = lab.start_job("--gres=gpu:1")
    lab.configure(**{**watched.settings, "monitoring": {"enabled": False}})
    assert "alerts-off" in [it["id"] for it in lab.json("plan")["findings"]]
    output = watched.install(monitoring=None, notify=None, idle_gpus=None)
    assert "drain" not in output
    assert lab.job_state(job) == "RUNNING"
    for host in HOSTS:
        assert lab.on(host, f"systemctl list-unit-files --no-legend {UNITS} {OTHERS}", status=None) == ""
        assert (
            lab.on(host, "ls -d /opt/*monitoring* /etc/labslurm-monitoring /usr/share/prometheus 2>&-", status=2) == ""
        )
    assert "wal" in lab.on("control", "sudo ls /var/lib/private/labslurm-prometheus")
    assert "monitoring is off" in lab.labslurm("alerts", status=1)
