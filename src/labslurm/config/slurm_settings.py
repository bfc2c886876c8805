"""Free-form Key=value pairs, made safe to write into slurm.conf as they are."""

import re
from collections.abc import Mapping

from labslurm.catalog import slurm_keys
from labslurm.catalog.slurm_keys import Key
from labslurm.config.redaction import is_secret
from labslurm.config.setting_values import slurm_value
from labslurm.config.spelling import nearest

_WITH_CONTROLLER = "the inventory's controller group"
_RESERVED_IN_SLURM_CONF = {
    "nodename": "the inventory's compute group, and `nodes`",
    "partitionname": "`partitions`",
    "include": "`slurm.settings` for each line of that file",
    "clustername": "`cluster`",
    "slurmctldhost": _WITH_CONTROLLER,
    "controlmachine": _WITH_CONTROLLER,
    "controladdr": _WITH_CONTROLLER,
    "backupcontroller": _WITH_CONTROLLER,
    "backupaddr": _WITH_CONTROLLER,
}
_RESERVED_IN_PARTITION = {
    "partitionname": "the partition's own key under `partitions`",
    "nodes": "`nodes`",
    "default": "`default`",
    "maxtime": "`max_time`",
    "defaulttime": "`default_time`",
    "prioritytier": "`priority`",
    "allowgroups": "`allow_groups`",
}
_FROM_HARDWARE = "cpus procs boards sockets socketsperboard corespersocket threadspercore realmemory gres"
_RESERVED_IN_NODE = {
    **dict.fromkeys(_FROM_HARDWARE.split(), "`labslurm refresh-gres`, which reads the hardware,"),
    **dict.fromkeys(("nodename", "nodeaddr", "nodehostname"), "the inventory"),
    **dict.fromkeys(("feature", "features"), "`features`"),
    **dict.fromkeys(("state", "reason"), "`labslurm drain`"),
    "port": "SlurmdPort in `slurm.settings`",
}
_NO_SECRETS = (
    "cannot hold a password or a token, since every user can read slurm.conf; "
    "keep job records with `accounting`, or let that server admit the slurm account without one"
)
_HOMES = {
    "`slurm.settings`": slurm_keys.SLURM_CONF,
    "`slurm.cgroup`": slurm_keys.CGROUP_CONF,
    "a partition's `settings`": slurm_keys.PARTITION,
    "a node's `settings`": slurm_keys.NODE,
}
NO_DENY_GROUPS = "Slurm can shut no group out of a partition; list all the others in `allow_groups`"


class EntryError(ValueError):
    """A fault in one entry of a mapping, so that the message can point at that entry's line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def for_slurm_conf(settings: object) -> object:
    return _checked(settings, slurm_keys.SLURM_CONF, _RESERVED_IN_SLURM_CONF)


def for_partition(settings: object) -> object:
    return _checked(settings, slurm_keys.PARTITION, _RESERVED_IN_PARTITION)


def for_node(settings: object) -> object:
    return _checked(settings, slurm_keys.NODE, _RESERVED_IN_NODE)


def for_cgroup_conf(settings: object) -> object:
    return _checked(settings, slurm_keys.CGROUP_CONF, {"include": "`slurm.cgroup` for each line of that file"})


def _checked(settings: object, known: Mapping[str, Key], reserved: Mapping[str, str]) -> object:
    if not isinstance(settings, Mapping):
        return settings
    checked: dict[str, str | None] = {}
    spellings: dict[str, str] = {}
    for key, value in settings.items():
        try:
            if not isinstance(key, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", key):
                raise ValueError("is not a slurm.conf key; a key is one word, such as MaxArraySize")
            if key.lower() in reserved:
                raise ValueError(f"cannot be set here; use {reserved[key.lower()]} instead")
            if spellings.setdefault(key.lower(), key) != key:
                raise ValueError(f"repeats {spellings[key.lower()]}, as Slurm ignores letter case")
            if key.lower() not in known:
                raise ValueError(_why_unknown(key, known, reserved))
            checked[key] = None if value is None else _as_text(known[key.lower()], value)
            if is_secret(key, checked[key]):
                raise ValueError(_NO_SECRETS)
        except ValueError as error:
            raise EntryError(str(key), str(error)) from None
    return checked


def _why_unknown(key: str, known: Mapping[str, Key], reserved: Mapping[str, str]) -> str:
    if homes := [home for home, keys in _HOMES.items() if key.lower() in keys]:
        return f"does not belong here; it goes under {' or '.join(homes)}"
    if key.lower() in _RESERVED_IN_PARTITION and known is slurm_keys.SLURM_CONF:
        return f"does not belong here; use {_RESERVED_IN_PARTITION[key.lower()]} under `partitions`"
    if key.lower() == "denygroups":
        return f"does not exist: {NO_DENY_GROUPS}"
    close = nearest(key, [*(it.name for it in known.values()), *reserved], 0.7)
    return "is not a key that Slurm has" + (f"; did you mean {reserved.get(close, close)}?" if close else "")


def _as_text(key: Key, value: object) -> str:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise ValueError("must be one value or a list of values")
    text = ",".join(str(item).removesuffix("\n") for item in items).strip(" ")
    if not text.isprintable():
        raise ValueError("must be one line, with no tabs or control characters")
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].strip(" ")
    if found := re.search(r'[#\\"]', text):
        raise ValueError(f"cannot hold {found[0]}, which has a meaning of its own in slurm.conf")
    text = ",".join(part.strip(" ") for part in text.split(","))
    if not text:
        raise ValueError("is empty; give it a value, or null to leave the key out")
    if re.search(r" [A-Za-z]\w* *=", text):
        raise ValueError("holds a second key after a space; give each key its own line, and join options with commas")
    text = slurm_value(key, text)
    return f'"{text}"' if " " in text else text
