import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.config.file import read_config
from labslurm.config.hooks import Hooks
from labslurm.errors import InputError
from labslurm.features.hooks.scripts import entries_for, read_script


def ids(*hooks, sha256="one", targets=("all", "compute")):
    listed = Hooks.model_validate({"post_install": [{"script": "a.sh", **hook} for hook in hooks]})
    return [entry.id for entry in entries_for(listed, [sha256] * len(hooks), targets)]


def test_a_hook_is_known_by_its_text_and_arguments_alone():
    assert ids({}) == ids({"script": "elsewhere/b.sh", "on": "compute", "timeout_seconds": 5})
    assert ids({}) != ids({}, sha256="two")
    assert len(set(ids({}, {}))) == 2
    assert ids({"on": "login"}, {}) == ids({})


@given(*[st.lists(st.text("ab ,"), max_size=3)] * 2)
def test_other_arguments_make_another_hook(first, second):
    assert (ids({"args": first}) == ids({"args": second})) == (first == second)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "is not a file"), (b"", "#!"), (b"echo\n", "#!"), (b"#!/bin/sh\r\n", "Windows"), (b"#!" * 2**20, "1 MB")],
    ids=["missing", "empty", "bare", "crlf", "large"],
)
def test_a_script_that_could_not_run_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.sh").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_script("pre_install", tmp_path / "a.sh")


def read(tmp_path, hook):
    (tmp_path / "labslurm.yml").write_text(f"hooks:\n  post_install:\n    - {hook}\n")
    return read_config(tmp_path / "labslurm.yml").hooks.post_install[0]


def test_arguments_stay_as_typed(tmp_path):
    hook = read(tmp_path, "{script: a.sh, on: partition:big, args: [007, 1.10, yes, 12:00, '', ' {{ c }}']}")
    assert (hook.script, hook.on) == (tmp_path / "a.sh", "partition:big")
    assert hook.args == ("007", "1.10", "yes", "12:00", "", " {{ c }}")


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ("{script: a.sh, on: gpus}", "partition:NAME"),
        ("{script: a.sh, args: a b}", "must be a list"),
        ("{script: a.sh, args: [null]}", "in quotes"),
        ("{script: a.sh, timeout_seconds: 0}", "at least 1"),
        ("{script: a.sh, arg: []}", "did you mean `args`"),
        ("{on: all}", "script"),
    ],
)
def test_a_bad_hook_is_refused_with_its_line(tmp_path, hook, cause):
    with pytest.raises(InputError, match=f"3.*{cause}"):
        read(tmp_path, hook)
