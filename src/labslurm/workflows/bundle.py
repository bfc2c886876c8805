"""`labslurm logs --bundle`: one archive for whoever helps. It holds what is listed here, and nothing else."""

import io
import json
import os
import tarfile
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from labslurm.catalog import logs
from labslurm.config.redaction import data_without_secrets, without_secrets
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.slurm import SHOW_NODES
from labslurm.facts.smi_xml import without_processes
from labslurm.facts.text import harmless, without_passwords
from labslurm.transport.session import Session
from labslurm.workflows.doctor import Diagnosis
from labslurm.workflows.logs import Selection, read_logs

SLURM_FILES = ("slurm.conf", "gres.conf", "cgroup.conf", "accepted-gpus.json", "required-mounts", "watched-folders")
_FINDINGS = "doctor.json"
HOST_FILES = ("/etc/os-release", "/etc/hosts", "/proc/meminfo")
_UNIT_FACTS = "--property=Id,ActiveState,SubState,UnitFileState,NRestarts,ExecMainStartTimestamp,DropInPaths"
HOST_COMMANDS = {
    "units.txt": ("systemctl", "show", _UNIT_FACTS, *logs.UNITS),
    "disks.txt": ("df", "--local", "--human-readable"),
    "kernel.txt": ("uname", "--all"),
    "slurm-version.txt": ("sinfo", "--version"),
    "slurmd-C.txt": ("slurmd", "-C"),
}
SLURM_COMMANDS = {
    "nodes.txt": SHOW_NODES,
    "partitions.txt": ("scontrol", "--all", "show", "partitions"),
    "queue.txt": ("squeue", "--all", "--format=%i %P %u %T %M %l %D %b %R"),
}
# A hook prints whatever its author likes, so its lines are not on the list.
SOURCES = (*logs.UNITS, "labslurm-health", "check-gpus")


def check_target(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already", "Name a new file, such as bundle.tar.gz.")
    if not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"{path} cannot be written", "Name a file in a folder of your own.")


def gather(
    ctx: Context, contact: Contact, diagnosis: Diagnosis, hosts: Collection[str], selection: Selection
) -> dict[str, str]:
    situation = diagnosis.situation
    findings = [asdict(finding) for finding in (*diagnosis.findings, *diagnosis.silenced)]
    members = {
        _FINDINGS: json.dumps(data_without_secrets(findings), indent=2),
        "labslurm-version.txt": version("labslurm"),
    }
    config_dir = contact.record.layout.config_dir

    def collect(session: Session) -> dict[str, str]:
        commands = HOST_COMMANDS | (SLURM_COMMANDS if session.name == contact.controller and situation.slurm else {})
        try:
            outputs = {name: session.run(*argv, timeout=20) for name, argv in commands.items()}
            paths = [*HOST_FILES, *(f"{config_dir}/{name}" for name in SLURM_FILES)]
            files = {Path(path).name: session.read(path) for path in paths}
        except LabslurmError as error:
            return {"unread.txt": error.cause}
        texts = {name: output.stdout + output.stderr for name, output in outputs.items()}
        texts |= {name: content.decode(errors="replace") for name, content in files.items() if content is not None}
        if "slurm.conf" in texts:
            texts["slurm.conf"] = without_passwords(texts["slurm.conf"])
        if smi := situation.facts[session.name].smi:
            texts["nvidia-smi.xml"] = without_processes(smi.stdout) + smi.stderr
        return texts

    with ctx.report.phase("Gathering the bundle"):
        for host, texts in ctx.pool.each(situation.facts.keys() & set(hosts), collect).items():
            members |= {f"{host}/{name}": text for name, text in texts.items()}
        for host, lines in read_logs(ctx, contact, hosts, selection).items():
            listed = [f"{line.stamp} {line.source}: {line.text}\n" for line in lines if line.source in SOURCES]
            members[f"{host}/log.txt"] = "".join(listed)
    return members


def write_archive(path: Path, members: Mapping[str, str]) -> None:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in sorted(members.items()):
            # Masking to the end of a line would break JSON, which has been masked value by value.
            content = harmless(text if name == _FINDINGS else without_secrets(text)).encode()
            entry = tarfile.TarInfo(f"labslurm-bundle/{name}")
            entry.size, entry.mtime = len(content), int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(packed.getvalue())
    except OSError as error:
        raise LabslurmError(f"{path} cannot be written: {error.strerror}", "Name another file.") from None
