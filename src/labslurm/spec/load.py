"""Read the inventory and labslurm.yml."""

import os
from dataclasses import replace
from pathlib import Path

from labslurm.errors import InputError
from labslurm.spec import membership
from labslurm.spec.config import Config
from labslurm.spec.config_file import read_config
from labslurm.spec.inventory_syntax import is_encrypted
from labslurm.spec.model import Access, Inventory, Spec
from labslurm.spec.text_file import read_text
from labslurm.spec.via_ansible import contained

CONFIG_NAME = "labslurm.yml"
_NO_FLAGS = Access()


def load_spec(
    inventory: Path,
    config: Path | None = None,
    access: Access = _NO_FLAGS,
    *,
    text: str | None = None,
    connect: bool = True,
) -> Spec:
    """Every failure is an InputError.

    `text` stands in for the inventory's contents, so that an edit can be tried before it is written. Without
    `connect` no variable is read, and each connection holds only the host's name.
    """
    if text is None:
        text = read_inventory_text(inventory)
    config_path = _find_config(inventory, config)
    settings = read_config(config_path) if config_path else Config()
    return Spec(_load_inventory(inventory, text, settings, access, connect), settings, config_path, access)


def read_inventory_text(path: Path) -> str:
    if os.path.isdir(path):
        raise InputError(
            f"{path}: is a folder, not an inventory file", "Give --inventory the file that lists the hosts."
        )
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


def _find_config(inventory: Path, named: Path | None) -> Path | None:
    if named is not None:
        if not os.path.lexists(named):
            raise InputError(f"{named}: the config file does not exist", "Correct --config, or leave it out.")
        return named
    beside = inventory.parent / CONFIG_NAME
    if os.path.lexists(beside):
        return beside
    misnamed = beside.with_suffix(".yaml")
    if os.path.lexists(misnamed):
        raise InputError(f"{misnamed}: would be ignored", f"Rename it to {CONFIG_NAME}, or name it with --config.")
    return None


def _load_inventory(path: Path, text: str, config: Config, access: Access, connect: bool) -> Inventory:
    with contained():
        from labslurm.spec.via_ansible.files import Files
        from labslurm.spec.via_ansible.parse import parse

        files = Files(path)
        if connect or is_encrypted(text):
            files.unlock(access)
        manager, listing = parse(path, files.decrypted(text, path), files)
        inventory = membership.cluster_in(listing, config.groups)
        if not connect:
            return inventory

        from labslurm.spec.via_ansible.connections import resolve

        connections = resolve(list(inventory.hosts), manager, listing, files, access)
    hosts = {name: replace(host, connection=connections[name]) for name, host in inventory.hosts.items()}
    membership.check_distinct_machines(listing, hosts)
    return replace(inventory, hosts=hosts)
