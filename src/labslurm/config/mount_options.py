"""The options of an NFS mount, as people copy them from /etc/fstab or a NAS's manual."""

import re

from labslurm.config.spelling import nearest

_NUMBERS = "acdirmax acdirmin acregmax acregmin actimeo max_connect mountport port retrans rsize timeo wsize"
_VALUES = {
    **dict.fromkeys(_NUMBERS.split(), "[0-9]{1,9}"),
    "vers": r"3|4|4\.[0-2]",
    "nconnect": "[1-9]|1[0-6]",
    "proto": "tcp|rdma",
    "mountproto": "tcp|udp",
    "lookupcache": "all|none|pos|positive",
    "local_lock": "all|none|flock|posix",
    "sec": "sys|krb5|krb5i|krb5p",
    "xprtsec": "none|tls|mtls",
}
_RIVALS = ("ro rw", "hard soft softerr", "sync async", "atime noatime relatime", "tcp rdma")
_SWITCHES = ("ac", "acl", "cto", "diratime", "exec", "fsc", "lock", "rdirplus", "resvport", "sharecache")
_GROUPS = [*(text.split() for text in _RIVALS), *([name, f"no{name}"] for name in _SWITCHES)]
_SETTING_OF = {flag: group[0] for group in _GROUPS for flag in group}
# What labslurm does anyway, or what only tells fstab when to mount.
_IMPLIED = re.compile(r"defaults|auto|_netdev|nofail|bg|fg|(no)?intr|nosuid|nodev|retry=\d+|x-systemd\.\S+")


def mount_options(given: object) -> tuple[str, ...]:
    """Each once and in one order, so that the same options in other words mount nothing again."""
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("must be a list of options such as [ro, vers=3, nconnect=4]")
    chosen: dict[str, str] = {}
    for word in re.sub(r"\s*=\s*", "=", ",".join(map(str, items))).lower().replace(",", " ").split():
        if not _IMPLIED.fullmatch(word):
            setting, option = _checked(word)
            if chosen.setdefault(setting, option) != option:
                raise ValueError(f"has both {chosen[setting]} and {option}")
    return tuple(sorted(set(chosen.values()) - {"rw", "hard"}))


def _checked(word: str) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    name = "vers" if name == "nfsvers" else name
    if name in ("suid", "dev"):
        raise ValueError(f"cannot have {name}: whoever is root on the server, or on a client, would be root here")
    if name in _SETTING_OF and not equals:
        return _SETTING_OF[name], name
    if name in _VALUES:
        if not re.fullmatch(_VALUES[name], value):
            raise ValueError(f"has a value for {name} that NFS does not take")
        return name, f"{name}={value}"
    close = nearest(name, [*_VALUES, *_SETTING_OF])
    raise ValueError(f"has {word[:40]!a}, which is no option of NFS{f'; did you mean {close}?' if close else ''}")
