"""What a host's accounts are being used for, and where their files are."""

from pathlib import PurePosixPath

from pydantic import BaseModel, ValidationError

from labslurm.errors import LabslurmError
from labslurm.facts.accounts import Kind
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs"}
_IN_MEMORY = {"tmpfs", "devtmpfs", "hugetlbfs", "mqueue"}
_REMOTE = {"nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "beegfs", "gpfs", "9p", "virtiofs", "fuse.glusterfs"}


class Mount(BaseModel):
    id: int
    device: str
    root: str  # the folder of the file system that is mounted
    path: str
    type: str
    source: str
    writable: bool
    covered: bool = False  # by another mount

    @property
    def in_memory(self) -> bool:
        return self.type in _IN_MEMORY

    @property
    def is_local(self) -> bool:
        # Any other overlay is a container's.
        return self.type in _LOCAL or self.in_memory or (self.type, self.path) == ("overlay", "/")

    @property
    def is_remote(self) -> bool:
        return self.type in _REMOTE

    @property
    def server(self) -> str:
        return self.source.partition(":/")[0].strip("[]")


class File(BaseModel):
    path: str
    uid: int
    gid: int
    mode: int


class Use(BaseModel):
    # For each number that something runs with, what that is.
    running: dict[Kind, dict[int, str]] = {}
    mounts: list[Mount] = []
    homes: dict[str, File] = {}
    # What sshd reads, and the folders above it, to let labslurm in.
    key_files: list[File] = []
    exports: list[str] = []
    container_stores: list[str] = []
    joined: float | None = None  # when it joined the cluster
    expiries: dict[str, str] = {}
    has_every_id: bool = True  # An unprivileged container has a short range.

    def mount_of(self, path: str) -> Mount | None:
        above = [mount for mount in self.mounts if PurePosixPath(path).is_relative_to(mount.path) and not mount.covered]
        return max(above, key=lambda mount: len(mount.path), default=None)

    def remote_home(self, name: str) -> tuple[File, Mount] | None:
        home = self.homes.get(name)
        mount = self.mount_of(home.path) if home else None
        return (home, mount) if home and mount and mount.is_remote else None

    def to_walk(self) -> list[Mount]:
        """Each local file system once. logind removes a user's runtime folder by itself."""
        usable = [it for it in self.mounts if it.is_local and it.writable and not it.covered]
        chosen: list[Mount] = []
        for mount in sorted(usable, key=lambda it: (len(it.root), len(it.path))):
            if not _within(mount, chosen) and not mount.path.startswith("/run/user/"):
                chosen.append(mount)
        return chosen

    def out_of_reach(self) -> list[Mount]:
        """Whole local disks that cannot be changed as they are mounted."""
        walked = self.to_walk()
        return [it for it in self.mounts if it.type in _LOCAL and it.root == "/" and not _within(it, walked)]


def _within(mount: Mount, others: list[Mount]) -> bool:
    return any(it.device == mount.device and PurePosixPath(mount.root).is_relative_to(it.root) for it in others)


def read_use(session: Session, homes: dict[str, str]) -> Use:
    # On the machine that labslurm runs on, its own processes would be left with the old uid.
    login = None if session.connection.local else session.user
    try:
        return Use.model_validate(run_script(session, "account_use", {"login": login, "homes": homes}, 120))
    except ValidationError:
        cause = f"{session.name}: what it says of its processes and mounts makes no sense"
        raise LabslurmError(cause, "Look at /proc there.") from None
