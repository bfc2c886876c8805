"""The programs that squashing root needs: one makes homes on the server, and one finds root at work on a client."""

import os
import pwd
import runpy
import stat

import pytest

from labslurm.catalog.bundle import ONHOST

homes = runpy.run_path(str(ONHOST / "make_homes.py"))
at_work = runpy.run_path(str(ONHOST / "root_at_work.py"))["at_work"]
DOCKER = "0::/system.slice/docker-0a1b.scope"
JOB = "0::/system.slice/slurmstepd.scope/s5K1/step_batch/user/task_0"


def test_a_request_is_its_file_s_owner_and_is_taken_once(tmp_path):
    assert homes["take_requests"](tmp_path) == set()
    requests = tmp_path / homes["REQUESTS"]
    assert stat.S_IMODE(requests.stat().st_mode) == 0o1733
    (requests / "4242").touch()
    (requests / "link").symlink_to("/")
    assert homes["take_requests"](tmp_path) == {os.getuid()}
    assert homes["take_requests"](tmp_path) == set()


@pytest.mark.parametrize("put_there", [os.symlink, os.rename])
def test_another_folder_under_that_name_is_left_alone(tmp_path, put_there):
    (tmp_path / "other").mkdir(mode=0o700)
    (tmp_path / "other/file").touch()
    put_there(tmp_path / "other", there := tmp_path / homes["REQUESTS"])
    assert homes["main"](str(tmp_path)) == 1
    assert (os.listdir(there), stat.S_IMODE(there.stat().st_mode)) == (["file"], 0o700)


@pytest.mark.parametrize(
    ("uid", "home", "made"),
    [
        (1500, "{}/kim", True),
        (1500, "{}/campus/kim", True),
        (1500, "{}/there", False),
        (1500, "{}/../kim", False),
        (1500, "{}2/kim", False),
        (110, "{}/kim", False),
        (65534, "{}/kim", False),
    ],
)
def test_only_a_person_s_missing_home_in_the_folder_is_made(tmp_path, monkeypatch, uid, home, made):
    (tmp_path / "there").mkdir()
    monkeypatch.setattr(
        pwd, "getpwuid", lambda _: pwd.struct_passwd(("kim", "", uid, 1, "", home.format(tmp_path), ""))
    )
    assert homes["homeless"](uid, str(tmp_path)) == ("kim" if made else None)


@pytest.mark.parametrize(
    ("name", "uid", "cgroup", "cwd", "file", "mount", "found"),
    [
        ("rsync", 0, "0::/system.slice/cron.service", "/", "/home/a/x", "", True),
        ("rsync", 0, "0::/system.slice/cron.service", "/", "/homework", "", False),
        ("bash", 0, "0::/user.slice", "/home/a", "/dev/null", "", False),
        ("python", 0, JOB, "/home/a", "/dev/null", "", True),
        ("python", 1500, JOB, "/home/a", "/home/a/x", "", False),
        ("slurmstepd", 0, JOB, "/home/a", "/home/a/x", "", False),
        ("python", 0, DOCKER, "/work", "/dev/null", "192.0.2.1:/home/a /work nfs4", True),
        ("nginx", 0, DOCKER, "/home", "/home/x", "overlay / overlay", False),
    ],
)
def test_what_works_in_a_folder_as_root(tmp_path, name, uid, cgroup, cwd, file, mount, found):
    (process := tmp_path / "7").joinpath("fd").mkdir(parents=True)
    status = f"Name:\t{name}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n"
    for key, content in {"status": status, "cgroup": cgroup, "mounts": mount, "comm": name}.items():
        (process / key).write_text(content)
    (process / "cwd").symlink_to(cwd)
    (process / "fd/3").symlink_to(file)
    assert at_work(tmp_path, "192.0.2.1", "/home") == ([f"{name} (pid 7)"] if found else [])
