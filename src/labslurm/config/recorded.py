"""Settings as a host has stored them.

They are given their types, but do not pass today's checks of labslurm.yml, which an earlier release did not make.
Whatever in them names a file, a variable or a URL of this machine's can be compared and shown, and cannot be used.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PosixPath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NoReturn, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from labslurm.config.model import Config
from labslurm.config.section import Section
from labslurm.errors import InputError

# The fields of text that name something here. Every path does.
_LOCAL_FIELDS = ("env", "url", "debian_mirror")


class UnknownSetting(Exception):
    """A key, or one of a fixed set of values, that this release does not have."""


class RecordedPath(PosixPath):
    def __fspath__(self) -> NoReturn:
        raise _not_ours(self.name)


class RecordedText(str):
    __slots__ = ()


def refuse(value: object) -> None:
    """Call this before reading a variable or fetching a URL that a setting names."""
    if isinstance(value, RecordedPath | RecordedText):
        raise _not_ours(value.name if isinstance(value, Path) else value)


def _not_ours(name: str) -> InputError:
    return InputError(
        f"only the cluster's record names {name} for this, and a host does not choose what is read on this machine",
        "If that setting is your own, put it in labslurm.yml and run `labslurm install`.",
    )


def recorded_keys(value: object, key: str = "") -> Iterator[str]:
    """The dotted keys of the values that cannot be used."""
    if isinstance(value, RecordedPath | RecordedText):
        yield key
    elif isinstance(value, Section | dict):
        for name, item in dict(value).items():
            yield from recorded_keys(item, f"{key}.{name}" if key else name)
    elif isinstance(value, tuple):
        for item in value:
            yield from recorded_keys(item, key)


def recorded_config(stored: object) -> Config:
    """Raises UnknownSetting, or ValueError for a value of the wrong type."""
    config: Config = _typed(Config, stored, ())
    return config


def _typed(kind: Any, value: Any, keys: tuple[str, ...]) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _typed(inner[0], value, keys)
    if origin in (Union, UnionType):
        return _one_of(inner, value, keys)
    if origin is Literal:
        if value not in inner:
            raise UnknownSetting(f"{'.'.join(keys)}: {value}")
        return value
    if origin is tuple:
        return tuple(_typed(inner[0], item, keys) for item in _plain(list, value, keys))
    if origin is dict:
        return {name: _typed(inner[1], item, (*keys, name)) for name, item in _plain(dict, value, keys).items()}
    if kind is Path:
        return RecordedPath(_plain(str, value, keys))
    if origin is None and isinstance(kind, type) and issubclass(kind, Section):
        return _section(kind, _plain(dict, value, keys), keys)
    plain = _plain(kind, value, keys)
    return RecordedText(plain) if kind is str and keys[-1] in _LOCAL_FIELDS else plain


def _one_of(kinds: tuple[Any, ...], value: Any, keys: tuple[str, ...]) -> Any:
    if value is None and NoneType in kinds:
        return None
    *others, last = (kind for kind in kinds if kind is not NoneType)
    for kind in others:
        try:
            return _typed(kind, value, keys)
        except (ValueError, UnknownSetting):
            continue
    return _typed(last, value, keys)


def _section(kind: type[Section], given: dict[str, Any], keys: tuple[str, ...]) -> Section:
    fields = kind.model_fields
    if unknown := given.keys() - fields.keys():
        raise UnknownSetting(".".join((*keys, min(unknown))))
    given = {name: item for name, item in given.items() if item is not None}
    if missing := [name for name, field in fields.items() if field.is_required() and name not in given]:
        raise ValueError(f"{'.'.join((*keys, missing[0]))} is missing")
    return kind.model_construct(**{name: _typed(fields[name].annotation, given[name], (*keys, name)) for name in given})


def _plain(kind: type, value: object, keys: tuple[str, ...]) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError:
        raise ValueError(f"{'.'.join(keys) or 'the config'} has a value of the wrong type") from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
