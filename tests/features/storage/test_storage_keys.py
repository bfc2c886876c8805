import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from labslurm.config.file import read_config
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.plan.diffs import setting_changes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shared: [{path: home}]", "absolute path"),
        ("shared: [{path: /}]", "absolute path"),
        ("shared: [{path: /data/../etc}]", "absolute path"),
        ("shared: [{path: '/my data'}]", "absolute path"),
        ("shared: [{path: /usr/local}]", "system's own"),
        ("shared: [{path: /opt}]", "system's own"),
        ("shared: [{from: 'nas:/x'}]", "needs a path"),
        ("shared: [{pth: /home}]", "path"),
        ("shared: [{path: /data, form: 'nas:/x'}]", "did you mean `from`"),
        ("shared: [{path: /data, from: /export}]", "SERVER:/PATH"),
        ("shared: [{path: /data, from: '-o:/x'}]", "SERVER:/PATH"),
        ("shared: [{path: /home}, {path: /home/}]", "overlaps"),
        ("shared: [{path: /home}, {path: /home.local}]", "overlaps"),
        ("{shared: [{path: /data}], scratch: {path: /data/tmp}}", "overlaps"),
        ("scratch: {format: [/dev/sda]}", "serial"),
    ],
)
def test_refusals_name_the_line(tmp_path, text, cause):
    (tmp_path / "labslurm.yml").write_text(f"storage:\n  {text}\n")
    with pytest.raises(InputError, match=r"\b2\b") as caught:
        read_config(tmp_path / "labslurm.yml")
    assert cause in caught.value.cause


@pytest.mark.parametrize("scratch", ["true", {}, {"path": "/scratch/"}])
def test_scratch_shows_in_a_plan_even_with_its_defaults(scratch):
    config = Config.model_validate({"storage": {"scratch": scratch}})
    assert setting_changes(config, Config()) == ((), ("storage.scratch.path: /scratch",))


def test_the_record_keeps_a_folder_s_server():
    config = Config.model_validate({"storage": {"shared": [{"path": "/data", "from": "nas:/export/"}], "scratch": {}}})
    assert Config.model_validate_json(config.model_dump_json()) == config
    assert config.storage.shared[0].origin == "nas:/export"


@given(st.text("ab/. \n'\"$%*\\#-", max_size=6))
def test_no_accepted_path_needs_quoting(tail):
    try:
        path = Config.model_validate({"storage": {"scratch": {"path": f"/d{tail}"}}}).storage.scratch.path
    except ValidationError:
        return
    assert shlex.quote(path) == path
    assert not {".", "..", ""} & set(path.split("/")[1:])
    assert "%" not in path
