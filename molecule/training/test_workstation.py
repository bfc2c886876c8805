"""A controller that computes too, with a small card for its screen."""


def test_the_daemons_and_the_card_keep_their_share_and_the_display_card_is_left_out(lab):
    before = lab.inventory.read_text()
    lab.sandbox("gpus", "control", "p400", "rtx3090")
    lab.inventory.write_text(before.replace("[compute]\n", "[compute]\ncontrol\n"))
    output = lab.labslurm("install", "--yes")
    assert "control: its Quadro P400 (2048 MB) is taken for a display card" in output
    assert "passed     control: a job without a GPU cannot have every core" in output
    assert lab.open_cards("-w control --gres=gpu:1") == ["/dev/nvidia1"]
    memory = lab.on("control", "sinfo -h -n control -o %m")
    if int(memory) >= 8192:
        assert "error" in lab.on("control", f"srun -I1 -w control --mem={memory} true", status=1)
    job = lab.start_job("-w control")
    assert "RTX 3090" in lab.on("control", "srun -Q -I60 -w control --gres=gpu:1 nvidia-smi -L")
    lab.on("control", f"scancel {job}")
    assert "No changes" in lab.labslurm("install")
    lab.inventory.write_text(before)
    lab.labslurm("remove-node", "control", "--yes")
    lab.sandbox("gpus", "control", "none")
