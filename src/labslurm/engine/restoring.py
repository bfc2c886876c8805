"""A backup as the features see it while a controller is rebuilt."""

from dataclasses import dataclass

from labslurm.catalog import paths
from labslurm.engine.backup_files import LONGEST_SECONDS, Backup
from labslurm.transport.session import Session


@dataclass(frozen=True)
class Store:
    """A folder of data that the backup replaces, and the units that use it."""

    folder: str
    units: tuple[str, ...]
    names: tuple[str, ...] = ("*",)  # patterns, where the folder may hold other things too


@dataclass(frozen=True)
class Restoring:
    """The members are unpacked first, and each is removed once it is in place: a second run does the rest."""

    controller: Session
    backup: Backup

    @property
    def folder(self) -> str:
        return f"{paths.RESTORING}/{self.backup.id}"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def waits(self, name: str) -> bool:
        return self.controller.run("test", "-e", self.path(name)).ok

    def feed(self, name: str, *argv: str) -> None:
        """Give a command, as its input, what an item of the kind "output" saved."""
        pipe = ("bash", "-o", "pipefail", "-c", 'gzip -dc "$0" | "$@"', self.path(name))
        self.controller.check_output(*pipe, *argv, timeout=LONGEST_SECONDS)

    def done(self, name: str, placed_in: str) -> None:
        self.controller.check_output("sync", "--file-system", placed_in, timeout=600)
        self.controller.check_output("rm", "-rf", self.path(name), timeout=600)
