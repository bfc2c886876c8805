"""Running slurmctld once under another slurm.conf, to prepare its state before the real start."""

from collections.abc import Iterator
from contextlib import contextmanager

from labslurm.cluster.record import Record
from labslurm.operations.run import poll
from labslurm.remote import slurm
from labslurm.remote.session import Session

UNIT = "labslurm-first-start"
_READY_SECONDS = 300


@contextmanager
def slurmctld_under(controller: Session, record: Record, text: str, cause: str) -> Iterator[None]:
    """It saves its state as the block ends. `cause` is the error if it does not start."""
    conf = f"{record.layout.config_dir}/slurmctld-first-start.conf"
    stop, remove = ["systemctl", "stop", UNIT], ["rm", "-f", conf]
    controller.promise(UNIT, stop, remove)
    for unit in (UNIT, "slurmctld"):
        controller.run("systemctl", "stop", unit, timeout=120)
    controller.write(conf, text.encode())
    controller.must("chmod", "644", conf)
    properties = ("User=slurm", "Group=slurm", "RuntimeDirectory=slurmctld", f"Environment=SLURM_CONF={conf}")
    controller.must(
        *("systemd-run", f"--unit={UNIT}", "--collect", *(f"--property={each}" for each in properties)),
        *(f"{record.prefix}/sbin/slurmctld", "-D", "-s"),
    )
    poll(lambda: slurm.unit_failed(controller, UNIT) or slurm.answers(controller), _READY_SECONDS)
    if not slurm.answers(controller):
        raise slurm.daemon_failure(controller, UNIT, cause)
    yield
    controller.must(*stop, timeout=120)
    controller.must(*remove)
    controller.promise(UNIT)
