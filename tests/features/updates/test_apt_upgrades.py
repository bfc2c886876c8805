import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.features.updates.kernels import check_boot, held_patterns
from labslurm.onhost.apt_upgrades import Upgrade, parse_kept_back, parse_simulation, pinned

SIMULATION = """\
The following packages have been kept back:
  linux-generic
  nvidia-driver-535 snapd
The following packages will be upgraded:
  curl
Inst curl [7.81.0-1] (7.81.0-1ubuntu1.20 Ubuntu:22.04/jammy-updates, Ubuntu:22.04/jammy-security [amd64]) []
Inst libnvidia-gl-535:i386 [535.1-0] (2:535.2-0~1 Ubuntu:22.04/jammy-updates [i386])
Inst linux-image-5.15.0-130-generic (5.15.0-130.140 Ubuntu:22.04/jammy-updates [amd64])
Conf curl (7.81.0-1ubuntu1.20 Ubuntu:22.04/jammy-updates [amd64])
"""


def test_a_simulation():
    upgrades = parse_simulation(SIMULATION)
    assert [(it.old, it.kind) for it in upgrades] == [("7.81.0-1", "other"), ("535.1-0", "driver"), ("", "kernel")]
    assert pinned(upgrades) == ["curl=7.81.0-1ubuntu1.20", "libnvidia-gl-535:i386=2:535.2-0~1"]
    assert parse_kept_back(SIMULATION) == ["linux-generic", "nvidia-driver-535", "snapd"]


WORD = st.from_regex(r"[a-z0-9][a-z0-9.+:~-]{0,12}", fullmatch=True)


@given(st.lists(st.builds(Upgrade, WORD, WORD | st.just(""), WORD), max_size=5))
def test_every_line_of_a_simulation_is_read(upgrades):
    lines = (f"Inst {it.name} {f'[{it.old}] ' * bool(it.old)}({it.new} Debian:12 [all])\n" for it in upgrades)
    assert parse_simulation("".join(lines)) == upgrades


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("driver", "nvidia-driver-550 libnvidia-compute-550 nvidia-fabricmanager-550 cuda-drivers libcuda1 libnccl2"),
        ("driver", "linux-modules-nvidia-550-generic xserver-xorg-video-nvidia-550 nvidia-container-toolkit"),
        ("kernel", "linux-image-generic linux-generic-hwe-22.04 linux-headers-amd64 linux-modules-extra-6.8.0-1"),
        ("system", "libc6 systemd libpam-systemd munge libmunge2 libpmix2 docker-ce containerd.io nfs-common sssd-ad"),
        ("other", "curl openssh-server openssl linux-libc-dev libcurl4 sudo vim"),
    ],
)
def test_kinds(kind, names):
    assert {Upgrade(name, "1", "2").kind for name in names.split()} == {kind}


@pytest.mark.parametrize(
    ("packages", "is_held"),
    [
        ("nvidia-dkms-550 linux-headers-generic", False),
        ("nvidia-kernel-dkms linux-headers-amd64", False),
        ("nvidia-dkms-550-open linux-headers-generic-hwe-22.04", False),
        ("nvidia-dkms-550 linux-headers-6.8.0-45-generic", True),
        ("linux-modules-nvidia-550-generic linux-headers-generic", True),
        ("linux-headers-generic", True),
    ],
)
def test_a_kernel_is_held_unless_dkms_will_build_its_module(packages, is_held):
    assert ("linux-image" in held_patterns(packages.split())) == is_held


@pytest.mark.parametrize(
    ("shown", "has_cards", "words"),
    [
        ("", True, None),
        ("kernel 6.9", True, None),
        ("since 0 990000\nfor libc6", True, "a reboot for less than a day"),
        ("since 900000 990000", True, "a reboot for 1 day"),
        ("kernel 6.9\nsince 100000\nwithout module", False, "a reboot for 10 days"),
        ("kernel 6.9\nsince 100000\nwithout module", True, "6.9, has no NVIDIA module"),
    ],
)
def test_the_next_boot(shown, has_cards, words):
    causes = [it.cause for it in check_boot("a", f"now 1000000\n{shown}\n", has_cards)]
    assert [words in cause for cause in causes] == ([True] if words else [])
