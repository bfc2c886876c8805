import pytest

from labslurm.features.access.pam import account_lines, misfit

DEBIAN = "@include common-auth\naccount required pam_nologin.so\n@include common-account\n@include common-session\n"


def test_administrators_jump_exactly_over_the_module():
    _, by_name, by_group, module = account_lines("/opt/s", "gpu1", ["ops", "root"], ["sudo", "gpu admins"]).splitlines()
    assert by_name == "account [success=2 default=ignore] pam_succeed_if.so quiet user in [ops:root]"
    assert by_group == "account [success=1 default=ignore] pam_succeed_if.so quiet user ingroup [sudo:gpu admins]"
    assert module.startswith("account required /opt/s/lib/security/pam_slurm_adopt.so nodename=gpu1 ")


@pytest.mark.parametrize(
    ("stack", "fits"),
    [
        (DEBIAN, True),
        (DEBIAN.replace("common-session", "labslurm-session"), True),
        (f"{DEBIAN}# session optional pam_systemd.so\n", True),
        (f"{DEBIAN}-session optional pam_systemd.so\n", False),
        (DEBIAN.replace("common-session", "common-session-noninteractive"), False),
        ("@include common-session\n", False),
    ],
)
def test_a_stack_where_the_lines_would_do_nothing_is_refused(stack, fits):
    assert (misfit(stack) is None) == fits
