"""What differs between distributions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

# Everywhere else, packages go by their names in Debian 12.
_RUNTIME_PACKAGES = (
    "munge",
    "libhwloc15",
    "libnuma1",
    "libdbus-1-3",
    "libpmix2",
    "libjson-c5",
    "libyaml-0-2",
    "logrotate",
)
_BUILD_PACKAGES = (
    "gcc",
    "libc6-dev",
    "make",
    "patch",
    "bzip2",
    "pkg-config",
    "libmunge-dev",
    "libhwloc-dev",
    "libnuma-dev",
    "libdbus-1-dev",
    "libpmix-dev",
    "libpam0g-dev",
    "libjson-c-dev",
    "libyaml-dev",
)
_SINCE_64_BIT_TIME = {"libpmix2": "libpmix2t64", "pkg-config": "pkgconf"}
# Slurm's early series were written before gcc 14 made errors of these warnings.
_LENIENT_UNTIL = "23.11"
_LENIENT = "CPPFLAGS=" + " ".join(
    f"-Wno-error={name}" for name in ("implicit-function-declaration", "incompatible-pointer-types", "int-conversion")
)


@dataclass(frozen=True)
class Distribution:
    title: str
    # The version that it was released with, which leaks its key. Its security updates are newer.
    leaking_munge: str
    renamed: Mapping[str, str] = field(default_factory=dict)
    strict_compiler: bool = False

    def configure_options(self, series: str) -> tuple[str, ...]:
        return (_LENIENT,) if self.strict_compiler and series <= _LENIENT_UNTIL else ()

    def packages(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.renamed.get(name, name) for name in names)

    @property
    def runtime_packages(self) -> tuple[str, ...]:
        return self.packages(_RUNTIME_PACKAGES)

    @property
    def build_packages(self) -> tuple[str, ...]:
        return self.packages(_BUILD_PACKAGES)


# By ID and VERSION_ID in /etc/os-release, oldest first.
DISTRIBUTIONS = {
    "debian12": Distribution("Debian 12", leaking_munge="0.5.15-2"),
    "debian13": Distribution("Debian 13", leaking_munge="0.5.16-1", renamed=_SINCE_64_BIT_TIME, strict_compiler=True),
    "ubuntu22.04": Distribution(
        "Ubuntu 22.04",
        leaking_munge="0.5.14-6",
        renamed={name: f"{name}-10.6" for name in ("mariadb-server-core", "mariadb-client-core", "mariadb-client")},
    ),
    "ubuntu24.04": Distribution("Ubuntu 24.04", leaking_munge="0.5.15-4build1", renamed=_SINCE_64_BIT_TIME),
    "ubuntu26.04": Distribution(
        "Ubuntu 26.04", leaking_munge="0.5.16-1build1", renamed=_SINCE_64_BIT_TIME, strict_compiler=True
    ),
}

# Units. The packages of the same names exclude each other.
TIME_KEEPERS = ("chrony", "chronyd", "systemd-timesyncd", "ntp", "ntpsec", "openntpd")


def nearest_distribution(name: str) -> Distribution | None:
    """Its own row or, for a Debian or Ubuntu newer than all that are known, the newest of those."""
    if name in DISTRIBUTIONS:
        return DISTRIBUTIONS[name]
    family, release = _parts(name)
    newest = next((known for known in reversed(DISTRIBUTIONS) if _parts(known)[0] == family), None)
    # Debian's testing and unstable have no number.
    if newest and (not release or release > _parts(newest)[1]):
        return replace(DISTRIBUTIONS[newest], strict_compiler=True)
    return None


def distribution_of(name: str) -> Distribution:
    """For a host that the preflight has let in. One that it refuses, which `doctor` still looks at, gets a guess."""
    return nearest_distribution(name) or DISTRIBUTIONS["debian12"]


def _parts(name: str) -> tuple[str, list[int]]:
    return re.split(r"\d", name)[0], [int(number) for number in re.findall(r"\d+", name)]
