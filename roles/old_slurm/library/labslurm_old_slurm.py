"""Copy a Slurm that labslurm did not install, take it out of use, or put it back.

Its libraries and plugins stay where they are: running jobs, and programs that people linked, still load them.
"""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

COMMANDS = (
    "sacct sacctmgr salloc sattach sbatch sbcast scancel scontrol scrontab scrun sdiag sinfo sprio squeue sreport"
)
PROGRAMS = {
    "bin": [*COMMANDS.split(), "srun", "sshare", "sstat", "strigger"],
    "sbin": ["sackd", "slurmctld", "slurmd", "slurmstepd"],
}
DAEMONS = ("slurmctld", "slurmd")
REPLACED_FILES = ("slurm.conf", "gres.conf", "cgroup.conf")
OTHER_FILES = (
    *("acct_gather.conf", "burst_buffer.conf", "helpers.conf", "job_container.conf", "mpi.conf", "oci.conf"),
    *("plugstack.conf", "plugstack.conf.d", "slurmdbd.conf", "topology.conf", "topology.yaml"),
)
CHANGES_THE_DAEMON = re.compile(
    r"^\s*(Exec\w+|Type|PIDFile|User|Group|KillMode|Condition\w+)\s*=|SLURM_CONF", re.MULTILINE
)


class OldSlurm:
    def __init__(self, module: AnsibleModule) -> None:
        self.module, self.folder = module, Path(module.params["folder"])
        self.config_dir, self.prefix = Path(module.params["config_dir"]), Path(module.params["prefix"])
        self.conf = Path(module.params["conf"] or self.config_dir / "slurm.conf")
        self.old_dir = self.conf.parent
        self.files, self.manifest, self.mark = (self.folder / name for name in ("files", "manifest.json", "is-aside"))

    def run(self, *argv: object, check: bool = True) -> str:
        return str(self.module.run_command(list(map(str, argv)), check_rc=check, expand_user_and_vars=False)[1])

    def copy_to(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        self.run("rm", "-rf", partial)
        self.run("cp", "--archive", source, partial)
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        partial.replace(target)

    def copy_of(self, path: Path) -> Path:
        return self.files / path.relative_to("/")

    def packaged_programs(self) -> list[Path]:
        return [Path("/usr", part, name) for part, names in PROGRAMS.items() for name in names]

    def overrides(self) -> list[Path]:
        """What would make our units start the old daemons, or rotate a log twice."""
        drop_ins = [
            Path(path) for daemon in DAEMONS for path in glob.glob(f"/etc/systemd/system/{daemon}.service.d/*.conf")
        ]
        rotations = [path for path in Path("/etc/logrotate.d").glob("slurm*") if path.name not in DAEMONS]
        return [
            *(path for path in drop_ins if CHANGES_THE_DAEMON.search(path.read_text(errors="replace"))),
            *(path for path in rotations if re.search(r"slurm(ctl)?d\.log|slurm/\*", path.read_text(errors="replace"))),
        ]

    def copy(self) -> bool:
        if self.mark.exists():
            return False
        own_files = [self.config_dir / name for name in (*REPLACED_FILES, *OTHER_FILES, "accepted-gpus.json")]
        touched = [
            *own_files,
            self.conf,
            *(self.old_dir / name for name in REPLACED_FILES),
            *self.packaged_programs(),
            *(Path("/usr/local", path.relative_to("/usr")) for path in self.packaged_programs()),
            Path("/usr/local/sbin/slurmdbd"),
            *(Path(f"/etc/systemd/system/{daemon}.service") for daemon in DAEMONS),
            *(Path("/etc/logrotate.d", daemon) for daemon in DAEMONS),
            *self.overrides(),
        ]
        whole = [self.old_dir] if "slurm" in str(self.old_dir) else [self.old_dir / name for name in OTHER_FILES]
        manuals = [Path(path) for path in glob.glob("/usr/local/share/man/man[158]/*") if is_slurms_manual(path)]
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.manifest.unlink(missing_ok=True)
        shutil.rmtree(self.files, ignore_errors=True)
        for path in dict.fromkeys([*whole, Path("/etc/munge/munge.key"), Path("/etc/hosts"), *touched, *manuals]):
            if os.path.lexists(path) and not os.path.lexists(self.copy_of(path)):
                real = path.resolve() if path == self.old_dir else path
                self.copy_to(real, self.copy_of(path))
        manifest = {
            "paths": [str(path) for path in dict.fromkeys([*touched, *manuals])],
            "enabled": [
                name for name in DAEMONS if self.run("systemctl", "is-enabled", name, check=False) == "enabled\n"
            ],
            "to_hold": sorted(set(self.module.params["packages"]) - set(self.run("apt-mark", "showhold").split())),
        }
        self.manifest.write_text(json.dumps(manifest, indent=1))
        os.sync()
        return True

    def set_aside(self) -> bool:
        """The config goes first: the old programs can run with the new one, so a daemon can start at any moment."""
        if not self.manifest.exists():
            self.copy()
        changed = not self.mark.exists()
        self.mark.touch()
        self.move_config()
        for path in self.packaged_programs():
            local, new = Path("/usr/local", path.relative_to("/usr")), self.prefix / path.relative_to("/usr")
            if new.exists() and not local.exists():
                link(local, new)
            if new.exists() and path.exists() and path.resolve() != local.resolve():
                self.run("dpkg-divert", "--local", "--no-rename", "--divert", f"{path}.before-labslurm", "--add", path)
                link(path, local)
        for path in self.overrides():
            path.unlink()
        if self.module.params["packages"]:
            self.run("apt-mark", "hold", *self.module.params["packages"])
        for daemon in self.module.params["unwanted_daemons"]:
            self.run("systemctl", "disable", "--now", daemon, check=False)
            self.run("systemctl", "reset-failed", daemon, check=False)
        return changed

    def move_config(self) -> None:
        self.config_dir.mkdir(parents=True, exist_ok=True)
        for name in OTHER_FILES:
            old, new = self.old_dir / name, self.config_dir / name
            if old.exists() and old.resolve() != new.resolve():
                self.copy_to(old.resolve(), new)
        for name, text in self.module.params["new_files"].items():
            old, new = self.conf if name == "slurm.conf" else self.old_dir / name, self.config_dir / name
            partial = new.with_name(f".{name}.partial")
            partial.unlink(missing_ok=True)
            with partial.open("x", encoding="utf-8") as file:
                file.write(text)
            partial.replace(new)
            # Jobs have the old path in SLURM_CONF, the waiting ones too.
            if old.exists() and old.resolve() != new.resolve():
                link(old, new)

    def release(self) -> bool:
        """Give the old packages their programs back, and give them back to apt."""
        if not self.manifest.exists():
            return False
        diverted = re.findall(r"of (\S+) to \S+\.before-labslurm$", self.run("dpkg-divert", "--list"), re.MULTILINE)
        for path in map(Path, diverted):
            self.copy_to(self.copy_of(path), path)
            self.run("dpkg-divert", "--local", "--no-rename", "--remove", path)
        manifest = json.loads(self.manifest.read_text())
        # Our links from the old config's place would be left pointing at nothing.
        for path in map(Path, manifest["paths"]):
            if path.is_symlink() and path.readlink().parent == self.config_dir and not self.copy_of(path).is_symlink():
                path.unlink()
        if held := manifest["to_hold"]:
            self.run("apt-mark", "unhold", *held)
        self.mark.unlink(missing_ok=True)
        return bool(diverted)

    def restore(self) -> bool:
        if not self.mark.exists():
            return False
        manifest = json.loads(self.manifest.read_text())
        for daemon in DAEMONS:
            self.run("systemctl", "disable", daemon, check=False)
        for path in map(Path, manifest["paths"]):
            if os.path.lexists(self.copy_of(path)):
                self.copy_to(self.copy_of(path), path)
            else:
                self.run("rm", "-rf", path)
        for path in [*Path("/usr/local").glob("*bin/*"), *Path("/usr/local/share/man").glob("man[158]/*")]:
            if path.is_symlink() and path.readlink().is_relative_to(self.prefix):
                path.unlink()
        self.run("systemctl", "daemon-reload")
        for daemon in manifest["enabled"]:
            self.run("systemctl", "enable", daemon)
        self.release()
        return True


def is_slurms_manual(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return b"Slurm" in file.read(300)


def link(name: Path, target: Path) -> None:
    partial = name.with_name(f".{name.name}.partial")
    partial.unlink(missing_ok=True)
    partial.symlink_to(target)
    partial.replace(name)


def main() -> None:
    names = {"type": "list", "elements": "str", "default": []}
    paths = {key: {"type": "path", "required": key != "conf"} for key in ("folder", "conf", "config_dir", "prefix")}
    state = {"choices": ["copied", "aside", "released", "restored"], "required": True}
    texts = {"type": "dict", "default": {}}
    module = AnsibleModule({"state": state, "new_files": texts, "packages": names, "unwanted_daemons": names, **paths})
    module.run_command_environ_update = {"LC_ALL": "C"}
    os.umask(0o022)
    old = OldSlurm(module)
    try:
        actions = {"copied": old.copy, "aside": old.set_aside, "released": old.release, "restored": old.restore}
        changed = actions[module.params["state"]]()
    except OSError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
