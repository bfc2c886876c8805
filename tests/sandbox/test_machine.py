"""The parts that decide what on the machine belongs to a sandbox."""

from ipaddress import IPv4Network
from pathlib import Path

import pytest

from labslurm.errors import LabslurmError
from labslurm.sandbox import cgroups, network, services, system


def test_a_subnet_avoids_every_route():
    routes = [IPv4Network("10.0.0.0/8"), IPv4Network("172.29.0.0/17"), IPv4Network("172.29.200.7/32")]
    for name in ("a", "b", "c"):
        subnet = IPv4Network(network.free_subnet(name, routes))
        assert not any(subnet.overlaps(route) for route in routes)


def test_no_free_subnet_is_an_error():
    with pytest.raises(LabslurmError, match="routes cover"):
        network.free_subnet("a", map(IPv4Network, ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]))


def test_link_names_fit_the_kernels_limit():
    assert len(network.port_name("a" * 30, "10.213.0.254")) <= 15


def test_a_sandbox_does_not_claim_the_cgroups_of_one_with_a_longer_name(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    ours = tmp_path / "system.slice" / f"{services.label('lab', 'host', 'a')}.service"
    for group in (ours / "keeper", tmp_path / services.label("lab2", "host", "a")):
        group.mkdir(parents=True)
    assert cgroups.find(services.label("lab")) == [ours]


def test_a_process_of_another_pid_namespace_is_never_signalled(tmp_path):
    (tmp_path / "cgroup.procs").write_text("0\n42\n")
    assert cgroups.processes([tmp_path]) == {42}


def test_own_cgroups_are_located_in_a_hybrid_layout():
    mountinfo = (
        "31 30 0:27 / /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw\n"
        "32 30 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 30 0:29 /outer /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    )
    assert cgroups.locate("3:pids:/\n2:memory:/outer/a\n1:cpu,cpuacct:/\n0::/b\n", mountinfo) == [
        Path("/sys/fs/cgroup", group) for group in ("memory/a", "cpu,cpuacct", "unified/b")
    ]


def test_missing_tools_are_named_with_their_packages(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LabslurmError) as refusal:
        system.require_tools("systemd-nspawn", "ssh", "ssh-keygen")
    assert refusal.value.remedy == "sudo apt install openssh-client systemd-container"


def test_not_being_root_names_sudo(monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(LabslurmError) as refusal:
        system.become_ready_to_change()
    assert "sudo" in refusal.value.remedy
