"""Reading the directory that an install would use, which may be before any host has sssd."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from labslurm.cluster.owners import Namesakes
from labslurm.engine.context import Context
from labslurm.errors import InputError
from labslurm.facts.accounts import Accounts
from labslurm.features.directory import certificates, client_files, server
from labslurm.features.directory.ldap import connect_any
from labslurm.features.directory.namesakes import find_namesakes
from labslurm.features.directory.source import Source, source_of
from labslurm.inventory.secret_source import read_secret
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session


def look_up(controller: Session, source: Source | None, hosts: Iterable[Accounts], also: Collection[int]) -> Namesakes:
    if source is None:
        return {}
    with connect_any(controller, source) as ldap:
        return find_namesakes(ldap, source, hosts, also)


def wanted_source(ctx: Context, situation: Situation, controller: Session) -> Source | None:
    """A local secret is read only for the servers of the administrator's own file."""
    own, installed = ctx.spec.config.directory, source_of(situation.record, "")
    if own is None or own.type == "managed":
        # A managed directory that is still to be made will avoid the local ids.
        is_wanted = installed and (own is None or installed.kind == "managed")
        return replace(installed, password=_password_in_use(controller, installed)) if installed and is_wanted else None
    try:
        password = read_secret(own.bind_password, ctx.spec.access) if own.bind_password else ""
    except InputError:
        if installed is None or (installed.bind_dn, installed.config.base) != (own.bind_dn, own.base):
            raise
        password = _password_in_use(controller, installed)
    ca = certificates.read_ca(own.ca_cert) if own.ca_cert else ""
    return Source(own, tuple(dict.fromkeys(own.uri)), own.base or "", own.bind_dn, password, ca)


def _password_in_use(controller: Session, installed: Source) -> str:
    if installed.kind == "managed" and (keys := server.read_keys(controller)):
        return keys.reader_password
    return client_files.password_in((controller.read(client_files.SSSD_CONF) or b"").decode(errors="replace"))
