"""`labslurm user change`: a user's full name, shell and mail address."""

from labslurm.errors import InputError
from labslurm.features.directory import roster
from labslurm.features.directory.users import UserManager
from labslurm.hostlist import fold
from labslurm.transport.session import Session


def check_details(name: str, full_name: str | None, shell: str | None, mail: str | None) -> None:
    if full_name is None and shell is None and mail is None:
        raise InputError("there is nothing to change", "Give --full-name, --shell or --mail.")
    roster.refuse(list(roster.detail_faults(roster.NewUser(name, full_name or "", mail=mail or ""))))


def change_user(manager: UserManager, name: str, full_name: str | None, shell: str | None, mail: str | None) -> None:
    """None leaves a detail as it is, and empty text removes it."""
    pool = manager.ctx.pool
    hosts = manager.also_local(name)
    if shell is not None:
        offered = pool.each(manager.local, lambda session: _offers_shell(session, shell))
        if lacking := [host for host in offered if not offered[host]]:
            cause = f"{shell!r} is not a login shell on {fold(lacking)} (nothing was changed)"
            raise InputError(cause, "Name one from /etc/shells. `software.packages` installs another on every host.")
    manager.backend.set_details(name, full_name, shell, mail)
    options = [*(("--shell", shell) if shell else ()), *(("--comment", full_name) if full_name is not None else ())]
    pool.each(hosts if options else (), lambda session: session.check_output("usermod", *options, "--", name))

    def shows(session: Session) -> bool:
        # directory.sssd may override the shell.
        is_free = shell and "override_shell" not in manager.backend.source.config.sssd
        return not is_free or session.run("getent", "passwd", "--", name).stdout.rstrip().endswith(f":{shell}")

    manager.show(shows)


def _offers_shell(session: Session, shell: str) -> bool:
    listed = shell.startswith("/") and shell in session.run("cat", "/etc/shells").stdout.splitlines()
    return listed and session.run("test", "-x", shell).ok
