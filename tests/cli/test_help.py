"""Every command's `--help` shows an example, and the example is a command line that it accepts."""

import shlex

import pytest
from command_reference import examples
from typer.main import get_command
from typer.testing import CliRunner

from labslurm.cli.app import app


def every_command(words, command):
    yield words, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from every_command((*words, word), inner)


COMMANDS = dict(every_command(("labslurm",), get_command(app)))
each_command = pytest.mark.parametrize("words", COMMANDS, ids=" ".join)


@each_command
def test_help_shows_an_example(words):
    shown = CliRunner().invoke(app, [*words[1:], "--help"], env={"COLUMNS": "80"}).output
    assert examples(COMMANDS[words]), "end its docstring with a line `Example: labslurm ...`"
    for example in examples(COMMANDS[words]):
        assert f"Example: {example}" in shown, "it is wrapped at 80 columns, or read as markup"


@each_command
def test_examples_parse(words):
    for example in examples(COMMANDS[words]):
        typed = tuple(shlex.split(example.removeprefix("sudo ")))
        assert typed[: len(words)] == words
        path = max((known for known in COMMANDS if typed[: len(known)] == known), key=len)
        assert not hasattr(COMMANDS[path], "commands")
        COMMANDS[path].make_context(path[-1], list(typed[len(path) :]))
