import os

import pytest

from labslurm.onhost import job_cgroups

MIB, SECOND = 2**20, os.sysconf("SC_CLK_TCK")
SCOPE = "cgroup/system.slice/slurmstepd.scope"


def v2(folder, peak=None):
    return {
        "cgroup/cgroup.controllers": "cpu memory",
        f"{folder}/cpu.stat": "usage_usec 2500000\nuser_usec 1\n",
        f"{folder}/memory.stat": f"anon {100 * MIB}\nfile {900 * MIB}\nshmem {50 * MIB}\n",
        **({f"{folder}/memory.peak": f"{peak * MIB}\n"} if peak else {}),
    }


V1 = {
    "cgroup/freezer/slurm/uid_5/job_7/step_batch/cgroup.procs": "41\n42\n",
    "cgroup/memory/slurm/uid_5/job_7/memory.stat": f"rss 0\ntotal_rss {100 * MIB}\ntotal_cache {900 * MIB}\n",
    "cgroup/memory/slurm/uid_5/job_7/memory.max_usage_in_bytes": f"{1000 * MIB}\n",
    "proc/41/stat": f"41 (a) 9 9 (b) S 1 1 1 0 -1 0 0 0 0 0 {SECOND} 0 {SECOND} 0 20",
}
SLUID = v2(f"{SCOPE}/s5K1KKYAYG5D00") | {
    f"{SCOPE}/s5K1KKYAYG5D00/step_batch/user/task_0/cgroup.procs": "40\n",
    f"{SCOPE}/s5K1KKYAYG5D00/step_batch/slurm/cgroup.procs": "41\n",
    f"{SCOPE}/system/cpu.stat": "usage_usec 1\n",
    "proc/40/cmdline": "slurmstepd: [8.batch]\0",
    "proc/41/cmdline": "slurmstepd: [7.batch]\0",
}


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        ({}, {}),
        (V1, {"7": (2, 100)}),
        (V1 | {"cgroup/cpuacct/slurm/uid_5/job_7/cpuacct.usage": "9000000000\n"}, {"7": (9, 100)}),
        (v2(f"{SCOPE}/job_7"), {"7": (2.5, 150)}),
        (v2(f"{SCOPE}/job_7", peak=1300), {"7": (2.5, 450)}),
        (v2("cgroup/system.slice/gpu1_slurmstepd.scope/job_7"), {"7": (2.5, 150)}),
        (SLUID, {"7": (2.5, 150)}),
        (v2("cgroup/user.slice/slurmstepd.scope/job_7"), {}),
    ],
    ids=["none", "v1", "v1-cpuacct", "v2", "v2-spike", "v2-named", "26.05", "a-users-own"],
)
def test_each_layout(tmp_path, monkeypatch, files, jobs):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(job_cgroups, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(job_cgroups, "PROC", tmp_path / "proc")
    assert job_cgroups.read_jobs() == jobs
