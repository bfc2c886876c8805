import pytest

from labslurm.web import access


@pytest.mark.parametrize(
    ("settings", "admitted"),
    [
        ("usepam yes\nforcecommand none\nchrootdirectory none\nauthenticationmethods any", True),
        ("", False),
        ("allowusers ada\nallowusers k?i", True),
        ("allowusers ada", False),
        ("allowusers k.i", False),
        ("allowusers kai\ndenyusers k*", False),
        ("allowusers kai@192.0.2.0/24", True),
        ("allowusers kai@192.0.2.*,!192.0.2.7", False),
        ("allowusers kai@198.51.100.0/24", False),
        ("denyusers *@192.0.2.7", False),
        ("allowgroups gpu users", True),
        ("allowgroups sudo", False),
        ("allowusers kai\nallowgroups sudo", False),
        ("denygroups stud*", False),
        ("forcecommand internal-sftp", False),
        ("chrootdirectory /srv/jail", False),
        ("authenticationmethods publickey,password publickey,keyboard-interactive", False),
        ("authenticationmethods publickey,password password", True),
        ("refuseconnection yes", False),
    ],
)
def test_the_rules_of_sshd(settings, admitted):
    assert access.sshd_admits(settings, "kai", {"students", "gpu users"}, "192.0.2.7") == admitted


@pytest.mark.parametrize(
    ("settings", "keys_only"),
    [
        ("passwordauthentication yes", False),
        ("passwordauthentication no\nkbdinteractiveauthentication no", True),
        ("passwordauthentication no\nkbdinteractiveauthentication yes\nusepam yes", False),
        ("passwordauthentication no\nkbdinteractiveauthentication yes\nusepam no", True),
        ("passwordauthentication yes\nauthenticationmethods publickey", True),
        ("passwordauthentication yes\nauthenticationmethods publickey password", False),
    ],
)
def test_whether_sshd_takes_only_keys(monkeypatch, settings, keys_only):
    monkeypatch.setattr(access, "_sshd_settings", lambda *_: settings)
    assert access.takes_only_keys("kai", "192.0.2.7") == keys_only


@pytest.mark.parametrize("name", ["root", "nobody", "", "-x", "a,addr=192.0.2.7", "a\0", "no-such-user-here"])
def test_names_that_never_reach_pam(name):
    assert access.account_of(name) is None
