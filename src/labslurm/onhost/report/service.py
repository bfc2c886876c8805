"""What cards the cluster had through the month, and when its nodes were out of service, from Slurm's events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..lab.values import hosts
from .holdings import gres_in, whole_cards
from .model import Outage
from .month import HOUR, Month, Timeline
from .records import Event

# The bits of a node's state, from slurm.h.
_BASE, _DOWN, _DRAIN, _FAIL, _MAINTENANCE = 0xF, 1, 1 << 9, 1 << 13, 1 << 15
POWERING_OFF = "labslurm: powering off"


def _is_outage(event: Event) -> bool:
    """A node that sleeps to save power is woken for a job, and so is in service."""
    is_barred = event.state & _BASE == _DOWN or event.state & (_DRAIN | _FAIL | _MAINTENANCE)
    return bool(is_barred) and not event.reason.startswith(POWERING_OFF)


class Service:
    def __init__(self, events: Iterable[Event], month: Month) -> None:
        self.node_hours: dict[str, float] = defaultdict(float)  # for which each was in the cluster
        self.outages: dict[str, list[Outage]] = defaultdict(list)
        self.gpu_hours_lost: dict[str, float] = defaultdict(float)
        self.known_hours = 0.0
        had: dict[str, Timeline] = defaultdict(lambda: Timeline(month))
        lost: dict[str, Timeline] = defaultdict(lambda: Timeline(month))
        reached: dict[str, int] = {}
        for event in sorted(events, key=lambda it: it.start):
            # An event of the cluster's that has a state says only that slurmctld was away.
            if not (_is_outage(event) if event.node else event.state == 0):
                continue
            # After a crash, Slurm may leave two events open for the same thing.
            start, end = max(event.start, reached.get(event.node, 0)), event.end
            if start >= end:
                continue
            reached[event.node] = end
            cards, hours = whole_cards(gres_in(event.tres)), (end - start) / HOUR
            for gpu_type, count in cards.items():
                (lost if event.node else had)[gpu_type].add(start, end, count)
            if event.node:
                self._add_outage(event.node, Outage(start, end, event.reason))
                self.gpu_hours_lost[event.node] += hours * sum(cards.values())
            else:
                self.known_hours += hours
                for node in hosts(event.nodes):
                    self.node_hours[node] += hours
        # GPU-hours, by type and hour.
        self.had = {gpu_type: timeline.by_hour() for gpu_type, timeline in had.items()}
        self.in_service = {
            gpu_type: [max(0.0, all_cards - out) for all_cards, out in zip(hours, lost[gpu_type].by_hour())]
            for gpu_type, hours in self.had.items()
        }

    def _add_outage(self, node: str, outage: Outage) -> None:
        """Each change of the node's state starts a new event."""
        outages = self.outages[node]
        if outages and (outages[-1].end, outages[-1].reason) == (outage.start, outage.reason):
            outage = Outage(outages.pop().start, outage.end, outage.reason)
        outages.append(outage)
