"""The command line. A command's module is imported only when it runs, which keeps `lab gpus` quick."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence

from ..errors import LabError
from . import terminal

# Each with its module, what it does and an example.
_COMMANDS = {
    "gpus": ("show_gpus", "show what is free, and who holds the rest", "lab gpus"),
    "run": ("start_job", "run a program as a batch job", "lab run --gpus 1 --time 2h -- python train.py"),
    "shell": ("start_job", "open a shell in a job", "lab shell --gpu-memory 40G"),
    "code": ("open_code", "set up VS Code, PyCharm or ssh to land in a job", "lab code --gpus a6000:1"),
    "notebook": ("open_notebook", "start JupyterLab in a job, or find it again", "lab notebook --time 4h"),
    "why": ("show_why", "say why a job waits, and what would start it", "lab why 1234"),
    "job": ("show_job", "show what a job used, and why it ended", "lab job 1234"),
    "quota": ("show_quota", "show your disk use, and your biggest folders", "lab quota"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="surrogateescape" if stream.encoding == "utf-8" else "replace")
    options = parse(sys.argv[1:] if arguments is None else arguments)
    try:
        module = importlib.import_module(f"{__package__}.{_COMMANDS[options.command][0]}")
        status: int = getattr(module, options.command)(options)
        return status
    except LabError as error:
        terminal.note(f"Error: {error.cause}.", *([f"Next: {error.next_step}"] if error.next_step else ()))
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    name = arguments[0] if arguments else ""
    if name not in _COMMANDS:
        overview = _overview()
        if name in ("", "help", "-h", "--help"):
            print(overview)
            raise SystemExit(0)
        terminal.note(f"Error: lab has no command {name}.", "", *overview.splitlines())
        raise SystemExit(2)
    _, purpose, example = _COMMANDS[name]
    description = f"{purpose[0].upper()}{purpose[1:]}."
    parser = argparse.ArgumentParser(
        f"lab {name}", None, description, f"Example: {example}", formatter_class=_help_formatter, allow_abbrev=False
    )
    parser.set_defaults(command=name)
    if name == "quota":
        parser.add_argument(
            "folder", nargs="?", metavar="FOLDER", help="measure what is in this one, however long it takes"
        )
    if name in ("gpus", "why", "job", "quota"):
        _add_report_options(parser, name)
    else:
        _add_request_options(parser, name)
        _add_own_options(parser, name)
    return parser.parse_args(arguments[1:])


def _help_formatter(prog: str) -> argparse.HelpFormatter:
    """Left to find the width itself, argparse imports shutil and its compressors for every command."""
    columns = os.get_terminal_size(1).columns if os.isatty(1) else 0
    return argparse.HelpFormatter(prog, width=(columns or 80) - 2)


def _overview() -> str:
    lines = terminal.table([(f"  lab {name}", purpose) for name, (_, purpose, _) in _COMMANDS.items()])
    return "\n".join(["Get a GPU from Slurm, and see what your jobs do.", "", *lines, "", "Each takes --help."])


def _job_id(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]{0,8}([_+][0-9]{1,9})?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a job's id, such as 1234 or 1234_5")
    return text


def _add_report_options(parser: argparse.ArgumentParser, name: str) -> None:
    if name in ("why", "job"):
        default = "your jobs that wait" if name == "why" else "your latest"
        parser.add_argument("job", nargs="?", type=_job_id, metavar="JOB", help=f"its id (default: {default})")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_request_options(parser: argparse.ArgumentParser, name: str) -> None:
    limit = "the cluster's" if name == "run" else "8h"
    for flags, metavar, text in (
        (("--gpus",), "[TYPE:]N", "how many cards, and of which type (default: 1; 0 for none)"),
        (("--gpu-memory",), "SIZE", "cards with at least this much, such as 40G"),
        (("--shards",), "[TYPE:]N", "in place of --gpus, N parts of one shared card, whose memory is not fenced"),
        (("--time",), "TIME", f"a time limit, such as 30m, 8h or 2d (default: {limit})"),
        (("--cpus",), "N", "CPUs (default: the cards' share of their node)"),
        (("--memory", "--mem"), "SIZE", "RAM, such as 32G (default: the cards' share of their node)"),
        (("--partition",), "NAME", "a partition other than the default"),
        (("--node",), "NAME", "only this node"),
        (("--name",), "NAME", "the job's name" if name in ("run", "shell") else "a name, to have a second one"),
    ):
        parser.add_argument(*flags, metavar=metavar, default="", help=text)
    fate = "stopped and requeued" if name == "run" else "ended"
    text = f"also borrow other teams' nodes; the job is {fate} when the owner needs the room"
    parser.add_argument("--spare", action="store_true", help=text)


def _add_own_options(parser: argparse.ArgumentParser, name: str) -> None:
    if name in ("run", "shell"):
        parser.add_argument("--image", default="", help="a container to run in: a .sif file or docker://NAME")
        parser.add_argument("--dry-run", action="store_true", help="print Slurm's command, and submit nothing")
    else:
        parser.add_argument("--via", default="", metavar="HOST", help="this host as your own computer's ssh knows it")
        # The parts that ssh and Slurm run.
        parser.add_argument("--part", choices=("connect", "keep", "visit"), help=argparse.SUPPRESS)
    if name == "run":
        parser.add_argument("program", nargs=argparse.REMAINDER, metavar="-- COMMAND...", help="what to run")
    if name == "code":
        text = "end the job this long after its last connection (default: 30m)"
        parser.add_argument("--idle", default="30m", metavar="TIME", help=text)
