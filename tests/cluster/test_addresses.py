from ipaddress import IPv4Network

from labslurm.cluster.addresses import choose_addresses


def test_a_docker_bridge_and_a_private_second_card_are_passed_over(bare_host):
    facts = {
        "a": bare_host("docker0 172.17.0.1/16", "eth1 10.9.0.1/24", "eth0 192.0.2.1/24"),
        "b": bare_host("docker0 172.17.0.1/16", "eth0 192.0.2.2/24"),
    }
    assert choose_addresses(facts, None, {}) == {"a": "192.0.2.1", "b": "192.0.2.2"}


def test_the_shared_network_beats_the_one_that_ssh_came_in_on(bare_host):
    facts = {
        "head": bare_host("eth0 198.51.100.7/24", "eth1 10.0.0.1/24", ssh_address="198.51.100.7"),
        "node": bare_host("eth0 10.0.0.2/24", ssh_address="10.0.0.2"),
    }
    assert choose_addresses(facts, None, {})["head"] == "10.0.0.1"


def test_the_record_beats_a_new_card_and_the_named_network_beats_the_record(bare_host):
    facts = {"a": bare_host("eth0 192.0.2.1/24", "ib0 10.0.0.1/24"), "b": bare_host("eth0 192.0.2.2/24")}
    assert choose_addresses(facts, None, {"a": "10.0.0.1"})["a"] == "10.0.0.1"
    assert choose_addresses(facts, IPv4Network("10.0.0.0/24"), {"a": "192.0.2.1"}) == {"a": "10.0.0.1", "b": None}
