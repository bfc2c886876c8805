"""Put folders and files in place, and run the service that reads them, in one task.

A loop over `copy` costs three round trips a file, and each starts Python on the host.
"""

from __future__ import annotations

import base64
import contextlib
import grp
import os
import pwd
import stat
import tempfile
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.labslurm_service import SERVICE, run_service

ACCESS = {"path": {"type": "path", "required": True}, "owner": {"default": "root"}}
ARGUMENTS = {
    "folders": {"type": "list", "elements": "dict", "default": [], "options": {**ACCESS, "mode": {"default": "0755"}}},
    "files": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {**ACCESS, "mode": {"default": "0644"}, "content": {}, "base64": {}},
        "mutually_exclusive": [("content", "base64")],
        "required_one_of": [("content", "base64")],
    },
    "absent": {"type": "list", "elements": "path", "default": []},
    "service": {"type": "dict", "options": SERVICE},
}


def access(entry: dict[str, Any]) -> tuple[int, int, int]:
    return pwd.getpwnam(entry["owner"]).pw_uid, grp.getgrnam(entry["owner"]).gr_gid, int(entry["mode"], 8)


def has_access(path: Path, entry: dict[str, Any]) -> bool:
    status = path.stat()
    return (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == access(entry)


def set_access(path: Path, entry: dict[str, Any]) -> None:
    uid, gid, mode = access(entry)
    os.chown(path, uid, gid)
    path.chmod(mode)


def place_folder(entry: dict[str, Any], check_only: bool) -> bool:
    path = Path(entry["path"])
    if path.is_dir() and has_access(path, entry):
        return False
    if not check_only:
        path.mkdir(parents=True, exist_ok=True)
        set_access(path, entry)
    return True


def place_file(entry: dict[str, Any], check_only: bool) -> bool:
    path = Path(entry["path"])
    content = base64.b64decode(entry["base64"]) if entry["content"] is None else entry["content"].encode()
    if path.is_file() and path.read_bytes() == content and has_access(path, entry):
        return False
    if not check_only:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".labslurm-")
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            set_access(Path(partial), entry)
            os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
    return True


def remove(name: str, check_only: bool) -> bool:
    existed = os.path.lexists(name)
    if not check_only:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name)
    return existed


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    os.umask(0o022)
    changed = []
    try:
        changed += [entry["path"] for entry in module.params["folders"] if place_folder(entry, module.check_mode)]
        changed += [entry["path"] for entry in module.params["files"] if place_file(entry, module.check_mode)]
        changed += [name for name in module.params["absent"] if remove(name, module.check_mode)]
    except (OSError, KeyError) as error:
        module.fail_json(msg=str(error))
    service = module.params["service"]
    acted = service is not None and run_service(module, service, changed)
    module.exit_json(changed=bool(changed) or acted, paths=changed)


if __name__ == "__main__":
    main()
