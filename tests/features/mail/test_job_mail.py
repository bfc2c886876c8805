"""From the real MailProg to the mails, with a clock, a slurmctld and a relay that the test controls."""

import os
import subprocess
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labslurm.catalog.bundle import ROLES
from labslurm.onhost import job_mail, job_summary, mail, mail_jobs, mail_pace, mail_queue, mail_text, sssd
from labslurm.onhost.job_summary import CardUse, NodeUse, Summary
from labslurm.onhost.mail_jobs import Job
from labslurm.onhost.mail_queue import Notice

RELAY = mail.Relay("smtp.lab.example", 587, "cluster@lab.example", domain="lab.example")
NASTY = "x\nBcc: eve@evil.example\n$(id) `id` %s \\0 \x1b[2J"
VARIABLES = {
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_UID": "1001",
    "SLURM_JOB_USER": "ada",
    "SLURM_CLUSTER_NAME": "lab",
    "SLURM_JOB_NAME": "train",
    "SLURM_JOB_MAIL_TYPE": "Ended",
    "SLURM_JOB_STATE": "COMPLETED",
    "SLURM_JOB_EXIT_CODE2": "0:0",
    "SLURM_JOB_NODELIST": "gpu0",
    "SLURM_JOB_RUN_TIME": "02:03:04",
    "SLURM_JOB_WORK_DIR": "/home/ada",
}


class Controller:
    def __init__(self, folder, patch):
        self.queue, self.program = folder / "queue", folder / "queue-mail"
        self.queue.mkdir()
        script = (ROLES / "job_mail/files/queue-mail").read_text()
        self.program.write_text(script.replace(str(mail_queue.QUEUE), str(self.queue)))
        self.now, self.jobs, self.mails, self.tries = time.time(), {}, [], 0
        self.relay, self.error = RELAY, None
        patch.setattr(time, "time", lambda: self.now)
        patch.setattr(mail_queue, "LAST_FAILURE", folder / "last-failure")
        patch.setattr(mail_jobs, "in_queue", lambda _: self.jobs)
        patch.setattr(mail_jobs, "in_accounting", lambda _: {})
        patch.setattr(sssd, "mail_addresses", lambda user: ["grace@uni.example"] * (user == "grace"))
        patch.setattr(mail, "load", lambda: self.relay)
        patch.setattr(mail, "send", self._send)
        self.restart()

    def restart(self):
        self.sender = job_mail.Sender(mail_queue.Queue(self.queue))

    def _send(self, *arguments):
        self.tries += 1
        if self.error:
            raise self.error
        self.mails.append(mail.compose(*arguments))
        return "250 OK"

    def call(self, to="ada", subject="Slurm Job_id=7 Name=", **variables):
        """As slurmctld calls MailProg."""
        variables = VARIABLES | {f"SLURM_JOB_{key}": value for key, value in variables.items()}
        before = set(self.queue.iterdir())
        argv = ["sh", self.program, "-s", subject + variables["SLURM_JOB_NAME"], to]
        done = subprocess.run(argv, env=variables, capture_output=True, text=True, check=False)
        for path in set(self.queue.iterdir()) - before:
            os.utime(path, (self.now, self.now))
        return done

    def ended(self, job, name, state="COMPLETED"):
        """The same without a process, for thousands."""
        given = {"subject": f"Slurm Job_id={job} Name=", "uid": "1001", "user": "ada", "cluster": "lab", "name": name}
        given |= {"event": "Ended", "state": state}
        (path := self.queue / f"1001.{job}").write_text("".join(f"{given.get(it, '')}\0" for it in mail_queue.FIELDS))
        os.utime(path, (self.now, self.now))
        self.jobs.pop(job, None)

    def wait(self, seconds, step=10):
        for _ in range(seconds // step):
            self.now += step
            self.sender.work()

    def one_mail(self):
        self.wait(40)
        [message] = self.mails
        assert not list(self.queue.iterdir())
        return message, " ".join(message.get_content().split())


@pytest.fixture
def controller(tmp_path, monkeypatch):
    return Controller(tmp_path, monkeypatch)


def comment(until, percent=4):
    cards = (CardUse("gpu0", "GPU-1", "RTX 3090", percent, 2048, 24576), CardUse("gpu0", "GPU-2", "T4", 0, 0, 0))
    nodes = (NodeUse("gpu0", 4, 1000, 900, 8192),)
    return job_summary.with_summary("", Summary(int(until) - 1000, int(until), nodes, cards))


@pytest.mark.parametrize(
    ("variables", "headline", "words"),
    [
        (
            {},
            "finished",
            "Ran for: 2 h 3 min Time limit: 1 d Nodes: gpu0 Folder: /home/ada Output: /home/ada/train-007.out",
        ),
        ({"STATE": "FAILED", "EXIT_CODE2": "3:0"}, "failed with exit code 3", "The end of its output"),
        ({"STATE": "FAILED", "EXIT_CODE2": "0:11"}, "was killed by SIGSEGV", "The end of its output"),
        ({"STATE": "OUT_OF_MEMORY", "MAIL_TYPE": "Failed"}, "ran out of memory", "--mem"),
        ({"STATE": "TIMEOUT", "MAIL_TYPE": "Failed"}, "reached its time limit", "--time=2-00:00:00"),
        ({"STATE": "PREEMPTED", "MAIL_TYPE": "Requeued"}, "was preempted", "back in the queue"),
        ({"STATE": "NODE_FAIL", "MAIL_TYPE": "Failed"}, "was stopped because a node failed", "no fault of the job's"),
        ({"STATE": "PENDING", "MAIL_TYPE": "Requeued"}, "was requeued", "back in the queue"),
        ({"STATE": "CANCELLED"}, "was cancelled", "Ran for"),
        ({"STATE": "RUNNING", "MAIL_TYPE": "Began", "QUEUED_TIME": "00:01:05"}, "started", "Waited: 1 min 5 s"),
        ({"STATE": "RUNNING", "MAIL_TYPE": "Reached 80% of time limit"}, "has used 80% of its time", "Time limit"),
        ({"STATE": "PENDING", "MAIL_TYPE": "Invalid dependency"}, "can never start", "--dependency"),
    ],
)
def test_it_says_what_happened_in_plain_words(controller, variables, headline, words):
    controller.jobs["7"] = Job("COMPLETED", "1-00:00:00", output="%x-%3j.out")
    controller.call(**variables)
    message, body = controller.one_mail()
    assert (message["To"], message["Subject"]) == ("ada@lab.example", f'[lab] Job 7 "train" {headline}')
    assert words in body


@pytest.mark.parametrize(
    ("state", "event", "words"),
    [("NODE_FAIL", "Requeued", "back in the queue"), ("TIMEOUT", "Reached time limit", "--time")],
)
def test_one_end_is_one_mail(controller, state, event, words):
    controller.call(STATE=state, MAIL_TYPE="Failed")
    controller.wait(2, 2)
    controller.call(STATE=state, MAIL_TYPE=event)
    assert words in controller.one_mail()[1]


def test_a_requeue_shows_once_the_job_has_left_its_node(controller):
    controller.jobs["7"] = Job("COMPLETING")
    controller.call(STATE="NODE_FAIL", MAIL_TYPE="Failed")
    controller.wait(10)
    controller.jobs["7"] = Job("PENDING")
    assert "back in the queue" in controller.one_mail()[1]


def test_it_shows_what_the_job_used(controller):
    controller.jobs["7"] = Job("COMPLETED", "UNLIMITED", comment(controller.now - job_summary.REFRESH_SECONDS))
    controller.call()
    _, body = controller.one_mail()
    assert "GPU 1 (RTX 3090 on gpu0): 4% busy, at most 2.0 GiB of 24.0 GiB of memory GPU 2 (T4 on gpu0): 0%" in body
    assert "CPUs: 4, 25% busy Memory: at most 900 MiB of 8.0 GiB" in body
    assert "--gpus=1" in body


def test_the_figures_of_an_earlier_run_are_not_shown(controller):
    controller.jobs["7"] = Job("FAILED", "", comment(controller.now - 100))
    controller.call(RUN_TIME="00:00:02")
    assert "GPU" not in controller.one_mail()[1]


@pytest.mark.parametrize("slurmctld_answers", [True, False])
def test_a_job_that_slurm_does_not_know(controller, slurmctld_answers):
    controller.jobs = {} if slurmctld_answers else None
    controller.call()
    controller.wait(job_mail.SILENT_SECONDS)
    assert "finished" in controller.one_mail()[1]


def test_a_job_that_never_ran_and_has_no_limit(controller):
    controller.jobs["7"] = Job("CANCELLED", "365-00:00:00", output="(null)")
    controller.call(STATE="CANCELLED", NODELIST="(null)", RUN_TIME="00:00:00")
    assert "was cancelled. Folder: /home/ada --" in controller.one_mail()[1]


def test_a_name_stays_text(controller):
    controller.call(NAME=NASTY, WORK_DIR=NASTY)
    message, _ = controller.one_mail()
    assert message["Subject"] == '[lab] Job 7 "x Bcc: eve@evil.example $(id) `id` %s \\0  [2J" finished'
    assert (message["To"], message["Bcc"]) == ("ada@lab.example", None)
    assert "\nBcc" not in message.get_content()


@pytest.mark.parametrize(
    ("user", "asked", "to", "is_named", "is_remarked"),
    [
        ("grace", "grace", "grace@uni.example", True, False),
        ("grace", "Grace@uni.example", "Grace@uni.example", True, False),
        ("ada", "pi@cs.lab.example, ada", "pi@cs.lab.example, ada@lab.example", True, False),
        ("ada", "root", "root@lab.example", True, False),
        ("ada", "me@home.example", "me@home.example", False, False),
        ("ada", "me@otherlab.example,ada", "me@otherlab.example, ada@lab.example", False, False),
        ("ada", "a@b,c@d,e@f,g@h", "a@b, c@d, e@f", False, True),
        ("ada", "no-such-user", "ada@lab.example", True, True),
        ("ada", "-oQ/tmp;$(id)", "ada@lab.example", True, True),
        ("ada", "x>\r\nRCPT TO:<eve@evil.example", "ada@lab.example", True, True),
        ("ada", "eve%evil.example@lab.example", "ada@lab.example", True, True),
    ],
)
def test_a_stranger_gets_none_of_the_users_text(controller, user, asked, to, is_named, is_remarked):
    controller.jobs["7"] = Job("COMPLETED", output="/bait")
    controller.call(asked, USER=user, NAME="bait", WORK_DIR="/bait")
    message, body = controller.one_mail()
    assert (message["To"], "bait" in message["Subject"] + body, "passed over" in body) == (to, is_named, is_remarked)


def test_a_user_without_an_address(controller):
    controller.relay = replace(RELAY, domain="")
    controller.call()
    controller.wait(40)
    assert (controller.mails, list(controller.queue.iterdir())) == ([], [])
    assert "no domain" in mail_queue.LAST_FAILURE.read_text()


def test_a_whole_array(controller):
    controller.jobs = {f"7_{task}": Job("COMPLETED", "10:00", comment(controller.now, 50)) for task in range(8)}
    controller.jobs |= {"7_8": Job("TIMEOUT", "10:00"), "77_1": Job("FAILED")}
    controller.call(subject="Slurm Array Summary Job_id=7_* (7) Name=", MAIL_TYPE="Failed")
    message, body = controller.one_mail()
    assert message["Subject"] == '[lab] Job array 7 "train" has ended, and not every task finished'
    assert "8 finished 1 reached its time limit" in body
    assert "25% busy on average" in body
    assert "--time=0:20:00" in body


@pytest.mark.parametrize(
    ("label", "name", "seconds_apart", "most"),
    [
        ("7_{}", "train", 0, 1),
        ("7_{}", "train", 1, 4),
        ("{}", "lr{}e-3", 1, 4),
        ("{}", "wrap", 250, 20),
    ],
)
def test_a_thousand_jobs_are_a_few_mails(controller, label, name, seconds_apart, most):
    controller.jobs = {label.format(n): Job("PENDING", name=name.format(n)) for n in range(1000)}
    for n in range(1000):
        controller.ended(label.format(n), name.format(n), "OUT_OF_MEMORY" if n == 990 else "COMPLETED")
        if seconds_apart and n % 10 == 0:
            controller.wait(10 * seconds_apart, 10 * seconds_apart)
    controller.wait(30)
    counts = [first if first.isdecimal() else 1 for it in controller.mails for first in it["Subject"].split()[1:2]]
    assert sum(map(int, counts)) == 1000
    assert len(counts) <= most
    [told] = [it for it in controller.mails if it["Subject"].endswith(", 1 ran out of memory")]
    assert "990" in told.get_content().splitlines()[2]
    assert all(len(it.get_content().splitlines()) < 70 for it in controller.mails)


def test_a_sweep_does_not_hold_up_another_job(controller):
    controller.jobs = {f"5_{n}": Job("PENDING") for n in range(100)}
    for n in range(2):
        controller.ended(f"5_{n}", "sweep")
        controller.wait(20)
    controller.call()
    controller.wait(40)
    assert [it["Subject"] for it in controller.mails] == [
        '[lab] Job 5_0 "sweep" finished',
        '[lab] Job 7 "train" finished',
    ]


def test_no_choice_of_names_gets_past_the_allowance(controller):
    for n in range(300):
        controller.ended(str(n), "".join(chr(97 + int(digit)) for digit in str(n)))
        controller.wait(10)
    controller.wait(mail_pace.REFILL_SECONDS, 60)
    assert mail_pace.ALLOWANCE <= len(controller.mails) <= mail_pace.ALLOWANCE + 4
    assert not list(controller.queue.iterdir())


def test_mail_outlasts_a_dead_relay_a_restart_and_slurms_memory(controller):
    controller.error = mail.MailError("it does not answer")
    controller.jobs["7"] = Job("COMPLETED", "", comment(controller.now))
    controller.call()
    controller.wait(3600)
    assert 10 < controller.tries < 20
    assert "it does not answer" in mail_queue.LAST_FAILURE.read_text()
    controller.error, controller.jobs = None, {}
    controller.restart()
    assert "4% busy" in controller.one_mail()[1]
    assert not mail_queue.LAST_FAILURE.exists()


def test_a_wrong_password_is_seldom_tried_and_a_new_one_at_once(controller):
    controller.error = mail.MailError("535", permanent=True)
    controller.call()
    controller.wait(600)
    assert controller.tries == 1
    controller.error, controller.relay = None, replace(RELAY, password="new")
    controller.one_mail()


@pytest.mark.parametrize(("permanent", "waiting"), [(True, 0), (False, 1)])
def test_a_refused_mail_is_kept_only_if_the_relay_says_so(controller, permanent, waiting):
    controller.error = mail.MailError("no", permanent, of_message=True)
    controller.call()
    controller.wait(100)
    assert len(list(controller.queue.iterdir())) == waiting
    controller.wait(job_mail.KEEP_SECONDS, 86400)
    assert not list(controller.queue.iterdir())


def test_the_queue_is_bounded_and_one_user_cannot_fill_it(controller):
    def fill(uid, count):
        for n in range(count):
            os.link(controller.program, controller.queue / f"{uid}.filler{n}")

    controller.call()
    fill(1001, 2999)
    assert "is dropped" in controller.call().stdout
    assert controller.call("bob", "Slurm Job_id=8 Name=", UID="1002", USER="bob", NAME="n" * 50_000).returncode == 0
    assert next(controller.queue.glob("1002.*")).stat().st_size < 1000
    fill(9, 6999)
    assert "is dropped" in controller.call(UID="1003").stdout
    for path in controller.queue.glob("*.filler*"):
        path.unlink()
    controller.wait(40)
    told = {it["To"]: "is missing" in it.get_content() for it in controller.mails}
    assert told == {"ada@lab.example": True, "bob@lab.example": False}


def test_nothing_is_queued_on_a_disk_that_is_nearly_full(controller):
    controller.program.write_text(controller.program.read_text().replace("200 << 20", "200 << 50"))
    assert "nearly full" in controller.call().stdout
    assert not list(controller.queue.glob("1001.*"))


def test_what_is_no_notice_stops_nothing(controller):
    (controller.queue / "1.link").symlink_to(controller.program)
    os.mkfifo(controller.queue / "1.pipe")
    (controller.queue / "1.cut").write_text('{"job": ')
    controller.call()
    controller.wait(mail_queue.WRITING_SECONDS + 60)
    controller.one_mail()
    assert controller.program.exists()


def test_a_notice_that_is_still_being_written_is_waited_for(controller):
    controller.call()
    [path] = controller.queue.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    controller.wait(10)
    with path.open("r+b") as file:
        file.write(whole)
    controller.one_mail()


def test_a_stream_that_never_pauses_is_mailed_all_the_same(controller):
    for n in range(200):
        controller.ended(str(n), "quick")
        controller.wait(5 * (n > 20), 5)
    controller.ended("200", "quick")
    controller.wait(10)
    assert len(controller.mails) == 1


@pytest.mark.parametrize(
    ("text", "seconds"), [("0:05", 5), ("1:00:00", 3600), ("2-00:00:01", 172801), ("UNLIMITED", None), ("", None)]
)
def test_durations(text, seconds):
    assert mail_jobs.seconds(text) == seconds


@settings(derandomize=True, deadline=None)
@given(st.text(), st.binary())
def test_any_name_gives_the_same_lines_and_any_file_is_read(name, content):
    def lines(text):
        notice = Notice("f", 0, "7", name=f"a{text}", folder=f"/{text}", output=f"o{text}", event="Began")
        subject, body = mail_text.write([notice], 0, [])
        assert (subject + body.replace("\n", "")).isprintable()
        return len(body.split("\n\n"))

    assert lines(name) == lines("")
    assert mail_queue.parse("f", 0, content) is None
