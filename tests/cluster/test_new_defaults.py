from pathlib import Path

import pytest

from labslurm.cluster import new_defaults
from labslurm.cluster.new_defaults import NEW_DEFAULTS, NewDefault, offers, with_defaults
from labslurm.cluster.record import parse_record
from labslurm.config.model import Config
from labslurm.workflows.rollback import edits_to_keep

KEY = "accounting.enabled"
RELEASED = parse_record((Path(__file__).parents[1] / "formats/record-2.json").read_bytes())


@pytest.fixture
def one_default(monkeypatch):
    default = NewDefault(KEY, "job records", lambda record: bool(record.nodes))
    monkeypatch.setattr(new_defaults, "NEW_DEFAULTS", (default,))


@pytest.mark.parametrize(
    ("section", "kept", "enabled", "offered"),
    [
        (None, (KEY,), True, False),
        ({"enabled": None}, (KEY,), True, False),
        ({"enabled": False}, (KEY,), False, False),
        (None, (), False, True),
        (None, ("gone.key",), False, True),
        ({"enabled": True}, (), True, False),
        ({"enabled": False}, (), False, False),
    ],
)
def test_the_file_outranks_the_record(one_default, section, kept, enabled, offered):
    config = Config.model_validate({"accounting": section})
    assert with_defaults(config, kept).accounting.enabled is enabled
    assert (KEY in [offer.key for offer in offers(config, RELEASED.but(defaults=kept))]) is offered


def test_no_offer_where_it_would_do_nothing(one_default):
    assert offers(Config(), RELEASED.but(hosts={})) == offers(Config(), RELEASED.but(generations=())) == []


def test_a_released_cluster_has_none_and_each_is_off_in_the_model():
    assert RELEASED.defaults == ()
    for default in NEW_DEFAULTS:
        section, name = default.key.split(".")
        assert getattr(getattr(Config(), section), name) is False


def test_a_rollback_says_how_to_keep_a_default_off():
    key = "scheduling.gpu_affinity"
    assert edits_to_keep(Config(), with_defaults(Config(), [key]), [key]) == []
    assert edits_to_keep(Config(), Config(), [key]) == [f"set {key}: false"]
