"""The rows that need hosts."""

import itertools
from functools import partial

from benchmarks import hosts
from benchmarks.hosts import bare_hosts, labslurm, sandbox
from benchmarks.timing import median, show, show_phases

PROVEN = "sbatch as admin"
COMPILED = "Compiling Slurm"
# Each with what it prints about a healthy cluster.
LOOKS = {"plan": "No changes", "status": "idle", "doctor": "", "install": "No changes"}


def first_install():
    with bare_hosts(2):
        hosts.warm_package_cache()
        plain = hosts.plain_build()
    show("plain build on one host", plain)
    with bare_hosts(4):
        first = labslurm("install", expect=PROVEN)
    show("first install", first, plain, "plain builds", 1)
    show_phases(first)


def fill_caches():
    """For a run that leaves out the first install. It compiles only if this machine has no build yet."""
    with bare_hosts(2):
        labslurm("install", expect=PROVEN)


def four_hosts(rows):
    with bare_hosts(4):
        ping = _install(4, pings=5, target=25)
        if "look" in rows:
            _look(4, ping, runs=3)
        if "refresh-gres" in rows:
            _show_change("refresh-gres", partial(_swap_card, itertools.cycle(("rtx4090", "rtx3090"))), ping, 8)
        if "add-node" in rows:
            _show_change("add-node", partial(_add_node, itertools.count(3)), ping, 12)


def forty_hosts():
    with bare_hosts(40):
        _look(40, _install(40, pings=3, target=None), runs=3)


def _install(count, pings, target):
    ping = hosts.ping(pings)
    show(f"ping, {count} hosts", ping)
    installed = labslurm("install", expect=PROVEN)
    if COMPILED in installed.output:
        raise SystemExit("The build was not in the cache.")
    show(f"install, build cached, {count} hosts", installed, ping, target=target)
    show_phases(installed)
    return ping


def _look(count, ping, runs):
    for command, healthy in LOOKS.items():
        sample = median(partial(labslurm, command, expect=healthy), runs)
        show(f"{command}, nothing to do, {count} hosts", sample, ping, target=3)


def _show_change(work, take, ping, target):
    sample = median(take, 3)
    show(work, sample, ping, target=target)
    show_phases(sample)


def _swap_card(models):
    model = next(models)
    sandbox("gpus", "compute0", "rtx3090", model)
    return labslurm("refresh-gres", "compute0", "--yes", expect=f"gpu:{model}:1 opens its own")


def _add_node(numbers):
    name = f"compute{next(numbers)}"
    address = sandbox("add", f"{name}:rtx3090,rtx3090").output.split()[-1]
    return labslurm("add-node", name, "--address", address, "--yes", expect=f"{name}: {PROVEN}")
