import pytest

from labslurm.errors import InputError
from labslurm.inventory.load import load_spec
from labslurm.render.starter import Answers, starter_config, starter_inventory


def test_the_files_say_what_was_answered(tmp_path):
    compute = ["gpu[08-09,11], big=192.0.2.9", "n[1:2]"]
    answers = Answers("No", "head=192.0.2.1", compute, ["door"], "ada", 2222, "/my keys/id", "ada@gate:22")
    (tmp_path / "hosts.ini").write_text(starter_inventory(answers))
    (tmp_path / "labslurm.yml").write_text(starter_config(answers))
    spec = load_spec(tmp_path / "hosts.ini")
    assert list(spec.inventory.hosts) == ["head", "gpu08", "gpu09", "gpu11", "big", "n1", "n2", "door"]
    big = spec.inventory.hosts["big"].connection
    assert (big.address, big.user, big.port, big.key_file) == ("192.0.2.9", "ada", 2222, "/my keys/id")
    assert (big.ssh_options, spec.config.cluster) == (("-o", "ProxyJump=ada@gate:22"), "no")


@pytest.mark.parametrize(
    "wrong",
    [
        {"controller": "a b"},
        {"compute": ["a={{x}}"]},
        {"compute": ["n[1-2]=192.0.2.1"]},
        {"user": "ada\nansible_become=no"},
        {"jump": "gate -oProxyCommand=x"},
    ],
)
def test_an_answer_cannot_be_syntax(wrong):
    with pytest.raises(InputError):
        starter_inventory(Answers(**{"cluster": "lab", "controller": "head", "compute": ["a"], **wrong}))
