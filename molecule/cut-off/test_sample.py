"""One cut of each command, drawn from the matrix of slow-cut-off. The tests run in order.

Each commit that changes the source draws others, and so does CUT_OFF_SEED.
"""

import os
import random
import subprocess

import pytest
from cut_commands import COMMANDS
from cutting import DROPS, SIGNALS, cut_and_finish

SEED = os.environ.get("CUT_OFF_SEED") or subprocess.check_output(["git", "rev-parse", "HEAD:src"], text=True).strip()


def sample(seed):
    """Only one host drops off the network, since that takes half a minute to notice."""
    chance = random.Random(seed)
    ways = [chance.choice(DROPS), *SIGNALS, *chance.choices(list(SIGNALS), k=len(COMMANDS) - 3)]
    chance.shuffle(ways)
    return [(kind, chance.choice(list(kind.phases)), how) for kind, how in zip(COMMANDS, ways, strict=True)]


@pytest.mark.parametrize(("kind", "phase", "how"), sample(SEED), ids=lambda it: getattr(it, "name", it))
def test_cut_once(lab, kind, phase, how):
    cut_and_finish(kind(lab), [(phase, how)])
