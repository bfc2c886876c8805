"""Where the nightly copies go, whose key opens them, and restoring from them."""

import pyrage
import pytest
from in_memory.transport import MemorySession

from labslurm.catalog.paths import BACKUP_COPIES
from labslurm.engine import backup_keys
from labslurm.onhost import backup_lock
from labslurm.onhost.backup_nightly import STATE

OWN = pyrage.x25519.Identity.generate()
TOLD = "Only the key in"


def settings(lab, controller="head"):
    return lab.world.hosts[controller].roles["nightly_backup"]["nightly_backup_settings"]


def keepers(lab):
    return [name for name, host in lab.world.hosts.items() if "labslurm-backup-copies.socket" in host.active]


def leave_copy(lab, host, day, recipients=None):
    archive = lab.world.hosts["head"].files[lab.json("backup")["path"]]
    keys = [pyrage.x25519.Recipient.from_str(it) for it in recipients or settings(lab)["recipients"]]
    name = f"lab-2030010{day}T041000Z-nightly.tar.age"
    lab.world.hosts[host].files[f"{BACKUP_COPIES}/{name}"] = pyrage.encrypt(archive, keys)
    return name


def test_the_key_is_made_by_the_install_told_of_once_and_reaches_no_host(bare):
    assert "with an encrypted copy on b" in bare.run("plan")
    assert not backup_keys.key_file().exists()
    assert bare.run("install").count(f"{TOLD} {backup_keys.key_file()}") == 1
    [key] = backup_keys.own_keys()
    assert settings(bare)["recipients"] == [backup_keys.recipient_of(key)]
    assert backup_keys.key_file().stat().st_mode & 0o777 == 0o600
    assert "AGE-SECRET" not in repr(bare.world.hosts)
    assert TOLD not in bare.run("add-node new")
    assert keepers(bare) == ["b"]


def test_a_second_administrator_changes_nothing_and_hears_that_the_key_is_elsewhere(lab):
    lab.patch.setenv("XDG_DATA_HOME", str(lab.folder / "other"))
    assert "No changes" in lab.run("install")
    assert "has no key that opens" in lab.run("doctor")
    lab.configure(backups={"recipients": [str(OWN.to_public())]})
    assert TOLD not in lab.run("install")
    assert (settings(lab)["recipients"], backup_keys.own_keys()) == ([str(OWN.to_public())], [])
    assert "has no key that opens" not in lab.run("doctor")


def test_on_the_controller_itself_the_key_must_be_carried_away(bare):
    bare.patch.setattr("socket.gethostname", lambda: "head.lab.example")
    assert "would be lost with the controller" in bare.run("install")
    assert "backup-key-on-controller" in bare.run("doctor --json")
    backup_keys.key_file().unlink()
    assert "backup-key" not in bare.run("doctor --json")


def test_one_host_needs_neither_a_key_nor_age(bare):
    (bare.folder / "hosts.ini").write_text("[controller]\na\n[compute]\na\n")
    assert "to its own disk alone" in bare.run("install")
    assert (backup_keys.own_keys(), "age" in bare.world.hosts["a"].packages) == ([], False)
    assert TOLD in bare.run("add-node b")
    assert keepers(bare) == ["b"]


def test_turning_it_off_and_on_under_a_job_restarts_nothing_and_keeps_the_key(lab):
    job, starts, before = lab.start_job("b"), dict(lab.world.slurm.starts), settings(lab)
    lab.configure(backups={"nightly": False})
    assert lab.json("plan")["drains"] == []
    lab.run("install")
    assert (keepers(lab), "labslurm-backup.timer" in lab.world.hosts["head"].enabled) == ([], False)
    lab.patch.setenv("XDG_DATA_HOME", str(lab.folder / "other"))
    lab.configure()
    lab.run("install --yes")
    assert (settings(lab), job.state, lab.world.slurm.starts) == (before, "RUNNING", starts)


def test_the_keeper_stays_while_it_is_away_and_is_replaced_when_it_leaves(lab):
    lab.world.hosts["b"].is_on = False
    lab.run("add-node new")
    assert settings(lab)["keeper"]["name"] == "b"
    lab.run("remove-node b --yes")
    assert settings(lab)["keeper"]["name"] == "new"


def test_a_keeper_that_becomes_the_controller_hands_the_copies_on(lab):
    (lab.folder / "hosts.ini").write_text("[controller]\nb\n[login]\nhead\n[compute]\na\nb\n")
    lab.run("move-controller --yes")
    assert (keepers(lab), settings(lab, "b")["keeper"]["name"]) == (["head"], "head")
    assert "labslurm-backup.timer" not in lab.world.hosts["head"].enabled


@pytest.mark.parametrize(
    ("backups", "words"),
    [
        ({"host": "head"}, "is the controller"),
        ({"host": "nosuch"}, "is not in the cluster"),
        ({"host": "a", "folder": "/mnt/safe"}, "one or the other"),
        ({"folder": "safe"}, "absolute path"),
        ({"keep": 0}, "keep"),
        ({"recipients": [str(OWN.to_public())[:-1]]}, "whole public key"),
        ({"recipients": [str(OWN)]}, "is a secret key"),
    ],
)
def test_bad_settings(bare, backups, words):
    bare.configure(backups=backups)
    said = bare.run("install", status=2)
    assert words in said
    assert str(OWN)[20:40] not in said


def test_a_run_waits_for_the_backup_but_not_for_ever(lab):
    answer, tries = MemorySession._answer, []

    def held(session, action, arguments):
        if action == "lock" and session.name == "head" and len(tries) < limit:
            tries.append(lab.world.sleep(60))
            return {"holder": backup_lock.HOLDER, "alive": True}
        return answer(session, action, arguments)

    lab.patch.setattr(MemorySession, "_answer", held)
    limit = 10
    said = lab.run("install")
    assert (said.count("waiting for the nightly backup"), "No changes" in said) == (1, True)
    limit = 1000
    assert "systemctl stop labslurm-backup" in lab.run("install", status=1)


@pytest.mark.parametrize(
    ("hours", "files", "found"),
    [
        (49, ["since"], []),
        (51, ["since"], [("backup-old", "fault")]),
        (49, ["succeeded", "error"], [("backup-failed", "warning")]),
        (51, ["succeeded", "error"], [("backup-failed", "fault")]),
    ],
)
def test_doctor(lab, hours, files, found):
    head = lab.world.hosts["head"]
    for name in files:
        head.files[f"{STATE}/{name}"], head.modified[f"{STATE}/{name}"] = b"no room\n", -hours * 3600 * 10**9
    findings = lab.json("doctor", status=None)["findings"]
    assert [(it["id"], it["severity"]) for it in findings if it["id"].startswith("backup")] == found


def test_restore_finds_the_newest_copy_by_itself(lab):
    leave_copy(lab, "a", 1)
    lab.configure(settings={"MaxArraySize": 77})
    lab.run("install")
    newest, before = leave_copy(lab, "b", 2), lab.world.slurm.conf
    lab.wipe("head")
    assert f"Taking {newest} from b" in lab.run("restore --yes")
    assert (lab.world.slurm.conf, keepers(lab)) == (before, ["b"])
    assert "No changes" in lab.run("install")


def test_what_restore_refuses_from_a_host_and_a_key_of_ones_own(lab):
    assert "there is no copy" in lab.run("restore", status=2)
    own = leave_copy(lab, "b", 1, [str(OWN.to_public())])
    plain = lab.world.hosts["head"].files[lab.json("backup")["path"]]
    lab.world.hosts["a"].files[f"{BACKUP_COPIES}/lab-20990101T041000Z-nightly.tar.age"] = plain
    lab.wipe("head")
    assert "not that of an encrypted file" in lab.run("restore --yes", status=2)
    assert "encrypted to another key" in lab.run("restore --from b --yes", status=2)
    assert f"{own} on b" in lab.run("restore ../../etc/shadow --from b", status=2)
    assert "AGE-SECRET-KEY-1" in lab.run("restore --key-file phrase", status=2)
    (lab.folder / "own.key").write_text(f"{OWN}\n")
    lab.run(f"restore {own} --from b --key-file own.key --yes")


def test_a_copy_in_the_controllers_folder_is_opened_too(lab):
    copy = lab.world.hosts["b"].files[f"{BACKUP_COPIES}/{leave_copy(lab, 'b', 1)}"]
    lab.wipe("head")
    lab.world.hosts["head"].files["/mnt/safe/copy.age"] = copy
    lab.run("restore /mnt/safe/copy.age --on-controller --yes")
    assert lab.world.controller.name == "head"
