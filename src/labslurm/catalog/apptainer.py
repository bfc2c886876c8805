"""The Apptainer that `software.containers: true` installs. Ubuntu's LTS releases and Debian 12 have none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    build: str
    sha256: str
    channel: str = "conda-forge"
    subdir: str = "linux-64"

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}-{self.build}.conda"


APPTAINER = CondaPackage(
    "apptainer", "1.4.5", "h6ccafba_0", "aa34ebc55ab69fea3e42d3ffe26ee4169794be1d1ffadadc5a35857554c3dddb"
)
ARCHITECTURE = "x86_64"
CONDA_CLIENTS = ("micromamba", "mamba", "conda")
