"""A record that was edited on the controller chooses no local secret, no CA and no server for a password."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from labslurm.cluster.own_settings import with_own_sources
from labslurm.cluster.record import HostRecord, Record, parse_record
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.features.directory import client, users, validation
from labslurm.features.directory.client_files import sssd_conf
from labslurm.features.directory.preflight import Answer
from labslurm.features.directory.server import Keys
from labslurm.features.directory.source import source_of
from labslurm.inventory.model import Access

OWN = {"type": "ad", "uri": "dc.lab.example", "base": "lab.example", "ids": "mapped", "allow_groups": ["team"]}
OWN |= {"bind_dn": "reader", "bind_password": {"env": "OWN_BIND"}}
EDITED = {**OWN, "uri": "evil.example", "bind_password": {"env": "OTHER_SECRET"}}


class Connected(Exception):
    pass


class ConnectionPool(dict):
    sessions = property(lambda self: self)

    def each(self, names, action):
        return {name: action(self[name]) for name in names}


def record_of(directory):
    host = HostRecord(inventory_name="control", address="192.0.2.1", hostname="control", is_controller=True)
    config, parts = Config.model_validate({"directory": directory}), {"directory": {"ca": "the controller's choice"}}
    record = Record(cluster_id="x", hosts={"control": host}, config=config, parts=parts)
    return parse_record(record.model_dump_json().encode())


def run_with(directory):
    spec = SimpleNamespace(config=Config.model_validate({"directory": directory}), config_path=None, access=Access())
    controller = SimpleNamespace(name="control", read=lambda path: None, check_output=lambda *argv: "")
    return SimpleNamespace(spec=spec, pool=ConnectionPool(control=controller))


def seen(conf="", ca=""):
    return client.Seen(conf, True, False, ca, True, True, {"usepam": "yes"}, "", True)


@pytest.fixture(autouse=True)
def local_secrets(monkeypatch):
    monkeypatch.setenv("OWN_BIND", "own")
    monkeypatch.setenv("OTHER_SECRET", "other")


@pytest.fixture
def sent(monkeypatch):
    """What `user list` or `user add` would connect to, and with what."""

    @contextmanager
    def connect_any(session, source):
        raise Connected(source)
        yield

    def attempt(command, own, recorded):
        contact = SimpleNamespace(installed_record=lambda: record_of(recorded))
        monkeypatch.setattr(users, "make_contact", lambda *_, **__: contact)
        with pytest.raises(Connected) as caught:
            command(run_with(own))
        return caught.value.args[0]

    monkeypatch.setattr(users, "connect_any", connect_any)
    return attempt


def listing(run):
    with users.reading(run):
        pass


def change(run):
    with users.changing(run, "user add", lambda: ("Administrator", "typed")):
        pass


@pytest.mark.parametrize(("command", "password"), [(listing, "own"), (change, "typed")])
def test_a_password_goes_only_where_the_own_file_says(sent, command, password):
    source = sent(command, OWN, EDITED)
    assert (source.password, source.uris, source.ca) == (password, ("ldaps://dc.lab.example",), "")
    assert not source.trusts_host


def test_the_ca_is_that_of_the_own_file(sent, tmp_path):
    (tmp_path / "ca.pem").write_text(ca := Keys.new().ca)
    assert sent(change, {**OWN, "ca_cert": str(tmp_path / "ca.pem")}, EDITED).ca == ca


@pytest.mark.parametrize("command", [listing, change])
@pytest.mark.parametrize("own", [None, {"type": "managed"}, {**OWN, "base": "other.example"}])
def test_without_such_a_file_nothing_is_sent(sent, command, own):
    with pytest.raises(InputError, match="only your own file"):
        sent(command, own, EDITED)


def test_a_record_cannot_pass_off_ad_as_the_managed_directory(sent):
    with pytest.raises(InputError, match="only your own file"):
        sent(change, OWN, {"type": "managed"})


@pytest.fixture
def validate(monkeypatch):
    monkeypatch.setattr(validation, "consult", lambda *_, **__: Answer())
    monkeypatch.setattr(validation, "check_local_users", lambda *_, **__: ())

    def validate(own, wanted, installed=None):
        before, run, validator = record_of(installed), run_with(own), validation.Validator()
        host = seen(sssd_conf(source_of(before, "the controller's")) if installed else "")
        hosts = {"hosts": ["control"], "controller": "control", "seen": {"directory": {"control": host}}, "facts": {}}
        config = with_own_sources(record_of(wanted).config, run.spec.config)[0]
        situation = SimpleNamespace(record=before, config=config, **hosts)
        validator.remember(run.pool["control"], situation, host)
        return validator, validator.validate(run, situation, before.but(config=config))[0]

    return validate


def test_an_earlier_generation_gets_only_the_password_that_the_controller_has(validate):
    validator, record = validate(OWN, EDITED, installed=OWN)
    assert validator.source(record).password == "the controller's"
    with pytest.raises(InputError, match="only the cluster's record names OTHER_SECRET"):
        validate(OWN, EDITED)


def test_going_back_after_a_failure_takes_the_own_password_nowhere_else(validate):
    validator, record = validate(OWN, OWN, installed=EDITED)
    assert validator.source(record).password == "own"
    assert validator.source(record_of(EDITED)).password == "the controller's"


def test_an_earlier_generation_names_no_local_file_as_its_ca(validate, tmp_path):
    (tmp_path / "ca.pem").write_text(Keys.new().ca)
    with pytest.raises(InputError, match=r"only the cluster's record names ca\.pem"):
        validate(OWN, {**EDITED, "ca_cert": str(tmp_path / "ca.pem")}, installed=OWN)


def test_doctor_tries_a_hosts_password_only_where_that_host_sends_it():
    source = source_of(record_of(OWN), "the node's")
    host = seen(sssd_conf(source), source.ca)
    assert client.agrees(host, source_of(record_of(OWN), ""))
    assert not client.agrees(host, source_of(record_of(EDITED), ""))
    assert not client.agrees(seen(host.conf, "another CA"), source)
