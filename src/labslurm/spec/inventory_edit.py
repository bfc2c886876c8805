"""Add a host to an inventory, or take one out, leaving every other line as its author wrote it.

The text must be one that `load_spec` reads. Try the result with `load_spec(..., text=...)` before writing it.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from labslurm.errors import InputError
from labslurm.spec import edit_ini, edit_yaml
from labslurm.spec.inventory_syntax import is_encrypted, is_yaml
from labslurm.spec.load import read_inventory_text
from labslurm.spec.text_file import line_ending, replace_text

__all__ = ["InventoryEdit", "read_inventory_text", "with_host", "without_host", "write_inventory_text"]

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
    """An edit that is tried before a change to the cluster, and written only after it."""

    path: Path
    edit: Callable[[str], str]

    def preview(self) -> str:
        text = read_inventory_text(self.path)
        edited, real = self.edit(text), self.path.resolve()
        if edited != text and not (os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)):
            raise InputError(f"{self.path}: you may not write to it or its folder", "Mend that, or edit it by hand.")
        return edited

    def write(self) -> bool:
        """Read it again first, as a person may have edited it meanwhile. Return whether it changed."""
        text = read_inventory_text(self.path)
        edited = self.edit(text)
        if edited != text:
            write_inventory_text(self.path, edited)
        return edited != text


def write_inventory_text(path: Path, text: str) -> None:
    replace_text(path, text)


def _readable(text: str) -> str:
    if is_encrypted(text):
        raise InputError("the inventory is encrypted, so labslurm cannot edit it", "Edit it with `ansible-vault edit`.")
    return text


def _ended(text: str) -> str:
    return text if not text or text.endswith(("\n", "\r")) else text + line_ending(text)


def _ending_as(original: str, edited: str) -> str:
    return edited if _ended(original) == original else edited.removesuffix(line_ending(original))
