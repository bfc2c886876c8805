import pytest

from labslurm.cluster.record import Build, Record
from labslurm.cluster.series_choice import check_retired, keep_series, named_series, with_build
from labslurm.config.model import Config
from labslurm.errors import InputError

NEW = Record(cluster_id="x")
BUILD = Build(id="b", series="24.11", version="24.11.5", origin="x", source_sha256="a" * 64)
UPGRADED = NEW.but(build=BUILD).with_generation("now", "me", "install", ())


@pytest.mark.parametrize(
    ("slurm", "record", "has_state", "series"),
    [
        ({}, NEW, False, None),
        ({}, NEW.but(build=BUILD), False, None),
        ({}, NEW.but(build=BUILD), True, "24.11"),
        ({"version": "22.05"}, NEW, False, "22.05"),
        ({"settings": {"MaxArraySize": 5}}, UPGRADED, False, "24.11"),
        ({"version": "22.05"}, UPGRADED, True, "22.05"),
    ],
)
def test_the_series_of_a_file(slurm, record, has_state, series):
    assert named_series(keep_series(Config.model_validate({"slurm": slurm}), record, has_state)) == series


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
