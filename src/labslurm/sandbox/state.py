"""What a sandbox consists of, and the file that remembers it."""

import json
import re
from dataclasses import asdict, dataclass, field
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from labslurm.errors import InputError, LabslurmError
from labslurm.sandbox import cards, paths
from labslurm.sandbox.cards import Card, Load
from labslurm.sandbox.mirrors import Mirrors
from labslurm.sandbox.system import write_atomically

ACCOUNT = "admin"
SUDO_PASSWORD = "lived-in"  # On the lived-in hosts that ask for one.
CONTROLLER = "control"
RELEASES = ("bookworm", "trixie")
_FIRST_HOST_NUMBER = 10
MAX_HOSTS = 255 - _FIRST_HOST_NUMBER
MAX_DISKS = 16


@dataclass
class Host:
    name: str
    group: str | None  # Its group in hosts.ini. A spare has none.
    cards: list[Card] = field(default_factory=list)
    fault: str | None = None
    vm: bool = False
    disks: list[str] = field(default_factory=list)  # The serials of a virtual machine's NVMe disks.
    # Both are the sandbox's unless the host has its own.
    release: str | None = None
    image: str | None = None
    traits: list[str] = field(default_factory=list)  # See lived_in.py.


@dataclass
class Sandbox:
    name: str
    release: str
    image: str
    subnet: str
    mirrors: Mirrors
    hosts: list[Host]
    lived_in: bool = False

    @property
    def folder(self) -> Path:
        return folder_of(self.name)

    @property
    def inventory(self) -> Path:
        return self.folder / "hosts.ini"

    @property
    def known_hosts(self) -> Path:
        return self.folder / "known_hosts"

    @property
    def key(self) -> Path:
        return self.folder / "id_ed25519"

    @property
    def bridge_address(self) -> str:
        return str(IPv4Network(self.subnet)[1])

    def address(self, host: Host) -> str:
        position = [other.name for other in self.hosts].index(host.name)
        return str(IPv4Network(self.subnet)[_FIRST_HOST_NUMBER + position])

    def host_folder(self, host: Host) -> Path:
        return self.folder / "hosts" / host.name

    def host(self, name: str) -> Host:
        for host in self.hosts:
            if host.name == name:
                return host
        names = ", ".join(host.name for host in self.hosts)
        raise InputError(f"Sandbox {self.name} has no host called {name!r}.", f"Choose from {names}.")

    def save(self) -> None:
        write_atomically(self.folder / "state.json", json.dumps(asdict(self), indent=2) + "\n")


def folder_of(name: str) -> Path:
    return paths.SANDBOXES / checked_name(name, "sandbox")


def exists(name: str) -> bool:
    return (folder_of(name) / "state.json").exists()


def all_names() -> list[str]:
    folders = paths.SANDBOXES.glob("*")
    return sorted(folder.name for folder in folders if folder.is_dir() and _is_name(folder.name))


def load(name: str) -> Sandbox:
    if not exists(name):
        raise InputError(f"There is no sandbox called {name}.", f"Start it: sudo labslurm sandbox up --name {name}")
    try:
        saved = json.loads((folder_of(name) / "state.json").read_text())
        hosts = [Host(**{**host, "cards": [*map(_card, host["cards"])]}) for host in saved["hosts"]]
        return Sandbox(**{**saved, "hosts": hosts, "mirrors": Mirrors(**saved["mirrors"])})
    except (ValueError, KeyError, TypeError):
        raise LabslurmError(
            f"The state file of sandbox {name} is damaged.", f"Remove it: sudo labslurm sandbox down --name {name}"
        ) from None


def _card(saved: dict[str, Any]) -> Card:
    return Card(**{**saved, "load": Load(**saved.get("load", {}))})


def checked_name(name: str, kind: str) -> str:
    if not _is_name(name):
        raise InputError(
            f"{name!r} cannot be the name of a {kind}.",
            "Use up to 30 lower-case letters, digits and hyphens. Start with a letter and do not end with a hyphen.",
        )
    return name


def parse_host(text: str, group: str | None) -> Host:
    """Read NAME[:CARD,CARD...]."""
    name, _, models = text.partition(":")
    return Host(checked_name(name, "host"), group, cards.fit(cards.parse_models([models] if models else [])))


def make_virtual(hosts: list[Host], text: str) -> None:
    """Read HOST[:SERIAL,SERIAL...], and make that one of `hosts` a virtual machine."""
    name, _, listed = text.partition(":")
    serials = listed.split(",") if listed else []
    host = next((host for host in hosts if host.name == name), None)
    if host is None or host.vm:
        names = ", ".join(host.name for host in hosts)
        raise InputError(f"--vm {name} names no host, or one twice.", f"Name each once, out of {names}.")
    usable = {serial for serial in serials if re.fullmatch(r"[A-Za-z0-9_-]{1,20}", serial)}
    if len(usable) != len(serials) or len(serials) > MAX_DISKS:
        raise InputError(
            f"{listed!r} is not a list of disks.",
            f"Give up to {MAX_DISKS} different serials, each of up to 20 letters, digits, '_' and '-'.",
        )
    host.vm, host.disks = True, serials


def set_release(hosts: list[Host], text: str) -> None:
    """Read HOST:RELEASE, and give that one of `hosts` a release of its own."""
    name, _, release = text.partition(":")
    host = next((host for host in hosts if host.name == name and not host.vm and not host.release), None)
    if host is None or release not in RELEASES:
        names = ", ".join(host.name for host in hosts if not host.vm)
        raise InputError(
            f"--host-release {text} does not name a container once, and a release.",
            f"Write HOST:RELEASE, with one of {names} and one of {', '.join(RELEASES)}.",
        )
    host.release = release


def check_hosts(hosts: list[Host]) -> None:
    names = [host.name for host in hosts]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two hosts would be called {repeated[0]}.", "Give each host a name of its own.")
    if len(hosts) > MAX_HOSTS:
        raise InputError(f"A sandbox has room for {MAX_HOSTS} hosts.", "Name fewer hosts.")


def _is_name(name: str) -> bool:
    # No dots: they separate these names inside the names of cgroups.
    return re.fullmatch(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?", name) is not None
