"""Sources and builds, cached on the administrator's machine and on the controller."""

import os
import tempfile
from pathlib import Path

from labslurm.catalog import paths
from labslurm.errors import LabslurmError
from labslurm.remote.session import Session


class Archives:
    """The copy here spares the next cluster a compile, and the controller's spares the next administrator."""

    def __init__(self, controller: Session) -> None:
        self._controller = controller
        self.folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labslurm"

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file() or self._on_controller(name)

    def path(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            content = self._controller.read(f"{paths.ARCHIVES}/{name}")
            if content is None:
                raise LabslurmError(
                    f"{name} is neither in {self.folder} nor in {paths.ARCHIVES} on the controller",
                    "Copy it there from the machine that installed the cluster.",
                )
            self.put(name, content)
        return self.folder / name

    def put(self, name: str, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder, prefix=".partial-", delete=False) as file:
            file.write(content)
        os.replace(file.name, self.folder / name)

    def share(self, name: str) -> None:
        if (self.folder / name).is_file() and not self._on_controller(name):
            self._controller.write(f"{paths.ARCHIVES}/{name}", (self.folder / name).read_bytes())

    def _on_controller(self, name: str) -> bool:
        return self._controller.run("test", "-s", f"{paths.ARCHIVES}/{name}").ok
