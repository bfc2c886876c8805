import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError
from labslurm.hostlist import expand, fold, fold_in_order

NAMES = st.lists(st.builds(str.__add__, st.sampled_from(["n", "r1n", "10.0.0."]), st.text("0019a", max_size=3)))


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("", ""),
        ("n3 n1 n2 n7 login", "login,n[1-3,7]"),
        ("n9 n10", "n[9-10]"),
        ("n09 n10", "n[09-10]"),
        ("n1 n01 n02 n", "n,n[1,01-02]"),
        ("r1n1 r1n2 r2n1", "r1n[1-2],r2n1"),
        ("gpu1a gpu2a", "gpu1a,gpu2a"),
    ],
)
def test_fold(names, folded):
    assert fold(names.split()) == folded


def test_expand_takes_several_groups_and_any_separator():
    assert expand("r[1-2]n[08-09] a, b") == ["r1n08", "r1n09", "r2n08", "r2n09", "a", "b"]


@pytest.mark.parametrize("text", ["n[1", "n1]", "n[]", "n[3-1]", "n[a-b]", "n[0-999999999]", "a[0-999]b[0-999]"])
def test_malformed_lists_are_refused(text):
    with pytest.raises(InputError):
        expand(text)


@given(NAMES)
def test_folding_loses_nothing(names):
    assert sorted(expand(fold(names))) == sorted(set(names))
    assert expand(fold_in_order(names)) == names
    assert not re.search(r"\][^,]", fold(names))
