"""The pinned wheels of JupyterHub and JupyterLab for one kind of host, as one archive in this machine's cache."""

import hashlib
import re
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement

from labslurm.atomic import replacing
from labslurm.transport import pip_download

CONSTRAINTS = Path(__file__).with_name("constraints.txt")
SHOW_PLATFORM = "import os, platform as p; print(p.python_version(), p.machine(), os.confstr('CS_GNU_LIBC_VERSION'))"
_OLDEST_PYTHON, _OLDEST_GLIBC = 10, 5
_ALIASES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Platform:
    python: str  # such as 3.11.2
    machine: str
    glibc: int  # its minor version

    @classmethod
    def parse(cls, shown: str) -> "Platform | None":
        """None for what has no wheels. A host says this, and it becomes a file's name here."""
        found = re.fullmatch(r"(3\.([0-9]{2})\.[0-9]{1,3})\S* (x86_64|aarch64) glibc 2\.([0-9]{2})\s*", shown)
        return cls(found[1], found[3], int(found[4])) if found and int(found[2]) >= _OLDEST_PYTHON else None

    @property
    def series(self) -> str:
        return self.python.rpartition(".")[0]

    @property
    def tags(self) -> list[str]:
        minors = range(self.glibc, _OLDEST_GLIBC - 1, -1)
        names = [name for minor in minors for name in (f"manylinux_2_{minor}", _ALIASES.get(minor)) if name]
        return [f"{name}_{self.machine}" for name in names]

    @property
    def environment(self) -> str:
        """The name of the virtual environment. It changes with the pins, so none is altered under a notebook."""
        digest = hashlib.sha256(" ".join(pins(self)).encode()).hexdigest()[:12]
        return f"python{self.series}-{self.machine}-{digest}"


@cache
def pins(platform: Platform) -> tuple[str, ...]:
    """pip would judge the markers by the Python that it runs on."""
    host = {
        "python_version": platform.series,
        "python_full_version": platform.python,
        "platform_machine": platform.machine,
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }
    listed = [Requirement(line) for line in CONSTRAINTS.read_text("utf-8").splitlines() if not line.startswith("#")]
    return tuple(f"{it.name}{it.specifier}" for it in listed if it.marker is None or it.marker.evaluate(host))


def archive(platform: Platform, cache_folder: Path) -> Path:
    return cache_folder / f"jupyter-{platform.environment}-glibc2.{platform.glibc}.tar"


def fetch(platform: Platform, cache_folder: Path, proxy: Mapping[str, str]) -> None:
    cache_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder, prefix=".partial-") as folder:
        pip_download.download(pins(platform), platform.python, platform.tags, Path(folder), proxy)
        with replacing(archive(platform, cache_folder)) as file, tarfile.open(fileobj=file, mode="w") as packed:
            for wheel in sorted(Path(folder).glob("*.whl")):
                packed.add(wheel, wheel.name)
