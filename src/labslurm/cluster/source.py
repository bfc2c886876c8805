"""What a source archive is, which security fixes it has, and the id of its build."""

import hashlib
import io
import re
import tarfile
from collections.abc import Sequence

from labslurm.catalog.digests import BUILD_SCRIPT, digest_of
from labslurm.catalog.series import SERIES, Series
from labslurm.cluster.record import Build
from labslurm.errors import InputError


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def describe_build(series: Series, origin: str, archive: bytes, patches: Sequence[tuple[str, bytes]] = ()) -> Build:
    version = source_version(origin, archive)
    if not version.startswith(f"{series.name}."):
        raise InputError(
            f"{origin} is Slurm {version}, but slurm.version is {series.name}",
            f'Set slurm.version to "{version.rpartition(".")[0]}" in labslurm.yml, or name another archive.',
        )
    digests = tuple(sha256(content) for _, content in patches)
    recipe = " ".join([sha256(archive), *digests, *series.configure_options, digest_of(BUILD_SCRIPT)])
    return Build(
        id=f"{version}-{sha256(recipe.encode())[:10]}",
        series=series.name,
        version=version,
        origin=origin,
        source_sha256=sha256(archive),
        patch_sha256s=digests,
        fixes=tuple(sorted({cve for name, content in patches for cve in cves_named(name, content)})),
    )


def series_of(origin: str, archive: bytes) -> Series:
    version = source_version(origin, archive)
    if (name := version.rpartition(".")[0]) not in SERIES:
        raise InputError(f"{origin} is Slurm {version}", f"Name an archive of one of {', '.join(SERIES)}.")
    return SERIES[name]


def source_version(origin: str, archive: bytes) -> str:
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            meta = next((member for member in tar if re.fullmatch(r"[^/]+/META", member.name)), None)
            file = tar.extractfile(meta) if meta else None
            version = re.search(rb"^\s*Version:\s*(\d+\.\d+\.\d+)", file.read(65536) if file else b"", re.MULTILINE)
    except (tarfile.TarError, OSError, EOFError):
        version = None
    if version is None:
        raise InputError(
            f"{origin} is not an archive of Slurm's source", "Name a tar archive whose top folder holds the file META."
        )
    return version[1].decode()


def security_patches(packaging: bytes) -> list[tuple[str, bytes]]:
    """The CVE patches of a Debian packaging archive, in order. Its other patches rename folders, and are not wanted."""
    with tarfile.open(fileobj=io.BytesIO(packaging)) as tar:
        files = {member.name: file.read() for member in tar if member.isfile() and (file := tar.extractfile(member))}
    names = re.findall(r"^\S*CVE-\S+", files.get("debian/patches/series", b"").decode(), re.MULTILINE)
    return [(name, files[f"debian/patches/{name}"]) for name in names if not name.startswith("#")]


def cves_named(name: str, patch: bytes) -> set[str]:
    """One name can list several numbers, and another can be misspelt, so the patch's header counts too."""
    header = re.split(r"^(?:--- |diff )", patch.decode(errors="replace"), maxsplit=1, flags=re.MULTILINE)[0]
    return {
        f"CVE-{year}-{number}"
        for year, numbers in re.findall(r"CVE-(\d{4})((?:-\d+)+)", f"{name} {header}")
        for number in numbers.strip("-").split("-")
    }


def missing_fixes(build: Build) -> list[str]:
    return [
        cve
        for cve, fixed_in in SERIES[build.series].vulnerabilities.items()
        if cve not in build.fixes and (fixed_in is None or release_numbers(build.version) < release_numbers(fixed_in))
    ]


def release_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
