"""What is typed under `settings` and `sssd` arrives whole, or is refused with its line."""

import re
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labslurm.catalog import slurm_keys
from labslurm.catalog.retired import RETIRED
from labslurm.config.file import parse_config
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.render.settings import CGROUP_DEFAULTS, default_settings


def read(text):
    return parse_config(text, Path("labslurm.yml"))


def refusal(text):
    with pytest.raises(InputError) as caught:
        read(text)
    return f"{caught.value.cause} {caught.value.remedy}"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("AccountingStorageEnforce: associations,limits,qos", {"AccountingStorageEnforce": "associations,limits,qos"}),
        ("PrologFlags: Contain,X11,KillWait: 5", {"PrologFlags": "Contain,X11", "KillWait": "5"}),
        ("Licenses: a,b, PrivateData: jobs,b", {"Licenses": "a,b", "PrivateData": "jobs,b"}),
        ("MailDomain: é.example, Licenses: é,b,null", {"MailDomain": "é.example", "Licenses": "é,b,null"}),
        ("Licenses: [x, y=1], DebugFlags: 'x, y=1'", {"Licenses": "x,y=1", "DebugFlags": "x,y=1"}),
        (
            "Licenses: 24.10, KillWait: 010, SuspendTime: 1:30",
            {"Licenses": "24.10", "KillWait": "010", "SuspendTime": "1:30"},
        ),
        ("UsePAM: on, TrackWCKey: false, MailProg: null", {"UsePAM": "YES", "TrackWCKey": "NO", "MailProg": None}),
        ("MailDomain: no, SuspendExcParts: on", {"MailDomain": "no", "SuspendExcParts": "on"}),
        ("JobRequeue: false, KillOnBadExit: yes", {"JobRequeue": "0", "KillOnBadExit": "1"}),
        ("EnforcePartLimits: off", {"EnforcePartLimits": "NO"}),
        ("DefMemPerCPU: 4G, maxmempernode: 1.5 TiB", {"DefMemPerCPU": "4096", "maxmempernode": "1572864"}),
        ("DefMemPerGPU: 500mb, MaxJobCount: 10k", {"DefMemPerGPU": "500", "MaxJobCount": "10k"}),
        ("MaxMemPerCPU: unlimited, SlurmdDebug: 3", {"MaxMemPerCPU": "unlimited", "SlurmdDebug": "3"}),
    ],
)
def test_settings_come_out_as_meant(typed, meant):
    config = read(f"slurm: {{settings: {{{typed}}}}}")
    assert config.slurm.settings == meant
    assert Config.model_validate(config.model_dump(mode="json")) == config


def test_a_comma_inside_braces_drops_nothing_in_any_section():
    config = read(
        "directory: {type: managed, sssd: {ldap_access_order: filter,expire, ldap_user_search_base: ou=a,dc=b}}\n"
        "partitions: {a: {allow_groups: vision,robots, nodes: n1,n2}, b, c}"
    )
    assert config.directory.sssd == {"ldap_access_order": "filter,expire", "ldap_user_search_base": "ou=a,dc=b"}
    assert (config.partitions["a"].allow_groups, config.partitions["a"].nodes) == (("vision", "robots"), "n1,n2")
    assert list(config.partitions) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("slurm: {settings: {AccountingStorageEnforce: limits, qos}}", "a comma ends the value of `AccountingStorageE"),
        ("directory: {type: managed, sssd: {ldap_access_order: filter, expire}}", "in quotes"),
        ("directory: {type: managed, sssd: {ldap_access_order: }}", "null to leave the key out"),
        ("slurm: {settings: {ReturnToService: }}", "null to leave the key out"),
        ("slurm: {settings: {MaxArraySise: 5}}", "did you mean MaxArraySize?"),
        ("slurm: {settings: {ReturnToServis: null}}", "did you mean ReturnToService?"),
        ("slurm: {settings: {ReturnToService: yes}}", "0, 1 or 2"),
        ("slurm: {settings: {MaxArraySize: 10,000}}", "whole number"),
        ("slurm: {settings: {SlurmdTimeout: 5m}}", "whole number"),
        ("slurm: {settings: {SlurmdTimeout: 86400}}", "at most 65535"),
        ("slurm: {settings: {KillWait: 09}}", "octal"),
        ("slurm: {settings: {DefMemPerCPU: half}}", "such as 4G"),
        ("slurm: {settings: {UsePAM: enabled}}", "true or false"),
        ("slurm: {settings: {AccountingStorageEnforce: limit}}", "did you mean limits?"),
        ("slurm: {settings: {ConstrainCores: no}}", "goes under `slurm.cgroup`"),
        ("slurm: {settings: {MaxTime: 5}}", "use `max_time`"),
        ("slurm: {cgroup: {MaxRAMPercent: 95%}}", "no unit"),
        ("nodes: {a: {settings: {Wieght: 1}}}", "did you mean Weight?"),
        ("partitions: {a: {settings: {OverSubscibe: no}}}", "did you mean OverSubscribe?"),
    ],
)
def test_what_slurm_would_not_start_with_is_refused_at_its_line(line, words):
    message = refusal(f"cluster: a\n{line}\n")
    assert message.startswith("labslurm.yml, line 2: ")
    assert words in message


@pytest.mark.parametrize("key", ["deny_groups: a", "settings: {DenyGroups: a}"])
def test_nobody_is_told_to_allow_the_groups_that_they_would_deny(key):
    message = refusal(f"partitions: {{a: {{{key}}}}}")
    assert "did you mean" not in message
    assert "list all the others" in message
    assert "did you mean" not in refusal("directory: {type: managed, deny_groups: a}")


def test_the_table_has_every_key_that_labslurm_itself_names():
    Config.model_validate({"slurm": {"cgroup": CGROUP_DEFAULTS}})
    ours = {key: value for key, value in default_settings().items() if key not in ("ClusterName", "SlurmctldHost")}
    assert Config.model_validate({"slurm": {"settings": ours}}).slurm.settings == ours
    tables = {"slurm.conf": slurm_keys.SLURM_CONF, "cgroup.conf": slurm_keys.CGROUP_CONF}
    assert [entry.key for entry in RETIRED if entry.key.lower() not in tables[entry.file]] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("48h", "2-00:00:00"),
        ("2d", "2-00:00:00"),
        ("90m", "01:30:00"),
        ("1.5 hours", "01:30:00"),
        ("1d 12h", "1-12:00:00"),
        ("2 weeks", "14-00:00:00"),
        ("-1", "INFINITE"),
        ("90", "90"),
    ],
)
def test_times_with_units(typed, meant):
    assert read(f"partitions: {{a: {{max_time: {typed}}}}}").partitions["a"].max_time == meant


# The way to each free-form mapping, and a key there that takes any text.
PLACES = [
    (("slurm", "settings"), "Licenses"),
    (("slurm", "cgroup"), "CgroupMountpoint"),
    (("partitions", "p", "settings"), "AllowAccounts"),
    (("nodes", "n", "settings"), "CpuBind"),
    (("directory", "sssd"), "ldap_access_order"),
]
WORDS = "yes No ON off true null ~ 010 0x1F 1e3 24.10 1_000 12:30:00 2026-01-31 .inf = << a b=1 é -".split()  # noqa: SIM905
SCALARS = st.lists(st.sampled_from([*WORDS, ",", ",", ", ", " ", ":", "/"]), max_size=5).map("".join)


@settings(max_examples=400)
@given(st.sampled_from(PLACES), SCALARS, st.booleans())
@example(PLACES[0], "a,b", True)
@example(PLACES[4], "a, b", True)
@example(PLACES[4], "null,a", True)
@example(PLACES[4], "a,b: ", True)
@example(PLACES[2], "off", False)
@example(PLACES[0], "", False)
def test_no_scalar_is_dropped_or_changed_without_a_message(place, typed, in_braces):
    path, key = place
    text = "".join(f"{'  ' * depth}{part}:\n" for depth, part in enumerate(path)) + "  " * len(path)
    text += f"{{{key}: {typed}}}\n" if in_braces else f"{key}: {typed}\n"
    text += "  type: managed\n" if path[0] == "directory" else ""
    try:
        found = read(text).model_dump()
    except InputError as error:
        found = error.cause
    if isinstance(found, str):
        assert re.match(r"labslurm.yml, line \d+: ", found)
        return
    for part in path:
        found = found[part]
    # In braces, `a, b: c` is a second key.
    arrived = ",".join(f"{name}:{value}" for name, value in found.items()).removeprefix(f"{key}:")

    def plain(scalar):
        """Spaces and a last comma are syntax, and so are the quotes that slurm.conf gets."""
        return re.sub(r"~|None", "null", re.sub(r'[ "]', "", str(scalar))).removesuffix(",")

    assert plain(arrived) == plain(typed)
