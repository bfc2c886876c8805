"""A switched power strip, which the controller works by leaving a file named NODE.on or NODE.off."""

import threading
from types import SimpleNamespace

import pytest

from labslurm.sandbox import power, state

FOLDER = "/opt/strip"
NODES = ("a", "b")


@pytest.fixture(scope="session")
def strip(lab):
    """It ignores the orders in `broken`."""
    sandbox, done, broken = state.load(lab.name), threading.Event(), set()
    lab.on("control", f"sudo install -d -m 1777 {FOLDER}")
    folder = power.live_root(sandbox, sandbox.host("control")) / FOLDER.lstrip("/")

    def wire(node):
        while not done.wait(0.3):
            for order in folder.glob(f"{node}.*"):
                order.unlink()
                if order.name not in broken:
                    lab.sandbox("start" if order.suffix == ".on" else "stop", node)

    wires = [threading.Thread(target=wire, args=(node,), daemon=True) for node in NODES]
    for thread in wires:
        thread.start()
    yield SimpleNamespace(
        commands={word: f'touch {FOLDER}/"$NODE".{word}' for word in ("on", "off")},
        broken=broken,
        is_on=lambda node: power.is_on(sandbox, sandbox.host(node)),
    )
    done.set()
    for thread in wires:
        thread.join()
