import pytest

from labslurm.agent import node_jobs

SCOPE = "0::/system.slice/slurmstepd.scope"


def process(root, pid, parent, uid, title, cgroup):
    folder = root / str(pid)
    folder.mkdir()
    (folder / "status").write_text(f"Name:\t{title.split(':')[0]}\nState:\tS\nPPid:\t{parent}\nUid:\t{uid}\n")
    (folder / "cmdline").write_text(title)
    (folder / "cgroup").write_text(f"{cgroup}\n")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("7:freezer:/slurm/uid_1000/job_7", "7:freezer:/slurm/uid_1000/job_8"),
        (f"{SCOPE}/job_7", f"{SCOPE}/job_8"),
        (f"{SCOPE}/sEKNKTV3WPV500", f"{SCOPE}/sEKNKTV3WPV600"),
    ],
    ids=["cgroup v1", "cgroup v2", "cgroup v2 from 26.05"],
)
def test_a_process_that_has_left_its_parent_still_belongs_to_its_job(tmp_path, monkeypatch, first, second):
    process(tmp_path, 10, 1, 0, "slurmstepd: [7.batch]", f"{first}/step_batch/slurm")
    process(tmp_path, 11, 1, 1000, "python", f"{first}/step_batch/user/task_0")
    process(tmp_path, 20, 1, 0, "slurmstepd: [8.batch]", f"{second}/step_batch/slurm")
    process(tmp_path, 30, 1, 1000, "vim", "0::/user.slice/user-1000.slice/session-1.scope")
    monkeypatch.setattr(node_jobs.glob, "glob", lambda _: [str(folder) for folder in tmp_path.iterdir()])
    assert {id: bool(owner) for id, owner in node_jobs.present().items()} == {7: True, 8: False}
