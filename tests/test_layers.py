"""Imports run one way, from the command line down to the tables."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import labslurm

PACKAGE = Path(labslurm.__file__).parent
# Each may import those before it.
LAYERS = [
    "errors",
    "hostlist",
    "catalog",
    "spec",
    "facts",
    "cluster",
    "render",
    "checks",
    "plan",
    "remote",
    "operations",
    "parts",
    "cli",
]
ALLOWED = {layer: set(LAYERS[: index + 1]) for index, layer in enumerate(LAYERS)}
ALLOWED["cli"].add("sandbox")
ALLOWED["sandbox"] = {"errors", "sandbox"}


@pytest.mark.parametrize("layer", ALLOWED)
def test_direction(layer):
    wrong = [
        f"{file.relative_to(PACKAGE)} imports {node.module}"
        for file in (PACKAGE / layer).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("labslurm.")
        if node.module.split(".")[1] not in ALLOWED[layer]
    ]
    assert wrong == []


def test_help_loads_neither_ansible_nor_paramiko():
    code = "import sys, labslurm.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"ansible", "ansible_runner", "paramiko"} & set(loaded)
