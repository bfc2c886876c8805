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
