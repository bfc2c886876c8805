"""A host's power supply: the process that boots it, and boots it again when it asks to reboot."""

import os
import subprocess
import sys
import time
from pathlib import Path

from labslurm.sandbox import cgroups, hardware, network, paths, services, state, vm

_NSPAWN_ASKS_FOR_REBOOT = 133


def keep(sandbox_name: str, host_name: str) -> int:
    sandbox = state.load(sandbox_name)
    if sandbox.host(host_name).vm:
        return vm.boot(sandbox, sandbox.host(host_name))
    parents = cgroups.own()
    if cgroups.is_unified():
        cgroups.join(cgroups.create(parents, "keeper"))
        cgroups.pass_controllers_down(parents[0])
    while True:
        status = _boot(state.load(sandbox_name), host_name, parents)
        if status != _NSPAWN_ASKS_FOR_REBOOT:
            return status


def _boot(sandbox: state.Sandbox, host_name: str, parents: list[Path]) -> int:
    """Each boot gets new cgroups and a new network stack: only the disk remembers the last one."""
    host = sandbox.host(host_name)
    folder, address = sandbox.host_folder(host), sandbox.address(host)
    port = network.port_name(sandbox.name, address)
    network.remove_link(port)
    hardware.sync_driver(host, root=folder / "disk")
    settings = {
        "HOST": host.name,
        "IMAGE": host.image or sandbox.image,
        "ADDRESS": address,
        "MAC": network.mac_address(address),
        "BRIDGE": network.bridge_name(sandbox.name),
        "PORT": port,
        "KEEPER_PID": str(os.getpid()),
    }
    groups = cgroups.create(parents, services.label(sandbox.name, "host", host.name, "boot"))
    # Without --fork, older kernels leave the shell half in its time namespace, where it cannot start programs.
    in_new_namespaces = ["unshare", "--fork", "--mount", "--propagation=slave", "--net", *_fresh_uptime()]
    try:
        return subprocess.call(
            [*in_new_namespaces, "sh", paths.SCRIPTS / "boot.sh", *groups],
            env={"PATH": os.environ["PATH"], **settings},
            cwd=folder,
        )
    finally:
        cgroups.destroy(groups)
        network.remove_link(port)


def _fresh_uptime() -> list[str]:
    """Slurm tells that a node has rebooted by its uptime."""
    if not Path("/proc/self/ns/time").exists():
        return []
    since_boot = int(time.clock_gettime(time.CLOCK_BOOTTIME))
    return ["--time", f"--boottime=-{since_boot}", f"--monotonic=-{int(time.monotonic())}"]


if __name__ == "__main__":
    sys.exit(keep(*sys.argv[1:]))
