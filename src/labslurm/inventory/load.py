"""Read the inventory and labslurm.yml."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from labslurm.config.file import read_config
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.inventory import membership
from labslurm.inventory.files import CONFIG_NAME, read_inventory
from labslurm.inventory.model import Access, Connection, Inventory, Spec
from labslurm.inventory.syntax import is_encrypted
from labslurm.inventory.via_ansible import contained

_NO_FLAGS = Access()


def load_spec(
    inventory: Path,
    config: Path | None = None,
    access: Access = _NO_FLAGS,
    *,
    text: str | Mapping[Path, str] | None = None,
    connect: bool = True,
) -> Spec:
    """Every failure is an InputError.

    `text` stands in for the contents of the inventory or its files, so that an edit can be tried before it is written.
    Without `connect` no variable is read, and each connection holds only the host's name.
    """
    texts = {inventory: text} if isinstance(text, str) else text or read_inventory(inventory, config)
    config_path = _find_config(inventory, config)
    settings = read_config(config_path) if config_path else Config()
    return Spec(_load_inventory(inventory, texts, settings, access, connect), settings, config_path, access)


def with_addresses(spec: Spec, names: list[str]) -> Inventory:
    """The inventory of a spec that was loaded without `connect`, with the ansible_host of these hosts.

    It needs no password, unless an address itself is encrypted.
    """
    inventory = spec.inventory
    if not names:
        return inventory
    with contained():
        from labslurm.inventory.via_ansible.connections import addresses
        from labslurm.inventory.via_ansible.files import Files
        from labslurm.inventory.via_ansible.parse import parse

        files = Files(inventory.path)
        files.skips_locked = True
        with suppress(InputError):
            files.unlock(spec.access)
        manager, listing = parse(inventory.path, read_inventory(inventory.path, spec.config_path), files)
        found = addresses(names, manager, listing, files)
    hosts = {name: replace(inventory.hosts[name], connection=Connection(address)) for name, address in found.items()}
    return replace(inventory, hosts=inventory.hosts | hosts)


def default_config_path(inventory: Path) -> Path:
    """Beside the inventory. A folder may also hold it."""
    inside = inventory / CONFIG_NAME
    is_inside = any(os.path.lexists(path) for path in (inside, inside.with_suffix(".yaml")))
    return inside if is_inside else Path(os.path.normpath(inventory / "..")) / CONFIG_NAME


def _find_config(inventory: Path, named: Path | None) -> Path | None:
    if named is not None:
        if not os.path.lexists(named):
            raise InputError(f"{named}: the config file does not exist", "Correct --config, or leave it out.")
        return named
    beside = default_config_path(inventory)
    if os.path.lexists(beside):
        return beside
    misnamed = beside.with_suffix(".yaml")
    if os.path.lexists(misnamed):
        raise InputError(f"{misnamed}: would be ignored", f"Rename it to {CONFIG_NAME}, or name it with --config.")
    return None


def _load_inventory(path: Path, texts: Mapping[Path, str], config: Config, access: Access, connect: bool) -> Inventory:
    with contained():
        from labslurm.inventory.via_ansible.files import Files
        from labslurm.inventory.via_ansible.parse import parse

        files = Files(path)
        if connect or any(map(is_encrypted, texts.values())):
            files.unlock(access)
        manager, listing = parse(path, texts, files)
        inventory = membership.cluster_in(listing, config.groups)
        if not connect:
            return inventory

        from labslurm.inventory.via_ansible.connections import resolve

        connections = resolve(list(inventory.hosts), manager, listing, files, access)
    hosts = {name: replace(host, connection=connections[name]) for name, host in inventory.hosts.items()}
    membership.check_distinct_machines(listing, hosts)
    return replace(inventory, hosts=hosts)
