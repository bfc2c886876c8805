import contextlib
import io
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from in_memory import commands
from in_memory.machine import output

from labslurm.catalog.bundle import ONHOST, ROLES
from labslurm.features.report import controller, setup
from labslurm.onhost.report import make, records
from labslurm.workflows import features

GOLDEN = Path(__file__).parents[1] / "features/report/report.json"
MAIL = {"notify": {"mail": {"relay": "smtp.lab.example", "from": "cluster@lab.example"}}}
TO = {"report": {"to": "dean@lab.example"}}
TEAMS = {"teams": {"vision": {"members": ["admin"], "owns": "a", "lead": "pi@lab.example"}}}
START, CARDS = 1772323200, "cpu=4,gres/gpu=2,gres/gpu:rtx3090=2"
JOB = (
    "7",
    "ada",
    "users",
    "spare",
    "COMPLETED",
    START + 90000,
    START + 90060,
    START + 93660,
    3600,
    "a",
    CARDS,
    CARDS,
    "",
)
EVENTS = f"|0|1|Unknown|{CARDS}|a|\na|514|{START + 180000}|{START + 183600}|{CARDS}||fan\n"


@pytest.fixture
def named_teams(lab):
    """Teams are only in the config, which is all that the report reads of them."""
    lab.patch.setattr(features, "FEATURES", [it for it in features.FEATURES if it.name != "teams"])
    # An owned node is tested through a partition that is made for that.
    lab.patch.setitem(commands.FIXED, r"scontrol (create|delete) PartitionName=", "")


@pytest.fixture
def reporting(lab):
    """The controller makes reports of one job, and keeps what it was asked."""

    def slurm(command):
        mark = next((word.partition("=")[2] for word in command if word.startswith("--delimiter=")), "")
        return iter([{"sacct": "".join(f"{it}{mark}" for it in JOB), "sacctmgr": EVENTS}.get(command[0], "")])

    def run(world, host, argv, stdin="", **rest):
        if controller._LOADER not in argv:
            return others(world, host, argv, stdin, **rest)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            make.answer(json.loads(stdin))
        return output(lab.answer or printed.getvalue())

    others, lab.answer = commands.run, None
    lab.patch.setattr(commands, "run", run)
    lab.patch.setattr(records, "_output", slurm)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield lab
    time.tzset()


def test_it_writes_a_page_with_nothing_installed(reporting):
    assert setup.ROLE not in reporting.world.hosts["head"].roles
    said = reporting.run("report --month 2026-03")
    assert "1 job held 2.0 GPU-hours" in said
    assert "Monitoring is off" in said
    assert "<h1>March 2026</h1>" in (reporting.folder / "report-2026-03.html").read_text()
    reporting.run("report --month 2026-03 --csv --out m.csv")
    assert (reporting.folder / "m.csv").read_text().splitlines()[1].startswith("2026-03,total,lab,,1,4.0,2.0,,")


def test_json(reporting, named_teams):
    reporting.configure(**TEAMS)
    reporting.run("install --yes")
    printed = reporting.json("report --month 2026-03")
    printed["days"] = printed["days"][1:2]
    assert printed == json.loads(GOLDEN.read_text())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--month 3", "not a month"),
        ("--month 2999-01", "has not begun"),
        ("--json --csv", "do not go together"),
        ("--mail --json", "does not go with"),
        ("--mail", "nobody gets"),
        ("--out .", "not a plain file"),
        ("--out no/page.html", "folder is missing"),
        ("--team nlp", "no such team"),
    ],
)
def test_bad_input(reporting, flags, cause):
    assert cause in reporting.run(f"report {flags}", 2)
    assert not list(reporting.folder.glob("*.html"))


@pytest.mark.parametrize("answer", ["garbage", "[]", '{"report": {"month": "../x"}}', '{"error": []}'])
def test_a_bad_answer_leaves_the_last_page(reporting, answer):
    (reporting.folder / "r.html").write_text("old")
    reporting.answer = answer
    assert "no report came back" in reporting.run("report --out r.html", 1)
    assert (reporting.folder / "r.html").read_text() == "old"


def test_it_needs_accounting(bare):
    bare.configure(accounting={"enabled": False})
    bare.run("install")
    assert "keeps no record" in bare.run("report", 1)
    bare.configure(accounting={"enabled": False}, **MAIL, **TO)
    assert "report.to needs a record" in bare.run("install --yes", 2)
    bare.configure(**TO)
    assert "report.to needs `notify.mail`" in bare.run("install --yes", 2)


def test_what_is_sent_and_what_the_role_places_are_each_enough(tmp_path):
    cluster = dict.fromkeys(("name", "teams", "owners", "cards", "shards_per_card", "samples_jobs", "is_monitored"))
    request = json.dumps({"sources": controller._sources(), "cluster": cluster, "month": "2999-01"})
    sent = subprocess.run([sys.executable, "-ISc", controller._LOADER], input=request, capture_output=True, text=True)
    assert "has not begun here" in sent.stdout, sent.stderr
    patterns = re.findall(r"file_module_onhost ~ '/(.+?)'", (ROLES / setup.ROLE / "tasks/main.yml").read_text())
    placed = {str(path.relative_to(ONHOST)) for pattern in patterns for path in ONHOST.glob(pattern)}
    assert placed == {*setup.modules(), "report/page.css"}
    for name in placed:
        (tmp_path / "onhost" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "onhost" / name).write_bytes((ONHOST / name).read_bytes())
    subprocess.run([sys.executable, "-ESc", "import onhost.report.monthly"], cwd=tmp_path, check=True)


def test_the_mail_goes_on_and_off_under_a_job(lab):
    lab.start_job("a")
    head = lab.world.hosts["head"]
    lab.configure(**MAIL, **TO)
    assert lab.json("plan")["drains"] == []
    assert "is mailed to dean@lab.example" in lab.run("install --yes")
    assert setup.TIMER in head.active
    assert "No changes" in lab.run("install")
    assert "can make the monthly report" in lab.run("verify", None)
    lab.run("add-node new")
    assert "new" in head.roles[setup.ROLE]["monthly_report_settings"]["cluster"]["cards"]
    lab.configure(**MAIL)
    lab.run("install --yes")
    assert (head.roles[setup.ROLE], setup.TIMER in head.active) == (setup.OFF, False)


def test_a_lead_is_mailed_only_with_mail_and_unless_that_is_turned_off(lab, named_teams):
    roles = lab.world.hosts["head"].roles
    lab.configure(**TEAMS)
    assert "no team's lead is mailed" in lab.run("install --yes")
    lab.configure(**TEAMS, **MAIL, report={"mail_leads": False})
    lab.run("install --yes")
    assert setup.ROLE not in roles
    lab.configure(**TEAMS, **MAIL)
    lab.run("install --yes")
    assert roles[setup.ROLE]["monthly_report_settings"]["leads"] == {"vision": "pi@lab.example"}


def test_the_timer_follows_the_controller_and_goes_with_the_cluster(lab):
    lab.configure(**MAIL, **TO)
    lab.run("install --yes")
    (lab.folder / "hosts.ini").write_text("[controller]\nnew\n[login]\nhead\n[compute]\na\nb\n")
    lab.run("move-controller --yes")
    assert [name for name, it in lab.world.hosts.items() if setup.TIMER in it.active] == ["new"]
    lab.run("uninstall --cluster lab --yes")
    assert setup.TIMER not in lab.world.hosts["new"].active
