"""Swapping, breaking and mending a host's cards, whether it is on or off."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from labslurm.errors import InputError
from labslurm.sandbox import cards, hardware, power
from labslurm.sandbox.lifecycle import changing
from labslurm.sandbox.state import Host


def set_cards(name: str, host_name: str, models: Sequence[str], minors: Sequence[int] | None) -> None:
    with _editing(name, host_name) as host:
        host.cards = cards.fit(models, host.cards, minors)
        if not host.cards:
            host.fault = None


def set_fault(name: str, host_name: str, fault: str | None) -> None:
    with _editing(name, host_name) as host:
        if fault:
            _require_cards(host)
        host.fault = fault


def set_load(name: str, host_name: str, slot: int | None, **figures: int | None) -> None:
    """On one card or on all. A figure that is None stays as it is."""
    given = {key: value for key, value in figures.items() if value is not None}
    with _editing(name, host_name) as host:
        for place in range(len(host.cards)) if slot is None and host.cards else [_slot(host, slot)]:
            card = host.cards[place]
            load = replace(card.load, **given)
            if load.memory_mib > (size := cards.MODELS[card.model].memory_mib):
                raise InputError(
                    f"The {card.model} in slot {place} has {size} MiB.", "Give --memory no more than that."
                )
            host.cards[place] = replace(card, load=load)


def log_xid(name: str, host_name: str, slot: int | None, xid: int) -> None:
    with changing(name) as sandbox:
        host = _container(sandbox.host(host_name))
        card, root = host.cards[_slot(host, slot)], power.live_root(sandbox, host)
        if root is None:
            raise InputError(f"{host.name} is off.", f"sudo labslurm sandbox start {host.name} --name {name}")
        hardware.log_xid(card, xid, root)


def add_process(name: str, host_name: str, pid: int) -> None:
    with changing(name) as sandbox:
        host = _container(sandbox.host(host_name))
        _require_cards(host)
        root = power.live_root(sandbox, host)
        if root is None or not (root / "proc" / str(pid)).exists():
            raise InputError(f"{host.name} has no process {pid}.", "Give the PID as `ps` on that host shows it.")
        hardware.attach_process(pid, root)


@contextmanager
def _editing(name: str, host_name: str) -> Iterator[Host]:
    with changing(name) as sandbox:
        host = _container(sandbox.host(host_name))
        yield host
        sandbox.save()
        hardware.describe(host, sandbox.host_folder(host) / "hardware")
        # A host that is off gets its driver when it boots.
        if root := power.live_root(sandbox, host):
            hardware.sync_driver(host, root)


def _slot(host: Host, slot: int | None) -> int:
    """The last, unless one is named."""
    _require_cards(host)
    last = len(host.cards) - 1
    if slot is not None and not 0 <= slot <= last:
        raise InputError(f"{host.name} has no card in slot {slot}.", f"Give --card a number from 0 to {last}.")
    return last if slot is None else slot


def _require_cards(host: Host) -> None:
    if not host.cards:
        raise InputError(f"{host.name} has no cards.", "Give it some with `labslurm sandbox gpus`.")


def _container(host: Host) -> Host:
    if host.vm:
        raise InputError(f"{host.name} is a virtual machine, whose cards are fixed.", "Try this on a container.")
    return host
