from collections import defaultdict
from dataclasses import replace
from ipaddress import IPv4Interface
from pathlib import Path
from zlib import crc32

import pytest
from hypothesis import settings

from labslurm.catalog.paths import Layout
from labslurm.cluster.build import build_cluster
from labslurm.cluster.hardware import Hardware
from labslurm.cluster.model import Controller, Member
from labslurm.config.model import Config
from labslurm.facts.accounts import Accounts
from labslurm.facts.gpus import Card
from labslurm.facts.host import HostFacts
from labslurm.facts.topology import Topology
from labslurm.facts.units import Unit
from labslurm.render.slurm import render_config

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def samples():
    """Outputs of other people's machines, which are kept beside the checkout and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("no hardware samples beside the checkout")
    return folder


class Maker:
    """Clusters made up in memory, for the tests of the pure parts."""

    def member(
        self,
        name,
        *,
        address=None,
        cores=16,
        threads=2,
        cpus=None,
        memory_mb=128000,
        cards=(),
        minors=(),
        partitions=(),
    ):
        shape = {"boards": 1, "sockets_per_board": 1, "cores_per_socket": cores, "threads_per_core": threads}
        hardware = Hardware(
            topology=Topology(cpus=cpus or cores * threads, memory_mb=memory_mb, **shape),
            cards=tuple(
                Card(
                    uuid=f"GPU-{name}-{bus}", pci_address=f"0000:{bus:02x}:00.0", minor=minor, name=card, memory_mb=None
                )
                for bus, (card, minor) in enumerate(zip(cards, minors or range(len(cards)), strict=True))
            ),
        )
        return Member(name, address or f"198.51.100.{crc32(name.encode()) % 256}", name, hardware, partitions)

    def cluster(self, members, **config):
        return build_cluster(Config.model_validate(config), Controller("head", "192.0.2.1", "head-own"), members)

    def files(self, members, **config):
        return render_config(self.cluster(members, **config), Layout())


@pytest.fixture(scope="session")
def made():
    return Maker()


@pytest.fixture(scope="session")
def bare_host():
    """Make the facts of a bare Debian host, with some of them changed."""

    def make(*addresses, **changes):
        interfaces = [("lo", "127.0.0.1/8"), *(address.split() for address in addresses or ["eth0 192.0.2.5/24"])]
        facts = HostFacts(
            hostname="host",
            fqdn=None,
            distribution="debian12",
            distribution_title="Debian 12",
            machine="x86_64",
            systemd=True,
            cores=8,
            memory_mb=64000,
            available_mb=60000,
            free_mb=defaultdict(lambda: 50000),
            clock_offset=0,
            interfaces=tuple((name, IPv4Interface(address)) for name, address in interfaces),
            default_interface="eth0",
            ssh_address=None,
            hosts_file="",
            accounts=Accounts({}, {}),
            packages=frozenset(),
            units=defaultdict(Unit),
            firewall=None,
            membership=None,
            slurm_programs=(),
            slurm_confs=(),
            stamped=frozenset(),
            job_steps=0,
            smi=None,
            pci=(),
        )
        return replace(facts, **changes)

    return make
