"""The managed directory in a backup."""

from labslurm.cluster.backup import Item
from labslurm.engine.restoring import Restoring, Store
from labslurm.features.directory import server

KEYS, ENTRIES = "directory/keys.json", "directory/entries.ldif.gz"
# As root, the tools would leave files that slapd cannot open.
_AS_OWNER = ("setpriv", "--reuid=openldap", "--regid=openldap", "--clear-groups")
_CONF = f"{server.FOLDER}/slapd.conf"


def items() -> list[Item]:
    """slapcat reads in one transaction, beside a running server."""
    return [Item(KEYS, "file", server.KEYS), Item(ENTRIES, "output", (*_AS_OWNER, "slapcat", "-f", _CONF))]


def saved_keys(restoring: Restoring) -> server.Keys | None:
    content = restoring.backup.contents.get(KEYS)
    return server.Keys.model_validate_json(content) if content else None


def stores(restoring: Restoring) -> list[Store]:
    return [Store(server.DATA, (server.UNIT,))] if ENTRIES in restoring.backup.names else []


def load(restoring: Restoring) -> None:
    """All that is deleted here is the empty database that the server has just made, or half of a load."""
    if not restoring.waits(ENTRIES):
        return
    controller = restoring.controller
    controller.check_output("systemctl", "stop", server.UNIT, timeout=120)
    controller.check_output("find", server.DATA, "-mindepth", "1", "-delete")
    restoring.feed(ENTRIES, *_AS_OWNER, "slapadd", "-f", _CONF)
    restoring.done(ENTRIES, server.DATA)
    controller.check_output("systemctl", "start", server.UNIT, timeout=120)
