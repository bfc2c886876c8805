"""What differs between Slurm series."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date


@dataclass(frozen=True)
class Upstream:
    url: str
    sha256: str


def _tag(release: str, sha256: str) -> Upstream:
    return Upstream(f"https://github.com/SchedMD/slurm/archive/slurm-{release.replace('.', '-')}-1.tar.gz", sha256)


# configure takes up each of these that the build host happens to have, and other hosts would lack its library.
_UNWANTED_LIBRARIES = (
    *("freeipmi", "hdf5", "hpe-slingshot", "http-parser", "jwt", "libcurl", "libhttp-parser", "llhttp-parser", "lua"),
    *("lz4", "netloc", "nvml", "ofed", "oneapi", "rdkafka", "readline", "rrdtool", "rsmi", "s2n", "ucx"),
)
_CONFIGURE_OPTIONS = (
    "--disable-debug",
    "--disable-static",
    "--disable-dependency-tracking",
    "--enable-pam",
    "--with-munge=/usr",
    "--with-hwloc=/usr",
    "--disable-slurmrestd",
    *(f"--without-{library}" for library in _UNWANTED_LIBRARIES),
)
# configure drops each of these with no more than a warning.
_REQUIRED_FILES = (
    "lib/slurm/auth_munge.so",
    "lib/slurm/cred_munge.so",
    "lib/slurm/cgroup_v1.so",
    "lib/slurm/cgroup_v2.so",
    "lib/slurm/mpi_pmix.so",
    "lib/slurm/accounting_storage_mysql.so",
    "lib/security/pam_slurm_adopt.so",
)


@dataclass(frozen=True)
class Series:
    name: str
    support_ends: date
    # The earlier series whose state, database and daemons it understands.
    upgrades_from: tuple[str, ...]
    # Each known vulnerability, with the first release of this series that closes it, if any does.
    vulnerabilities: Mapping[str, str | None]
    upstream: Upstream
    debian_suite: str | None = None
    cgroup_settings: Mapping[str, str] = field(default_factory=dict)
    configure_options: tuple[str, ...] = _CONFIGURE_OPTIONS
    required_files: tuple[str, ...] = _REQUIRED_FILES
    # Whether select/linear hands a job the GPUs that it asks for.
    linear_assigns_gpus: bool = True
    # Whether the daemons take --systemd. Those that do start anew for a reconfigure, and only with it do they report a
    # config that they refuse, and keep the old process.
    notifies_systemd: bool = True

    @property
    def end_of_life(self) -> bool:
        return date.today() > self.support_ends

    @property
    def restricts_cores(self) -> bool:
        """Whether RestrictedCoresPerGPU works. 24.05 has it, but miscounts exclusive jobs and CoreSpecCount."""
        return self.name >= "24.11"

    @property
    def reload_adds_nodes(self) -> bool:
        """Whether a reconfigure is enough for a new node. It kills the slurmctld of 22.05."""
        return self.name >= "24.11"

    @property
    def shares_cards(self) -> bool:
        """Whether shards are dependable. They exist since 22.05."""
        return self.name >= "24.11"

    @property
    def reserves_gpus(self) -> bool:
        """Whether a reservation can take some of a node's cards, and not only whole nodes or cores."""
        return self.name >= "23.11"

    @property
    def defaults_follow_partition(self) -> bool:
        """22.05 gives a job that is submitted to several partitions no DefCpuPerGPU. 23.02 to 24.05 are untried."""
        return self.name >= "24.11"


def _cves(year: int, *numbers: int, fixed_in: str | None = None) -> dict[str, str | None]:
    return {f"CVE-{year}-{number}": fixed_in for number in numbers}


_OF_2026 = (2026, 65107, 65108, 65109, 65138, 65139, 65140, 65165, 65168)

# Oldest first. Names of this form also sort by age.
SERIES = {
    series.name: series
    for series in (
        Series(
            "22.05",
            support_ends=date(2023, 12, 31),
            upgrades_from=(),
            debian_suite="bookworm",
            linear_assigns_gpus=False,
            notifies_systemd=False,
            upstream=_tag("22.05.11", "8953c3302f8c20a4d8c1f5330eec6d85ae166591818647b14efbac75649cf050"),
            vulnerabilities=_cves(2023, 41914, fixed_in="22.05.10")
            | _cves(2023, 49933, 49936, 49937, 49938, fixed_in="22.05.11")
            | _cves(2025, 43904)
            | _cves(*_OF_2026),
        ),
        Series(
            "23.02",
            support_ends=date(2024, 11, 30),
            upgrades_from=("22.05",),
            notifies_systemd=False,
            # Its configure adds this with bash's +=, which dash skips. The daemons could then load no plugin.
            configure_options=(*_CONFIGURE_OPTIONS, "LDFLAGS=-Wl,--export-dynamic"),
            upstream=_tag("23.02.8", "c5b3af07cd39cbd4a30fce43ada3ea72ef237d2e1cc0951aaede1ee371ea3509"),
            vulnerabilities=_cves(2023, 41914, fixed_in="23.02.6")
            | _cves(2023, 49933, 49935, 49936, 49937, 49938, fixed_in="23.02.7")
            | _cves(2025, 43904)
            | _cves(*_OF_2026),
        ),
        Series(
            "23.11",
            support_ends=date(2025, 5, 31),
            upgrades_from=("22.05", "23.02"),
            upstream=_tag("23.11.11", "e9234e664ce30be206f73c0ff1a5f33e0ce32be35ece812eac930fcaa9da2c2f"),
            vulnerabilities=_cves(2023, 49933, 49934, 49935, 49936, 49937, fixed_in="23.11.1")
            | _cves(2025, 43904, fixed_in="23.11.11")
            | _cves(*_OF_2026),
        ),
        Series(
            "24.05",
            support_ends=date(2025, 11, 30),
            upgrades_from=("23.02", "23.11"),
            upstream=_tag("24.05.8", "06f4b837c3f7ec523a8924a5fee23d8305f20ca8ef3ad6128e128e87986821e4"),
            vulnerabilities=_cves(2024, 48936, fixed_in="24.05.4")
            | _cves(2025, 43904, fixed_in="24.05.8")
            | _cves(*_OF_2026),
        ),
        Series(
            "24.11",
            support_ends=date(2026, 5, 31),
            upgrades_from=("23.02", "23.11", "24.05"),
            debian_suite="trixie",
            upstream=_tag("24.11.7", "f0912d85a9a9b417fd23ca4997c8d3dfed89b3b70b15aad4da54f2812d30d48c"),
            vulnerabilities=_cves(2025, 43904, fixed_in="24.11.5") | _cves(*_OF_2026),
        ),
        Series(
            "25.05",
            support_ends=date(2026, 11, 30),
            upgrades_from=("23.11", "24.05", "24.11"),
            upstream=_tag("25.05.8", "3f77fa80fdcec1e8a47f146bf0b34a6a6c2435f13dad26aea758a7a0f8c82954"),
            vulnerabilities=_cves(*_OF_2026, fixed_in="25.05.9"),
        ),
        Series(
            "25.11",
            support_ends=date(2027, 5, 31),
            upgrades_from=("24.05", "24.11", "25.05"),
            upstream=_tag("25.11.7", "987c7e97bcc858a9314401f266f801a8e62aebd9b88fde73b334a24aeaf053ee"),
            vulnerabilities=_cves(*_OF_2026, fixed_in="25.11.8"),
        ),
        Series(
            "26.05",
            support_ends=date(2027, 11, 30),
            upgrades_from=("24.11", "25.05", "25.11"),
            # With --without-lz4 its configure leaves this condition undefined, and stops for that.
            configure_options=(*_CONFIGURE_OPTIONS, "BUILD_LZ4_TRUE=#"),
            upstream=_tag("26.05.5", "42cc1177e14db84a0f1407ed1e01f7d0e5e12a3cb1a12da3ce00d63e17021bb3"),
            vulnerabilities=_cves(*_OF_2026, fixed_in="26.05.4"),
        ),
    )
}
# Debian's source package of it closes every hole above.
PATCHED_SERIES = "24.11"
# The newest supported series that has been seen to work: for new clusters that cannot have Debian's source.
UPSTREAM_SERIES = "26.05"


def hops(start: str, end: str) -> list[str]:
    """The fewest series through which running jobs and history can be carried, ending with `end`.

    Of equally short ways, it takes the one whose stops Debian patches, and else the one with the latest stops.
    """
    ways = [[end]]
    while not (done := [way for way in ways if start in SERIES[way[0]].upgrades_from]):
        ways = [[earlier, *way] for way in ways for earlier in SERIES[way[0]].upgrades_from if earlier > start]
        if not ways:
            raise ValueError(f"no upgrade leads from {start} to {end}")
    return max(done, key=lambda way: (sum(bool(SERIES[name].debian_suite) for name in way), way))
