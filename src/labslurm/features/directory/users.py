"""What `labslurm user` and `labslurm group` do."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

from labslurm.cluster.record import Record
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.accounts import Accounts, parse_accounts
from labslurm.features.directory import certificates, client_files, roster, server, ssh_passwords
from labslurm.features.directory.ad_backend import AdBackend, ad_domain
from labslurm.features.directory.backends import DirectoryBackend, ManagedBackend, Undo, WritableBackend
from labslurm.features.directory.homes import free_home, resident
from labslurm.features.directory.ids import Hosts, IdLedger
from labslurm.features.directory.ldap import connect_any
from labslurm.features.directory.roster import NewUser
from labslurm.features.directory.source import LOCKED, Source, source_of
from labslurm.hostlist import fold
from labslurm.inventory.model import Spec
from labslurm.inventory.secret_source import read_secret
from labslurm.polling import poll
from labslurm.transport.session import Session

SHOW_SECONDS = 60
# Asks for the name and password of an administrator of AD.
AskAdmin = Callable[[], tuple[str, str]]
# What becomes of a folder that has a new user's name. None refuses the user.
OldHome = Literal["take", "keep"] | None


def _installed(record: Record) -> Source:
    if source := source_of(record, ""):
        return source
    raise LabslurmError(
        "the cluster has no directory", "Put `directory: {type: managed}` in labslurm.yml, and run `labslurm install`."
    )


def _own_source(spec: Spec, installed: Source) -> Source:
    """The cluster's outside directory, as the administrator's own files tell how to reach it and whom to trust.

    A password goes to the servers that labslurm.yml names, whatever the record says.
    """
    own = spec.config.directory
    if own is None or (own.type, own.base) != (installed.kind, installed.config.base):
        raise _not_own(spec)
    ca = certificates.read_ca(own.ca_cert) if own.ca_cert else ""
    return Source(own, tuple(dict.fromkeys(own.uri)), own.base or "", own.bind_dn, ca=ca, trusts_host=False)


def _not_own(spec: Spec) -> InputError:
    return InputError(
        f"{spec.config_path or 'labslurm.yml'} does not describe the directory that the controller names, and only "
        "your own file may choose a password, a CA and the server that gets the password (nothing was changed)",
        "Put that directory's settings under `directory:` there, or run `labslurm install` to apply yours.",
    )


@contextmanager
def reading(ctx: Context, only_controller: bool = True) -> Iterator[tuple[Record, DirectoryBackend]]:
    record = make_contact(ctx, lock=None, only_controller=only_controller).installed_record()
    source, controller = _installed(record), ctx.pool[record.controller]
    password = client_files.password_in((controller.read(client_files.SSSD_CONF) or b"").decode(errors="replace"))
    if not password and source.config.bind_password:
        source = _own_source(ctx.spec, source)
        password = read_secret(source.config.bind_password, ctx.spec.access) if source.config.bind_password else ""
    with connect_any(controller, replace(source, password=password)) as ldap:
        yield record, DirectoryBackend(ldap, source)


def _local_accounts(session: Session) -> Accounts:
    return parse_accounts(session.check_output("cat", "/etc/passwd"), session.check_output("cat", "/etc/group"))


def hosts_in_reach(ctx: Context, record: Record) -> list[str]:
    """The file server first."""
    return sorted(record.hosts.keys() & ctx.pool.sessions.keys(), key=lambda name: (name != record.file_server, name))


def _as_admin(spec: Spec, controller: Session, source: Source, ask_admin: AskAdmin | None) -> Source:
    # Else the password of an administrator of AD could be taken for a new user's, and sent to the controller.
    if spec.config.directory and spec.config.directory.type != source.kind:
        raise _not_own(spec)
    if source.kind == "managed":
        if keys := server.read_keys(controller):
            return keys.as_admin(source)
        raise LabslurmError(f"{controller.name}: {server.KEYS} is missing", "Run `labslurm install`.")
    if ask_admin is None:
        raise LabslurmError("this works only with the managed directory", "Ask this directory's administrators.")
    if source.kind == "ldap":
        raise LabslurmError("labslurm only lists the people of an outside LDAP server", "Ask its administrators.")
    source = _own_source(spec, source)
    if source.config.insecure_no_tls:
        raise LabslurmError("an administrator's password is never sent without TLS", "Turn off insecure_no_tls.")
    name, password = ask_admin()
    is_short = not set(name) & set("@\\=")
    return replace(source, bind_dn=f"{name}@{ad_domain(source.base)}" if is_short else name, password=password)


@contextmanager
def changing(ctx: Context, command: str, ask_admin: AskAdmin | None) -> Iterator["UserManager"]:
    contact = make_contact(ctx, lock=command)
    record = contact.installed_record()
    source, controller = _installed(record), ctx.pool[record.controller]
    local = ctx.pool.each(hosts_in_reach(ctx, record), _local_accounts)
    source = _as_admin(ctx.spec, controller, source, ask_admin)
    with connect_any(controller, source) as ldap:
        kind = ManagedBackend if source.kind == "managed" else AdBackend
        manager = UserManager(ctx, record, kind(ldap, source), local, contact.hosts.keys())
        if manager.away:
            ctx.report.warn(f"{fold(manager.away)} cannot be reached, and may go by its cache for 90 minutes")
        yield manager


def _groups_of(session: Session, user: str) -> list[str]:
    return session.run("id", "-Gnz", "--", user, timeout=60).stdout.split("\0")


@dataclass(frozen=True)
class UserManager:
    ctx: Context
    record: Record
    backend: WritableBackend
    local: dict[str, Accounts]  # of the hosts in reach, the file server first
    inventory: Collection[str]

    @cached_property
    def ids(self) -> IdLedger:
        present = self.ctx.pool.sessions.keys()
        others = (present & self.inventory) - self.local.keys()
        hosts = Hosts(self.record.controller, self.local, others, {*self.inventory, *self.record.hosts} - present)
        return IdLedger(
            self.ctx.pool, hosts, self.backend.ldap, self.backend.source.kind == "managed", self.local.values()
        )

    def _new_ids(self, count: int) -> Sequence[int | None]:
        return [None] * count if self.backend.source.config.ids == "mapped" else self.ids.take(count)

    @property
    def away(self) -> set[str]:
        return self.record.hosts.keys() - self.local.keys()

    def add_users(self, users: Sequence[NewUser], old_home: OldHome) -> None:
        roster.refuse([user.origin + fault for user in users for fault in self._faults_of(user)])
        if old_home == "keep":
            users = list(self._with_new_homes(users))
        else:
            self._check_homes(users, old_home)
        numbers = self._new_ids(len(users))
        with self.all_or_none() as undo:
            for user, uid in zip(users, numbers, strict=True):
                self.backend.add_user(user, uid, undo)

    def _check_homes(self, users: Sequence[NewUser], old_home: OldHome) -> None:
        lines = []
        for user in users:
            found = {host: it for host, on in self.ids.homes.items() for it in on if it.path == f"/home/{user.name}"}
            for host, folder in found.items():
                if other := resident(self.ctx.pool[host], folder):
                    cause = f"{user.origin}{folder.path} on {host} is the home of {other} (nothing was changed)"
                    raise InputError(cause, "Choose another name, or pass --new-home.")
            if found and old_home is None:
                uids = ", ".join(sorted({str(folder.uid) for folder in found.values()}))
                lines.append(f"{user.origin}/home/{user.name} on {fold(found)} belongs to uid {uids}")
        if lines:
            raise InputError(
                "a home folder is there already, in which the new user could not write (nothing was changed)",
                "If it is the same person's, run the same command with --take-home, which hands the folder over. "
                "If not, pass --new-home, which leaves it and makes another.",
                lines[:20],
            )

    def _with_new_homes(self, users: Sequence[NewUser]) -> Iterator[NewUser]:
        homes = [home for on_host in self.ids.homes.values() for home in on_host]
        usual = {user.name: f"/home/{user.name}" for user in users}
        for user in users:
            home = free_home(user.name, homes, set(usual.values()) - {usual[user.name]})
            if home != usual[user.name]:
                self.ctx.report.warn(f"{usual[user.name]} stays as it is, and the home of {user.name} is {home}")
                user = replace(user, home=home)
            yield user

    def _faults_of(self, user: NewUser) -> Iterator[str]:
        if fault := self._taken(user.name) or self.backend.fault_of(user):
            yield fault
        yield from (f"the directory has no group {name}" for name in user.groups if not self.backend.find_group(name))

    def _taken(self, name: str) -> str | None:
        if self.backend.find_user(name) or self.backend.find_group(name):
            return f"the directory already has a user or group {name}"
        if hosts := [host for host, accounts in self.local.items() if name in accounts.uids or name in accounts.gids]:
            return f"{name} is a local user or group on {fold(hosts)}; `labslurm user import` brings users in"
        return None

    @contextmanager
    def all_or_none(self) -> Iterator[Undo]:
        undo: Undo = []
        try:
            yield undo
        except (LabslurmError, KeyboardInterrupt):
            try:
                for action in reversed(undo):
                    action()
            except LabslurmError as error:
                self.ctx.report.warn(f"Not all that was added could be taken back: {error.cause}")
            raise

    def welcome(self, names: Sequence[str]) -> None:
        """Return once every host knows them, and has a home to which their files can be copied."""
        self.show(lambda session: session.run("getent", "passwd", "--", *names, timeout=120).ok)

        def make_homes(session: Session) -> None:
            script = 'for name; do mkhomedir_helper "$name" 0077 || failed=1; done; test -z "$failed"'
            if not session.run("sh", "-c", script, "sh", *names, timeout=300).ok:
                self.ctx.report.warn(f"{session.name}: not every home folder could be made")

        # One host first, in case they share /home.
        first, *others = self.local
        for hosts in ([first], others):
            self.ctx.pool.each(hosts, make_homes)
        allowed = self.backend.source.allowed
        session = self.ctx.pool[first]
        if allowed and (outside := [name for name in names if not set(allowed) & set(_groups_of(session, name))]):
            self.ctx.report.warn(f"{', '.join(outside)} cannot log in until added to {' or '.join(allowed)}")

    def check_passwords_count(self, names: Sequence[str]) -> None:
        """For users who have no key."""

        def refused(session: Session) -> set[str]:
            return {name for name in names if not ssh_passwords.takes_password_of(name, session)}

        refusals = self.ctx.pool.each(self.local, refused).values()
        if shut_out := [name for name in names if all(name in on_host for on_host in refusals)]:
            self.ctx.report.warn(
                f"{', '.join(shut_out)} cannot log in by SSH yet, with only a password, which no host takes. "
                + ssh_passwords.REMEDY
            )

    def add_keys(self, name: str, keys: Collection[str]) -> None:
        self.backend.add_keys(name, keys)
        self.show(lambda _: True)

    def add_group(self, name: str) -> None:
        roster.refuse(list(filter(None, [roster.name_fault(name) or self._taken(name)])))
        self.backend.add_group(name, self._new_ids(1)[0])
        self.show(lambda session: session.run("getent", "group", "--", name).ok)

    def set_members(self, group: str, names: Collection[str], wanted: bool) -> None:
        for name in names:
            self.backend.user(name)
        for name in names:
            self.backend.set_member(name, group, wanted)
        if not wanted:
            self._leave_local_copies(group, names)
        # AD does not list a primary group's members, and one may stay in a group by way of another.
        settled = [name for name in names if self.backend.is_member(name, group) == wanted]
        for name in set(names) - set(settled):
            self.ctx.report.warn(f"{name} is still in {group}, as their primary group or through another group")
        self.show(partial(self._shows_members, group, settled, wanted))

    def _leave_local_copies(self, group: str, names: Collection[str]) -> None:
        """An imported group's local members would keep its gid on that host."""
        gid = self.backend.group(group).number("gidNumber")

        def leave(session: Session) -> None:
            accounts = self.local[session.name]
            for name in accounts.members.get(group, frozenset()).intersection(names):
                if name not in accounts.users or accounts.users[name].gid != gid:
                    session.check_output("gpasswd", "--delete", name, "--", group)

        self.ctx.pool.each([host for host, it in self.local.items() if gid and it.gids.get(group) == gid], leave)

    def _shows_members(self, group: str, names: Collection[str], wanted: bool, session: Session) -> bool:
        theirs = [name for name in names if name not in self.local[session.name].uids]
        return all((self.backend.spelt(group) in _groups_of(session, name)) == wanted for name in theirs)

    def set_password(self, name: str, password: str) -> None:
        hosts = self.also_local(name)
        self.backend.set_password(name, password)
        for host in hosts:
            changed = self.ctx.pool[host].run("chpasswd", stdin=f"{name}:{password}\n")
            if not changed.ok:
                cause = f"{host}: the directory has the new password, but the local account {name} refuses it"
                raise LabslurmError(cause, "Choose another.", changed.last_lines())
        self.show(lambda _: True)

    def set_locked(self, name: str, locked: bool) -> None:
        if locked:
            self.refuse_own_account(name)
        hosts = self.also_local(name)
        self.backend.set_locked(name, locked)
        # An expired account is refused by key too, which one with a locked password is not.
        self.ctx.pool.each(
            hosts, lambda session: session.check_output("usermod", "-e", "1" if locked else "", "--", name)
        )
        if self.backend.source.kind == "managed":
            self.show(partial(self._shows_members, LOCKED, [name], locked))
        else:
            self.show(lambda session: session.run("id", "--", name).code is not None)

    def refuse_own_account(self, name: str) -> None:
        if any(self.ctx.pool[host].user == self.backend.spelt(name) for host in self.local):
            raise InputError(f"{name} is the account that labslurm logs in with", "Connect as another, with --user.")

    def also_local(self, name: str) -> list[str]:
        """The hosts where an imported user keeps a local account, which wins there."""
        uid = self.backend.user(name).number("uidNumber")
        if self.away and self.backend.source.kind == "managed":
            self.ctx.report.warn(f"If {name} has a local account on {fold(self.away)}, run this again when it is back")
        return [host for host, accounts in self.local.items() if uid and accounts.uids.get(name) == uid]

    def show(self, shows: Callable[[Session], bool]) -> None:
        """Refresh each host's cache until it shows the change."""

        def catch_up(session: Session) -> bool:
            def fresh() -> bool:
                session.run("sss_cache", "--everything")
                return shows(session)

            return bool(poll(fresh, SHOW_SECONDS, 3))

        with self.ctx.report.phase("Refreshing the hosts"):
            results = self.ctx.pool.each(self.local, catch_up)
        if behind := [host for host, shown in results.items() if not shown]:
            cause = f"the directory has the change, but {fold(behind)} does not show it"
            raise LabslurmError(cause, "Run `labslurm doctor`.")
