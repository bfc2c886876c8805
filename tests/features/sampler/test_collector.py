"""The collector, with a clock, a queue and a relay that are kept in memory."""

import time
from concurrent.futures import Future
from dataclasses import replace
from types import SimpleNamespace

import pytest

from labslurm.onhost import collector, idle_jobs, job_summary, mail, running_jobs
from labslurm.onhost.running_jobs import Job, Share, SlurmError


class AtOnce:
    def __init__(self, _):
        pass

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except mail.MailError as error:
            future.set_exception(error)
        return future


class Cluster:
    def __init__(self, patch):
        self.now, self.jobs, self.shares = 10**9, {}, {}
        self.percents = {"a": [0, 0], "b": [0, 0]}
        self.used_mib, self.cgroups = 100, {}
        self.writes, self.notes, self.mails, self.cancelled = 0, [], [], []
        self.relay, self.broken = mail.Relay("smtp", 25, "cluster@lab.example"), set()
        clock = SimpleNamespace(time=lambda: self.now, monotonic=time.monotonic)
        patch.setattr(collector, "time", clock)
        patch.setattr(collector, "ThreadPoolExecutor", AtOnce)
        for name in ("list_jobs", "shares_of", "set_admin_comment", "notify", "cancel"):
            patch.setattr(running_jobs, name, getattr(self, name))
        patch.setattr(mail, "load", lambda: self.relay)
        patch.setattr(mail, "address_of", lambda user, _: f"{user}@lab.example")
        patch.setattr(mail, "send", self.send)
        self.restart()

    def restart(self, warn=0, cancel=0):
        self.collector = collector.Collector({"cluster": "lab", "warn_minutes": warn, "cancel_minutes": cancel})

    def start(self, name, comment="", user="ada", **indexes):
        self.jobs[name] = Job(name.replace("_", "0"), name, user, self.now, ",".join(indexes), comment)
        self.shares[name] = {node: Share(2, 1024, dict.fromkeys(held, "t4")) for node, held in indexes.items()}

    def wait(self, minutes):
        for _ in range(round(minutes * 6)):
            self.now += 10
            self.report()
            self.collector.collect()

    def report(self):
        for node, percents in self.percents.items():
            cards = {str(n): [f"GPU-{node}{n}", "T4", it, self.used_mib, 15360] for n, it in enumerate(percents)}
            self.collector.respond({"node": node, "sample": {"age": 0, "cards": cards, "jobs": self.cgroups}})

    def summary(self, name):
        return job_summary.parse(self.jobs[name].admin_comment)

    def means(self, name):
        return {card.uuid: round(card.utilization_percent) for card in self.summary(name).cards}

    def needs(self, part):
        if part in self.broken:
            raise (mail.MailError if part == "relay" else SlurmError)(f"no {part}")

    def list_jobs(self, only=None):
        self.needs("slurmctld")
        return [job for job in self.jobs.values() if only in (None, job.id)]

    def shares_of(self, job):
        return self.shares[job.id]

    def set_admin_comment(self, job, comment):
        self.jobs[job.id] = replace(job, admin_comment=comment)
        self.writes += 1

    def notify(self, job, message):
        self.needs("notify")
        self.notes.append(message)

    def cancel(self, job):
        self.needs("scancel")
        self.cancelled.append(self.jobs.pop(job.id))

    def send(self, relay, recipients, subject, body):
        self.needs("relay")
        self.mails.append((*recipients, subject, body))


@pytest.fixture
def cluster(monkeypatch):
    return Cluster(monkeypatch)


@pytest.fixture
def strict(cluster):
    """One idle job, to be warned after 10 minutes and cancelled after 30."""
    cluster.restart(10, 30)
    cluster.start("1", a=[0], b=[0])
    return cluster


def test_each_job_gets_its_own_cards(cluster):
    cluster.percents = {"a": [90, 0], "b": [0, 40]}
    cluster.start("1", a=[0], b=[1])
    cluster.start("2", a=[1], user="bob")
    cluster.wait(1)
    assert (cluster.means("1"), cluster.means("2")) == ({"GPU-a0": 90, "GPU-b1": 40}, {"GPU-a1": 0})
    assert cluster.collector.respond({"node": "b", "sample": None})["jobs"] == [{"id": "1", "user": "ada", "gpus": [1]}]


def test_a_sample_from_before_a_job_is_not_its(cluster):
    cluster.percents["a"] = [100, 0]
    cluster.report()
    cluster.start("1", a=[0])
    cluster.collector.collect()
    assert cluster.summary("1") is None


def test_the_comment_keeps_up_with_few_writes(cluster):
    cluster.start("1", a=[0])
    cluster.percents["a"] = [80, 0]
    cluster.wait(120)
    assert cluster.writes < 25
    assert cluster.now - cluster.summary("1").until <= job_summary.REFRESH_SECONDS
    cluster.used_mib = 15000
    cluster.wait(1 / 6)
    assert cluster.summary("1").cards[0].memory_peak_mib == 15000
    cluster.percents["a"], cluster.used_mib = [0, 0], 0
    cluster.wait(120)
    assert cluster.means("1")["GPU-a0"] == pytest.approx(40, abs=2)
    assert cluster.summary("1").cards[0].memory_peak_mib == 15000


def test_a_restart_goes_on_and_a_requeue_starts_anew(cluster):
    cluster.start("1", "ticket 5", a=[0])
    cluster.percents["a"], cluster.cgroups = [100, 0], {"1": [600, 700]}
    cluster.wait(10)
    cluster.restart()
    cluster.percents["a"], cluster.cgroups = [0, 0], {"1": [600, 5]}
    cluster.wait(10)
    kept = cluster.summary("1")
    assert (kept.nodes[0].cpu_seconds, kept.ram_peak_mib) == (600, 700)
    assert kept.utilization_percent == pytest.approx(50, abs=3)
    cluster.start("1", cluster.jobs["1"].admin_comment, b=[1])
    cluster.wait(1)
    assert cluster.means("1") == {"GPU-b1": 0}
    assert cluster.jobs["1"].admin_comment.startswith("ticket 5 labslurm{")


def test_cpu_time_adds_up_over_steps(cluster):
    cluster.start("1", a=[])
    for cgroups in ({"1": [5, 1]}, {"1": [9, 1]}, {}, {"1": [3, 1]}):
        cluster.cgroups = cgroups
        cluster.wait(10)
    assert cluster.summary("1").nodes[0].cpu_seconds == 12


def test_a_comment_that_the_lab_replaces_gets_its_summary_back(cluster):
    cluster.start("1", a=[0])
    cluster.wait(30)
    cluster.set_admin_comment(cluster.jobs["1"], "It's | ours\n")
    cluster.wait(1 / 6)
    assert cluster.jobs["1"].admin_comment.startswith("It's | ours\n labslurm{")


def test_without_the_second_key_there_is_one_warning_and_no_more(cluster):
    cluster.restart(10)
    cluster.start("1", a=[0])
    cluster.start("2", b=[])
    cluster.wait(9.5)
    assert cluster.mails == []
    cluster.wait(60)
    cluster.percents["a"] = [50, 0]
    cluster.wait(1)
    cluster.percents["a"] = [0, 0]
    cluster.restart(10)
    cluster.wait(60)
    [(address, subject, body)] = cluster.mails
    assert (address, subject, len(cluster.notes), cluster.cancelled) == (
        "ada@lab.example",
        "lab: idle GPUs in job 1",
        1,
        [],
    )
    assert "scancel 1" in body
    assert "cancelled" not in body


def test_it_is_cancelled_after_its_warning(strict):
    strict.wait(29.5)
    assert "another 20 minutes is cancelled" in strict.mails[0][2]
    assert (len(strict.mails), strict.cancelled) == (1, [])
    strict.wait(2)
    assert job_summary.parse(strict.cancelled[0].admin_comment).cancelled_as_idle
    assert "job 1 cancelled" in strict.mails[1][1]


def test_a_warning_that_announced_no_cancellation_is_followed_by_one_that_does(strict):
    strict.restart(10)
    strict.wait(60)
    strict.restart(10, 30)
    strict.wait(29)
    assert (len(strict.mails), strict.cancelled) == (2, [])
    strict.wait(3)
    assert strict.cancelled


@pytest.mark.parametrize("work", ["percent", "memory", "unseen"])
def test_work_takes_the_warning_back(strict, work):
    strict.wait(25)
    strict.percents["b"] = [int(work == "percent"), 0]
    strict.used_mib += work == "memory"
    strict.now += 3600 * (work == "unseen")
    strict.wait(1 / 6)
    strict.percents["b"] = [0, 0]
    strict.wait(29)
    assert (len(strict.mails), len(strict.notes), strict.cancelled) == (2, 2, [])


@pytest.mark.parametrize("of_b", [None, [], [None], [1]], ids=["silent", "lost", "no-figure", "busy"])
def test_every_card_must_be_seen_to_be_idle(strict, of_b):
    strict.wait(29)
    strict.percents = {"a": [0]} | ({} if of_b is None else {"b": of_b})
    strict.wait(120)
    assert strict.cancelled == []


@pytest.mark.parametrize("gap", ["samples", "slurmctld", "collector", "clock"])
def test_a_gap_starts_the_count_again(strict, gap):
    strict.wait(29)
    if gap == "collector":
        strict.restart(10, 30)
    elif gap == "slurmctld":
        strict.broken = {"slurmctld"}
        strict.wait(2)
        assert "no slurmctld" in strict.collector.respond({"node": "a", "sample": None})["trouble"]
        strict.broken = set()
    else:
        strict.now += 120 if gap == "samples" else -120
    strict.wait(29)
    assert (len(strict.mails), strict.cancelled) == (1, [])
    strict.wait(3)
    assert strict.cancelled


@pytest.mark.parametrize("broken", ["relay", "notify"])
def test_nothing_is_cancelled_while_the_owner_cannot_be_warned(strict, broken):
    strict.broken, strict.relay = {broken}, strict.relay if broken == "relay" else None
    strict.wait(120)
    strict.broken = set()
    strict.wait(19)
    assert (len(strict.notes), strict.cancelled) == (1, [])
    strict.wait(13)
    assert strict.cancelled


def test_a_failed_scancel_is_not_told_as_done(strict):
    strict.broken = {"scancel"}
    strict.wait(35)
    assert len(strict.mails) == 1
    assert not strict.summary("1").cancelled_as_idle


def test_a_component_of_a_heterogeneous_job_is_only_warned(cluster):
    cluster.restart(10, 30)
    cluster.start("1+0", a=[0])
    cluster.wait(60)
    assert (len(cluster.mails), cluster.cancelled) == (1, [])


def test_an_arrays_tasks_share_their_mails(cluster):
    cluster.restart(2)
    cluster.percents["a"] = [0] * 70
    for task in range(70):
        cluster.start(f"1_{task}", a=[task])
        cluster.wait((task % 10 == 0) / 6)
    cluster.wait(4)
    assert (len(cluster.mails), len(cluster.notes)) == (2, 70)
    assert f"and {69 - idle_jobs.MOST_LISTED} more" in cluster.mails[1][2]


def test_jobs_with_shards_are_idle_only_while_their_whole_card_is(cluster):
    cluster.restart(10, 30)
    for name in "12":
        cluster.start(name, a=[0])
        cluster.shares[name]["a"].shards[0] = 4
    cluster.percents["a"] = [5, 0]
    cluster.wait(40)
    assert not cluster.notes
    assert [card.shards for card in cluster.summary("2").cards] == [4]
    cluster.percents["a"] = [0, 0]
    cluster.wait(12)
    assert "job 2: shards of 1 GPU on a" in cluster.mails[0][2]


def test_a_job_on_a_mig_instance_has_its_memory_and_is_never_idle(cluster):
    cluster.restart(10, 30)
    cluster.start("1", a=[0])
    for used in (10, 900, *[20] * 300):
        cluster.now += 10
        sample = {"age": 0, "cards": {"0": ["MIG-GPU-a/9/0", "A100", None, used, 9728]}, "jobs": {}}
        cluster.collector.respond({"node": "a", "sample": sample})
        cluster.collector.collect()
    assert [it.memory_peak_mib for it in cluster.summary("1").instances] == [900]
    assert (cluster.summary("1").cards, cluster.notes, cluster.cancelled) == ((), [], [])
