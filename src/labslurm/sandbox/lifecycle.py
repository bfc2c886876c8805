"""Bringing a sandbox up and taking it down. A step that was interrupted is finished by running it again."""

import json
import shutil
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Network

from labslurm.errors import InputError, LabslurmError
from labslurm.sandbox import (
    access,
    disk,
    hardware,
    image,
    lived_in,
    mirrors,
    network,
    paths,
    power,
    services,
    state,
    system,
    vm,
)
from labslurm.sandbox.package_cache import PORT
from labslurm.sandbox.state import Host, Sandbox

DEFAULT_COMPUTE = ("compute0:rtx3090,rtx3090", "compute1:rtx3090,rtx3090", "compute2")
DEFAULT_RELEASE = "bookworm"


@dataclass(frozen=True)
class Wish:
    """What `up` was asked for. Whatever is left out is the default, or stays as it is."""

    compute: Sequence[str] = ()
    spares: Sequence[str] = ()
    release: str | None = None
    mirror: str | None = None
    security_mirror: str | None = None
    vms: Sequence[str] = ()
    host_releases: Sequence[str] = ()
    lived_in: bool = False

    def hosts(self, default_compute: Sequence[str] = ()) -> list[Host]:
        hosts = [
            Host(state.CONTROLLER, "controller"),
            *(state.parse_host(text, "compute") for text in self.compute or default_compute),
            *(state.parse_host(text, None) for text in self.spares),
        ]
        state.check_hosts(hosts)
        return hosts


def up(name: str, wish: Wish, report: Callable[[str], None]) -> Sandbox:
    with _turn(name):
        system.require_tools("ip", "nsenter", "ssh", "ssh-keygen", "systemd-nspawn", "unshare")
        sandbox = _load_if_it_matches(name, wish) if state.exists(name) else _create(name, wish, report)
        if off := [host.name for host in sandbox.hosts if not power.is_on(sandbox, host)]:
            report(f"Booting {', '.join(off)}")
        if bare := lived_in.lacking(sandbox, sandbox.hosts):
            report(f"Giving {', '.join(host.name for host in bare)} the traits of lived-in servers (about a minute)")
        _boot(sandbox, sandbox.hosts)
        if blocked := _out_of_reach(sandbox):
            report(
                f"Warning: {state.CONTROLLER} cannot reach {' or '.join(blocked)}. If this machine has a firewall "
                f"or Docker, allow traffic that comes in on {network.bridge_name(name)} (INPUT and FORWARD)."
            )
    return sandbox


def add(name: str, text: str, release: str | None = None, report: Callable[[str], None] = print) -> str:
    """Boot a spare host and return its address."""
    host = state.parse_host(text, None)
    with changing(name) as sandbox:
        sandbox.hosts.append(host)
        state.check_hosts(sandbox.hosts)
        if sandbox.lived_in:
            host.traits = lived_in.traits_at(len(sandbox.hosts) - 1, len(sandbox.hosts))
        if release:
            host.release, host.image = release, str(image.ensure(release, sandbox.mirrors, report))
        sandbox.save()
        _boot(sandbox, [host])
    return sandbox.address(host)


def switch(name: str, host_names: Sequence[str], *, off: bool, on: bool) -> None:
    """Turn these hosts (or all) off, on, or off and on again."""
    with changing(name) as sandbox:
        hosts = [sandbox.host(host_name) for host_name in host_names] or sandbox.hosts
        if off:
            power.stop(sandbox, hosts)
        if on:
            _boot(sandbox, hosts)


def wipe(name: str, host_name: str) -> None:
    """Give a host a new disk, as a fresh install would. It keeps its name, address and cards."""
    with changing(name) as sandbox:
        host = sandbox.host(host_name)
        power.stop(sandbox, [host])
        access.forget(sandbox, host)
        host.traits = []
        sandbox.save()
        disk.discard(sandbox, host)
        _boot(sandbox, [host])


def down(name: str, purge: bool = False) -> None:
    with _turn(name):
        _remove(name)
    if purge:
        with system.lock("machine"):
            if others := state.all_names():
                raise LabslurmError(
                    f"Sandbox {name} is down, but the caches stay: they are in use by {', '.join(others)}.",
                    "Take those down too, then run the same command again.",
                )
            with suppress(FileNotFoundError):
                shutil.rmtree(paths.CACHE)


@contextmanager
def changing(name: str) -> Iterator[Sandbox]:
    with _turn(name):
        yield state.load(name)


@contextmanager
def _turn(name: str) -> Iterator[None]:
    state.checked_name(name, "sandbox")
    system.become_ready_to_change()
    with system.lock(f"sandbox.{name}"):
        yield


def _remove(name: str) -> None:
    """Goes by the name alone, because a crash may have left anything and recorded nothing."""
    services.remove(services.label(name))
    if shutil.which("ip"):
        network.remove_links(name)
    if state.folder_of(name).exists():
        # First, so that a removal that is interrupted leaves nothing that looks like a sandbox.
        (state.folder_of(name) / "state.json").unlink(missing_ok=True)
        shutil.rmtree(state.folder_of(name))


def _create(name: str, wish: Wish, report: Callable[[str], None]) -> Sandbox:
    hosts, release = wish.hosts(DEFAULT_COMPUTE), wish.release or DEFAULT_RELEASE
    for text in wish.vms:
        state.make_virtual(hosts, text)
    for text in wish.host_releases:
        state.set_release(hosts, text)
    if wish.lived_in:
        if wish.vms:
            raise InputError("Only containers can be lived in.", "Leave out --vm or --lived-in.")
        for position, host in enumerate(hosts):
            host.traits = lived_in.traits_at(position, len(hosts))
    if wish.vms:
        vm.require_support()
    chosen_mirrors = mirrors.choose(wish.mirror, wish.security_mirror)
    _remove(name)
    with system.lock("machine"):
        # From here on the folder tells `down --purge` that the caches are in use.
        state.folder_of(name).mkdir(parents=True)
    try:
        built = image.ensure(release, chosen_mirrors, report)
        if wish.vms:
            image.ensure(release, chosen_mirrors, report, vm=True)
        for host in hosts:
            host.image = host.release and str(image.ensure(host.release, chosen_mirrors, report))
        with system.lock("machine"):
            subnet = network.free_subnet(name, [*network.routed_networks(), *_recorded_subnets()])
            sandbox = Sandbox(name, release, str(built), subnet, chosen_mirrors, hosts, wish.lived_in)
            sandbox.save()
    except BaseException:
        _remove(name)
        raise
    return sandbox


def _recorded_subnets() -> list[IPv4Network]:
    subnets = []
    for name in state.all_names():
        with suppress(LabslurmError):
            subnets.append(IPv4Network(state.load(name).subnet))
    return subnets


def _load_if_it_matches(name: str, wish: Wish) -> Sandbox:
    sandbox = state.load(name)
    start_afresh = f"Choose another --name, or first run: sudo labslurm sandbox down --name {name}"
    if wish.release not in (None, sandbox.release):
        raise InputError(f"Sandbox {name} exists already, and runs {sandbox.release}.", start_afresh)
    if wish.lived_in and not sandbox.lived_in:
        raise InputError(f"Sandbox {name} exists already, with bare hosts.", start_afresh)
    present = [host.name for host in sandbox.hosts]
    if missing := [host.name for host in wish.hosts() if host.name not in present]:
        raise InputError(f"Sandbox {name} exists already, without {', '.join(missing)}.", start_afresh)
    virtual = [host.name for host in sandbox.hosts if host.vm]
    if others := [text for text in wish.vms if text.partition(":")[0] not in virtual]:
        raise InputError(f"Sandbox {name} exists already, without the virtual machine {others[0]}.", start_afresh)
    releases = [f"{host.name}:{host.release or sandbox.release}" for host in sandbox.hosts]
    if others := [text for text in wish.host_releases if text not in releases]:
        raise InputError(f"Sandbox {name} exists already, without {others[0]}.", start_afresh)
    return sandbox


def _boot(sandbox: Sandbox, hosts: Sequence[Host]) -> None:
    network.ensure_bridge(sandbox.name, sandbox.bridge_address)
    access.ensure_key(sandbox)
    for host in sandbox.hosts:
        disk.ensure(sandbox, host)
        hardware.describe(host, sandbox.host_folder(host) / "hardware")
        if host.vm:
            vm.ensure_disks(sandbox, host)
    access.publish(sandbox)
    _ensure_package_cache(sandbox)
    power.start(sandbox, hosts)
    lived_in.apply(sandbox, hosts)


def _out_of_reach(sandbox: Sandbox) -> list[str]:
    """The machine's firewall is not ours to change, but what it blocks is best known before an install."""
    last = sandbox.hosts[-1]
    targets = {"the package cache": (sandbox.bridge_address, PORT), last.name: (sandbox.address(last), 22)}
    pid = power.init_pid(sandbox, sandbox.host(state.CONTROLLER))
    return [what for what, target in targets.items() if pid and not network.reaches(pid, *target)]


def _ensure_package_cache(sandbox: Sandbox) -> None:
    service, log = services.label(sandbox.name, "packages"), sandbox.folder / "packages.log"
    if services.processes(service):
        return
    folder, settings_file = paths.CACHE / "packages", sandbox.folder / "packages.json"
    folder.mkdir(parents=True, exist_ok=True)
    settings = {
        "address": sandbox.bridge_address,
        "folder": str(folder),
        "mirrors": sandbox.mirrors.urls,
        "proxies": mirrors.outward_proxies(),
    }
    # A private file and not arguments, because a proxy's address may hold a password.
    system.write_atomically(settings_file, json.dumps(settings), 0o600)
    services.start(service, "labslurm.sandbox.package_cache", [str(settings_file)], log)

    def settled() -> bool:
        with socket.socket() as probe:
            probe.settimeout(2)
            return probe.connect_ex((sandbox.bridge_address, PORT)) == 0 or not services.processes(service)

    if not system.wait_until(settled, seconds=60) or not services.processes(service):
        raise system.logged_failure("The sandbox's package cache did not start.", log, 3)
