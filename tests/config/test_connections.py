import os
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest

from labslurm.inventory.model import Access, Connection
from labslurm.inventory.via_ansible import contained

HEAD = "[compute]\nn1 ansible_host=192.0.2.1\n[controller]\nhead "


def encrypt(text):
    with contained():
        from ansible.parsing.vault import VaultLib, VaultSecret

        return VaultLib().encrypt(text, VaultSecret(b"sesame")).decode()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("", {}),
        ("ansible_connection=local", {"local": True}),
        ("ansible_connection=ansible.builtin.ssh ansible_python_interpreter=auto_silent", {}),
        ("ansible_host=h ansible_user=u ansible_port=2222", {"address": "h", "user": "u", "port": 2222}),
        ("ansible_ssh_host=h ansible_ssh_user=u ansible_ssh_port='23'", {"address": "h", "user": "u", "port": 23}),
        ("ansible_user = u", {"user": "u"}),
        ("ANSIBLE_USER=u", {"user": "u"}),
        ("\n[all:vars]\nansible_user=u ; ours\nansible_password=a #b", {"user": "u", "password": "a #b"}),
        ("ansible_ssh_pass=a ansible_sudo_pass='b c'", {"password": "a", "become_password": "b c"}),
        ("ansible_password=1e5 ansible_become_pass=1234", {"password": "1e5", "become_password": "1234"}),
        ("ansible_host='{{ inventory_hostname | upper }}.{{ zone }}' zone=lab", {"address": "HEAD.lab"}),
        ("""ansible_ssh_extra_args="-J {{ hostvars['n1'].ansible_host }}" """, {"ssh_options": ("-J", "192.0.2.1")}),
        (
            """ansible_ssh_args=-C ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p gate"'""",
            {"ssh_options": ("-C", "-o", "ProxyCommand=ssh -W %h:%p gate")},
        ),
        ("ansible_private_key_file=~/k", {"key_file": os.path.expanduser("~/k")}),
        ("ansible_python_interpreter=/opt/py ansible_timeout=30", {"python": "/opt/py", "timeout": 30}),
        ("ansible_become_exe=/opt/sudo ansible_ssh_executable=s", {"become_exe": "/opt/sudo", "ssh_executable": "s"}),
        ("unused='{{ undefined }}'", {}),
    ],
)
def test_variables_become_finished_values(load, variables, expected):
    connection = load(HEAD + variables).inventory.controller.connection
    assert connection == replace(Connection("head"), **expected)
    assert type(connection.address) is str


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ("ansible_connection=winrm", "'winrm'"),
        ("ansible_become_method=doas", "'doas'"),
        ("ansible_port=ssh", "ansible_port must be a number"),
        ("ansible_host=-oProxyCommand=x", "ansible_host must be one word"),
        ("ansible_host=h:22", "ansible_port"),
        ("ansible_host=", "ansible_host must be one word"),
        ("ansible_host='{{ zone }}'", "'zone' is undefined"),
        ("ansible_password='a{{hunter2}}'", "ansible_password is a template"),
        ("ansible_password='a{%hunter2'", "ansible_password is a template"),
        ("ansible_private_key=hunter2", "not supported"),
        ("""ansible_ssh_common_args='-o "a'""", "quote"),
    ],
)
def test_a_bad_variable_is_refused_by_host_and_name(refusal, variables, words):
    message = refusal(HEAD + variables)
    assert "hosts, line 4: head: " in message
    assert words in message
    assert "hunter2" not in message


def test_variables_beat_flags_which_beat_the_environment(load, monkeypatch):
    monkeypatch.setenv("ANSIBLE_REMOTE_USER", "env")
    assert load(HEAD).inventory.controller.connection.user == "env"
    inventory = load(HEAD + "ansible_user=file", access=Access(user="flag", become_password="hunter2")).inventory
    assert [host.connection.user for host in inventory.hosts.values()] == ["file", "flag"]
    assert inventory.controller.connection.become_password == "hunter2"
    assert "hunter2" not in repr(inventory)


def test_variable_files_beside_the_inventory(load, tmp_path):
    files = {
        "group_vars/all.yml": "ansible_user: all\r\nansible_private_key_file: keys/lab\r\n".encode("utf-16"),
        "group_vars/compute/ssh.yml": "ansible_user: compute",
        "host_vars/head": "ansible_port: 2",
    }
    head, n1 = (host.connection for host in load(HEAD + "ansible_port=1", files).inventory.hosts.values())
    assert (head.user, head.port, n1.user, n1.key_file) == ("all", 2, "compute", str(tmp_path / "keys/lab"))


@pytest.mark.parametrize("contents", ["a: 'hunter2\n", "- hunter2\n", "a: !hunter2 b\n"])
def test_a_broken_variable_file_is_named(refusal, contents):
    message = refusal(HEAD, {"group_vars/all.yml": contents})
    assert "group_vars/all.yml" in message
    assert "hunter2" not in message


def test_a_host_keeps_its_variables_from_a_group_of_its_name(load):
    hosts = load(HEAD + "\n[login]\nlogin:2222 ansible_host=192.0.2.9\nlogin2\n").inventory.hosts
    assert hosts["login"].connection == Connection("192.0.2.9", port=2222)
    assert hosts["login2"].connection == Connection("login2")


@pytest.mark.parametrize("form", ["file", "inline", "inventory"])
def test_vault(load, refusal, tmp_path, form):
    inventory, files = HEAD + "ansible_become_password='{{ secret }}'", {"pass": "sesame\n"}
    if form == "file":
        files["host_vars/head.yml"] = encrypt("secret: hunter2")
    elif form == "inline":
        files["host_vars/head.yml"] = "secret: !vault |\n" + textwrap.indent(encrypt("hunter2"), "  ")
    else:
        inventory = encrypt(inventory + " secret=hunter2")
    for access in (Access(vault_password="sesame"), Access(vault_password_files=(tmp_path / "pass",))):
        assert load(inventory, files, access=access).inventory.controller.connection.become_password == "hunter2"
    for access in (Access(), Access(vault_password="wrong")):
        assert "--ask-vault-pass" in refusal(inventory, files, access=access)
    assert "gone: gives no password" in refusal(inventory, access=Access(vault_password_files=(tmp_path / "gone",)))
    if form != "inventory":
        assert load(inventory, files, connect=False).inventory.controller.connection == Connection("head")


def test_ansible_cfg_in_a_bare_environment(tmp_path):
    """In a process of its own, as Ansible finds ansible.cfg once: no home, an ASCII locale, non-blocking streams."""
    (tmp_path / "hosts").write_bytes((HEAD + "# é\n[a-b]\nhead\n").encode())
    (tmp_path / "sudo").write_text("hunter2\n")
    (tmp_path / "ansible.cfg").write_text(
        "[defaults]\nremote_user=cfg\nlog_path=log\nlocal_tmp=tmp\nbecome_password_file=sudo\n"
        "fact_caching=jsonfile\nfact_caching_connection=facts\n[ssh_connection]\nssh_args=-J gate\n"
    )
    code = """if True:
        import os, pathlib
        from labslurm.inventory.load import load_spec
        os.set_blocking(1, False)
        found = load_spec(pathlib.Path("hosts")).inventory.controller.connection
        print(found.user, *found.ssh_options, found.become_password, *(n for n in os.environ if "ANSIBLE" in n))
    """
    environment = {"HOME": str(tmp_path / "home"), "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("cfg -J gate hunter2\n", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ansible.cfg", "hosts", "sudo"]
