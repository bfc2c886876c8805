"""The MIG instances of a card, and the device files that fence each."""

import re

from pydantic import BaseModel, ConfigDict

from labslurm.errors import HardwareError
from labslurm.facts.smi_xml import Entry

MINORS_TABLE = "/proc/driver/nvidia-caps/mig-minors"
_ROW = re.compile(r"^(gpu[0-9]+/gi[0-9]+(?:/ci[0-9]+)?)/access[ \t]+([0-9]{1,7})[ \t\r]*$", re.MULTILINE)


class Instance(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    gpu_instance: int
    compute_instance: int
    multiprocessors: int
    memory_mb: int  # of its GPU instance, whose compute instances all share it
    minors: tuple[int, int]  # of its GPU instance and of its compute instance

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in self.minors)


def read_instances(entry: Entry, table: str | None, label: str, way_out: str) -> tuple[Instance, ...]:
    """Of a card that has a minor number. `way_out` says how to do without the card."""
    smi, turn_off = f"nvidia-smi -i {entry.address}", f"turn MIG off with `nvidia-smi -i {entry.address} -mig 0`"
    if entry.mig != entry.mig_after_reset:
        raise HardwareError(
            f"{label} will {'leave' if entry.mig else 'enter'} MIG mode at its next reset",
            f"Finish that with `{smi} --gpu-reset` or a reboot, undo it with `{smi} -mig {entry.mig:d}`, or {way_out}.",
        )
    if not entry.mig:
        return ()
    if not entry.mig_devices:
        raise HardwareError(
            f"{label} is in MIG mode and has no instance, so no job could use it; instances do not survive a reboot",
            f"Create them there with `nvidia-smi mig -i {entry.address} -cgi PROFILE,... -C`, {turn_off}, "
            f"or {way_out}.",
        )
    if table is None:
        raise HardwareError(
            f"{label} has MIG instances, but mig-minors, the driver's table of their device numbers, is missing",
            f"It is {MINORS_TABLE} on that host, and `labslurm facts` saves it as mig-minors beside nvidia-smi.xml. "
            f"If the host has none, update its driver, {turn_off}, or {way_out}.",
        )
    minors = {name: int(minor) for name, minor in _ROW.findall(table)}
    instances = []
    for device in entry.mig_devices:
        gi, ci, multiprocessors, memory_mb = device
        if gi is None or ci is None or not multiprocessors or not memory_mb:
            raise HardwareError(
                f"nvidia-smi does not give the ids and the size of each MIG instance of {label}",
                f"It must run as root, outside a job. If it did, update the driver, {turn_off}, or {way_out}.",
            )
        names = f"gpu{entry.minor}/gi{gi}", f"gpu{entry.minor}/gi{gi}/ci{ci}"
        if missing := [name for name in names if name not in minors]:
            raise HardwareError(
                f"mig-minors has no line for {missing[0]}/access, a MIG instance of {label}",
                f"It must be the whole of {MINORS_TABLE} on that host. Save it again with `labslurm facts`.",
            )
        instances.append(
            Instance(
                gpu_instance=gi,
                compute_instance=ci,
                multiprocessors=multiprocessors,
                memory_mb=memory_mb,
                minors=(minors[names[0]], minors[names[1]]),
            )
        )
    # The driver's own order is not the same after they have been made again.
    return tuple(sorted(instances, key=lambda instance: (instance.gpu_instance, instance.compute_instance)))
