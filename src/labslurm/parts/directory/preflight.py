"""Asking the directory, by way of the hosts, whether sssd would work there."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from labslurm.checks.finding import Finding
from labslurm.parts.directory.ldap import DirectoryError, Entry, Ldap, connect, equals
from labslurm.parts.directory.local_accounts import Ids
from labslurm.parts.directory.source import Source
from labslurm.remote.session import Session

EXPIRY_WARNING_DAYS = 30
IN_CHAIN = "memberOf:1.2.840.113556.1.4.1941:"
_PER_SEARCH = 100


@dataclass
class Answer:
    findings: list[Finding] = field(default_factory=list)
    learned: dict[str, str] | None = None  # None if no server could be read
    # The directory's users who share a name or uid with a local account.
    namesakes: dict[str, int | None] = field(default_factory=dict)


def consult(session: Session, source: Source, local_uids: Ids) -> Answer:
    answer, silent = Answer(), list[Finding]()
    for uri in source.uris:
        try:
            with connect(session, source, uri) as ldap:
                answer.findings += _check_expiry(session.name, ldap)
                if answer.learned is None:
                    _check_base(ldap, source)
                    learned = _learn(ldap, source, _allowed_groups(ldap, source))
                    answer.learned, answer.namesakes = learned, _namesakes(ldap, source, local_uids)
        except DirectoryError as error:
            finding = Finding.from_error(f"directory-{error.kind}", session.name, error)
            (silent if error.kind == "unreachable" else answer.findings).append(finding)
            if error.kind == "bind":
                break  # Each further try counts towards the account's lock-out.
    none_answers = len(silent) == len(source.uris)
    answer.findings += [finding if none_answers else finding.as_warning() for finding in silent]
    return answer


def _check_expiry(host: str, ldap: Ldap) -> Iterator[Finding]:
    if ldap.certificate_expires and ldap.certificate_expires < time.time() + EXPIRY_WARNING_DAYS * 86400:
        day = time.strftime("%Y-%m-%d", time.gmtime(ldap.certificate_expires))
        cause = f"the certificate of {ldap.uri} expires on {day}"
        yield Finding("directory-expiring", (host,), cause, "Have it renewed before then.", severity="warning")


def _check_base(ldap: Ldap, source: Source) -> None:
    if not ldap.exists(source.base):
        raise DirectoryError(
            "base",
            f"{ldap.uri} has no base {source.base}, or hides it from {source.bind_dn or 'anonymous readers'}",
            "Correct directory.base." if source.bind_dn else "Correct directory.base, or give a bind_dn.",
            [f"It serves {name}" for name in ldap.naming_contexts()],
        )


def _allowed_groups(ldap: Ldap, source: Source) -> list[Entry]:
    groups = []
    wanted = ("objectSid", "gidNumber", source.group_name)
    for name in source.config.allow_groups:
        found = ldap.search(f"(&{source.is_group}{equals(source.group_name, name)})", *wanted)
        spellings = [spelling for entry in found for spelling in entry.all(source.group_name)]
        if not found or (source.kind != "ad" and name not in spellings):
            raise DirectoryError(
                "group",
                f"the allowed group {name} does not exist under {source.base}",
                f"Write it as {spellings[0]}." if spellings else "Correct directory.allow_groups.",
            )
        if source.config.ids != "mapped" and found[0].number("gidNumber") is None:
            remedy = "Have it given one." + (" Or set `ids: mapped`." if source.kind == "ad" else "")
            raise DirectoryError("group", f"the allowed group {name} has no gidNumber", remedy)
        groups.append(found[0])
    return groups


def members_filter(groups: Collection[Entry]) -> str:
    """AD's users in these groups: directly, through other groups, or as their primary group, which memberOf omits."""
    rids = [int.from_bytes(group.raw["objectsid"][0][-4:], "little") for group in groups]
    tests = [*(equals(IN_CHAIN, group.dn) for group in groups), *(equals("primaryGroupID", rid) for rid in rids)]
    return f"(|{''.join(tests)})"


def _learn(ldap: Ldap, source: Source, groups: list[Entry]) -> dict[str, str]:
    if source.kind == "ad":
        return {"ldap_access_filter": members_filter(groups)} if groups else {}
    among = source.is_group + (equals(source.group_name, *source.allowed) if groups else "")
    for attribute in ("member", "uniqueMember") if source.kind == "ldap" else ():
        if ldap.search(f"(&{among}({attribute}=*))", most=1):
            return {"ldap_schema": "rfc2307bis", "ldap_group_member": attribute}
    return {}


def _namesakes(ldap: Ldap, source: Source, local_uids: Ids) -> dict[str, int | None]:
    accounts = sorted({account for on_host in local_uids.values() for account in on_host.items()})
    mapped, found = source.config.ids == "mapped", {}
    for at in range(0, len(accounts), _PER_SEARCH):
        names, uids = zip(*accounts[at : at + _PER_SEARCH], strict=True)
        alike = equals(source.user_name, *names) + ("" if mapped else equals("uidNumber", *uids))
        for entry in ldap.search(f"(&{source.is_user}(|{alike}))", source.user_name, "uidNumber"):
            name = entry.one(source.user_name)
            found[name.lower() if source.kind == "ad" else name] = None if mapped else entry.number("uidNumber")
    return found
