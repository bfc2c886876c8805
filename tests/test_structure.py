"""What import-linter cannot hold."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import labslurm
from labslurm.catalog.bundle import ROLES
from labslurm.engine.context import Context
from labslurm.workflows.features import FEATURES, all_features

PACKAGE = Path(labslurm.__file__).parent


def sources(*folders):
    return {path: path.read_text("utf-8") for folder in folders for path in (PACKAGE / folder).rglob("*.py")}


def test_what_runs_on_a_host_needs_only_the_standard_library():
    text = "\n".join(sources("agent", "onhost", "sandbox/guest").values())
    imported = set(re.findall(r"(?m)^ *(?:from (\w+)\S* import|import (\w+))", text))
    assert {"".join(names) for names in imported} <= sys.stdlib_module_names


def test_no_program_on_a_host_looks_for_packages_in_a_home():
    """They could shadow the system's, and a home whose server is down would hang the program."""
    programs = [*(PACKAGE / "onhost").rglob("*.py"), *(it for it in ROLES.glob("*/files/**/*") if it.is_file())]
    shebangs = {path: line for path in programs if (line := re.match(rb"#!.*python.*", path.read_bytes()))}
    assert shebangs
    assert [path.name for path, line in shebangs.items() if b" -I" not in line[0]] == []


def test_the_core_names_no_role_of_a_feature():
    roles = {role.name for feature in FEATURES for role in feature.roles} - {"slurmdbd"}  # also one of Slurm's daemons
    names = re.compile("|".join(f'"{role}"' for role in roles))
    core = sources("phases", "engine", "slurm", "transport", "plan", "render")
    assert {path.name: found for path, text in core.items() if (found := names.findall(text))} == {}


def test_each_role_has_a_place_among_the_plays():
    runnable = {path.parents[1].name for path in ROLES.glob("*/meta/argument_specs.yml")}
    assert runnable <= Context(None, None, None, all_features()).roles.keys()


@pytest.mark.parametrize("index", range(len(FEATURES)))
def test_a_feature_comes_after_those_that_it_needs(index):
    earlier = {feature.name for feature in FEATURES[:index]}
    assert set(FEATURES[index].needs) <= earlier
    assert FEATURES[index].name not in earlier


def test_help_loads_neither_ansible_nor_paramiko():
    code = (
        "import atexit, sys; from labslurm.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); sys.argv[1:] = ['--help']; main()"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "labslurm.cli.install" in loaded
    assert not {"ansible", "ansible_runner", "paramiko", "pydantic"} & set(loaded)
