"""A controller that is lost, moved, or taken over from another Slurm."""

from in_memory.machine import MUNGE_KEY
from in_memory.slurm import CONF

RESTORE = "restore saved --passphrase-file phrase --yes"


def test_a_lost_controller_comes_back_with_its_settings_and_key(lab):
    lab.configure(settings={"MaxArraySize": 77})
    lab.run("install")
    before = lab.world.slurm.conf, lab.world.controller.loaded_key
    lab.run("backup --out saved --passphrase-file phrase")
    assert "slurmctld still runs" in lab.run(RESTORE, status=1)
    lab.wipe("head")
    lab.run(RESTORE)
    assert (lab.world.slurm.conf, lab.world.controller.loaded_key) == before
    assert "No changes" in lab.run("install")


def test_a_restore_waits_for_a_job_that_its_backup_does_not_know(lab):
    lab.run("backup --out saved --passphrase-file phrase")
    job = lab.start_job("a")
    lab.wipe("head")
    assert "job 1 of ada on a" in lab.run(f"{RESTORE} --wait-limit 1", status=1)
    assert (job.state, lab.world.controller) == ("RUNNING", None)
    assert "killing job 1" in lab.run(f"{RESTORE} --kill-unknown-jobs")


def test_the_controller_moves_under_a_job(lab):
    job = lab.start_job("a")
    (lab.folder / "hosts.ini").write_text("[controller]\nnew\n[login]\nhead\n[compute]\na\nb\n")
    assert "no terminal" in lab.run("move-controller", status=1)
    lab.run("move-controller --yes")
    assert (job.state, lab.world.controller.name, lab.world.slurm.drains) == ("RUNNING", "new", {})
    assert "is the controller already" in lab.run("move-controller --yes", status=2)


def test_another_slurm_is_left_alone_without_the_flag(by_hand):
    assert "install --adopt" in by_hand.run("install --yes", status=1)
    assert by_hand.world.changes == 0


def test_an_adopted_cluster_keeps_its_job_its_key_and_its_settings(by_hand):
    job = by_hand.start_job("a")
    assert "Adopt slurm 26.05.5" in by_hand.run("plan --adopt")
    by_hand.run("install --adopt --yes")
    assert (job.state, by_hand.world.hosts["a"].files[MUNGE_KEY]) == ("RUNNING", b"old key")
    assert "MaxArraySize: 77" in (by_hand.folder / "labslurm.yml").read_text().replace("'", "")
    assert "No changes" in by_hand.run("install")


def test_an_adoption_that_fails_gives_the_cluster_back(by_hand):
    job, before = by_hand.start_job("a"), by_hand.world.slurm.conf
    by_hand.configure(settings={"Prolog": "/bin/false"})
    assert "the old Slurm runs as before" in by_hand.run("install --adopt --yes", status=1)
    assert (job.state, by_hand.world.hosts["a"].text(CONF), by_hand.world.slurm.drains) == ("RUNNING", before, {})
