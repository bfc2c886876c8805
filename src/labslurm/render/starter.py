"""The two files that `labslurm init` writes."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from labslurm.catalog.series import SERIES
from labslurm.errors import InputError
from labslurm.hostlist import expand
from labslurm.render.slurm import templates

DEFAULT_VERSION = "default"
_HOST = r"[A-Za-z0-9][\w.:-]*"


@dataclass(frozen=True)
class Answers:
    """A host is NAME, NAME=ADDRESS or a host list."""

    cluster: str
    controller: str
    compute: Sequence[str]
    login: Sequence[str] = ()
    user: str | None = None
    port: int | None = None
    key_file: str | None = None
    jump: str | None = None
    slurm_version: str = DEFAULT_VERSION
    default_time: str | None = "1d"
    max_time: str | None = "7d"


def starter_inventory(answers: Answers) -> str:
    controller = _lines([answers.controller])
    if len(controller) != 1:
        raise InputError(f"{answers.controller!r} is not one host", "Name one controller.")
    jump = _matching(answers.jump, rf"([\w.-]+@)?{_HOST}", "a jump host")
    variables = {
        "ansible_user": _matching(answers.user, r"\w[\w.@-]*", "a user name"),
        "ansible_port": answers.port,
        "ansible_ssh_private_key_file": _matching(answers.key_file, r"""[^\n\r{}#;'"\\]+""", "a usable path"),
        "ansible_ssh_common_args": jump and shlex.quote(f"-o ProxyJump={jump}"),
    }
    return (
        templates()
        .get_template("hosts.ini.j2")
        .render(
            controller=controller[0],
            compute=_lines(answers.compute),
            login=_lines(answers.login),
            variables={key: value for key, value in variables.items() if value},
        )
    )


def starter_config(answers: Answers) -> str:
    cluster = _matching(answers.cluster, r"[A-Za-z][A-Za-z0-9_-]{0,39}", "a name of letters, digits, - and _")
    if answers.slurm_version not in (DEFAULT_VERSION, *SERIES):
        known = f"{DEFAULT_VERSION}, {', '.join(SERIES)}"
        raise InputError(f"{answers.slurm_version!r} is not one of {known}", "Correct it; nothing was written.")
    version = None if answers.slurm_version == DEFAULT_VERSION else answers.slurm_version
    limits = {
        key: _matching(limit, r"[\w:-]+", "a time limit")
        for key, limit in (("default_time", answers.default_time), ("max_time", answers.max_time))
    }
    return templates().get_template("labslurm.yml.j2").render(cluster=cluster, version=version, **limits)


def _lines(hosts: Sequence[str]) -> list[str]:
    lines = []
    for item in (item for text in hosts for item in re.findall(r"(?:\[[^\]]*\]|[^\s,])+", text)):
        names, _, address = item.partition("=")
        expanded = expand(re.sub(r"\[(\d+):(\d+)\]", r"[\1-\2]", names))
        if address and len(expanded) != 1:
            raise InputError(f"{item!r} gives one address to several hosts", "Write NAME=ADDRESS for each.")
        suffix = f" ansible_host={_matching(address, _HOST, 'an address')}" if address else ""
        lines += [f"{_matching(name, _HOST, 'a host name')}{suffix}" for name in expanded]
    return lines


def _matching(text: str | None, pattern: str, what: str) -> str | None:
    if text is not None and not re.fullmatch(pattern, text, re.ASCII):
        raise InputError(f"{text!r} is not {what}", "Correct it; nothing was written.")
    return text
