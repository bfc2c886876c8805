"""Home folders at a first login. Root cannot make one on a host that mounts them, so that host asks the server."""

from collections.abc import Sequence

from labslurm.cluster.record import Record
from labslurm.features.storage.seen import Seen
from labslurm.features.storage.shared import served
from labslurm.plan.tasks import Task

ROLE, UNIT = "shared_homes", "labslurm-homes"


def folders(record: Record, host: str) -> list[str]:
    """All that it serves, since a directory may put homes in any of them."""
    return served(record, host) if record.config.directory else []


def variables(wanted: Sequence[str], before: Sequence[str]) -> dict[str, list[str]]:
    return {f"{ROLE}_folders": list(wanted), f"{ROLE}_former": [path for path in before if path not in wanted]}


def task(record: Record, host: str, seen: Seen) -> Task:
    wanted = folders(record, host)
    given = variables(wanted, seen.ours_exported)
    former = {f"{ROLE}_former": given.pop(f"{ROLE}_former")}
    if not wanted:
        return Task(host, ROLE, given, unstamped=former, undoes=True)
    units = (f"/etc/systemd/system/{UNIT}.{kind}" for kind in ("path", "service"))
    watched = ("/usr/local/libexec/labslurm/make-homes", *units, *(f"{path}/.labslurm-new-homes" for path in wanted))
    return Task(host, ROLE, given, unstamped=former, watched=watched, enables=(f"{UNIT}.path",), service=f"{UNIT}.path")
