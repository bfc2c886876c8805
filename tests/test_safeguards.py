"""What keeps users apart and secrets safe, where a mistake would leave every command working."""

import base64
import os
import pwd
from pathlib import Path
from types import SimpleNamespace

import ansible_runner
import pytest
import yaml

from labslurm.agent import commands, files
from labslurm.catalog import bundle, paths
from labslurm.inventory.model import Connection
from labslurm.transport.log import RunLog
from labslurm.transport.pool import ConnectionPool
from labslurm.transport.roles import run_roles


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_users_command_has_nothing_of_roots():
    nobody = pwd.getpwnam("nobody")
    said = commands.run(["sh", "-c", "id -u; id -G; echo $HOME"], user="nobody")["stdout"]
    assert said.split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir]


def test_only_munge_may_read_its_key():
    tasks = yaml.safe_load((bundle.ROLES / "munge/tasks/main.yml").read_text())
    [(task, key)] = [(task, file) for task in tasks for file in task["labslurm_files"].get("files", ())]
    assert (key["path"], key["owner"], key["mode"], task["no_log"]) == (paths.MUNGE_KEY, "munge", "0400", True)


def test_only_root_may_read_what_labslurm_keeps_on_a_host(tmp_path):
    key = tmp_path / "labslurm/munge.key"
    files.write(str(key), base64.b64encode(b"key").decode())
    assert [path.stat().st_mode & 0o777 for path in (key.parent, key)] == [0o700, 0o600]


def test_ansible_is_given_no_secret_in_the_clear(tmp_path, monkeypatch):
    class Started(Exception):
        pass

    def start(runner):
        on_disk = [path.read_text() for path in Path(runner.config.private_data_dir).rglob("*") if path.is_file()]
        raise Started("\n".join([*on_disk, *runner.config.command, *runner.config.env.values()]))

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(ansible_runner.Runner, "run", start)
    connection = Connection("a", become_password="sudo-secret")
    session = SimpleNamespace(connection=connection, python="python3")
    with ConnectionPool(RunLog("test"), 1) as pool, monkeypatch.context() as patch:
        patch.setattr(pool, "sessions", {"a": session})
        with pytest.raises(Started) as given:
            run_roles(pool, {"a": {"munge": {"munge_key_base64": "munge-secret"}}}, ["munge"], print, print)
    assert "$ANSIBLE_VAULT" in str(given.value)
    assert not [secret for secret in ("sudo-secret", "munge-secret") if secret in str(given.value)]
