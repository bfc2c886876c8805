"""What differs between distributions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Distribution:
    title: str
    runtime_packages: tuple[str, ...]
    build_packages: tuple[str, ...]


# By ID and VERSION_ID in /etc/os-release.
DISTRIBUTIONS = {
    "debian12": Distribution(
        title="Debian 12",
        runtime_packages=("munge", "libhwloc15", "libnuma1", "libdbus-1-3", "libpmix2", "logrotate"),
        build_packages=(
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
            "libmariadb-dev",
        ),
    ),
}

# Units. The packages of the same names exclude each other.
TIME_KEEPERS = ("chrony", "chronyd", "systemd-timesyncd", "ntp", "ntpsec", "openntpd")
