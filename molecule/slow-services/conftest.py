"""BMCs for sandbox hosts: OpenIPMI's simulator on the controller's loopback, wired to the hosts' power."""

import threading
import time
from types import SimpleNamespace

import pytest

from labslurm.sandbox import power, state

USER, PASSWORD = "power", "s3$(cr){{t}}"
PORTS = {"a": 9001, "b": 9002}
FOLDER = "/opt/bmc"
# Slurm reckons a boot's time in whole seconds, up to three too early, and ignores one from before its request.
FIRMWARE_SECONDS = 4
LAN = """\
name "{node}"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "{folder}/chassis {node}"
user 2 true "{user}" "{password}" operator 10 md5
"""
BOARD = "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"
CHASSIS = f"""\
#!/bin/sh
case "$2 $3 $4" in
  "get power ") echo "power:$(cat {FOLDER}/$1.power)" ;;
  "set power 1") touch {FOLDER}/$1.pressed ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture(scope="module")
def bmcs(lab):
    sandbox = state.load(lab.name)
    folder = power.live_root(sandbox, sandbox.host("control")) / FOLDER.lstrip("/")
    folder.mkdir(exist_ok=True)
    (folder / "board").write_text(BOARD)
    (folder / "chassis").write_text(CHASSIS)
    (folder / "chassis").chmod(0o755)
    done, stuck_in_firmware = threading.Event(), threading.Lock()

    def wire(node):
        while not done.wait(0.3):
            (folder / f"{node}.next").write_text(str(int(power.is_on(sandbox, sandbox.host(node)))))
            (folder / f"{node}.next").replace(folder / f"{node}.power")
            if (folder / f"{node}.pressed").exists():
                (folder / f"{node}.pressed").unlink()
                time.sleep(FIRMWARE_SECONDS)
                with stuck_in_firmware:
                    lab.sandbox("start", node)

    lab.on("control", "sudo apt-get -qq install --yes --no-install-recommends openipmi")
    wires = [threading.Thread(target=wire, args=(node,), daemon=True) for node in PORTS]
    for thread, (node, port) in zip(wires, PORTS.items(), strict=True):
        lan = LAN.format(node=node, port=port, folder=FOLDER, user=USER, password=PASSWORD)
        (folder / f"{node}.conf").write_text(lan)
        (folder / f"{node}.conf").chmod(0o600)
        simulator = f"ipmi_sim -n -p -c {FOLDER}/{node}.conf -f {FOLDER}/board -s {FOLDER}"
        lab.on("control", f"sudo systemd-run --collect --unit bmc-{node} {simulator}")
        thread.start()
    yield SimpleNamespace(
        user=USER,
        password=PASSWORD,
        ports=PORTS,
        stuck_in_firmware=stuck_in_firmware,
        is_on=lambda node: power.is_on(sandbox, sandbox.host(node)),
    )
    done.set()
    for thread in wires:
        thread.join()
    lab.on("control", "sudo systemctl stop 'bmc-*'")
