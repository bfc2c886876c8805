"""Recorded settings are put back with the files and secrets that labslurm.yml names, and never with others."""

from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest
from pydantic import PlainSerializer

from labslurm.cluster.record import Build, Generation, Record, parse_record
from labslurm.config import recorded
from labslurm.config.model import Config
from labslurm.config.section import Section
from labslurm.errors import InputError, NewerFormat
from labslurm.features.directory.certificates import read_ca
from labslurm.features.hooks.scripts import read_script
from labslurm.features.software import installer
from labslurm.inventory.model import Access
from labslurm.inventory.secret_source import read_secret
from labslurm.phases.restore_checks import own_settings
from labslurm.workflows.rollback import edits_to_keep, settings_of

BUILD = Build(id="b", series="24.11", version="24.11.5", origin="x", source_sha256="a" * 64)
SETTINGS = {
    "hooks": {"pre_install": [{"script": "hook.sh", "on": "controller"}]},
    "software": {"conda": {"path": "conda.sh", "sha256": "a" * 64}},
    "directory": {
        "type": "ldap",
        "uri": "ldap.lab.example",
        "base": "lab.example",
        "allow_everyone": True,
        "ca_cert": "ca.pem",
        "bind_dn": "cn=reader",
        "bind_password": {"env": "LAB_BIND"},
    },
    "power_saving": {"idle_minutes": 5, "ipmi": {"address": "{node}-bmc", "user": "a", "password": {"file": "bmc"}}},
}


def config(settings, folder="/home/ada"):
    return Config.model_validate(settings, context={"folder": folder})


def from_a_host(settings, folder="/home/bo"):
    record = Record(cluster_id="x", config=config(settings, folder)).with_generation("now", "bo", "install", ())
    return parse_record(record.model_dump_json().encode())


def going_back(generation, own, warnings=None):
    run = SimpleNamespace(spec=SimpleNamespace(config=own), report=SimpleNamespace(warn=(warnings or []).append))
    return settings_of(run, generation, BUILD)


def changed(section, **values):
    return {**deepcopy(SETTINGS), section: {**SETTINGS[section], **values}}


@pytest.mark.parametrize(
    "use",
    [
        lambda it, _: read_script("pre_install", it.hooks.pre_install[0].script),
        lambda it, cache: installer.fetch(it.software.conda, cache),
        lambda it, _: read_ca(it.directory.ca_cert),
        lambda it, _: read_secret(it.directory.bind_password, Access()),
        lambda it, _: read_secret(it.power_saving.ipmi.password, Access()),
    ],
    ids=["hook", "conda", "ca", "variable", "file"],
)
def test_nothing_that_the_record_names_is_read(use, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_BIND", "hunter2")
    for name in ("hook.sh", "conda.sh", "ca.pem", "bmc"):
        (tmp_path / name).write_text("#!/bin/sh\n")
    with pytest.raises(InputError, match="only the cluster's record names"):
        use(from_a_host(SETTINGS, tmp_path).config, tmp_path / "cache")


def test_no_url_that_the_record_names_is_fetched(tmp_path):
    conda = from_a_host(
        {"software": {"conda": {"url": "http://127.0.0.1:1/x", "sha256": "a" * 64}}}
    ).config.software.conda
    with pytest.raises(InputError, match="only the cluster's record names"):
        installer.fetch(conda, tmp_path)


def test_every_key_for_a_download_is_known_as_one():
    def sections(kind):
        return [kind, *(inner for child in kind.__subclasses__() for inner in sections(child))]

    def is_download(kind):
        return isinstance(kind, PlainSerializer) or any(map(is_download, get_args(kind)))

    keys = {key for it in sections(Section) for key, field in it.model_fields.items() if is_download(field.annotation)}
    assert keys == set(recorded._LOCAL_FIELDS) - {"env"}


def test_another_administrators_generation_is_put_back_with_ones_own_files():
    own = config({**SETTINGS, "slurm": {"settings": {"MaxArraySize": 9}}})
    back = going_back(from_a_host(SETTINGS).generations[0], own)
    assert not list(recorded.recorded_keys(back))
    assert back.hooks.pre_install[0].script == Path("/home/ada/hook.sh")
    assert edits_to_keep(own, back) == ["remove slurm.settings.MaxArraySize: 9"]


def test_the_same_account_gets_its_password_from_where_ones_own_file_says():
    earlier = from_a_host(changed("directory", bind_password={"env": "ELSEWHERE"})).generations[0]
    assert going_back(earlier, own := config(SETTINGS)).directory == own.directory


@pytest.mark.parametrize(
    ("settings", "unreadable"),
    [
        (changed("directory", bind_dn="cn=other"), ["directory.bind_password.env"]),
        (changed("directory", uri="elsewhere.example"), ["directory.bind_password.env"]),
        (changed("directory", ca_cert="elsewhere"), ["directory.ca_cert", "directory.bind_password.env"]),
        (changed("power_saving", bmcs={"a": {"address": "elsewhere"}}), ["power_saving.ipmi.password.file"]),
        (changed("software", conda={"path": "elsewhere", "sha256": "b" * 64}), ["software.conda.path"]),
    ],
)
def test_another_source_or_server_stays_unreadable_and_is_not_advised(settings, unreadable):
    back = going_back(from_a_host(settings).generations[0], own := config(SETTINGS))
    assert list(recorded.recorded_keys(back)) == unreadable
    assert edits_to_keep(own, back) == [f"put back `{unreadable[0].partition('.')[0]}` from your own earlier copy"]


@pytest.mark.parametrize("hook", [{"script": "/home/ada/other.sh"}, {"script": "hook.sh", "on": "compute"}])
def test_a_hook_that_the_file_does_not_name_for_those_hosts_is_left_out(hook):
    warnings = [""]
    back = going_back(from_a_host(changed("hooks", pre_install=[hook])).generations[0], config(SETTINGS), warnings)
    assert back.hooks.pre_install == ()
    assert "is left out" in warnings[-1]


def generation(stored):
    return Generation(number=3, time="then", author="bo", command="install", changes=(), config=stored)


def test_a_generation_is_checked_when_it_is_gone_back_to():
    assert going_back(generation({"slurm": {"version": "20.11"}}), Config()).slurm.version == "24.11"
    with pytest.raises(InputError, match=r"generation 3 .*`slurm\.settings\.Licenses` must be one line"):
        going_back(generation({"slurm": {"settings": {"Licenses": "a\nb"}}}), Config())
    with pytest.raises(NewerFormat, match="unheard_of"):
        going_back(generation({"unheard_of": 1}), Config())


def test_a_backup_serves_without_a_file_unless_it_names_something_here():
    source = {"path": "slurm.tar", "sha256": "a" * 64}
    assert own_settings(from_a_host({"cluster": "old", "slurm": {"source": source}})).cluster == "old"
    with pytest.raises(InputError, match=r"there is no labslurm\.yml.*directory\.bind_password\.env"):
        own_settings(from_a_host(SETTINGS))
