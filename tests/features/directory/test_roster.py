import base64
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError
from labslurm.features.directory.roster import name_fault, public_key, read_csv, read_keys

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
        "sep=;\r\nlogin;full_name;groups\r\nzoe;Zoë Li;a,b",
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
        ("username;name\nada;Ada\njan;Dvořák".encode("cp1250"), "line 3: is not text in UTF-8"),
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


@pytest.mark.parametrize(
    ("kind", "fields", "is_key"),
    [
        ("ssh-ed25519", [bytes(3)], False),
        ("ssh-ed25519", [bytes(32), b"more"], False),
        ("ecdsa-sha2-nistp256", [b"nistp256", b"\4" + bytes(64)], False),
        ("ssh-dss", [b"\1"] * 4, False),
        ("sk-ssh-ed25519@openssh.com", [bytes(32), b"ssh:"], True),
    ],
)
def test_a_key_is_one_that_can_log_in(kind, fields, is_key):
    blob = b"".join(len(field).to_bytes(4) + field for field in (kind.encode(), *fields))
    line = f"{kind} {base64.b64encode(blob).decode()}"
    assert public_key(line) == (line if is_key else None)


def test_a_title_above_the_column_names(tmp_path):
    (tmp_path / "class.csv").write_text("Vision, spring term\n\nusername;full name\nkai;Kai Li\n")
    assert [(user.name, user.full_name) for user in read_csv(tmp_path / "class.csv")] == [("kai", "Kai Li")]


OTHER_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(range(32))).decode()


@pytest.mark.parametrize(
    "content",
    [
        'username, full name, password\nzoe, "Li, Zoë", s3cret\n',
        'username,full name,password\nzoe,"Li, Zoë",s3cret\nUsername,Full Name,Password,\n',
        'Login,,\nusername,full name,password\nzoe,"Li, Zoë",s3cret\n',
        "Login\nUser;Name;Initial password (change it)\nzoe;Li, Zoë;s3cret\n",
        "Users, spring\nusername\tssh key\tfull name\ttemp_password\nzoe\t\tLi, Zoë\ts3cret\n",
    ],
)
def test_as_people_type_it(read, content):
    assert [(user.name, user.full_name, user.password) for user in read(content)] == [("zoe", "Li, Zoë", "s3cret")]


@pytest.mark.parametrize(("content", "names"), [("Login\nusername\nzoe\n", ["zoe"]), ("login\nuser\n", ["user"])])
def test_a_title_is_no_user_and_a_user_is_no_title(read, content, names):
    assert [user.name for user in read(content)] == names


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("username,password\nzoe,s3cret \n", ":2: its password starts or ends with a space"),
        ("username,password\nzoe,a\npassword,username\nb,kai\n", ":3: names the columns again"),
    ],
)
def test_what_is_ambiguous_is_refused(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_quotes_keep_a_password_s_spaces(read):
    assert read('username,password\nzoe, " a b "\n')[0].password == " a b "


@pytest.mark.parametrize("between", [" ", ", ", ";", "\n", '","', ""])
def test_every_key_of_a_user_is_read(read, between):
    [user] = read(f'username,ssh pub key,ssh key 2\nzoe,"{KEY} zoe@laptop{between}{OTHER_KEY}"\n')
    assert user.keys == (f"{KEY} zoe@laptop", OTHER_KEY)


def test_two_keys_on_one_line_of_a_pub_file():
    assert read_keys(f"{KEY} a {OTHER_KEY}") == [f"{KEY} a", OTHER_KEY]


def test_columns_that_are_not_read_are_named(tmp_path):
    (tmp_path / "class.csv").write_text("username,E-mail,,Notes,Kennwort\nkai,k@x,7,,s3cret\n")
    warnings = []
    read_csv(tmp_path / "class.csv", warnings.append)
    assert "not read: number 3, Kennwort. " in warnings[0]
    assert "s3cret" not in warnings[0]


def test_a_persian_name_keeps_its_non_joiner(read):
    name = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627"
    assert read(f"username,full name\nali,{name}\n")[0].full_name == name
    with pytest.raises(InputError, match="control character"):
        read("username,full name\nali,a\u202eb\n")
