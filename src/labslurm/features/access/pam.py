"""The PAM lines that tie an SSH login to a job."""

import re
from collections.abc import Sequence

SSHD = "/etc/pam.d/sshd"
ACCOUNT = "/etc/pam.d/labslurm-account"
SESSION = "/etc/pam.d/labslurm-session"
COMMON_SESSION = "/etc/pam.d/common-session"


def _tests(users: Sequence[str], groups: Sequence[str]) -> tuple[str, str]:
    return (
        f"pam_succeed_if.so quiet user in [{':'.join(users)}]",
        f"pam_succeed_if.so quiet user ingroup [{':'.join(groups)}]",
    )


def account_lines(prefix: str, node: str, users: Sequence[str], groups: Sequence[str]) -> str:
    """`users` and the members of `groups` jump over the module, so they get in even if it is missing."""
    by_name, by_group = _tests(users, groups)
    module = f"{prefix}/lib/security/pam_slurm_adopt.so"
    return (
        "# Written by labslurm: SSH needs a job on this node, except for administrators.\n"
        f"account [success=2 default=ignore] {by_name}\n"
        f"account [success=1 default=ignore] {by_group}\n"
        f"account required {module} nodename={node} action_adopt_failure=deny action_generic_failure=deny\n"
    )


def logind_condition(users: Sequence[str], groups: Sequence[str]) -> str:
    """Lines that skip the next one, pam_systemd, which would take a session out of its job's cgroup again."""
    by_name, by_group = _tests(users, groups)
    return f"session [success=1 default=ignore] {by_name}\nsession [success=ignore default=1] {by_group}\n"


def misfit(sshd_stack: str) -> str | None:
    """Why our lines would have no place or no effect in this /etc/pam.d/sshd."""
    if not re.search(r"^@include[ \t]+(common|labslurm)-session[ \t]*$", sshd_stack, re.MULTILINE):
        return "has no line `@include common-session`"
    if not re.search(r"^(-?account\s|@include\s+common-account)", sshd_stack, re.MULTILINE):
        return "has no account lines"
    if re.search(r"^[^#\n]*pam_systemd\.so", sshd_stack, re.MULTILINE):
        return "names pam_systemd.so itself, which takes a session out of its job"
    return None
