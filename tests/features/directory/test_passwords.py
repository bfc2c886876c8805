"""Who is offered a password prompt, and whom the managed directory answers."""

from ipaddress import IPv4Interface
from types import SimpleNamespace

import pytest

from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.features.directory import senders
from labslurm.features.directory.client_files import sshd_drop_in
from labslurm.features.directory.source import source_of
from labslurm.features.directory.ssh_passwords import check_turned_off
from labslurm.onhost.sshd_settings import password_suffices


def record_with(kept=None, **keys):
    hosts = {
        name: HostRecord(inventory_name=name, address=f"192.0.2.{at}", hostname=name, is_controller=at == 1)
        for at, name in enumerate(["control", "a", "b"], 1)
    }
    config = Config.model_validate({"directory": {"type": "managed", **keys}})
    return Record(cluster_id="x", hosts=hosts, config=config, parts={"directory": {"senders": kept or {}}})


def source(**keys):
    return source_of(record_with(**keys), "")


def test_each_host_keeps_its_policy_unless_the_key_says_otherwise():
    assert "Authentication" not in sshd_drop_in(source(), [])
    assert "    PasswordAuthentication yes\n" in sshd_drop_in(source(ssh_passwords=True), [])
    off = "    PasswordAuthentication no\n    KbdInteractiveAuthentication no\n"
    assert off in sshd_drop_in(source(ssh_passwords=False), [])


@pytest.mark.parametrize(
    ("password", "interactive", "methods", "suffices"),
    [
        ("yes", "no", "any", True),
        ("no", "yes", "any", True),
        ("no", "no", "any", False),
        ("yes", "yes", "publickey", False),
        ("yes", "no", "publickey,password", False),
        ("no", "yes", "publickey keyboard-interactive:pam", True),
    ],
)
def test_whether_a_password_is_enough(password, interactive, methods, suffices):
    settings = {"passwordauthentication": password, "kbdinteractiveauthentication": interactive}
    assert password_suffices({**settings, "authenticationmethods": methods}) == suffices


@pytest.mark.parametrize(
    ("was_on", "host_policy", "wanted", "told"),
    [
        (True, "no", None, True),
        (True, "yes", False, True),
        (True, "yes", None, False),
        (True, "no", True, False),
        (None, "no", None, False),
    ],
)
def test_the_plan_tells_of_a_host_that_stops_taking_passwords(was_on, host_policy, wanted, told):
    drop_in = sshd_drop_in(source(ssh_passwords=was_on), [])
    seen = SimpleNamespace(drop_in=drop_in, sshd={"passwordauthentication": host_policy})
    assert bool(list(check_turned_off("a", seen, source(ssh_passwords=wanted)))) == told


def test_a_host_that_sends_from_its_other_address_is_answered_also_while_it_is_away():
    def facts(*addresses):
        return SimpleNamespace(interfaces=[("eth", IPv4Interface(address)) for address in addresses])

    route = SimpleNamespace(stdout="192.0.2.1 via 198.51.100.1 dev eth1 src 198.51.100.2 uid 0")
    session = SimpleNamespace(run=lambda *argv: route)
    run = SimpleNamespace(pool=SimpleNamespace(each=lambda names, ask: {name: ask(session) for name in names}))
    situation = SimpleNamespace(facts={"control": facts("192.0.2.1"), "a": facts("192.0.2.2", "198.51.100.2")})
    found = senders.find(run, situation, record_with({"b": "198.51.100.3", "removed": "198.51.100.4"}))
    assert found == {"a": "198.51.100.2", "b": "198.51.100.3"}
    assert senders.addresses(record_with(found)) == {"192.0.2.1", "192.0.2.2", "192.0.2.3", *found.values()}


def test_only_an_address_gets_into_the_servers_settings():
    assert senders.addresses(record_with({"a": "ALL\n"})) == {"192.0.2.1", "192.0.2.2", "192.0.2.3"}
