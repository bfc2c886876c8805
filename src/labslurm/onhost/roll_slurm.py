"""Slurm as a roll sees it. Written by labslurm.

The controller cannot log in to a node, so the two talk through the end of the node's Comment, which only root and
Slurm's administrators can set. A drain's Reason would not do: a person's must stay as it is.
"""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass

# Not `labslurm: `, so that neither an install nor the health check ends it.
REASON = "labslurm update: "
_MARK = re.compile(r" ?\{labslurm update (\w+): (\w+)(?: ([^{}]*))?\}")
_SLURMS_OWN = re.compile("Not responding|Node unexpectedly rebooted")


class SlurmError(Exception):
    pass


def slurm(*argv: str, seconds: float = 60) -> str:
    environment = {"PATH": os.environ["PATH"], "SLURM_TIME_FORMAT": "%s"}
    try:
        done = subprocess.run(
            argv, env=environment, input="", capture_output=True, errors="replace", timeout=seconds, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{argv[0]}: {error}") from None
    if done.returncode != 0:
        raise SlurmError("; ".join((done.stderr or done.stdout).strip().splitlines()[-2:]) or f"{argv[0]} failed")
    return done.stdout


@dataclass(frozen=True)
class Node:
    name: str
    flags: frozenset[str] = frozenset()
    reason: str = ""
    comment: str = ""
    gpu_types: tuple[str, ...] = ()

    @property
    def is_out(self) -> bool:
        return bool(self.flags & {"DRAIN", "DOWN", "FAIL"})

    @property
    def is_ours(self) -> bool:
        return self.is_out and self.reason.startswith(REASON)

    @property
    def is_held(self) -> bool:
        """By a person, or by a check that is not ours to overrule."""
        is_only_silent = "DRAIN" not in self.flags and _SLURMS_OWN.match(self.reason)
        return self.is_out and not (self.is_ours or is_only_silent)

    def word(self, roll: str) -> tuple[str, str]:
        """What was last said in this roll, and its detail."""
        found = _MARK.search(self.comment)
        return (found[2], found[3] or "") if found and found[1] == roll else ("", "")


def parse_nodes(text: str) -> dict[str, Node]:
    nodes = {}
    for block in re.split(r"(?m)^NodeName=", text)[1:]:
        fields = dict(reversed(re.findall(r"(?m)^ +(State|Reason|Comment|Gres)=(.*?) *$", block)))
        name = block.split()[0]
        nodes[name] = Node(
            name,
            frozenset(re.findall("[A-Z_]+", fields.get("State", "").partition(" ")[0])),
            re.sub(r" \[[^\[]*\]$", "", fields.get("Reason", "")),
            "" if fields.get("Comment") == "(null)" else fields.get("Comment", ""),
            tuple(dict.fromkeys(re.findall(r"\bgpu:([^:,(]+):\d+", fields.get("Gres", "")))),
        )
    return nodes


def read_nodes(*names: str) -> dict[str, Node]:
    return parse_nodes(slurm("scontrol", "--all", "show", "nodes", *names))


def update(name: str, *settings: str) -> None:
    slurm("scontrol", "update", f"NodeName={name}", *settings)


def marked(comment: str, roll: str, word: str, detail: str = "") -> str:
    """An administrator's own comment stays in front. Without a word, it is all that is left."""
    text = re.sub(r'[^ -~]|[{}"]', " ", f"{word} {detail}")[:300].strip()
    return (_MARK.sub("", comment) + (f" {{labslurm update {roll}: {text}}}" if word else "")).strip()


def say(node: Node, roll: str, word: str, detail: str = "") -> None:
    if (comment := marked(node.comment, roll, word, detail)) != node.comment:
        update(node.name, f"Comment={comment}")


def drain(node: Node, words: str) -> None:
    reason = re.sub(r'[^ -~]|"', " ", REASON + words)[:300].strip()
    if not (node.is_held or ("DRAIN" in node.flags and node.reason.startswith(reason))):
        update(node.name, "State=DRAIN", f"Reason={reason}")


def undrain(node: Node) -> None:
    if node.is_ours:
        update(node.name, "State=RESUME" if "DOWN" in node.flags else "State=UNDRAIN")
