"""Add a host to an inventory, or take one out, leaving every other line as its author wrote it.

The text must be one that `load_spec` reads. Try the result with `load_spec(..., text=...)` before writing it.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from labslurm.config.text_file import line_ending, lines_of, replace_text
from labslurm.errors import InputError
from labslurm.inventory import edit_ini, edit_yaml
from labslurm.inventory.files import read_inventory
from labslurm.inventory.syntax import is_comment, is_encrypted, is_yaml

_NAME_OR_ADDRESS = re.compile(r"\w[\w.-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]+", re.ASCII)


def with_host(text: str, group: str, name: str, address: str | None = None) -> str:
    """The text with the host in the group. Adding a host that is already there changes nothing."""
    for word in (name, address or name):
        if not _NAME_OR_ADDRESS.fullmatch(word):
            raise InputError(
                f"{word!a} is not a host name or an address", "Give one name, with no user, port or range."
            )
    editor = edit_yaml if is_yaml(_readable(text)) else edit_ini
    known = editor.address_of(text, name)
    if address and known and known != address:
        raise InputError(
            f"the inventory already gives {name} the address {known}", "Change it there, or leave out --address."
        )
    return _ending_as(text, editor.with_host(_ended(text), group, name, None if known else address))


def without_host(text: str, name: str) -> str:
    """The text with the host, by its inventory name, in no group. A range that holds it is split."""
    editor = edit_yaml if is_yaml(_readable(text)) else edit_ini
    return _ending_as(text, editor.without_host(_ended(text), name))


@dataclass(frozen=True)
class InventoryEdit:
    """An edit that is tried before a change to the cluster is planned, and written once that is sure."""

    path: Path
    edit: Callable[[str], str]
    # For an edit that adds to a group: in a folder, only the first file with that group gets it.
    group: str | None = None
    config: Path | None = None

    def texts(self) -> dict[Path, str]:
        return self._edited(read_inventory(self.path, self.config))

    def preview(self) -> dict[Path, str]:
        before = read_inventory(self.path, self.config)
        after = self._edited(before)
        for path in (path for path in after if after[path] != before[path]):
            real = path.resolve()
            if not (os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)):
                raise InputError(f"{path}: you may not write to it or its folder", "Fix that, or edit it by hand.")
        return after

    def write(self) -> dict[Path, tuple[str, str]]:
        """Read it again first, as a person may have edited it meanwhile. Return each changed file, before and after."""
        before = read_inventory(self.path, self.config)
        changed = {path: text for path, text in self._edited(before).items() if text != before[path]}
        for path, text in changed.items():
            replace_text(path, text)
        return {path: (before[path], text) for path, text in changed.items()}

    def undo(self, written: dict[Path, tuple[str, str]]) -> None:
        """A file that a person has edited since stays."""
        now = read_inventory(self.path, self.config)
        for path, (before, after) in written.items():
            if now.get(path) == after:
                replace_text(path, before)

    def _edited(self, texts: dict[Path, str]) -> dict[Path, str]:
        if self.group is None:
            return {path: self.edit(text) for path, text in texts.items()}
        # Failing that, one which is encrypted may have it, and says that it cannot be edited.
        home = max(texts, key=lambda path: (_has_group(texts[path], self.group or ""), is_encrypted(texts[path])))
        return texts | {home: self.edit(texts[home])}


def _has_group(text: str, group: str) -> bool:
    name = re.escape(group)
    heading = rf"""(?<![\w.-]){name}["']?\s*:""" if is_yaml(text) else rf"^\s*\[\s*{name}\s*(?:\]|:\s*(?!vars))"
    return any(re.search(heading, line) for line in lines_of(text) if not is_comment(line))


def _readable(text: str) -> str:
    if is_encrypted(text):
        raise InputError("the inventory is encrypted, so labslurm cannot edit it", "Edit it with `ansible-vault edit`.")
    return text


def _ended(text: str) -> str:
    return text if not text or text.endswith(("\n", "\r")) else text + line_ending(text)


def _ending_as(original: str, edited: str) -> str:
    return edited if _ended(original) == original else edited.removesuffix(line_ending(original))
