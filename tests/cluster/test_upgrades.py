from itertools import pairwise

import pytest

from labslurm.catalog.series import SERIES, hops
from labslurm.cluster.record import Build, Record, parse_record
from labslurm.cluster.upgrades import (
    Switch,
    Underway,
    Upgrades,
    check_jump,
    check_new_build,
    upgrades_of,
    with_upgrades,
)
from labslurm.errors import LabslurmError


def build(version, patched=False):
    series = version[:5]
    fixes = [cve for cve in SERIES[series].vulnerabilities if series != "22.05" or "2026" not in cve] if patched else []
    return Build(id=version, series=series, version=version, origin="x", source_sha256="0" * 64, fixes=tuple(fixes))


@pytest.mark.parametrize(
    ("start", "end", "way"),
    [
        ("22.05", "23.11", "23.11"),
        ("22.05", "24.05", "23.11 24.05"),
        ("22.05", "24.11", "23.11 24.11"),
        ("22.05", "26.05", "23.11 24.11 26.05"),
        ("23.02", "25.11", "24.11 25.11"),
        ("24.11", "26.05", "26.05"),
    ],
)
def test_hops(start, end, way):
    assert hops(start, end) == way.split()


def test_every_later_series_is_reached_by_hops_that_slurm_allows():
    for start, end in ((start, end) for start in SERIES for end in SERIES if start < end):
        way = [start, *hops(start, end)]
        assert way[-1] == end
        assert all(earlier in SERIES[later].upgrades_from for earlier, later in pairwise(way))


@pytest.mark.parametrize(
    ("old", "series", "cold", "refusal"),
    [
        ("22.05.8", "22.05", False, None),
        ("22.05.8", "23.11", False, None),
        ("22.05.8", "24.11", True, None),
        ("22.05.8", "24.11", False, "22.05, 23.11, 24.11"),
        ("24.11.5", "22.05", True, "no downgrade"),
    ],
)
def test_jumps(old, series, cold, refusal):
    if refusal is None:
        assert check_jump(build(old), series, cold, ()) is None
        return
    with pytest.raises(LabslurmError) as raised:
        check_jump(build(old), series, cold, ())
    assert refusal in raised.value.remedy


def test_a_lower_release_is_a_downgrade_unless_it_closes_more_holes():
    check_new_build(Switch(build("24.11.7"), build("24.11.5", patched=True)), asked_for=False)
    with pytest.raises(LabslurmError, match="downgrade"):
        check_new_build(Switch(build("24.11.7"), build("24.11.6")), asked_for=True)


def test_an_outage_of_the_mirror_does_not_cost_the_security_fixes():
    fallback = Switch(build("24.11.5", patched=True), build("24.11.7"))
    check_new_build(fallback, asked_for=True)
    with pytest.raises(LabslurmError, match="would lose the fixes for CVE-2026-65107"):
        check_new_build(fallback, asked_for=False)


def test_a_later_series_does_not_cost_them_either():
    with pytest.raises(LabslurmError, match="would lose the fixes for CVE-2026-65107"):
        check_new_build(Switch(build("24.11.5", patched=True), build("25.11.7")), asked_for=False)
    check_new_build(Switch(build("24.11.5", patched=True), build("26.05.5")), asked_for=False)
    check_new_build(Switch(build("22.05.8", patched=True), build("23.11.11")), asked_for=False)


def test_an_upgrade_that_is_underway_survives_in_the_record():
    underway = Underway(build=build("24.11.5"), backup="/b", cold=True, next_job_id=7, drains={"a": "fan"})
    record = with_upgrades(Record(cluster_id="x"), Upgrades(underway=underway))
    assert upgrades_of(parse_record(record.model_dump_json().encode())).underway == underway
