"""Reading the directory that an install would use, which may be before any host has sssd."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from labslurm.cluster.owners import Namesakes
from labslurm.errors import InputError
from labslurm.facts.accounts import Accounts
from labslurm.operations.run import Run
from labslurm.parts.directory import certificates, client_files, server
from labslurm.parts.directory.ldap import connect_any
from labslurm.parts.directory.namesakes import find_namesakes
from labslurm.parts.directory.source import Source, source_of
from labslurm.plan.situation import Situation
from labslurm.remote.session import Session
from labslurm.spec.secret_source import read_secret

LookUp = Callable[[Mapping[str, Accounts], Collection[int]], Namesakes]


def directory_lookup(run: Run, situation: Situation) -> LookUp:
    controller = run.fleet[situation.controller]
    source = _source(run, situation, controller)

    def look_up(hosts: Mapping[str, Accounts], also: Collection[int]) -> Namesakes:
        if source is None:
            return {}
        with connect_any(controller, source) as ldap:
            return find_namesakes(ldap, source, hosts.values(), also)

    return look_up


def _source(run: Run, situation: Situation, controller: Session) -> Source | None:
    """A local secret is read only for the servers of the administrator's own file."""
    own, installed = run.spec.config.directory, source_of(situation.record, "")
    if own is None or own.type == "managed":
        # A managed directory that is still to be made will avoid the local ids.
        is_wanted = installed and (own is None or installed.kind == "managed")
        return replace(installed, password=_password_in_use(controller, installed)) if installed and is_wanted else None
    try:
        password = read_secret(own.bind_password, run.spec.access) if own.bind_password else ""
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
