"""Every command, cut off in every phase, in every way.

A command's cuts are chained: each run has to get on from what the last one left, and is interrupted one phase later.
Several sandboxes run side by side, since a host that has dropped off the network is mostly waited for.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from cut_commands import COMMANDS, LONG_COMMANDS, SANDBOX_HOSTS, FirstInstall
from cutting import CUTS, DROPS, SIGNALS, cut_and_finish
from lab import Lab

LANES = [
    *((how, COMMANDS) for how in SIGNALS),
    *((how, kinds) for how in DROPS for kinds in (COMMANDS[:2], COMMANDS[2:4], COMMANDS[4:])),
    *((how, LONG_COMMANDS) for how in CUTS),
]


def boot(lab, kinds):
    lab.sandbox("down")
    if FirstInstall in kinds:
        lab.sandbox("up", *SANDBOX_HOSTS)
    else:
        lab.sandbox("up", *(word.replace("--spare", "--host") for word in SANDBOX_HOSTS))
        lab.labslurm("install")


def chain(lab, kind, how, earlier):
    if failure := earlier.exception():
        raise AssertionError("it was not tried, as an earlier step failed on its cluster") from failure
    command = kind(lab)
    cut_and_finish(command, [(phase, how) for phase in command.phases_to_cut])


@pytest.fixture(scope="module")
def chains(lab, request):
    chosen = {(item.callspec.params["how"], item.callspec.params["kind"]) for item in request.session.items}
    futures, stopped = {}, []
    with ThreadPoolExecutor(len(LANES)) as stopping, ExitStack() as stack:
        for number, (how, kinds) in enumerate(LANES):
            if any((how, kind) in chosen for kind in kinds):
                own, thread = Lab(f"{lab.name[:28]}-{number}"), ThreadPoolExecutor(1)
                stack.callback(lambda own=own: stopped.append(stopping.submit(own.sandbox, "down")))
                stack.callback(thread.shutdown, cancel_futures=True)
                earlier = thread.submit(boot, own, kinds)
                for kind in kinds:
                    earlier = futures[how, kind] = thread.submit(chain, own, kind, how, earlier)
        yield futures
    for future in stopped:
        future.result()


@pytest.mark.parametrize("how", CUTS)
@pytest.mark.parametrize("kind", [*COMMANDS, *LONG_COMMANDS], ids=lambda kind: kind.name)
def test_cut_in_every_phase(chains, kind, how):
    chains[how, kind].result()
