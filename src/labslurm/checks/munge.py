"""Whether munge works on each host, and between hosts."""

import shlex
import stat
from collections.abc import Iterator, Mapping

from labslurm.catalog.paths import MUNGE_KEY
from labslurm.checks.finding import Finding
from labslurm.facts.output import Output
from labslurm.facts.vitals import Vitals

# The bits that munged refuses on each path, and the mode to give it.
ACCESS = {
    "/etc/munge": (0o022, "0700"),
    MUNGE_KEY: (0o066, "0400"),
    "/var/lib/munge": (0o022, "0711"),
    "/var/log/munge": (0o022, "0700"),
}
# munged also checks every folder above these. It lets a group write above its log, as Ubuntu's syslog does.
FOLDERS = {
    "/etc/munge": ("key", 0o022),
    "/run/munge": ("socket", 0o022),
    "/var/lib/munge": ("random seed", 0o022),
    "/var/log/munge": ("log", 0o002),
}
# unmunge's exit codes.
INVALID, _OUT_OF_TIME = 14, (15, 16)


def check_munged(name: str, host: Vitals, install: str | None) -> Iterator[Finding]:
    """`install` is the remedy where the cluster is labslurm's."""
    daemon = host.daemons["munge"]
    if daemon.exists and MUNGE_KEY not in host.munge_access:
        remedy = install or f"Copy {MUNGE_KEY} from the controller, then run `systemctl restart munge`."
        yield Finding("munge-key-missing", (name,), f"it has no {MUNGE_KEY}", remedy)
    for path, access in host.munge_access.items():
        refused, mode = ACCESS[path]
        unowned = access.owner != "munge" and (path == MUNGE_KEY or access.owner != "root" or not daemon.running)
        if access.mode & refused or unowned:
            remedy = f"Run `chown munge: {path} && chmod {mode} {path} && systemctl restart munge`."
            yield Finding(
                "munge-permissions",
                (name,),
                f"munged {'will not start again' if daemon.running else 'does not start'} with this access to {path}",
                install if install and (not daemon.running or path.startswith("/etc/munge")) else remedy,
                (f"owner {access.owner}, mode {access.mode:04o}; it should be munge, {mode}",),
            )
    if daemon.exists:
        yield from _check_parents(name, host)
    if daemon.running and not host.credential.ok:
        cause = "munged runs, but gives an ordinary user no credential"
        remedy = install or "Run `systemctl restart munge`."
        yield Finding("munge-unusable", (name,), cause, remedy, host.credential.last_lines(1))


def _check_parents(name: str, host: Vitals) -> Iterator[Finding]:
    """These folders are not labslurm's, so an install leaves them as they are."""
    told = set(ACCESS)
    for folder, (what, refused) in FOLDERS.items():
        for path, access in host.munge_parents.get(folder, {}).items():
            fixes = [] if access.owner in ("root", "munge") else [f"chown {'munge' if path == folder else 'root'}"]
            if not access.mode & stat.S_ISVTX and access.mode & refused:
                fixes.append("chmod go-w" if refused & stat.S_IWGRP else "chmod o-w")
            if fixes and path not in told:
                told.add(path)
                starts = "will not start again" if host.daemons["munge"].running else "does not start"
                commands = " && ".join(f"{fix} {shlex.quote(path)}" for fix in fixes)
                yield Finding(
                    "munge-permissions",
                    (name,),
                    f"munged {starts}, because others can write to {path}, on the way to its {what}",
                    f"Run `{commands} && systemctl restart munge`.",
                    (f"owner {access.owner}, mode {access.mode:04o}",),
                )


def check_credentials(answers: Mapping[str, Mapping[str, Output]], install: str | None) -> Iterator[Finding]:
    """`answers` has what each host made of a host's credential, the controller's first. The fewer are the odd ones."""
    if not answers:
        return
    maker = max(answers, key=lambda name: sum(answer.ok for answer in answers[name].values()))
    for name, answer in answers[maker].items():
        evidence = (f"a credential from {maker}: {' '.join(answer.last_lines(1))}",)
        if answer.code == INVALID:
            remedy = install or f"Copy {MUNGE_KEY} from {maker}, then run `systemctl restart munge`."
            yield Finding("munge-key", (name,), "its munged holds another key than the others'", remedy, evidence)
        elif answer.code in _OUT_OF_TIME:
            cause = "munge refuses its credentials, because its clock differs from the others'"
            yield Finding("munge-time", (name,), cause, "Set its clock to that of the other hosts.", evidence)
        elif not answer.ok:
            cause = "its munged refuses the others' credentials"
            yield Finding("munge-refuses", (name,), cause, "See /var/log/munge/munged.log there.", evidence)
