"""Sources and builds, cached on the administrator's machine and on the controller.

A source or a patch is named by its digest. A build has a name of its own, and the record has its digest. Whatever a
controller gives is kept here under its digest alone, so it cannot stand in for anything that another cluster asks for.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from labslurm.atomic import replacing
from labslurm.catalog import paths
from labslurm.cluster.source import sha256
from labslurm.errors import LabslurmError
from labslurm.transport.session import Session

_DIGEST = re.compile(r"[0-9a-f]{64}")


def is_build(name: str) -> bool:
    return bool(re.fullmatch(r"slurm-[A-Za-z0-9_.-]{1,200}\.tar\.gz", name))


class ArtifactCache:
    """The copy here spares the next cluster a compile, and the controller's spares the next administrator."""

    def __init__(self, controller: Session, build_digests: Mapping[str, str] | None = None) -> None:
        self._controller, self._build_digests = controller, build_digests or {}
        self.folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labslurm"

    def has(self, name: str) -> bool:
        """A source that was altered can be fetched again. A build that was is an error, and not a reason to compile."""
        if self._here(name):
            return True
        digest = self._on_controller([name]).get(name)
        if digest and is_build(name):
            self._check(name, digest)
        return digest is not None and self._expected(name) in (None, digest)

    def path(self, name: str) -> Path:
        return self.checked(name)[0]

    def checked(self, name: str) -> tuple[Path, str]:
        """The file on this machine, and its digest."""
        if here := self._here(name):
            return here
        content = self._controller.read(f"{paths.ARCHIVES}/{name}")
        if not content:
            raise LabslurmError(
                f"{name} is neither in {self.folder} nor in {paths.ARCHIVES} on the controller",
                "Copy it there from the machine that installed the cluster.",
            )
        self._check(name, digest := sha256(content))
        self.put(digest, content)
        return self.folder / digest, digest

    def put(self, digest: str, content: bytes) -> None:
        if sha256(content) != digest:
            raise ValueError(f"{digest} is not the digest of this content")
        self._write(digest, content)

    def put_compiled(self, name: str, content: bytes) -> str:
        """Return its digest. Two compiles differ, and the one that other clusters may have keeps the name."""
        digest = sha256(content)
        if self._named(name):
            self._write(digest, content)
        else:
            self._write(f"{name}.sha256", digest.encode())
            self._write(name, content)
        return digest

    def share(self, names: Iterable[str]) -> None:
        here = {name: found for name in names if (found := self._here(name))}
        there = self._on_controller(here)
        for name, (path, digest) in here.items():
            if there.get(name) != digest:
                self._controller.write(f"{paths.ARCHIVES}/{name}", path.read_bytes())

    def _expected(self, name: str) -> str | None:
        """None for a build whose digest is not recorded yet."""
        expected = self._build_digests.get(name) if is_build(name) else name
        if expected is not None and not _DIGEST.fullmatch(expected):
            raise LabslurmError(f"{expected[:200]!r} cannot be a file of the cache", "Look at the cluster's record.")
        return expected

    def _check(self, name: str, digest: str) -> None:
        if (expected := self._expected(name)) not in (None, digest):
            raise LabslurmError(
                f"{self._controller.name}: {paths.ARCHIVES}/{name} has been altered, and no host was given it",
                "Find out why. Then delete it there, or put a good copy in its place, and run this again.",
                (f"its sha256 is {digest}", f"the record has {expected}"),
            )

    def _here(self, name: str) -> tuple[Path, str] | None:
        expected = self._expected(name)
        if is_build(name) and (digest := self._named(name)) and expected in (None, digest):
            return self.folder / name, digest
        if expected and self._digest_here(expected) == expected:
            return self.folder / expected, expected
        return None

    def _named(self, name: str) -> str | None:
        """The digest of the build that was compiled for this machine's cache, if it is still as it was."""
        digest, noted = self._digest_here(name), self.folder / f"{name}.sha256"
        return None if noted.is_file() and noted.read_text("ascii", "replace") != digest else digest

    def _digest_here(self, name: str) -> str | None:
        return sha256((self.folder / name).read_bytes()) if (self.folder / name).is_file() else None

    def _on_controller(self, names: Iterable[str]) -> dict[str, str]:
        files = [f"{paths.ARCHIVES}/{name}" for name in names]
        listing = self._controller.run("sha256sum", "--", *files, timeout=120).stdout if files else ""
        rows = re.findall(rf"^({_DIGEST.pattern})  {paths.ARCHIVES}/(\S+)$", listing, re.MULTILINE)
        return {name: digest for digest, name in rows if digest != sha256(b"")}

    def _write(self, name: str, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.folder / name) as file:
            file.write(content)
