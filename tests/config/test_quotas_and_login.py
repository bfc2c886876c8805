import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from labslurm.config import sizes
from labslurm.config.login import Login
from labslurm.config.model import Config
from labslurm.config.recorded import recorded_config
from labslurm.config.workspace import Storage


@pytest.mark.parametrize(
    ("typed", "spelled"), [("200G", "200G"), ("1.5t", "1536G"), ("2048 MiB", "2G"), (" 10gb", "10G"), ("1M", "1M")]
)
def test_a_size_has_one_spelling(typed, spelled):
    assert sizes.size(typed) == spelled


@pytest.mark.parametrize("typed", ["200", "", "G", "-1G", "0G", "0.1M", "1e3G", "10001T", "5K", "1G\n1G", "\u0663G"])
def test_what_is_no_size_is_refused(typed):
    with pytest.raises(ValueError, match="must be"):
        sizes.size(typed)


@settings(derandomize=True, max_examples=50)
@given(st.integers(1, 2**33))
def test_the_spelling_keeps_the_amount(amount):
    assert sizes.megabytes(sizes.size(f"{amount}M")) == amount


def test_quotas_and_limits_come_back_from_the_record():
    quotas = {"/home/": "200g", "/data": {"limit": "Unlimited", "users": {"ada": "1024G"}}}
    config = Config.model_validate({"storage": {"quotas": quotas}, "login": {"cpus": 4}})
    assert config.storage.quotas["/home"].limit == "200G"
    assert config.storage.quotas["/data"].users == {"ada": "1T"}
    back = recorded_config(config.model_dump(mode="json"))
    assert (back.storage, back.login) == (config.storage, config.login)


@pytest.mark.parametrize(
    ("storage", "said"),
    [
        ({"quotas": {"/home": 200}}, "with its unit"),
        ({"quotas": {"/home": None}}, "needs a limit"),
        ({"quotas": {"/home": {"users": {"ada": "1T"}}}}, "needs a limit"),
        ({"quotas": {"/home": {"limit": "1G", "users": {"-x; y": "1T"}}}}, "not a user's name"),
        ({"quotas": {"/home": {"limit": "1G", "users": {"ada": None}}}}, "with its unit"),
        ({"quotas": {"/var": "1G"}}, "system's own"),
        ({"quotas": {"/home": "1G", "/home/": "2G"}}, "twice"),
        ({"quotas": {"/nas/a": "1G"}, "shared": [{"path": "/nas", "from": "nas:/x"}]}, "set its quotas there"),
        ({"quotas": {"/data": "1G"}, "shared": ["/home"], "server": "files"}, "files does not serve"),
    ],
)
def test_a_bad_quota_is_refused(storage, said):
    with pytest.raises(ValidationError, match=said):
        Storage.model_validate(storage)


@pytest.mark.parametrize(
    ("login", "is_on"), [({}, False), ({"memory": "16G"}, True), ({"cpus": "2", "limits": False}, False)]
)
def test_an_amount_turns_the_limits_on(login, is_on):
    assert Login.model_validate(login).limits == is_on


@pytest.mark.parametrize(
    "login", [{"memory": "16"}, {"memory": "16M"}, {"memory": "101%"}, {"cpus": 0}, {"cpus": "1.5"}]
)
def test_a_bad_amount_is_refused(login):
    with pytest.raises(ValidationError, match="must be"):
        Login.model_validate(login)
