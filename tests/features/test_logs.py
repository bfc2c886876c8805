import pytest

from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.features.logs import LogsFeature
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Additions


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
    situation, feature = Situation(record.config, record, {}, facts), LogsFeature()
    wanted = [Additions(list(feature.tasks(record, situation, name))) for name in hosts]
    tasks = [task for it in wanted for task in it.tasks]
    assert [task.variables["log_forwarding_side"] for task in tasks] == sides
    assert [bool(it.packages) for it in wanted] == [side == "sender" for side in sides]
