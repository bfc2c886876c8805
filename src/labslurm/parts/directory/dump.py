"""The managed directory in a backup."""

from labslurm.cluster.backup import Item
from labslurm.parts.directory import server

KEYS, ENTRIES = "directory/keys.json", "directory/entries.ldif.gz"
# As root, the tools would leave files that slapd cannot open.
_AS_OWNER = ("setpriv", "--reuid=openldap", "--regid=openldap", "--clear-groups")
_CONF = "/etc/ldap/labslurm/slapd.conf"


def items() -> list[Item]:
    """slapcat reads in one transaction, beside a running server."""
    return [Item(KEYS, "file", server.KEYS), Item(ENTRIES, "output", (*_AS_OWNER, "slapcat", "-f", _CONF))]
