"""The folder of raw facts that `labslurm facts` writes and `labslurm render` reads, one subfolder a host."""

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from labslurm.config.text_file import decode
from labslurm.errors import InputError, NewerFormat
from labslurm.facts.gpus import SmiOutput
from labslurm.facts.pci import PciDevice
from labslurm.facts.smi_xml import without_processes

# A folder without the marker, such as one that was put together by hand, has format 1.
FORMAT = 1
LARGEST_FILE = 32 * 2**20
_MARKER = "format.txt"
SLURMD_C = "slurmd-C.txt"
_SLURM_VERSION = "slurm-version.txt"
_SMI_XML = "nvidia-smi.xml"
_SMI_STATUS = "nvidia-smi.status"
_SMI_STDERR = "nvidia-smi.stderr"
_MIG_MINORS = "mig-minors"
_PCI = "pci.json"
_HOST = "host.json"
_TIMEOUT = "timeout"

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Identity:
    name: str | None = None
    address: str | None = None
    hostname: str | None = None


_IDENTITY = TypeAdapter(Identity)


@dataclass(frozen=True)
class HostFacts:
    """Every file is optional, and None stands for one that is absent."""

    slurmd_c: str | None
    smi: SmiOutput | None
    pci: tuple[PciDevice, ...] | None
    identity: Identity
    slurm_series: str | None


def save_host_facts(
    folder: Path,
    inventory_name: str,
    *,
    slurmd_c: str | None,
    smi: SmiOutput | None,
    pci: Sequence[PciDevice],
    name: str,
    address: str,
    hostname: str,
    slurm_version: str | None = None,
) -> None:
    files = {
        _MARKER: f"{FORMAT}\n",
        SLURMD_C: slurmd_c,
        _SLURM_VERSION: slurm_version,
        _SMI_XML: without_processes(smi.stdout) if smi else None,
        _SMI_STATUS: f"{_TIMEOUT if smi.exit_code is None else smi.exit_code}\n" if smi else None,
        _SMI_STDERR: smi.stderr if smi and smi.stderr else None,
        _MIG_MINORS: smi.mig_minors if smi else None,
        _PCI: json.dumps([asdict(device) for device in pci], indent=2) + "\n",
        _HOST: json.dumps(asdict(Identity(name, address, hostname)), indent=2) + "\n",
    }
    host_folder = _host_folder(folder, inventory_name)
    try:
        host_folder.mkdir(parents=True, exist_ok=True)
        for file_name, text in files.items():
            if text is None:
                # A file from an earlier run would describe hardware that has gone.
                (host_folder / file_name).unlink(missing_ok=True)
            else:
                (host_folder / file_name).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write to {host_folder}: {error.strerror}", "Choose another folder.") from None


def load_host_facts(folder: Path, inventory_name: str) -> HostFacts:
    host_folder = _host_folder(folder, inventory_name)
    identity = load_identity(folder, inventory_name)
    _check_names(host_folder)
    return HostFacts(
        slurmd_c=_read(host_folder / SLURMD_C),
        smi=_load_smi(host_folder),
        pci=_load_json(host_folder / _PCI, TypeAdapter(tuple[PciDevice, ...])),
        identity=identity,
        slurm_series=_load_series(host_folder / _SLURM_VERSION),
    )


def load_identity(folder: Path, inventory_name: str) -> Identity:
    host_folder = _host_folder(folder, inventory_name)
    _check_format(host_folder / _MARKER)
    return _load_json(host_folder / _HOST, _IDENTITY) or Identity()


def _check_names(host_folder: Path) -> None:
    """Every file is optional, so a misnamed one would be taken for hardware that the host does not have."""
    known = (_MARKER, SLURMD_C, _SLURM_VERSION, _SMI_XML, _SMI_STATUS, _SMI_STDERR, _MIG_MINORS, _PCI, _HOST)
    present = {path.name for path in host_folder.glob("[!.]*")}
    for stray in sorted(present.difference(known)):
        is_smi = re.search(r"nvidia|smi|\.xml$", stray, re.IGNORECASE) and _SMI_XML not in present
        close = difflib.get_close_matches(stray.lower(), known, n=1, cutoff=0.9)
        meant = _SMI_XML if is_smi else next(iter(close), None)
        if meant and meant not in present:
            raise InputError(
                f"{host_folder / stray} would not be read, and there is no {meant}",
                f"Rename it to {meant} if that is what it holds, or else move it away.",
            )


def _check_format(marker: Path) -> None:
    text = (_read(marker) or "1").strip()
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise InputError(f"{marker} must hold the number of a format", "Delete it, or run `labslurm facts` again.")
    if int(text) > FORMAT:
        raise NewerFormat(str(marker.parent), text)


def _host_folder(folder: Path, inventory_name: str) -> Path:
    if "/" in inventory_name or inventory_name in ("", ".", ".."):
        raise InputError(f"{inventory_name!r} cannot be the name of a folder", "Rename that host in the inventory.")
    return folder / inventory_name


def _load_smi(host_folder: Path) -> SmiOutput | None:
    xml, status = _read(host_folder / _SMI_XML), _read(host_folder / _SMI_STATUS)
    if xml is None and status is None:
        return None
    status = "0" if status is None else status.strip()
    try:
        exit_code = None if status == _TIMEOUT else int(status)
    except ValueError:
        raise InputError(f"{host_folder / _SMI_STATUS} must hold an exit code or the word {_TIMEOUT}") from None
    return SmiOutput(exit_code, xml or "", _read(host_folder / _SMI_STDERR) or "", _read(host_folder / _MIG_MINORS))


def _load_series(path: Path) -> str | None:
    if (text := _read(path)) is None:
        return None
    if not (found := re.search(r"\b([0-9]{2}\.[0-9]{2})\.[0-9]", text)):
        raise InputError(f"{path} names no version of Slurm", "Save the output of `slurmd -V` there, or delete it.")
    return found[1]


def _load_json(path: Path, shape: TypeAdapter[_Value]) -> _Value | None:
    text = _read(path)
    try:
        return None if text is None else shape.validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"])
        raise InputError(f"{path}: {place}{problem['msg']}", "Save it again with `labslurm facts`.") from None


def _read(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE // 2**20} MiB", "Save it again with `labslurm facts`.")
    return decode(raw, path)
