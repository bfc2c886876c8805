"""The kinds of value in labslurm.yml: what each accepts, and the one spelling that it comes out in."""

import re
from collections.abc import Callable
from ipaddress import IPv4Network
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationInfo, WithJsonSchema

from labslurm.catalog.series import SERIES
from labslurm.config import host_lists, slurm_settings, times
from labslurm.config.redaction import without_tokens
from labslurm.hostlist import count

_MOST_HOSTS_NAMED = 200_000
_PCI_ADDRESS = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


def _matching(pattern: str, expectation: str, tidy: Callable[[str], str] = str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, tidy(text.strip())):
            raise ValueError(f"must be {expectation}")
        return tidy(text.strip())

    return AfterValidator(check)


def _one_or_many(value: object) -> object:
    return [word for word in re.split(r"[, ]+", value) if word] if isinstance(value, str) else value


def comma_separated(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _series(value: object) -> str:
    name = f"{value:.2f}" if isinstance(value, float) else str(value).strip()
    if name not in SERIES:
        raise ValueError(f"must be a Slurm series that this version of labslurm installs: {', '.join(SERIES)}")
    return name


def _network(value: object) -> IPv4Network:
    expectation = "must be an IPv4 network with its prefix length, such as 192.0.2.0/24"
    if "/" not in str(value):
        raise ValueError(expectation)
    try:
        return IPv4Network(str(value).strip(), strict=False)
    except ValueError:
        raise ValueError(expectation) from None


def _absolute(path: Path, info: ValidationInfo) -> Path:
    if not path.name or not str(path).isprintable():
        raise ValueError("must be the path of a file")
    try:
        return Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError("starts with the home folder of an unknown user") from None


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^/\s]\S*", text) or not text.isprintable():
        raise ValueError("must be an address that starts with http:// or https://")
    if "@" in urlsplit(text).netloc:
        raise ValueError("cannot hold a password, as it is recorded and logged; download the file and use `path`")
    return text


def _host_list(value: object, info: ValidationInfo) -> str:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError('must be host names; inside { } or [ ], put a range in quotes: "gpu[01-04]"')
    return counted(host_lists.normalise(",".join(str(item).strip() for item in items)), info)


def counted(host_list: str, info: ValidationInfo) -> str:
    """Each list of a file is expanded sooner or later, so their sum has a limit too."""
    file = info.context if info.context is not None else {}
    file["hosts_named"] = file.get("hosts_named", 0) + count(host_list)
    if file["hosts_named"] > _MOST_HOSTS_NAMED:
        raise ValueError(f"brings the file's host lists to more than {_MOST_HOSTS_NAMED:,} names in all")
    return host_list


def partition_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}", name):
        raise ValueError("is not a partition name, which is made of letters, digits, '_', '.', '+' and '-'")
    if name.lower() == "default":
        raise ValueError("is a word that Slurm reserves; choose another name, and give it `default: true`")
    return name


def _card(text: str) -> str:
    lowered = text.strip().lower()
    if re.fullmatch(r"gpu-[0-9a-z][0-9a-z-]*", lowered):
        return "GPU" + lowered[3:]
    if address := _PCI_ADDRESS.fullmatch(lowered):
        return f"{int(address[1] or '0', 16):04x}:{address[2]}"
    raise ValueError("must be a card's whole UUID (GPU-...) or its PCI address (0000:3b:00.0); an index can change")


def _schema(*types: str, **more: Any) -> WithJsonSchema:
    """What an editor should accept. It sees YAML's own types, where we see the text as typed."""
    return WithJsonSchema({"type": list(types) if len(types) > 1 else types[0], **more})


WORDS = _schema("string", "array", items={"type": ["string", "number"]})
_SETTING = {"type": ["string", "number", "boolean", "array", "null"]}
_SETTINGS = _schema("object", additionalProperties=_SETTING, propertyNames={"pattern": "^[A-Za-z][A-Za-z0-9]*$"})

ClusterName = Annotated[
    str, _matching(r"[a-z0-9][a-z0-9_-]{0,39}", "one word of up to 40 letters, digits, '_' and '-'", str.lower)
]
Network = Annotated[IPv4Network, BeforeValidator(_network), _schema("string")]
InventoryGroup = Annotated[str, _matching(r"[^\s:\[\],]+", "the name of one group in the inventory")]
SeriesName = Annotated[
    str, BeforeValidator(_series), _schema("string", "number", enum=[*SERIES, *(float(name) for name in SERIES)])
]
FilePath = Annotated[Path, AfterValidator(_absolute), _schema("string")]
# Only the run that reads it from labslurm.yml has its token.
WebAddress = Annotated[str, AfterValidator(_web_address), PlainSerializer(without_tokens)]
Sha256 = Annotated[str, _matching(r"[0-9a-f]{64}", "the 64 hexadecimal digits that sha256sum prints", str.lower)]
AccountId = Annotated[int, Field(ge=1, le=2**31 - 1)]
Priority = Annotated[int, Field(ge=0, le=65533)]
TimeLimit = Annotated[str, BeforeValidator(times.time_limit), _schema("string", "integer")]
HostList = Annotated[str, BeforeValidator(_host_list), WORDS]
HostListKey = Annotated[str, BeforeValidator(_host_list)]
PartitionName = Annotated[str, AfterValidator(partition_name)]
GOOD_GPU_TYPE = r"[a-z][a-z0-9_.]*"
GpuType = Annotated[
    str, _matching(r"[a-z0-9][a-z0-9_.-]*", "a GPU type such as rtx3090: lower-case letters, digits, '_', '.' or '-'")
]
# What Slurm allows, for the names that a lab's scripts already use.
AnyGpuType = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "one word of letters, digits, '_', '.' and '-'")]
GpuTypes = Annotated[tuple[AnyGpuType, ...], BeforeValidator(_one_or_many), WORDS]
Feature = Annotated[str, _matching(r"[A-Za-z0-9_][A-Za-z0-9_.:=+-]*", "one word of letters, digits and any of _.:=+-")]
Features = Annotated[tuple[Feature, ...], BeforeValidator(_one_or_many), WORDS]
UnixGroup = Annotated[str, _matching(r"\w[\w .@-]*", "a group name of letters, digits, spaces, '_', '.', '@' and '-'")]
UnixGroups = Annotated[tuple[UnixGroup, ...], BeforeValidator(comma_separated), WORDS]
Cards = Annotated[tuple[Annotated[str, AfterValidator(_card)], ...], BeforeValidator(_one_or_many), WORDS]
SlurmSettings = Annotated[dict[str, str | None], BeforeValidator(slurm_settings.for_slurm_conf), _SETTINGS]
PartitionSettings = Annotated[dict[str, str], BeforeValidator(slurm_settings.for_partition), _SETTINGS]
NodeSettings = Annotated[dict[str, str], BeforeValidator(slurm_settings.for_node), _SETTINGS]
CgroupSettings = Annotated[dict[str, str | None], BeforeValidator(slurm_settings.for_cgroup_conf), _SETTINGS]
