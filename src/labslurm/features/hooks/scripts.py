"""Reading the scripts, and which of them a host is due."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from labslurm.config.hooks import Hook, Hooks
from labslurm.errors import InputError

MOST_BYTES = 2**20


@dataclass(frozen=True)
class Entry:
    """`id` changes with the script's text and arguments, and not with its name, place, hosts or time limit."""

    id: str
    stage: str
    hook: Hook
    sha256: str


def in_order(hooks: Hooks) -> Iterator[tuple[str, Hook]]:
    yield from (("pre_install", hook) for hook in hooks.pre_install)
    yield from (("post_install", hook) for hook in hooks.post_install)


def read_script(stage: str, path: Path) -> bytes:
    def fault(cause: str, remedy: str) -> InputError:
        return InputError(f"hooks.{stage}: {path} {cause}", remedy)

    try:
        if not path.is_file():
            raise fault("is not a file", "Correct `script` in labslurm.yml; a relative path starts beside that file.")
        if path.stat().st_size > MOST_BYTES:
            raise fault("is larger than 1 MB", "Have a short script fetch the rest.")
        content = path.read_bytes()
    except OSError as error:
        raise fault(f"cannot be read: {error.strerror}", "Let this account read it.") from None
    if not content.startswith(b"#!"):
        raise fault("does not begin with #!", "Make its first line name the interpreter, such as #!/bin/sh.")
    if content.partition(b"\n")[0].endswith(b"\r"):
        raise fault("has Windows line ends", "Save it with Unix line ends.")
    return content


def entries_for(hooks: Hooks, sha256s: Sequence[str], targets: Collection[str]) -> list[Entry]:
    """The hooks of a host that answers to these values of `on`. One that is listed twice runs twice."""
    entries = []
    seen: Counter[str] = Counter()
    for (stage, hook), sha256 in zip(in_order(hooks), sha256s, strict=True):
        if hook.on in targets:
            digest = hashlib.sha256(json.dumps([stage, sha256, hook.args]).encode()).hexdigest()[:24]
            seen[digest] += 1
            entries.append(Entry(f"{digest}-{seen[digest]}", stage, hook, sha256))
    return entries
