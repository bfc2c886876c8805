"""Talking to a directory server by way of a host. The only module that knows ldap3."""

import socket
import ssl
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from labslurm.errors import LabslurmError
from labslurm.features.directory.source import SYSTEM_CAS, Source
from labslurm.transport.session import Session
from labslurm.transport.tunnel import tunnel

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import ldap3
    from ldap3.core.exceptions import LDAPException
    from ldap3.utils.conv import escape_filter_chars
    from ldap3.utils.dn import escape_rdn

SIZE_LIMIT, NO_ACCESS = 4, 50
_START_TLS = "1.3.6.1.4.1.1466.20037"
_PAGING = "1.2.840.113556.1.4.319"
_CHANGES = {"add": ldap3.MODIFY_ADD, "delete": ldap3.MODIFY_DELETE, "replace": ldap3.MODIFY_REPLACE}
# OpenSSL's verification codes.
_OUT_OF_DATE, _OTHER_NAME = (9, 10), (62, 64)
Values = Sequence[str | bytes]


class DirectoryError(LabslurmError):
    """`kind` tells the causes apart, and `code` is the server's result code if it answered."""

    def __init__(self, kind: str, cause: str, remedy: str, evidence: Sequence[str] = (), code: int = 0) -> None:
        super().__init__(cause, remedy, evidence)
        self.kind, self.code = kind, code


@dataclass(frozen=True)
class Entry:
    dn: str
    raw: Mapping[str, Sequence[bytes]]  # by attribute, in lower case

    def all(self, attribute: str) -> list[str]:
        return [value.decode(errors="replace") for value in self.raw.get(attribute.lower(), ())]

    def one(self, attribute: str) -> str:
        return next(iter(self.all(attribute)), "")

    def number(self, attribute: str) -> int | None:
        return int(self.one(attribute)) if self.one(attribute).isdecimal() else None


def equals(attribute: str, *values: object) -> str:
    """A filter for entries that have any of the values."""
    tests = "".join(f"({attribute}={escape_filter_chars(str(value))})" for value in values)
    return tests if len(values) == 1 else f"(|{tests})"


def child(attribute: str, value: str, parent: str) -> str:
    return f"{attribute}={escape_rdn(value)},{parent}"


class Ldap:
    def __init__(self, uri: str, base: str, stream: socket.socket) -> None:
        self.uri, self.base = uri, base
        self.certificate_expires: float | None = None
        # ldap3 would look the name up and connect from this machine, so it gets a placeholder and an open stream.
        server = ldap3.Server("127.0.0.1", get_info=ldap3.NONE)
        self._link = ldap3.Connection(server, check_names=False, auto_referrals=False, auto_escape=False)
        self._link.socket, self._link.closed, self._link.listening = stream, False, True
        self._link.strategy._outstanding = {}

    def encrypt(self, trusted: str | None) -> None:
        """None trusts this machine's CAs."""
        if self.uri.startswith("ldap:"):
            self._call("extended", _START_TLS)
            if self._link.result["result"]:
                raise DirectoryError(
                    "no-tls", f"{self.uri} does not offer StartTLS", "Use ldaps://, or turn on TLS on the server."
                )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            if trusted is None:
                context.load_default_certs()
            elif trusted:
                context.load_verify_locations(cadata=trusted)
            self._link.socket = context.wrap_socket(self._link.socket, server_hostname=urlsplit(self.uri).hostname)
        except ssl.SSLCertVerificationError as error:
            raise _bad_certificate(self.uri, error) from None
        except OSError as error:
            remedy = "ldaps:// is for the TLS port (636), and ldap:// for StartTLS (389)."
            raise DirectoryError("no-tls", f"{self.uri} does not speak TLS", remedy, [str(error)]) from None
        self.certificate_expires = ssl.cert_time_to_seconds(self._link.socket.getpeercert()["notAfter"])

    def bind(self, name: str, password: str) -> None:
        # As bytes, or ldap3 would normalise the password, which sssd does not.
        self._link.user, self._link.password, self._link.authentication = name, password.encode(), ldap3.SIMPLE
        self._call("bind", read_server_info=False)
        if self._link.result["result"]:
            cause = f"{self.uri} refuses the bind as {name}: wrong password, or no such account"
            if self._link.result["description"] != "invalidCredentials":
                cause = f"{self.uri} refuses the bind as {name}"
            raise DirectoryError("bind", cause, "Check the account's name and its password.", [self._answer()])

    def exists(self, dn: str) -> bool:
        self._call("search", dn, "(objectClass=*)", ldap3.BASE, attributes=["1.1"])
        return bool(self._entries())

    def naming_contexts(self) -> list[str]:
        self._call("search", "", "(objectClass=*)", ldap3.BASE, attributes=["namingContexts"])
        return [name for entry in self._entries() for name in entry.all("namingContexts")]

    def search(self, test: str, *attributes: str, most: int = 0) -> list[Entry]:
        entries, cookie = [], None
        while True:
            paging = {"size_limit": most} if most else {"paged_size": 500, "paged_cookie": cookie}
            self._call("search", self.base, test, attributes=list(attributes or ["1.1"]), **paging)
            if not (most and self._link.result["result"] == SIZE_LIMIT):
                self._require("a search")
            entries += self._entries()
            cookie = self._link.result.get("controls", {}).get(_PAGING, {}).get("value", {}).get("cookie")
            if not cookie:
                return entries

    def add(self, dn: str, attributes: Mapping[str, Values]) -> None:
        self._call("add", dn, attributes={name: list(values) for name, values in attributes.items() if values})
        self._require(f"to add {dn}")

    def change(self, dn: str, how: Literal["add", "delete", "replace"], attribute: str, values: Values) -> None:
        self._call("modify", dn, {attribute: [(_CHANGES[how], list(values))]})
        self._require(f"to change {dn}")

    def delete(self, dn: str) -> None:
        self._call("delete", dn)
        self._require(f"to delete {dn}")

    def set_password(self, dn: str, password: str) -> None:
        """Have the server hash it."""
        with self._connected():
            self._link.extend.standard.modify_password(dn, new_password=password.encode())
        self._require(f"the password of {dn}")

    def close(self) -> None:
        self._link.socket.close()

    def _call(self, operation: str, *arguments: Any, **options: Any) -> None:
        with self._connected():
            getattr(self._link, operation)(*arguments, **options)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (LDAPException, OSError) as error:
            remedy = "Check that it is an LDAP server, and that its port fits ldap:// or ldaps://."
            raise DirectoryError("unreachable", f"{self.uri} does not answer", remedy, [str(error)]) from None

    def _entries(self) -> list[Entry]:
        return [
            Entry(item["dn"], {name.lower(): values or () for name, values in item["raw_attributes"].items()})
            for item in self._link.response or ()
            if item["type"] == "searchResEntry"
        ]

    def _answer(self) -> str:
        result = self._link.result
        return ": ".join(filter(None, (result["description"], result["message"].strip("\0\n "))))

    def _require(self, what: str) -> None:
        if code := self._link.result["result"]:
            remedy = "Use an account that may do this." if code == NO_ACCESS else "The line above is its reason."
            raise DirectoryError("refused", f"{self.uri} refuses {what}", remedy, [self._answer()], code)


def _bad_certificate(uri: str, error: ssl.SSLCertVerificationError) -> DirectoryError:
    if error.verify_code in _OUT_OF_DATE:
        kind, fault, remedy = "expired", "has expired or is not valid yet", "Have it renewed."
    elif error.verify_code in _OTHER_NAME:
        kind, fault, remedy = "wrong-name", "is for another name", "Put the certificate's name in directory.uri."
    else:
        kind, fault, remedy = "unknown-ca", "is signed by an unknown CA", "Give that CA as directory.ca_cert."
    return DirectoryError(kind, f"the certificate of {uri} {fault}", remedy, [error.verify_message])


def _usual_cas(session: Session, source: Source) -> str | None:
    return (session.read(SYSTEM_CAS) or b"").decode("ascii", "ignore") if source.trusts_host else None


@contextmanager
def connect(session: Session, source: Source, uri: str) -> Iterator[Ldap]:
    """Connect and bind as sssd on that host would."""
    parts = urlsplit(uri)
    port = parts.port or (636 if parts.scheme == "ldaps" else 389)
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(tunnel(session, parts.hostname or "", port))
        except OSError as error:
            remedy = "Check directory.uri, that the server runs, and the firewalls between."
            if source.kind == "managed":
                remedy = "Run `labslurm install`, which starts it. If it runs, check the firewalls between."
            raise DirectoryError("unreachable", f"{uri} is unreachable", remedy, [str(error)]) from None
        ldap = Ldap(uri, source.base, stream)
        stack.callback(ldap.close)
        if not source.config.insecure_no_tls:
            ldap.encrypt(source.ca or _usual_cas(session, source))
        if source.bind_dn:
            ldap.bind(source.bind_dn, source.password)
        yield ldap


@contextmanager
def connect_any(session: Session, source: Source) -> Iterator[Ldap]:
    """The first server that answers."""
    with ExitStack() as stack:
        for uri in source.uris:
            try:
                ldap = stack.enter_context(connect(session, source, uri))
                break
            except DirectoryError as error:
                if error.kind != "unreachable" or uri == source.uris[-1]:
                    raise
        yield ldap
