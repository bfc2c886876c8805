import pytest

SCRIPTS = {"Epilog": "test ! -e /tmp/hang || exec sleep 900", "Prolog": "test ! -e /tmp/refuse"}


@pytest.fixture(scope="session")
def configure(lab):
    def write(settings=(), **more):
        hooks = {name: f"/opt/{name}" for name in SCRIPTS}
        more["updates"] = {"hold_drivers": False}  # Else unattended-upgrades would be no fault to plant.
        lab.configure(slurm={"settings": hooks | dict(settings)}, accounting={"max_gpus_per_user": 1}, **more)

    return write


@pytest.fixture(scope="session", autouse=True)
def cluster(lab, configure):
    for host in ("gpu", "cpu", "new"):
        for name, line in SCRIPTS.items():
            lab.on(host, f"sudo install /dev/stdin /opt/{name}", typed=f"#!/bin/sh\n{line}\n")
    configure()
    lab.labslurm("install", "--yes")
