"""What the controller and the keeper of its copies do at night."""

import io
import json
import os
import shutil
import socket
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.agent import lock
from labslurm.onhost import backup_copies, backup_folder, backup_lock, backup_nightly, backup_tar
from labslurm.onhost.backup_copies import Keeper, Refused
from labslurm.onhost.backup_names import expired_nightly, stamp_of_copy


def night(day, hour=4, cluster="lab"):
    return f"{cluster}-203001{day:02}T{hour:02}1000Z-nightly.tar.age"


@pytest.mark.parametrize(
    ("there", "newest", "keep", "going"),
    [
        ([night(1), night(2), night(3)], night(4), 2, [night(1), night(2)]),
        ([night(1), night(2, 4), night(2, 5)], night(2, 6), 2, [night(2, 4), night(2, 5)]),
        ([night(1, 4), night(1, 5)], night(2), 5, [night(1, 4)]),
        ([night(8), night(9)], night(1), 2, [night(8)]),
        ([night(1, cluster="lab-2"), night(1)[:-4], "lab-20300101T041000Z-backup.tar.age", "notes"], night(2), 1, []),
    ],
    ids=["the oldest", "one day again", "the last of a day", "the clock went back", "not ours"],
)
def test_which_go(there, newest, keep, going):
    assert expired_nightly(there, newest, keep) == going


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 3)), min_size=1), st.integers(1, 6))
def test_one_of_each_day_stays_and_the_newest_always(times, keep):
    names = [night(*time) for time in times]
    staying = set(names) - set(expired_nightly(names, names[-1], keep))
    assert names[-1] in staying
    assert len(staying) == len({name[:12] for name in staying}) == min(keep, len({day for day, _ in times}))


@pytest.mark.parametrize("name", [f"../{night(1)}", f"{night(1)}\n", night(1)[:-4], f"\x1b{night(1)}"])
def test_what_is_no_copys_name(name):
    assert (stamp_of_copy(night(1)), stamp_of_copy(name)) == ("20300101T041000Z", None)


@pytest.mark.parametrize(
    ("folder", "mounts", "fstab", "words"),
    [
        ("/mnt/safe", {"/mnt/safe": "nfs4"}, ["/mnt/safe"], None),
        ("/data/backups", {"/data": "ext4"}, ["none", "/data/", "/data/backups2"], None),
        ("/mnt/a b/x", {r"/mnt/a\040b": "ext4"}, [r"/mnt/a\040b"], None),
        ("/mnt/safe", {}, [], "on the root disk"),
        ("/mnt/safer", {"/mnt/safe": "ext4"}, [], "on the root disk"),
        ("/mnt/safe/x", {}, ["/mnt/safe"], "/mnt/safe is not mounted"),
        ("/data/nas/x", {"/data": "ext4"}, ["/data", "/data/nas"], "/data/nas is not mounted"),
        ("/net/nas", {"/net": "autofs"}, [], "/net is not mounted"),
        ("/mnt/ram", {"/mnt/ram": "tmpfs"}, [], "in memory"),
    ],
)
def test_where_a_folder_may_be(folder, mounts, fstab, words):
    lines = [f"9 1 8:1 / {point} rw shared:1 - {kind} x rw".split() for point, kind in {"/": "ext4", **mounts}.items()]
    said = backup_folder.objection(folder, lines, [["x", point] for point in ("/", *fstab)])
    assert words in said if words else said is None


@pytest.fixture
def keeper(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=2**36, free=2**35))
    (tmp_path / "copies").mkdir()
    return Keeper("lab", "192.0.2.1", "token", str(tmp_path / "copies"), 2)


def offer(keeper, file, token="token"):
    ours, theirs = socket.socketpair()

    def receive():
        with theirs:
            backup_copies.receive(theirs, keeper)

    (thread := threading.Thread(target=receive)).start()
    try:
        with ours:
            backup_copies.send(ours, token, file)
    finally:
        thread.join()


def kept(keeper):
    return {entry.name: entry.stat().st_size for entry in os.scandir(keeper.folder)}


def plant(folder, *names):
    for name in names:
        open(os.path.join(folder, name), "w").close()


def test_a_copy_is_kept_and_many_in_one_day_push_out_no_earlier_one(keeper):
    plant(keeper.folder, *(earlier := [f"lab-2020010{day}T041000Z-nightly.tar.age" for day in (1, 2)]))
    for size in (5, 6, 3 * 2**20 + 1):
        offer(keeper, io.BytesIO(b"x" * size))
    assert (sorted(kept(keeper).values()), min(kept(keeper))) == ([0, 3 * 2**20 + 1], earlier[1])


def test_asking_whether_all_is_well_keeps_and_deletes_nothing(keeper):
    plant(keeper.folder, night(1), night(2), night(3))
    offer(keeper, io.BytesIO())
    assert len(kept(keeper)) == 3


def test_another_token(keeper):
    with pytest.raises(Refused, match="token"):
        offer(keeper, io.BytesIO(b"x"), "another")
    assert kept(keeper) == {}


def test_a_listener_without_the_token_is_not_believed():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(f"{'0' * 32}\n{'0' * 64} ready\n{'0' * 64} kept\n".encode())
        with pytest.raises(Refused, match="token"):
            backup_copies.send(ours, "token", io.BytesIO(b"x"))


def test_a_copy_that_changes_on_its_way_replaces_none(keeper):
    class Changing(io.BytesIO):
        def seek(self, place):
            self.getbuffer()[0] ^= 1
            return super().seek(place)

    offer(keeper, io.BytesIO(b"good"))
    before = kept(keeper)
    with pytest.raises(Refused, match="did not arrive whole"):
        offer(keeper, Changing(b"altered"))
    assert kept(keeper) == before


@pytest.mark.parametrize(("total", "free", "words"), [(9000, 2**35, "10% of its disk"), (2**36, 2**30, "MB free")])
def test_the_keepers_disk_is_not_filled(keeper, monkeypatch, total, free, words):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=free))
    with pytest.raises(Refused, match=words):
        offer(keeper, io.BytesIO(b"x" * 1000))
    assert kept(keeper) == {}


@pytest.mark.parametrize(
    ("peer", "heard"), [(("192.0.2.1", 1023), True), (("192.0.2.1", 1024), False), (("192.0.2.2", 1023), False)]
)
def test_who_is_listened_to(keeper, peer, heard):
    assert backup_copies.is_controllers_root(peer, keeper) == heard


def test_a_run_and_the_backup_keep_each_other_out(tmp_path):
    path = str(tmp_path / "lock")
    with backup_lock.held(path, 0):
        os.utime(path, (0, 0))
        assert lock.take(path, "ada", 0) == {"holder": backup_lock.HOLDER, "alive": True}
    assert lock.take(path, "ada", 0) is None
    try:
        with pytest.raises(backup_lock.Busy, match=r"by ada$"), backup_lock.held(path, 0):
            pytest.fail("both have it")
    finally:
        lock.release()


@pytest.fixture
def controller(tmp_path, monkeypatch):
    """One whose slurmctld is down, and that makes no copy."""
    (tmp_path / "key").write_text("secret")
    items = [{"name": "munge.key", "kind": "file", "source": str(tmp_path / "key")}]
    record = {"parts": {"backups": {"items": items}}, "config": {"cluster": "lab"}, "layout": {"state_dir": "/none"}}
    (tmp_path / "record.json").write_text(json.dumps(record))
    settings = backup_nightly.Settings(*(str(tmp_path / it) for it in ("record.json", "lock", "archives")), 2, [])
    monkeypatch.setattr(backup_nightly.Settings, "load", lambda: settings)
    monkeypatch.setattr(backup_nightly, "STATE", str(tmp_path / "state"))
    monkeypatch.setattr(backup_nightly.ThisHost, "succeeds", lambda *_: False)
    monkeypatch.setattr(backup_nightly.signal, "signal", lambda *_: None)
    mask = os.umask(0o022)
    yield SimpleNamespace(settings=settings, record=record)
    os.umask(mask)


def test_a_failure_is_one_line_until_the_next_success(controller, tmp_path):
    (tmp_path / "key").rename(tmp_path / "away")
    assert backup_nightly.main([]) == 1
    assert (os.listdir(tmp_path / "state"), os.listdir(tmp_path / "archives")) == (["error"], [])
    [line] = (tmp_path / "state/error").read_text().splitlines()
    assert "No such file" in line
    (tmp_path / "away").rename(tmp_path / "key")
    assert backup_nightly.main([]) == 0
    assert (os.listdir(tmp_path / "state"), (tmp_path / "lock").exists()) == (["succeeded"], False)
    [archive] = (tmp_path / "archives").iterdir()
    members = backup_tar.Reader(io.BytesIO(archive.read_bytes())).members()
    assert {member.name: b"".join(pieces) for member, pieces in members} == {"munge.key": b"secret"}


@pytest.mark.parametrize(
    ("change", "words"), [({"restore": {"finished": False}}, "restore"), ({"parts": {}}, "install"), ({}, "move")]
)
def test_no_backup_of_a_controller_that_is_half_made(controller, tmp_path, change, words):
    (tmp_path / "record.json").write_text(json.dumps(controller.record | change))
    plant(tmp_path, *([] if change else ["moved"]))
    assert backup_nightly.main([]) == 1
    assert words in (tmp_path / "state/error").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="it gives files to another user")
def test_a_users_files_in_the_folder_push_no_copy_out(controller, tmp_path, monkeypatch):
    monkeypatch.setattr(backup_folder, "objection", lambda *_: None)
    monkeypatch.setattr(backup_nightly, "_encrypt", lambda *_: None)
    (folder := tmp_path / "safe").mkdir()
    plant(folder, night(1), night(2), night(30), f"{backup_folder.PARTIAL}lab.x", f"{backup_folder.PARTIAL}lab-2.x")
    os.chown(folder / night(30), 1234, 1234)
    backup_nightly.copy_to_folder(io.BytesIO(), night(3), str(folder), replace(controller.settings, keep=2))
    assert set(os.listdir(folder)) == {night(2), night(3), night(30), f"{backup_folder.PARTIAL}lab-2.x"}
