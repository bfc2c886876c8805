"""The report's tables, from all that was read."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from ..lab.words import counted, span
from .cluster import Cluster
from .energy import Energy
from .holdings import shares_of_nodes
from .model import ANY_TYPE, FULL_PERCENT, WAIT_RANGES, Day, GpuType, Loan, Node, Person, Report, Team
from .month import HOUR, Month
from .service import Service
from .tally import SPARE, Group, Sum, Tally, use_of

Key = TypeVar("Key")
Hourly = Mapping[str, list[float]]


class Tables:
    def __init__(self, cluster: Cluster, month: Month, tally: Tally, service: Service, energy: Energy) -> None:
        self._cluster, self._month, self._tally, self._service, self._energy = cluster, month, tally, service, energy
        self._sums = tally.sums
        hourly = {key: timeline.by_hour() for key, timeline in tally.held.items()}
        self._by_account = _added((account, hours) for (account, _), hours in hourly.items())
        self._by_type = _added((gpu_type, hours) for (_, gpu_type), hours in hourly.items())
        self._waiting = {gpu_type: timeline.by_hour() for gpu_type, timeline in tally.waiting.items()}
        self._by_node: dict[str, float] = defaultdict(float)
        self._loans: dict[tuple[str | None, str | None], float] = defaultdict(float)
        for group, it in self._sums.items():
            for node, share in shares_of_nodes(group.nodes, group.gpu_type, cluster):
                self._by_node[node] += it.held * share / HOUR
                owner = cluster.owners.get(node)
                # Only owned nodes are in that partition, so one that has no owner today had one then.
                if cluster.teams and group.partition == SPARE and owner != group.account:
                    self._loans[owner, self._team(group.account)] += it.held * share / HOUR

    def report(self, is_private: bool) -> Report:
        total, service, energy = use_of(self._sums.values()), self._service, self._energy
        return Report(
            cluster=self._cluster.name,
            month=self._month.name,
            time_zone=self._month.time_zone,
            start=self._month.start,
            end=self._month.end,
            until=self._month.until,
            is_private=is_private,
            total=total,
            gpu_hours_in_service=sum(map(sum, service.in_service.values())) if service.known_hours else None,
            gpu_hours_out_of_service=sum(service.gpu_hours_lost.values()) if service.known_hours else None,
            gpu_kwh=sum(energy.kwh_by_node.values()) if energy.kwh_by_node else None,
            teams=self._teams(),
            loans=[Loan(*key, hours) for key, hours in sorted(self._loans.items(), key=lambda it: -it[1]) if hours],
            people=self._people(),
            gpu_types=self._gpu_types(),
            nodes=self._nodes(),
            days=[self._day(date, hours) for date, hours in self._month.days()],
            gaps=self._gaps(total.gpu_hours, total.gpu_hours_sampled or 0),
        )

    def _team(self, account: str) -> str | None:
        return account if account in self._cluster.teams else None

    def _grouped(self, key_of: Callable[[Group], Key]) -> dict[Key, list[Sum]]:
        grouped = defaultdict(list)
        for group, it in self._sums.items():
            grouped[key_of(group)].append(it)
        return grouped

    def _teams(self) -> list[Team]:
        cluster, service = self._cluster, self._service
        if not cluster.teams:
            return []
        sums = self._grouped(lambda it: self._team(it.account))

        def row(name: str | None) -> Team:
            nodes = [node for node, owner in cluster.owners.items() if owner == name]
            owned = sum(service.node_hours.get(it, 0) * sum(cluster.cards.get(it, {}).values()) for it in nodes)
            return Team(
                **vars(use_of(sums.get(name, ()))),
                name=name,
                gpu_hours_owned=owned if service.known_hours or not nodes else None,
                gpu_hours_lent=sum(hours for (lender, _), hours in self._loans.items() if name and lender == name),
                gpu_hours_borrowed=sum(hours for (_, borrower), hours in self._loans.items() if borrower == name),
                preemptions=sum(n for account, n in self._tally.preemptions.items() if self._team(account) == name),
            )

        rows = sorted(map(row, cluster.teams), key=lambda it: (-it.gpu_hours, it.name))
        return [*rows, row(None)] if None in sums else rows

    def _people(self) -> list[Person]:
        sums = self._grouped(lambda it: (it.user, self._team(it.account)))
        rows = [Person(**vars(use_of(its)), name=user, team=team) for (user, team), its in sums.items()]
        return sorted(rows, key=lambda it: (-it.gpu_hours, -it.cpu_hours, it.name))

    def _gpu_types(self) -> list[GpuType]:
        sums, service = self._grouped(lambda it: it.gpu_type), self._service

        def row(name: str) -> GpuType:
            ranges = Counter(bisect_right(WAIT_RANGES, wait) for it in sums.get(name, ()) for wait in it.waits)
            queued, short = self._pressure(name)
            return GpuType(
                **vars(use_of(sums.get(name, ()))),
                name=name,
                gpu_hours_in_service=sum(service.in_service[name]) if name in service.in_service else None,
                waits=[ranges[index] for index in range(len(WAIT_RANGES) + 1)],
                still_waiting=self._tally.still_waiting[name],
                cancelled_waiting=self._tally.cancelled_waiting[name],
                queued_percent=queued,
                short_percent=short,
            )

        rows = map(row, {*sums, *service.had, *self._waiting} - {""})
        return sorted(rows, key=lambda it: (it.name == ANY_TYPE, -(it.short_percent or 0), -it.gpu_hours, it.name))

    def _pressure(self, gpu_type: str) -> tuple[float | None, float | None]:
        """A job that waits beside free cards waits for a limit, for memory or for an owner, and not for more cards."""
        in_service = self._service.in_service.get(gpu_type, [])
        if not (hours := [hour for hour, gpu_hours in enumerate(in_service) if gpu_hours > 1e-9]):
            return None, None
        nothing = [0.0] * len(in_service)
        held, waiting = self._by_type.get(gpu_type, nothing), self._waiting.get(gpu_type, nothing)
        queued = [hour for hour in hours if waiting[hour] >= 0.5]
        short = [hour for hour in queued if in_service[hour] * FULL_PERCENT / 100 <= held[hour]]
        return 100 * len(queued) / len(hours), 100 * len(short) / len(hours)

    def _nodes(self) -> list[Node]:
        service, energy = self._service, self._energy

        def row(name: str) -> Node:
            outages, is_known = service.outages.get(name, []), name in service.node_hours or name in service.outages
            return Node(
                name=name,
                team=self._cluster.owners.get(name),
                gpu_hours=self._by_node.get(name, 0),
                hours_out_of_service=sum(it.end - it.start for it in outages) / HOUR if is_known else None,
                gpu_hours_out_of_service=service.gpu_hours_lost.get(name, 0) if is_known else None,
                outages=outages,
                gpu_kwh=energy.kwh_by_node.get(name),
                hours_metered=energy.hours_by_node.get(name),
            )

        return [row(name) for name in sorted({*service.node_hours, *service.outages, *self._by_node})]

    def _day(self, date: str, hours: slice) -> Day:
        start, end = self._month.span(hours)

        def sums(hourly: Hourly, per: float = 1) -> dict[str, float]:
            return {name: sum(values[hours]) / per for name, values in hourly.items()}

        return Day(
            date=date,
            hours=(end - start) / HOUR,
            gpu_hours_by_team={name: it for name, it in sums(self._by_account).items() if self._team(name)},
            gpu_hours_by_type=sums(self._by_type),
            in_service_by_type=sums(self._service.in_service) if any(sums(self._service.had).values()) else None,
            waiting_by_type=sums(self._waiting, (end - start) / HOUR),
            gpu_kwh=self._energy.kwh_by_day.get(date),
        )

    def _gaps(self, held: float, sampled: float) -> dict[str, str]:
        cluster, month, service, gaps = self._cluster, self._month, self._service, {}
        if not cluster.teams:
            gaps["teams"] = "The cluster has no teams, so nothing is lent or borrowed."
        if held and not sampled:
            why = "No job of this month was sampled" if cluster.samples_jobs else "Jobs are not sampled on this cluster"
            gaps["used"] = f"{why}, so it is not known how busy the cards were."
        elif sampled < 0.99 * held:
            part = f"{sampled / held:.0%}" if sampled >= 0.01 * held else "under 1%"
            gaps["used"] = f"The cards' load is known for {part} of the hours held. Only those count as used."
        if not service.known_hours:
            gaps["service"] = "Slurm has no record of the cluster's nodes in this month."
        elif service.known_hours < (month.until - month.start) / HOUR - 1:
            gaps["service"] = f"Slurm's records cover only {span(service.known_hours * HOUR)} of this month."
        if why := self._energy_gap():
            gaps["energy"] = why
        if runaways := self._tally.runaways:
            gaps["jobs"] = (
                f"The database missed the end of {counted(runaways, 'job')}, whose hours are left out. "
                "`sacctmgr show runawayjobs` puts that right."
            )
        return gaps

    def _energy_gap(self) -> str:
        energy = self._energy
        if not self._cluster.is_monitored:
            return "Monitoring is off, so the energy is not known."
        if energy.failure:
            return f"The energy is not known, as Prometheus gave no answer: {energy.failure}"
        if not energy.kwh_by_node:
            return "Monitoring has no readings of the cards' power in this month, so the energy is not known."
        possible = sum(hours for node, hours in self._service.node_hours.items() if self._cluster.cards.get(node))
        if (metered := sum(energy.hours_by_node.values())) < 0.95 * possible:
            return f"Power was read for {metered / possible:.0%} of the nodes' time, so the cards drew more."
        return ""


def _added(series: Iterable[tuple[str, list[float]]]) -> Hourly:
    sums: dict[str, list[float]] = {}
    for name, values in series:
        sums[name] = [a + b for a, b in zip(sums[name], values)] if name in sums else values
    return sums
