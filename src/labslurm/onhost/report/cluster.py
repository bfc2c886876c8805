"""What the report needs of labslurm.yml and the record, as they are today."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Cluster:
    name: str
    teams: list[str]
    owners: dict[str, str]  # teams, by node
    cards: dict[str, dict[str, int]]  # by node and type
    shards_per_card: dict[str, int]  # by type
    samples_jobs: bool
    is_monitored: bool
