"""The rows that need hosts."""

import itertools
import shutil
import time
from functools import partial
from pathlib import Path

from benchmarks import hosts
from benchmarks.hosts import bare_hosts, labslurm, sandbox
from benchmarks.timing import median, ratio, show, show_phases

PROVEN = "sbatch as admin"
SETTLING_SECONDS = 20  # for services that have just started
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
        ping, _ = _install(4, pings=5, target=14)
        if "look" in rows:
            _look(4, ping, runs=3)
        if "refresh-gres" in rows:
            _show_change("refresh-gres", partial(_swap_card, itertools.cycle(("rtx4090", "rtx3090"))), 3, ping, 8)
        if "add-node" in rows:
            _show_change("add-node, 4 hosts", partial(_add_node, itertools.count(3)), 5, ping, 9)
    if "install" in rows:
        _apt_alone(4, ping)


def every_feature():
    with bare_hosts(4):
        Path(hosts.FOLDER, "hook.sh").write_text("#!/bin/sh\n")
        shutil.copy(Path(__file__).with_name("every_feature.yml"), Path(hosts.FOLDER, "labslurm.yml"))
        labslurm("install", "--yes", expect=PROVEN)
        time.sleep(SETTLING_SECONDS)
        show("ping, 4 hosts", ping := hosts.ping(5))
        show(
            "nothing to do, with every feature",
            median(partial(labslurm, "install", expect="No changes"), 5),
            ping,
            target=2,
        )


def forty_hosts(rows):
    with bare_hosts(40):
        ping, installed = _install(40, pings=3, target=20)
        _look(40, ping, runs=3)
        _show_change("add-node, 40 hosts", partial(_add_node, itertools.count(39)), 3, ping, 3)
    if "forty-apt" in rows:
        _apt_alone(40, ping)
    if "forty-released" in rows:
        released = _install_released(40)
        show("the last release's install, 40 hosts", released, ping)
        print("    ", ratio(installed.own_cpu / released.own_cpu, "of its CPU time here", 0.5))


def _install_released(count):
    """The first install leaves its build in the cache."""
    with hosts.released_version() as variables:
        for size in (2, count):
            with bare_hosts(size):
                Path(hosts.FOLDER, "labslurm.yml").unlink()
                sample = labslurm("install", expect=PROVEN, **variables)
    return sample


def _apt_alone(count, ping):
    with bare_hosts(count):
        show(f"apt alone, {count} hosts", hosts.plain_apt(), ping)


def _install(count, pings, target):
    ping = hosts.ping(pings)
    show(f"ping, {count} hosts", ping)
    installed = labslurm("install", expect=PROVEN)
    if COMPILED in installed.output:
        raise SystemExit("The build was not in the cache.")
    show(f"install, build cached, {count} hosts", installed, ping, target=target)
    show_phases(installed)
    return ping, installed


def _look(count, ping, runs):
    for command, healthy in LOOKS.items():
        sample = median(partial(labslurm, command, expect=healthy), runs)
        show(f"{command}, nothing to do, {count} hosts", sample, ping, target=2 if command == "install" else 3)


def _show_change(work, take, runs, ping, target):
    sample = median(take, runs)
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
