"""The report against sacct, and its way to a team's lead. The tests run in order."""

import re
import time
from collections import Counter

import pytest
from lab import wait_until
from remedies import finding, follow
from smtp import Mailbox

LEAD, DEAN = "pi@lab.example", "dean@lab.example"
MARIADB = "sudo mariadb --defaults-file=/etc/slurm/slurmdbd-mariadb.cnf slurm_acct_db"


def borrowed_by_sacct(lab, month):
    """GPU-hours by account. vision owns the only node in spare."""
    command = f"sacct -aXDnPT -r spare -S {month}-01 -o Account,ElapsedRaw,AllocTRES"
    hours = Counter()
    for account, seconds, cards in re.findall(r"(?m)^(\w+)\|(\d+)\|.*gres/gpu=(\d+)", lab.on("control", command)):
        hours[account] += int(seconds) * int(cards) / 3600
    return {account: it for account, it in hours.items() if it and account != "vision"}


def test_lent_and_borrowed_hours_agree_with_sacct(lab, teams):
    preempted = teams.start("nora", "-p spare --gres=gpu:2")
    owner = teams.start("ada", "-w a --gres=gpu:2")
    # It runs a second time, as does the owner's job in spare, which is no loan.
    lab.on("control", f"sudo scancel {owner}; sudo scontrol update JobId={preempted} StartTime=now")
    teams.expect(preempted, "State", "RUNNING", 300)
    time.sleep(2)
    lab.on("control", f"sudo scancel {preempted}")
    for job in [teams.submit(user, "-p spare --gres=gpu:1", "sleep 3") for user in ("pat", "ada")]:
        teams.expect(job, "State", "COMPLETED")
    lab.on("control", "sudo scontrol update NodeName=a State=DRAIN Reason='fan | <b>'; sleep 3")
    lab.on("control", "sudo scontrol update NodeName=a State=RESUME")
    wait_until(lambda: not lab.on("control", "sacct -aXDn -s R,PD -o JobID"))

    report = lab.json("report")
    expected = borrowed_by_sacct(lab, report["month"])
    assert expected.keys() >= {"users", "postdocs"}
    rows = {it["name"] or "users": it for it in report["teams"]}
    borrowed = {name: it["gpu_hours_borrowed"] for name, it in rows.items() if it["gpu_hours_borrowed"]}
    assert borrowed == pytest.approx(expected, abs=1e-4)
    lent = {name: it["gpu_hours_lent"] for name, it in rows.items() if it["gpu_hours_lent"]}
    assert lent == pytest.approx({"vision": sum(expected.values())}, abs=1e-4)
    assert rows["users"]["preemptions"] >= 1
    assert "fan | <b>" in [it["reason"] for node in report["nodes"] for it in node["outages"]]

    assert "were lent, by vision" in lab.labslurm("report", "--out", "report.html")
    assert "fan | &lt;b&gt;" in (lab.folder / "report.html").read_text()


def move_records_to_last_month(lab):
    cluster = lab.on("control", "sacctmgr -nP list clusters format=cluster")
    back = "unix_timestamp(now()) - unix_timestamp(last_day(now() - interval 1 month) - interval 9 day)"
    times = ", ".join(f"time_{it} = time_{it} - @back" for it in ("submit", "eligible", "start", "end"))
    update = (
        f"set @back = {back}; update {cluster}_job_table set {times} where time_start and time_eligible and time_end"
    )
    lab.on("control", MARIADB, typed=update)


def test_the_controller_mails_each_lead_once(lab, teams):
    def reports():
        attached = ((message.recipients[0], it) for message in mailbox.messages for it in message.iter_attachments())
        return [(address, it.get_content()) for address, it in attached]

    job = teams.start("ada", "--gres=gpu:1")
    with Mailbox(lab) as mailbox:
        assert f"is mailed to {LEAD}, {DEAN}" in teams.install(notify={"mail": mailbox.settings}, report={"to": DEAN})
        assert "No changes" in lab.labslurm("install", "--yes")
        assert "-01..07 " in lab.on("control", "systemctl show -p TimersCalendar labslurm-report.timer")
        assert f"{LEAD} (vision): sent" in lab.labslurm("report", "--mail")
        assert [(to, ">ada" in page, ">nora" in page) for to, page in reports()] == [
            (LEAD, True, False),
            (DEAN, True, True),
        ]

        mailbox.messages.clear()
        move_records_to_last_month(lab)
        mailbox.refusals[LEAD] = "450 4.2.2 Mailbox full"
        lab.as_root("control", "systemctl start labslurm-report", status=1)
        found = finding(lab, "report-undelivered")
        assert "Mailbox full" in found["evidence"][0]
        mailbox.refusals.clear()
        follow(lab, found)
        assert [address for address, _ in reports()] == [DEAN, LEAD]
        assert "Team vision on" in mailbox.messages[-1]["Subject"]
        assert re.search(r"It lent 0\.\d+ GPU-hours", mailbox.messages[-1].get_body().get_content())
        assert "report-undelivered" not in lab.labslurm("doctor", status=None)

        teams.install()
    assert lab.on("control", "sudo find /etc /usr/local/libexec /var/lib -name '*labslurm-report*'") == ""
    assert teams.show(job, "State RestartCnt") == "RUNNING 0"
    teams.start("ada", "--gres=gpu:1")
