import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError
from labslurm.features.directory.backends import User
from labslurm.features.directory.class_list import differences
from labslurm.features.directory.homes import Home
from labslurm.features.directory.roster import NewUser
from labslurm.features.directory.ssh_keys import choose, key_files, parse_keys

ONE, TWO = (
    Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32)
    .public_key()
    .public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    .decode()
    for seed in (1, 2)
)


@pytest.mark.parametrize(
    ("line", "comments"),
    [
        (ONE, [""]),
        (f"{ONE} kai's laptop\r", ["kai's laptop"]),
        (f'from="10.*",command="a b" {ONE} x', ["x"]),
        (f"  # {ONE}", []),
        (ONE[:-9], []),
    ],
)
def test_the_lines_that_sshd_takes(line, comments):
    assert [key.comment for key in parse_keys([line])] == comments


@given(st.text(), st.text())
def test_any_text_around_a_key_is_survived(before, after):
    assert all(key.fingerprint.startswith("SHA256:") for key in parse_keys([before, f"{before} {ONE} {after}"]))


def test_a_key_is_chosen_in_each_way():
    first, second = keys = list(parse_keys([f"{ONE} laptop", f"{TWO} desk"]))
    for name in ("laptop", first.fingerprint, first.fingerprint[7:], f"{ONE} other"):
        assert choose(keys, name) == [first]
    assert choose(keys, "") == choose(keys, "lap") == []
    second.comment = "laptop"
    with pytest.raises(InputError, match="2 keys have the comment"):
        choose(keys, "laptop")


def test_the_files_that_sshd_reads():
    files = key_files(".ssh/authorized_keys /etc/keys/%u.%U %h/a%%u none", "kai", Home("/home/kai", 7, 8))
    assert files == ["/home/kai/.ssh/authorized_keys", "/etc/keys/kai.7", "/home/kai/a%u"]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({}, ""),
        ({"full_name": "Kai", "password": "other", "groups": ("Vision",), "keys": (f"{ONE} renamed",)}, ""),
        ({"full_name": "K; $(id)"}, "labslurm user change kai --full-name 'K; $(id)'"),
        ({"mail": "k@lab.example"}, "has no mail"),
        ({"groups": ("robots",)}, "labslurm group add-member robots kai"),
        ({"keys": (TWO,)}, "Unless it was revoked"),
    ],
)
def test_what_a_class_list_says_of_a_user_who_exists(row, said):
    kai = User("kai", 20000, "Kai", ("vision", "later"), False, "/bin/bash", "")
    assert [said in line for line in differences(NewUser("kai", **row), kai, [ONE])] == [True] * bool(said)
