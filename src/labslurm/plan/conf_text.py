"""Slurm's config files read back into values. Lenient, because people edit them by hand."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from labslurm.catalog.slurm_keys import REPEATABLE
from labslurm.errors import InputError
from labslurm.hostlist import expand

_BEFORE_COMMENT = re.compile(r"(?:\\.|[^\\#])*\\?")
_PAIR = re.compile(r'([A-Za-z][A-Za-z0-9]*)\s*=\s*(?:"([^"]*)"|(\S*))')
_OTHER_RECORDS = ("include", "downnodes", "nodeset", "frontendname")


@dataclass(frozen=True)
class Setting:
    key: str = field(compare=False)
    value: str


# By lower-case key, since Slurm ignores the case of keys.
Settings = dict[str, Setting]


@dataclass
class SlurmConf:
    settings: Settings = field(default_factory=dict)
    nodes: dict[str, Settings] = field(default_factory=dict)
    partitions: dict[str, Settings] = field(default_factory=dict)
    other_lines: list[str] = field(default_factory=list)


def parse_slurm_conf(text: str) -> SlurmConf:
    conf = SlurmConf()
    for line in meaningful_lines(text):
        pairs = pairs_in(line)
        first = next(iter(pairs), None)
        if first is None or line.lower().startswith(_OTHER_RECORDS):
            conf.other_lines.append(line)
        elif first == "nodename":
            conf.nodes.update(_nodes(pairs))
        elif first == "partitionname":
            conf.partitions[pairs.pop(first).value] = pairs
        else:
            conf.settings.update(with_earlier(pairs, conf.settings))
    return conf


def with_earlier(pairs: Settings, earlier: Settings) -> Settings:
    """A second Prolog line adds to the first."""
    return pairs | {
        key: Setting(pairs[key].key, f"{earlier[key].value},{pairs[key].value}")
        for key in REPEATABLE
        if key in pairs and key in earlier
    }


def parse_gres_conf(text: str) -> dict[str, list[Settings]]:
    """Each node's lines, in order. Lines for every node are under the empty name."""
    lines = defaultdict(list)
    for pairs in map(pairs_in, meaningful_lines(text)):
        for name in _names(pairs.pop("nodename", None)) or [""]:
            lines[name].append(pairs)
    return dict(lines)


def meaningful_lines(text: str) -> Iterator[str]:
    """Without comments and blank lines, and with continued lines joined."""
    begun = ""
    for raw in [*text.splitlines(), ""]:
        found = _BEFORE_COMMENT.match(raw)
        line = begun + (found[0] if found else "").rstrip()
        is_continued = (len(line) - len(line.rstrip("\\"))) % 2 == 1
        begun = line[:-1] if is_continued else ""
        if line.strip() and not is_continued:
            yield re.sub(r"\\(.)", r"\1", line.strip())


def differing(old: Settings, new: Settings) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]


def pairs_in(line: str) -> Settings:
    return {key.lower(): Setting(key, quoted or bare) for key, quoted, bare in _PAIR.findall(line)}


def _nodes(pairs: Settings) -> dict[str, Settings]:
    names = _names(pairs.pop("nodename"))
    addresses = _names(pairs.get("nodeaddr"))
    if len(addresses) != len(names):
        return dict.fromkeys(names, pairs)
    return {
        name: pairs | {"nodeaddr": Setting("NodeAddr", address)} for name, address in zip(names, addresses, strict=True)
    }


def _names(host_list: Setting | None) -> list[str]:
    if host_list is None:
        return []
    try:
        return expand(host_list.value)
    except InputError:
        return [host_list.value]
