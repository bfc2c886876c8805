import pytest

from labslurm.catalog.distributions import DISTRIBUTIONS
from labslurm.catalog.series import SERIES
from labslurm.checks.vulnerabilities import check_slurm
from labslurm.cluster.record import Build
from labslurm.config.model import Config
from labslurm.facts.munge import leaking_version


@pytest.mark.parametrize(
    ("version", "mentions_in_changelog", "leaks"),
    [
        ("0.5.15-2", "0", True),
        ("0.5.15-2", "", True),
        ("0.5.15-2+deb12u1", "1", False),
        ("0.5.15-2+deb12u1", "", False),
        ("0.5.14-6ubuntu0.1", "0", True),
        ("0.5.18-1", "0", False),
        ("1:0.6.0-1", "", False),
        *((it.leaking_munge, "", True) for it in DISTRIBUTIONS.values()),
    ],
)
def test_which_munge_leaks(version, mentions_in_changelog, leaks):
    assert leaking_version(f"installed {version}\n{mentions_in_changelog}") == (version if leaks else None)


@pytest.mark.parametrize("shown", ["", "config-files 0.5.15-2\n", "not-installed \n"])
def test_a_munge_that_is_not_there_leaks_nothing(shown):
    assert leaking_version(shown) is None


def build(version, fixes=()):
    return Build(id=version, series=version[:5], version=version, origin="x", source_sha256="0" * 64, fixes=fixes)


@pytest.mark.parametrize(
    ("version", "distribution", "slurm", "upgrades"),
    [
        ("22.05.8", "debian12", {}, ["23.11", "24.11", "24.11 --cold"]),
        ("22.05.11", "ubuntu22.04", {}, ["23.11", "24.11", "26.05", "26.05 --cold"]),
        ("23.11.11", "debian12", {}, ["24.11"]),
        ("24.11.7", "debian13", {}, ["24.11"]),
        ("24.11.7", "ubuntu24.04", {}, ["26.05"]),
        ("24.11.7", "ubuntu24.04", {"source": {"debian_mirror": "http://mirror.lab.example/debian"}}, ["24.11"]),
        ("25.11.7", "debian12", {}, ["26.05"]),
        ("26.05.3", "debian12", {}, ["26.05"]),
    ],
)
def test_the_upgrades_that_close_a_clusters_vulnerabilities(bare_host, version, distribution, slurm, upgrades):
    facts, config = {"a": bare_host(distribution=distribution)}, Config.model_validate({"slurm": slurm})
    [finding] = check_slurm(build(version), config, facts, is_new=False)
    assert "CVE-2026-65108" in finding.cause
    assert [it.removeprefix("labslurm upgrade --to ") for it in finding.remedy.split("`")[1::2]] == upgrades


@pytest.mark.parametrize("given", [build("24.11.5", tuple(SERIES["24.11"].vulnerabilities)), build("26.05.5")])
def test_a_build_with_every_fix_has_no_finding(given):
    assert not list(check_slurm(given, Config(), {}, is_new=True))
