from fnmatch import fnmatchcase

import pytest

from labslurm.catalog.paths import Layout
from labslurm.cluster.record import Build, Record
from labslurm.engine.data import slurm_data
from labslurm.phases.kept_state import misfit

BUILD = Build(id="22.05.8-0123456789", series="22.05", version="22.05.8", origin="", source_sha256="")
UNFINISHED = Record(cluster_id="c", build=BUILD)
LAST = UNFINISHED.with_generation("", "", "install", ())


@pytest.mark.parametrize(
    ("last", "cluster", "series", "whose"),
    [
        (LAST, "lab", "22.05", None),
        (LAST, "vision", "22.05", "the cluster lab"),
        (LAST, "lab", "24.11", "Slurm 22.05"),
        (UNFINISHED, "lab", "22.05", "an install or upgrade that was never finished"),
    ],
)
def test_state_is_used_again_only_by_its_own_cluster(last, cluster, series, whose):
    assert misfit(last, cluster, series) == whose


def test_deleting_state_spares_the_rest_of_its_folder():
    [state] = [it for it in slurm_data(Layout(state_dir="/var/spool"), True) if it.kind == "state"]
    names = ("job_state", "job_state.old", "hash.3", "mail", "cron", "slurmd", "job_state.mine")
    assert [name for name in names if any(fnmatchcase(name, it) for it in state.names)] == list(names[:3])
