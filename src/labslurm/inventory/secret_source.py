"""Fetching a secret from where labslurm.yml says that it is."""

import os
from pathlib import Path

from yaml import ScalarNode

from labslurm.config import recorded, yaml_tree
from labslurm.config.identity import SecretSource
from labslurm.config.text_file import UNREADABLE, read_text
from labslurm.errors import InputError
from labslurm.inventory.model import Access
from labslurm.inventory.syntax import is_encrypted
from labslurm.inventory.via_ansible import contained


def read_secret(source: SecretSource, access: Access) -> str:
    recorded.refuse(source.vault or source.file or source.env)
    if source.vault:
        origin, secret = f"{source.vault}: `{source.variable}`", _variable(source.vault, source.variable, access)
    elif source.file:
        text = _decrypted(read_text(source.file), source.file, access)
        origin, secret = str(source.file), text.removesuffix("\n").removesuffix("\r")
    else:
        origin, secret = f"the environment variable {source.env}", os.environ.get(source.env or "", "")
    # An empty password would make an anonymous bind, which succeeds.
    if not secret:
        raise InputError(f"{origin} is not set, or is empty", "Put the password there.")
    if UNREADABLE in secret or any("\ud800" <= character <= "\udfff" for character in secret):
        raise InputError(f"{origin} is not UTF-8", "Save the password as UTF-8.")
    return secret


def _variable(path: Path, name: str | None, access: Access) -> str:
    entries = yaml_tree.entries(yaml_tree.compose(_decrypted(read_text(path), path, access), path))
    node = entries[name][1] if name in entries else None
    if not isinstance(node, ScalarNode) or yaml_tree.is_null(node):
        return ""
    return _decrypted(node.value, path, access).removesuffix("\n")


def _decrypted(text: str, path: Path, access: Access) -> str:
    if not is_encrypted(text):
        return text
    with contained():
        from labslurm.inventory.via_ansible.files import Files

        files = Files(path)
        files.unlock(access)
        return files.decrypted(text, path)
