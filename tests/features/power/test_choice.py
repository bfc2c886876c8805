import runpy

import pytest
from pydantic import ValidationError

from labslurm.catalog.bundle import ONHOST
from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.features.power import choice
from labslurm.inventory.model import Access

IPMI = {"address": "{node}-bmc", "user": "power", "password": {"env": "TEST_BMC"}}


@pytest.fixture
def record(made):
    def make(power=(), **more):
        hosts = {
            name: HostRecord(
                inventory_name=name,
                address=f"192.0.2.{number}",
                hostname=name,
                is_controller=name == "head",
                is_login=name == "door",
                hardware=made.member(name).hardware,
            )
            for number, name in enumerate(["head", "door", "a", "b"], 1)
        }
        config = {"power_saving": {"idle_minutes": 10, "ipmi": IPMI, **dict(power)}, **more}
        return Record(cluster_id="x", hosts=hosts, config=Config.model_validate(config))

    return make


def test_the_controller_login_hosts_and_the_excluded_stay_on(record):
    assert choice.may_power_down(record()) == ["a", "b"]
    assert choice.may_power_down(record({"exclude": "A"})) == ["b"]
    with pytest.raises(InputError, match="names c"):
        choice.check_names(record({"exclude": "a,c"}))


@pytest.mark.parametrize("server", ["a", "192.0.2.3"])
def test_a_file_server_stays_on(record, server):
    assert choice.may_power_down(record(storage={"shared": [{"path": "/data", "from": f"{server}:/export"}]})) == ["b"]


def test_a_nodes_own_bmc_settings_win(record):
    nodes = choice.switch_settings(record({"bmcs": {"b": {"address": "192.0.2.9:700", "cipher_suite": 3}}}))["nodes"]
    assert nodes["a"]["ipmitool"] == ["-H", "a-bmc", "-p", "623", "-U", "power"]
    assert nodes["b"]["ipmitool"] == ["-H", "192.0.2.9", "-p", "700", "-U", "power", "-C", "3"]


@pytest.mark.parametrize(
    ("power", "cause"), [({"ipmi": {}}, "no BMC address"), ({"bmcs": {"b": {"address": "A-bmc:623"}}}, "same BMC")]
)
def test_each_node_needs_a_bmc_of_its_own(record, power, cause):
    with pytest.raises(InputError, match=cause):
        choice.check_bmcs(record(power))


@pytest.mark.parametrize(
    ("power", "cause"),
    [
        ({"idle_minutes": None}, "needs idle_minutes"),
        ({"idle_minutes": "nan"}, "idle_minutes"),
        ({"method": "commands", "ipmi": None}, "commands.on"),
        ({"commands": {"on": "true"}}, "method: commands"),
        ({"ipmi": {"address": "-H x"}}, "host name"),
        ({"ipmi": {"address": "a:70000"}}, "host name"),
        ({"ipmi": {"password": "hunter2"}}, "env"),
    ],
)
def test_bad_settings(record, power, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        record(power)
    assert "hunter2" not in str(caught.value)


def test_a_stored_password_serves_until_another_source_is_named(record, monkeypatch):
    stored = {"a": "old", "b": "old"}
    assert choice.passwords(record(), record(), stored, Access()) == stored
    with pytest.raises(InputError, match="TEST_OTHER"):
        choice.passwords(record({"bmcs": {"b": {"password": {"env": "TEST_OTHER"}}}}), record(), stored, Access())
    monkeypatch.setenv("TEST_BMC", "new")
    assert choice.passwords(record(), record(), stored, Access()) == {"a": "new", "b": "new"}
    monkeypatch.setenv("TEST_BMC", "x" * 21)
    with pytest.raises(InputError, match="not hold"):
        choice.passwords(record(), record(), stored, Access())


def test_a_password_comes_from_a_file(record, tmp_path):
    (tmp_path / "bmc").write_bytes(b"s3$(cr){{t}}\r\n")
    wanted = record({"ipmi": {**IPMI, "password": {"file": tmp_path / "bmc"}}, "exclude": "b"})
    assert choice.passwords(wanted, record(), {}, Access()) == {"a": "s3$(cr){{t}}"}


def test_only_a_change_that_stays_on_the_controller_lets_nodes_sleep(record):
    before = record(accounting={"enabled": True})
    assert not choice.concerns_nodes(before, record(accounting={"enabled": True, "max_gpus_per_user": 2}))
    assert not choice.concerns_nodes(before, before.with_hosts(["a"], verified=True))
    assert choice.concerns_nodes(before, record({"idle_minutes": 5}, accounting={"enabled": True}))
    assert choice.concerns_nodes(before, before.but(files={"slurm.conf": ""}))
    assert choice.concerns_nodes(before, before.but(parts={"hooks": {"sha256s": ["new"]}}))
    assert choice.concerns_nodes(before, before.with_hosts(["door"], address="192.0.2.99"))


def test_slurms_own_power_keys_cannot_be_set_beside_it(record):
    assert [finding.id for finding in choice.findings(record(slurm={"settings": {"SuspendTime": 60}}))] == [
        "power-conflict"
    ]


@pytest.mark.parametrize(
    ("uid", "parent", "name", "cgroup", "counts"),
    [
        (1000, 1, "tmux: server", "/system.slice/cron.service", True),
        (1234567890, 1, "python", "/", True),
        (0, 1, "tmux: server", "/user.slice/user-0.slice/session-4.scope", True),
        (0, 1, "tmux: server", "/system.slice/ssh.service", True),
        (0, 45, "sshd", "/system.slice/ssh.service", True),
        (0, 900, "python", "/system.slice/docker-1f.scope", True),
        (0, 1, "sshd", "/system.slice/ssh.service", False),
        (0, 1, "dockerd", "/system.slice/docker.service", False),
        (1000, 1, "systemd", "/user.slice/user-1000.slice/user@1000.service/init.scope", False),
        (112, 700, "gnome-shell", "/user.slice/user-112.slice/session-c1.scope", False),
        (65534, 1, "dnsmasq", "/system.slice/dnsmasq.service", False),
    ],
)
def test_whose_processes_keep_a_node_on(uid, parent, name, cgroup, counts):
    idle = runpy.run_path(str(ONHOST / "idle.py"))
    assert idle["is_someones"](uid, parent, name, f"0::{cgroup}\n") == counts
