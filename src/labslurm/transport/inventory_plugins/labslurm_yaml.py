"""Ansible's YAML inventory, read as if it had not been encrypted.

ansible-core 2.22 blanks every value of an encrypted file out of all that it prints. Ours holds a few secrets, which
`no_log` hides, among the names of hosts, packages and paths that an error must show.
"""

import gc
from typing import Any

from ansible.parsing.dataloader import DataLoader
from ansible.plugins.inventory import yaml

DOCUMENTATION = yaml.DOCUMENTATION
# Ansible forks for each task on each host, and a collection in a fork would copy the whole heap.
gc.freeze()
gc.set_threshold(50_000)


class _Decrypted(DataLoader):  # type: ignore[misc]
    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text.encode().decode()  # A plain string, without the tag that says where it came from.

    def get_text_file_contents(self, *_: Any, **__: Any) -> str:
        return self._text


class InventoryModule(yaml.InventoryModule):  # type: ignore[misc]
    NAME = "labslurm_yaml"

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, _Decrypted(loader.get_text_file_contents(path)), path, cache)
