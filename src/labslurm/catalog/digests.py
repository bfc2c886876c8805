"""Digests of what decides the effect of a role, or of the build. Docs and comments are left out."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path

from labslurm.catalog.bundle import ONHOST, ROLES

BUILD_SCRIPT = "build-slurm"
# Stamps and build ids that are on hosts cover every byte. Each entry has the start of a digest as it is made here,
# and the stored one that means the same. It lapses once its role really changes.
RELEASED: dict[str, list[str]] = json.loads(Path(__file__).with_name("released_digests.json").read_bytes())
_USED_ROLES = re.compile(r"^dependencies: \[(.*)\]|(?:include|import)_role:\s+name: (\w+)", re.MULTILINE)
# A docstring or a comment, or else a string, which stays. Python 3.11's own parser fails if two threads use it at once.
_PYTHON_PROSE = re.compile(
    r"""^ *"{3}(?:(?!"{3})[\s\S])*"{3}$|\# .*|("{3}[\s\S]*?"{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""",
    re.MULTILINE,
)
_NO_CODE = re.compile(r"\s*(#( .*)?)?")


@cache
def digest_of(name: str) -> str:
    """Of a role, or of BUILD_SCRIPT."""
    own = own_digest(name)
    return RELEASED[name][1] if name in RELEASED and own.startswith(RELEASED[name][0]) else own


def own_digest(name: str) -> str:
    return hashlib.sha256(json.dumps(_sources(name)).encode()).hexdigest()


@cache
def dependencies_digest(role: str) -> str:
    """Of the roles that it depends on or includes."""
    named = " ".join(map(" ".join, _USED_ROLES.findall("\n".join(_sources(role).values()))))
    used = sorted(set(re.findall(r"\w+", named)))
    return hashlib.sha256("".join(digest_of(it) + dependencies_digest(it) for it in used).encode()).hexdigest()


@cache
def _sources(name: str) -> dict[str, str]:
    if name == BUILD_SCRIPT:
        return {name: _without_comments(ROLES / "slurm_build/files" / name)}
    sources = {
        str(path.relative_to(ROLES)): _without_comments(path)
        for path in sorted((ROLES / name).rglob("*"))
        if path.is_file() and path.suffix not in (".md", ".pyc") and path.name != "argument_specs.yml"
    }
    patterns = re.findall(r"file_module_onhost ~ '/(.+?)'", "\n".join(sources.values()))
    return sources | {path.name: _without_comments(path) for it in patterns for path in sorted(ONHOST.glob(it))}


@cache
def _without_comments(path: Path) -> str:
    text = path.read_text("utf-8")
    if path.suffix == ".py":
        text = _PYTHON_PROSE.sub(r"\1", text)
    return "\n".join(line.rstrip() for line in text.split("\n") if not _NO_CODE.fullmatch(line))
