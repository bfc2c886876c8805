"""A job that runs again after a node failure keeps what it wrote the first time."""

import pytest

from labslurm.phases.adoption.carry import carry
from labslurm.phases.adoption.old_config import read_old_config
from labslurm.plan.conf_changes import ConfChange, compare
from labslurm.plan.conf_needs import Need
from labslurm.plan.conf_text import parse_slurm_conf


def in_force(files):
    return {key: setting.value for key, setting in parse_slurm_conf(files["slurm.conf"]).settings.items()}


def test_output_is_appended_to_and_requeueing_stays_on(made):
    settings = in_force(made.files([made.member("a")]))
    assert settings["jobfileappend"] == "1"
    assert "jobrequeue" not in settings


def test_it_reaches_a_cluster_without_it_by_a_reload(made):
    members = [made.member("a")]
    before = made.files(members, slurm={"settings": {"JobFileAppend": None}})
    assert compare(before, made.files(members)) == ConfChange(Need.RELOAD, {"JobFileAppend": Need.RELOAD})


@pytest.mark.parametrize(("line", "value"), [("", "1"), ("JobFileAppend=1", "1"), ("jobfileappend=0", "0")])
def test_an_adopted_cluster_keeps_its_own_setting(made, line, value):
    old = read_old_config({"slurm.conf": f"ClusterName=lab\nSlurmUser=slurm\n{line}\nNodeName=a CPUs=32"}, {})
    config = carry(old, "22.05", {"a": ()}).config
    assert in_force(made.files([made.member("a")], **config))["jobfileappend"] == value
