"""Job mail, through a real SMTP server."""

import re
import shlex

import pytest
from lab import wait_until
from remedies import finding, follow

QUEUE = "/var/lib/labslurm-mail/queue"
NAME = "x\nBcc: eve@evil.example\n$(id)"


@pytest.fixture
def about(watched, mailbox):
    """The job mail that has come since the test began, and that names a job or its array."""
    first = len(mailbox.messages)

    def mails(job):
        ours = (it for it in mailbox.messages[first:] if "asked with --mail-type" in it.get_content())
        return [it for it in ours if re.search(rf"[Jj]ob (array )?{job}[_ ]", it["Subject"])]

    return mails


def is_queue_empty(lab):
    return not lab.on("control", f"sudo ls {QUEUE}")


def last_failure(lab):
    return lab.on("control", "cat /var/lib/labslurm-mail/last-failure 2>/dev/null", status=None)


def test_each_end_gives_one_ordinary_mail(lab, about):
    lab.sandbox("load", "gpu", "80", "--memory", "2048")
    options = "--mem=100M --mail-type=END,FAIL"
    named = lab.submit(f"{options} -J {shlex.quote(NAME)} --gres=gpu:1", "sleep 30")
    hungry = lab.submit(f"{options} -J hungry -w cpu", "tail /dev/zero")
    stranger = lab.submit(f"{options} -J bait -w cpu --mail-user=me@home.example", "exit 3")
    array = lab.submit(f"{options},ARRAY_TASKS -J sweep -w cpu --array=1-16", "exit $((SLURM_ARRAY_TASK_ID == 16))")
    try:
        wait_until(lambda: about(named) and not lab.on("control", "squeue -h") and is_queue_empty(lab), 300, 2)
    finally:
        lab.sandbox("load", "gpu", "0")

    [mail] = about(named)
    assert (mail.recipients, mail["Bcc"]) == (["admin@lab.example"], None)
    assert mail["Subject"].endswith(f'Job {named} "x Bcc: eve@evil.example $(id)" finished')
    assert "on gpu): 80% busy, at most 2.0 GiB of 24.0 GiB" in mail.get_content()
    [mail] = about(hungry)
    assert mail["Subject"].endswith("ran out of memory")
    assert "--mem" in mail.get_content()
    [mail] = about(stranger)
    assert mail.recipients == ["me@home.example"]
    assert mail["Subject"].endswith(f"Job {stranger} failed with exit code 3")
    assert "bait" not in mail.get_content()
    assert len(about(array)) <= 3
    assert f'{array}_16 "sweep" failed with exit code 1' in about(array)[-1].get_content()


def test_a_refused_mail_is_told_and_mail_waits_for_a_relay_that_is_down(lab, mailbox, about):
    mailbox.refusals["nobody@lab.example"] = "550 5.1.1 No such user"
    lab.submit("--mem=100M --mail-type=BEGIN --mail-user=nobody", "true")
    wait_until(lambda: "No such user" in last_failure(lab) and is_queue_empty(lab))
    assert "No such user" in follow(lab, finding(lab, "mail-undelivered"))
    mailbox.stop()
    try:
        job = lab.submit("--mem=100M --mail-type=BEGIN", "true")
        wait_until(lambda: "does not answer" in last_failure(lab) and lab.job_state(job) == "COMPLETED")
    finally:
        mailbox.start()
    wait_until(lambda: about(job) and is_queue_empty(lab), 240)
    assert (len(about(job)), last_failure(lab)) == (1, "")


def test_the_remedy_for_a_relay_with_a_new_password(lab, mailbox, about):
    mailbox.set_password("the relay's owner changed it")
    follow(lab, finding(lab, "mail-relay"), unless="^notify")
    job = lab.submit("--mem=100M --mail-type=END", "true")
    wait_until(lambda: about(job) and is_queue_empty(lab), 240)
    left = [it["id"] for it in lab.json("doctor", status=None)["findings"]]
    assert not {"mail-relay", "mail-undelivered"} & set(left)


def test_only_root_reads_the_password(lab, watched):
    for user in ("admin", "slurm"):
        assert "Permission denied" in lab.on("control", f"sudo -u {user} cat /etc/labslurm-mail/relay.json", status=1)
