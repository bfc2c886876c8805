"""What `--json` prints of reservations, under the rules of json_models.py."""

from labslurm.cli import json_models
from labslurm.cli.json_models import Model, Texts


class Reservation(Model):
    name: str
    teams: Texts
    users: Texts
    nodes: Texts
    gpus: dict[str, int]
    starts: str
    ends: str
    active: bool
    jobs: Texts


class Reservations(Model):
    reservations: list[Reservation]


class Status(Reservations, json_models.Status):
    pass
