"""Whole commands, and what they leave on the hosts."""

import pytest
from in_memory.machine import MUNGE_KEY
from in_memory.slurm import CONF

NO_CHANGES = "No changes"


def test_install_ends_with_an_ordinary_users_jobs_and_then_has_nothing_to_do(lab):
    assert set(lab.world.slurm.tests) == {("admin", "a"), ("admin", "b")}
    assert lab.world.slurm.drains == {}
    before = lab.world.changes
    assert NO_CHANGES in lab.run("install")
    assert lab.world.changes == before


def test_a_node_changes_its_cards_only_once_its_jobs_have_ended(lab):
    short, long = lab.start_job("b", 600), lab.start_job("a")
    lab.world.hosts["b"].cards = ["NVIDIA RTX A6000"]
    lab.run("refresh-gres b --yes")
    assert (short.state, long.state) == ("COMPLETED", "RUNNING")
    assert (lab.world.slurm.nodes["b"]["Gres"], lab.world.slurm.drains) == ("gpu:rtxa6000:1", {})


@pytest.mark.parametrize("command", ["refresh-gres b", "remove-node a", "uninstall"])
def test_without_yes_and_a_terminal_nothing_is_drained(lab, command):
    lab.world.hosts["b"].cards = ["NVIDIA RTX A6000"]
    before = lab.world.changes
    assert "no terminal" in lab.run(command, status=1)
    assert lab.world.changes == before


def test_a_node_that_stays_busy_is_left_drained_and_unchanged(lab):
    job = lab.start_job("b")
    assert "still has jobs" in lab.run("remove-node b --yes --wait-limit 1", status=1)
    assert (job.state, list(lab.world.slurm.drains)) == ("RUNNING", ["b"])
    assert "b" in (lab.folder / "hosts.ini").read_text().split()


def test_a_node_joins_and_leaves_without_its_key(lab):
    job, new = lab.start_job("a"), lab.world.hosts["new"]
    lab.run("add-node new")
    assert ("admin", "new") in lab.world.slurm.tests
    lab.run("remove-node new --yes")
    assert (job.state, list(lab.world.slurm.nodes)) == ("RUNNING", ["a", "b"])
    assert (MUNGE_KEY in new.files, new.active) == (False, {"chrony"})


def test_a_persons_drain_outlasts_a_change(lab):
    lab.run("drain b --reason fan")
    lab.configure(settings={"TreeWidth": 9})
    lab.run("install")
    assert lab.world.slurm.drains == {"b": "fan"}


@pytest.mark.parametrize("key", ["TaskProlog", "Prolog"])
def test_a_setting_that_fails_jobs_is_taken_back(lab, key):
    before = {name: host.text(CONF) for name, host in lab.world.hosts.items()}
    lab.configure(settings={key: "/bin/false"})
    assert "the cluster is as it was before" in lab.run("install --yes", status=1)
    assert {name: host.text(CONF) for name, host in lab.world.hosts.items()} == before
    assert lab.world.slurm.drains == {}


@pytest.mark.parametrize("stopped", ["a", "ab"])
def test_a_setting_is_not_tried_on_a_node_whose_slurmd_is_stopped(lab, stopped):
    for name in stopped:
        lab.world.hosts[name].active.remove("slurmd")
    lab.configure(settings={"TaskProlog": "/bin/true"})
    lab.run("install --yes")
    assert ("TaskProlog=/bin/true" in lab.world.slurm.conf, lab.world.slurm.drains) == (True, {})


def test_a_node_that_is_off_during_a_change_takes_no_job_until_it_has_caught_up(lab):
    b = lab.world.hosts["b"]
    b.is_on = False
    lab.configure(settings={"MaxArraySize": 77})
    assert "b is behind" in lab.run("install --skip b")
    assert lab.world.slurm.drains == {"b": "labslurm: behind"}
    b.is_on = True
    lab.run("install")
    assert ("MaxArraySize=77" in b.text(CONF), lab.world.slurm.drains) == (True, {})


def test_rollback_brings_back_the_earlier_settings(lab):
    before = lab.world.slurm.conf
    lab.configure(settings={"MaxArraySize": 77})
    lab.run("install")
    assert lab.world.slurm.conf != before
    lab.run("rollback --yes")
    assert lab.world.slurm.conf == before


def test_rotate_key_gives_every_host_one_new_key(lab):
    old, job = lab.world.controller.loaded_key, lab.start_job("a")
    lab.run("rotate-key --yes")
    [new] = {lab.world.hosts[name].loaded_key for name in ("head", "a", "b")}
    assert (new != old, job.state, lab.world.slurm.drains) == (True, "RUNNING", {})


def test_uninstall_waits_for_no_job_unless_told(lab):
    job = lab.start_job("a", 600)
    assert "jobs are running" in lab.run("uninstall --cluster lab --yes", status=1)
    lab.run("uninstall --cluster lab --yes --wait")
    assert job.state == "COMPLETED"
    assert [MUNGE_KEY in host.files for host in lab.world.hosts.values()] == [False] * 4


def test_resume_tests_a_node_before_it_takes_jobs(lab):
    lab.run("drain b --reason fan")
    lab.world.slurm.tests.clear()
    lab.run("resume b")
    assert (set(lab.world.slurm.tests), lab.world.slurm.drains) == ({("admin", "b")}, {})


def test_a_renamed_node_keeps_a_persons_drain(lab):
    lab.run("drain b --reason fan")
    lab.world.hosts["c"] = lab.world.hosts.pop("b")
    lab.world.hosts["c"].name = "c"
    (lab.folder / "hosts.ini").write_text("[controller]\nhead\n[compute]\na\nc\n")
    lab.run("install --yes")
    assert (list(lab.world.slurm.nodes), lab.world.slurm.drains) == (["a", "c"], {"c": "fan"})


def test_an_upgrade_to_the_next_series_is_backed_up_first_and_keeps_a_job(bare):
    bare.configure(version="25.11.3")
    bare.run("install")
    job = bare.start_job("a")
    bare.configure()
    assert "The backup is" in bare.run("upgrade --to 26.05 --yes")
    assert (job.state, "/26.05.5-" in bare.world.hosts["a"].prefix) == ("RUNNING", True)


def test_a_cold_upgrade_waits_for_the_queue_and_keeps_a_persons_drain(bare):
    bare.configure(version="22.05.11")
    bare.run("install")
    job = bare.start_job("a", 600)
    bare.run("drain b --reason fan")
    bare.configure()
    assert "--cold" in bare.run("upgrade --to 26.05 --yes", status=None)
    assert "the queue is not empty" in bare.run("upgrade --to 26.05 --cold --yes --wait-limit 1", status=1)
    bare.run("upgrade --to 26.05 --cold --yes")
    assert (job.state, bare.world.slurm.drains) == ("COMPLETED", {"b": "fan"})
    assert "/26.05.5-" in bare.world.hosts["a"].prefix


def test_a_rebuild_can_be_undone(lab):
    before = lab.world.hosts["a"].prefix
    lab.configure(version="26.05.6")
    lab.run("upgrade --yes")
    assert lab.world.hosts["a"].prefix != before
    lab.run("upgrade --back --yes")
    assert lab.world.hosts["a"].prefix == before


def test_no_job_starts_on_a_node_while_an_upgrade_restarts_its_slurmd(lab):
    lab.configure(version="26.05.6")
    lab.run("upgrade --yes")
    assert (lab.world.slurm.exposed, lab.world.slurm.drains) == (set(), {})


def test_no_job_starts_by_two_messages_while_one_slurmd_restarts(lab):
    lab.configure(settings={"PrologFlags": "Contain"})
    lab.run("install --yes")
    lab.world.hosts["a"].active.remove("slurmd")
    lab.run("install")
    assert (lab.world.slurm.exposed, lab.world.slurm.drains) == (set(), {})


def test_a_task_prolog_that_comes_with_an_upgrade_is_tried_first(lab):
    lab.configure(version="26.05.6", settings={"TaskProlog": "/bin/false"})
    assert "a job starts after /bin/false" in lab.run("upgrade --yes", status=1)
    assert lab.world.slurm.drains == {}


def test_align_changes_nothing_where_the_accounts_agree(lab):
    before = lab.world.changes
    assert "agree" in lab.run("user align --yes")
    assert lab.world.changes == before


@pytest.mark.parametrize(("seconds", "status", "said"), [(10, 0, "No changes"), (1000, 1, "no job can run")])
def test_a_slurmctld_that_has_just_started_is_given_time_to_hear_from_a_node(lab, seconds, status, said):
    lab.world.slurm.deaf_for = seconds
    assert said in lab.run("install", status)
