import re

import jinja2
import pytest

from labslurm.catalog.bundle import ROLES
from labslurm.catalog.series import SERIES, UPSTREAM_SERIES
from labslurm.cluster.series_choice import check_retired
from labslurm.errors import InputError


@pytest.mark.parametrize("series", SERIES.values(), ids=list(SERIES))
def test_every_series_has_an_archive_of_one_of_its_releases(series):
    assert re.search(rf"/slurm-{series.name.replace('.', '-')}-\d+-1\.tar\.gz$", series.upstream.url)
    assert re.fullmatch("[0-9a-f]{64}", series.upstream.sha256)


def test_the_archive_of_the_upstream_default_has_no_known_hole():
    series = SERIES[UPSTREAM_SERIES]
    release = int(re.findall(r"(\d+)-1\.tar", series.upstream.url)[0])
    assert all(fixed_in and int(fixed_in.rpartition(".")[2]) <= release for fixed_in in series.vulnerabilities.values())


@pytest.mark.parametrize(
    ("file", "key", "value", "since"),
    [
        ("slurm.conf", "AccountingStorageLoc", "db", "22.05"),
        ("slurm.conf", "TopologyPlugin", "topology/hypercube", "23.11"),
        ("cgroup.conf", "RootOwnedCgroups", "yes", "23.11"),
        ("slurm.conf", "SchedulerAuth", "x", "24.05"),
        ("slurm.conf", "TopologyPlugin", "topology/3d_torus", "25.05"),
        ("slurm.conf", "NodeFeaturesPlugins", "node_features/knl_generic", "25.11"),
    ],
)
def test_a_setting_is_refused_from_the_series_that_dropped_it(file, key, value, since):
    for name in SERIES:
        if name < since:
            assert check_retired(name, {file: {key: value}}) == []
        else:
            with pytest.raises(InputError, match=key):
                check_retired(name, {file: {key: value}})


@pytest.mark.parametrize("daemon", ["slurmctld", "slurmd"])
@pytest.mark.parametrize("name", SERIES)
def test_a_daemon_runs_with_systemds_help_from_23_11(daemon, name):
    template = jinja2.Template((ROLES / daemon / f"templates/{daemon}.service.j2").read_text())
    unit = template.render({f"{daemon}_notifies": SERIES[name].notifies_systemd})
    told = ("\nType=notify\n" in unit, f"/{daemon} --systemd" in unit, f"/{daemon} -D" not in unit)
    assert told == (name >= "23.11",) * 3


@pytest.mark.parametrize("name", [name for name in SERIES if name >= "26.05"])
def test_a_configure_that_is_denied_lz4_is_given_the_condition_that_it_then_forgets(name):
    options = SERIES[name].configure_options
    assert ("--without-lz4" in options) == ("BUILD_LZ4_TRUE=#" in options)
