import re
import subprocess
from dataclasses import replace

import pytest

from labslurm.checks.finding import refuse_faults
from labslurm.checks.hosts import check_clocks, check_ownership, check_systems
from labslurm.cluster.record import Record
from labslurm.errors import LabslurmError
from labslurm.facts.host import Membership


def test_the_clock_that_differs_is_named_even_if_ours_is_wrong_too(bare_host):
    offsets = {"a": 5000, "b": 5001, "c": 5304, "d": 4999}
    [finding] = check_clocks({name: bare_host(clock_offset=offset) for name, offset in offsets.items()})
    assert str(finding) == "c: its clock is 304 s ahead of the other hosts'"


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, []),
        ({"slurm_confs": ("/etc/slurm-llnl/slurm.conf",)}, ["foreign-slurm"]),
        ({"packages": frozenset({"slurm-client"})}, ["foreign-slurm"]),
        ({"packages": frozenset({"slurm"})}, []),  # a network load monitor
        ({"slurm_programs": ("/opt/slurm/x/sbin/slurmd",)}, ["foreign-slurm"]),
        ({"slurm_programs": ("/opt/slurm/x/sbin/slurmd",), "membership": Membership(cluster_id="ours")}, []),
        ({"slurm_programs": ("/opt/slurm/x/sbin/slurmd",), "membership": Membership(cluster_id=None)}, []),
        ({"membership": Membership(cluster_id="theirs")}, ["other-cluster"]),
    ],
)
def test_ownership(bare_host, facts, expected):
    assert [finding.id for finding in check_ownership({"a": bare_host(**facts)}, Record(cluster_id="ours"))] == expected


def test_one_cause_on_many_hosts_is_one_error(bare_host):
    facts = {f"n{number}": bare_host(distribution="rocky9", distribution_title="Rocky 9") for number in range(3)}
    with pytest.raises(LabslurmError, match=r"^n\[0-2\]: Rocky 9 is not supported"):
        refuse_faults(check_systems(facts))


@pytest.mark.parametrize(
    ("distribution", "without_flag", "with_flag"),
    [
        *((name, None, None) for name in ("debian12", "debian13", "ubuntu22.04", "ubuntu24.04", "ubuntu26.04")),
        *((name, "fault", "warning") for name in ("debian14", "debian", "ubuntu26.10")),
        *((name, "fault", "fault") for name in ("debian11", "ubuntu20.04", "ubuntu23.10", "linuxmint22", "arch")),
    ],
)
def test_only_a_newer_debian_or_ubuntu_can_be_tried(bare_host, distribution, without_flag, with_flag):
    facts = {"a": bare_host(distribution=distribution)}
    found = [next((finding.severity for finding in check_systems(facts, tried)), None) for tried in ((), ["a"])]
    assert found == [without_flag, with_flag]


@pytest.mark.parametrize("skew", [600, -86400])
def test_the_remedy_for_a_clock_takes_its_error_away(bare_host, skew):
    facts = {name: replace(bare_host(), clock_offset=offset) for name, offset in {"a": 0, "c": skew}.items()}
    [finding] = check_clocks(facts)
    [change] = re.findall(r"`date --set='(.+)'`", finding.remedy)
    said = subprocess.check_output(["date", "-u", f"--date=1970-01-03 00:00 UTC {change}", "+%s"], text=True)
    assert int(said) + skew == 2 * 86400
