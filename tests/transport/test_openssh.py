import pytest

from labslurm.inventory.model import Connection
from labslurm.transport.openssh import explain_failure, ssh_command, ssh_environment


@pytest.mark.parametrize(
    ("stderr", "kind"),
    [
        ("ssh: connect to host 192.0.2.1 port 22: No route to host", "unreachable"),
        ("ssh: Could not resolve hostname gpu9: Name or service not known", "unreachable"),
        ("@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\nHost key verification failed.", "host-key"),
        ("Host key verification failed.", "host-key"),
        ("Connection timed out during banner exchange\nConnection to UNKNOWN port 65535 timed out", "unreachable"),
        ("Connection to 192.0.2.1 port 22 timed out", "login"),
        ("admin@gpu1: Permission denied (publickey).", "login"),
        ("sudo: unable to resolve host gpu1: Connection timed out\nsudo: a password is required", "sudo"),
        ("sh: 1: exec: sudo: not found", "sudo"),
        ("admin is not in the sudoers file.", "sudo"),
        ("sudo: python3: command not found", "python"),
        ("This account is currently not available.", "login"),
    ],
)
def test_failures(stderr, kind):
    assert explain_failure(Connection("192.0.2.1"), stderr).kind == kind


def test_a_password_stays_out_of_argv_and_an_address_is_never_an_option():
    connection = Connection("-oProxyCommand=x", password="hunter2")
    assert ssh_command(connection)[-2:] == ["--", "-oProxyCommand=x"]
    assert "hunter2" not in " ".join(ssh_command(connection))
    assert "hunter2" in ssh_environment(connection).values()


@pytest.mark.parametrize(
    ("said", "command"),
    [
        ('ssh-keygen -f "/home/ada/.ssh/known_hosts" -R "[gpu1]:2222"', None),
        ("ssh-keygen -f '/root/.ssh/known_hosts' -R '192.0.2.1'", None),
        ('ssh-keygen -f "$(anything)" -R "gpu1"; anything', "ssh-keygen -R 192.0.2.1"),
    ],
)
def test_a_host_does_not_write_the_command_that_is_advised(said, command):
    error = explain_failure(Connection("192.0.2.1"), f"REMOTE HOST IDENTIFICATION HAS CHANGED\n  {said}\r\n")
    assert f"`{command or said}`" in error.remedy
