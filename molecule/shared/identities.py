"""What the parts of the scenario `identity` have in common."""

HOSTS = ("control", "a", "b")
MIA, IVY = "mia's {{ pw }} #1", "ivy-local-pw-5"


def mail_address(lab, user):
    """As job mail finds it. Every node has that code."""
    code = f"from onhost import sssd; print(*sssd.mail_addresses({user!r}))"
    return lab.on("a", "cd /usr/local/libexec/labslurm && sudo python3 -B -", typed=code)
