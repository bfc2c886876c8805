"""What `labslurm user` and `labslurm group` do."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

from labslurm.cluster.record import Record
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.accounts import Accounts, parse_accounts
from labslurm.hostlist import fold
from labslurm.operations.run import Run, poll
from labslurm.operations.survey import make_contact
from labslurm.parts.directory import client_files, roster, server, ssh_passwords
from labslurm.parts.directory.ad_book import AdBook, ad_domain
from labslurm.parts.directory.books import Book, ManagedBook, Undo, WritableBook
from labslurm.parts.directory.homes import free_home, resident
from labslurm.parts.directory.ids import Hosts, IdLedger
from labslurm.parts.directory.ldap import connect_any
from labslurm.parts.directory.own_source import own_source, require_same_kind
from labslurm.parts.directory.roster import NewUser
from labslurm.parts.directory.source import LOCKED, Source, source_of
from labslurm.remote.session import Session
from labslurm.spec.model import Spec
from labslurm.spec.secret_source import read_secret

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


@contextmanager
def reading(run: Run, only_controller: bool = True) -> Iterator[tuple[Record, Book]]:
    record = make_contact(run, lock=None, only_controller=only_controller).installed_record()
    source, controller = _installed(record), run.fleet[record.controller]
    password = client_files.password_in((controller.read(client_files.SSSD_CONF) or b"").decode(errors="replace"))
    if not password and source.config.bind_password:
        source = own_source(run.spec, source)
        password = read_secret(source.config.bind_password, run.spec.access) if source.config.bind_password else ""
    with connect_any(controller, replace(source, password=password)) as ldap:
        yield record, Book(ldap, source)


def _local_accounts(session: Session) -> Accounts:
    return parse_accounts(session.must("cat", "/etc/passwd"), session.must("cat", "/etc/group"))


def hosts_in_reach(run: Run, record: Record) -> list[str]:
    """The file server first."""
    return sorted(record.hosts.keys() & run.fleet.sessions.keys(), key=lambda name: (name != record.file_server, name))


def _as_admin(spec: Spec, controller: Session, source: Source, ask_admin: AskAdmin | None) -> Source:
    require_same_kind(spec, source)
    if source.kind == "managed":
        if keys := server.read_keys(controller):
            return keys.as_admin(source)
        raise LabslurmError(f"{controller.name}: {server.KEYS} is missing", "Run `labslurm install`.")
    if ask_admin is None:
        raise LabslurmError("this works only with the managed directory", "Ask this directory's administrators.")
    if source.kind == "ldap":
        raise LabslurmError("labslurm only lists the people of an outside LDAP server", "Ask its administrators.")
    source = own_source(spec, source)
    if source.config.insecure_no_tls:
        raise LabslurmError("an administrator's password is never sent without TLS", "Turn off insecure_no_tls.")
    name, password = ask_admin()
    is_short = not set(name) & set("@\\=")
    return replace(source, bind_dn=f"{name}@{ad_domain(source.base)}" if is_short else name, password=password)


@contextmanager
def changing(run: Run, command: str, ask_admin: AskAdmin | None) -> Iterator["People"]:
    contact = make_contact(run, lock=command)
    record = contact.installed_record()
    source, controller = _installed(record), run.fleet[record.controller]
    local = run.fleet.each(hosts_in_reach(run, record), _local_accounts)
    source = _as_admin(run.spec, controller, source, ask_admin)
    with connect_any(controller, source) as ldap:
        kind = ManagedBook if source.kind == "managed" else AdBook
        people = People(run, record, kind(ldap, source), local, contact.hosts.keys())
        if people.away:
            run.report.warn(f"{fold(people.away)} cannot be reached, and may go by its cache for 90 minutes")
        yield people


def _groups_of(session: Session, user: str) -> list[str]:
    return session.run("id", "-Gnz", "--", user, timeout=60).stdout.split("\0")


@dataclass(frozen=True)
class People:
    run: Run
    record: Record
    book: WritableBook
    local: dict[str, Accounts]  # of the hosts in reach, the file server first
    inventory: Collection[str]

    @cached_property
    def ids(self) -> IdLedger:
        present = self.run.fleet.sessions.keys()
        others = (present & self.inventory) - self.local.keys()
        hosts = Hosts(self.record.controller, self.local, others, {*self.inventory, *self.record.hosts} - present)
        return IdLedger(self.run.fleet, hosts, self.book.ldap, self.book.source.kind == "managed", self.local.values())

    def _new_ids(self, count: int) -> Sequence[int | None]:
        return [None] * count if self.book.source.config.ids == "mapped" else self.ids.take(count)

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
                self.book.add_user(user, uid, undo)

    def _check_homes(self, users: Sequence[NewUser], old_home: OldHome) -> None:
        lines = []
        for user in users:
            found = {host: it for host, on in self.ids.homes.items() for it in on if it.path == f"/home/{user.name}"}
            for host, folder in found.items():
                if other := resident(self.run.fleet[host], folder):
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
                self.run.report.warn(f"{usual[user.name]} stays as it is, and the home of {user.name} is {home}")
                user = replace(user, home=home)
            yield user

    def _faults_of(self, user: NewUser) -> Iterator[str]:
        if fault := self._taken(user.name) or self.book.fault_of(user):
            yield fault
        yield from (f"the directory has no group {name}" for name in user.groups if not self.book.find_group(name))

    def _taken(self, name: str) -> str | None:
        if self.book.find_user(name) or self.book.find_group(name):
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
                self.run.report.warn(f"Not all that was added could be taken back: {error.cause}")
            raise

    def welcome(self, names: Sequence[str]) -> None:
        """Return once every host knows them, and has a home to which their files can be copied."""
        self.show(lambda session: session.run("getent", "passwd", "--", *names, timeout=120).ok)

        def make_homes(session: Session) -> None:
            script = 'for name; do mkhomedir_helper "$name" 0077 || failed=1; done; test -z "$failed"'
            if not session.run("sh", "-c", script, "sh", *names, timeout=300).ok:
                self.run.report.warn(f"{session.name}: not every home folder could be made")

        # One host first, in case they share /home.
        first, *others = self.local
        for hosts in ([first], others):
            self.run.fleet.each(hosts, make_homes)
        allowed = self.book.source.allowed
        session = self.run.fleet[first]
        if allowed and (outside := [name for name in names if not set(allowed) & set(_groups_of(session, name))]):
            self.run.report.warn(f"{', '.join(outside)} cannot log in until added to {' or '.join(allowed)}")

    def check_passwords_count(self, names: Sequence[str]) -> None:
        """For users who have no key."""

        def refused(session: Session) -> set[str]:
            return {name for name in names if not ssh_passwords.takes_password_of(name, session)}

        refusals = self.run.fleet.each(self.local, refused).values()
        if shut_out := [name for name in names if all(name in on_host for on_host in refusals)]:
            self.run.report.warn(
                f"{', '.join(shut_out)} cannot log in by SSH yet, with only a password, which no host takes. "
                + ssh_passwords.REMEDY
            )

    def add_keys(self, name: str, keys: Collection[str]) -> None:
        self.book.add_keys(name, keys)
        self.show(lambda _: True)

    def add_group(self, name: str) -> None:
        roster.refuse(list(filter(None, [roster.name_fault(name) or self._taken(name)])))
        self.book.add_group(name, self._new_ids(1)[0])
        self.show(lambda session: session.run("getent", "group", "--", name).ok)

    def set_members(self, group: str, names: Collection[str], wanted: bool) -> None:
        for name in names:
            self.book.user(name)
        for name in names:
            self.book.set_member(name, group, wanted)
        if not wanted:
            self._leave_local_copies(group, names)
        # AD does not list a primary group's members, and one may stay in a group by way of another.
        settled = [name for name in names if self.book.is_member(name, group) == wanted]
        for name in set(names) - set(settled):
            self.run.report.warn(f"{name} is still in {group}, as their primary group or through another group")
        self.show(partial(self._shows_members, group, settled, wanted))

    def _leave_local_copies(self, group: str, names: Collection[str]) -> None:
        """An imported group's local members would keep its gid on that host."""
        gid = self.book.group(group).number("gidNumber")

        def leave(session: Session) -> None:
            accounts = self.local[session.name]
            for name in accounts.members.get(group, frozenset()).intersection(names):
                if name not in accounts.users or accounts.users[name].gid != gid:
                    session.must("gpasswd", "--delete", name, "--", group)

        self.run.fleet.each([host for host, it in self.local.items() if gid and it.gids.get(group) == gid], leave)

    def _shows_members(self, group: str, names: Collection[str], wanted: bool, session: Session) -> bool:
        theirs = [name for name in names if name not in self.local[session.name].uids]
        return all((self.book.spelt(group) in _groups_of(session, name)) == wanted for name in theirs)

    def set_password(self, name: str, password: str) -> None:
        hosts = self.also_local(name)
        self.book.set_password(name, password)
        for host in hosts:
            changed = self.run.fleet[host].run("chpasswd", stdin=f"{name}:{password}\n")
            if not changed.ok:
                cause = f"{host}: the directory has the new password, but the local account {name} refuses it"
                raise LabslurmError(cause, "Choose another.", changed.last_lines())
        self.show(lambda _: True)

    def set_locked(self, name: str, locked: bool) -> None:
        if locked:
            self.refuse_own_account(name)
        hosts = self.also_local(name)
        self.book.set_locked(name, locked)
        # An expired account is refused by key too, which one with a locked password is not.
        self.run.fleet.each(hosts, lambda session: session.must("usermod", "-e", "1" if locked else "", "--", name))
        if self.book.source.kind == "managed":
            self.show(partial(self._shows_members, LOCKED, [name], locked))
        else:
            self.show(lambda session: session.run("id", "--", name).code is not None)

    def refuse_own_account(self, name: str) -> None:
        if any(self.run.fleet[host].user == self.book.spelt(name) for host in self.local):
            raise InputError(f"{name} is the account that labslurm logs in with", "Connect as another, with --user.")

    def also_local(self, name: str) -> list[str]:
        """The hosts where an imported user keeps a local account, which wins there."""
        uid = self.book.user(name).number("uidNumber")
        if self.away and self.book.source.kind == "managed":
            self.run.report.warn(f"If {name} has a local account on {fold(self.away)}, run this again when it is back")
        return [host for host, accounts in self.local.items() if uid and accounts.uids.get(name) == uid]

    def show(self, shows: Callable[[Session], bool]) -> None:
        """Refresh each host's cache until it shows the change."""

        def catch_up(session: Session) -> bool:
            def fresh() -> bool:
                session.run("sss_cache", "--everything")
                return shows(session)

            return bool(poll(fresh, SHOW_SECONDS, 3))

        with self.run.report.phase("Refreshing the hosts"):
            results = self.run.fleet.each(self.local, catch_up)
        if behind := [host for host, shown in results.items() if not shown]:
            cause = f"the directory has the change, but {fold(behind)} does not show it"
            raise LabslurmError(cause, "Run `labslurm doctor`.")
