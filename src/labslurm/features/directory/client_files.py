"""sssd.conf and sshd's drop-in."""

import base64
import hashlib
import re
import struct
from collections.abc import Iterable

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from labslurm.features.directory.source import LOCKED, LOCKOUT_MINUTES, MOST_GUESSES, SYSTEM_CAS, Source

SSSD_CONF = "/etc/sssd/sssd.conf"
CA_FILE = "/etc/sssd/labslurm-ca.pem"
SSHD_DROP_IN = "/etc/ssh/sshd_config.d/labslurm.conf"
HEADER = "# Written by labslurm from `directory:` in labslurm.yml. Changes made here are overwritten."
NO_TLS = "ldap_auth_disable_tls_never_use_in_production"
PASSWORDS_ON = "PasswordAuthentication yes"
# The web site ends a session when this changes.
_PASSWORD_CHANGED = "passwordChanged"
_END = b"\0\1\2\3"


def obfuscate(password: str) -> str:
    """The format of sss_obfuscate, in which spaces and line breaks survive sssd's parser. It hides nothing."""
    seed = hashlib.sha384(password.encode()).digest()
    plain = password.encode() + b"\0"
    padding = 16 - len(plain) % 16
    cipher = Cipher(algorithms.AES(seed[:32]), modes.CBC(seed[32:])).encryptor()
    hidden = cipher.update(plain + bytes([padding]) * padding) + cipher.finalize()
    return base64.b64encode(struct.pack("<HH", 0, len(hidden)) + seed + hidden + _END).decode()


def password_in(sssd_conf: str) -> str:
    """The bind password in an sssd.conf of ours. Empty if it has none, or was edited beyond reading."""
    found = re.search(r"^ldap_default_authtok = (\S+)$", sssd_conf, re.MULTILINE)
    try:
        packed = base64.b64decode(found[1] if found and sssd_conf.startswith(HEADER) else "")
        cipher = Cipher(algorithms.AES(packed[4:36]), modes.CBC(packed[36:52])).decryptor()
        return (cipher.update(packed[52 : -len(_END)]) + cipher.finalize()).partition(b"\0")[0].decode()
    except ValueError:
        return ""


def domain_name(source: Source) -> str:
    """sssd keeps a cache for each name, so another directory or another way to ids never meets stale entries."""
    mapping = sorted((key, value) for key, value in source.config.sssd.items() if key.startswith("ldap_idmap"))
    identity = repr((source.base.lower(), source.config.ids, mapping))
    return f"{source.kind}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"


def sssd_conf(source: Source) -> str:
    settings: dict[str, str | None] = {
        "id_provider": "ldap",
        "ldap_uri": ", ".join(source.uris),
        "ldap_search_base": source.base,
        **_transport(source),
        **_schema(source),
        **_access(source),
        "cache_credentials": "true",
        "fallback_homedir": "/home/%u",
        "default_shell": "/bin/bash",
        "sudo_provider": "none",
        # The defaults leave a host offline for up to an hour after its directory is back.
        "offline_timeout": "15",
        "offline_timeout_max": "60",
        **source.learned,
        **source.config.sssd,
    }
    name = domain_name(source)
    # On any error, sssd's monitor would log how it read this file, bind password included.
    lines = [HEADER, "[sssd]", f"domains = {name}", "debug_backtrace_enabled = false", ""]
    lines += ["[nss]", "entry_negative_timeout = 2"]
    lines += [f"user_attributes = +{_PASSWORD_CHANGED}", ""] if source.kind == "managed" else [""]
    # While the directory is down, sssd checks passwords against its cache.
    lines += ["[pam]", f"offline_failed_login_attempts = {MOST_GUESSES}"]
    lines += [f"offline_failed_login_delay = {LOCKOUT_MINUTES}", "", f"[domain/{name}]"]
    return "\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items() if value is not None), ""])


def sends_password_as(conf: str, source: Source) -> bool:
    """Whether this sssd.conf gives that password to the same servers, and in the same way."""
    settings = {"ldap_uri": ", ".join(source.uris), **_transport(source)}
    return {f"{key} = {value}" for key, value in settings.items()} <= set(conf.splitlines())


def _transport(source: Source) -> dict[str, str]:
    settings = {"ldap_id_use_start_tls": "false", NO_TLS: "true"}
    if not source.config.insecure_no_tls:
        settings = {
            "ldap_id_use_start_tls": str(any(uri.startswith("ldap:") for uri in source.uris)).lower(),
            "ldap_tls_reqcert": "demand",
            "ldap_tls_cacert": CA_FILE if source.ca else SYSTEM_CAS,
        }
    if source.bind_dn:
        settings["ldap_default_bind_dn"] = source.bind_dn
        settings["ldap_default_authtok_type"] = "obfuscated_password"
        settings["ldap_default_authtok"] = obfuscate(source.password)
    return settings


def _schema(source: Source) -> dict[str, str]:
    if source.kind == "managed":
        return {"ldap_schema": "rfc2307", "ldap_user_extra_attrs": f"{_PASSWORD_CHANGED}:pwdChangedTime"}
    if source.kind != "ad":
        return {"ldap_schema": "rfc2307"}
    return {
        "ldap_schema": "ad",
        "ldap_id_mapping": str(source.config.ids == "mapped").lower(),
        "ldap_referrals": "false",
        "ldap_user_ssh_public_key": "altSecurityIdentities",
        "case_sensitive": "false",
        "chpass_provider": "none",
    }


def _access(source: Source) -> dict[str, str]:
    if source.kind == "ad":
        # The simple provider would let a disabled account in by key. The filter is among the learned keys.
        order = "filter, expire" if source.allowed else "expire"
        return {"access_provider": "ldap", "ldap_access_order": order, "ldap_account_expire_policy": "ad"}
    if not source.allowed:
        return {"access_provider": "permit"}
    denied = {"simple_deny_groups": LOCKED} if source.kind == "managed" else {}
    return {"access_provider": "simple", "simple_allow_groups": ", ".join(source.allowed), **denied}


def sshd_drop_in(source: Source, local_accounts: Iterable[str]) -> str:
    if source.allowed:
        match = f'Group "{",".join(source.allowed)}" User "*,!root"'
    else:
        names = sorted(name for name in local_accounts if re.fullmatch(r"[\w.@$-]+", name))
        match = 'User "*' + "".join(f",!{name}" for name in names) + '"'
    off = ["PasswordAuthentication no", "KbdInteractiveAuthentication no"]
    passwords = {None: [], True: [PASSWORDS_ON], False: off}
    keys = ["AuthorizedKeysCommand /usr/bin/sss_ssh_authorizedkeys", "AuthorizedKeysCommandUser nobody"]
    settings = [*passwords[source.config.ssh_passwords], *keys]
    return f"{HEADER}\nMatch {match}\n" + "".join(f"    {line}\n" for line in settings)
