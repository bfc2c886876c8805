"""Asking the directory, by way of the hosts, whether sssd would work there."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from labslurm.checks.finding import Finding
from labslurm.cluster.owners import Namesakes
from labslurm.facts.accounts import Accounts
from labslurm.features.directory.ldap import DirectoryError, Entry, Ldap, connect, equals
from labslurm.features.directory.namesakes import find_namesakes
from labslurm.features.directory.source import Source
from labslurm.transport.session import Session

EXPIRY_WARNING_DAYS = 30
IN_CHAIN = "memberOf:1.2.840.113556.1.4.1941:"


@dataclass
class Answer:
    findings: list[Finding] = field(default_factory=list)
    learned: dict[str, str] | None = None  # None if no server could be read
    namesakes: Namesakes = field(default_factory=dict)


def consult(session: Session, source: Source, local_uids: Mapping[str, Accounts]) -> Answer:
    answer, silent = Answer(), list[Finding]()
    for uri in source.uris:
        try:
            with connect(session, source, uri) as ldap:
                answer.findings += _check_expiry(session.name, ldap)
                if answer.learned is None:
                    _check_base(ldap, source)
                    learned = _learn(ldap, source, _allowed_groups(ldap, source))
                    answer.learned, answer.namesakes = learned, find_namesakes(ldap, source, local_uids.values())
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
