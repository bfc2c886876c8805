"""What differs between Slurm series."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Upstream:
    url: str
    sha256: str


@dataclass(frozen=True)
class Series:
    name: str
    end_of_life: bool
    debian_suite: str
    upstream: Upstream
    # Each known hole, with the first release of this series that closes it, if any does.
    holes: Mapping[str, str | None]
    cgroup_settings: Mapping[str, str]
    configure_options: tuple[str, ...]
    required_files: tuple[str, ...]


SERIES = {
    "22.05": Series(
        name="22.05",
        end_of_life=True,
        debian_suite="bookworm",
        upstream=Upstream(
            "https://github.com/SchedMD/slurm/archive/slurm-22-05-11-1.tar.gz",
            "8953c3302f8c20a4d8c1f5330eec6d85ae166591818647b14efbac75649cf050",
        ),
        holes={
            "CVE-2023-41914": "22.05.10",
            **{f"CVE-2023-{number}": "22.05.11" for number in (49933, 49936, 49937, 49938)},
            "CVE-2025-43904": None,
            **{f"CVE-2026-{number}": None for number in (65107, 65108, 65109, 65138, 65139, 65140, 65165, 65168)},
        },
        cgroup_settings={},
        configure_options=(
            "--disable-debug",
            "--disable-static",
            "--disable-dependency-tracking",
            "--enable-pam",
            "--with-munge=/usr",
            "--with-hwloc=/usr",
        ),
        # configure drops each of these with no more than a warning.
        required_files=(
            "lib/slurm/auth_munge.so",
            "lib/slurm/cred_munge.so",
            "lib/slurm/cgroup_v1.so",
            "lib/slurm/cgroup_v2.so",
            "lib/slurm/mpi_pmix.so",
            "lib/slurm/accounting_storage_mysql.so",
            "lib/security/pam_slurm_adopt.so",
        ),
    ),
}
