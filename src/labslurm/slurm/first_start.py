"""Running slurmctld once under another slurm.conf, to prepare its state before the real start."""

from collections.abc import Iterator
from contextlib import contextmanager

from labslurm import slurm
from labslurm.cluster.record import Record
from labslurm.polling import poll
from labslurm.transport.session import Session

UNIT = "labslurm-first-start"
_READY_SECONDS = 300


@contextmanager
def slurmctld_under(controller: Session, record: Record, text: str, cause: str) -> Iterator[None]:
    """It saves its state as the block ends. `cause` is the error if it does not start."""
    conf = f"{record.layout.config_dir}/slurmctld-first-start.conf"
    stop, remove = ["systemctl", "stop", UNIT], ["rm", "-f", conf]
    controller.on_disconnect(UNIT, stop, remove)
    for unit in (UNIT, "slurmctld"):
        controller.run("systemctl", "stop", unit, timeout=120)
    controller.write(conf, text.encode())
    controller.check_output("chmod", "644", conf)
    properties = ("User=slurm", "Group=slurm", "RuntimeDirectory=slurmctld", f"Environment=SLURM_CONF={conf}")
    controller.check_output(
        *("systemd-run", f"--unit={UNIT}", "--collect", *(f"--property={each}" for each in properties)),
        *(f"{record.prefix}/sbin/slurmctld", "-D", "-s"),
    )
    poll(lambda: slurm.unit_failed(controller, UNIT) or slurm.answers(controller), _READY_SECONDS)
    if not slurm.answers(controller):
        raise slurm.daemon_failure(controller, UNIT, cause)
    yield
    controller.check_output(*stop, timeout=120)
    controller.check_output(*remove)
    controller.on_disconnect(UNIT)
