import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labslurm.errors import LabslurmError
from labslurm.transport.variables import as_yaml

PIECES = st.sampled_from(["{{ 6 * 7 }}", "{% if %}", "{#", "#jinja2:", "\n", " ", "'", '"', "*id001", "1", "x" * 200])
TEXTS = st.lists(PIECES | st.text(max_size=3), max_size=5).map("".join)


def as_ansible_sees(variables):
    return Templar().template(DataLoader().load(trust_as_template(as_yaml(variables))))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TEXTS)
@example("0755")
@example("no")
@example("")
@example("{{ 6 * 7 }}" * 30)
def test_text_reaches_every_host_as_it_is(text):
    variables = {"a": {"key": text}, "b": {"files": [{"content": text}], "on": True, "count": 2, "none": None}}
    assert as_ansible_sees(variables) == variables


def test_a_long_text_is_written_once():
    key = "k" * 10000
    assert len(as_yaml({f"host{number}": {"key": key} for number in range(100)})) < 2 * len(key)


def test_bytes_that_are_no_text_are_refused_unseen():
    with pytest.raises(LabslurmError, match="not valid UTF-8") as refusal:
        as_yaml({"password": "hunter\udcff"})
    assert "hunter" not in str(refusal.value)
