import runpy

import pytest

from labslurm.catalog.bundle import ONHOST
from labslurm.cluster.record import HostRecord, Record
from labslurm.features.accounting.setup import name_gives_address
from labslurm.slurm.database import Rules, parse_rules


@pytest.mark.parametrize(
    ("qos", "accounts", "rules"),
    [
        ("normal|\n", "", Rules(False, False, None)),
        ("normal|cpu=4,gres/gpu:t4=1,gres/gpu=12\nlabslurm-verify|\n", "users\nusers\n", Rules(True, True, 12)),
        ("normal|gres/gpu:t4=1\nother|gres/gpu=2\n", "users\n", Rules(True, False, None)),
    ],
)
def test_rules(qos, accounts, rules):
    assert parse_rules(qos, accounts) == rules


@pytest.mark.parametrize(("line", "bound"), [("", True), ("127.0.1.1 host", True), ("198.51.100.1 host", False)])
def test_slurmdbd_is_held_to_one_address_only_where_that_is_the_clusters(bare_host, line, bound):
    host = HostRecord(inventory_name="head", address="192.0.2.5", hostname="host", is_controller=True)
    assert name_gives_address(Record(cluster_id="x", hosts={"head": host}), bare_host(hosts_file=line)) == bound


def test_a_name_that_sacctmgr_would_read_as_syntax_is_refused():
    enrol = runpy.run_path(str(ONHOST / "enrol.py"))
    enrol["check_name"]("Ada.L-2@lab.example")
    for name in ("a,root", "a b", "a'b", "../a", "-a", "a\n", ""):
        with pytest.raises(enrol["Refusal"]):
            enrol["check_name"](name)
