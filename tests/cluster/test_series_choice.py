import pytest

from labslurm.cluster.record import Build, Record
from labslurm.cluster.series_choice import check_retired, settle_series, with_build
from labslurm.errors import InputError
from labslurm.spec.config import Config

NEW = Record(cluster_id="x")
BUILD = Build(id="b", series="24.11", version="24.11.5", origin="x", source_sha256="a" * 64)
UPGRADED = NEW.but(build=BUILD).with_generation("now", "me", "install", ())


@pytest.mark.parametrize(
    ("slurm", "record", "distributions", "series"),
    [
        ({}, NEW, ["debian12", "debian12"], "22.05"),
        ({}, NEW, ["debian12", "debian13"], "24.11"),
        ({}, NEW, ["ubuntu22.04"], "24.11"),
        ({"version": "22.05"}, NEW, ["debian13"], "22.05"),
        ({"settings": {"MaxArraySize": 5}}, UPGRADED, ["debian12"], "24.11"),
        ({"version": "22.05"}, UPGRADED, ["debian12"], "22.05"),
    ],
)
def test_the_series_of_a_file(slurm, record, distributions, series):
    assert settle_series(Config.model_validate({"slurm": slurm}), record, distributions).slurm.version == series


def test_earlier_settings_get_todays_slurm():
    earlier = Config.model_validate(
        {"slurm": {"version": "22.05", "source": {"url": "http://a/b", "sha256": "b" * 64}}}
    )
    slurm = with_build(earlier, BUILD).slurm
    assert (slurm.version, slurm.source) == ("24.11", None)


@pytest.mark.parametrize(
    ("file", "settings", "last_good", "first_bad"),
    [
        ("slurm.conf", {"selecttype": "select/cons_res"}, "23.02", "23.11"),
        ("slurm.conf", {"SlurmctldPlugstack": "x"}, "22.05", "23.02"),
        ("cgroup.conf", {"ConstrainKmemSpace": "NO"}, "23.02", "26.05"),
    ],
)
def test_a_setting_that_kills_a_series_is_refused(file, settings, last_good, first_bad):
    assert check_retired(last_good, {file: settings}) == []
    with pytest.raises(InputError, match=f"Slurm {first_bad} does not start with"):
        check_retired(first_bad, {file: settings})


def test_an_obsolete_key_is_a_warning_and_other_values_are_nothing():
    files = {
        "slurm.conf": {"SelectType": "select/linear", "FastSchedule": None},
        "cgroup.conf": {"CgroupAutomount": "YES"},
    }
    assert check_retired("24.11", files) == [
        "slurm.cgroup.CgroupAutomount is obsolete in Slurm 24.11; remove CgroupAutomount"
    ]
