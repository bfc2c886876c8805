import os

import pytest

from labslurm.errors import InputError
from labslurm.inventory.load import load_spec


@pytest.fixture(autouse=True)
def _no_ansible_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANSIBLE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def load(tmp_path):
    """Write an inventory and any other files, and load them."""

    def write_and_load(inventory, files=None, **options):
        for name, contents in {"hosts": inventory, **(files or {})}.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return load_spec(tmp_path / "hosts", **options)

    return write_and_load


@pytest.fixture
def refusal(load):
    """All that the user is told when loading fails."""

    def message(*arguments, **options):
        with pytest.raises(InputError) as caught:
            load(*arguments, **options)
        assert caught.value.remedy
        return "\n".join([caught.value.cause, *caught.value.evidence, caught.value.remedy])

    return message
