import json
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cluster.build import build_cluster
from labslurm.cluster.model import Controller
from labslurm.cluster.record import Record, parse_record
from labslurm.config.model import Config
from labslurm.errors import LabslurmError, NewerFormat


def test_a_record_comes_back_whole():
    config = Config.model_validate({"slurm": {"settings": {"MailProg": None}}, "partitions": {"a": {"max_time": "90"}}})
    record = Record(cluster_id="x", config=config).with_generation("now", "ada", "install", ("added a",))
    assert parse_record(record.model_dump_json().encode()) == record


@pytest.mark.parametrize(
    ("content", "remedy"),
    [(json.dumps({"format": 99}), "Upgrade"), ("", "previous"), ("[]", "previous"), ('{"format": 1}', "previous")],
)
def test_a_record_that_cannot_be_read(content, remedy):
    with pytest.raises(LabslurmError) as raised:
        parse_record(content.encode())
    assert remedy in raised.value.remedy


def test_the_config_may_go_on_naming_a_removed_node(made):
    config = Config.model_validate({"partitions": {"p": {"nodes": "n[1-2]"}}, "nodes": {"n2": {"features": "x"}}})
    cluster = build_cluster(config, Controller("h", "192.0.2.1", "h"), [made.member("n1")], former=["n2"])
    assert cluster.partitions[0].nodes == ("n1",)


def edited(place, value):
    """A record of the first release, with one value changed."""
    stored = json.loads((Path(__file__).parents[1] / "formats/record-2.json").read_bytes())
    *keys, last = (int(key) if key.isdecimal() else key for key in place.split(" "))
    holder = reduce(getitem, keys, stored)
    holder[last] = value(holder) if callable(value) else value
    return json.dumps(stored).encode()


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("build id", "x/../../../elsewhere"),
        ("build source_sha256", "/home/ada/notes"),
        ("build patch_sha256s", ["../notes"]),
        ("build version", "x"),
        ("archives", {"slurm-x.tar.gz": "../notes"}),
        ("hosts ../b", lambda hosts: hosts["a"]),
        ("hosts b[0:999999]", lambda hosts: hosts["a"]),
        ("hosts a address", "192.0.2.1\nmore"),
        ("files ../elsewhere", ""),
        ("layout config_dir", "/etc/slurm/../cron.d"),
        ("cluster_id", "../x"),
        ("config cluster", "../x"),
        ("config logs keep_days", "many"),
        ("config hooks pre_install", [{}]),
    ],
)
def test_a_name_that_is_no_name_is_refused_with_its_place(place, value):
    with pytest.raises(LabslurmError, match=f"is damaged: {place.split()[0]}"):
        parse_record(edited(place, value))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("unheard_of", 1),
        ("hosts a unheard_of", 1),
        ("config unheard_of", {}),
        ("config storage unheard_of", 1),
        ("config directory type", "unheard_of"),
        ("build series", "99.05"),
    ],
)
def test_what_a_newer_release_added_asks_for_an_upgrade(place, value):
    with pytest.raises(NewerFormat, match=r"unheard_of|99\.05") as raised:
        parse_record(edited(place, value))
    assert "Upgrade labslurm" in raised.value.remedy


@pytest.mark.parametrize("config", ["config", "generations 0 config"])
@pytest.mark.parametrize(
    ("key", "value"), [("slurm version", "20.11"), ("software packages", ["No Longer"]), ("logs keep_days", -1)]
)
def test_settings_that_a_file_could_not_have_today_open_whole(config, key, value):
    again = json.loads(parse_record(edited(f"{config} {key}", value)).model_dump_json())
    assert (
        reduce(getitem, key.split(), again["config"] if config == "config" else again["generations"][0]["config"])
        == value
    )


def test_an_old_history_loses_its_secrets():
    def with_secrets(generations):
        first = generations[0]
        first["changes"] = ["slurm.settings.JobCompPass: hunter2", "software.conda.url: https://a/b.sh?hunter2"]
        first["config"]["slurm"]["settings"] = {"JobCompPass": "hunter2", "JobCompUser": "slurm"}
        first["config"]["software"]["conda"] = {"path": None, "url": "https://a/b.sh?hunter2", "sha256": "a" * 64}
        return first

    record = parse_record(edited("generations 0", with_secrets))
    assert "hunter2" not in record.model_dump_json()
    assert record.generations[0].config["slurm"]["settings"] == {"JobCompUser": "slurm"}


_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a/.", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "path"]), inner, max_size=2),
    max_leaves=3,
)


@given(
    st.sampled_from(["format", "build", "generations", "generations 0 config", "config", "config storage shared"]),
    _ANY_JSON,
)
def test_any_value_opens_or_is_refused_in_words(place, value):
    with suppress(LabslurmError):
        assert parse_record(edited(place, value)).cluster_id
