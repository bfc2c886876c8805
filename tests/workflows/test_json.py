"""`--json` is public. To add a key, add it to the file in golden/ too."""

import json
import re
from pathlib import Path

import pytest

from labslurm.checks.finding import Finding
from labslurm.cli import json_models
from labslurm.cluster.new_defaults import Offer
from labslurm.features.directory.backends import Group, User
from labslurm.features.directory.ssh_keys import Key
from labslurm.workflows.doctor import Diagnosis
from labslurm.workflows.logs import LogLine

GOLDEN = Path(__file__).with_name("golden")


def assert_golden(name, printed):
    text = re.sub(r'"(time|author|sha256|path)": "(?!/etc)[^"]*"', r'"\1": "..."', json.dumps(printed, indent=1))
    assert json.loads(text) == json.loads((GOLDEN / f"{name}.json").read_text())


@pytest.mark.parametrize("command", ["status", "verify"])
def test_a_busy_cluster(lab, command):
    lab.start_job("a")
    lab.run("drain b --reason fan")
    assert_golden(command, lab.json(command))


def test_plan(lab):
    lab.start_job("b")
    lab.world.hosts["b"].cards = ["Tesla T4"] * 2
    lab.configure(settings={"ProctrackType": "proctrack/pgid"})
    assert_golden("plan", lab.json("plan"))


def test_history(lab):
    [generation] = lab.json("history")["generations"]
    assert_golden("history", {**generation, "config": generation["config"]["cluster"]})


def test_the_reports_of_what_is_not_kept_in_memory(capsys):
    finding = Finding("disk-full", ("a",), "no room", "Free some.", ("/tmp/caf\udce9",))
    reports = {
        json_models.Doctor: Diagnosis(None, [finding], [finding.as_warning()], (), [Offer("accounting.enabled", "x")]),
        json_models.Alerts: {
            "alerts": [{"name": "DiskFull", "host": "a", "summary": "x", "remedy": "y", "status": ""}]
        },
        json_models.Deliveries: {"deliveries": [{"channel": "mail", "delivered": True, "answer": "250 OK"}]},
        json_models.Backup: {"controller": "head", "path": "/var/backups/x", "copy": None},
        json_models.Usage: {"since": "2026-01-01", "until": "2026-01-31", "rows": [{"user": "ada", "jobs": 2}]},
        json_models.LogLine: LogLine(0, "a", "slurmd", "started"),
        json_models.Users: {"users": [User("ada", None, "Ada L", ("vision",), None, "/bin/sh", "")]},
        json_models.Groups: {"groups": [Group("vision", 20001, ("ada",))]},
        json_models.Keys: {"keys": [Key("ssh-ed25519", "AAAA", "laptop", True, ["a"])]},
    }
    printed = {}
    for model, value in reports.items():
        model.print(value)
        printed[model.__name__] = json.loads(capsys.readouterr().out)
    assert_golden("others", printed)


def test_the_manual_names_every_key():
    page = (Path(__file__).parents[2] / "docs/reference/json.md").read_text()
    models = [it for it in vars(json_models).values() if isinstance(it, type) and issubclass(it, json_models.Model)]
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert [key for key in keys if f"`{key}`" not in page] == []
