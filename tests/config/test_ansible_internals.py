"""An override of a method that Ansible has renamed would be silently unused."""

import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement

from labslurm.inventory.via_ansible import contained

OUR_OWN = {"_tidied", "_reach"}


def test_every_private_method_that_we_override_exists_in_ansible():
    with contained():
        from labslurm.inventory.via_ansible import files, limits, parse

    for ours in (files.Files, limits.LimitedData, parse._IniParser, parse._YamlParser):
        own = [base for base in ours.__mro__ if base.__module__.startswith("labslurm.")]
        private = {
            name for base in own for name, it in vars(base).items() if callable(it) and name[0] == "_" != name[1]
        }
        theirs = {name for base in ours.__mro__ if base not in own for name in vars(base)}
        assert private - OUR_OWN <= theirs, ours


def test_ansible_has_an_upper_bound():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    needs = {need.name: need.specifier for need in map(Requirement, project["dependencies"])}
    for name in ("ansible-core", "ansible-runner"):
        assert version(name) in needs[name]
        assert "99" not in needs[name]
