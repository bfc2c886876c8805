"""Who may use the site: whoever this host's sshd would give a shell for their password."""

import grp
import hashlib
import json
import os
import pwd
import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path

from labslurm.onhost.sshd_settings import password_suffices
from labslurm.web.commands import PATH

_NAME = re.compile(r"\w[\w.@-]{0,63}", re.ASCII)
_NO_SHELLS = ("nologin", "false", "true", "sync", "git-shell", "rssh", "scponly", "sftp-server")


def account_of(name: str) -> pwd.struct_passwd | None:
    """A directory may know one account by several spellings: go on with the name that is in the answer."""
    try:
        account = pwd.getpwnam(name) if _NAME.fullmatch(name) else None
    except KeyError:
        return None
    if account is None or account.pw_uid == 0 or not _NAME.fullmatch(account.pw_name):
        return None
    shell = account.pw_shell or "/bin/sh"
    return account if Path(shell).name not in _NO_SHELLS and os.access(shell, os.X_OK) else None


def groups_of(name: str) -> set[str]:
    names = set()
    for gid in os.getgrouplist(name, pwd.getpwnam(name).pw_gid):
        try:
            names.add(grp.getgrgid(gid).gr_name)
        except KeyError:
            continue
    return names


def takes_only_keys(name: str, address: str) -> bool:
    """Also for a name that nobody has, so that the answer does not tell who exists."""
    settings = _sshd_settings(name, address) if _NAME.fullmatch(name) else ""
    return bool(settings) and not _takes_password(settings)


def admit(name: str, address: str, password: str | None = None, *, always_take_passwords: bool) -> str:
    """The mark of their password, or nothing if they are refused. Without a password, for a session that goes on."""
    account = account_of(name)
    if account is None or account.pw_name != name or password == "" or "\0" in (password or ""):
        return ""
    settings = _sshd_settings(name, address)
    is_in = (
        (always_take_passwords or _takes_password(settings))
        and _pam_admits(name, address, password)
        and sshd_admits(settings, name, groups_of(name), address)
    )
    return _password_mark(account) if is_in else ""


def _password_mark(account: pwd.struct_passwd) -> str:
    """It changes with a local password or one in the managed directory, and for a namesake with another uid."""
    hashed = _output("getent", "shadow", account.pw_name).split(":")[1:2]
    changed = _output(sys.executable, "-I", str(Path(__file__).with_name("ask_sssd.py")), account.pw_name)
    return hashlib.sha256(repr((account.pw_uid, hashed, changed)).encode()).hexdigest()[:32]


def _pam_admits(name: str, address: str, password: str | None) -> bool:
    """sshd's own stack, which has allow_groups, locked and expired accounts, pam_access and /etc/nologin."""
    command = [sys.executable, "-I", str(Path(__file__).with_name("ask_pam.py"))]
    question = json.dumps([name, address, password]).encode()
    try:
        return subprocess.run(command, input=question, capture_output=True, timeout=60).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def _sshd_settings(name: str, address: str) -> str:
    # An sshd that starts from a socket makes this folder only at the first login, and -T wants it.
    Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    return _output("sshd", "-T", "-C", f"user={name},host={address},addr={address}")


def _takes_password(settings: str) -> bool:
    return password_suffices({key: value for key, _, value in (it.partition(" ") for it in settings.splitlines())})


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, env={"PATH": PATH}, capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def sshd_admits(settings: str, name: str, groups: Collection[str], address: str) -> bool:
    """`settings` are what `sshd -T` prints for this user and address. Without any, nobody is admitted."""
    values: dict[str, list[str]] = {}
    for line in settings.splitlines():
        key, _, value = line.partition(" ")
        values.setdefault(key.lower(), []).append(value)

    def is_user(pattern: str) -> bool:
        user, at, hosts = pattern.rpartition("@")
        return _matches(name, user) and _is_among(address, hosts.split(",")) if at else _matches(name, pattern)

    def is_group(pattern: str) -> bool:
        return any(_matches(group, pattern) for group in groups)

    for kind, names_them in (("users", is_user), ("groups", is_group)):
        allowed = values.get(f"allow{kind}")
        if any(map(names_them, values.get(f"deny{kind}", ()))) or (allowed and not any(map(names_them, allowed))):
            return False
    is_confined = any(values.get(key, ["none"]) != ["none"] for key in ("forcecommand", "chrootdirectory"))
    # One password cannot stand for two factors.
    ways = " ".join(values.get("authenticationmethods", ["any"])).split()
    needs_two = all("," in way for way in ways)
    return bool(values) and not is_confined and not needs_two and values.get("refuseconnection") != ["yes"]


def _matches(text: str, pattern: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), text))


def _is_among(address: str, patterns: Sequence[str]) -> bool:
    def fits(pattern: str) -> bool:
        try:
            return ip_address(address) in ip_network(pattern)
        except ValueError:
            return _matches(address, pattern)

    return any(map(fits, patterns)) and not any(fits(it[1:]) for it in patterns if it.startswith("!"))
