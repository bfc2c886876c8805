"""Who keeps which number: a matching of the greatest weight."""

from collections import deque
from collections.abc import Mapping


def best_matching(weights: Mapping[str, Mapping[int, int]]) -> dict[str, int]:
    """`weights` has what each name gains by each number that it could have. Some names may get none."""
    holders: dict[int, str] = {}
    for name in weights:
        for taker, number in _best_chain(name, weights, holders):
            holders[number] = taker
    return {name: number for number, name in holders.items()}


def _best_chain(
    first: str, weights: Mapping[str, Mapping[int, int]], holders: Mapping[int, str]
) -> list[tuple[str, int]]:
    """`first` takes a number, whose holder takes another, and so on to a free number or a name that goes without.

    The matching so far is the best one, so no circle of such steps gains anything, and the search ends.
    """
    chains: dict[str, tuple[int, list[tuple[str, int]]]] = {first: (0, [])}
    best, waiting = chains[first], deque([first])
    while waiting:
        name = waiting.popleft()
        so_far, chain = chains[name]
        for number, weight in weights[name].items():
            holder = holders.get(number)
            gain = so_far + weight - (0 if holder is None else weights[holder][number])
            if holder is not None and holder in chains and gain <= chains[holder][0]:
                continue
            longer = (gain, [*chain, (name, number)])
            best = longer if gain > best[0] else best
            if holder is not None:
                chains[holder] = longer
                waiting.append(holder)
    return best[1]
