"""What slurm.conf says of accounting, on a new cluster and on an old one."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from labslurm.catalog.paths import Layout
from labslurm.cluster.new_defaults import offers, todays_defaults, with_defaults
from labslurm.cluster.record import parse_record
from labslurm.config.model import Config
from labslurm.features.accounting.feature import AccountingFeature
from labslurm.plan.conf_changes import compare
from labslurm.plan.conf_needs import Need
from labslurm.render.slurm import render_config
from labslurm.slurm.database import enforced

RELEASED = parse_record((Path(__file__).parents[2] / "formats/record-2.json").read_bytes())
OURS, ALL = "accounting_storage/slurmdbd", "associations,limits,qos"


@pytest.fixture
def rendered(made):
    def render(*, new=True, settings=None, **accounting):
        given = {"accounting": accounting, "slurm": {"settings": settings}}
        config = with_defaults(Config.model_validate(given), todays_defaults() if new else ())
        cluster = made.cluster([made.member("a", cards=["NVIDIA GeForce RTX 3090"])], **given)
        return render_config(cluster, Layout(), list(AccountingFeature().slurm_conf(config, cluster)))

    return render


def values(files, *keys):
    given = dict(line.partition("=")[::2] for line in files["slurm.conf"].splitlines())
    return tuple(given.get(key) for key in keys)


@pytest.mark.parametrize(
    ("new", "accounting", "storage", "enforce", "gather"),
    [
        (True, {}, OURS, None, "jobacct_gather/cgroup"),
        (True, {"enforce": True}, OURS, ALL, "jobacct_gather/cgroup"),
        (True, {"enabled": True}, OURS, ALL, "jobacct_gather/cgroup"),
        (True, {"max_gpus_per_user": 1}, OURS, ALL, "jobacct_gather/cgroup"),
        (True, {"enabled": False}, None, None, "jobacct_gather/cgroup"),
        (True, {"enabled": False, "sampling": False}, None, None, None),
        (False, {}, None, None, None),
        (False, {"enabled": True}, OURS, ALL, None),
        (False, {"enabled": True, "enforce": False}, OURS, None, None),
        (False, {"max_gpus_per_user": 1}, OURS, ALL, None),
    ],
)
def test_who_gets_what(rendered, new, accounting, storage, enforce, gather):
    keys = ("AccountingStorageType", "AccountingStorageEnforce", "JobAcctGatherType")
    assert values(rendered(new=new, **accounting), *keys) == (storage, enforce, gather)


@pytest.mark.parametrize("new", [True, False])
def test_turning_it_on_or_off_needs_no_idle_node(rendered, new):
    off, on = (rendered(new=new, enabled=enabled) for enabled in (False, True))
    assert compare(off, on).need == compare(on, off).need == Need.RESTART
    assert not compare(on, off).removed_partitions


def test_the_default_gives_way_to_a_database_of_the_labs_own(rendered):
    files = rendered(settings={"AccountingStorageType": OURS, "AccountingStorageHost": "db"})
    assert values(files, "AccountingStorageHost", "AccountingStorageTRES") == ("db", None)


@pytest.mark.parametrize("settings", [{"TaskPlugin": "task/affinity"}, {"proctracktype": "proctrack/linuxproc"}])
def test_sampling_needs_no_cgroups_where_the_cluster_has_none(rendered, settings):
    assert values(rendered(settings=settings), "JobAcctGatherType") == ("jobacct_gather/linux",)


@pytest.mark.parametrize(
    ("theirs", "more"),
    [("license/matlab", ",license/matlab"), ("GRES/gpu,license/matlab", ",license/matlab"), (None, "")],
)
def test_the_administrators_tres_are_added_to_the_gpus(rendered, theirs, more):
    files = rendered(settings={"accountingstoragetres": theirs})
    assert values(files, "AccountingStorageTRES") == (f"gres/gpu,gres/gpu:rtx3090{more}",)


@pytest.mark.parametrize(("limit", "enforce"), [(None, "associations,safe"), (2, f"{ALL},safe")])
def test_no_setting_takes_the_force_from_the_gpu_limit(rendered, limit, enforce):
    files = rendered(settings={"AccountingStorageEnforce": "associations,safe"}, enabled=True, max_gpus_per_user=limit)
    assert values(files, "AccountingStorageEnforce") == (enforce,)


def test_a_limit_that_would_do_nothing_is_refused():
    with pytest.raises(ValidationError, match="enforce: false"):
        Config.model_validate({"accounting": {"max_gpus_per_user": 1, "enforce": False}})


@pytest.mark.parametrize(("theirs", "expected"), [(None, False), ("limits", True)])
def test_enrolment_is_required_where_a_setting_enforces(theirs, expected):
    config = Config.model_validate({"slurm": {"settings": {"AccountingStorageEnforce": theirs}}})
    assert enforced(with_defaults(config, todays_defaults())) is expected


def test_a_released_clusters_record_stays_enforced_and_unsampled():
    accounting = RELEASED.config.accounting
    assert (accounting.enabled, accounting.enforce, accounting.sampling) == (True, True, False)


@pytest.mark.parametrize(
    ("given", "offered"),
    [
        ({}, ["accounting.enabled", "accounting.sampling"]),
        ({"accounting": {"enabled": True}}, ["accounting.sampling"]),
        ({"slurm": {"settings": {"AccountingStorageHost": "db", "JobAcctGatherType": "jobacct_gather/linux"}}}, []),
    ],
)
def test_an_old_cluster_is_offered_what_it_lacks(given, offered):
    config = Config.model_validate(given)
    keys = [offer.key for offer in offers(config, RELEASED.but(config=config))]
    assert [key for key in keys if key.startswith("accounting.")] == offered
