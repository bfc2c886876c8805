"""Changing the uids and gids of files, in their owners and their ACLs, and nothing else about them.

Other users are at work meanwhile, so every file is reached through its folder's descriptor, and no link is followed.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import resource
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import Any

ACLS = ("system.posix_acl_access", "system.posix_acl_default")
ACL_KINDS = {0x02: "uid", 0x08: "gid"}
CAPABILITY = "security.capability"
OPEN_TREE, OPEN_TREE_CLONE, AT_FDCWD = 428, 1, -100
MOST_NAMED = 10
# A folder that is moved during a pass can escape it, so only a pass that finds nothing ends the walk.
MOST_PASSES = 5
# A file that has gone, or is in a read-only snapshot.
PASSED_OVER = (errno.ENOENT, errno.EROFS)
libc = ctypes.CDLL(None, use_errno=True)


def identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def identities(paths: Iterable[str]) -> set[tuple[int, int]]:
    return {identity(os.stat(path)) for path in paths if os.path.exists(path)}


def without_submounts(path: str) -> int:
    """A private copy of one mount. It shows the files that other mounts hide, and leads to no other machine."""
    descriptor = int(libc.syscall(OPEN_TREE, AT_FDCWD, os.fsencode(path), OPEN_TREE_CLONE))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def attributes(path: str, follow: bool) -> list[str]:
    try:
        return os.listxattr(path, follow_symlinks=follow)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return []


def renumbered_acl(acl: bytes, numbers: dict[tuple[str, int], int]) -> bytes:
    entries: dict[tuple[int, int], int] = {}
    for tag, permissions, number in struct.iter_unpack("<HHI", acl[4:]):
        key = (tag, numbers.get((ACL_KINDS.get(tag, ""), number), number))
        entries[key] = entries.get(key, 0) | permissions
    return acl[:4] + b"".join(struct.pack("<HHI", tag, entries[tag, number], number) for tag, number in sorted(entries))


class Walk:
    def __init__(self, request: dict[str, Any]) -> None:
        self.ownerless = {(it["kind"], it["number"]): it for it in request["ownerless"]}
        self.numbers = {(kind, int(old)): new for kind, it in request["numbers"].items() for old, new in it.items()}
        self.numbers.update({key: it["to"] for key, it in self.ownerless.items()})
        self.spared_in: dict[tuple[int, int], set[tuple[str, int]]] = {}
        for key, it in self.ownerless.items():
            for folder in identities(it["except_in"]):
                self.spared_in.setdefault(folder, set()).add(key)
        for it in request["kept"]:
            for folder in identities([it["folder"]]):
                self.spared_in.setdefault(folder, set()).add((it["kind"], it["number"]))
        self.skip, self.keep_owner = identities(request["skip"]), identities(request["keep_owner"])
        self.note = request["note"]
        self.changed = 0
        self.failures: list[str] = []
        self.set_aside: dict[str, list[str]] = {}
        self.noted = _read_note(self.note)

    def mount(self, path: str) -> None:
        with self._reporting(path):
            top = without_submounts(path)
            try:
                self.tree(top, path)
            finally:
                os.close(top)

    def tree(self, top: int, path: str) -> None:
        if not stat.S_ISDIR(os.fstat(top).st_mode):
            self._file(top, path, frozenset())
            return
        stack = [self._folder(top, ".", path, frozenset())]
        while stack:
            inner = next(stack[-1], None)
            if inner is None:
                stack.pop()
            else:
                stack.append(self._folder(*inner))
        # The journal moves on after this, and must not be ahead of the disk when the power fails.
        folder = os.open(".", os.O_RDONLY, dir_fd=top)
        libc.syncfs(folder)
        os.close(folder)

    @contextlib.contextmanager
    def _reporting(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in PASSED_OVER and len(self.failures) < MOST_NAMED:
                self.failures.append(f"{path}: {error.strerror}")

    def _folder(self, parent: int, name: str, path: str, spared: frozenset[Any]) -> Iterator[tuple[Any, ...]]:
        """Do a folder and its files, and yield its folders, so that depth costs no recursion."""
        with self._reporting(path), contextlib.ExitStack() as stack:
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            stack.callback(os.close, folder)
            own = identity(os.fstat(folder))
            if own in self.skip:
                return
            spared = spared.union(self.spared_in.get(own, ()))
            with self._reporting(path):
                self._file(folder, path, spared)
            for entry in os.listdir(folder):
                inner = os.path.join(path, entry)
                with self._reporting(inner):
                    status = os.stat(entry, dir_fd=folder, follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        yield folder, entry, inner, spared
                    elif self._may_change(status, f"/proc/self/fd/{folder}/{entry}"):
                        descriptor = os.open(entry, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
                        try:
                            self._file(descriptor, inner, spared)
                        finally:
                            os.close(descriptor)

    def _may_change(self, status: os.stat_result, path: str) -> bool:
        if ("uid", status.st_uid) in self.numbers or ("gid", status.st_gid) in self.numbers:
            return True
        return _version(status) in self.noted or ACLS[0] in attributes(path, follow=False)

    def _file(self, descriptor: int, path: str, spared: frozenset[Any]) -> None:
        # This name stays with the open file, be it a link, whatever is put in its place.
        handle, status = f"/proc/self/fd/{descriptor}", os.fstat(descriptor)
        kept = self.noted.get(_version(status))
        if kept and stat.S_ISREG(status.st_mode) and kept["owners"] == [status.st_uid, status.st_gid]:
            _restore(handle, kept)
            status = os.fstat(descriptor)
        names = [] if stat.S_ISLNK(status.st_mode) else attributes(handle, follow=True)
        owners = ("uid", status.st_uid), ("gid", status.st_gid)
        acls = [name for name in ACLS if name in names]
        if not acls and not any(owner in self.numbers for owner in owners):
            return
        recent = {key for key, it in self.ownerless.items() if status.st_ctime > (it["except_since"] or float("inf"))}
        numbers = {key: new for key, new in self.numbers.items() if key not in spared and key not in recent}
        uid, gid = (numbers.get(owner, owner[1]) for owner in owners)
        if (uid, gid) != (status.st_uid, status.st_gid) and identity(status) not in self.keep_owner:
            self._chown(handle, status, uid, gid, CAPABILITY in names)
            self.changed += 1
            for owner in (it for it in owners if it in self.ownerless and it in numbers):
                examples = self.set_aside.setdefault(f"{owner[0]} {numbers[owner]}", [])
                examples += [path] if len(examples) < 3 else []
        for name in acls:
            acl = os.getxattr(handle, name)
            if (new := renumbered_acl(acl, numbers)) != acl:
                os.setxattr(handle, name, new)

    def _chown(self, handle: str, status: os.stat_result, uid: int, gid: int, has_capability: bool) -> None:
        """The kernel drops set-id bits and capabilities at a chown, so they are noted on disk first."""
        if stat.S_ISDIR(status.st_mode) or not (has_capability or status.st_mode & (stat.S_ISUID | stat.S_ISGID)):
            os.chown(handle, uid, gid)
            return
        capability = os.getxattr(handle, CAPABILITY).hex() if has_capability else None
        mode = stat.S_IMODE(status.st_mode)
        kept = {"file": _version(status), "owners": [uid, gid], "mode": mode, "capability": capability}
        with open(self.note, "a", encoding="utf-8") as note:
            note.write("\n" + json.dumps(kept))
            note.flush()
            os.fsync(note.fileno())
        os.chown(handle, uid, gid)
        # A write would have dropped them too, and they must not be given to what someone else has written.
        if _version(os.stat(handle)) == kept["file"]:
            _restore(handle, kept)


def _version(status: os.stat_result) -> str:
    """It names one file with one content, also after a reboot."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _read_note(path: str) -> dict[str, dict[str, Any]]:
    noted = {}
    with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8") as file:
        for line in file:
            with contextlib.suppress(ValueError):
                kept = json.loads(line)
                noted[kept["file"]] = kept
    return noted


def _restore(handle: str, kept: dict[str, Any]) -> None:
    os.chmod(handle, kept["mode"])
    if kept["capability"]:
        os.setxattr(handle, CAPABILITY, bytes.fromhex(kept["capability"]))


def renumber(request: dict[str, Any]) -> dict[str, Any]:
    with open(os.open(request["note"], os.O_WRONLY | os.O_CREAT, 0o600), "wb") as note:
        # The walk of a run that was interrupted may still be going, and would take a later walk's numbers for old ones.
        fcntl.flock(note, fcntl.LOCK_EX)
        walk = Walk(request)
        for _ in range(MOST_PASSES):
            before = walk.changed
            for path in request["mounts"]:
                walk.mount(path)
            if walk.changed == before or walk.failures:
                break
        else:
            walk.failures.append("files with the old numbers keep appearing, as from a copy or an NFS client")
    return {"changed": walk.changed, "failures": walk.failures, "ownerless": walk.set_aside}


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print(json.dumps(renumber(json.loads(sys.argv[1]))))
