"""The text of an inventory, which is one file or a folder of them."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from labslurm.config.text_file import LARGEST_FILE, read_text
from labslurm.errors import InputError

CONFIG_NAME = "labslurm.yml"

_MOST_FILES = 200
_DEEPEST = 8
# What Ansible passes over in a folder, and our own files.
_OTHER_NAMES = ("group_vars", "host_vars", "vars_plugins", CONFIG_NAME, "labslurm.yaml")
_OTHER_ENDINGS = (
    "~",
    ".bak",
    ".cfg",
    ".md",
    ".orig",
    ".previous",
    ".pyc",
    ".pyo",
    ".retry",
    ".rpm",
    ".rst",
    ".swp",
    ".txt",
)


def read_inventory(path: Path, config: Path | None = None) -> dict[Path, str]:
    """Each file's text, in the order in which Ansible reads them."""
    if not os.path.isdir(path):
        return {path: read_inventory_text(path)}
    found = list(islice(_files_in(path, _DEEPEST), _MOST_FILES + 1))
    texts = {}
    size = 0
    for file in found:
        if config is None or os.path.realpath(file) != os.path.realpath(config):
            texts[file] = read_inventory_text(file)
            size += len(texts[file])
        if len(found) > _MOST_FILES or size > LARGEST_FILE:
            raise InputError(
                f"{path}: holds more than {_MOST_FILES} files or 1 MiB", "Check that this is the folder you meant."
            )
    if not texts:
        raise InputError(
            f"{path}: is a folder with no inventory in it", "Give --inventory the file that lists the hosts."
        )
    return texts


def read_inventory_text(path: Path) -> str:
    if not os.path.lexists(path):
        raise InputError(
            f"{path}: the inventory does not exist", "Name yours with --inventory, or write one with `labslurm init`."
        )
    text = read_text(path)
    if text.startswith("#!/"):
        raise InputError(
            f"{path}: is a script, and labslurm runs no inventory scripts",
            f"Save `ansible-inventory -i {path} --list --yaml` to a file, and use that.",
        )
    return text


def _files_in(folder: Path, depth: int) -> Iterator[Path]:
    if depth == 0:
        raise InputError(f"{folder}: is more than {_DEEPEST} folders deep", "Look for a link that leads in a circle.")
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}", "Check its permissions.") from None
    for path in paths:
        if path.name.startswith(".") or path.name in _OTHER_NAMES or path.name.endswith(_OTHER_ENDINGS):
            continue
        if path.is_dir():
            yield from _files_in(path, depth - 1)
        elif path.is_file() or not path.exists():  # A broken link is reported, and a pipe would never end.
            yield path
