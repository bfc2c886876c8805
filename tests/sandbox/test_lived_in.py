import re

import pytest

from labslurm.sandbox import lived_in, paths


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_the_hosts_of_any_sandbox_have_every_trait_between_them(count):
    made = re.findall(r"^trait_(\w+)\(\)", (paths.GUEST_FILES / "lived-in.sh").read_text(), re.MULTILINE)
    assert {trait for position in range(count) for trait in lived_in.traits_at(position, count)} == set(made)
