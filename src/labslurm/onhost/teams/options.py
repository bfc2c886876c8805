"""Reading the options of sbatch, srun and salloc, as far as is needed to add to them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

# Those that take a value. An unknown one is read as a flag, so that its value ends the options: the command that a
# job runs is never taken for options of Slurm's.
_WITH_VALUE = """
    accel-bind account acctg-freq array batch bb bbf bcast-exclude begin chdir cluster cluster-constraint clusters
    comment constraint container container-id container-type context core-spec cores-per-socket cpu-bind cpu-freq
    cpu_bind cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution epilog error exclude export
    export-file extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres
    gres-flags het-group hint input job-name jobid kill-on-invalid-dep licenses mail-type mail-user mcs-label mem
    mem-bind mem-per-cpu mem-per-gpu mincpus mpi msg-timeout network nodefile nodelist nodes ntasks ntasks-per-core
    ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres open-mode output pack-group partition prefer
    priority profile prolog qos relative reservation resources segment signal slurmd-debug sockets-per-node switches
    task-epilog task-prolog tasks-per-node thread-spec threads threads-per-core time time-min tmp treewidth tres-bind
    tres-per-task uid wait-all-nodes wckey wrap
"""
_LONG = _WITH_VALUE.split()
_SHORT = "aAbBcCdDeFGiJLmMnNopqrStTwx"
_SHORT_WITH_OPTIONAL_VALUE = "kIK"
_LONG_NAMES = {"A": "account", "G": "gpus", "M": "clusters", "p": "partition", "q": "qos", "h": "help", "V": "version"}
# Flags whose names begin that of an option with a value.
_FLAGS = ("wait", "bcast")


class Options(NamedTuple):
    values: dict[str, str]  # by long name; the last one given counts
    end: int  # where the words that are not options begin


def parse(command: str, words: Sequence[str]) -> Options:
    values, at = {}, 0
    while at < len(words) and words[at].startswith("-") and words[at] not in ("-", "--"):
        word, at = words[at], at + 1
        for name, value in _long(command, word[2:]) if word.startswith("--") else _short(command, word[1:]):
            if value is None:
                value, at = "".join(words[at : at + 1]), at + 1
            values[name] = value
    return Options(values, at)


def _long(command: str, word: str) -> list[tuple[str, str | None]]:
    """A value of None is in the next word."""
    given, equals, value = word.partition("=")
    valued = [*_LONG, "wait"] if command == "srun" else _LONG
    abbreviated = [] if given in _FLAGS else [name for name in valued if name.startswith(given)]
    name = abbreviated[0] if len(abbreviated) == 1 else given
    return [(name, None if name in valued and not equals else value)]


def _short(command: str, letters: str) -> list[tuple[str, str | None]]:
    found: list[tuple[str, str | None]] = []
    for at, letter in enumerate(letters, 1):
        name = _LONG_NAMES.get(letter, letter)
        if letter in _SHORT or (letter, command) == ("W", "srun"):
            return [*found, (name, letters[at:] or None)]
        found.append((name, ""))
        if letter in _SHORT_WITH_OPTIONAL_VALUE:
            break
    return found


def directives(script: str) -> dict[str, str] | None:
    """The options at the top of a batch script. None unless they are those of one job, and all were understood."""
    words: list[str] = []
    for line in script.split("\n"):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        if found := re.match(r"#(?:SBATCH|SLURM)(.*)", line):
            try:
                words += shlex.split(found[1], comments=True)
            except ValueError:
                return None
        elif found := re.match(r"#(?:PBS|BSUB)\b.*\s-q\s*(\S+)", line):
            words.append(f"--partition={found[1]}")
    options = parse("sbatch", words)
    return options.values if options.end == len(words) else None
