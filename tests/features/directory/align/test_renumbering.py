"""The programs that change a host's files and accounts, on a folder of the test's own."""

import os
import stat
import struct

import pytest

from labslurm.agent import account_use, edit_accounts, renumber_files
from labslurm.features.directory.align.use import Use

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root gives files away")


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def walk(tree, **changes):
    request = {"numbers": {"uid": {1001: 1002}, "gid": {1001: 1003}}, "ownerless": [], "skip": [], "keep_owner": []}
    walker = renumber_files.Walk({**request, "kept": [], "note": str(tree.with_name("note")), **changes})
    top = os.open(tree, os.O_RDONLY)
    try:
        walker.tree(top, str(tree))
    finally:
        os.close(top)
    assert walker.failures == []


def make(path, number=1001, mode=0o600):
    path.parent.mkdir(exist_ok=True)
    path.touch()
    os.chown(path, number, number)
    path.chmod(mode)
    return path


def seen(path):
    status = path.lstat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@as_root
def test_links_are_changed_and_not_followed(tree):
    outside = make(tree.with_name("outside") / "file")
    for name, target in (("to-file", outside), ("to-folder", outside.parent)):
        (tree / name).symlink_to(target)
        os.lchown(tree / name, 1001, 1001)
    os.link(make(tree / os.fsdecode(b"new\nline\xff")), tree / "twice")
    os.mkfifo(tree / "pipe")
    os.chown(tree / "pipe", 1001, 1001)
    walk(tree)
    assert {seen(path)[:2] for path in tree.iterdir()} == {(1002, 1003)}
    assert seen(outside) == (1001, 1001, 0o600)


@as_root
def test_set_id_bits_come_back_after_a_cut_between_chown_and_chmod(tree, monkeypatch):
    program = make(tree / "program", mode=0o6750)

    def cut(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "chmod", cut)
    with pytest.raises(KeyboardInterrupt):
        walk(tree)
    monkeypatch.undo()
    assert seen(program) == (1002, 1003, 0o750)
    walk(tree)
    assert seen(program) == (1002, 1003, 0o6750)


@as_root
def test_set_id_bits_are_not_given_to_what_was_written_meanwhile(tree, monkeypatch):
    program, chown = make(tree / "program", mode=0o4777), os.chown
    monkeypatch.setattr(os, "chown", lambda *words: (chown(*words), program.write_text("another's")))
    walk(tree)
    assert seen(program) == (1002, 1003, 0o777)


@as_root
def test_a_deleted_users_files_are_set_aside_and_a_containers_are_left(tree):
    old, own, image = make(tree / "old", 1002), make(tree / "home/own", 1002), make(tree / "docker/image")
    ownerless = {"kind": "uid", "number": 1002, "to": 7002, "except_in": [str(own.parent)], "except_since": None}
    walk(tree, numbers={"uid": {1001: 5001}}, ownerless=[ownerless], skip=[str(image.parent)])
    assert [seen(path)[0] for path in (old, own, image)] == [7002, 1002, 1001]


@as_root
def test_a_number_is_kept_in_the_home_of_its_other_owner(tree):
    moved, hers = make(tree / "eve/notes"), make(tree / "mia/thesis")
    walk(tree, kept=[{"kind": "uid", "number": 1001, "folder": str(hers.parent)}])
    assert [seen(path)[:2] for path in (moved, hers)] == [(1002, 1003), (1001, 1003)]


@pytest.mark.parametrize(("changes", "passes", "fails"), [([0], 1, False), ([5, 1, 0], 3, False), ([1] * 9, 5, True)])
def test_only_a_pass_that_finds_nothing_ends_the_walk(tmp_path, monkeypatch, changes, passes, fails):
    left = list(changes)
    monkeypatch.setattr(renumber_files.Walk, "mount", lambda it, _: setattr(it, "changed", it.changed + left.pop(0)))
    request = {"numbers": {}, "ownerless": [], "skip": [], "keep_owner": [], "note": str(tmp_path / "note")}
    answer = renumber_files.renumber({**request, "kept": [], "mounts": [str(tmp_path)]})
    assert (len(changes) - len(left), bool(answer["failures"])) == (passes, fails)


def test_an_acl_stays_sorted_and_keeps_users_and_groups_apart():
    def acl(*entries):
        return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)

    before, wanted = acl((2, 6, 1001), (2, 4, 1002), (8, 4, 1001)), acl((2, 4, 1002), (2, 6, 1003), (8, 4, 1001))
    assert renumber_files.renumbered_acl(before, {("uid", 1001): 1003}) == wanted


def test_accounts_are_swapped_and_added_once(tmp_path):
    files = {
        "passwd": "ada:x:1001:1001:Ada:/home/ada:/bin/sh\nbo:x:1002:100::/home/bo:/bin/sh\n+::::::\n",
        "shadow": "ada:$y$a:9::::::\ncy:$y$of-a-deleted-user:9::::::\n",
        "group": "ada:x:1001:bo\n",
        "shells": "/bin/bash\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    cy = {"name": "cy", "gid": 1003, "comment": "", "home": "/home/cy", "shell": "/bin/zsh", "expiry": 2}
    request = {"uids": {"ada": 1002, "bo": 1001, "cy": 1003}, "gids": {"ada": 1002, "cy": 1003}}
    for _ in range(2):
        edit_accounts.edit(str(tmp_path), {**request, "primary_gids": {"ada": 1002}, "new": [cy]})
        assert [(tmp_path / name).read_text().split() for name in ("passwd", "shadow", "group")] == [
            [
                "ada:x:1002:1002:Ada:/home/ada:/bin/sh",
                "bo:x:1001:100::/home/bo:/bin/sh",
                "cy:x:1003:1003::/home/cy:/bin/sh",
                "+::::::",
            ],
            ["ada:$y$a:9::::::", "cy:!::::::2:"],
            ["ada:x:1002:bo", "cy:x:1003:"],
        ]


def test_each_local_disk_is_walked_once_and_no_other_machines():
    mounts = account_use.parse_mounts(
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "2 1 8:2 / /my\\040data rw shared:1 - xfs /dev/sdb rw\n"
        "3 1 8:2 /sets /sets rw - xfs /dev/sdb rw\n"
        "4 1 8:3 / /home rw - ext4 /dev/sdc rw\n"
        "5 4 0:9 / /home rw - nfs4 nas:/home rw\n"
        "6 1 8:4 / /archive ro - ext4 /dev/sdd ro\n"
        "7 1 0:8 / /var/lib/docker/merged rw - overlay overlay rw\n"
    )
    use = Use(mounts=mounts)
    assert [it.path for it in use.to_walk()] == ["/", "/my data"]
    assert [it.source for it in use.out_of_reach()] == ["/dev/sdc", "/dev/sdd"]
