"""The folders without which a node must take no job."""

from collections.abc import Sequence

from labslurm.plan.tasks import Task

REQUIRED = "/etc/slurm/required-mounts"
WATCHED = "/etc/slurm/watched-folders"
DROP_IN = "/etc/systemd/system/slurmd.service.d/labslurm-mounts.conf"
_HEADING = """\
# Written by labslurm. slurmd tries again every few seconds until these are mounted.
# RequiresMountsFor would give up for good when a server is late.
[Service]
"""


def required_task(host: str, shared: Sequence[str], local: Sequence[str], watched: Sequence[str]) -> Task:
    # A local file system may be mounted under a share, so a share's type counts too.
    checks = [*((path, "--types nfs,nfs4 ") for path in shared), *((path, "") for path in local)]
    # Looking inside sets off an automount of the administrator's.
    waits = "".join(
        f"ExecStartPre=-/usr/bin/timeout --signal=KILL 20 test -d {path}/.\n"
        f"ExecStartPre=/bin/sh -c 'findmnt --nocanonicalize {kind}--mountpoint {path} >/dev/null"
        f""" || {{ echo "labslurm: {path} is not mounted" >&2; exit 1; }}'\n"""
        for path, kind in checks
    )
    texts = {
        REQUIRED: "".join(f"{path}\n" for path, _ in checks),
        WATCHED: "".join(f"{path}\n" for path in watched),
        DROP_IN: waits and _HEADING + waits,
    }
    files = {path: text for path, text in texts.items() if text}
    variables = {
        "required_mounts_files": [{"path": path, "content": text} for path, text in files.items()],
        "required_mounts_absent": [path for path in texts if path not in files],
    }
    return Task(host, "required_mounts", variables, files=files, undoes=not files)
