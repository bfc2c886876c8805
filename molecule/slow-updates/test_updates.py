import os
import signal

from lab import wait_until
from remedies import finding, follow

NODES = ("a", "b", "c")
UNTIL_TOLD = "until rm /var/tmp/finish; do sleep 1; done"


def boots(lab, hosts=NODES):
    return [lab.on(host, "cat /proc/sys/kernel/random/boot_id") for host in hosts]


def stages(lab):
    roll = lab.json("status")["roll"]
    return {name: node["stage"] for name, node in roll["nodes"].items()} if roll else {}


def news(hooks, name):
    return [it for call in hooks.calls["webhook"] for it in call["alerts"] if it["name"] == name]


def test_unattended_upgrade_leaves_the_driver_and_takes_another(lab, shop):
    assert "hold_drivers" in lab.labslurm("plan")
    lab.labslurm("install")
    assert "No changes" in lab.labslurm("install")
    shop.offer(2, nodes="a")
    origins = """echo 'Unattended-Upgrade::Origins-Pattern {"o=lab";};' >/etc/apt/apt.conf.d/52lab"""
    lab.as_root("a", f"{origins}; apt-get -qq update; unattended-upgrade")
    assert [shop.versions(it)[0] for it in ("labtool", "nvidia-utils-999", "labplugin")] == ["2", "1", "1"]


def test_a_roll_over_busy_nodes_outlasts_the_command_and_the_controllers_reboot(lab, shop, hooks):
    shop.offer(3)
    lab.on("control", "sudo scontrol update NodeName=b Comment='rack 2'")
    jobs = {node: lab.start_job(f"-w {node} --gres=gpu:1 -t 600", UNTIL_TOLD) for node in NODES}
    before, plan = boots(lab), lab.labslurm("update", "--plan")
    assert "b,c: labtool 1 -> 3" in plan
    assert "a,b,c: the driver: nvidia-utils-999 1 -> 3; what needs those: labplugin 1 -> 3" in plan
    assert "--yes" in lab.labslurm("update", status=1)
    assert shop.versions("labtool") == ["2", "1", "1"]

    command = lab.spawn("update", "--yes", "--wait")
    assert any(": waiting (for job" in line for line in command.stdout)
    os.killpg(command.pid, signal.SIGKILL)
    command.communicate()
    assert (shop.versions("labtool"), shop.versions("nvidia-utils-999")) == (["3"] * 3, ["1"] * 3)
    [first] = [name for name, stage in stages(lab).items() if stage == "waiting"]

    long = lab.submit(f"-w {first} --mem=100M -t 300", "true")
    short = lab.submit(f"-w {first} --mem=100M -t 30", "true")
    wait_until(lambda: lab.job_state(short) == "COMPLETED", 240)
    assert lab.job_state(long) == "PENDING"

    assert "is under way" in lab.labslurm("reboot", "--yes", status=1)
    assert "is paused" in lab.labslurm("update", "--pause")
    wait_until(lambda: lab.job_state(long) == "COMPLETED", 240)
    lab.labslurm("update", "--continue")
    assert "No changes" in lab.labslurm("install")

    [first] = wait_until(lambda: [name for name, stage in stages(lab).items() if stage == "waiting"])
    lab.on(first, "touch /var/tmp/finish")
    wait_until(lambda: stages(lab)[first] == "updating", 240, 2)
    lab.sandbox("reboot", "control")
    for node in set(NODES) - {first}:
        assert lab.on(node, "dpkg-query -Wf '${Version}' nvidia-utils-999; touch /var/tmp/finish") == "1"
    wait_until(lambda: "UP" in lab.on("control", "scontrol ping", status=None))
    wait_until(lambda: news(hooks, "UpdateEnded"), 1200, 3)

    assert news(hooks, "UpdateEnded")[0]["summary"] == "the update has ended, and 3 of 3 nodes are done"
    assert lab.on("control", "sudo journalctl -u labslurm-roll | grep -c 'done (it passed its test jobs)'") == "3"
    assert shop.versions("nvidia-utils-999") == shop.versions("labplugin") == ["3"] * 3
    assert not set(before) & set(boots(lab))
    assert {lab.job_state(job) for job in jobs.values()} == {"COMPLETED"}
    assert lab.on("control", "scontrol show nodes | grep -e Comment -e DRAIN; scontrol show res").split() == [
        *("Comment=rack", "2", "No", "reservations", "in", "the", "system")
    ]
    assert "nothing to install" in lab.labslurm("update")
    assert lab.json("doctor")["findings"] == []


def test_a_driver_that_breaks_nvidia_smi_reaches_one_node(lab, shop, hooks):
    shop.offer(4, "broken")
    before, output = boots(lab), lab.labslurm("update", "--yes", "--wait", status=1)
    [first] = [node for node, old, new in zip(NODES, before, boots(lab), strict=True) if old != new]
    assert f"Error: {first}: GPU check: nvidia-smi failed (255): Failed to initialize NVML" in output
    assert sorted(shop.versions("nvidia-utils-999")) == ["3", "3", "4"]
    assert ["labslurm update: failed" in lab.node(node) for node in NODES] == [node == first for node in NODES]
    [alert] = wait_until(lambda: news(hooks, "UpdateFailed"))
    assert alert["host"] == first
    assert finding(lab, "update-failed")["hosts"] == [first]

    back, reboot = alert["remedy"].split("`")[1::2]
    lab.as_root(first, back)
    assert "done (it passed its test jobs)" in lab.labslurm(*reboot.split()[1:], "--yes", "--wait")
    assert lab.open_cards(f"-w {first} --gres=gpu:1 -I240") == ["/dev/nvidia0"]


def test_a_reboot_lifts_no_persons_drain_and_ends_nobodys_training(lab):
    lab.labslurm("drain", "b", "--reason", "new fans")
    training = lab.on("b", "setsid sleep 30001 >/dev/null 2>&1 & echo $!")
    lab.sandbox("gpu-process", "b", training)
    lab.as_root("b", "touch /run/reboot-required")
    before = boots(lab)
    found = finding(lab, "reboot-needed")
    assert "less than a day" in found["cause"]
    follow(lab, found)
    wait_until(lambda: "for GPU processes that run outside Slurm" in lab.labslurm("status"), 240, 2)
    lab.as_root("control", "systemctl stop labslurm-roll")
    follow(lab, finding(lab, "update-stalled"))
    assert boots(lab) == before
    lab.on("b", f"kill {training}")
    assert "it stays drained and untested: new fans" in lab.labslurm("reboot", "--continue", "--wait")
    assert [old == new for old, new in zip(before, boots(lab), strict=True)] == [True, False, True]
    assert lab.node("b").startswith("drained new fans")
    assert "passed     b: sbatch" in lab.labslurm("resume", "b")


def test_a_cancelled_roll_frees_its_nodes(lab):
    job, before = lab.start_job("-w c -t 600", UNTIL_TOLD), boots(lab)
    lab.labslurm("reboot", "c", "--yes")
    wait_until(lambda: "labslurm-update-c" in lab.on("control", "scontrol show res"))
    assert "is under way" in lab.labslurm("uninstall", "--cluster", "lab", "--wait", status=1)
    assert "c: left (it was not touched)" in lab.labslurm("reboot", "--cancel", "--wait")
    assert "No reservations" in lab.on("control", "scontrol show res")
    lab.on("c", "touch /var/tmp/finish")
    wait_until(lambda: lab.job_state(job) == "COMPLETED")
    assert boots(lab) == before


def test_a_new_kernel_without_its_module_stops_a_reboot(lab):
    lab.as_root("c", "mkdir -p /lib/modules/99.0; touch /boot/vmlinuz-99.0 /lib/modules/99.0/modules.dep")
    assert "99.0" in finding(lab, "kernel-without-driver")["cause"]
    assert "has no NVIDIA module" in lab.labslurm("reboot", "c", "--yes", status=1)
    lab.as_root("c", "echo updates/dkms/nvidia.ko.zst: >/lib/modules/99.0/modules.dep")
    assert finding(lab, "reboot-needed")["evidence"] == ["for the kernel 99.0"]
    lab.as_root("c", "rm /boot/vmlinuz-99.0")


def test_the_controller_is_rebooted_only_when_named(lab):
    assert "Left until you name it, since others depend on it\n  control: a reboot" in lab.labslurm("reboot", "--plan")
    lab.on("control", "cd /tmp; setsid srun -J shell -w a --mem=100M sleep 3000 </dev/null >/dev/null 2>&1 &")
    wait_until(lambda: lab.on("control", "squeue -h -n shell"))
    assert "a reboot would end them" in lab.labslurm("reboot", "control", "--yes", status=1)
    lab.on("control", "scancel -n shell")
    wait_until(lambda: not lab.on("control", "squeue -h -n shell"))
    before, output = boots(lab, ["control"]), lab.labslurm("reboot", "control", "--yes")
    assert "control: running jobs go on, but until it is back no job starts" in output
    assert "is registered and in service" in output
    assert boots(lab, ["control"]) != before
    assert lab.on("control", "srun -Q -I240 --mem=100M -w a hostname") == "a"


def test_the_hold_is_turned_off(lab, settings):
    lab.configure(**settings, updates={"hold_drivers": False})
    lab.labslurm("install", "--yes")
    assert lab.on("a", "ls /etc/apt/apt.conf.d | grep labslurm", status=1) == ""
