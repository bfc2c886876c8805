"""Getting conda's installer or Apptainer's package, checked, into this machine's cache."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from http.client import HTTPException
from pathlib import Path

from labslurm.config import recorded
from labslurm.config.redaction import without_tokens
from labslurm.config.workspace import CondaInstaller, Containers
from labslurm.engine.proxy import open_url
from labslurm.errors import InputError


def fetch(
    installer: CondaInstaller | Containers,
    cache: Path,
    proxy: Mapping[str, str] | None = None,
    section: str = "software.conda",
    by_default: Callable[[Path], Path] | None = None,
) -> Path:
    """`by_default` fetches into a folder the file of a section that names neither a path nor a URL."""
    recorded.refuse(installer.path or installer.url)
    kept = cache / installer.sha256
    if kept.is_file() and _digest(kept) == installer.sha256:
        return kept
    key, origin = ("path", str(installer.path)) if installer.path else ("url", without_tokens(str(installer.url)))
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, prefix=".partial-") as folder:
        partial = Path(folder, "installer")
        try:
            if installer.path:
                shutil.copyfile(installer.path, partial)
            elif by_default and not installer.url:
                partial = by_default(Path(folder))
                origin = partial.name
            else:
                with open_url(str(installer.url), proxy or {}) as response, partial.open("wb") as file:
                    shutil.copyfileobj(response, file)
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(
                f"{origin} cannot be read: {getattr(error, 'strerror', None) or error}",
                f"Correct {section}.{key} in labslurm.yml.",
            ) from None
        if (digest := _digest(partial)) != installer.sha256:
            raise InputError(
                f"wrong digest: {origin} has the sha256 {digest}, not {installer.sha256}",
                "Fetch it again from a place that you trust, or correct {section}.sha256 in labslurm.yml.",
            )
        return partial.replace(kept)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
