import pytest

from labslurm.catalog.paths import Layout
from labslurm.checks.job_conditions import judge_cuda, judge_limits, propagated_limits
from labslurm.config.model import Config
from labslurm.facts.vitals import conf_value
from labslurm.features.training.limits import check_slurmd_limits
from labslurm.plan.conf_changes import compare
from labslurm.plan.conf_needs import Need
from labslurm.render.slurm import render_config
from labslurm.workflows.features import all_features


@pytest.fixture
def files(made):
    def render(**settings):
        config = {"slurm": {"settings": settings}}
        cluster = made.cluster([made.member("a", cards=["Tesla T4"])], **config)
        more = [it for part in all_features() for it in part.slurm_conf(Config.model_validate(config), cluster)]
        return render_config(cluster, Layout(), more)

    return render


@pytest.mark.parametrize(
    ("settings", "copied"),
    [
        ({}, []),
        ({"PropagateResourceLimits": None}, ["MEMLOCK", "NOFILE"]),
        ({"PropagateResourceLimits": "NONE"}, []),
        ({"PropagateResourceLimits": "CORE,RLIMIT_NOFILE"}, ["NOFILE"]),
        ({"PropagateResourceLimitsExcept": "MEMLOCK"}, ["NOFILE"]),
        ({"PropagateResourceLimitsExcept": "ALL"}, []),
    ],
)
def test_which_limits_of_the_login_reach_a_job(files, settings, copied):
    conf = files(**settings)["slurm.conf"]
    assert propagated_limits(conf) == copied
    assert (judge_limits(conf, "limits a 1000 unlimited\n") is None) == ("NOFILE" in copied)
    assert (judge_limits(conf, "limits a 131072 60\n") is None) == ("MEMLOCK" in copied)
    assert judge_limits(conf, "limits a 131072 unlimited\n") is None


def test_a_killed_job_has_minutes_to_leave_and_an_old_cluster_only_reloads(files):
    assert int(conf_value(files()["slurm.conf"], "UnkillableStepTimeout")) >= 300
    assert compare(files(PropagateResourceLimits=None, UnkillableStepTimeout=None), files()).need == Need.RELOAD


@pytest.mark.parametrize(
    ("memlock", "open_files", "low"), [("infinity", "131072", 0), ("65536", "infinity", 1), ("infinity", "1024", 1)]
)
def test_a_drop_in_that_lowers_slurmds_limits(memlock, open_files, low):
    shown = f"LimitNOFILE={open_files}\nLimitMEMLOCK={memlock}\nLoadState=loaded\n"
    assert len(list(check_slurmd_limits("a", shown))) == low


def test_a_gpu_job_must_find_what_cuda_needs(files):
    conf = files()["gres.conf"]
    assert judge_cuda(conf, "open /dev/nvidia0\n") is None
    assert "nvidia-uvm" in judge_cuda(conf, "<no-uvm>\n")
    assert "ROCR_VISIBLE_DEVICES" in judge_cuda(conf, "<rocr>\n")
