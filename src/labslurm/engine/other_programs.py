"""Whether a host has a program of its own under a name that labslurm would use."""

from labslurm.transport.session import Session

MARK = "# Written by labslurm"
_FOLDERS = ("/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/snap/bin")


def other_programs(session: Session, name: str) -> tuple[str, ...]:
    """Those that ours in /usr/local/bin would replace, hide or be hidden by. A link that leads nowhere counts."""
    paths = [f"{folder}/{name}" for folder in _FOLDERS]
    is_not_ours = ("!", "-exec", "grep", "-qsI", f"^{MARK}", "{}", ";")
    found = session.run("find", "-P", *paths, "-maxdepth", "0", *is_not_ours, "-print").stdout.splitlines()
    return tuple(path for path in paths if path in found)
