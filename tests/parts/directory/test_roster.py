import base64
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError
from labslurm.parts.directory.roster import name_fault, public_key, read_csv

KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("roster") / "class.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_csv(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        'username,full name,groups\nzoe,"Zoë Li","a, b"\n',
        "\ufeffUser Name;Name;E-mail;Groups\r\n zoe ;Zoë Li;z@x;a,b\r\n;;;\r\n",
        "sep=;\r\nlogin;full_name;groups\r\nzoe;Zoë Li;a,b".encode("cp1252"),
        "username\tfull name\tgroups\r\nzoe\tZoë Li\ta;b\r\n".encode("utf-16"),
        "username,full name,groups\rzoe,Zoë Li,a;b\r",
    ],
)
def test_as_spreadsheets_save_it(read, content):
    [user] = read(content)
    assert (user.name, user.full_name, user.groups) == ("zoe", "Zoë Li", ("a", "b"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no column `username`"),
        ("username\n", "lists nobody"),
        ("username\nzoe\nzoe\n", ":3: zoe is listed twice"),
        ("username\nZoe Li\n", ":2: 'Zoe Li' is not a name"),
        ("username,password\nzoe,a,b\n", "more cells"),
        (f"username,ssh key\nzoe,{KEY[:-8]}\n", "not a whole public key"),
        ('username\n"zoe\n', "is not CSV"),
        (b"PK\3\4\0\0", "not a text file"),
    ],
)
def test_faults_name_their_line(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


@given(st.text('ab,;"\n\r\t \0é'))
def test_any_text_is_read_or_refused(read, text):
    with contextlib.suppress(InputError):
        assert all(name_fault(user.name) is None for user in read(f"username,groups\n{text}"))


@pytest.mark.parametrize("name", ["", "-rf", "1234", "a b", "a\n", "a,dc=x", "a" * 33, "é"])
def test_not_names(name):
    assert name_fault(name)


def test_keys():
    assert public_key(f" {KEY}  zoe@laptop\r") == f"{KEY} zoe@laptop"
    assert public_key(f'command="ls" {KEY}') is None
    assert public_key(KEY.replace("ssh-ed25519", "ssh-rsa")) is None


def test_a_title_above_the_column_names(tmp_path):
    (tmp_path / "class.csv").write_text("Vision, spring term\n\nusername;full name\nkai;Kai Li\n")
    assert [(user.name, user.full_name) for user in read_csv(tmp_path / "class.csv")] == [("kai", "Kai Li")]
