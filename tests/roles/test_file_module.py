"""The module gets its arguments pasted into its source, so text must not be able to end the string."""

import getpass
import os
import subprocess
import sys
from pathlib import Path

from labslurm.catalog.bundle import ROLES
from labslurm.transport.variables import as_yaml

TEXTS = ['"""', '\\"""; raise SystemExit #', "ends in \\", '"', "", "$HOME {{ 1 }} é\n\0"]


def test_any_text_is_written_as_it_is_once_and_never_in_check_mode(tmp_path):
    files = [{"path": f"{tmp_path}/{n}", "content": text, "owner": getpass.getuser()} for n, text in enumerate(TEXTS)]
    place = {"labslurm_files": {"files": "{{ files }}"}}
    (tmp_path / "variables.yml").write_text(as_yaml({"files": files}))
    (tmp_path / "play.yml").write_text(f"""
        - hosts: localhost
          gather_facts: false
          roles: [file_module]
          tasks:
            - {{<<: {place}, check_mode: true, register: checked}}
            - {{<<: {place}, register: first}}
            - {{<<: {place}, register: second}}
            - assert: {{that: [checked is changed, first is changed, second is not changed]}}
    """.rstrip())  # fmt: skip
    # In the folder that the module starts in, as it might be in an administrator's home.
    (tmp_path / "json.py").write_text("raise SystemExit(1)")
    done = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "--extra-vars=@variables.yml", "play.yml"],
        cwd=tmp_path,
        env={**os.environ, "ANSIBLE_ROLES_PATH": str(ROLES), "ANSIBLE_PIPELINING": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [Path(file["path"]).read_text() for file in files] == TEXTS
