"""A restore from a backup since which a node has left and a card was swapped. The tests run in order."""

from by_hand import APT, as_root

RESTORE = ("restore", "copy.age", "--yes")
RULES = "sudo ufw show added"


def test_the_nodes_change_and_the_controller_is_lost(lab):
    lab.variables["LABSLURM_BACKUP_PASSPHRASE"] = "a long enough passphrase"
    as_root(lab, "walled", f"{APT} ufw\nsed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw")
    lab.on("walled", "sudo ufw logging off && sudo ufw allow 22/tcp && sudo ufw --force enable")
    lab.labslurm("install")
    lab.start_job("-w walled")
    lab.labslurm("backup", "--out", "copy.age")
    lab.labslurm("remove-node", "gone", "--yes")
    lab.sandbox("stop", "a")
    lab.sandbox("gpus", "a", "rtxa6000")
    lab.sandbox("start", "a")
    assert "gpu:rtxa6000:1 opens its own" in lab.labslurm("refresh-gres", "a", "--yes")
    lab.sandbox("wipe", "control")


def test_neither_node_takes_jobs_after_the_restore(lab):
    assert "pass --skip 'gone'" in lab.labslurm(*RESTORE, status=1)
    assert "refresh-gres a" in lab.labslurm(*RESTORE, "--skip", "gone")
    assert lab.on("control", "squeue -ho '%T %N'") == "RUNNING walled"
    assert lab.on("control", "sinfo -hN -t drain -o %N") == "a"
    assert "srun: error" in lab.on("control", "srun -I5 -w gone --mem=100M true", status=1)
    lab.on("gone", "sudo test ! -e /etc/munge/munge.key")


def test_the_two_commands_bring_the_cluster_up_to_date(lab):
    lab.labslurm("remove-node", "gone", "--yes")
    lab.labslurm("refresh-gres", "a", "--yes")
    assert lab.open_cards("--gres=gpu:rtxa6000:1") == ["/dev/nvidia0"]
    assert lab.on("control", "squeue -ho '%T %N'") == "RUNNING walled"
    assert "No changes" in lab.labslurm("install")


def test_uninstall_takes_only_its_own_firewall_rules(lab):
    assert "6818" in lab.on("walled", RULES)
    assert lab.on("walled", RULES).count("1024:65535") == 1
    lab.on("control", "scancel --me")
    lab.labslurm("uninstall", "--cluster", "lab", "--wait")
    assert lab.on("walled", RULES).splitlines()[1:] == ["ufw allow 22/tcp"]
