"""The commands that labslurm runs on a host. One that is not known here fails the test."""

import hashlib
import json
import re

from labslurm.hostlist import expand

from . import scripts
from .machine import MUNGE_KEY, PLENTY, output
from .slurm import CONF, entries

UIDS = {None: 0, "admin": 1000, "nobody": 65534}
TOPOLOGY = "CPUs=16 Boards=1 SocketsPerBoard=1 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=64000"
# Commands whose answer depends on nothing that is kept here.
FIXED = {
    r"systemctl (daemon-reload|show --value --property=MainPID)|systemd-run --unit=labslurm-rev|systemd-cat": "",
    r"(install|chmod|chown|sync|tar|mv|mkdir|rmdir|find -H|journalctl|tail|apt-get indextargets|sh -c chown)\b": "",
    r"sh -c \s*for folder|sh -c date|\S+/(enrol|check-health|nightly-backup) |sacctmgr --immediate|scancel": "",
    r"sacctmgr .* qos ": "normal|\nlabslurm-verify|\n",
    r"sacctmgr .* associations": "users\n",
    r"sacctmgr .* clusters": "lab\n",
    r"stat --format=%.3Y": "0",
    r"stat --format=%s": "10240",
    r"df --output=avail": f"Avail\n{PLENTY}\n",
    r"df -BM": "1M-blocks Avail Inodes IFree Mounted on\n90000M 80000M 9000 8000 /\n",
    r"stat --dereference": "munge 700 /etc/munge\nmunge 400 /etc/munge/munge.key\n",
    r"df --local|uname|readlink|pgrep|sh -c\s+(from=|cd |for f in|set -e|\[ ! -d)|bash -o pipefail -c gzip": "",
    r"systemctl show --property=(LoadState,Limit|Id)|systemctl show --value --property=KillMode": "process\n",
    r"/usr/local/libexec/labslurm/mariadb|.*mariadb-dump --version": "",
    r"sacct ": "admin|cpu=1,gres/gpu=1\n",
    r"id -Gnz": "admin\0sudo\0",
    r"/usr/local/bin/labslurm-lab gpus": "",
    r"\S+/keep-quotas check": "",
    r"systemd-run .* --slice=user-65534": "memory.max:33554432000\ncpu.max:800000 100000\n",
    r"apt-cache policy": "",
    r"who$": "ada pts/0 2026-01-01 09:00\n",
    r"busctl": "b false\n",
    r"\S+/mail-report check": "",
    r"scontrol show slurmd|\S+/sample-gpus check": "",
}


def version_of(host):
    return host.prefix.rpartition("/")[2].partition("-")[0]


def run(world, host, argv, stdin="", user=None, **_):
    line = " ".join(argv)
    if fixed := [said for pattern, said in FIXED.items() if re.match(pattern, line)]:
        return output(fixed[0])
    match list(argv):
        case ["python3", "-I", "-", *request]:
            return output(scripts.answer(world, host, stdin, *request))
        case ["systemd-run", "--unit=labslurm-first-start", *_]:
            host.active.add("labslurm-first-start")
            return output()
        case ["systemctl", "show", "--property=LoadState,ActiveState,MainPID", unit]:
            return output(f"{host.show_units([unit])}\nMainPID={7 * (unit in host.active)}\n")
        case ["sh", "-c", script] if "nvidia-uvm" in script:
            return output(code=1)
        case ["sh", "-c", script] if "vmlinuz" in script:
            return output(f"now 1000000\n{host.next_boot}\n")
        case ["cat", "/proc/sys/kernel/random/boot_id"]:
            return output(f"boot-{host.boots}\n")
        case ["systemd-run", *_, "reboot"]:
            host.boots += 1
            return output()
        case ["systemctl", "--no-reload", "enable", unit]:
            host.enabled.add(unit)
            return output()
        case ["systemctl", "start", "--no-block", unit]:
            return systemctl(world, host, "restart", [unit])
        case ["test", _, path]:
            return output(code=not (path in host.files or host.under(path.rstrip("/"))))
        case ["rm", _, path]:
            host.remove([path, *host.under(path).values()])
            return output()
        case ["bash", *_, script, path, "0"] if script.startswith("dd "):
            return output(host.read(path))
        case ["sh", "-c", script, "-", *names] if "getent" in script:
            return output("".join(f"{name} {world.hosts[name].address}\n" for name in names))
        case ["find", "-P", *words]:
            paths = [it for it in words[: words.index("-maxdepth")] if it in host.files]
            return output("".join(f"{it}\n" for it in paths if host.files[it].startswith(b"#!/another")))
        case ["find", folder, *_, "-t", target, "{}", "+"]:
            host.files |= {f"{target}/{name}": host.files[path] for name, path in host.under(folder).items()}
            return output()
        case ["systemctl", verb, *units]:
            return systemctl(world, host, verb, units)
        case [slurmd, "-C"]:
            return output(f"NodeName={host.name} {TOPOLOGY}\n", 0 if slurmd in host.files else 127)
        case ["/usr/local/libexec/labslurm/check-relay"]:
            return output(host.relay_failure, bool(host.relay_failure))
        case ["env", _, "python3", _, "onhost.monitoring_client", question, *_]:
            return output(json.dumps(host.monitoring.get(question, [])))
        case ["sinfo", "--version"] | [_, "-V"]:
            return output(f"slurm {version_of(host)}\n")
        case ["id", "-u", "--", name]:
            return output(f"{UIDS[name]}\n") if name in UIDS else output(code=1)
        case ["munge", *_]:
            return output(credential(host), "munge" not in host.active)
        case ["unmunge", *_]:
            return output(code=0 if stdin == credential(host) else 14)
        case ["sha256sum", "--", *paths]:
            return output("".join(f"{it['digest']}  {path}\n" for path, it in host.fingerprints(paths).items()))
        case ["ls", folder]:
            return output("\n".join(host.under(folder)))
        case ["find", folder, *spared]:
            host.remove([path for path in host.under(folder).values() if path not in spared])
            return output()
        case ["runuser", *_]:
            state = "closed" if "labslurm-gpu-guard" in host.active else "open"
            return output("".join(f"{state} /dev/nvidia{minor}\n" for minor in range(len(host.cards))))
        case ["sh", "-c", script] if f"mv -f {MUNGE_KEY}.new" in script:
            host.files[MUNGE_KEY] = host.loaded_key = host.files.pop(f"{MUNGE_KEY}.new", host.files[MUNGE_KEY])
            return output()
        case ["sh", "-c", _, "sh", path] if f"{path}.new" in host.files:
            host.files[path] = host.files.pop(f"{path}.new")
            return output()
    if re.match(r"(env \S+ |prlimit .* )?(scontrol|squeue|sinfo|srun|sbatch) ", line):
        if not world.reaches_slurmctld(host):
            return output(code=1, stderr="Unable to contact slurm controller")
        return ask_slurm(world, argv, line, user)
    raise NotImplementedError(f"{host.name}: {line}")


def credential(host):
    return hashlib.sha256(host.loaded_key or b"").hexdigest()


def systemctl(world, host, verb, words):
    for unit in (word for word in words if not word.startswith("--")):
        if verb == "show":
            return output("running\n" if unit in host.active else "dead\n")
        if verb in ("is-active", "cat"):
            return output(code=unit not in host.active)
        if verb in ("stop", "disable"):
            (host.active if verb == "stop" else host.enabled).discard(unit)
        elif verb == "restart" or (unit in host.active) == (verb == "try-restart"):
            host.active.add(unit)
            if unit == "slurmctld":
                world.slurm.load(host.text(CONF))
            elif unit == "slurmd":
                world.slurm.starts[host.name] = world.slurm.starts.get(host.name, 0) + 1
                if host.name not in world.slurm.drains and any("slurmctld" in it.active for it in world.hosts.values()):
                    world.slurm.exposed.add(host.name)
    return output()


def ask_slurm(world, argv, line, user):
    slurm = world.slurm
    options = dict(word.partition("=")[::2] for word in argv)
    match list(argv):
        case ["scontrol", "ping"] | ["scontrol", "update", _, "Requeue="] | ["scontrol", *_, "partitions"]:
            return output()
        case ["scontrol", *_, "show", "nodes"]:
            # It takes minutes to notice a slurmd that has stopped.
            up = [it for it in world.hosts.values() if it.name in slurm.starts and it.prefix]
            up = [it for it in up if world.reaches_slurmctld(it)]
            return slurm.show_nodes({it.name: version_of(it) for it in up})
        case ["scontrol", "show", "config"]:
            return output(f"SLURM_CONF = {CONF}\nStateSaveLocation = /var/spool/slurmctld\nNEXT_JOB_ID = 9\n")
        case ["scontrol", "show", "reservations"]:
            return output("ReservationName=labslurm-verify" * slurm.reserved)
        case ["env", _, "scontrol", "--oneliner", "show", "reservations"]:
            return output()
        case ["scontrol", "reconfigure"]:
            slurm.load(world.controller.text(CONF))
            return output()
        case ["scontrol", "update", *_] if "PartitionName" in options:
            return output()
        case ["scontrol", "update", *settings]:
            slurm.update(**dict(setting.partition("=")[::2] for setting in settings))
            return output()
        case ["scontrol", verb, *_] if "ReservationName" in options:
            slurm.reserved = verb == "create"
            return output()
        case ["sinfo", *_]:
            return output("".join(f"{name}|up\n" for name in entries(slurm.conf, "PartitionName")))
        case ["squeue", *_, "%T", "-j", _]:
            return output("COMPLETED\n")
        case [*_, fields] if "squeue" in argv:
            return slurm.show_jobs(fields) if "--Format" in line else output()
    if "--test-only" in options:
        return output(code=1, stderr="Requested node configuration is not available")
    return test_job(world, options, argv[-1], user)


def test_job(world, options, script, user):
    nodes = [world.hosts[name] for name in expand(options["--nodelist"])]
    if any(it.name in world.slurm.drains or "slurmd" not in it.active for it in nodes):
        return output(code=1, stderr="srun: error: Required node not available (down, drained or reserved)")
    if "--immediate" in options and any(it.name in world.slurm.completing for it in nodes):
        # The scheduler's next pass is too late for it.
        world.sleep(int(options["--immediate"]))
        return output(code=1, stderr="srun: error: Unable to allocate resources: Requested nodes are busy")
    if any("/bin/false" in it.text(CONF) + options.get("--task-prolog", "") for it in nodes):
        return output(code=1, stderr="srun: error: the prolog failed")
    world.slurm.tests += [(user, it.name) for it in nodes]
    if "hello" in script:
        return output("".join(f"hello {it.name} {UIDS[user]}\nlimits {it.name} 131072 unlimited\n" for it in nodes))
    if "apptainer" in script:
        return output("".join(f"ready {it.name}\n" for it in nodes))
    if "/dev/nvidia[0-9]" in script:
        given = range(int(options.get("--gres", "0").rpartition(":")[2]))
        return output("".join(f"open /dev/nvidia{minor}\n<uuid>{nodes[0].uuid(minor)}</uuid>\n" for minor in given))
    return output("".join(f"{it.name} connected\n" for it in nodes) if "ring.py" in script else "99\n")
