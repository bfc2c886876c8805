"""Imports run one way, from the command line down to the tables."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import labslurm

PACKAGE = Path(labslurm.__file__).parent
ROOT = Path(__file__).parents[1]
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
ALLOWED["onhost"] = set()
ALLOWED["sandbox"] = {"errors", "sandbox"}
# What reaches a host or starts a program, and the only places that may import it.
CONFINED = {
    "ansible": ("labslurm.spec.via_ansible", "labslurm.spec.secret_source", "labslurm.remote"),
    "ansible_runner": ("labslurm.remote",),
    "paramiko": ("labslurm.remote",),
    "ldap3": ("labslurm.parts.directory.ldap",),
    "subprocess": ("labslurm.remote", "labslurm.sandbox"),
    "typer": ("labslurm.cli",),
    "rich": ("labslurm.cli",),
}
# These are sent to hosts, which have only the standard library.
ON_HOSTS = ("labslurm.onhost", "labslurm.remote.agent", "labslurm.sandbox.guest")


def imports(source, package):
    """The full name of all that a module imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def is_allowed(module, name):
    top = name.partition(".")[0]
    for package in ON_HOSTS:
        if within(module, package):
            return top in sys.stdlib_module_names or within(name, package)
    if top == "labslurm":
        return f"{name}.".split(".")[1] in ALLOWED.get(module.split(".")[1], ())
    return top not in CONFINED or within(module, *CONFINED[top])


def test_direction():
    wrong = []
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        names = imports(file.read_text("utf-8"), module.rpartition(".")[0])
        wrong += [f"{module} imports {name}" for name in names if not is_allowed(module, name)]
    assert wrong == []


@pytest.mark.parametrize(
    "source",
    [
        "import labslurm.cli.main",
        "import labslurm",
        "from labslurm import remote",
        "from .. import operations",
        "def late():\n    from ..cli.output import results",
        "from labslurm.sandbox import state",
        "import subprocess",
    ],
)
def test_each_way_of_importing_upwards_is_seen(source):
    [name] = imports(source, "labslurm.plan")
    assert not is_allowed("labslurm.plan.make", name)


def test_every_package_has_its_place_here_and_in_the_docs():
    present = {file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    assert present - {"__init__"} == set(ALLOWED)
    described = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
    assert described == [*reversed(LAYERS[2:]), "onhost", "sandbox"]


def test_help_loads_neither_ansible_nor_paramiko():
    code = (
        "import atexit, sys; from labslurm.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); sys.argv[1:] = ['--help']; main()"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "labslurm.cli.install" in loaded
    assert not {"ansible", "ansible_runner", "paramiko"} & set(loaded)
