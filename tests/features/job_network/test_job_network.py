import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from labslurm.agent import ring
from labslurm.checks.network import Attempt, check_job_attempts
from labslurm.cluster.job_network import job_peers, with_further_addresses
from labslurm.cluster.record import HostRecord, Record
from labslurm.engine.job_ring import judge_ring

DOCKER = "docker0 172.17.0.1/16"
INTERFACES = {
    "head": ["eth0 192.0.2.1/24", "ib0 198.51.100.1/24"],
    "a": ["eth0 192.0.2.2/24", "ib0 198.51.100.2/24", DOCKER],
    "b": ["eth0 192.0.2.3/24", "ib0 198.51.100.3/24", "br-1 172.17.0.2/16", "usb0 169.254.3.1/16"],
    "c": ["eth0 192.0.2.4/24", "wan0 203.0.113.4/24", DOCKER, "usb0 169.254.4.1/16"],
}


@pytest.fixture
def facts(bare_host):
    return {name: bare_host(*addresses, firewall="ufw") for name, addresses in INTERFACES.items()}


@pytest.fixture
def record(made, facts):
    hosts = {
        name: HostRecord(
            inventory_name=name,
            address=f"192.0.2.{number}",
            hostname=name,
            hardware=None if name == "head" else made.member(name).hardware,
        )
        for number, name in enumerate(INTERFACES, 1)
    }
    return with_further_addresses(Record(cluster_id="x", hosts=hosts), facts)


def test_a_node_admits_the_other_nodes_on_each_network_that_they_share(record, facts):
    assert {name: job_peers(record, name, facts[name]) for name in facts} == {
        "head": [],
        "a": ["192.0.2.3", "198.51.100.3", "192.0.2.4"],
        "b": ["192.0.2.2", "198.51.100.2", "192.0.2.4"],
        "c": ["192.0.2.2", "192.0.2.3"],
    }


def test_a_node_that_is_away_stays_admitted_and_one_that_is_removed_does_not(record, facts):
    del facts["b"]
    assert with_further_addresses(record, facts) == record
    without = with_further_addresses(record.but(hosts={name: record.hosts[name] for name in facts}), facts)
    assert job_peers(without, "a", facts["a"]) == ["192.0.2.4"]
    assert "198.51.100.3" not in json.dumps(without.parts)


def test_without_a_firewall_nothing_is_recorded(record, bare_host):
    facts = {name: bare_host(*addresses) for name, addresses in INTERFACES.items()}
    assert with_further_addresses(record.but(parts={}), facts).parts == {}


@pytest.mark.parametrize(
    ("firewalls", "named"),
    [
        ({"a": ["ufw"], "b": ["ufw", "nftables table inet own"]}, "its firewall (ufw, nftables table inet own)"),
        ({"a": ["iptables"], "b": []}, "the firewall of a (iptables)"),
        ({}, "a firewall or the network"),
    ],
)
def test_doctor_names_the_firewall(firewalls, named):
    attempts = [
        Attempt("a", "b", "jobs", "192.0.2.3", 40000, "no answer"),
        Attempt("b", "a", "jobs", "192.0.2.2", 40000),
    ]
    [finding] = check_job_attempts(attempts, firewalls)
    assert (finding.id, finding.hosts, finding.severity) == ("job-ports-blocked", ("b",), "warning")
    assert finding.cause.startswith(f"{named} keeps")


@pytest.mark.parametrize(
    ("output", "failure"),
    [
        ("b connected\na connected\n", None),
        ("a cannot reach b:40000: no answer\nb connected\n", "a cannot reach b:40000: no answer"),
        ("a connected\n", "b said nothing"),
    ],
)
def test_the_test_job_passes_only_if_every_node_connects(output, failure):
    said = judge_ring(["a", "b"], output)
    assert (said and said.partition(". Admit")[0]) == failure


def test_the_test_job_passes_over_a_port_that_another_program_holds():
    with ExitStack() as stack:
        taken, free = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
        ports = f"{taken.getsockname()[1]},{free.getsockname()[1]}"
        free.close()
        environment = {**os.environ, "SLURMD_NODENAME": "127.0.0.1", "SLURM_JOB_ID": "7"}
        argv = [sys.executable, "-I", ring.__file__, "30", ports, "127.0.0.1"]
        assert subprocess.check_output(argv, env=environment, text=True) == "127.0.0.1 connected\n"
