"""Rebooting hosts that run no jobs, and waiting for them."""

from collections.abc import Collection, Mapping

from labslurm.engine.context import Context, Reporter
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.inventory.model import Connection
from labslurm.polling import poll
from labslurm.transport.openssh import in_new_login
from labslurm.transport.session import Session

BOOT_SECONDS = 1800
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_SHOW_BOOT = f"systemctl is-system-running --wait; cat {_BOOT_ID}"
_REBOOT = ["systemd-run", "--quiet", "--on-active=3", "--timer-property=AccuracySec=1", "systemctl", "reboot"]
# By name, how to reach each and the boot that it leaves.
Rebooting = Mapping[str, tuple[Connection, str]]


def reboot_soon(ctx: Context, names: Collection[str]) -> Rebooting:
    """A few seconds after this run has let go of them."""

    def arm(session: Session) -> tuple[Connection, str]:
        boot = session.check_output("cat", _BOOT_ID).strip()
        session.on_disconnect("reboot", _REBOOT)
        return session.connection, boot

    return ctx.pool.each(names, arm)


def await_boots(report: Reporter, rebooting: Rebooting) -> None:
    left = dict(rebooting)

    def are_back() -> bool:
        for name, (connection, boot) in tuple(left.items()):
            if _is_back(connection, boot):
                del left[name]
        return not left

    with report.phase(f"Waiting for {fold(left)} to boot"):
        if not poll(are_back, BOOT_SECONDS, longest_pause=5):
            cause = f"{fold(left)} has not come back from its reboot in {BOOT_SECONDS // 60} minutes"
            raise LabslurmError(cause, "Look at its console. Once it is up, run `labslurm doctor`.")


def _is_back(connection: Connection, boot: str) -> bool:
    """This machine itself never is: it goes down, and the command with it."""
    said = None if connection.local else in_new_login(connection, _SHOW_BOOT, 300)
    return said is not None and boot.encode() not in said
