"""sssd on one host: what is there, the role that sets it up, and whether it works."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from labslurm.checks.finding import Finding
from labslurm.engine import sshd
from labslurm.errors import LabslurmError
from labslurm.facts.host import HostFacts
from labslurm.features.directory import client_files as files
from labslurm.features.directory.source import Source
from labslurm.plan.tasks import Task
from labslurm.polling import poll
from labslurm.transport.session import Session

ROLE = "sssd_client"
# Each of these changes PAM or nsswitch.conf as it is installed, or brings one that does. The role installs them,
# under the guard.
GUARDED_PACKAGES = ("sssd-ldap", "sssd-tools", "libnss-sss", "libpam-sss")
# They bring pam_pwquality, which refuses every new password, also of a local account, without cracklib's dictionary.
PACKAGES = ("ca-certificates", "cracklib-runtime")
OFF = {"sssd_client_enabled": False}
_HOME_PROFILE = "/usr/share/pam-configs/labslurm-mkhomedir"
_HOME_ASKER = "/usr/local/libexec/labslurm/ask-for-home"
_STACKS = ("auth", "account", "password", "session", "session-noninteractive")
_NSSWITCH = "/etc/nsswitch.conf"
# Not /var/lib/pam/seen: the packages stay after an undo, and the next pam-auth-update turns on what it has not seen.
GUARDED = (
    *(files.SSSD_CONF, files.CA_FILE, files.SSHD_DROP_IN, _HOME_PROFILE, _HOME_ASKER, _NSSWITCH),
    *(f"/etc/pam.d/common-{stack}" for stack in _STACKS),
    *(f"/var/lib/pam/{name}" for name in _STACKS),
)
_PAM_NEEDS = {"auth": "pam_sss.so", "account": "pam_sss.so", "session": "pam_mkhomedir.so"}
_PAM_FILES = {f"/etc/pam.d/common-{stack}": module for stack, module in _PAM_NEEDS.items()}
_SSHD_CONFIG = "/etc/ssh/sshd_config"
_LOOKUP_SECONDS = 45


@dataclass(frozen=True)
class Seen:
    conf: str = field(repr=False)
    private: bool
    foreign: bool  # It has an sssd set-up that labslurm did not write.
    ca: str
    pam_complete: bool
    includes_drop_ins: bool
    sshd: dict[str, str]
    drop_in: str
    nss_complete: bool


def _texts(session: Session, *names: str) -> tuple[dict[str, str], str | None]:
    """The files, and the owner and mode of sssd.conf."""
    raw = session.call("observe", stamps="/nonexistent", paths=[files.SSSD_CONF], texts=names, units=[])
    access = raw["fingerprints"].get(files.SSSD_CONF, {}).get("access")
    return {path: text or "" for path, text in raw["texts"].items()}, access


def _pam_complete(texts: dict[str, str]) -> bool:
    return all(re.search(rf"^[^#\n]*{module}", texts[path], re.MULTILINE) for path, module in _PAM_FILES.items())


def _nss_complete(nsswitch: str) -> bool:
    return all(re.search(rf"(?m)^{table}:[^#\n]*\bsss\b", nsswitch) for table in ("passwd", "group"))


def gather(session: Session, facts: HostFacts) -> Seen:
    ours = (files.SSSD_CONF, files.CA_FILE, files.SSHD_DROP_IN)
    texts, access = _texts(session, *ours, _SSHD_CONFIG, _NSSWITCH, *_PAM_FILES)
    conf = texts[files.SSSD_CONF]
    foreign = bool(conf.strip()) and not conf.startswith(files.HEADER)
    if not conf and "sssd-common" in facts.packages:
        foreign = session.run("grep", "-rqs", "--include=*.conf", r"^\[domain/", "/etc/sssd/conf.d").ok
    include = re.search(r"(?im)^\s*Include\s.*sshd_config\.d/\*", texts[_SSHD_CONFIG])
    # sssd 2.10 makes the file readable for its own group as it starts.
    private = bool(access and re.fullmatch(r"\d+:\d+:6[04]0", access))
    return Seen(
        conf,
        private,
        foreign,
        ca=texts[files.CA_FILE],
        pam_complete=_pam_complete(texts),
        includes_drop_ins=bool(include),
        sshd=sshd.effective_settings(session),
        drop_in=texts[files.SSHD_DROP_IN],
        nss_complete=_nss_complete(texts[_NSSWITCH]),
    )


def missing_packages(facts: HostFacts) -> list[str]:
    return [name for name in GUARDED_PACKAGES if name not in facts.packages]


def download_packages(session: Session) -> None:
    """Before the guard's timer starts, which a slow mirror would use up. The role reports what fails here."""
    apt = ("apt-get", "-qq", "-oDPkg::Lock::Timeout=180", "-oAcquire::Retries=2")
    download = (*apt, "install", "--yes", "--download-only", "--no-install-recommends", *GUARDED_PACKAGES)
    if not session.run(*download, timeout=1800).ok:
        session.run(*apt, "update", timeout=600)
        session.run(*download, timeout=1800)


def is_current(seen: Seen, source: Source) -> bool:
    return seen.conf == files.sssd_conf(source) and seen.ca == source.ca


def agrees(seen: Seen, source: Source) -> bool:
    """Whether the host gives its password to those servers, and trusts the same CA."""
    theirs = replace(source, password=files.password_in(seen.conf))
    return files.sends_password_as(seen.conf, theirs) and seen.ca == source.ca


def check_host(host: str, seen: Seen, source: Source) -> Iterator[Finding]:
    if seen.foreign and source.kind == "managed":
        cause = "it has an sssd set-up of its own, so it would not know the managed directory's users"
        yield Finding("sssd-foreign", (host,), cause, "Use that directory on all hosts, or move its sssd.conf away.")
    elif seen.foreign:
        cause = "its own sssd set-up is left as it is and used, so allow_groups does not apply there"
        remedy = "To have labslurm write it, move /etc/sssd/sssd.conf away."
        yield Finding("sssd-foreign", (host,), cause, remedy, severity="warning")
    else:
        yield from sshd.check_uses_pam(host, seen.sshd)
        if seen.sshd and not seen.includes_drop_ins:
            remedy = f"Put `Include /etc/ssh/sshd_config.d/*.conf` at the top of {_SSHD_CONFIG}."
            yield Finding("sshd-no-include", (host,), "its sshd reads no drop-in files", remedy)
        if {"allowusers", "allowgroups"} & seen.sshd.keys() and seen.sshd.get("allowgroups") not in source.allowed:
            cause = "its sshd has AllowUsers or AllowGroups, which keeps out the directory's users unless it names them"
            yield Finding("sshd-allow-list", (host,), cause, "Add the allowed groups there.", severity="warning")


def task(host: str, seen: Seen, source: Source, facts: HostFacts) -> Task:
    """sssd.conf holds a password, so it is compared here and is in no stamp or diff."""
    faults = {
        "installs sssd": bool(missing_packages(facts)),
        "writes sssd.conf": not (is_current(seen, source) and seen.private),
        "adds sssd to PAM": not seen.pam_complete,
        "adds sssd to nsswitch.conf": not seen.nss_complete,
    }
    drop_in = files.sshd_drop_in(source, facts.accounts.uids)
    return Task(
        host,
        ROLE,
        {"sssd_client_ca": source.ca, "sssd_client_sshd_settings": drop_in},
        files={files.SSHD_DROP_IN: drop_in},
        watched=(_HOME_PROFILE, _HOME_ASKER),
        enables=("sssd",),
        installs=GUARDED_PACKAGES,
        service="sssd",
        fault=", ".join(text for text, found in faults.items() if found) or None,
        stage="own",
        needs_test=True,
    )


def require_working(session: Session, source: Source, must_be_online: bool) -> None:
    complaints = [
        line
        for line in session.run("sssctl", "config-check").stdout.splitlines()
        if line.startswith("[rule/") and files.NO_TLS not in line
    ]
    if complaints:
        raise LabslurmError(f"{session.name}: sssd rejects its settings", "Correct directory.sssd.", complaints)
    if not _pam_complete(_texts(session, *_PAM_FILES)[0]):
        raise LabslurmError(
            f"{session.name}: pam-auth-update leaves /etc/pam.d/common-* alone, as they were edited by hand",
            "Add pam_sss.so and pam_mkhomedir.so to them yourself, or run `pam-auth-update --force`.",
        )

    def resolves() -> bool:
        return session.run("getent", "group", "--", *source.allowed, timeout=60).ok

    if must_be_online and source.allowed and not poll(resolves, _LOOKUP_SECONDS):
        raise LabslurmError(
            f"{session.name}: sssd does not find the allowed groups",
            "Check directory.sssd, that /etc/nsswitch.conf names sss, and the logs in /var/log/sssd there.",
        )


def packages_to_purge(session: Session) -> tuple[str, ...]:
    """Only their removal takes sss out of nsswitch.conf in a way that a later sssd set-up undoes."""
    if session.run("grep", "-rqs", r"^\[domain/", "/etc/sssd").ok:
        return ()
    sssd = ("sssd-ldap", "sssd-tools", "sssd-common", "sssd-krb5-common", "sssd-dbus", "python3-sss")
    # It came with libpam-sss, unless somebody asked for it by name.
    brought = session.run("apt-mark", "showauto", "libpam-pwquality").stdout.split()
    return (*sssd, "libnss-sss", "libpam-sss", *brought)
