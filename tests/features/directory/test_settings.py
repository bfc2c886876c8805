import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cluster.record import Record, parse_record
from labslurm.config.file import read_config
from labslurm.config.identity import SecretSource
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.features.directory import certificates
from labslurm.features.directory.client_files import domain_name, password_in, sshd_drop_in, sssd_conf
from labslurm.features.directory.ldap import Entry, equals
from labslurm.features.directory.preflight import members_filter
from labslurm.features.directory.server import Keys
from labslurm.features.directory.source import source_of
from labslurm.inventory.model import Access
from labslurm.inventory.secret_source import read_secret

LDAP = "type: ldap, uri: ldap.lab.example, base: lab.example"
BIND = "bind_dn: cn=r, bind_password: {env: PW}"


def source(password="secret", **changes):
    directory = {"type": "ldap", "uri": "ldap.lab.example", "base": "lab.example", "allow_groups": ["team"]}
    directory |= {"bind_dn": "cn=r", "bind_password": {"env": "PW"}, **changes}
    return source_of(Record(cluster_id="x", config=Config.model_validate({"directory": directory})), password)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (LDAP, "either allow_groups"),
        (f"{LDAP}, allow_groups: a, allow_everyone: true", "either allow_groups"),
        (f"{LDAP}, allow_groups: ['*']", "group's name"),
        (f"{LDAP}, allow_groups: a, bind_dn: x", "together"),
        (f"{LDAP}, allow_groups: a, bind_dn: x, bind_password: hunter2", "cannot be written here"),
        (f"{LDAP}, allow_groups: a, insecure_no_tls: true", "only with ldap://"),
        (f"{LDAP}, allow_groups: a, sssd: {{ldap_tls_reqcert: never}}", "directory.ca_cert"),
        (f'{LDAP}, allow_groups: a, sssd: {{min_id: "1\\n[pam]"}}', "one line"),
        (f"type: ad, uri: dc1, base: ad.example, allow_groups: a, {BIND}", "ids: mapped"),
        ("type: ldap, uri: 'http://x', base: x", "must be a server"),
        ("type: managed, uri: x", "does not go with"),
        ("type: nis", "'ldap', 'ad' or 'managed'"),
    ],
)
def test_bad_settings(tmp_path, keys, words):
    (tmp_path / "labslurm.yml").write_text(f"directory: {{{keys}}}")
    with pytest.raises(InputError, match=re.escape(words)) as caught:
        read_config(tmp_path / "labslurm.yml")
    assert "hunter2" not in caught.value.cause


def test_the_examples_in_the_manual_load_and_survive_the_record(tmp_path):
    examples = re.findall(
        r"```yaml\n(.*?)```", (Path(__file__).parents[3] / "docs/features/directory.md").read_text(), re.S
    )
    kinds = []
    for example in examples:
        (tmp_path / "labslurm.yml").write_text(example)
        record = Record(cluster_id="x", config=read_config(tmp_path / "labslurm.yml"))
        assert parse_record(record.model_dump_json().encode()) == record
        kinds.append(record.config.directory.type)
    assert kinds == ["managed", "ldap", "ad"]


def test_the_defaults_check_certificates_and_admit_only_the_groups():
    lines = sssd_conf(source(uri=["one.example", "ldap://two.example"])).splitlines()
    assert "ldap_uri = ldaps://one.example, ldap://two.example" in lines
    assert {"ldap_id_use_start_tls = true", "ldap_tls_reqcert = demand", "simple_allow_groups = team"} <= set(lines)
    assert "ldap_search_base = dc=lab,dc=example" in lines
    assert lines.index("debug_backtrace_enabled = false") < lines.index("[nss]")


def test_other_keys_pass_through_and_null_removes():
    conf = sssd_conf(source(sssd={"min_id": "5000", "default_shell": None}))
    assert "min_id = 5000" in conf
    assert "default_shell" not in conf


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_password_is_one_word_in_sssd_conf(password):
    conf = sssd_conf(source(password))
    assert password_in(conf) == password
    assert len(conf.splitlines()) == len(sssd_conf(source()).splitlines())


def test_another_way_to_ids_gets_another_cache():
    assert len({domain_name(source(type="ad", ids=ids)) for ids in ("mapped", "directory")}) == 2
    assert domain_name(source(uri="new.example")) == domain_name(source())


def test_ssh_passwords_are_for_the_directory_alone():
    assert 'Match Group "gpu users"' in sshd_drop_in(source(type="ad", ids="mapped", allow_groups="GPU Users"), [])
    assert 'Match User "*,!al,!root"' in sshd_drop_in(source(allow_groups=[], allow_everyone=True), ["root", "al"])


def test_text_stays_text_in_a_filter():
    assert equals("uid", "*)(uid=*") == r"(uid=\2a\29\28uid=\2a)"
    group = Entry("CN=Lab (old),DC=x", {"objectsid": [bytes(24) + (513).to_bytes(4, "little")]})
    assert members_filter([group]).endswith(r":=CN=Lab \28old\29,DC=x)(primaryGroupID=513))")


@pytest.mark.parametrize(("content", "secret"), [(" a #b \r\n", " a #b "), ("\n", None)])
def test_a_password_file_loses_only_its_line_end(tmp_path, content, secret):
    (tmp_path / "pw").write_text(content)
    if secret is None:
        with pytest.raises(InputError, match="empty"):
            read_secret(SecretSource(file=tmp_path / "pw"), Access())
    else:
        assert read_secret(SecretSource(file=tmp_path / "pw"), Access()) == secret


def test_the_server_certificate_follows_the_address_and_is_renewed():
    keys = Keys.new().serving("192.0.2.1")
    assert keys.serving("192.0.2.1") == keys
    assert keys.serving("192.0.2.2").certificate != keys.certificate
    ending = certificates.server_certificate(keys.ca_key, keys.server_key, "192.0.2.1", days=20)
    assert not certificates.serves(ending, "192.0.2.1")


def test_a_key_beside_the_ca_stays_behind(tmp_path):
    keys = Keys.new()
    (tmp_path / "ca.pem").write_text(keys.ca_key + keys.ca)
    assert certificates.read_ca(tmp_path / "ca.pem") == keys.ca
