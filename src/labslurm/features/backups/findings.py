"""What `doctor` says of the nightly backups."""

from collections.abc import Collection, Iterator
from pathlib import Path

from labslurm.checks.finding import Finding
from labslurm.facts.text import printable
from labslurm.features.backups.choice import Key

# One night may go wrong, but not two.
OLDEST_SECONDS = 50 * 3600
START = "`systemctl start labslurm-backup`"


def check_last_night(controller: str, age: float, has_succeeded: bool, error: str | None) -> Iterator[Finding]:
    """`age` is that of the last success, or else of the timer."""
    last = f"the last good one is {age // 3600:.0f} hours old" if has_succeeded else "none has succeeded yet"
    if error is not None:
        yield Finding(
            "backup-failed",
            (controller,),
            f"its nightly backup failed, and {last}",
            f"Fix the cause, or set backups.host or backups.folder to another place. Then run {START} on it, as root.",
            (printable(error.strip())[:300],),
            "fault" if age > OLDEST_SECONDS else "warning",
        )
    elif age > OLDEST_SECONDS:
        remedy = f"Run `labslurm install`, which mends its timer, and then {START} on it, as root."
        yield Finding("backup-old", (controller,), f"its nightly backup has not run, and {last}", remedy)


def check_key(key: Key, own: Collection[str], file: Path, is_controller: bool) -> Iterator[Finding]:
    """`own` are the public halves of the keys on this machine."""
    if is_controller and key.recipient in own:
        yield Finding(
            "backup-key-on-controller",
            (),
            "the key that opens the nightly backups' copies is on the controller, and would be lost with it",
            f"Copy {file} to your own machine or a password manager, then delete it here.",
            severity="warning",
        )
    elif not is_controller and key.recipient not in own:
        yield Finding(
            "backup-key-missing",
            (),
            f"this machine has no key that opens the nightly backups' copies; it was made by {printable(key.made_by)}",
            f"Add the lines of that key's file to {file}. If it is lost, or each of you is to have one's own, put "
            "public keys from age-keygen in backups.recipients, and run `labslurm install`.",
            severity="warning",
        )
