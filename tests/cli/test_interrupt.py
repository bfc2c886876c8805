"""Ctrl-C while the command is still loading."""

import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == {module!r}:
            {how}

    def __set_name__(self, *_):
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
sys.argv[1:] = ["status"]
from labslurm.cli.main import main
main()
"""


@pytest.mark.parametrize("module", ["typer", "labslurm.workflows.status"])
@pytest.mark.parametrize("how", ["signal.raise_signal(signal.SIGINT)", "class Made: field = self"])
def test_it_prints_no_traceback(module, how, tmp_path):
    program = PROGRAM.format(module=module, how=how)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr.strip()) == (130, "")
