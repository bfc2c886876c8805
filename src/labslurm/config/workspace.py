"""The keys of labslurm.yml for what users work with: folders and software."""

import re
from collections.abc import Mapping
from itertools import permutations
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    create_model,
    field_validator,
    model_serializer,
    model_validator,
)

from labslurm.catalog.apptainer import APPTAINER
from labslurm.config import sizes, values
from labslurm.config.mount_options import mount_options
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError
from labslurm.hostlist import is_plain_name

# Nothing that fstab, exports, a unit file, sshd_config or a shell would have to quote.
_PATH = r"(/[A-Za-z0-9_][A-Za-z0-9_.+-]*)+"
_SYSTEM_TREES = r"/(s?bin|boot|dev|etc|lib\w*|proc|root|run|sys|usr|var|opt/slurm|opt/labslurm-conda)(/.*)?|/opt|/tmp"
_NOT_SERVED = r"vers=3|sec=krb|xprtsec=m?tls|(proto=)?rdma|noresvport|port=|mount"
UNLIMITED = "unlimited"


def _folder(text: str) -> str:
    path = text.strip().rstrip("/")
    if not re.fullmatch(_PATH, path) or len(path) > 200:
        raise ValueError("must be an absolute path of letters, digits, '_', '.', '+' and '-', such as /data")
    if re.fullmatch(_SYSTEM_TREES, path):
        raise ValueError("is a folder of the system's own; choose another, such as /data")
    return path


def _export(text: str) -> str:
    # The server's own path is only ever one argument of mount.
    found = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:]+\]):(/[^\\:]*)", text.strip())
    if not found or not found[2].isprintable() or re.search(r"//|/\.\.?(/|$)", found[2]):
        raise ValueError("must be SERVER:/PATH, such as nas:/export/data")
    return f"{found[1]}:{found[2].rstrip('/') or '/'}"


def _host(text: str) -> str:
    if not is_plain_name(text.strip()):
        raise ValueError("must be the name of one host in the inventory")
    return text.strip()


def _serial(text: str) -> str:
    if not text.strip() or not text.isprintable() or text.startswith("/"):
        raise ValueError("must be a disk's serial as `labslurm plan` lists it; a device's name can change")
    return text.strip()


def _package(text: str) -> str:
    # apt takes a name that ends in a hyphen as one to remove.
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", text):
        raise ValueError("must be the name of a Debian package, without a version")
    return text


def _user(text: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", text, re.ASCII):
        raise ValueError("is not a user's name, which is made of letters, digits, '_', '.', '@' and '-'")
    return text


def _limit(value: object) -> str:
    return UNLIMITED if str(value).strip().lower() == UNLIMITED else sizes.size(value)


def _switched(given: object) -> object:
    """A section that `true` turns on with its defaults."""
    word = str(given).lower()
    return {} if word in ("true", "yes", "on") else None if word in ("false", "no", "off") else given


_BY_COMMAS = BeforeValidator(values.comma_separated)
Folder = Annotated[str, AfterValidator(_folder)]
Export = Annotated[str, AfterValidator(_export)]
Serials = Annotated[tuple[Annotated[str, AfterValidator(_serial)], ...], _BY_COMMAS, values.WORDS]
Packages = Annotated[tuple[Annotated[str, AfterValidator(_package)], ...], _BY_COMMAS, values.WORDS]
Networks = Annotated[tuple[values.Network, ...], _BY_COMMAS, values.WORDS]

MountOptions = Annotated[tuple[str, ...], BeforeValidator(mount_options), values.WORDS]

# Python has no way to write a field called `from` in a class.
_FROM: dict[str, Any] = {"from": (Export | None, Field(default=None, description="An NFS server's export, as nas:/x."))}
_WithOrigin = create_model("_WithOrigin", __base__=Section, **_FROM)


class SharedFolder(_WithOrigin):
    path: Folder = Field(description="Where it is on every host. Without `from`, the cluster serves it.")
    trust_root: bool = Field(default=False, description="Whether root on every host is root in this folder too.")
    options: MountOptions = Field(default=(), description="Options for mounting it, such as [ro, vers=3, nconnect=4].")
    fast_from: Export | None = Field(default=None, description="The same export, for the hosts on `fast_network`.")

    @model_validator(mode="before")
    @classmethod
    def _has_a_path(cls, given: object) -> object:
        if isinstance(given, str):
            return {"path": given}
        if given is None or (
            isinstance(given, Mapping) and not given.get("path") and set(given) <= cls.model_fields.keys()
        ):
            raise ValueError("needs a path, as in {path: /home}")
        return given

    @model_validator(mode="after")
    def _ours_to_decide(self) -> Self:
        if self.trust_root and self.origin:
            raise EntryError("trust_root", "does not go with `from`: that server decides whom it trusts")
        if self.fast_from and not self.origin:
            raise EntryError("fast_from", "needs `from`; the cluster's own folders take the fast network by themselves")
        if not self.origin and (others := [it for it in self.options if re.match(_NOT_SERVED, it)]):
            raise EntryError(
                "options", f"has {others[0]}, but the cluster serves its own folders as plain NFS 4 over TCP"
            )
        return self

    @property
    def origin(self) -> str | None:
        origin: str | None = getattr(self, "from")
        return origin


_SharedAsTyped = list[SharedFolder | str] | SharedFolder | str | None


class Scratch(Section):
    path: Folder = Field(default="/scratch", description="The local folder under which each job gets its own.")
    format: Serials = Field(default=(), description="The serials of blank disks that may be formatted.")

    @model_serializer(mode="wrap")
    def _never_empty(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A plan leaves defaults out, and must still show that scratch is turned on or off."""
        return {"path": self.path, **serialize(self)}


Limit = Annotated[str, BeforeValidator(_limit)]


class Quota(Section):
    limit: Limit = Field(description="What each user may keep on the folder's file system, such as 200G.")
    users: dict[Annotated[str, AfterValidator(_user)], Limit] = Field(
        default={}, description="Exceptions: a size or `unlimited`, by user."
    )
    warn_percent: int = Field(default=90, ge=10, le=99, description="The share of the limit at which a mail warns.")
    grace_days: int = Field(
        default=7, ge=0, le=365, description="How long a new or lower limit waits for a user who is near or above it."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_a_limit(cls, given: object) -> object:
        if isinstance(given, str | int | float):
            return {"limit": _limit(given)}
        if given is None or (
            isinstance(given, Mapping) and given.get("limit") is None and set(given) <= cls.model_fields.keys()
        ):
            raise ValueError("needs a limit, as in {/home: 200G} or {/home: {limit: 200G, users: {ada: 1T}}}")
        return given


class Storage(Section):
    shared: tuple[SharedFolder, ...] = Field(default=(), description="Folders that are the same on every host.")
    server: Annotated[str, AfterValidator(_host)] | None = Field(
        default=None, description="The host that serves those without `from`. By default, the controller."
    )
    own_networks: Networks = Field(
        default=(), description="Networks of public addresses that only the lab's machines can join."
    )
    scratch: Scratch | None = Field(default=None, description="A private local folder for each job.")
    quotas: dict[Folder, Quota] = Field(default={}, description="Limits for each user, by folder of the file server.")

    @field_validator("quotas", mode="before", json_schema_input_type=dict[str, Quota | str] | None)
    @classmethod
    def _each_once(cls, given: object) -> object:
        if isinstance(given, Mapping) and len({str(path).strip().rstrip("/") for path in given}) < len(given):
            raise ValueError("names a folder twice")
        return given

    @field_validator("shared", mode="before", json_schema_input_type=_SharedAsTyped)
    @classmethod
    def _one_or_many(cls, given: object) -> object:
        return [given] if isinstance(given, Mapping) else values.comma_separated(given)

    @field_validator("scratch", mode="before")
    @classmethod
    def _switch(cls, given: object) -> object:
        return _switched(given)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        paths = [*(folder.path for folder in self.shared), *([self.scratch.path] if self.scratch else ())]
        for inner, outer in permutations(paths, 2):
            if any(PurePosixPath(inner).is_relative_to(taken) for taken in (outer, f"{outer}.local")):
                raise EntryError("shared", f"overlaps: {inner} and {outer} must be separate folders")
        return self

    @model_validator(mode="after")
    def _quotas_on_own_disks(self) -> Self:
        for path in self.quotas:
            around = next((it for it in self.shared if PurePosixPath(path).is_relative_to(it.path)), None)
            if around and around.origin:
                raise EntryError("quotas", f"has {path}, which comes from {around.origin}; set its quotas there")
            if self.server and not around:
                raise EntryError("quotas", f"has {path}, which {self.server} does not serve; add it to `shared`")
        return self


class CondaInstaller(Section):
    path: values.FilePath | None = Field(default=None, description="An installer such as Miniforge's, on this machine.")
    url: values.WebAddress | None = Field(default=None, description="An installer to download.")
    sha256: values.Sha256 = Field(default="", description="The installer's digest.")

    @model_validator(mode="after")
    def _one_checked_file(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("needs exactly one of path and url")
        if not self.sha256:
            raise ValueError("needs the installer's sha256, which sha256sum prints")
        return self


class Containers(Section):
    """With no key, a conda client on this machine fetches the release that labslurm pins."""

    path: values.FilePath | None = Field(default=None, description="Apptainer's conda package, on this machine.")
    url: values.WebAddress | None = Field(default=None, description="That package, to download.")
    sha256: values.Sha256 = Field(default=APPTAINER.sha256, description="Its digest, if it is not the pinned release.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path and self.url:
            raise ValueError("takes only one of path and url")
        if self.sha256 != APPTAINER.sha256 and not (self.path or self.url):
            raise EntryError("sha256", "needs the package's path or url")
        return self

    @model_serializer(mode="wrap")
    def _never_empty(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A plan leaves defaults out, and must still show that containers are turned on or off."""
        return {"sha256": self.sha256, **serialize(self)}


class Software(Section):
    modules: bool = Field(default=False, description="Environment Modules, with a tree for the lab's own modulefiles.")
    mpi: bool = Field(default=False, description="A compiler and Open MPI.")
    packages: Packages = Field(default=(), description="More packages for every host.")
    conda: CondaInstaller | None = Field(default=None, description="conda as a module. It turns `modules` on.")
    containers: Containers | None = Field(default=None, description="Apptainer on every host.")
    lab_command: bool = Field(default=True, description="The users' command `lab`, and its greeting at login.")

    @field_validator("containers", mode="before", json_schema_input_type=Containers | bool | None)
    @classmethod
    def _switch(cls, given: object) -> object:
        return _switched(given)

    @property
    def has_modules(self) -> bool:
        return self.modules or self.conda is not None
