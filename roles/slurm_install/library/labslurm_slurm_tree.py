"""Unpack a build to its prefix, if it is given the archive, and link it into /usr/local."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

LINKED = ("bin/*", "sbin/*", "share/man/man[158]/*")


def unpack(module: AnsibleModule, archive: Path, prefix: Path) -> None:
    """The prefix appears whole or not at all. One that exists is mended a file at a time, under running daemons."""
    partial = prefix.with_name(f".{prefix.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    module.run_command(["tar", "--extract", "--file", str(archive), "--directory", str(partial)], check_rc=True)
    if prefix.exists():
        for path in [path for path in partial.rglob("*") if not path.is_dir()]:
            target = prefix / path.relative_to(partial)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        shutil.rmtree(partial)
    else:
        partial.rename(prefix)


def link(target: Path, name: Path) -> None:
    name.parent.mkdir(parents=True, exist_ok=True)
    partial = name.with_name(f".{name.name}.partial")
    partial.unlink(missing_ok=True)
    partial.symlink_to(target)
    partial.replace(name)


def main() -> None:
    arguments = {
        "archive": {"type": "path"},
        "prefix": {"type": "path", "required": True},
        "link": {"type": "bool", "default": True},
    }
    module = AnsibleModule(arguments, supports_check_mode=True)
    os.umask(0o022)
    archive, prefix = module.params["archive"], Path(module.params["prefix"])
    if archive and not module.check_mode:
        unpack(module, Path(archive), prefix)
    parts = LINKED if module.params["link"] else ()
    links = {target: "/usr/local" / target.relative_to(prefix) for part in parts for target in prefix.glob(part)}
    wrong = {target: name for target, name in links.items() if not name.is_symlink() or name.readlink() != target}
    if not module.check_mode:
        for target, name in wrong.items():
            link(target, name)
    module.exit_json(changed=bool(archive or wrong))


if __name__ == "__main__":
    main()
