"""The examples, the manual and the schema say what the code does."""

import json
import re
from pathlib import Path

import pytest

from labslurm.config.file import key_names
from labslurm.config.model import json_schema
from labslurm.inventory.load import load_spec
from labslurm.inventory.membership import GROUP_NAMES

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/reference/configuration.md").read_text(encoding="utf-8")


def test_both_example_inventories_are_the_same_cluster():
    ini, yml = (load_spec(ROOT / "inventory" / name) for name in ("hosts.ini", "hosts.yml"))
    assert list(ini.inventory.hosts.items()) == list(yml.inventory.hosts.items())
    assert ini.config.partitions["main"].default


def test_the_examples_in_the_manual_load(load):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.DOTALL))
    assert load(blocks["ini"], {"labslurm.yml": blocks["yaml"]}).config.cluster == "vision"


def test_the_manual_lists_exactly_the_keys():
    pages = "".join(page.read_text(encoding="utf-8") + "\n" for page in (ROOT / "docs").rglob("*.md"))
    tables = "\n".join(re.findall(r"^\| Key \|.*?\n\n", pages, re.MULTILINE | re.DOTALL))
    assert sorted(re.findall(r"^\| `(.+?)`", tables, re.MULTILINE)) == sorted(key_names())


@pytest.mark.parametrize("tiers", GROUP_NAMES.values(), ids=GROUP_NAMES)
def test_the_manual_has_every_group_name(tiers):
    assert [name for names in tiers for name in names if f"`{name}`" not in MANUAL] == []


def test_the_schema_is_current():
    command = "python -m labslurm.config.model > docs/labslurm.schema.json"
    assert json.loads((ROOT / "docs/labslurm.schema.json").read_text()) == json_schema(), f"run: {command}"
