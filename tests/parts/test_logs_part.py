import pytest

from labslurm.cluster.record import HostRecord, Record
from labslurm.parts.logs.part import LogsPart
from labslurm.plan.situation import Situation
from labslurm.spec.config import Config


@pytest.mark.parametrize(
    ("forward", "with_syslog_ng", "sides"),
    [
        (True, None, ["receiver", "sender"]),
        (True, "a", ["receiver", "none"]),
        (True, "head", ["receiver", "sender"]),
        (False, None, ["none", "none"]),
    ],
)
def test_another_syslog_daemon_is_never_displaced(bare_host, forward, with_syslog_ng, sides):
    hosts = {
        name: HostRecord(inventory_name=name, address=f"192.0.2.{len(name)}", hostname=name, is_controller=name != "a")
        for name in ("head", "a")
    }
    record = Record(cluster_id="x", hosts=hosts, config=Config(logs={"forward": forward}))
    packages = {with_syslog_ng: frozenset({"syslog-ng-core"})}
    facts = {name: bare_host(packages=packages.get(name, frozenset()), stamped={"log_forwarding"}) for name in hosts}
    situation, part = Situation(record.config, record, {}, facts), LogsPart()
    steps = [step for name in hosts for step in part.steps(record, situation, name)]
    assert [step.variables["log_forwarding_side"] for step in steps] == sides
    assert [bool(part.packages(record, situation, name)) for name in hosts] == [side == "sender" for side in sides]
