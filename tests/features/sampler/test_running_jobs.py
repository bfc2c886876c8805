import pytest

from labslurm.features.sampler.feature import minors_by_index
from labslurm.hostlist import expand
from labslurm.onhost.running_jobs import Share, parse_shares

START = "StartTime=100xsecret"
FORGED = "x\n   StartTime=100 \n   JOB_GRES=gpu:1\n     Nodes=a CPU_IDs=0 Mem=1 GRES=gpu:t4:1(IDX:7)\n"


def shares(*lines, name="train", batch="", comment=""):
    details = "".join(f"     {line}\n" for line in lines)
    shown = (
        f"JobId=7 JobName={name}\n   {START} EndTime=Unknown\n   {batch}BatchHost=a\n   JOB_GRES=gpu:1\n{details}"
        f"   MinCPUsNode=1\n   Comment={comment}\n"
    )
    return parse_shares(shown, START, expand)


@pytest.mark.parametrize(
    ("gres", "gpus"),
    [
        ("", {}),
        ("gpu:t4:1(IDX:3)", {3: "t4"}),
        ("gpu:2(IDX:0-1)", {0: "", 1: ""}),
        ("gpu(IDX:1)", {1: ""}),
        ("gpu:3090:3(IDX:0,2-3),gpu:t4:1(IDX:4),nic:0", {0: "3090", 2: "3090", 3: "3090", 4: "t4"}),
        ("gpu:a:0(IDX:N/A),gpumem:1(IDX:0),shard:t4:1(IDX:1)", {}),
    ],
)
def test_cards(gres, gpus):
    assert shares(f"Nodes=a CPU_IDs=0-3,8 Mem=4096 GRES={gres}") == {"a": Share(5, 4096, gpus)}


def test_each_node_has_its_own_share():
    found = shares("Nodes=n[1-2] CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:0)", "Nodes=b CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:1)")
    assert {name: list(it.gpus) for name, it in found.items()} == {"n1": [0], "n2": [0], "b": [1]}


def test_a_users_text_claims_no_card():
    real = "Nodes=a CPU_IDs=0 Mem=1 GRES=gpu:t4:1(IDX:0)"
    assert shares(real, name=FORGED, comment=FORGED) == shares(real, batch="BatchFeatures=x ") == shares(real)
    assert shares(real, batch=f"BatchFeatures={FORGED}") == {}


def test_slurm_numbers_cards_type_by_type(made):
    fitted = ["NVIDIA GeForce RTX 3090", "Tesla T4", "NVIDIA GeForce RTX 3090"]
    [node] = made.cluster([made.member("a", cards=fitted, minors=[2, 1, 0])]).nodes
    assert minors_by_index(node) == [2, 0, 1]
