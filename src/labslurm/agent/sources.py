"""Fetching Slurm's source through the host's own network, in a throwaway folder."""

from __future__ import annotations

import base64
import glob
import os
import tempfile
import urllib.request
from typing import Any

from . import commands, files

KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"


def download(url: str, limit: int) -> str:
    with urllib.request.urlopen(url, timeout=30) as response:
        return base64.b64encode(response.read(limit)).decode()


def apt_source(package: str, repositories: list[str], fetch: bool) -> dict[str, Any]:
    """List or fetch a source package, leaving the host's apt set-up alone. apt checks Debian's signature."""
    with tempfile.TemporaryDirectory(prefix="labslurm-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        for name in ("lists/partial", "out"):
            os.makedirs(os.path.join(folder, name))
        keyring = _debian_keyring(folder)
        with open(folder + "/sources.list", "w", encoding="utf-8") as file:
            file.writelines(f"deb-src [signed-by={keyring}] {repository} main\n" for repository in repositories)
        settings = {
            "Dir::Etc::sourcelist": folder + "/sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State::Lists": folder + "/lists",
            "Dir::Cache::pkgcache": "",
            "Dir::Cache::srcpkgcache": "",
            "Acquire::AllowInsecureRepositories": "false",
            "APT::Get::AllowUnauthenticated": "false",
        }
        apt = ["apt-get", "-q", *(f"-o{key}={value}" for key, value in settings.items())]
        # A repository that is dead, or is another vendor's, is left out by apt and need not stop us.
        update = commands.run([*apt, "update"], timeout=300)
        action = "--download-only" if fetch else "--print-uris"
        result = commands.run([*apt, "source", action, package], timeout=600, cwd=folder + "/out")
        result["stderr"] += update["stderr"]
        fetched = {os.path.basename(path): files.read(path) for path in glob.glob(folder + "/out/*")}
        return {"result": result, "files": fetched}


def apt_origins(fields: str) -> str:
    """What `apt-get indextargets` would list after an update, which is made in a throwaway folder."""
    with tempfile.TemporaryDirectory(prefix="labslurm-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        os.makedirs(folder + "/lists/partial")
        apt = ["apt-get", "-q", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
        apt += ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]  # They would more than double the space.
        commands.run([*apt, "-opkgCacheFile::Generate=false", "update"], timeout=300)
        return str(commands.run([*apt, "indextargets", "--format", fields], timeout=60)["stdout"])


def _debian_keyring(folder: str) -> str:
    """Hosts that are not Debian have its keyring in their own signed archive."""
    if os.path.exists("/" + KEYRING):
        return "/" + KEYRING
    commands.run(["apt-get", "download", "debian-archive-keyring"], timeout=120, cwd=folder)
    for package in glob.glob(folder + "/*.deb"):
        commands.run(["dpkg-deb", "--extract", package, folder])
    return os.path.join(folder, KEYRING)
