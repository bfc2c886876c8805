import pytest

from labslurm.errors import InputError
from labslurm.inventory.edit import InventoryEdit, with_host, without_host
from labslurm.inventory.load import load_spec

FILES = {
    "10-head.yml": "controller:\n  hosts:\n    head:\n",
    "20-nodes.ini": "[compute]\nn[1:2]\n",
    "more/partitions": "[partition_big]\nn2\n[compute:vars]\nansible_port=2222\n",
    "group_vars/all.yml": "ansible_user: admin\n",
    "labslurm.yml": "cluster: inside\n",
    "README.md": "Our hosts.\n",
    "20-nodes.ini.bak": "[compute]\ngone\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "inventory" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "inventory" / name).write_text(text)
    return tmp_path / "inventory"


def test_its_files_make_one_inventory(folder):
    spec = load_spec(folder)
    assert list(spec.inventory.hosts) == ["head", "n1", "n2"]
    host = spec.inventory.hosts["n2"]
    assert (host.partitions, host.connection.user, host.connection.port) == (("big",), "admin", 2222)
    assert spec.config.cluster == "inside"


def test_the_config_may_be_beside_it_or_have_another_name(folder):
    (folder / "labslurm.yml").rename(folder.parent / "labslurm.yml")
    assert load_spec(folder).config.cluster == "inside"
    (folder / "test.yml").write_text("cluster: test\n")
    assert load_spec(folder, folder / "test.yml").config.cluster == "test"


@pytest.mark.parametrize(("text", "words"), [("g[1-4]", "30-new, line 2: "), ("N1", "20-nodes.ini, line 2")])
def test_a_fault_names_its_own_file(folder, text, words):
    (folder / "30-new").write_text(f"[compute]\n{text}\n")
    with pytest.raises(InputError, match=words):
        load_spec(folder)


def test_a_link_in_a_circle_ends(folder):
    (folder / "again").symlink_to(folder)
    with pytest.raises(InputError, match="deep"):
        load_spec(folder)


def test_a_host_is_added_to_one_file_and_removed_from_all(folder):
    adding = InventoryEdit(folder, lambda text: with_host(text, "compute", "n7"), "compute")
    assert "n7" in load_spec(folder, text=adding.preview()).inventory.hosts
    assert adding.write()
    assert [name for name in FILES if (folder / name).read_text() != FILES[name]] == ["20-nodes.ini"]
    assert InventoryEdit(folder, lambda text: without_host(text, "n2")).write()
    inventory = load_spec(folder).inventory
    assert (list(inventory.hosts), inventory.partitions) == (["head", "n1", "n7"], ("big",))
