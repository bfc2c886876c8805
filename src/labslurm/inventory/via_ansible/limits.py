"""Ansible's store of hosts and groups, with limits on its size."""

from typing import Any

from ansible.inventory.data import InventoryData

_MOST_GROUPS = 5_000
_MOST_ENTRIES = 500_000


class Refusal(Exception):
    """Our own complaint, raised from inside Ansible's parser."""


class LimitedData(InventoryData):  # type: ignore[misc]
    """Ansible copies each variable and each parent group to every host of a range, so a short file can fill memory."""

    entries = 0
    mentions = 0  # of hosts, with ranges counted in full

    def count(self, entries: int) -> None:
        self.entries += entries
        if self.entries > _MOST_ENTRIES:
            raise Refusal(f"gives its hosts more than {_MOST_ENTRIES:,} variables and groups in all")

    def add_group(self, group: str) -> Any:
        if len(self.groups) >= _MOST_GROUPS and group not in self.groups:
            raise Refusal(f"has more than {_MOST_GROUPS:,} groups")
        return super().add_group(group)

    def add_host(self, host: str, group: str | None = None, port: int | None = None) -> Any:
        self.count(self._reach(group))
        return super().add_host(host, group, port)

    def add_child(self, group: str, child: str) -> Any:
        inner = self.groups.get(child)
        self.count(self._reach(group) * (1 + len(inner.get_hosts()) + len(inner.get_descendants()) if inner else 1))
        return super().add_child(group, child)

    def _reach(self, group: str | None) -> int:
        return 1 + len(self.groups[group].get_ancestors()) if group in self.groups else 1
