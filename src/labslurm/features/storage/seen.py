"""What a host says of its folders and disks. The programs that look are those that the roles act with."""

import json
from typing import Any

from pydantic import BaseModel

from labslurm.catalog.bundle import ONHOST
from labslurm.errors import LabslurmError
from labslurm.transport.session import Session


class Process(BaseModel):
    text: str
    in_job: bool


class Folder(BaseModel):
    ours: str | None = None  # The source that labslurm mounts here.
    options: tuple[str, ...] = ()  # Those that it was given.
    mounted: str | None = None  # The source of the NFS mount that is here now.
    answers: bool = True
    fstab: str | None = None
    plain: bool = True  # It is a folder or missing, with no link in its path.
    has_files: bool = False
    local_taken: bool = False
    users: tuple[Process, ...] = ()


class Disk(BaseModel):
    device: str
    serial: str
    model: str = ""
    size: int
    mounted_at: tuple[str, ...] = ()
    objection: str | None = None  # None: it is blank.


class ScratchSpace(BaseModel):
    taken: bool = False
    mounted: bool = False
    in_fstab: bool = False
    unfinished: tuple[str, ...] = ()  # The serials of a formatting that was interrupted.
    disks: tuple[Disk, ...] = ()


class Seen(BaseModel):
    folders: dict[str, Folder] = {}
    scratch: ScratchSpace | None = None
    ssh_account: str = "root"
    exported: tuple[str, ...] = ()  # By the running server.
    ours_exported: tuple[str, ...] = ()
    trusted: dict[str, tuple[str, ...]] = {}  # Our running exports that trust root, by the client's address.
    is_container: bool = False
    lowest_user_port: int = 1024


def ask(session: Session, program: str, *arguments: str) -> Any:
    source = (ONHOST / program).read_text("utf-8")
    output = session.run(session.python, "-I", "-", *arguments, stdin=source, timeout=90)
    if not output.ok:
        cause = f"{session.name}: its folders and disks cannot be read"
        raise LabslurmError(cause, "Look on it for a hung mount or disk.", output.last_lines(3))
    return json.loads(output.stdout)
