"""Going back to recorded settings, with the files and secrets that the administrator's own labslurm.yml names."""

import json
from pathlib import Path

from labslurm.config.hooks import Hook, Hooks
from labslurm.config.identity import Directory
from labslurm.config.model import Config
from labslurm.config.monitoring import Notify
from labslurm.config.section import Section


def recipient(config: Directory) -> tuple[object, ...]:
    """Whose the bind password is, who gets it, and how."""
    return config.type, config.uri, config.insecure_no_tls, _ca_name(config), config.bind_dn, config.base


def with_own_sources(recorded: Config, own: Config) -> tuple[Config, list[Hook]]:
    """A source is taken from `own` where that names it for the same use. Any other stays unreadable.

    Hooks that `own` lacks are left out, and returned.
    """
    scripts = {(hook.script.name, hook.on): hook.script for _, hooks in own.hooks for hook in hooks}
    hooks = {
        stage: tuple(
            hook.model_copy(update={"script": script})
            for hook in hooks
            if (script := scripts.get((hook.script.name, hook.on)))
        )
        for stage, hooks in recorded.hooks
    }
    unknown = [hook for _, hooks in recorded.hooks for hook in hooks if (hook.script.name, hook.on) not in scripts]
    software, power = recorded.software, recorded.power_saving
    if software.conda and own.software.conda and software.conda.sha256 == own.software.conda.sha256:
        software = software.model_copy(update={"conda": own.software.conda})
    if software.containers and own.software.containers and software.containers.sha256 == own.software.containers.sha256:
        software = software.model_copy(update={"containers": own.software.containers})
    web = recorded.web
    if web.certificate and own.web.certificate:
        web = web.model_copy(update={"certificate": own.web.certificate, "key": own.web.key})
    if _alike(power, own.power_saving, {"ipmi", "bmcs"}):
        power = power.model_copy(update={"ipmi": own.power_saving.ipmi, "bmcs": own.power_saving.bmcs})
    changes = {
        "hooks": Hooks.model_construct(None, **hooks),
        "software": software,
        "power_saving": power,
        "web": web,
        "notify": _notify(recorded.notify, own.notify),
        "directory": _directory(recorded.directory, own.directory),
    }
    return recorded.model_copy(update=changes), unknown


def _directory(recorded: Directory | None, own: Directory | None) -> Directory | None:
    if recorded is None or own is None:
        return recorded
    changes: dict[str, object] = {"ca_cert": own.ca_cert} if _ca_name(recorded) == _ca_name(own) else {}
    if recipient(recorded) == recipient(own):
        changes["bind_password"] = own.bind_password
    return recorded.model_copy(update=changes)


def _notify(recorded: Notify, own: Notify) -> Notify:
    """The relay's password goes only to the relay that one's own file names."""
    keys = ("mail", *recorded.endpoints)
    return recorded.model_copy(update={key: getattr(own, key) for key in keys if _alike(recorded, own, {key})})


def _ca_name(config: Directory) -> str | None:
    return config.ca_cert.name if config.ca_cert else None


def _alike(one: Section, other: Section, keys: set[str]) -> bool:
    """Two administrators keep the same file in different folders."""

    def text(section: Section) -> str:
        values = section.model_dump(include=keys)
        return json.dumps(values, sort_keys=True, default=lambda it: it.name if isinstance(it, Path) else str(it))

    return text(one) == text(other)
