"""From a fault to the administrator's mailbox, through a real Prometheus, Alertmanager and SMTP server."""

import json
import re

import pytest
import yaml
from lab import wait_until
from remedies import finding, follow
from rule_cases import promtool_tests

from labslurm.features.monitoring.rules import rule_file

PROGRAMS = "/opt/labslurm-monitoring/usr/bin"
FETCH = """python3 -c '
import sys, urllib.request as r
try: print(r.urlopen(r.Request(sys.argv[1], *[it.encode() for it in sys.argv[2:]])).status)
except OSError as error: print(error)'"""


def alert_mails(mailbox):
    return [it for it in mailbox.messages if it.recipients == ["ops@lab.example"]]


@pytest.fixture(autouse=True)
def empty_mailbox(watched, mailbox):
    mailbox.messages.clear()


def test_the_first_install_verifies_monitoring_and_a_second_changes_nothing(lab, watched):
    assert "passed     control,cpu,gpu: the controller reads its metrics" in watched.first_output
    assert "No changes" in lab.labslurm("install")


def test_a_test_goes_through_each_channel(lab, mailbox, hooks):
    output = lab.labslurm("alerts", "--test")
    assert "mail: sent: 250 2.0.0 Queued" in output
    assert all(f"{name}: sent: 200 ok" in output for name in hooks.calls)
    assert [it["Subject"] for it in alert_mails(mailbox)] == [
        "[lab] control: this is a test from `labslurm alerts --test`"
    ]
    assert "this is a test" in hooks.calls["slack"][-1]["text"]


def test_a_lost_card_gives_one_mail_within_three_minutes_and_another_when_it_is_back(lab, mailbox, hooks):
    assert lab.json("alerts") == {"alerts": []}
    beats = len(hooks.calls["heartbeat"])
    lab.sandbox("break", "gpu", "lost")
    [mail] = wait_until(lambda: alert_mails(mailbox), 180)
    assert re.fullmatch(r"\[lab\] gpu: the NVIDIA GeForce RTX 3090 at \S+ \(GPU-\S+\) is lost", mail["Subject"])
    assert "Run `labslurm reboot gpu`" in mail.get_content()
    [alert] = lab.json("alerts")["alerts"]
    assert (alert["name"], alert["host"]) == ("GpuLost", "gpu")
    assert wait_until(lambda: hooks.calls["webhook"][-1]["alerts"] == [{**alert, "status": "firing"}])
    # The fix is a run of labslurm, which must not swallow the second message.
    lab.labslurm("drain", "gpu", "--wait", "--reason", "gpu")
    lab.sandbox("mend", "gpu")
    lab.labslurm("resume", "gpu")
    wait_until(lambda: len(alert_mails(mailbox)) > 1, 180)
    assert [it["Subject"] for it in alert_mails(mailbox)] == [
        mail["Subject"],
        mail["Subject"].replace("] ", "] Resolved: "),
    ]
    assert len(hooks.calls["heartbeat"]) > beats


def test_each_rule_fires_and_stays_quiet(lab):
    lab.on("control", "cat >rules.yml", typed=yaml.safe_dump(rule_file("control", "gpu3", heartbeat=False)))
    lab.on("control", "cat >cases.yml", typed=yaml.safe_dump(promtool_tests("rules.yml")))
    assert "SUCCESS" in lab.on("control", f"{PROGRAMS}/promtool test rules cases.yml")


def test_a_user_can_neither_silence_nor_forge_nor_read(lab):
    address = lab.hosts()["control"]["address"]
    for url, body in (
        ("127.0.0.1:293/api/v2/silences", "{}"),
        ("127.0.0.1:293/api/v2/alerts", "[]"),
        ("127.0.0.1:294/mail", "{}"),
        (f"{address}:290/api/v1/query?query=up", ""),
        (f"{address}:291/metrics", ""),
    ):
        assert "401" in lab.on("control", f"{FETCH} 'http://{url}' {body}")
    assert "Permission denied" in lab.on("gpu", "touch /run/labslurm-metrics/mine.prom", status=1)
    readable = lab.on("control", "grep -rsliE 's3cret|password' /etc/labslurm-monitoring; true")
    assert readable == ""


def test_nothing_listens_beyond_the_clusters_address_and_no_secret_is_kept_elsewhere(lab, watched):
    for host, it in lab.hosts().items():
        ours = [
            line.split()[3]
            for line in lab.on(host, "sudo ss -Hltunp | tr -s ' ' | cut -d' ' -f2-").splitlines()
            if "prometheus" in line or ":294 " in line
        ]
        own = [f"{it['address']}:290", "127.0.0.1:293", "127.0.0.1:294"] if host == "control" else []
        assert sorted(ours) == sorted([f"{it['address']}:291", *own])
    assert "s3cret" not in watched.first_output + lab.labslurm("history") + lab.as_root(
        "control", "cat /var/lib/labslurm/record.json"
    )


def test_grafana_can_read_the_documented_metrics(lab):
    password = lab.as_root("control", "cat /etc/labslurm-monitoring/reader-password")
    script = (
        "import base64, sys, urllib.request as r\n"
        f"login = 'Basic ' + base64.b64encode(b'reader:{password}').decode()\n"
        f"url = 'http://{lab.hosts()['control']['address']}:290/api/v1/label/__name__/values'\n"
        "print(r.urlopen(r.Request(url, headers={'Authorization': login})).read().decode())"
    )
    names = set(json.loads(lab.on("cpu", "python3", typed=script))["data"])
    assert names >= {"labslurm_gpu_temperature_celsius", "labslurm_node_state", "labslurm_backup_timestamp_seconds"}
    assert names >= {"node_filesystem_avail_bytes", "node_time_seconds", "node_boot_time_seconds"}
    assert len([name for name in names if name.startswith("node_memory")]) == 4


def test_a_channel_that_fails_is_reported_until_it_works(lab, hooks):
    hooks.status = 404
    assert re.search(r"slack: failed: \S+ answered 404 no_service", lab.labslurm("alerts", "--test", status=1))
    found = finding(lab, "alerts-undelivered")
    hooks.status = 200
    assert "failed" not in follow(lab, found, unless="^notify$")
